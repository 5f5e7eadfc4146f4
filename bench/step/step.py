"""Replays MaskBench instances as a continuous batch, and times each step from tokens to a dense bitmask.

Every engine gets the same rows: a seeded sample of the valid instances that all three accept. A finished row gives
its place to the next instance, and a run ends when none is left, so no instance is seen twice. Each run of logitgate
has a new sidecar. Compilation is not timed. Starting a sequence is timed for logitgate alone, as part of its step.

xgrammar builds its masks while it compiles, and logitgate on first visit, inside the timed steps. So logitgate also
replays the very same tokens. That is its best case, with no first visit, which real traffic only nears.

Keys come in declared order. Objects are open for logitgate and llguidance, and closed for xgrammar, as in vLLM.

The smallest batch runs again with a pause before each step, as a model's forward pass would make. Cores go to sleep
in it and caches cool, which costs every engine, and a sidecar most.
"""

import argparse
import functools
import json
import os
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from common import corpus
from common.peers import Bitmask, Vocabulary
from common.peers.llguidance import LLGuidance
from common.peers.xgrammar import XGrammar
from common.tokens import Llama
from engines import Engine, InProcess, fresh_logitgate

# xgrammar takes minutes to compile some of the larger schemas, and cannot be interrupted.
MAX_SCHEMA_BYTES = 4096
MAX_STEPS = 5000

FIRST = "logitgate, first pass"
AGAIN = "logitgate, the same tokens again"
OVER_GRPC = "logitgate, first pass over gRPC"

# The seconds of each step of each round, by engine.
Seconds = dict[str, list[list[float]]]


class Instance(NamedTuple):
    schema: str
    tokens: list[int]


def candidates(llama: Llama) -> Iterator[list[Instance]]:
    """Yields the valid instances of each schema in turn."""
    for case in corpus.shuffled_maskbench():
        schema = json.dumps(case.schema)
        if case.valid_texts and len(schema) <= MAX_SCHEMA_BYTES:
            yield [Instance(schema, llama.encode(text)) for text in case.valid_texts]


