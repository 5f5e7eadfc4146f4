"""The constraints that SGLang builds for tool calls. Whatever its xgrammar backend compiles, ours must."""

import json

import pytest
from harness import STOP, TICKET, encode
from managed import Engine
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest
from sglang.srt.function_call.function_call_parser import FunctionCallParser

FIELDS = ("json_schema", "structural_tag", "ebnf", "ebnf_full_assistant")
CHOICES = ["auto", "required", {"type": "function", "function": {"name": "file"}}]


def chat_request(choice="auto", is_strict=True, **members):
    functions = [{"name": "file", "parameters": TICKET, "strict": is_strict}, {"name": "wait"}]
    tools = [{"type": "function", "function": function} for function in functions]
    messages = [{"role": "user", "content": "File it."}]
    return ChatCompletionRequest(model="any", messages=messages, tools=tools, tool_choice=choice, **members)


def constraints_of(parser, tokenizer):
    for request in (chat_request(choice, is_strict) for choice in CHOICES for is_strict in (False, True)):
        try:
            made = FunctionCallParser(request.tools, parser, tokenizer).get_structure_constraint(request.tool_choice)
        except (ValueError, AttributeError, TypeError):  # the parser needs its own model's tokenizer
            continue
        params = request.to_sampling_params([], {}, made)
        if fields := {name: params[name] for name in FIELDS if params.get(name)}:
            yield json.dumps(fields)


def test_every_parser(attached, chat_model):
    theirs, ours = Engine(chat_model, grammar_backend="xgrammar"), Engine(chat_model)
    parsers = {
        constraint: parser
        for parser in FunctionCallParser.ToolCallParserEnum
        for constraint in constraints_of(parser, ours.tokenizer)
    }
    refusals = []
    for engine in (theirs, ours):
        requests = {
            engine.add(json.loads(constraint), max_tokens=3).rid: parser for constraint, parser in parsers.items()
        }
        engine.run()
        failed = [rid for rid in requests if engine.reasons[rid] == "error"]
        refusals.append({rid: f"{requests[rid]}: {engine.stop_reasons[rid]}" for rid in failed})
    assert len(parsers) - len(refusals[0]) > 80
    assert [message for rid, message in refusals[1].items() if rid not in refusals[0]] == []


def test_a_budget_cannot_go_with_tools(attached):
    with pytest.raises(ValueError, match="logitgate_budget cannot go with tools"):
        chat_request(custom_params={"logitgate_budget": 1}).to_sampling_params([], {})


@pytest.mark.parametrize(
    ("undeclared", "takes_long_ones"),
    [
        (True, True),
        ({"type": "string", "maxLength": 3}, False),
        ({"type": ["string", "integer"], "maxLength": 3}, False),
    ],
)
def test_kimis_strings_without_quotes(attached, chat_model, undeclared, takes_long_ones):
    request = chat_request("required")
    request.tools[0].function.parameters = TICKET | {"additionalProperties": undeclared}
    made = FunctionCallParser(request.tools, "kimi_k3").get_structure_constraint("required")
    constraint = {"structural_tag": request.to_sampling_params([], {}, made)["structural_tag"]}

    def call(colour, note, *others):
        arguments = [("colour", "string", colour), ("count", "number", 7), ("note", "string", note), *others]
        spelled = (f'<|open|>argument key="{k}" type="{t}"<|sep|>{v}<|close|>argument<|sep|>' for k, t, v in arguments)
        body = f'<|open|>call tool="file" index="1"<|sep|>{"".join(spelled)}<|close|>call<|sep|>'
        return [*encode(f"<|open|>tools<|sep|>{body}<|close|>tools<|sep|>"), STOP]

    takes_numbers = undeclared is True or "integer" in undeclared["type"]
    cases = [
        (call("red", 'a "b"', ("x", "string", "y"), ("z", "string", "abc")), True),
        (call("blue", "ok"), False),
        (call("red", "too long"), False),
        (call("red", "ok", ("x", "string", "abcd")), takes_long_ones),
        (call("red", "ok", ("x y", "string", "a")), False),
        (call("red", "ok", ("x", "number", 1)), takes_numbers),
    ]
    for backend in ("xgrammar", None):
        engine = Engine(chat_model, grammar_backend=backend)
        requests = [engine.add(constraint, wish=wish, max_tokens=len(wish)) for wish, _ in cases]
        engine.run()
        for added, (wish, is_valid) in zip(requests, cases, strict=True):
            assert (engine.outputs[added.rid] == wish) == is_valid, (backend, engine.tokenizer.decode(wish))


def test_such_a_string_is_refused_elsewhere(attached, chat_model):
    string = {"type": "json_schema", "style": "qwen_xml", "json_schema": {"type": "string", "maxLength": 3}}
    engine = Engine(chat_model)
    tag = {"type": "structural_tag", "format": {"type": "optional", "content": string}}
    request = engine.add({"structural_tag": json.dumps(tag)})
    engine.run()
    assert engine.statuses[request.rid] == 400
