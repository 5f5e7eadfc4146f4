"""Proposals in a real `vllm serve`, beside an engine that has none. `make e2e` runs this file."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jsonschema
import pytest
import served
from e2e import QUERY, WEATHER, chat, text_of
from harness import TICKET, Sidecar
from served import TOOL_MODEL as MODEL

import logitgate
from logitgate.v1 import receipt_pb2

TEXT = {"type": "string"}
ADDRESS = {"type": "object", "properties": {"name": TEXT, "street": TEXT, "city": TEXT}, "required": ["name", "street"]}
WHERE = "As JSON: Noor Haddad lives at 7 Old Mill Way in Boise."
REQUESTS = [
    {"prompt": WHERE, "schema": ADDRESS},
    {"prompt": "Write a ticket as JSON.", "schema": TICKET},
    {"prompt": "What is the weather in Rio de Janeiro?", "tools": [WEATHER, QUERY]},
    {"prompt": "List the latest 5000 orders.", "tools": [QUERY], "tool_choice": "required", "max_tokens": 40},
    {"prompt": WHERE, "schema": ADDRESS, "max_tokens": 16, "extra_body": {"vllm_xargs": {"logitgate_budget": 1}}},
    {"prompt": "Name a colour.", "max_tokens": 8},
]


@pytest.fixture(scope="module")
def live(binary):
    with (
        Sidecar(binary, MODEL) as sidecar,
        served.serve(model=MODEL, LOGITGATE_ADDRESS=sidecar.address, LOGITGATE_PROPOSALS="0") as plain,
        served.serve(model=MODEL, LOGITGATE_ADDRESS=sidecar.address, LOGITGATE_PROPOSALS="8") as proposing,
    ):
        yield SimpleNamespace(plain=plain, proposing=proposing, sidecar=sidecar)


def greedy(client, request):
    choice = chat(client, temperature=0, **request).choices[0]
    return choice.message.content, [call.function for call in choice.message.tool_calls or ()], choice.finish_reason


def test_greedy_answers_are_the_same_in_fewer_passes(live):
    """The engines compute in float32, where a tie is rare."""
    answers, passes = [], []
    for client in live.plain, live.proposing:
        before = served.forward_passes(client)
        answers.append([greedy(client, request) for request in REQUESTS])
        passes.append(served.forward_passes(client) - before)
    assert answers[1] == answers[0]
    assert passes[1] < passes[0] / 1.5
    with ThreadPoolExecutor(len(REQUESTS)) as pool:
        assert list(pool.map(lambda request: greedy(live.proposing, request), REQUESTS)) == answers[0]


def test_samples_are_valid(live):
    for choice in chat(live.proposing, "Write a ticket as JSON.", TICKET, n=4, temperature=1.5).choices:
        jsonschema.validate(json.loads(choice.message.content), TICKET)


def test_a_receipt_measures_the_drafts(live):
    chat(live.proposing, WHERE, ADDRESS, temperature=0, extra_body={"vllm_xargs": {"logitgate_receipt": "drafted"}})
    with logitgate.Client(live.sidecar.address) as client:
        [receipt] = client.receipts("drafted")
    assert (receipt.ending, receipt.unmeasured_tokens) == (receipt_pb2.ENDING_FINISHED, 0)


def test_a_restart(live):
    pattern = "([a-c] and then ){12}"
    chunks = chat(live.proposing, "Go on.", stream=True, extra_body={"structured_outputs": {"regex": pattern}})
    start = [next(chunks) for _ in range(3)]
    live.sidecar.restart(MODEL)
    assert re.fullmatch(pattern, text_of([*start, *chunks]))
