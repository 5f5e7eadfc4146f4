"""The host time that constraints add to a step of SGLang, with xgrammar and with logitgate, which take turns.

Requests replay the valid instances of a seeded sample of MaskBench's schemas, and one that ends is replaced. A step is
SGLang's own building of the masks, and its advance of the grammars over the new tokens. Ours includes the round trip
and the launches on an emulated GPU. That of xgrammar leaves out its upload and its launch. Compilation and the kernels
are outside both. Each case has a new sidecar, so our first visits to a mask are inside it.
"""

import argparse
import gc
import itertools
import os
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from common import corpus
from common.documents import Document, accepted_by_both, write_model
from gpus import emulated_gpu
from harness import Sidecar
from managed import Engine, Results
from sglang.srt.constrained import json_schema_validation
from sglang.srt.plugins import load_plugins
from sglang.srt.sampling import grammar_mask
from sglang.srt.sampling.host_verify_tree import HostVerifyTree

from logitgate._engine.cuda_table import CudaTable

WARM_UP_STEPS, STEPS_PER_TURN = 5, 25
# Stands for the forward pass, in which every process goes idle.
MODEL_SECONDS = 0.003
# The emulated kernels run on this core, and empty its caches as a GPU's would not. So they run seldom, on short rows.
STEPS_PER_SYNC, WIDTH = 8, 32
RIGHT_DRAFTS = 0.7


class Case(NamedTuple):
    batch: int
    drafts: int
    steps: int


CASES = [Case(256, 0, 200), Case(256, 3, 75), Case(1, 0, 400), Case(1, 3, 200)]


class Replay:
    """An engine whose model says the documents, and drafts most of their tokens right."""

    def __init__(self, engine: Engine, case: Case, documents: list[Document], gpu: Any) -> None:
        self._engine, self._case, self._gpu = engine, case, gpu
        self._documents = itertools.cycle(documents)
        self._random = random.Random(0)
        self._left: dict[Any, list[int]] = {}
        self._steps = itertools.count()
        self._logits = None
        if (state := engine.manager.logitgate) is not None:
            self._logits = gpu.upload(np.zeros((case.batch * (1 + case.drafts), WIDTH), np.int32), "float32")
            planner = state.stepper.planner
            planner.close()  # so that it begins a new table
            size, slots = state.sidecar.client().info.vocabulary_size, planner._link._masks_only["slot_count"]
            state.stepper._table = CudaTable(size, slots, len(self._logits.array), 0, gpu.current_stream)

    def step(self) -> float:
        """Returns the seconds that the host took."""
        self._fill()
        if next(self._steps) % STEPS_PER_SYNC == 0:
            self._gpu.synchronize()
        requests = list(self._left)
        drafts = [self._guess(request) for request in requests]
        tree = HostVerifyTree.from_block(torch.tensor([[0, *own] for own in drafts]))
        runs = list(map(self._say, requests, drafts))
        grammars, where = [request.grammar for request in requests], {"vocab_size": self._engine.width, "device": "cpu"}
        gc.collect(1)  # so that neither side pays for the garbage of this replay, and each still pays for its own
        time.sleep(MODEL_SECONDS)

        start = time.perf_counter()
        if self._case.drafts:
            mask = grammar_mask.build_verify_grammar_mask(grammars=grammars, tree=tree, **where)
        else:
            mask = grammar_mask.build_grammar_mask(grammars, **where)
        if self._logits is not None:
            mask.apply(self._logits)
        results = [Results._accept_grammar_tokens(None, *pair) for pair in zip(requests, runs, strict=True)]
        del mask
        seconds = time.perf_counter() - start

        if any(rejected for _, rejected in results):
            raise RuntimeError("the engine did not keep the whole batch running")
        self._left = {request: left for request, left in self._left.items() if left}
        return seconds

    def _fill(self) -> None:
        """Adds requests until the batch is full, and waits for their grammars."""
        while len(self._left) < self._case.batch:
            document = next(self._documents)
            self._left[self._engine.add({"json": document.schema})] = list(document.tokens)
            self._engine.admit()
        self._engine.waiting.clear()

    def _guess(self, request: Any) -> list[int]:
        wanted = (self._left[request] + [0] * self._case.drafts)[: self._case.drafts]
        return [token if self._random.random() < RIGHT_DRAFTS else self._random.randrange(50000) for token in wanted]

    def _say(self, request: Any, drafts: list[int]) -> list[int]:
        """Returns the drafts that are right, and the token after them."""
        left = self._left[request]
        right = next((n for n, (a, b) in enumerate(zip(drafts, left, strict=False)) if a != b), len(drafts))
        self._left[request] = left[right + 1 :]
        return left[: right + 1]


def is_refused_by_sglang(schema: Any) -> bool:
    try:
        json_schema_validation.validate_xgrammar_json_schema(schema)
    except json_schema_validation.UnsupportedJSONSchemaFeature:
        return True
    return False


def measure(replays: list[Replay], steps: int) -> list[list[float]]:
    """The engines take turns, so that a change in the machine's speed falls on both."""
    gc.collect()
    gc.freeze()  # as the server does once it has started
    times: list[list[float]] = [[] for _ in replays]
    while len(times[0]) < steps:
        for replay, seconds in zip(replays, times, strict=True):
            seconds += [replay.step() for _ in range(STEPS_PER_TURN)]
    return [seconds[WARM_UP_STEPS:] for seconds in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True)
    parser.add_argument("--schemas", type=int, default=25)
    parser.add_argument("--reasoning-parser", help="such as deepseek-r1, to add SGLang's wrapper around each grammar")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder)
        write_model(model, corpus.llama_folder())
        with Sidecar(args.sidecar, model) as sidecar:
            os.environ["LOGITGATE_ADDRESS"] = sidecar.address
            load_plugins()
            documents = accepted_by_both(folder, sidecar.address, args.schemas, is_refused_by_sglang)
        print(f"{len(documents)} instances of {args.schemas} schemas. Mean µs a step.\n")
        print("| Batch | Drafts | xgrammar adds | We add | Ratio | Of medians |")
        print("|--:|--:|--:|--:|--:|--:|")

        shared = {
            "tokenizer": transformers.AutoTokenizer.from_pretrained(model),
            "reasoning_parser": args.reasoning_parser,
        }
        theirs = Engine(model, grammar_backend="xgrammar", **shared)  # its masks are made as it compiles
        for case in CASES:
            with Sidecar(args.sidecar, model) as sidecar, emulated_gpu() as gpu:
                os.environ["LOGITGATE_ADDRESS"] = sidecar.address
                ours = Engine(model, batch=case.batch, drafts=case.drafts, **shared)
                times = measure([Replay(engine, case, documents, gpu) for engine in (theirs, ours)], case.steps)
            means, medians = (list(map(average, times)) for average in (statistics.mean, statistics.median))
            cells = [f"{1e6 * mean:,.0f}" for mean in means] + [f"{we / it:.2f}" for it, we in (means, medians)]
            print(f"| {case.batch} | {case.drafts} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
