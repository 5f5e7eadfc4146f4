"""An agent in each SDK, through the real binary, against a scripted backend. It skips an SDK that is missing."""

import json

import pytest
import sdks
from gateways import gateway

ANSWER = {"city": "Oslo", "sky": "snow"}

pytestmark = [pytest.mark.parametrize("agent", sdks.AGENTS), pytest.mark.parametrize("stream", [False, True])]


def forecast(days):
    function = {"name": "get_forecast", "arguments": json.dumps({"city": "Oslo", "days": days})}
    return {"tool_calls": [{"id": "call-1", "type": "function", "function": function}]}


@pytest.fixture
def url(binary, backend, tmp_path):
    (tmp_path / "policy.yaml").write_text(sdks.POLICY)
    with gateway(binary, backend.url, "--joint", "two-pass", "--policy", tmp_path / "policy.yaml") as running:
        yield running.url


def test_an_agent_runs_only_the_call_that_passes(agent, stream, url, backend):
    backend.replies += [forecast(30), forecast(7), {"content": "Snow."}, {"content": json.dumps(ANSWER)}]
    tool, calls = sdks.recording_tool()

    assert agent(url, "scripted", tool, stream) == sdks.Report(**ANSWER)
    assert calls == [sdks.Forecast(city="Oslo", days=7)]
    assert not backend.replies
    assert all(bool(request.get("stream")) == stream for request in backend.requests)
    question, made, result = backend.requests[2]["messages"]
    assert question["content"] == sdks.QUESTION
    assert made["tool_calls"][0]["id"] == result["tool_call_id"] == "call-1"
    assert result["content"] == "There will be snow in Oslo."


def test_a_call_that_keeps_failing_is_an_exception(agent, stream, url, backend):
    backend.replies += [{**forecast(30), "content": "Let me look."}] * 3
    tool, calls = sdks.recording_tool()

    with pytest.raises(Exception, match="The limit is 7 days"):
        agent(url, "scripted", tool, stream)
    assert not calls
    assert len(backend.requests) == 3
