"""The official client, through the real binary, against a scripted backend."""

import json
import signal
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from gateways import gateway
from pydantic import BaseModel

POLICY = """
version: 1
tools:
  Forecast:
    retries: 1
    rules:
      - name: week
        expression: value.days <= 7
        message: Ask for at most 7 days.
"""


class Forecast(BaseModel):
    city: str
    days: int


class Report(BaseModel):
    summary: str


ASK = {"model": "scripted", "messages": [{"role": "user", "content": "Will it rain?"}]}
TOOLS = {**ASK, "tools": [openai.pydantic_function_tool(Forecast)]}
BOTH = {**TOOLS, "response_format": Report}
REPORT = {"content": '{"summary": "Dry all week."}'}


def call(days):
    function = {"name": "Forecast", "arguments": json.dumps({"city": "Oslo", "days": days})}
    return {"tool_calls": [{"id": "call-1", "type": "function", "function": function}]}


@pytest.fixture
def client(binary, backend, tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    with gateway(binary, backend.url, "--policy", tmp_path / "policy.yaml") as running:
        yield running.client


@pytest.fixture(params=["whole", "streamed"])
def parse(request, client):
    def streamed(**options):
        with client.chat.completions.stream(**options, stream_options={"include_usage": True}) as stream:
            return stream.get_final_completion()

    return streamed if request.param == "streamed" else client.chat.completions.parse


def test_plain_requests_pass(client, backend):
    backend.replies += [{"content": "No rain."}] * 2
    assert client.models.list().data[0].id == "scripted"
    assert client.chat.completions.create(**ASK).choices[0].message.content == "No rain."
    chunks = client.chat.completions.create(**ASK, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "No rain."


def test_a_call_and_then_the_answer(parse, backend):
    backend.replies += [call(3), {"content": "It stays dry."}, REPORT]
    message = parse(**BOTH).choices[0].message
    assert message.tool_calls[0].function.parsed_arguments == Forecast(city="Oslo", days=3)

    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "0 mm"}
    completion = parse(**BOTH | {"messages": [*ASK["messages"], message, result]})
    assert completion.choices[0].message.parsed == Report(summary="Dry all week.")
    assert completion.usage.total_tokens == 30
    assert ["response_format" in request for request in backend.requests] == [False, False, True]


def test_one_grammar(binary, backend):
    backend.replies += [REPORT]
    with gateway(binary, backend.url + "/v1", "--joint", "grammar", "--format", "qwen3") as running:
        completion = running.client.chat.completions.parse(**BOTH)
    assert completion.choices[0].message.parsed == Report(summary="Dry all week.")
    assert completion.logitgate == {"outcome": "ok", "mode": "strict", "passes": 1}
    assert backend.requests[0]["response_format"]["type"] == "structural_tag"


def test_a_failed_rule_is_retried(parse, backend):
    backend.replies += [call(90), call(7)]
    calls = parse(**TOOLS).choices[0].message.tool_calls
    assert [call.function.parsed_arguments.days for call in calls] == [7]
    assert "Ask for at most 7 days." in backend.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("text", [None, "Let me look."])
def test_a_rule_that_keeps_failing_is_an_error(parse, backend, text):
    backend.replies += [call(90) | {"content": text}] * 2
    with pytest.raises(openai.APIError) as raised:
        parse(**TOOLS)
    assert raised.value.code == "rule_failed"
    assert raised.value.body["logitgate"]["failures"][0]["rule"] == "week"


def test_soft_repairs(parse, backend):
    backend.replies += [{"content": '```json\n{"summary": "Dry.", "mood": "good"}\n```'}]
    completion = parse(**ASK, response_format=Report, extra_body={"logitgate": {"mode": "soft"}})
    assert json.loads(completion.choices[0].message.content) == {"summary": "Dry."}


def test_the_older_functions(client, backend):
    backend.replies += [call(90), call(7)] * 2
    options = {**ASK, "functions": [{"name": "Forecast", "parameters": Forecast.model_json_schema()}]}
    with client.chat.completions.stream(**options) as stream:
        streamed = stream.get_final_completion()
    for completion in (streamed, client.chat.completions.create(**options)):
        [choice] = completion.choices
        assert (choice.finish_reason, choice.message.function_call.name) == ("function_call", "Forecast")
        assert json.loads(choice.message.function_call.arguments) == {"city": "Oslo", "days": 7}


def test_a_retry_does_not_repeat_the_text(parse, backend):
    backend.replies += [call(days) | {"content": "Let me look."} for days in (90, 7)]
    assert parse(**TOOLS).choices[0].message.content == "Let me look."


def test_a_renamed_tool_is_refused(client, backend):
    with pytest.raises(openai.BadRequestError, match="does not list the tool"):
        client.chat.completions.create(**ASK, tools=[openai.pydantic_function_tool(Forecast, name="Forecast2")])
    assert backend.requests == []


def test_several_choices(parse, backend):
    backend.replies += [REPORT] * 3
    choices = parse(**ASK, response_format=Report, n=3).choices
    assert [(choice.index, choice.message.parsed.summary) for choice in choices] == [
        (index, "Dry all week.") for index in range(3)
    ]


def test_truncation_and_refusal(parse, backend):
    backend.replies += [{"content": '{"summ', "finish_reason": "length"}, {"refusal": "I cannot."}]
    with pytest.raises(openai.LengthFinishReasonError):
        parse(**ASK, response_format=Report)
    message = parse(**ASK, response_format=Report).choices[0].message
    assert (message.refusal, message.parsed) == ("I cannot.", None)


def test_backend_errors_keep_their_type(parse, backend):
    backend.replies += [{"content": "It stays dry."}, 429]
    with pytest.raises(openai.RateLimitError, match="scripted"):
        parse(**BOTH)


def test_other_routes_take_no_tools(client, backend):
    with pytest.raises(openai.BadRequestError, match="cannot check") as raised:
        client.post("/other", body={"tools": [{"type": "function", "name": "Forecast"}]}, cast_to=object)
    assert (raised.value.code, raised.value.param, backend.requests) == ("cannot_check", "/tools", [])


def test_sigterm_drains(binary, backend):
    arrived, release = threading.Event(), threading.Event()
    backend.replies += [lambda: (arrived.set(), release.wait(), REPORT)[-1]]
    with gateway(binary, backend.url) as running, ThreadPoolExecutor() as pool:
        assert urllib.request.urlopen(running.metrics + "/readyz").status == 200
        answer = pool.submit(running.client.chat.completions.parse, **ASK, response_format=Report)
        try:
            assert arrived.wait(60)
            running.process.send_signal(signal.SIGTERM)
            assert "draining" in running.process.stderr.readline()
            with pytest.raises(urllib.error.HTTPError, match="503"):
                urllib.request.urlopen(running.metrics + "/readyz")
        finally:
            release.set()
        assert answer.result().choices[0].message.parsed == Report(summary="Dry all week.")
        assert running.process.wait(60) == 0


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--backend", "localhost:8000"], 2, "not a URL"),
        (["--listen", "8080"], 2, "HOST:PORT"),
        (["--format", "hermez"], 2, "hermes"),
        (["--format", "hermes", "--reasoning", "inline"], 2, "no markers for reasoning"),
        (["--max-body-mib", "0"], 2, "positive"),
        (["--policy", "policy.yaml"], 1, "policy.yaml:4"),
    ],
)
def test_a_wrong_start(binary, backend, tmp_path, flags, status, message):
    (tmp_path / "policy.yaml").write_text("version: 1\ntools:\n  Forecast:\n    mode: loose\n")
    command = [binary, "gateway", "--backend", backend.url, "--listen", "127.0.0.1:0", *flags]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert (ended.returncode, message in ended.stderr) == (status, True), ended.stderr
