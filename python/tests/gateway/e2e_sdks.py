"""An agent in each SDK, the gateway, and a real `vllm serve` with the plugin. Name this file to run it.

It needs the dependency group `sdks`.
"""

import re
import urllib.request

import pytest
import sdks
from gateways import MODEL, engine, gateway


@pytest.fixture(scope="module")
def backend(binary):
    with engine(binary) as url:
        yield url


def rule_failures(running):
    with urllib.request.urlopen(f"{running.metrics}/metrics") as response:
        counts = re.findall(r'^\w+rule_failures_total\{.*"week".*\} (\d+)$', response.read().decode(), re.MULTILINE)
    return sum(map(int, counts))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("agent", sdks.AGENTS)
def test_an_agent_finishes_within_its_rule(agent, stream, binary, backend, tmp_path):
    (tmp_path / "policy.yaml").write_text(sdks.POLICY)
    tool, calls = sdks.recording_tool()
    with gateway(binary, backend, "--policy", tmp_path / "policy.yaml") as running:
        report = agent(running.url, MODEL, tool, stream)
        print(calls, report)
        assert rule_failures(running) > 0, "the model was asked for 30 days"
    assert calls
    assert all(call.days <= 7 for call in calls)
    assert report == sdks.Report(city="Oslo", sky="snow"), "only the tool knows of the snow"


def test_a_custom_tools_input_follows_its_grammar(binary, backend):
    grammar = {"type": "grammar", "syntax": "lark", "definition": 'start: "FORECAST(" /[A-Z]{2,12}/ ")"'}
    tool = {"type": "custom", "name": "forecast", "description": "Gets the weather of a city.", "format": grammar}
    with gateway(binary, backend) as running:
        response = running.client.responses.create(
            model=MODEL, input="Get the weather of Oslo.", tools=[tool], temperature=0, max_output_tokens=60
        )
    [call] = response.output
    print(call, response.logitgate)
    assert call.type == "custom_tool_call"
    assert re.fullmatch(r"FORECAST\([A-Z]+\)", call.input)
