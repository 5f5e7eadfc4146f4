"""SGLang's kinds of constraint, as our specs and as nodes of a structural tag."""

import json
import re
from typing import Any

from .._engine.options import Options
from .._spec import GBNF, Lark, Regex, Spec, StructuralTag
from . import _tags

FIELDS = ("json_schema", "regex", "ebnf", "structural_tag")
"""The sampling parameters that hold a constraint. A request has at most one."""

_ANY_JSON = "$$ANY$$"
_GBNF_RULE = re.compile(r"^[ \t]*[\w.-]+\s*(\[[^\n]*\]\s*)?::=", re.MULTILINE)


class Source(str):
    """The text of a constraint, with the request's options.

    SGLang gives a backend only the text, and caches by it. So the options ride on it, and take part in its equality.
    """

    request_id: str
    options: Options
    stops: frozenset[int]
    _variant: tuple[str, bool, frozenset[int] | None]

    def __new__(cls, text: str, request_id: str, options: Options, stops: frozenset[int]) -> "Source":
        source = super().__new__(cls, text)
        source.request_id = request_id
        source.options = options
        source.stops = stops
        # What a budget needs depends on the stop tokens.
        budget = stops if options.budget else None
        source._variant = (json.dumps(options.compile, sort_keys=True), options.drops_space, budget)
        return source

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self._variant == other._variant and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((super().__hash__(), self._variant))


def spec_of(kind: str, text: str) -> Spec:
    """Takes the two parts of a key of SGLang's, or raises ValueError."""
    text = str(text)
    if kind == "json":
        return "true" if text == _ANY_JSON else text
    if kind == "regex":
        return Regex(text)
    if kind in ("ebnf", "full_assistant_ebnf"):
        return GBNF(text) if _GBNF_RULE.search(text) else Lark(text)
    if kind == "structural_tag":
        return StructuralTag(_tags.read(text))
    raise ValueError(f"a constraint of the kind {kind!r} is not known")


def node_of(spec: Spec) -> dict[str, Any]:
    """Returns the node that stands for a spec inside a model's frame for answers."""
    match spec:
        case Regex(pattern):
            return {"type": "regex", "pattern": pattern}
        case GBNF(text):
            return {"type": "grammar", "grammar": text}
        case Lark(text):
            return {"type": "grammar", "grammar": text, "syntax": "lark"}
        case str():
            return {"type": "json_schema", "json_schema": json.loads(spec)}
    raise ValueError("only a schema, a regular expression or a grammar can be the answer in a frame")
