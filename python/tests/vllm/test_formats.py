"""Parsers that have no structural tag get one of our formats, and read its calls back."""

import json

import pytest
from parsers import PARSERS, Tokenizer, misreading, request_for
from random_calls import FORMATS, draw
from vllm.parser.parser_manager import ParserManager
from vllm.tool_parsers import ToolParserManager

from logitgate.vllm import _formats, _tools
from logitgate.vllm._request import _spec

CITY = {
    "type": "object",
    "properties": {"city": {"enum": ["Oslo", "New York"], "type": "string"}, "days": {"type": "integer", "maximum": 9}},
    "required": ["city", "days"],
}
UNTAGGED = (
    "apertus dots ernie45 functiongemma gemma4 gigachat3 granite granite-20b-fc granite4 hunyuan_a13b internlm lfm2 "
    "llama4_pythonic minicpm5 minimax_m3 olmo3 poolside_v1 pythonic seed_oss step3 xlam zaya"
)


class PlainTokenizer(Tokenizer):
    """That of a model which does not reason."""

    def __init__(self, name):
        super().__init__(name)
        self.vocab.pop(FORMATS[name].get("reasoning", {}).get("end"), None)


def spec_for(parser, tokenizer, request, reasoning_parser=None):
    made = ParserManager.get_parser(parser, reasoning_parser, enable_auto_tools=True)(tokenizer, request.tools)
    structured = _tools.write_tag(lambda _, request: request, made, request).structured_outputs
    return structured and _spec(structured)


@pytest.mark.parametrize("parser", UNTAGGED.split())
def test_calls_under_auto_are_read_back(awkward_client, parser):
    if parser not in ToolParserManager.list_registered():
        pytest.skip(f"this vLLM has no parser {parser}")
    format = _formats.FORMATS[ToolParserManager.get_tool_parser(parser).__name__]
    assert parser in PARSERS[format.name]
    assert format.reasoning_end == FORMATS[format.name].get("reasoning", {}).get("end", "")

    request = request_for({"forecast": CITY}, tool_choice="auto", parallel_tool_calls=False)
    request.tools[0].function.strict = format.takes_bracket
    spec = spec_for(parser, PlainTokenizer(format.name), request)
    awkward_client.compile(spec)
    calls = awkward_client.compile(type(spec)(**vars(spec) | {"tool_choice": "required"}))
    texts = [text for text in draw(awkward_client, format.name, [calls] * 6, []) if text is not None]
    assert texts
    assert [misreading(parser, format.name, "forecast", CITY, text) for text in texts] == [None] * len(texts)


def test_every_format_is_tested():
    assert len(UNTAGGED.split()) == len(_formats.FORMATS)


def test_a_model_that_reasons_needs_a_reasoning_parser():
    def request():
        return request_for({"forecast": CITY}, tool_choice="auto")

    assert spec_for("olmo3", Tokenizer("olmo3"), request()) is None
    assert spec_for("olmo3", Tokenizer("olmo3"), request(), "deepseek_r1").reasoning is False


def test_an_answer_may_begin_with_a_bracket_unless_a_tool_is_strict():
    assert spec_for("pythonic", Tokenizer("pythonic"), request_for({"forecast": CITY}, tool_choice="auto")) is None


def test_a_tag_is_not_taken_for_a_spec():
    assert _formats.read_spec(json.dumps({"type": "structural_tag", "tools": []})) is None
