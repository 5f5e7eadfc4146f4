import json

import jsonschema
import pytest
from harness import TICKET, decode, random_logits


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
