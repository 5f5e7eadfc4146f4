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
    if not needs_tag and (argument := _kimi_argument(node)):
        return argument
    if (schema := _bare_string(node)) and schema.keys() <= _NO_ASSERTIONS:
        return {"type": "any_text"}
    children = (name for name in ("content", "elements", "tags") if name in node)
    return node | {name: _converted(node[name], needs_tag=name == "tags") for name in children}


def _bare_string(node: Any) -> dict[str, Any] | None:
    """Returns the schema of a node that stands for a string without its quotes."""
    schema = node.get("json_schema") if isinstance(node, dict) and node.get("style") == "qwen_xml" else None
    return schema if isinstance(schema, dict) and schema.get("type") == "string" else None


def _kimi_argument(node: dict[str, Any]) -> dict[str, Any] | None:
    """Turns the tag around one such string into an object with one parameter, in Kimi's own style."""
    schema, begin = _bare_string(node.get("content")), _KIMI_STRING.fullmatch(str(node.get("begin")))
    if schema is None or begin is None or node.get("end") != _KIMI_END:
        return None
    key = html.unescape(begin[1])
    value = {keyword: part for keyword, part in schema.items() if keyword not in _DEFINITIONS}
    parameters = {"type": "object", "properties": {key: value}, "required": [key], "additionalProperties": False}
    parameters |= {keyword: schema[keyword] for keyword in _DEFINITIONS if keyword in schema}
    return {"type": "json_schema", "json_schema": parameters, "style": "kimi_k3_xml"}
