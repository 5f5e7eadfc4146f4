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


def test_kimis_strings_without_quotes(attached, chat_model):
    loose = TICKET | {"additionalProperties": True}
    request = chat_request("required")
    request.tools[0].function.parameters = loose
    made = FunctionCallParser(request.tools, "kimi_k3").get_structure_constraint("required")
    constraint = {"structural_tag": request.to_sampling_params([], {}, made)["structural_tag"]}

    def call(colour, note):
        arguments = [
            ("colour", "string", colour),
            ("count", "number", 7),
            ("note", "string", note),
            ("x", "string", "y"),
        ]
        spelled = (f'<|open|>argument key="{k}" type="{t}"<|sep|>{v}<|close|>argument<|sep|>' for k, t, v in arguments)
        body = f'<|open|>call tool="file" index="1"<|sep|>{"".join(spelled)}<|close|>call<|sep|>'
        return [*encode(f"<|open|>tools<|sep|>{body}<|close|>tools<|sep|>"), STOP]

    wishes = [call("red", 'a "b"'), call("blue", "ok"), call("red", "too long")]
    for backend in ("xgrammar", None):
        engine = Engine(chat_model, grammar_backend=backend)
        requests = [engine.add(constraint, wish=wish, max_tokens=len(wish)) for wish in wishes]
        engine.run()
        assert [engine.outputs[r.rid] == wish for r, wish in zip(requests, wishes, strict=True)] == [True, False, False]
