"""A real `vllm serve` and the official OpenAI client. `make e2e` runs this file."""

import functools
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jsonschema
import openai
import pytest
import served
from harness import TICKET, Sidecar
from served import TOOL_MODEL as MODEL

import logitgate
from logitgate.v1 import receipt_pb2

PROMPT = "Write a ticket as JSON."
chat = functools.partial(served.chat, model=MODEL)


def tool(name, description, properties):
    """Returns a tool as most agent frameworks send it, without `strict`."""
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


QUERY = tool("list_orders", "Lists the latest orders.", {"limit": {"type": "integer", "minimum": 1, "maximum": 100}})
WEATHER = tool("get_weather", "Gets the current weather in a city.", {"city": {"type": "string"}})


@pytest.fixture(scope="module", params=["", "sidecar"], ids=["no mode", "sidecar"])
def live(request, binary):
    with Sidecar(binary, MODEL, device="auto") as sidecar:
        settings = {"LOGITGATE_ADDRESS": sidecar.address, "LOGITGATE_MODE": request.param, "LOGITGATE_TIMEOUT": "5"}
        with served.serve(model=MODEL, **settings) as client:
            yield SimpleNamespace(client=client, sidecar=sidecar)


def text_of(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def test_streaming(live):
    chunks = list(chat(live.client, PROMPT, TICKET, stream=True))
    assert len(chunks) > 3
    assert chunks[-1].choices[0].finish_reason == "stop"
    jsonschema.validate(json.loads(text_of(chunks)), TICKET)


def test_concurrent_requests(live):
    def ask(n):
        schema = {"type": "integer", "minimum": 100 * n, "maximum": 100 * n + 9} if n % 4 else None
        return schema, chat(live.client, "Name a number.", schema, n=2, max_tokens=24).choices

    with ThreadPoolExecutor(8) as pool:
        for schema, choices in pool.map(ask, range(8)):
            assert [bool(choice.message.content) for choice in choices] == [True, True]
            for choice in choices if schema else ():
                jsonschema.validate(json.loads(choice.message.content), schema)


@pytest.mark.parametrize(
    "constraint", [{"regex": "yes|no"}, {"choice": ["yes", "no"]}, {"grammar": 'root ::= "yes" | "no"'}]
)
def test_other_kinds(live, constraint):
    answer = chat(live.client, "Tell a story.", extra_body={"structured_outputs": constraint})
    assert answer.choices[0].message.content in ("yes", "no")


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "file_ticket"}}])
def test_tools(live, choice):
    tools = [{"type": "function", "function": {"name": "file_ticket", "parameters": TICKET, "strict": True}}]
    answer = chat(live.client, "Call file_ticket.", tools=tools, tool_choice=choice, parallel_tool_calls=False)
    call = answer.choices[0].message.tool_calls[0].function
    assert call.name == "file_ticket"
    jsonschema.validate(json.loads(call.arguments), TICKET)


def test_a_tool_without_strict_cannot_pass_its_maximum(live):
    answer = chat(live.client, "List the latest 5000 orders.", tools=[QUERY], temperature=0)
    call = answer.choices[0].message.tool_calls[0].function
    assert call.name == "list_orders"
    assert 1 <= json.loads(call.arguments)["limit"] <= 100


def test_the_model_still_calls_beside_a_schema_with_unique_items(live):
    tags = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    schema = {"type": "object", "properties": {"tags": tags}, "required": ["tags"]}
    answer = chat(live.client, "What is the weather in Oslo?", schema, tools=[WEATHER], temperature=0)
    call = answer.choices[0].message.tool_calls[0].function
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Oslo"})


def test_beside_a_schema_the_model_answers_once_it_has_a_result(live):
    schema = {"type": "object", "properties": {"celsius": {"type": "integer"}}, "required": ["celsius"]}
    question = {"role": "user", "content": [{"type": "text", "text": "What is the weather in Oslo?"}]}
    function = {"name": "get_weather", "arguments": '{"city": "Oslo"}'}
    call = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    result = {"role": "tool", "tool_call_id": "1", "content": "It is cloudy, and 7 degrees Celsius."}
    answer = live.client.chat.completions.create(
        model=MODEL,
        messages=[question, call, result],
        tools=[WEATHER],
        response_format={"type": "json_schema", "json_schema": {"name": "weather", "schema": schema}},
        temperature=0,
    )
    assert json.loads(answer.choices[0].message.content) == {"celsius": 7}

    response = live.client.responses.create(
        model=MODEL,
        input=[
            {"role": "user", "content": [{"type": "input_text", "text": "What is the weather in Oslo?"}]},
            {"type": "function_call", "call_id": "1", **function},
            {"type": "function_call_output", "call_id": "1", "output": result["content"]},
        ],
        tools=[{"type": "function", **WEATHER["function"]}],
        text={"format": {"type": "json_schema", "name": "weather", "schema": schema}},
        temperature=0,
        max_output_tokens=50,
    )
    assert json.loads(response.output_text) == {"celsius": 7}


