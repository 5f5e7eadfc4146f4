"""Replays MaskBench instances as a continuous batch, and times each step from tokens to a dense bitmask.

Every engine gets the same rows: a seeded sample of the valid instances that all three accept. A finished row gives
its place to the next instance, and a run ends when none is left, so no instance is seen twice. Each run of logitgate
has a new sidecar. Compilation is not timed. Starting a sequence is timed for logitgate alone, as part of its step.

xgrammar builds its masks while it compiles, and logitgate on first visit, inside the timed steps. So logitgate also
makes a second pass over the same rows, which shows a sidecar that has seen all its traffic before.
"""

import argparse
import json
import os
import random
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import transformers
from engines import Llguidance, Xgrammar, fresh_sidecar, xgrammar_compiler

# xgrammar takes minutes to compile some of the larger schemas, and cannot be interrupted.
MAX_SCHEMA_BYTES = 4096
MAX_STEPS = 5000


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


def replay(engine, instances, bitmask):
    """Returns the seconds of each step. Raises ValueError if a mask forbids an instance's next token."""
    grammars = {instance.schema: engine.compile(instance.schema) for instance in instances}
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


def report(batch, ours, others):
    first, second = (np.mean(seconds) for seconds, _ in ours.values())
    print(f"\nBatch {batch}, {len(ours['first pass'][0])} steps, in µs per step. The ratios are of means.\n")
    print("| Engine | Mean | Median | p99 | Inside the sidecar | First pass over this | Second pass over this |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (seconds, inside) in ours.items():
        print(f"| logitgate, {name} | {spread(seconds)} | {np.mean(inside) * 1e6:.0f} | | |")
    for name, seconds in others.items():
        mean = np.mean(seconds)
        print(f"| {name} | {spread(seconds)} | | {first / mean:.2f} | {second / mean:.2f} |", flush=True)


def spread(seconds):
    return " | ".join(f"{value * 1e6:.0f}" for value in (np.mean(seconds), *np.percentile(seconds, [50, 99])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True, help="the logitgate binary")
    parser.add_argument("--corpora", required=True, type=Path)
    parser.add_argument("--instances", type=int, default=640)
    parser.add_argument("--batches", type=int, nargs="+", default=[256, 1])
    arguments = parser.parse_args()
    if arguments.instances < max(arguments.batches):
        parser.error("--instances must be enough to fill the largest batch")

    model = arguments.corpora / "tokenizers/llama3.1"
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    words = (len(tokenizer) + 31) // 32
    cores = len(os.sched_getaffinity(0))
    compiler = xgrammar_compiler(tokenizer, cores)
    # A pool of threads can cost more than it saves, so each peer runs with and without one.
    peers = [Llguidance(model, tokenizer, threads) for threads in sorted({1, cores})]
    peers += [Xgrammar(compiler, threads) for threads in sorted({1, cores})]

    print(f"Llama 3.1 vocabulary, {cores} cores")
    with fresh_sidecar(arguments.sidecar, model) as ours:
        judges = [ours, peers[0], Xgrammar(compiler, 1)]
        groups = candidates(arguments.corpora / "maskbench", tokenizer)
        instances = sample(judges, groups, arguments.instances, np.ones((1, words), np.int32))

    for batch in arguments.batches:
        bitmask = np.ones((batch, words), np.int32)
        passes = {}
        with fresh_sidecar(arguments.sidecar, model) as ours:
            for name in ("first pass", "second pass"):
                seconds = replay(ours, instances, bitmask)
                passes[name] = (seconds, ours.inside[-len(seconds) :])
        report(batch, passes, {peer.name: replay(peer, instances, bitmask) for peer in peers})


if __name__ == "__main__":
    main()
