"""The `logitgate_` options that a request may carry beside its spec."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..v1.receipt_pb2 import ReceiptOptions

DROP_SPACE = "logitgate_drop_leading_space"
_RECEIPT = {
    "logitgate_receipt",
    "logitgate_schema_name",
    "logitgate_threshold",
    "logitgate_abstain",
    "logitgate_flagged_only",
}
_GRAMMAR = {"logitgate_order", "logitgate_whitespace", "logitgate_closed_objects", "logitgate_strict_only"}
_ALL = {"logitgate_budget", "logitgate_receipt_optional", DROP_SPACE, *_GRAMMAR, *_RECEIPT}


@dataclass(frozen=True)
class Options:
    compile: dict[str, Any]
    """The arguments of `Client.compile` that differ from its defaults."""
    budget: bool
    receipt: ReceiptOptions | None
    needs_receipt: bool
    """An engine that can give no receipt is to refuse the request, and not serve it without."""
    drops_space: bool
    """A leading space of the first token is no part of the output, if the vocabulary's decoder would drop it."""


def read(given: Mapping[str, Any], *, compact: bool) -> Options:
    """Reads the options among others that are the engine's, or raises ValueError."""
    if unknown := sorted(name for name in given if name.startswith("logitgate_") and name not in _ALL):
        raise ValueError(f"the request has {unknown[0]}, which is not one of {', '.join(sorted(_ALL))}")
    _switch(given, "logitgate_strict_only")  # the adapter has acted on it, when it made the spec from the tools
    arguments: dict[str, Any] = {"closed_objects": _switch(given, "logitgate_closed_objects", default=True)}
    if compact:
        arguments["whitespace"] = "compact"
    for name in ("order", "whitespace"):
        if f"logitgate_{name}" in given:
            arguments[name] = given[f"logitgate_{name}"]
    receipt = _receipt(given)
    is_optional = _switch(given, "logitgate_receipt_optional")
    needs_receipt = receipt is not None and (receipt.abstain or not is_optional)
    return Options(arguments, _switch(given, "logitgate_budget"), receipt, needs_receipt, _switch(given, DROP_SPACE))


def _switch(given: Mapping[str, Any], name: str, *, default: bool = False) -> bool:
    value = given.get(name, default)
    if value not in (0, 1):
        raise ValueError(f"{name} is {value!r}, not 0 or 1")
    return bool(value)


def _receipt(given: Mapping[str, Any]) -> ReceiptOptions | None:
    if _RECEIPT.isdisjoint(given):
        return None
    request_id, name = given.get("logitgate_receipt", ""), given.get("logitgate_schema_name", "")
    threshold, abstain = given.get("logitgate_threshold", 0), _switch(given, "logitgate_abstain")
    if not isinstance(request_id, str) or len(request_id.encode()) > 256:
        raise ValueError("logitgate_receipt is not a request id of at most 256 bytes")
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{,64}", name, re.ASCII):
        raise ValueError('logitgate_schema_name is not at most 64 letters, digits and "_-."')
    if not isinstance(threshold, int | float) or not 0 <= threshold < 1:
        raise ValueError(f"logitgate_threshold is {threshold!r}, not at least 0 and below 1")
    if abstain and not threshold:
        raise ValueError("logitgate_abstain needs a logitgate_threshold")
    flagged_only = _switch(given, "logitgate_flagged_only")
    if flagged_only and (abstain or not threshold):
        raise ValueError("logitgate_flagged_only needs a logitgate_threshold, and rules out logitgate_abstain")
    return ReceiptOptions(
        request_id=request_id,
        schema_name=name,
        threshold=threshold,
        abstain=abstain,
        link=secrets.token_hex(16),
        flagged_only=flagged_only,
    )
