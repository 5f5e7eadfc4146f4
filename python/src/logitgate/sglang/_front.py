"""What SGLang's clients see: a chat's options, the status of a failure, and word that a budget has closed an output."""

import re
from typing import Any

from sglang.srt.managers.req_types import FINISH_MATCHED_TOKEN

from .._engine.budget import FORCE_CLOSED, WITH_TOOLS
from .._engine.constraint import Failure
from .._engine.options import DROP_SPACE
from ._specs import FIELDS

# What SGLang writes in front of a grammar's error.
_LEAD = re.compile(r"Grammar accept_token failed[^:]*: |Failed to compile \S+ grammar: (Grammar compilation failed: )?")


def give_status(
    original: Any, self: Any, message: Any = None, status_code: Any = None, err_type: Any = None, **kwargs: Any
) -> None:
    """SGLang would report an outage as a 400 while it compiles, and as a 500 later."""
    if isinstance(message, str):
        lead = _LEAD.match(message)
        if failure := Failure.read(message[lead.end() if lead else 0 :]):
            message = failure.spelled()
            status_code = failure.status
            err_type = "BadRequestError" if failure.kind == "refused" else "InternalServerError"
    original(self, message, status_code, err_type, **kwargs)


class ForceClosed(FINISH_MATCHED_TOKEN):  # type: ignore[misc]
    """It names the stop token all the same, which the detokenizer has to trim."""

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), FORCE_CLOSED: True}


def tell_closed(original: Any, self: Any, out: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    """`matched` is the one member that reaches OpenAI's routes, as `matched_stop`."""
    reason = out["meta_info"]["finish_reason"]
    if reason.pop(FORCE_CLOSED, False):
        reason["matched"] = FORCE_CLOSED
    return original(self, out, *args, **kwargs)


def make_params(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    """Takes a chat request, of which the scheduler sees neither the tools nor whether it begins a new turn."""
    if self.tools and self.tool_choice != "none" and (self.custom_params or {}).get("logitgate_budget"):
        raise ValueError(Failure("refused", WITH_TOOLS).spelled())
    params = original(self, *args, **kwargs)
    # Where a text is continued, a leading space parts two words.
    if any(map(params.get, FIELDS)) and not self.continue_final_message:
        params["custom_params"] = {DROP_SPACE: 1} | (params.get("custom_params") or {})
    return params
