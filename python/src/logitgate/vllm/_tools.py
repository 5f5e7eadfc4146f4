"""Tool calls. vLLM writes their structural tag, and the plugin has it do so for tools without `strict` too.

Such a tool has never had to have a schema that can be enforced. So each request carries the looser tag that vLLM writes
when it leaves those tools' arguments free, and a part that the sidecar refuses is taken from there.
"""

import copy
import dataclasses
import functools
import json
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import StructuredOutputsParams
from vllm.tool_parsers.tool_strict_level import ToolStrictLevel

from .._engine.sidecar import warn_once
from .._errors import CompileError
from .._grammar import Grammar

_FALLBACKS = "logitgate_tool_fallbacks"
_OPERATOR_CHOSE = "_LOGITGATE_TOOL_STRICT_LEVEL_IS_SET"
_KEYS_OF_NO_ARGUMENTS = {"$schema", "title", "description", "type", "properties", "required"}
# Each refused tool costs a compilation. Past so many, all tools without `strict` are loosened at once.
_MAX_REFUSED_TOOLS = 8


class Fallbacks(NamedTuple):
    loose_tag: str
    may_drop_tag: bool
    """Whether stock vLLM would leave this request's calls unconstrained."""
    without_tag: dict[str, Any] | None
    """The request's own structured outputs, which would then apply."""


def note_the_operators_level(original: Any, self: Any, args: list[str] | None = None, *more: Any, **kwargs: Any) -> Any:
    """Some releases parse a missing --tool-strict-level as `auto`. The environment reaches every API process."""
    if any(argument.startswith("--tool-strict") for argument in args or ()):
        os.environ[_OPERATOR_CHOSE] = "1"
    return original(self, args, *more, **kwargs)


def leave_to_the_sidecar(original: Any, sampling_params: Any) -> None:
    """Where xgrammar dislikes a response schema, vLLM would drop the tools from the grammar."""


