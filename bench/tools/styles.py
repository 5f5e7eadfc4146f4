"""Writes a call's arguments in each style, as the models' chat templates do."""

import json
from collections.abc import Callable
from typing import Any

Arguments = dict[str, Any]

_JSON_TYPES = {type(None): "null", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_HY_MEMBER = "<arg_key:opensource>{key}</arg_key:opensource><arg_value:opensource>{value}</arg_value:opensource>"
_COHERE_TYPES = {str: "raw", list: "list", dict: "dict"}


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def bare(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def tags(member: str, separator: str = "") -> Callable[[Arguments], str]:
    """Returns the writer of a style that has a tag for each argument, and JSON inside."""

    def write(key: str, value: Any) -> str:
        kind = _JSON_TYPES.get(type(value), "string")
        return member.format(key=key, value=bare(value), type=kind, is_string=as_json(kind == "string"))

    return lambda arguments: separator.join(write(key, value) for key, value in arguments.items())


def entries(value: Any) -> list[tuple[str | None, Any]]:
    return list(value.items()) if isinstance(value, dict) else [(None, item) for item in value]


def cohere(value: Any) -> str:
    if not isinstance(value, dict | list):
        return bare(value)
    text = ""
    for key, entry in entries(value):
        name = f' name="{key}"' if key else ""
        text += f'<cofl:value{name} type="{_COHERE_TYPES.get(type(entry), "json")}">{cohere(entry)}</cofl:value>'
    return text


def minimax_m3(value: Any) -> str:
    if not isinstance(value, dict | list):
        return bare(value)
    member = "]<]minimax[>[<{0}>{1}]<]minimax[>[</{0}>"
    return "".join(member.format(key or "item", minimax_m3(entry)) for key, entry in entries(value))


def braces(quote: str) -> Callable[[Any], str]:
    def write(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ",".join(f"{key}:{write(entry)}" for key, entry in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ",".join(map(write, value)) + "]"
        return quote + value + quote if isinstance(value, str) else as_json(value)

    return write


def pythonic(arguments: Arguments) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in arguments.items())


def minicpm(arguments: Arguments) -> str:
    return "".join(f'<param name="{key}">{value}</param>' for key, value in arguments.items())


WRITERS: dict[str, Callable[[Arguments], str]] = {
    "json": as_json,
    "qwen_xml": tags("<parameter={key}>\n{value}\n</parameter>", "\n"),
    "minimax_xml": tags('<parameter name="{key}">{value}</parameter>', "\n"),
    "minimax_m3_xml": minimax_m3,
    "deepseek_xml": tags('<｜DSML｜parameter name="{key}" string="{is_string}">{value}</｜DSML｜parameter>', "\n"),
    "deepseek_v4_1_xml": tags(
        '<｜DSML｜ parameter name="{key}" string="{is_string}">{value}</｜DSML｜ parameter>', "\n"
    ),
    "glm_xml": tags("<arg_key>{key}</arg_key><arg_value>{value}</arg_value>"),
    "cohere_xml": cohere,
    "kimi_k3_xml": tags('<|open|>argument key="{key}" type="{type}"<|sep|>{value}<|close|>argument<|sep|>'),
    "gemma": braces('<|"|>'),
    "functiongemma": braces("<escape>"),
    "mimo_xml": tags("<parameter={key}>{value}</parameter>"),
    "atem_xml": tags('<atem:parameter name="{key}">{value}</atem:parameter>', "\n"),
    "step3_xml": tags('<steptml:parameter name="{key}">{value}</steptml:parameter>'),
    "minicpm_xml": minicpm,
    "hy_xml": tags(_HY_MEMBER),
    "hy_v4_xml": tags(_HY_MEMBER),
    "dots_xml": tags('<parameter name="{key}">{value}</parameter>', "\n"),
    "qwen_none_xml": tags("<parameter={key}>\n{value}\n</parameter>", "\n"),
    "ifm_xml": tags("<ifm|arg_key>{key}</ifm|arg_key><ifm|arg_value>{value}</ifm|arg_value>"),
    "pythonic": pythonic,
}
