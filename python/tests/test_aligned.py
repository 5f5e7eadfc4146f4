import numpy as np
from harness import WIDTH, encode

from logitgate import Sampling


def test_a_group_learns_until_it_is_released(client, stream):
    grammar = client.compile({"enum": [10, 22]})
    logits = np.full((1, WIDTH), -np.inf, np.float32)
    # The model prefers 1 at first, but would hardly ever follow it with 0.
    logits[0, encode("012")] = -60, 20, 0

    def draw():
        sequence = stream.start(grammar, sampling=Sampling(aligned_group=7, seed=1))
        return bytes(int(stream.sample([sequence], logits).tokens[0]) for _ in range(2))

    assert [draw(), draw()] == [b"10", b"22"]
    stream.release_group(7)
    assert [draw(), draw()] == [b"10", b"22"]


def test_refusals_name_their_cause(client, stream):
    grammar = client.compile({"type": "boolean"})
    options = [Sampling(aligned_group=1, top_p=0.9), Sampling(aligned_group=1, aligned_prefixes=2**21)]
    errors = stream.masks([stream.start(grammar, sampling=sampling) for sampling in options]).errors
    assert "top-p" in str(errors[0])
    assert "2097152" in str(errors[1])
