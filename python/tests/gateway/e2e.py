"""The official OpenAI client, the gateway, and a real `vllm serve` with the plugin. Name this file to run it."""

import json
import re
from typing import Literal

import openai
import pytest
from gateways import MODEL, engine, gateway
from pydantic import BaseModel, Field

POLICY = """
version: 1
tools:
  get_time: {}
  get_weather:
    retries: 1
    rules:
      - name: not_paris
        expression: value.city != "Paris"
        message: There is no forecast for Paris. Tell the user so.
"""


class Weather(BaseModel):
    city: str


class Report(BaseModel):
    summary: str = Field(max_length=60)
    sky: Literal["clear", "rain", "unknown"]


TOOL = openai.pydantic_function_tool(Weather, name="get_weather", description="Gets the current weather in a city.")


def ask(prompt, *more, **options):
    messages = [{"role": "user", "content": prompt}, *more]
    return {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 80, **options}


@pytest.fixture(scope="module")
def backend(binary):
    with engine(binary) as url:
        yield url


@pytest.fixture(scope="module", params=["grammar", "two-pass"])
def client(request, binary, backend, tmp_path_factory):
    policy = tmp_path_factory.mktemp("policy") / "policy.yaml"
    policy.write_text(POLICY)
    with gateway(binary, backend, "--joint", request.param, "--policy", policy) as running:
        yield running.client


@pytest.fixture(scope="module")
def plain(binary, backend):
    with gateway(binary, backend) as running:
        yield running.client


@pytest.fixture(params=["whole", "streamed"])
def parse(request, client):
    def streamed(**options):
        with client.chat.completions.stream(**options, stream_options={"include_usage": True}) as stream:
            return stream.get_final_completion()

    return streamed if request.param == "streamed" else client.chat.completions.parse


def test_a_call_and_then_the_answer(parse):
    question, both = "What is the weather in Oslo?", {"tools": [TOOL], "response_format": Report}
    call = parse(**ask(question, **both)).choices[0].message.tool_calls[0]
    assert call.function.parsed_arguments == Weather(city="Oslo")

    function = {"name": call.function.name, "arguments": call.function.arguments}
    made = {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]}
    result = {"role": "tool", "tool_call_id": call.id, "content": "Rain, 9 degrees."}
    completion = parse(**ask(question, made, result, **both))
    assert isinstance(completion.choices[0].message.parsed, Report)
    assert completion.usage.total_tokens == completion.usage.prompt_tokens + completion.usage.completion_tokens > 0


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "get_weather"}}])
def test_a_forced_call(client, choice):
    options = {"tools": [TOOL], "response_format": Report, "tool_choice": choice, "parallel_tool_calls": False}
    calls = client.chat.completions.parse(**ask("I live in Oslo.", **options)).choices[0].message.tool_calls
    assert [type(call.function.parsed_arguments) for call in calls] == [Weather]


def test_allowed_tools(client):
    other = openai.pydantic_function_tool(Weather, name="get_time", description="Gets the time in a city.")
    allowed = {"mode": "required", "tools": [{"type": "function", "function": {"name": "get_weather"}}]}
    options = {"tools": [other, TOOL], "tool_choice": {"type": "allowed_tools", "allowed_tools": allowed}}
    completion = client.chat.completions.create(**ask("I live in Oslo.", parallel_tool_calls=False, **options))
    assert [call.function.name for call in completion.choices[0].message.tool_calls] == ["get_weather"]


def test_the_older_functions(client):
    question, functions = "What is the weather in Oslo?", [TOOL["function"]]
    call = client.chat.completions.create(**ask(question, functions=functions)).choices[0].message.function_call
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Oslo"})

    made = {"role": "assistant", "function_call": {"name": call.name, "arguments": call.arguments}}
    result = {"role": "function", "name": call.name, "content": "Rain, 9 degrees."}
    completion = client.chat.completions.create(**ask(question, made, result, functions=functions))
    assert completion.choices[0].message.content


