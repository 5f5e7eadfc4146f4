"""The hook around `AsyncLLM.generate`, with a made-up engine behind it."""

import asyncio
from types import SimpleNamespace

import pytest
from vllm.config import StructuredOutputsConfig
from vllm.exceptions import GracefulHTTPError, VLLMValidationError
from vllm.sampling_params import SamplingParams, StructuredOutputsParams

from logitgate._engine.constraint import ABSTAINED, Failure
from logitgate.vllm import _front


async def generate(*choices, regex="a+"):
    async def engine(self, prompt, params):
        for choice in choices:
            yield SimpleNamespace(outputs=[choice])

    llm = SimpleNamespace(vllm_config=SimpleNamespace(structured_outputs_config=StructuredOutputsConfig()))
    params = SamplingParams(structured_outputs=StructuredOutputsParams(regex=regex))
    return [output.outputs[0] async for output in _front.generate(engine, llm, "Go.", params)]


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


@pytest.mark.parametrize(
    ("failure", "status"),
    [(ABSTAINED, 422), (Failure("unavailable", "it is: down"), 503), (Failure("failed", "x"), 500)],
)
def test_a_failure_in_the_engine_keeps_its_cause(attached, failure, status):
    with pytest.raises(GracefulHTTPError) as raised:
        asyncio.run(generate(SimpleNamespace(finish_reason="error", stop_reason=_front.stop_reason(failure))))
    assert raised.value.http_status == status
    assert str(raised.value) == f"logitgate: {failure.kind}: {failure.message}"
