"""Times warm steps with and without proposals."""

import itertools
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

import logitgate

from .replay import valid
from .workloads import Request

ROUNDS = 5


class Cost(NamedTuple):
    """Mean microseconds for a row."""

    sidecar: float
    python: float  # the whole call, with the round trip and the reading of the proposals


class Pass(NamedTuple):
    """The rows of one step."""

    requests: list[int]
    tokens: list[list[int]]


def plan(client: logitgate.Client, work: list[tuple[logitgate.Grammar, Request]], rows: int, drafts: int) -> list[Pass]:
    """Returns the steps of a continuous batch that accepts the right proposals. It ends when it cannot be filled."""
    passes: list[Pass] = []
    waiting = iter(range(len(work)))
    running: dict[int, tuple[int, int, int]] = {}  # by request: its sequence, the tokens sent, and those written
    with client.stream() as stream:
        while True:
            for index in itertools.islice(waiting, rows - len(running)):
                running[index] = (stream.start(work[index][0], prompt=work[index][1].prompt), 0, 0)
            if len(running) < rows:
                return passes
            tokens = [work[index][1].output[sent:written] for index, (_, sent, written) in running.items()]
            passes.append(Pass(list(running), tokens))
            proposals = stream.masks([row for row, _, _ in running.values()], tokens=tokens, propose=drafts).proposals
            for row, (index, (sequence, _, written)) in enumerate(list(running.items())):
                rest = work[index][1].output[written:]
                pairs = zip(proposals.get(row, []), rest, strict=False)
                taken = 1 + sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
                running[index] = (sequence, written, written + taken)
                if taken >= len(rest):
                    stream.release(running.pop(index)[0])


def run(
    stream: logitgate.Stream, work: list[tuple[logitgate.Grammar, Request]], passes: list[Pass], options: dict[str, Any]
) -> list[tuple[float, float]]:
    """Returns the seconds of each planned step, in the sidecar and in all. Those that read a prompt count too."""
    sequences: dict[int, int] = {}
    seconds = []
    for requests, tokens in passes:
        stream.release(*(sequences.pop(index) for index in sequences.keys() - requests))
        for index in requests:
            if index not in sequences:
                sequences[index] = stream.start(work[index][0], prompt=work[index][1].prompt)
        rows = [sequences[index] for index in requests]
        began = time.perf_counter()
        step = stream.masks(rows, tokens=tokens, **options)
        if options:
            _ = step.proposals
        ended = time.perf_counter()
        seconds.append((step.sidecar_seconds, ended - began))
    stream.release(*sequences.values())
    return seconds


def costs(client: logitgate.Client, requests: Iterable[Request], rows: int, drafts: int) -> list[Cost]:
    """Returns the costs of the same steps: plain, with proposals, and with the masks along those."""
    work = valid(client, requests)
    passes = plan(client, work, rows, drafts)
    kinds: list[dict[str, Any]] = [{}, {"propose": drafts}, {"propose": drafts, "draft_proposals": True}]
    with client.stream() as stream:
        rounds = [[run(stream, work, passes, options) for options in kinds] for _ in range(1 + ROUNDS)]
    # Each step counts with its median over the warm rounds.
    return [Cost(*kind) for kind in np.median(rounds[1:], axis=0).mean(axis=1) * 1e6 / rows]
