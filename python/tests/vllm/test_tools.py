"""Tool requests through vLLM's own parsers, which write the tags, and then through its scheduler."""

import json
import os

import pytest
from harness import SIZE, STOP, encode
from prometheus_client import REGISTRY
from scheduled import Engine
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.exceptions import VLLMValidationError
from vllm.parser.parser_manager import ParserManager
from vllm.utils.argparse_utils import FlexibleArgumentParser

TOOL_CALL, END_TOOL_CALL = SIZE + 2, SIZE + 3
LIMIT = {"type": "object", "properties": {"limit": {"type": "integer", "maximum": 100}}, "required": ["limit"]}
# No mask can enforce a back reference.
TWICE = {"type": "object", "properties": {"word": {"type": "string", "pattern": r"^(a+)\1$"}}}
TAGS = {"type": "array", "items": {"enum": ["a", "b"]}, "uniqueItems": True}


def tool(name, parameters, **more):
    return {"type": "function", "function": {"name": name, "parameters": parameters, **more}}


def answer(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def call(name, arguments):
    return [TOOL_CALL, *encode(f'\n{{"name": "{name}", "arguments": {arguments}}}\n'), END_TOOL_CALL, STOP]


@pytest.fixture
def engine(attached, chat_model):
    return Engine(chat_model)


def checked(engine, parser="hermes", level=None, **body):
    """Returns a chat request's sampling parameters as the API process would send them to the engine."""
    request = ChatCompletionRequest(messages=[{"role": "user", "content": "Go."}], **body)
    chosen = {"tool_strict_level": level} if level else {}
    parser_class = ParserManager.get_parser(parser, enable_auto_tools=True, **chosen)
    request = parser_class(engine.manager.tokenizer, request.tools).adjust_request(request)
    return engine.verified(request.to_sampling_params(200, {}))


def reply(engine, params, wish):
    request = engine.add(params=params, wish=wish)
    engine.run()
    return engine.outputs[request.request_id]


def unenforced(part):
    return REGISTRY.get_sample_value("logitgate_unenforced_tools_total", {"part": part, "cause": "unsupported"}) or 0


@pytest.mark.parametrize("level", ["auto", "parameter"])
def test_the_operators_level_wins(engine, monkeypatch, level):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    parser = FlexibleArgumentParser()
    parser.add_subparsers().add_parser("serve").add_argument("--tool-strict-level")
    parser.parse_args(["serve", f"--tool_strict_level={level}"])
    for xargs in ({}, {"logitgate_strict_only": 1}):
        params = checked(engine, level=level, tools=[tool("query", LIMIT)], vllm_xargs=xargs)
        assert (params.structured_outputs is not None) == (level == "parameter")


def test_a_request_may_keep_to_strict_tools(engine):
    params = checked(engine, tools=[tool("query", LIMIT)], vllm_xargs={"logitgate_strict_only": 1})
    assert params.structured_outputs is None


@pytest.mark.parametrize("parameters", [None, {}, {"type": "object"}, {"type": "object", "properties": {}}])
def test_parameters_with_no_property_mean_no_arguments(engine, parameters):
    params = checked(engine, tools=[tool("now", parameters), tool("store", {"additionalProperties": True})])
    for name, arguments, passes in [("now", "{}", True), ("now", '{"a":1}', False), ("store", '{"a":1}', True)]:
        assert (reply(engine, params, call(name, arguments)) == call(name, arguments)) == passes


def test_a_tool_without_strict_is_constrained(engine):
    params = checked(engine, tools=[tool("query", LIMIT)])
    assert "logitgate_tool_fallbacks" not in params.extra_args
    assert reply(engine, params, call("query", '{"limit":50}')) == call("query", '{"limit":50}')
    assert reply(engine, params, [*encode("no need"), STOP]) == [*encode("no need"), STOP]
    assert '"limit":500' not in engine.manager.tokenizer.decode(reply(engine, params, call("query", '{"limit":500}')))


def test_tools_stay_beside_a_schema_that_xgrammar_dislikes(engine):
    params = checked(engine, tools=[tool("query", LIMIT)], response_format=answer(TAGS))
    assert reply(engine, params, call("query", '{"limit":50}')) == call("query", '{"limit":50}')
    assert reply(engine, params, [*encode('["b","a"]'), STOP]) == [*encode('["b","a"]'), STOP]
    assert '["b","b"' not in engine.manager.tokenizer.decode(reply(engine, params, encode('["b","b"]')))


@pytest.mark.parametrize("bad_tools", [1, 12])
@pytest.mark.parametrize("more", [{}, {"response_format": answer(TAGS)}, {"tool_choice": "required"}])
def test_a_schema_that_cannot_be_enforced_leaves_the_rest_constrained(engine, more, bad_tools):
    bad = [tool(f"echo{n}", TWICE | {"title": str(n)}) for n in range(bad_tools)]
    before = unenforced("arguments")
    params = checked(engine, tools=[*bad, tool("query", LIMIT), tool("exact", LIMIT, strict=True)], **more)
    assert unenforced("arguments") - before == min(bad_tools, 9)

    def passes(name, arguments):
        return reply(engine, params, call(name, arguments)) == call(name, arguments)

    assert passes("echo0", '{"word":"b"}')
    assert not passes("other", "{}")
    assert not passes("exact", '{"limit":500}')
    assert passes("query", '{"limit":500}') == (bad_tools > 8)


def test_a_refusal_of_what_the_client_insists_on_is_a_400(engine):
    for body in (
        {"tools": [tool("echo", TWICE, strict=True), tool("query", LIMIT)]},
        {"tools": [tool("query", LIMIT)], "response_format": answer(TWICE)},
    ):
        with pytest.raises(VLLMValidationError, match="logitgate: unsupported"):
            checked(engine, **body)


def test_another_style_is_loosened_too(engine):
    params = checked(engine, "qwen3_coder", tools=[tool("echo", TWICE), tool("query", LIMIT)])
    tag = params.structured_outputs.structural_tag
    assert ("echo" in tag, "pattern" in tag, "maximum" in tag) == (True, False, True)


def test_a_required_call_without_a_tag_is_loosened_too(engine):
    tools = [tool("echo", TWICE), tool("exact", LIMIT, strict=True)]
    params = checked(engine, "pythonic", tools=tools, tool_choice="required")
    for name, arguments, passes in [("echo", '{"word":"b"}', True), ("other", "{}", False), ("exact", "{}", False)]:
        wish = [*encode(f'[{{"name":"{name}","parameters":{arguments}}}]'), STOP]
        assert (reply(engine, params, wish) == wish) == passes


def test_a_parser_without_a_tag_gets_our_format(engine):
    before = unenforced("arguments")
    params = checked(engine, "granite4", tools=[tool("echo", TWICE), tool("query", LIMIT), tool("now", None)])
    assert unenforced("arguments") - before == 1
    assert reply(engine, params, [*encode("no need"), STOP]) == [*encode("no need"), STOP]
    for name, arguments, passes in [
        ("query", '{"limit":50}', True),
        ("query", '{"limit":500}', False),
        ("echo", '{"word":"b"}', True),
        ("now", "{}", True),
        ("now", '{"a":1}', False),
        ("other", "{}", False),
    ]:
        assert (reply(engine, params, call(name, arguments)) == call(name, arguments)) == passes


def test_our_format_gives_way_as_a_tag_does(engine):
    tools = [tool("query", LIMIT)]
    assert checked(engine, "granite4", tools=tools, vllm_xargs={"logitgate_strict_only": 1}).structured_outputs is None
    assert checked(engine, "granite4", tools=[tool("no blanks", LIMIT)]).structured_outputs is None
    assert checked(engine, "granite4", tools=tools, response_format=answer(TAGS)).structured_outputs.json is not None
    params = checked(engine, "granite4", level="function", tools=tools)
    assert reply(engine, params, call("query", '{"limit":500}')) == call("query", '{"limit":500}')
    with pytest.raises(VLLMValidationError, match="logitgate: unsupported"):
        checked(engine, "granite4", tools=[tool("echo", TWICE, strict=True)])


def test_our_format_serves_the_responses_api(engine):
    request = ResponsesRequest(input="Go.", tools=[{"type": "function", "name": "query", "parameters": LIMIT}])
    parser_class = ParserManager.get_parser("granite4", enable_auto_tools=True)
    request = parser_class(engine.manager.tokenizer, request.tools).adjust_request(request)
    params = engine.verified(request.to_sampling_params(200, {}))
    for arguments, passes in [('{"limit":50}', True), ('{"limit":500}', False)]:
        assert (reply(engine, params, call("query", arguments)) == call("query", arguments)) == passes


def test_a_format_that_the_sidecar_refuses_leaves_the_call_as_stock_vllm_does(engine):
    from vllm.sampling_params import SamplingParams, StructuredOutputsParams

    from logitgate.vllm._tools import Fallbacks

    node = {"type": "json_schema", "json_schema": TWICE}
    tag = json.dumps({"type": "structural_tag", "format": node})
    extra = {"logitgate_tool_fallbacks": json.dumps(Fallbacks(tag, last_resort={}))}
    before = unenforced("call")
    params = SamplingParams(structured_outputs=StructuredOutputsParams(structural_tag=tag), extra_args=extra)
    assert engine.verified(params).structured_outputs is None
    assert unenforced("call") - before == 1


def test_a_budget_beside_tools_is_refused_on_every_route(attached):
    budget = {"vllm_xargs": {"logitgate_budget": 1}}
    flat = {"type": "function", "name": "query", "parameters": LIMIT}
    messages = [{"role": "user", "content": "Go."}]
    for request in (
        ChatCompletionRequest(messages=messages, tools=[tool("query", LIMIT)], **budget),
        ResponsesRequest(input="Go.", tools=[flat], **budget),
    ):
        with pytest.raises(VLLMValidationError, match="logitgate_budget cannot go with tools"):
            request.to_sampling_params(200, {})