def refuse_budget(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    if self.tools and self.tool_choice != "none" and (self.vllm_xargs or {}).get("logitgate_budget"):
        raise VLLMValidationError(
            "logitgate: logitgate_budget cannot go with tools, since a call that a budget has closed is not safe to run"
        )
    return original(self, *args, **kwargs)


def write_tag(original: Any, self: Any, request: Any) -> Any:
    if not request.tools:
        return original(self, request)
    xargs, level = request.vllm_xargs or {}, self.tool_strict_level
    is_chosen = _OPERATOR_CHOSE in os.environ or level not in (None, ToolStrictLevel.AUTO)
    if not is_chosen and not xargs.get("logitgate_strict_only"):
        level = ToolStrictLevel.PARAMETER

    def with_tag(request: Any, level: Any) -> Any:
        parser, tools = copy.copy(self), request.tools
        parser.tool_strict_level = level
        if xargs.get("logitgate_closed_objects", 1):
            request.tools = list(map(_closed_if_empty, tools))
        request = original(parser, request)
        request.tools = tools
        return request

    before = request.model_copy()
    request = with_tag(request, level)
    strict = [getattr(getattr(tool, "function", tool), "strict", None) is True for tool in request.tools]
    has_tag = request.structured_outputs is not before.structured_outputs
    if has_tag and level == ToolStrictLevel.PARAMETER and not all(strict):
        own = before.extract_structured_outputs()
        fallbacks = Fallbacks(
            may_drop_tag=not is_chosen and request.tool_choice == "auto" and not any(strict),
            without_tag=own and {f.name: getattr(own, f.name) for f in dataclasses.fields(own) if f.init},
            loose_tag=with_tag(before, ToolStrictLevel.FUNCTION).structured_outputs.structural_tag,
        )
        request.vllm_xargs = xargs | {_FALLBACKS: json.dumps(fallbacks)}
    return request


def _closed_if_empty(tool: Any) -> Any:
    """Parameters with no property mean no arguments. Inside a tag they would pass for a free-form object."""
    function = getattr(tool, "function", tool)
    if getattr(tool, "type", None) != "function":
        return tool
    parameters = function.parameters or {}
    if parameters.get("properties") or parameters.get("required") or not parameters.keys() <= _KEYS_OF_NO_ARGUMENTS:
        return tool
    closed = {"type": "object", "properties": {}, "additionalProperties": False}
    changed = function.model_copy(update={"parameters": closed})
    return changed if function is tool else tool.model_copy(update={"function": changed})


def take_fallbacks(params: Any) -> Fallbacks | None:
    """Removes them from a request, since the engine has no use for them."""
    if _FALLBACKS not in (params.extra_args or {}):
        return None
    params.extra_args = dict(params.extra_args)
    return Fallbacks(*json.loads(params.extra_args.pop(_FALLBACKS)))


def compile_or_loosen(params: Any, fallbacks: Fallbacks | None, compile: Callable[[Any], Grammar]) -> Grammar | None:
    """Compiles a request's spec. It may put a looser one in its place, or none, and then returns None."""
    refusals: list[CompileError] = []
    while True:
        structured = params.structured_outputs
        try:
            grammar = compile(structured)
        except CompileError as refusal:
            if fallbacks is None:
                raise
            pointer = refusal.pointer if len(refusals) < _MAX_REFUSED_TOOLS else ""
            tag = json.loads(structured.structural_tag)
            looser = _loosened(tag, json.loads(fallbacks.loose_tag), pointer)
            if looser == tag:
                return _drop_tag(params, fallbacks, refusal, compile)
            refusals.append(refusal)
            params.structured_outputs = dataclasses.replace(structured, structural_tag=json.dumps(looser))
            continue
        for cause in refusals:
            _report("arguments", cause)
        return grammar


def _drop_tag(
    params: Any, fallbacks: Fallbacks, refusal: CompileError, compile: Callable[[Any], Grammar]
) -> Grammar | None:
    """The fault is in no loose tool's schema. If it is in the response schema, that is refused here."""
    if not fallbacks.may_drop_tag:
        raise refusal
    params.structured_outputs = fallbacks.without_tag and StructuredOutputsParams(**fallbacks.without_tag)
    grammar = None if params.structured_outputs is None else compile(params.structured_outputs)
    _report("call", refusal)
    return grammar


def _loosened(tag: Any, loose: Any, pointer: str) -> Any:
    """Returns the tag with the loose tag's version of the part that holds a refused place."""
    part, loose_part = tag, loose
    for step in pointer.split("/")[1:]:
        if step == "json_schema" or not _have_one_shape(part, loose_part):
            break
        key: Any = int(step) if isinstance(part, list) else step
        part, loose_part = part[key], loose_part[key]
    return _replaced(tag, loose, part)


def _replaced(node: Any, loose: Any, part: Any) -> Any:
    """A format may spell one tool in several ways, so every copy of the part goes."""
    if node == part:
        return loose
    if not _have_one_shape(node, loose):
        return node
    if isinstance(node, list):
        return [_replaced(child, other, part) for child, other in zip(node, loose, strict=True)]
    return {key: child if key == "json_schema" else _replaced(child, loose[key], part) for key, child in node.items()}


def _have_one_shape(node: Any, other: Any) -> bool:
    if isinstance(node, dict) and isinstance(other, dict):
        return node.keys() == other.keys() and node.get("type") == other.get("type")
    return isinstance(node, list) and isinstance(other, list) and len(node) == len(other)


def _report(part: str, refusal: CompileError) -> None:
    _counter().labels(part, refusal.cause).inc()
    warn_once(f"logitgate cannot enforce a tool without strict, and leaves its {part} free: {str(refusal)[:500]!r}")


@functools.cache
def _counter() -> Any:
    """It is made late, since vLLM first decides whether its processes share their metrics."""
    from prometheus_client import Counter

    return Counter(
        "logitgate_unenforced_tools",
        "Tools without strict that were left free: their arguments, or the whole call.",
        ["part", "cause"],
    )
