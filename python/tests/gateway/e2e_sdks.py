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
