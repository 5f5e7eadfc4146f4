"""Schemas on their way to the sidecar, and the grammars that come back."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from .v1 import logitgate_pb2 as pb


class _PydanticModel(Protocol):
    def model_json_schema(self) -> dict[str, Any]: ...


Schema: TypeAlias = Mapping[str, Any] | bool | str | _PydanticModel
Order: TypeAlias = Literal["declared", "any"]
Whitespace: TypeAlias = Literal["flexible", "compact", "spaced"]

_ORDERS = {"declared": pb.KEY_ORDER_DECLARED, "any": pb.KEY_ORDER_ANY}
_WHITESPACES = {"flexible": pb.WHITESPACE_FLEXIBLE, "compact": pb.WHITESPACE_COMPACT, "spaced": pb.WHITESPACE_SPACED}


@dataclass(frozen=True)
class Note:
    """Something that the schema's author may not expect, at a JSON pointer."""

    pointer: str
    message: str


@dataclass(frozen=True)
class Grammar:
    """A compiled schema. It stays usable when the sidecar evicts it or restarts, since streams compile it again."""

    id: str
    notes: tuple[Note, ...]
    _request: pb.CompileRequest = field(repr=False, compare=False)


def json_spec(schema: Schema, order: Order, closed_objects: bool, whitespace: Whitespace) -> pb.Spec:
    if order not in _ORDERS:
        raise ValueError(f"order is {order!r}, not one of {', '.join(_ORDERS)}")
    if whitespace not in _WHITESPACES:
        raise ValueError(f"whitespace is {whitespace!r}, not one of {', '.join(_WHITESPACES)}")
    options = pb.JsonOptions(order=_ORDERS[order], closed_objects=closed_objects, whitespace=_WHITESPACES[whitespace])
    return pb.Spec(json_schema=_text(schema), json_options=options)


def _text(schema: Schema) -> str:
    if isinstance(schema, str):
        return schema
    if isinstance(schema, bool):
        return json.dumps(schema)
    if isinstance(schema, Mapping):
        return json.dumps(dict(schema), allow_nan=False)
    if hasattr(schema, "model_json_schema"):
        return _text(schema.model_json_schema())
    raise TypeError(f"a schema is a dict, JSON text or a Pydantic model, not {type(schema).__name__}")
