"""Times a peer in this process, in the way that `logitgate check --timings` times logitgate."""

import statistics
from collections.abc import Iterator
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np
from common.peers import Calls, Peer

from .results import Result

IDLE_STEPS = 20_000
# Loading ends with this schema's first mask, because engines leave some of the vocabulary's work until then.
FIRST_SCHEMA = '{"type": "string"}'


class Test(NamedTuple):
    tokens: list[int]
    valid: bool


class Job(NamedTuple):
    """A grammar, and tests that it must accept or reject."""

    kind: str
    text: str
    tests: list[Test]


class Walk(NamedTuple):
    """One test's way through the masks."""

    taken: list[int]
    times_ns: list[int]  # for each token that was taken, and for the one that was masked


def finish_loading(peer: Peer) -> None:
    peer.calls(peer.start(peer.compile(FIRST_SCHEMA))).fill()


def step(calls: Calls, words: memoryview, token: int, times_ns: list[int]) -> bool:
    """Writes the mask and takes the token, if the mask has it."""
    fill, take = calls
    word, bit = token >> 5, token & 31
    began = perf_counter_ns()
    fill()
    taken = words[word] >> bit & 1 and take(token)
    times_ns.append(perf_counter_ns() - began)
    return bool(taken)


def measure_overhead(peer: Peer) -> float:
    """Returns the microseconds that Python adds to a step."""
    idle, allow_all = peer.idle_calls(), np.full(1, -1, np.int32).data
    times_ns: list[int] = []
    for _ in range(IDLE_STEPS):
        step(idle, allow_all, 0, times_ns)
    return statistics.median(times_ns) / 1e3


def feed(calls: Calls, words: memoryview, tokens: list[int]) -> Walk:
    """Takes tokens for as long as the masks allow."""
    times_ns: list[int] = []
    for position, token in enumerate(tokens):
        if not step(calls, words, token, times_ns):
            return Walk(tokens[:position], times_ns)
    return Walk(tokens, times_ns)


def first_visits(walks: list[Walk]) -> Iterator[bool]:
    """Yields for each step whether no mask had been found after the same tokens before.

    The mask at the start counts as found, since it is timed as the first mask.
    """
    root: dict[int, dict] = {}  # the prefixes that have been walked, as a tree
    for walk in walks:
        prefix, known = root, [True]
        for token in walk.taken:
            known.append(token in prefix)
            prefix = prefix.setdefault(token, {})
        yield from (not found for found in known[: len(walk.times_ns)])


def check(peer: Peer, job: Job, stop: int, overhead_us: float) -> Result:
    words = peer.mask.data
    walks, mistakes = [], set()
    try:
        began = perf_counter_ns()
        grammar = peer.compile(job.text, job.kind)
        matcher = peer.start(grammar)
        peer.calls(matcher).fill()
        first_mask_us = (perf_counter_ns() - began) / 1e3 - overhead_us

        for test in job.tests:
            matcher = peer.restart(grammar, matcher)
            calls = peer.calls(matcher)
            walk = feed(calls, words, test.tokens)
            walks.append(walk)
            # The stop token is checked but not timed.
            accepted = len(walk.taken) == len(test.tokens) and step(calls, words, stop, [])
            if accepted != test.valid:
                mistakes.add("rejects_valid" if test.valid else "accepts_invalid")
    except (ValueError, RuntimeError):
        return Result("refused")

    times_ns = np.array([time for walk in walks for time in walk.times_ns])
    step_us = np.maximum(times_ns / 1e3 - overhead_us, 0).astype(np.float32)
    outcome = min(mistakes, default="pass")  # to accept an invalid instance is the worse, and sorts first
    return Result(outcome, first_mask_us, step_us, np.fromiter(first_visits(walks), np.bool_))