def test_a_call_that_fails_a_rule_never_arrives(client):
    reports, arguments = [], ""
    try:
        for chunk in client.chat.completions.create(**ask("What is the weather in Paris?", tools=[TOOL], stream=True)):
            arguments += "".join(call.function.arguments for call in chunk.choices[0].delta.tool_calls or ())
            reports.append(chunk.model_extra.get("logitgate"))
    except openai.APIError as error:
        reports.append(error.body["logitgate"])
    assert '"Paris"' not in arguments
    assert reports[-1]["retries"][0]["rules"] == ["not_paris"]


@pytest.mark.parametrize(("mode", "passes"), [("strict", 1), ("think-first", 2), ("draft-first", 2)])
def test_masked_modes(plain, mode, passes):
    options = {"response_format": Report, "extra_body": {"logitgate": {"mode": mode}}}
    completion = plain.chat.completions.parse(**ask("It is pouring outside. Report the weather.", **options))
    assert isinstance(completion.choices[0].message.parsed, Report)
    assert completion.logitgate == {"outcome": "ok", "mode": mode, "passes": passes}


def answering(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}


def test_an_answer_is_masked_as_it_is_checked(plain):
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in ("name", "street", "city", "zip")}}
    prompt = "Give the address as JSON: Bo Ek lives at 5 Elm St, Austin 73301."
    completion = plain.chat.completions.create(**ask(prompt, **answering(schema)))
    assert json.loads(completion.choices[0].message.content).keys() <= schema["properties"].keys()
    assert completion.logitgate == {"outcome": "ok", "mode": "strict", "passes": 1}


def test_a_note_reaches_the_client(plain):
    options = answering({"type": "integer", "minimum": 0, "maximum": 9, "multipleof": 2})
    [note] = plain.chat.completions.create(**ask("Pick a digit.", **options)).logitgate["notes"]
    assert note["pointer"] == "/response_format/json_schema/schema/multipleof"


def test_a_force_closed_answer_has_its_own_outcome(plain):
    schema = {"type": "object", "properties": {"story": {"type": "string"}}, "required": ["story"]}
    options = {"max_tokens": 12, "extra_body": {"vllm_xargs": {"logitgate_budget": 1}}, **answering(schema)}
    completion = plain.chat.completions.create(**ask("Tell a long story.", **options))
    assert "story" in json.loads(completion.choices[0].message.content)
    assert completion.logitgate["outcome"] == "force_closed"


@pytest.mark.parametrize("mode", ["soft", "draft-first"])
def test_modes_of_a_tool(client, mode):
    options = {"tools": [TOOL], "extra_body": {"logitgate": {"mode": mode}}}
    completion = client.chat.completions.create(**ask("What is the weather in Oslo?", **options))
    assert json.loads(completion.choices[0].message.tool_calls[0].function.arguments) == {"city": "Oslo"}


def test_off_lets_a_call_through(plain):
    options = {"tools": [TOOL], "extra_body": {"logitgate": {"mode": "off"}}}
    completion = plain.chat.completions.create(**ask("What is the weather in Oslo?", **options))
    assert "Oslo" in completion.choices[0].message.tool_calls[0].function.arguments
    assert completion.logitgate == {"outcome": "ok", "mode": "off", "passes": 1}


@pytest.mark.parametrize(
    ("guided", "pattern"),
    [
        ({"guided_json": {"type": "boolean"}}, r"\s*(true|false)\s*"),
        ({"guided_regex": "[0-9]{3}"}, "[0-9]{3}"),
        ({"guided_choice": ["yes", "no"]}, "yes|no"),
        ({"guided_grammar": 'root ::= "yes" | "no"'}, "yes|no"),
    ],
)
def test_guided_fields(plain, guided, pattern):
    completion = plain.chat.completions.create(**ask("Tell a story.", extra_body=guided))
    assert re.fullmatch(pattern, completion.choices[0].message.content)


def test_plain_requests_and_errors_pass(plain):
    assert plain.models.list().data[0].id == MODEL
    chunks = list(plain.chat.completions.create(**ask("Count to ten.", max_tokens=8, stream=True)))
    assert len(chunks) > 3
    with pytest.raises(openai.NotFoundError):
        plain.chat.completions.parse(**ask("Hello.", model="absent", response_format=Report))
    with pytest.raises(openai.LengthFinishReasonError):
        plain.chat.completions.parse(**ask("Report the weather.", max_tokens=3, response_format=Report))
