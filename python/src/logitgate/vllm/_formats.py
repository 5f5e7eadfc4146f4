"""Our built-in formats, for the tool parsers that cannot write a structural tag.

vLLM has no field for a tools spec, so one travels in place of the tag.
"""

import json
from typing import Any, NamedTuple

from .._spec import Tools

_PREFIX = '{"tools": '
_ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}


class Format(NamedTuple):
    name: str
    reasoning_end: str = ""
    """The marker by which a model of this format is known to reason."""
    takes_bracket: bool = False
    """Calls have no marker, so an answer cannot begin with `[`."""


# By the parser's class. Its readings of random calls are tested. A parser is left out if its markup depends on the
# request or the tokenizer, if it loses calls with arrays, or if an answer in its format needs markup too.
FORMATS = {
    "ApertusToolParser": Format("apertus", "<|inner_suffix|>"),
    "DotsToolParser": Format("dots", "</think>"),
    "Ernie45ToolParser": Format("qwen3", "</think>"),
    "FunctionGemmaToolParser": Format("functiongemma"),
    "Gemma4EngineToolParser": Format("gemma", "<channel|>"),
    "GigaChat3ToolParser": Format("gigachat"),
    "Granite20bFCToolParser": Format("granite-20b"),
    "Granite4ToolParser": Format("hermes"),
    "GraniteEngineToolParser": Format("granite", "</think>"),
    "HunyuanA13BToolParser": Format("hunyuan", "</think>"),
    "Internlm2ToolParser": Format("internlm", "</think>"),
    "Lfm2ToolParser": Format("lfm2", "</think>"),
    "Llama4PythonicToolParser": Format("llama4-pythonic"),
    "MiniCPM5XMLToolParser": Format("minicpm", "</think>"),
    "MinimaxM3ToolParser": Format("minimax-m3", "</mm:think>"),
    "Olmo3PythonicToolParser": Format("olmo3", "</think>"),
    "PoolsideV1ToolParser": Format("glm", "</think>"),
    "PythonicToolParser": Format("pythonic", takes_bracket=True),
    "SeedOssEngineToolParser": Format("seed-oss", "</seed:think>"),
    "Step3ToolParser": Format("step3", "</think>"),
    "xLAMToolParser": Format("xlam", "</think>", takes_bracket=True),
    "ZayaEngineToolParser": Format("zaya", "</think>"),
}


def format_of(parser: Any) -> Format | None:
    """Returns the format for one of vLLM's parsers that has no tag, if a grammar in it can follow the model."""
    tool_parser = parser._tool_parser
    found = FORMATS.get(type(tool_parser).__name__)
    if found is None or getattr(tool_parser, "structural_tag_model", None) is not None:
        return None
    if parser._reasoning_parser is None and found.reasoning_end:
        # Nothing then keeps the grammar off until the reasoning has ended.
        tokenizer = parser.model_tokenizer
        template = str(getattr(tokenizer, "chat_template", ""))
        if found.reasoning_end in template or found.reasoning_end in tokenizer.get_vocab():
            return None
    return found


def write_spec(format: Format, request: Any, is_enforced: list[bool]) -> str:
    """Returns the spec of a request whose tools are functions. Those that are not enforced take any arguments."""
    functions = [getattr(tool, "function", tool) for tool in request.tools]
    tools = [
        {"name": function.name, "parameters": (function.parameters or {}) if enforced else _ANY_ARGUMENTS}
        for function, enforced in zip(functions, is_enforced, strict=True)
    ]
    is_parallel = request.parallel_tool_calls is not False
    return json.dumps({"tools": tools, "format": format.name, "parallel_tool_calls": is_parallel, "reasoning": False})


def read_spec(tag: str) -> Tools | None:
    """Returns the spec that write_spec has put in a tag's place, or None for a tag."""
    return Tools(**json.loads(tag)) if tag.startswith(_PREFIX) else None
