"""Tool calls. vLLM writes their structural tag, and the plugin has it do so for tools without `strict` too.

Such a tool has never had to have a schema that can be enforced. So each request carries the looser tag that vLLM writes
when it leaves those tools' arguments free, and a part that the sidecar refuses is taken from there.

For a parser that has no tag, the plugin writes both in one of our own formats.
"""

import copy
import dataclasses
import functools
import json
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from vllm import envs
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import StructuredOutputsParams
from vllm.tool_parsers.tool_strict_level import ToolStrictLevel

from .._engine.budget import WITH_TOOLS
from .._engine.constraint import PREFIX
from .._engine.sidecar import warn_once
from .._errors import CompileError
from .._grammar import Grammar
from . import _formats

_FALLBACKS = "logitgate_tool_fallbacks"
_OPERATOR_CHOSE = "_LOGITGATE_TOOL_STRICT_LEVEL_IS_SET"
_ANY_OBJECT = {"type": "object"}
_KEYS_OF_NO_ARGUMENTS = {"$schema", "title", "description", "type", "properties", "required"}
# Where a structural tag and a tools spec hold a schema.
_SCHEMA_KEYS = ("json_schema", "parameters")
# Each refused tool costs a compilation. Past so many, all tools without `strict` are loosened at once.
_MAX_REFUSED_TOOLS = 8


class Fallbacks(NamedTuple):
    loose_tag: str | None
    """None where vLLM has no tag for the model, and asks for a required call as JSON."""
    last_resort: dict[str, Any] | None
    """The structured outputs to use if that is refused too: none at all if this is empty. None means a 400."""


def note_the_operators_level(original: Any, self: Any, args: list[str] | None = None, *more: Any, **kwargs: Any) -> Any:
    """Some releases parse a missing --tool-strict-level as `auto`. The environment reaches every API process."""
    if any(argument.startswith("--tool-strict") for argument in args or ()):
        os.environ[_OPERATOR_CHOSE] = "1"
    return original(self, args, *more, **kwargs)


def leave_to_the_sidecar(original: Any, sampling_params: Any) -> None:
    """Where xgrammar dislikes a response schema, vLLM would drop the tools from the grammar."""


def refuse_budget(request: Any) -> None:
    if request.tools and request.tool_choice != "none" and (request.vllm_xargs or {}).get("logitgate_budget"):
        raise VLLMValidationError(PREFIX + WITH_TOOLS)


def write_tag(original: Any, self: Any, request: Any) -> Any:
    if not request.tools:
        return original(self, request)
    xargs, level = request.vllm_xargs or {}, self.tool_strict_level
    is_chosen = _OPERATOR_CHOSE in os.environ or level not in (None, ToolStrictLevel.AUTO)
    if not is_chosen and not xargs.get("logitgate_strict_only"):
        level = ToolStrictLevel.PARAMETER
    # Stock vLLM leaves these calls unconstrained, so such a request must go on working.
    was_free = not is_chosen and request.tool_choice == "auto" and not any(map(_is_strict, request.tools))
    format = _formats.format_of(self) if _is_left_free(request) else None
    if format is not None:
        return _with_format(request, format, level, was_free=was_free)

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
    if level != ToolStrictLevel.PARAMETER or all(map(_is_strict, request.tools)):
        return request
    if request.structured_outputs is not before.structured_outputs:
        own = _members(before.extract_structured_outputs()) if was_free else None
        fallbacks = Fallbacks(with_tag(before, ToolStrictLevel.FUNCTION).structured_outputs.structural_tag, own)
    elif request.tool_choice not in (None, "none", "auto"):
        before.tools = [tool if _is_strict(tool) else _with_parameters(tool, _ANY_OBJECT) for tool in before.tools]
        loose = self._tool_parser.adjust_request(before).extract_structured_outputs()
        fallbacks = Fallbacks(None, _members(loose) or None)
    else:
        return request
    request.vllm_xargs = xargs | {_FALLBACKS: json.dumps(fallbacks)}
    return request


def _is_left_free(request: Any) -> bool:
    """Returns whether only a tag could constrain a request, whose tools are all functions."""
    has_functions = all(tool.type == "function" for tool in request.tools)
    return has_functions and request.tool_choice == "auto" and request.extract_structured_outputs() is None


