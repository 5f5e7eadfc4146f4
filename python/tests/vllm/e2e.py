"""A real `vllm serve` and the official OpenAI client. `make e2e` runs this file."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jsonschema
import openai
import pytest
from harness import TICKET, Sidecar
from served import MODEL, chat, serve

PROMPT = "Write a ticket as JSON."


@pytest.fixture(scope="module", params=["engine", "sidecar"])
def live(request, binary):
    with Sidecar(binary, MODEL, device="auto") as sidecar:
        settings = {"LOGITGATE_ADDRESS": sidecar.address, "LOGITGATE_MODE": request.param, "LOGITGATE_TIMEOUT": "5"}
        with serve(**settings) as client:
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
    with pytest.raises(openai.APIError):
        list(chunks)
    with pytest.raises(openai.InternalServerError):
        chat(live.client, PROMPT, TICKET)
    assert chat(live.client, PROMPT, max_tokens=4).choices[0].message.content

    live.sidecar.thaw()
    time.sleep(1.1)  # the pause between probes
    assert re.fullmatch(pattern, text_of(chat(live.client, PROMPT, **long)))
