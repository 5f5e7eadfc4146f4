"""Replays MaskBench instances as a continuous batch, and times each step from tokens to a dense bitmask.

Every engine gets the same rows: a seeded sample of the valid instances that all three accept. A finished row gives
its place to the next instance, and a run ends when none is left, so no instance is seen twice. Each run of logitgate
has a new sidecar. Compilation is not timed. Starting a sequence is timed for logitgate alone, as part of its step.

xgrammar builds its masks while it compiles, and logitgate on first visit, inside the timed steps. So logitgate also
makes a second pass over the same rows, which shows a sidecar that has seen all its traffic before.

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
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import transformers
from engines import Llguidance, Xgrammar, fresh_sidecar, xgrammar_compiler

# xgrammar takes minutes to compile some of the larger schemas, and cannot be interrupted.
MAX_SCHEMA_BYTES = 4096
MAX_STEPS = 5000

FIRST, SECOND, OVER_GRPC = "logitgate, first pass", "logitgate, second pass", "logitgate, first pass over gRPC"


@dataclass
class Instance:
    schema: str
    tokens: list[int]


def candidates(corpus, tokenizer):
    """Yields the valid instances of each schema in turn."""
    files = sorted(corpus.glob("*.json"))
    random.Random(0).shuffle(files)
    for file in files:
        case = json.loads(file.read_bytes())
        schema = json.dumps(case["schema"])
        texts = [json.dumps(test["data"], ensure_ascii=False) for test in case.get("tests", []) if test["valid"]]
        if texts and len(schema) <= MAX_SCHEMA_BYTES:
            yield [Instance(schema, tokenizer.encode(text, add_special_tokens=False)) for text in texts]


def replay(engine, instances, bitmask, pause=0):
    """Returns the seconds of each step. Raises ValueError if a mask forbids an instance's next token."""
    grammars = {schema: engine.compile(schema) for schema in dict.fromkeys(instance.schema for instance in instances)}
    waiting = iter(instances)
    batch = len(bitmask)
    rows, texts, positions = [None] * batch, [[]] * batch, [0] * batch
    seconds = []
    while len(seconds) < MAX_STEPS:
        for index in range(batch):
            if positions[index] == len(texts[index]):
                if (instance := next(waiting, None)) is None:
                    return seconds
                engine.release(rows[index])
                rows[index], texts[index], positions[index] = (
                    engine.start(grammars[instance.schema]),
                    instance.tokens,
                    0,
                )
        tokens = [text[position - 1] if position else None for text, position in zip(texts, positions, strict=True)]
        if pause:
            time.sleep(pause)

        begin = time.perf_counter()
        engine.step(rows, tokens, bitmask)
        seconds.append(time.perf_counter() - begin)

        following = np.array([text[position] for text, position in zip(texts, positions, strict=True)])
        if not (bitmask[np.arange(batch), following // 32] >> following % 32 & 1).all():
            raise ValueError(f"{engine.name} forbids a token of a valid instance")
        positions = [position + 1 for position in positions]
    return seconds


def accepted_by_all(engines, instances, bitmask):
    for engine in engines:
        try:
            for instance in instances:
                replay(engine, [instance], bitmask)
        except (ValueError, engine.refusal):
            return False
    return True


def sample(engines, groups, count, bitmask):
    instances, schemas = [], 0
    for group in groups:
        if len(instances) >= count:
            break
        if all(len(instance.tokens) <= MAX_STEPS for instance in group) and accepted_by_all(engines, group, bitmask):
            instances += group
            schemas += 1
    random.Random(0).shuffle(instances)
    print(f"{len(instances)} instances of {schemas} MaskBench schemas of at most {MAX_SCHEMA_BYTES} bytes")
    return instances


def measure(sidecar, peers, instances, bitmask, pause, rounds):
    """Returns each engine's seconds for each round, and the sidecar's own. Engines take turns, to share any drift."""
    seconds, inside = defaultdict(list), defaultdict(list)
    sidecars = {(): [FIRST]} if pause else {(): [FIRST, SECOND], ("--no-step-channel",): [OVER_GRPC]}
    for _ in range(rounds):
        for flags, passes in sidecars.items():
            with sidecar(*flags) as ours:
                for name in passes:
                    steps = replay(ours, instances, bitmask, pause)
                    seconds[name].append(steps)
                    inside[name] += ours.inside[-len(steps) :]
        for peer in peers:
            seconds[peer.name].append(replay(peer, instances, bitmask, pause))
    return seconds, inside


def report(title, seconds, inside):
    rounds, steps = np.shape(seconds[FIRST])
    print(f"\n{title}, {rounds} x {steps} steps, in µs per step. The ratios are of means.\n")
    print("| Engine | Mean | Median | p99 | Inside the sidecar | This over our first pass | The same, by round |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, times in seconds.items():
        own = f"{np.mean(inside[name]) * 1e6:.0f}" if name in inside else ""
        ratio = np.mean(times) / np.mean(seconds[FIRST])
        by_round = ", ".join(f"{value:.2f}" for value in np.mean(times, axis=1) / np.mean(seconds[FIRST], axis=1))
        print(f"| {name} | {spread(times)} | {own} | {ratio:.2f} | {by_round} |", flush=True)


def spread(seconds):
    return " | ".join(f"{value * 1e6:.0f}" for value in (np.mean(seconds), *np.percentile(seconds, [50, 99])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True, help="the logitgate binary")
    parser.add_argument("--corpora", required=True, type=Path)
    parser.add_argument("--instances", type=int, default=640)
    parser.add_argument("--batches", type=int, nargs="+", default=[256, 1])
    parser.add_argument("--rounds", type=int, default=3, help="how often each engine runs a batch back to back")
    parser.add_argument("--pause-ms", type=float, default=2, help="0 leaves out the run with pauses")
    arguments = parser.parse_args()
    if arguments.instances < max(arguments.batches):
        parser.error("--instances must be enough to fill the largest batch")
    if arguments.rounds < 1 or arguments.pause_ms < 0:
        parser.error("--rounds must be at least 1, and --pause-ms at least 0")

    model = arguments.corpora / "tokenizers/llama3.1"
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    words = (len(tokenizer) + 31) // 32
    cores = len(os.sched_getaffinity(0))
    compiler = xgrammar_compiler(tokenizer, cores)
    # A pool of threads can cost more than it saves, so each peer runs with and without one.
    peers = [Llguidance(model, tokenizer, threads) for threads in sorted({1, cores})]
    peers += [Xgrammar(compiler, threads) for threads in sorted({1, cores})]

    print(f"Llama 3.1 vocabulary, {cores} cores")
    sidecar = functools.partial(fresh_sidecar, arguments.sidecar, model)
    with sidecar() as ours:
        judges = [ours, peers[0], Xgrammar(compiler, 1)]
        groups = candidates(arguments.corpora / "maskbench", tokenizer)
        instances = sample(judges, groups, arguments.instances, np.ones((1, words), np.int32))

    runs = [(batch, 0, arguments.rounds) for batch in arguments.batches]
    if arguments.pause_ms:
        runs.append((min(arguments.batches), arguments.pause_ms, 1))
    for batch, pause_ms, rounds in runs:
        bitmask = np.ones((batch, words), np.int32)
        rivals = [peer for peer in peers if batch > 1 or peer.threads == 1]
        title = f"Batch {batch}, " + (f"{pause_ms:g} ms apart" if pause_ms else "back to back")
        report(title, *measure(sidecar, rivals, instances, bitmask, pause_ms / 1000, rounds))


if __name__ == "__main__":
    main()
