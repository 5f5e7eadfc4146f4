"""The host time that constraints add to a step of vLLM's real scheduler and worker, with xgrammar and with logitgate.

Requests replay the valid instances of a seeded sample of MaskBench's schemas, and one that ends is replaced. A step is
`schedule`, `get_grammar_bitmask`, the worker's staging for a GPU, `update_from_output` and `update_draft_token_ids`.
Compilation and the kernels are outside it. Each case has a new sidecar, so our first visits to a mask are inside it.
"""

import argparse
import gc
import itertools
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from common import corpus
from common.documents import Document, accepted_by_both, write_model
from harness import Sidecar

WARM_UP_STEPS, STEPS_PER_TURN = 5, 25
# Stands for the forward pass, in which every process goes idle.
MODEL_SECONDS = 0.005
# The emulated kernels run on this core, and empty its caches as a GPU's would not. So they run seldom.
STEPS_PER_SYNC = 8
RIGHT_DRAFTS = 0.7


class Case(NamedTuple):
    batch: int
    drafts: int
    steps: int


CASES = [Case(256, 0, 300), Case(256, 3, 150), Case(1, 0, 2000), Case(1, 3, 1000)]


def sample(model: str, address: str, schemas: int) -> list[Document]:
    from vllm.v1.structured_output.backend_xgrammar import has_xgrammar_unsupported_json_features

    return accepted_by_both(model, address, schemas, has_xgrammar_unsupported_json_features)


class Replay:
    """An engine whose model says the documents, and drafts most of their tokens right."""

    def __init__(self, model: str, constrained: bool, case: Case, documents: list[Document], gpu: Any) -> None:
        from scheduled import Engine
        from staging import StagingWorker

        options = {"batch": case.batch, "drafts": case.drafts, "blocks": 64 + 32 * case.batch, "backend": "xgrammar"}
        self.engine = Engine(model, workers=lambda config: StagingWorker(config, gpu), **options)
        self._constrained, self._case, self._gpu = constrained, case, gpu
        self._documents = itertools.cycle(documents)
        self._random = random.Random(0)
        self._left: dict[str, list[int]] = {}
        self._steps = itertools.count()
        self._seconds = 0.0

    def step(self) -> float:
        """Returns the seconds that the host took."""
        from scheduled import model_output
        from vllm.v1.outputs import DraftTokenIds

        scheduler = self.engine.scheduler
        self._fill()
        if next(self._steps) % STEPS_PER_SYNC == 0:
            self._gpu.synchronize()
        self._seconds = 0.0
        scheduled = self._timed(scheduler.schedule)
        request_ids = list(scheduled.num_scheduled_tokens)
        grammar_output = self._timed(scheduler.get_grammar_bitmask, scheduled)
        self._timed(self.engine.workers.stage, request_ids, grammar_output)
        time.sleep(MODEL_SECONDS)

        drafts = scheduled.scheduled_spec_decode_tokens
        output = model_output(request_ids, [self._say(one, drafts.get(one, [])) for one in request_ids])
        results = self._timed(scheduler.update_from_output, scheduled, output)
        if len(request_ids) != self._case.batch or any(str(one.finish_reason) == "error" for one in results[0].outputs):
            raise RuntimeError("the engine did not keep the whole batch running")
        if self._case.drafts:
            guesses = DraftTokenIds(request_ids, [self._guess(one) for one in request_ids])
            self._timed(scheduler.update_draft_token_ids, guesses)
        return self._seconds

    def _fill(self) -> None:
        """Adds requests until the batch is full, and waits for their grammars."""
        while len(self.engine.scheduler.requests) < self._case.batch:
            document = next(self._documents)
            request = self.engine.add({"json": document.schema} if self._constrained else None, max_tokens=1000)
            self._left[request.request_id] = list(document.tokens)
            while self._constrained and not request.structured_output_request.is_grammar_ready:
                time.sleep(0.001)

    def _say(self, request_id: str, drafts: list[int]) -> list[int]:
        """Returns the drafts that are right, and the token after them."""
        left = self._left[request_id]
        right = next((n for n, (a, b) in enumerate(zip(drafts, left, strict=False)) if a != b), len(drafts))
        self._left[request_id] = left[right + 1 :]
        return left[: right + 1]

    def _guess(self, request_id: str) -> list[int]:
        wanted = self._left[request_id][: self._case.drafts]
        return [token if self._random.random() < RIGHT_DRAFTS else self._random.randrange(50000) for token in wanted]

    def _timed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        self._seconds += time.perf_counter() - start
        return result


class Result(NamedTuple):
    unconstrained: list[float]
    constrained: list[float]
    bytes_sent: float
    """To the device, in a constrained step."""

    def added(self, average: Callable[[list[float]], float]) -> float:
        return average(self.constrained) - average(self.unconstrained)


def measure(model: str, binary: str, plugin: bool, cases: list[Case], documents: list[Document]) -> list[Result]:
    """Two engines take turns, with and without constraints, so that a change in the machine's speed falls on both."""
    from gpus import emulated_gpu
    from vllm.plugins import load_general_plugins

    results = []
    for case in cases:
        with Sidecar(binary, model) as sidecar, emulated_gpu() as gpu:
            os.environ["LOGITGATE_ADDRESS"] = sidecar.address if plugin else ""
            load_general_plugins()
            replays = [Replay(model, constrained, case, documents, gpu) for constrained in (False, True)]
            gc.collect()
            gc.freeze()  # as the engine does once it has started
            times: list[list[float]] = [[], []]
            while len(times[1]) < case.steps:
                for replay, seconds in zip(replays, times, strict=True):
                    seconds += [replay.step() for _ in range(STEPS_PER_TURN)]
            bytes_sent = replays[1].engine.workers.bytes_sent / len(times[1])
            results.append(Result(times[0][WARM_UP_STEPS:], times[1][WARM_UP_STEPS:], bytes_sent))
    return results


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The plugin cannot be detached."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def report(case: Case, theirs: Result, ours: Result) -> None:
    means = [statistics.mean(theirs.unconstrained), theirs.added(statistics.mean), ours.added(statistics.mean)]
    cells = [f"{1e6 * seconds:,.0f}" for seconds in means]
    cells += [f"{ours.added(average) / theirs.added(average):.2f}" for average in (statistics.mean, statistics.median)]
    cells += [f"{theirs.bytes_sent:,.0f}", f"{ours.bytes_sent:,.0f}"]
    print(f"| {case.batch} | {case.drafts} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True)
    parser.add_argument("--schemas", type=int, default=150)
    parser.add_argument("--share", type=float, default=1, help="of each case's steps")
    args = parser.parse_args()
    os.environ["VLLM_LOGGING_LEVEL"] = "CRITICAL"
    cases = [case._replace(steps=round(case.steps * args.share)) for case in CASES]

    with tempfile.TemporaryDirectory() as model:
        write_model(Path(model), corpus.llama_folder())
        with Sidecar(args.sidecar, model) as sidecar:
            documents = in_own_process(sample, model, sidecar.address, args.schemas)
        stock = in_own_process(measure, model, args.sidecar, False, cases, documents)
        ours = in_own_process(measure, model, args.sidecar, True, cases, documents)

    print(f"{len(documents)} instances of {args.schemas} schemas. Mean µs a step, and bytes to the device.\n")
    print("| Batch | Drafts | Unconstrained | xgrammar adds | We add | Ratio | Of medians | Its bytes | Our bytes |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
    for row in zip(cases, stock, ours, strict=True):
        report(*row)


if __name__ == "__main__":
    main()
