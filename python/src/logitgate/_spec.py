"""The kinds of spec, on their way to the sidecar."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

from .v1 import logitgate_pb2 as pb


@runtime_checkable
class _PydanticModel(Protocol):
    def model_json_schema(self) -> dict[str, Any]: ...


Schema: TypeAlias = Mapping[str, Any] | bool | str | _PydanticModel
Order: TypeAlias = Literal["declared", "loose", "any"]
Whitespace: TypeAlias = Literal["flexible", "compact", "spaced"]

_ORDERS = {"declared": pb.KEY_ORDER_DECLARED, "loose": pb.KEY_ORDER_LOOSE, "any": pb.KEY_ORDER_ANY}
_WHITESPACES = {"flexible": pb.WHITESPACE_FLEXIBLE, "compact": pb.WHITESPACE_COMPACT, "spaced": pb.WHITESPACE_SPACED}


@dataclass(frozen=True)
class Regex:
    """A regular expression that the whole output matches."""

    pattern: str


@dataclass(frozen=True)
class Choice:
    """The texts of which the output is one."""

    texts: Sequence[str]

    def __post_init__(self) -> None:
        if isinstance(self.texts, str):
            raise TypeError("a choice takes a list of texts, not one text")


@dataclass(frozen=True)
class GBNF:
    """A grammar as llama.cpp and xgrammar take it."""

    text: str


@dataclass(frozen=True)
class Lark:
    """A grammar in a subset of Lark."""

    text: str


@dataclass(frozen=True)
class StructuralTag:
    """A structural tag in xgrammar's format, as a dict or as JSON text."""

    tag: Mapping[str, Any] | str


@dataclass(frozen=True)
class Tools:
    """Calls of OpenAI-style tools, or else an answer. The fields are those of a tools spec, and None is the default."""

    tools: Sequence[Mapping[str, Any]]
    _: KW_ONLY
    tool_choice: str | Mapping[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    max_tool_calls: int | None = None
    response_schema: Schema | None = None
    response_format: Mapping[str, Any] | None = None
    reasoning: bool | Mapping[str, Any] | None = None
    format: str | Mapping[str, Any] | None = None
    arguments: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Think:
    """Free reasoning before the spec applies."""

    end: str
    """The marker that ends it, such as "</think>"."""
    start: str = ""
    """The marker that opens it, which makes reasoning the model's choice. Otherwise the output begins inside it."""
    max_tokens: int = 0
    """How many tokens there may be before `end` must come. 0 means any number."""


Spec: TypeAlias = Schema | Regex | Choice | GBNF | Lark | StructuralTag | Tools


def encode(
    spec: Spec, order: Order | None, closed_objects: bool, whitespace: Whitespace, think: Think | None
) -> pb.Spec:
    if order is not None and order not in _ORDERS:
        raise ValueError(f"order is {order!r}, not one of {', '.join(_ORDERS)}")
    if whitespace not in _WHITESPACES:
        raise ValueError(f"whitespace is {whitespace!r}, not one of {', '.join(_WHITESPACES)}")
    options = pb.JsonOptions(open_objects=not closed_objects, whitespace=_WHITESPACES[whitespace])
    if order is not None:
        options.order = _ORDERS[order]
    message = pb.Spec(json_options=options, think=None if think is None else pb.Think(**vars(think)))
    match spec:
        case Regex(pattern):
            message.regex = pattern
        case Choice(texts):
            message.choice.CopyFrom(pb.Choice(texts=texts))
        case GBNF(text):
            message.gbnf = text
        case Lark(text):
            message.lark = text
        case StructuralTag(tag):
            message.structural_tag = _text(tag)
        case Tools():
            message.tools = _tools_text(spec)
        case _:
            message.json_schema = _text(spec)
    return message


def _tools_text(spec: Tools) -> str:
    members = {name: value for name, value in vars(spec).items() if value is not None}
    if isinstance(spec.response_schema, str):
        members["response_schema"] = json.loads(spec.response_schema)
    return _text(members)


def _text(value: Schema) -> str:
    if isinstance(value, str):
        return value
    if not isinstance(value, bool | Mapping | _PydanticModel):
        raise TypeError(f"a schema is a dict, JSON text or a Pydantic model, not {type(value).__name__}")
    return json.dumps(value, allow_nan=False, default=_plain)


def _plain(value: object) -> dict[str, Any]:
    """Lets a Pydantic model stand wherever a schema does, as for the parameters of a tool."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, _PydanticModel):
        return value.model_json_schema()
    raise TypeError(f"{type(value).__name__} has no JSON form")