def replay(engine: Engine, instances: list[Instance], bitmask: Bitmask, pause: float = 0) -> list[float]:
    """Returns the seconds of each step. Raises ValueError if a mask forbids an instance's next token."""
    grammars = {schema: engine.compile(schema) for schema in dict.fromkeys(instance.schema for instance in instances)}
    waiting = iter(instances)
    batch = len(bitmask)
    # Each row of the batch has the engine's sequence, the tokens of its instance, and how many it has been given.
    rows: list[Any] = [None] * batch
    texts: list[list[int]] = [[]] * batch
    positions = [0] * batch
    seconds: list[float] = []
    while len(seconds) < MAX_STEPS:
        for index in range(batch):
            if positions[index] < len(texts[index]):
                continue
            instance = next(waiting, None)
            if instance is None:
                return seconds
            engine.release(rows[index])
            rows[index] = engine.start(grammars[instance.schema])
            texts[index] = instance.tokens
            positions[index] = 0
        tokens = [text[position - 1] if position else None for text, position in zip(texts, positions, strict=True)]
        if pause:
            time.sleep(pause)

        begin = time.perf_counter()
        engine.step(rows, tokens, bitmask)
        seconds.append(time.perf_counter() - begin)

        following = np.array([text[position] for text, position in zip(texts, positions, strict=True)])
        allowed = bitmask[np.arange(batch), following // 32] >> following % 32 & 1
        if not allowed.all():
            raise ValueError(f"{engine.name} forbids a token of a valid instance")
        positions = [position + 1 for position in positions]
    return seconds


def accepted_by_all(engines: list[Engine], instances: list[Instance], bitmask: Bitmask) -> bool:
    for engine in engines:
        try:
            for instance in instances:
                replay(engine, [instance], bitmask)
        except (ValueError, engine.refusal):
            return False
    return True


def sample(engines: list[Engine], llama: Llama, count: int) -> list[Instance]:
    """Returns at least so many instances that all the engines accept."""
    instances: list[Instance] = []
    schemas, bitmask = 0, llama.vocabulary.bitmask(1)
    for group in candidates(llama):
        if len(instances) >= count:
            break
        if all(len(instance.tokens) <= MAX_STEPS for instance in group) and accepted_by_all(engines, group, bitmask):
            instances += group
            schemas += 1
    random.Random(0).shuffle(instances)
    print(f"{len(instances)} instances of {schemas} MaskBench schemas of at most {MAX_SCHEMA_BYTES} bytes")
    return instances


def make_peers(vocabulary: Vocabulary, cores: int) -> list[InProcess]:
    """A pool of threads can cost more than it saves, so each peer runs with and without one."""
    llguidance, xgrammar = LLGuidance(vocabulary), XGrammar(vocabulary, threads=cores)
    # xgrammar is slow to compile, so its grammars are kept for all the runs.
    compilers = [(llguidance, llguidance.compile), (xgrammar, functools.cache(xgrammar.compile_schema))]
    return [InProcess(peer, compile, threads) for peer, compile in compilers for threads in sorted({1, cores})]


def measure(
    binary: str, peers: list[InProcess], instances: list[Instance], bitmask: Bitmask, pause: float, rounds: int
) -> tuple[Seconds, Seconds]:
    """Returns each engine's seconds, and the part of ours inside the sidecar. Engines take turns, to share drift."""
    seconds: Seconds = defaultdict(list)
    inside: Seconds = defaultdict(list)
    # The passes that a new sidecar serves, by its flags.
    sidecars = {(): [FIRST]} if pause else {(): [FIRST, AGAIN], ("--no-step-channel",): [OVER_GRPC]}
    for _ in range(rounds):
        for flags, passes in sidecars.items():
            with fresh_logitgate(binary, *flags) as ours:
                for name in passes:
                    steps = replay(ours, instances, bitmask, pause)
                    seconds[name].append(steps)
                    inside[name].append(ours.sidecar_seconds[-len(steps) :])
        for peer in peers:
            seconds[peer.name].append(replay(peer, instances, bitmask, pause))
    return seconds, inside


def report(title: str, seconds: Seconds, inside: Seconds) -> None:
    rounds, steps = np.shape(seconds[FIRST])
    print(f"\n{title}, {rounds} x {steps} steps, in µs per step. The ratios are of means.\n")
    print("| Engine | Mean | Median | p99 | Inside the sidecar | This over our first pass | The same, by round |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, times in seconds.items():
        own = f"{np.mean(inside[name]) * 1e6:.0f}" if name in inside else ""
        ratio = np.mean(times) / np.mean(seconds[FIRST])
        by_round = ", ".join(f"{value:.2f}" for value in np.mean(times, axis=1) / np.mean(seconds[FIRST], axis=1))
        print(f"| {name} | {spread(times)} | {own} | {ratio:.2f} | {by_round} |", flush=True)


def spread(seconds: list[list[float]]) -> str:
    return " | ".join(f"{value * 1e6:.0f}" for value in (np.mean(seconds), *np.percentile(seconds, [50, 99])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True, help="the logitgate binary")
    parser.add_argument("--instances", type=int, default=640)
    parser.add_argument("--batches", type=int, nargs="+", default=[256, 1])
    parser.add_argument("--rounds", type=int, default=3, help="how often each engine runs a batch back to back")
    parser.add_argument("--pause-ms", type=float, default=2, help="0 leaves out the run with pauses")
    arguments = parser.parse_args()
    if arguments.instances < max(arguments.batches):
        parser.error("--instances must be enough to fill the largest batch")
    if arguments.rounds < 1 or arguments.pause_ms < 0:
        parser.error("--rounds must be at least 1, and --pause-ms at least 0")

    llama = Llama()
    cores = len(os.sched_getaffinity(0))
    peers = make_peers(llama.vocabulary, cores)
    single_threaded = [peer for peer in peers if peer.threads == 1]

    print(f"Llama 3.1 vocabulary, {cores} cores")
    with fresh_logitgate(arguments.sidecar) as ours:
        instances = sample([ours, *single_threaded], llama, arguments.instances)

    runs = [(batch, 0, arguments.rounds) for batch in arguments.batches]
    if arguments.pause_ms:
        runs.append((min(arguments.batches), arguments.pause_ms, 1))
    for batch, pause_ms, rounds in runs:
        bitmask = llama.vocabulary.bitmask(batch)
        bitmask.fill(1)  # so that no engine is timed while its pages are mapped
        rivals = peers if batch > 1 else single_threaded
        title = f"Batch {batch}, " + (f"{pause_ms:g} ms apart" if pause_ms else "back to back")
        report(title, *measure(arguments.sidecar, rivals, instances, bitmask, pause_ms / 1000, rounds))


if __name__ == "__main__":
    main()