def test_a_tool_that_cannot_be_enforced_still_works(live):
    odd = tool("get_weather", "Gets the current weather in a city.", {"city": {"pattern": r"^(.)(?!\1)"}})
    answer = chat(live.client, "What is the weather in Oslo?", tools=[odd], temperature=0)
    assert json.loads(answer.choices[0].message.tool_calls[0].function.arguments) == {"city": "Oslo"}
    metrics = live.client.get(str(live.client.base_url.join("/metrics")), cast_to=str)
    assert 'logitgate_unenforced_tools_total{cause="unsupported",part="arguments"} 1.0' in metrics


def test_a_budget_beside_tools_is_a_400(live):
    budget = {"extra_body": {"vllm_xargs": {"logitgate_budget": 1}}}
    with pytest.raises(openai.BadRequestError, match="cannot go with tools"):
        chat(live.client, PROMPT, tools=[WEATHER], **budget)
    with pytest.raises(openai.BadRequestError, match="cannot go with tools"):
        flat = {"type": "function", **WEATHER["function"]}
        live.client.responses.create(model=MODEL, input=PROMPT, tools=[flat], max_output_tokens=50, **budget)


def test_a_receipt_and_an_abstention(live):
    prompt = 'What colour is a banana? Answer as JSON, with the key "colour".'
    schema = {"type": "object", "properties": {"colour": {"enum": ["black", "purple"]}}, "required": ["colour"]}

    def ask(**xargs):
        extra = {"vllm_xargs": {"logitgate_threshold": 0.5, **xargs}}
        return chat(live.client, prompt, schema, temperature=0, extra_body=extra).choices[0].message.content

    text = ask(logitgate_receipt="flagged")
    with pytest.raises(openai.UnprocessableEntityError, match="logitgate: abstained"):
        ask(logitgate_receipt="abstained", logitgate_abstain=1)
    with logitgate.Client(live.sidecar.address) as client:
        [flagged], [abstained] = client.receipts("flagged"), client.receipts("abstained")
    assert "".join(span.text for span in flagged.spans) == text
    assert (flagged.ending, flagged.unmeasured_tokens) == (receipt_pb2.ENDING_FINISHED, 0)
    [colour] = [field for field in flagged.fields if field.flagged]
    assert (colour.path, colour.value.blocked_text.lower()) == ("/colour", "yellow")
    assert abstained.ending == receipt_pb2.ENDING_ABSTAINED


def test_a_schema_that_xgrammar_gets_wrong(live):
    import xgrammar

    schema = {"oneOf": [{"enum": ["yes", "no"]}, {"const": "yes"}]}
    compiled = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([])).compile_json_schema(schema)
    assert xgrammar.GrammarMatcher(compiled, terminate_without_stop_token=True).accept_string('"yes"')
    answer = chat(live.client, 'Say "yes".', schema, n=4)
    assert [json.loads(choice.message.content) for choice in answer.choices] == ["no"] * 4


def test_a_refusal_is_a_400(live):
    with pytest.raises(openai.BadRequestError, match="logitgate: unsatisfiable"):
        chat(live.client, PROMPT, {"type": "integer", "minimum": 2, "maximum": 1})


def test_doctor(live, binary):
    def doctor(sidecar):
        flags = ["--address", sidecar.address, "--tokenizer", MODEL, "--engine", str(live.client.base_url)]
        return subprocess.run([binary, "doctor", *flags], capture_output=True, text=True)

    assert doctor(live.sidecar).returncode == 0
    with Sidecar(binary, MODEL) as unused:
        logitgate_is_up = {"args": [binary, "doctor", "--address", unused.address], "capture_output": True}
        while subprocess.run(**logitgate_is_up).returncode and unused._process.poll() is None:
            time.sleep(0.1)
        assert "answered without this sidecar" in doctor(unused).stdout


def test_a_restart_and_an_outage(live):
    pattern = "([a-c][0-9]){20}"
    long = {"stream": True, "extra_body": {"structured_outputs": {"regex": pattern}}}
    chunks = chat(live.client, PROMPT, **long)
    start = [next(chunks) for _ in range(4)]
    live.sidecar.restart(MODEL)
    assert re.fullmatch(pattern, text_of([*start, *chunks]))

    chunks = chat(live.client, PROMPT, **long)
    next(chunks)
    live.sidecar.freeze()
    with pytest.raises(openai.APIError, match=r"logitgate: unavailable: .*sidecar"):
        list(chunks)
    with pytest.raises(openai.InternalServerError, match=r"503.*sidecar"):
        chat(live.client, PROMPT, TICKET)
    assert chat(live.client, PROMPT, max_tokens=4).choices[0].message.content

    live.sidecar.thaw()
    time.sleep(1.1)  # the pause between probes
    assert re.fullmatch(pattern, text_of(chat(live.client, PROMPT, **long)))
