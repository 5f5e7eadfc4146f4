"""SGLang's structural tags, which differ from ours in three ways.

A schema may be missing. The old form has `at_least_one`. And the tag for Kimi K3 asks for a string without its quotes
by giving its schema the style qwen_xml, which we have only for whole parameters.
"""

import html
import json
import re
from typing import Any

_SCHEMA_NODES = ("json_schema", "qwen_xml_parameter")
_KIMI_STRING = re.compile(r'<\|open\|>argument key="([^"]*)" type="string"<\|sep\|>')
# The tag for an undeclared argument opens with the first, and has a pattern of keys before the second.
_KIMI_KEY, _KIMI_AFTER_KEY = '<|open|>argument key="', '" type="string"<|sep|>'
_KIMI_END = "<|close|>argument<|sep|>"
_DEFINITIONS = ("$defs", "definitions")
_NO_ASSERTIONS = {"type", "title", "description", "default", *_DEFINITIONS}


def read(text: str) -> str:
    """Returns a tag as the sidecar takes it, or raises ValueError."""
    tag = json.loads(text)
    if not isinstance(tag, dict):
        return text
    is_old = isinstance(tag.get("structures"), list)
    node = _converted(_from_old_form(tag) if is_old else tag.get("format"))
    if node == tag.get("format"):
        return text  # which keeps its numbers as they were written
    return json.dumps({"type": "structural_tag", "format": node})


def _from_old_form(tag: dict[str, Any]) -> dict[str, Any]:
    tags = []
    for structure in tag["structures"]:
        if not isinstance(structure, dict):
            raise ValueError("each of a structural tag's structures must be an object")
        content = {"type": "json_schema", "json_schema": structure.get("schema")}
        tags.append({"type": "tag", "begin": structure.get("begin"), "content": content, "end": structure.get("end")})
    at_least_one = tag.get("at_least_one") or False
    return {"type": "triggered_tags", "triggers": tag.get("triggers"), "tags": tags, "at_least_one": at_least_one}


def _converted(node: Any, *, needs_tag: bool = False) -> Any:
    if isinstance(node, list):
        return [_converted(child, needs_tag=needs_tag) for child in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") in _SCHEMA_NODES and node.get("json_schema") is None:
        return node | {"json_schema": {}}
    if not needs_tag and (argument := _declared_argument(node) or _undeclared_argument(node)):
        return argument
    if schema := _bare_string(node):
        if _has_assertions(schema):
            raise ValueError("the style qwen_xml takes an object, or a string that is one of Kimi K3's arguments")
        return {"type": "any_text"}
    children = (name for name in ("content", "elements", "tags") if name in node)
    return node | {name: _converted(node[name], needs_tag=name == "tags") for name in children}


def _bare_string(node: Any) -> dict[str, Any] | None:
    """Returns the schema of a node that stands for a string without its quotes."""
    schema = node.get("json_schema") if isinstance(node, dict) and node.get("style") == "qwen_xml" else None
    return schema if isinstance(schema, dict) and schema.get("type") == "string" else None


def _has_assertions(schema: dict[str, Any]) -> bool:
    return not schema.keys() <= _NO_ASSERTIONS


def _declared_argument(node: dict[str, Any]) -> dict[str, Any] | None:
    """Converts Kimi's tag around one such string."""
    schema, begin = _bare_string(node.get("content")), _KIMI_STRING.fullmatch(str(node.get("begin")))
    if schema is None or begin is None or node.get("end") != _KIMI_END:
        return None
    key = html.unescape(begin[1])
    members = {"properties": {key: _without_definitions(schema)}, "required": [key], "additionalProperties": False}
    return _one_argument(members, schema)


def _undeclared_argument(node: dict[str, Any]) -> dict[str, Any] | None:
    """Converts Kimi's tag for any other key, which has an alternative for each type, if it restricts the string."""
    content = node.get("content")
    if (node.get("begin"), node.get("end")) != (_KIMI_KEY, _KIMI_END) or not isinstance(content, dict):
        return None
    alternatives = content.get("elements") if content.get("type") == "or" else [content]
    if not isinstance(alternatives, list):
        return None
    arguments = [_restricted_string(alternative) for alternative in alternatives]
    if not any(arguments):
        return None
    others = [alternative for alternative, argument in zip(alternatives, arguments, strict=True) if not argument]
    tags = [_converted(node | {"content": other}) for other in others]
    return {"type": "or", "elements": [*filter(None, arguments), *tags]}


def _restricted_string(alternative: Any) -> dict[str, Any] | None:
    match alternative:
        case {"type": "sequence", "elements": [{"type": "regex", "pattern": str(keys)}, {"value": after_key}, value]}:
            schema = _bare_string(value)
            if after_key == _KIMI_AFTER_KEY and schema and _has_assertions(schema):
                names = {"pattern": f"^(?:{keys})$"}
                members = {"propertyNames": names, "additionalProperties": _without_definitions(schema)}
                return _one_argument(members | {"minProperties": 1, "maxProperties": 1}, schema)
    return None


def _without_definitions(schema: dict[str, Any]) -> dict[str, Any]:
    return {keyword: part for keyword, part in schema.items() if keyword not in _DEFINITIONS}


def _one_argument(members: dict[str, Any], string: dict[str, Any]) -> dict[str, Any]:
    """Returns the node for an object in Kimi's own style. The string's definitions move up to this new root."""
    definitions = {keyword: string[keyword] for keyword in _DEFINITIONS if keyword in string}
    return {"type": "json_schema", "json_schema": {"type": "object"} | members | definitions, "style": "kimi_k3_xml"}
