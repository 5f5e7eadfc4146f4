import json

import jsonschema
import pytest
from harness import TICKET, Sidecar, decode, random_logits

import logitgate
from logitgate._engine.budget import needed_tokens
from logitgate._engine.sidecar import Settings
from logitgate._engine.sidecar import Sidecar as Connection


def test_samples_end_valid_within_max_tokens(client, stream):
    grammar = client.compile(TICKET)
    probe = stream.masks([stream.start(grammar), stream.start(grammar, max_tokens=1000)])
    assert (probe.needed_tokens[0], probe.force_closed.tolist()) == (0, [False, False])

    limits = [int(probe.needed_tokens[1]) + slack for slack in range(4)]
    sequences = [stream.start(grammar, max_tokens=limit) for limit in limits]
    steps = [stream.sample(sequences, random_logits(len(limits), seed)) for seed in range(max(limits))]
    for row, limit in enumerate(limits):
        jsonschema.validate(json.loads(decode(step.tokens[row] for step in steps[:limit])), TICKET)
    assert steps[-1].force_closed.all()


def test_too_few_tokens_are_refused(client, stream):
    grammar = client.compile(TICKET)
    error = stream.masks([stream.start(grammar, max_tokens=5)]).errors[0]
    assert (error.code, "needs" in error.message) == ("token_budget", True)
    with pytest.raises(ValueError, match="max_tokens is 0"):
        stream.start(grammar, max_tokens=0)


def test_the_plugin_does_not_blame_a_request_for_a_full_sidecar(binary, model):
    with Sidecar(binary, model, flags=["--max-sequences", "1"]) as sidecar, logitgate.Client(sidecar.address) as client:
        plugin = Connection(Settings(sidecar.address, "engine", 10, None))
        with pytest.raises(ValueError, match="no output of at most"):
            needed_tokens(plugin, client.compile({"type": "string", "minLength": 1_000_000}), frozenset())
        grammar = client.compile(TICKET)
        with client.stream() as stream:
            stream.masks([stream.start(grammar)]).raise_for_errors()
            with pytest.raises(logitgate.RowError, match="max-sequences"):
                needed_tokens(plugin, grammar, frozenset())