def _with_format(request: Any, format: _formats.Format, level: Any, *, was_free: bool) -> Any:
    """Constrains the calls of a parser that has no tag."""
    is_off = level in (None, ToolStrictLevel.AUTO) or not getattr(envs, "VLLM_ENFORCE_STRICT_TOOL_CALLING", True)
    if is_off or (was_free and format.takes_bracket):  # unasked, an answer such as [1, 2] must not become a call
        return request
    strict = list(map(_is_strict, request.tools))
    spec = loose = _formats.write_spec(format, request, strict)
    if level == ToolStrictLevel.PARAMETER:
        spec = _formats.write_spec(format, request, [True] * len(strict))
    request.structured_outputs = StructuredOutputsParams(structural_tag=spec)
    fallbacks = Fallbacks(loose, {} if was_free else None)
    request.vllm_xargs = (request.vllm_xargs or {}) | {_FALLBACKS: json.dumps(fallbacks)}
    return request


def _is_strict(tool: Any) -> bool:
    return getattr(getattr(tool, "function", tool), "strict", None) is True


def _members(structured: Any) -> dict[str, Any]:
    fields = dataclasses.fields(structured) if structured else ()
    return {field.name: getattr(structured, field.name) for field in fields if field.init}


def _with_parameters(tool: Any, parameters: dict[str, Any]) -> Any:
    """Takes a tool of either API. One that is not a function has no parameters."""
    if getattr(tool, "type", None) != "function":
        return tool
    if not hasattr(tool, "function"):
        return tool.model_copy(update={"parameters": parameters})
    return tool.model_copy(update={"function": tool.function.model_copy(update={"parameters": parameters})})


def _closed_if_empty(tool: Any) -> Any:
    """Parameters with no property mean no arguments. Inside a tag they would pass for a free-form object."""
    parameters = getattr(getattr(tool, "function", tool), "parameters", None) or {}
    if parameters.get("properties") or parameters.get("required") or not parameters.keys() <= _KEYS_OF_NO_ARGUMENTS:
        return tool
    return _with_parameters(tool, {"type": "object", "properties": {}, "additionalProperties": False})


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
            if fallbacks.loose_tag is None:
                return _last_resort(params, fallbacks, refusal, compile)
            pointer = refusal.pointer if len(refusals) < _MAX_REFUSED_TOOLS else ""
            tag = json.loads(structured.structural_tag)
            looser = _loosened(tag, json.loads(fallbacks.loose_tag), pointer)
            if looser == tag:
                return _last_resort(params, fallbacks, refusal, compile)
            refusals.append(refusal)
            params.structured_outputs = dataclasses.replace(structured, structural_tag=json.dumps(looser))
            continue
        for cause in refusals:
            _report("arguments", cause)
        return grammar


def _last_resort(
    params: Any, fallbacks: Fallbacks, refusal: CompileError, compile: Callable[[Any], Grammar]
) -> Grammar | None:
    """If the fault is in the response schema or in a strict tool, that is refused here."""
    if fallbacks.last_resort is None:
        raise refusal
    params.structured_outputs = StructuredOutputsParams(**fallbacks.last_resort) if fallbacks.last_resort else None
    grammar = None if params.structured_outputs is None else compile(params.structured_outputs)
    _report("arguments" if fallbacks.loose_tag is None else "call", refusal)
    return grammar


def _loosened(tag: Any, loose: Any, pointer: str) -> Any:
    """Returns the tag with the loose tag's version of the part that holds a refused place."""
    part, loose_part = tag, loose
    for step in pointer.split("/")[1:]:
        if step in _SCHEMA_KEYS or not _have_one_shape(part, loose_part):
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
    return {key: child if key in _SCHEMA_KEYS else _replaced(child, loose[key], part) for key, child in node.items()}


def _have_one_shape(node: Any, other: Any) -> bool:
    if isinstance(node, dict) and isinstance(other, dict):
        return node.keys() == other.keys() and node.get("type") == other.get("type")
    return isinstance(node, list) and isinstance(other, list) and len(node) == len(other)


def _report(part: str, refusal: CompileError) -> None:
    """Leaves out the refusal's message, which may quote the spec."""
    _counter().labels(part, refusal.cause).inc()
    warn_once(
        f"logitgate cannot enforce a tool without strict, and leaves its {part} free: {refusal._summary()[:300]!r}"
    )


@functools.cache
def _counter() -> Any:
    """It is made late, since vLLM first decides whether its processes share their metrics."""
    from prometheus_client import Counter

    return Counter(
        "logitgate_unenforced_tools",
        "Tools without strict that were left free: their arguments, or the whole call.",
        ["part", "cause"],
    )
