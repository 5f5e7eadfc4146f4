"""vLLM's own parsers read random outputs of each format, and jsonschema judges the arguments that they give."""

import json
import re
from typing import NamedTuple

import pytest
from parsers import PARSERS, misreading
from random_calls import AWKWARD_WORDS, FORMATS, draw, has_escapes, markup
from tool_lists import AWKWARD, corpus_lists, functions

from logitgate import Tools


class Gap(NamedTuple):
    """What some parsers misread, and why the masks do not keep it from them. Only the given members must match."""

    why: str
    parsers: str = ""
    tools: str = ""
    text: str = ""  # a pattern that is found in the output

    def covers(self, parser, tool, text):
        is_parser = not self.parsers or parser in self.parsers.split()
        return is_parser and (not self.tools or tool in self.tools.split()) and re.search(self.text, text)


# These take the type of a bare value from the schema.
UNTYPED = (
    "dots gemma4 glm47 granite_toolcall_parser hy_v3 hy_v4 k2_horizon ling3 mimo minimax_m2 minimax_m3 qwen3_coder "
    "qwen4 seed_oss step3 step3p5 step5 zaya "
)
# These are given the type, and convert the value by the schema all the same.
RETYPING = "deepseek_v32 deepseek_v4 deepseek_v41 muse "
RETYPING_JSON = "ergo granite inkling kimi_k2 llama3_json llama4_json mistral plamo3 ripple "

GAPS = [
    Gap("Python makes an infinity of a number beyond a double, which is valid JSON", text=r"\d[eE]\+?\d{3}"),
    Gap(
        "they look for types only in the root's properties, and follow no reference", UNTYPED, "root_choice references"
    ),
    Gap("they see no type in const, and make the value a string", UNTYPED + RETYPING + RETYPING_JSON, "constant"),
    Gap('beside strings and integers, they make 0 of "0" and "1.0" of 1.0', RETYPING_JSON, "unions mixed_enum"),
    Gap("they see no types in an enum", "dots hy_v3 hy_v4 step3", "mixed_enum"),
    Gap("it guesses at a value of which the root's properties say nothing", "poolside_v1", "root_choice"),
    Gap("they leave null a string where the schema has strings too", "hy_v3 hy_v4", "browser_emulate_media", ">null<"),
    Gap("it takes a union for its first type", "dots", "unions"),
    Gap("it sees no type in additionalProperties", "gemma4 minimax_m3", "free_keys"),
    Gap(
        "it reads a quoted string as JSON if it can, so no zip code could be written",
        "functiongemma",
        text=r'<escape>\s*[-\d"\[{tfnNI]',
    ),
    Gap(
        "they take only identifiers, and a tool cannot be renamed",
        "functiongemma lfm2 llama4_pythonic olmo3 pythonic",
        "get-a.name",
    ),
    Gap(
        "it ends the list of calls at the first bracket, so no array could be written",
        "phi4_mini_json",
        text=r"(?s)\].*\]",
    ),
    Gap("they give an empty text for no arguments", "cohere_command3 cohere_command4", text=r'"parameters": \{\s*\}'),
    Gap("it takes the id, which the model's own template writes, for part of the name", "mistral", text=r"\[CALL_ID\]"),
]

READERS = [(name, parser) for name, parsers in PARSERS.items() for parser in parsers]
SCHEMAS = AWKWARD | {tool: schema for schemas in corpus_lists().values() for tool, schema in schemas.items()}


def for_engines(name):
    """In a tag for an engine, `qwen3-coder` loses the None that vLLM would leave a string."""
    return json.loads(json.dumps(FORMATS[name]).replace("qwen_none_xml", "qwen_xml"))


def misreadings(client, name, parser, tools, liked_words):
    """Draws one or two calls of each of the tools, and returns the misreadings that no gap explains."""
    options = {"format": for_engines(name), "tool_choice": "required", "max_tool_calls": 2, "reasoning": False}
    grammars = {tool: client.compile(Tools(functions({tool: SCHEMAS[tool]}), **options)) for tool in set(tools)}
    texts = draw(client, name, [grammars[tool] for tool in tools], liked_words)
    outputs = [(tool, text) for tool, text in zip(tools, texts, strict=True) if text is not None]
    assert len(outputs) > 0.9 * len(tools)
    return [
        (text, fault)
        for tool, text in outputs
        if not any(gap.covers(parser, tool, text) for gap in GAPS)
        and (fault := misreading(parser, name, tool, SCHEMAS[tool], text))
    ]


@pytest.mark.parametrize(("name", "parser"), READERS)
def test_random_calls_are_read_back(awkward_client, name, parser):
    tools = [*SCHEMAS, *list(AWKWARD) * 7]
    assert misreadings(awkward_client, name, parser, tools, AWKWARD_WORDS) == []


# In a string of JSON or Python a marker is plain data, which the plugin escapes; see test_markers.py.
@pytest.mark.parametrize(("name", "parser"), [reader for reader in READERS if not has_escapes(reader[0])])
def test_no_string_holds_what_a_parser_takes_for_markup(awkward_client, name, parser):
    tools = ["scalars", "nested", "lengths"] * 24
    assert misreadings(awkward_client, name, parser, tools, markup(name)) == []
