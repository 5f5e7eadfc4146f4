"""The hook around `AsyncLLM.generate`, with a made-up engine behind it."""

import asyncio
from types import SimpleNamespace

import pytest
from vllm.config import StructuredOutputsConfig
from vllm.exceptions import GracefulHTTPError, VLLMValidationError
from vllm.sampling_params import SamplingParams, StructuredOutputsParams

from logitgate import GBNF, Client, CompileError
from logitgate._engine.constraint import ABSTAINED, Failure
from logitgate._engine.sidecar import log_notes
from logitgate.vllm import _front, _request, _tools


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setattr(_front, "vocabulary_of", lambda model_config: None)


async def generate(*choices, regex="a+", request_id="chatcmpl-r1"):
    async def engine(self, prompt, params, request_id):
        for choice in choices:
            yield SimpleNamespace(outputs=[choice])

    llm = SimpleNamespace(
        vllm_config=SimpleNamespace(model_config=None, structured_outputs_config=StructuredOutputsConfig())
    )
    params = SamplingParams(structured_outputs=StructuredOutputsParams(regex=regex))
    return [output.outputs[0] async for output in _front.generate(engine, llm, "Go.", params, request_id)]


def test_the_event_loop_runs_while_a_compilation_waits(attached, sidecar):
    done = SimpleNamespace(finish_reason="stop", stop_reason=None)

    async def main():
        sidecar.freeze()
        # This would never run on a loop that waited for the sidecar.
        asyncio.get_running_loop().call_later(0.05, sidecar.thaw)
        return await generate(done)

    assert asyncio.run(main()) == [done]


def test_a_refusal_is_a_400(attached):
    with pytest.raises(VLLMValidationError, match="logitgate: malformed"):
        asyncio.run(generate(regex="("))


def test_a_refusal_is_logged_under_the_callers_id_and_without_its_text(attached, sidecar, chat_model, caplog, capfd):
    sidecar.restart(chat_model)  # so that capfd has its log
    with pytest.raises(VLLMValidationError, match="hunter2"):
        asyncio.run(generate(regex=r"\p{hunter2}", request_id="chatcmpl-order-7"))
    assert "refuses the spec of request chatcmpl-order-7: " in caplog.text
    sidecars_log = capfd.readouterr().err
    assert 'msg="a spec was refused" request_id=order-7 kind=regex' in sidecars_log
    assert "hunter2" not in caplog.text + sidecars_log


def test_warnings_name_a_place_and_quote_no_spec(sidecar, caplog):
    with Client(sidecar.address) as client:
        log_notes(client.compile(GBNF('root ::= "a"\nhunter2 ::= "b"')))
        with pytest.raises(CompileError, match="hunter2") as refusal:
            client.compile({"properties": {"a": {"pattern": r"\p{hunter2}"}}})
    _tools._report("arguments", refusal.value)
    assert "at 'line 2'" in caplog.text
    assert f"{refusal.value.cause} at #/properties/a/pattern" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("request_id", ["chatcmpl-naïve", "chatcmpl-a\nb", "a" * 20000])
def test_an_odd_id_fails_nothing(attached, request_id):
    done = SimpleNamespace(finish_reason="stop", stop_reason=None)
    assert asyncio.run(generate(done, request_id=request_id)) == [done]


@pytest.mark.parametrize("in_engine", ["chatcmpl-{}-0123abcd", "2_chatcmpl-{}-0123abcd", "cmpl-{}-0-0123abcd"])
@pytest.mark.parametrize("given", ["r1", "7_a-deadbeef", "a-1"])
def test_the_callers_id_is_found_in_the_engines(in_engine, given):
    assert _request.caller_id_in_engine(in_engine.format(given)) == given


@pytest.mark.parametrize(
    ("failure", "status"),
    [(ABSTAINED, 422), (Failure("unavailable", "it is: down"), 503), (Failure("failed", "x"), 500)],
)
def test_a_failure_in_the_engine_keeps_its_cause(attached, failure, status):
    with pytest.raises(GracefulHTTPError) as raised:
        asyncio.run(generate(SimpleNamespace(finish_reason="error", stop_reason=failure.spelled())))
    assert raised.value.http_status == status
    assert str(raised.value) == f"logitgate: {failure.kind}: {failure.message}"
