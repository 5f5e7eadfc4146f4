"""A request's receipt. The worker sees its logits and the scheduler its end, so a link joins their sequences."""

import re
import secrets
from typing import Any

from ..v1.receipt_pb2 import ReceiptOptions

XARGS = {"logitgate_receipt", "logitgate_schema_name", "logitgate_threshold", "logitgate_abstain"}


def options(xargs: dict[str, Any], mode: str) -> ReceiptOptions | None:
    """Returns what a request's vllm_xargs ask for, or raises ValueError."""
    if XARGS.isdisjoint(xargs):
        return None
    request_id, name = xargs.get("logitgate_receipt", ""), xargs.get("logitgate_schema_name", "")
    threshold, abstain = xargs.get("logitgate_threshold", 0), xargs.get("logitgate_abstain", 0)
    if mode != "sidecar":
        raise ValueError("receipts need the sidecar to see the logits: start vLLM with LOGITGATE_MODE=sidecar")
    if not isinstance(request_id, str) or len(request_id.encode()) > 256:
        raise ValueError("logitgate_receipt is not a request id of at most 256 bytes")
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{,64}", name, re.ASCII):
        raise ValueError('logitgate_schema_name is not at most 64 letters, digits and "_-."')
    if not isinstance(threshold, int | float) or not 0 <= threshold < 1:
        raise ValueError(f"logitgate_threshold is {threshold!r}, not at least 0 and below 1")
    if abstain not in (0, 1) or (abstain and not threshold):
        raise ValueError("logitgate_abstain is 0, or 1 with a logitgate_threshold")
    return ReceiptOptions(
        request_id=request_id, schema_name=name, threshold=threshold, abstain=bool(abstain), link=secrets.token_hex(16)
    )


def for_worker(receipt: ReceiptOptions) -> ReceiptOptions:
    """Leaves out the names, so that only the scheduler's receipt is kept and counted."""
    return ReceiptOptions(threshold=receipt.threshold, abstain=receipt.abstain, link=receipt.link)
