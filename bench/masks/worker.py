"""Times one peer, in a process of its own."""

import gc
import os
import statistics
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter_ns

import numpy as np

from .corpus import Case, Vocabulary
from .peers import PEERS, Matcher, Peer
from .results import Result, Setup

IDLE_STEPS = 20_000
# Loading ends with this schema's first mask, because engines leave some of the vocabulary's work until then.
FIRST_SCHEMA = '{"type": "string"}'


def serve(name: str, vocabulary: Vocabulary, parent: Connection) -> None:
    """Sends the peer's Setup, and then a Result for each Case that it is sent."""
    gc.disable()
    mask = np.zeros((len(vocabulary.tokens) + 31) // 32, np.int32)
    before_mb, began = memory_mb("VmRSS"), perf_counter_ns()
    peer = PEERS[name](vocabulary, mask)
    peer.compile(FIRST_SCHEMA)().fill()
    load_ms, peak_mb = (perf_counter_ns() - began) / 1e6, memory_mb("VmHWM") - before_mb
    overhead_us = measure_overhead(peer)

    # From here on, the peers print a warning for each keyword that they skip.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    parent.send(Setup(version(name.partition("-")[0]), load_ms, peak_mb, overhead_us))
    while True:
        parent.send(check(peer, mask.data, parent.recv(), vocabulary.stop, overhead_us))


def memory_mb(field: str) -> float:
    kibibytes = Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6


def step(matcher: Matcher, words: memoryview, token: int, times_ns: list[int]) -> bool:
    """Writes the mask and takes the token, if the mask has it."""
    fill, take = matcher
    word, bit = token >> 5, token & 31
    began = perf_counter_ns()
    fill()
    taken = words[word] >> bit & 1 and take(token)
    times_ns.append(perf_counter_ns() - began)
    return bool(taken)


def measure_overhead(peer: Peer) -> float:
    idle, allow_all = peer.idle(), np.full(1, -1, np.int32).data
    times_ns: list[int] = []
    for _ in range(IDLE_STEPS):
        step(idle, allow_all, 0, times_ns)
    return statistics.median(times_ns) / 1e3


def check(peer: Peer, words: memoryview, case: Case, stop: int, overhead_us: float) -> Result:
    times_ns: list[int] = []
    mistakes = set()
    try:
        began = perf_counter_ns()
        start = peer.compile(case.schema)
        start().fill()
        first_mask_us = (perf_counter_ns() - began) / 1e3 - overhead_us
        for test in case.tests:
            matcher = start()
            taken = all(step(matcher, words, token, times_ns) for token in test.tokens)
            # As in `logitgate check`, the stop token is checked but not timed.
            if (taken and step(matcher, words, stop, [])) != test.valid:
                mistakes.add("rejects_valid" if test.valid else "accepts_invalid")
    except (ValueError, RuntimeError):
        return Result("refused")
    step_us = np.maximum(np.array(times_ns) / 1e3 - overhead_us, 0).astype(np.float32)
    return Result(min(mistakes, default="pass"), first_mask_us, step_us)
