"""Tools whose arguments are awkward to write and to read, and the MCP servers' lists of the corpora."""

import json
import os
from pathlib import Path

STRING, INTEGER, NUMBER, BOOLEAN = ({"type": name} for name in ("string", "integer", "number", "boolean"))


def record(required=None, **properties):
    """Every property is required, unless some are named."""
    return {"type": "object", "properties": properties, "required": list(properties) if required is None else required}


def array(items, **more):
    return {"type": "array", "items": items, "maxItems": 3, **more}


AWKWARD = {
    "no_arguments": record(),
    "scalars": record(["s"], s=STRING, i=INTEGER, n=NUMBER, b=BOOLEAN),
    "nulls": record(none={"type": "null"}, maybe={"type": ["integer", "null"]}),
    "bounds": record(i=INTEGER | {"minimum": -5, "maximum": 500}, n=NUMBER | {"minimum": 0.5, "maximum": 2}),
    "lengths": record(exact=STRING | {"minLength": 3, "maxLength": 3}, some=STRING | {"minLength": 1, "maxLength": 2}),
    "patterns": record(code=STRING | {"pattern": "^[0-9]{1,3}$"}, words=STRING | {"pattern": "^[a-z]+( [a-z]+)?$"}),
    "lookalikes": record(e=STRING | {"enum": ["1", "2.50", "true", "null", "None", "[]", "a b"]}),
    "unions": record(
        a={"type": ["string", "null"], "minLength": 2},
        b={"anyOf": [STRING, INTEGER | {"minimum": 10}]},
        c={"anyOf": [STRING, array(STRING, minItems=1)]},
    ),
    "nested": record(o=record(["s"], s=STRING, b=BOOLEAN, deep=record(ids=array(INTEGER)))),
    "lists": record(
        words=array(STRING, uniqueItems=True), rows=array(record(k=STRING, v={"type": ["number", "null"]}))
    ),
    "free_keys": record(map={"type": "object", "additionalProperties": INTEGER, "maxProperties": 2}),
    "non_ascii": record(**{"ville": STRING | {"enum": ["Zürich", "東京", "🙂"]}, "o": record(**{"clé": STRING})}),
    "either_key": record([], id=INTEGER, name=STRING) | {"anyOf": [{"required": ["id"]}, {"required": ["name"]}]},
    "root_choice": {"type": "object", "anyOf": [record(id=INTEGER), record(name=STRING)]},
    "references": record(at={"$ref": "#/$defs/point"}) | {"$defs": {"point": record(x=INTEGER)}},
    "mixed_enum": record(e={"enum": [1, "a", None, True]}),
    "constant": record(c={"const": 7}),
    "flags": record(on=BOOLEAN, all=array(BOOLEAN)),
    "odd_keys": record(["s"], **{"dry-run": BOOLEAN, "from": INTEGER, "a b": STRING, "s": STRING}),
    "get-a.name": record(s=STRING),
}


def corpus_lists():
    """Returns each server's schemas by tool, or nothing without the corpora."""
    root = os.environ.get("LOGITGATE_CORPORA")
    paths = sorted(Path(root, "mcp-tools").glob("*.json")) if root else []
    return {path.stem: {tool["name"]: tool["inputSchema"] for tool in json.loads(path.read_bytes())} for path in paths}


def functions(schemas):
    return [{"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in schemas.items()]
