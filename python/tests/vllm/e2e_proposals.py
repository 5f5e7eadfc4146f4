"""Proposals in real engines, each beside one that has none. `make e2e` runs this file."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
import served
from e2e import QUERY, WEATHER, chat, text_of
from harness import STOP, TICKET, WIDTH, Sidecar, decode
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


def test_the_gpus_model_runner_verifies_our_drafts(sidecar, chat_model, tmp_path):
    """It is this environment's vLLM, and not that in $VLLM, with a tiny model of random weights."""
    import torch
    import transformers

    model = shutil.copytree(chat_model, tmp_path / "model")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.LlamaConfig(vocab_size=WIDTH, eos_token_id=STOP, initializer_range=0.3, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(model)

    def run(proposals):
        here, out = Path(__file__).parent, tmp_path / f"{proposals}.json"
        path = os.pathsep.join(filter(None, [str(here.parent), os.environ.get("PYTHONPATH")]))
        env = {**os.environ, "PYTHONPATH": path, "LOGITGATE_PROPOSALS": str(proposals)}
        subprocess.run([sys.executable, here / "interpreted.py", model, out], env=env, check=True)
        return json.loads(out.read_text())

    with ThreadPoolExecutor(2) as pool:
        plain, proposing = pool.map(run, [0, 8])
    assert proposing["asynchronous"]
    assert proposing["tokens"] == plain["tokens"]
    assert proposing["passes"] < plain["passes"] / 1.5
    jsonschema.validate(json.loads(decode(proposing["tokens"][0])), TICKET)
