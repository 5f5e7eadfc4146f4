"""vLLM's own engine loop with proposals on, around a toy model whose logits depend only on what it has read."""

import collections
import contextlib
import importlib
import queue
import zlib
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import torch
from scheduled import Engine, configure, model_output
from vllm.engine.arg_utils import EngineArgs
from vllm.v1.engine.core import EngineCore
from vllm.v1.outputs import DraftTokenIds
from workers import Runner, Workers, through_a_pipe

from logitgate.vllm import _speculation

HAS_SPECULATORS = _speculation.register()
"""Whether this release's workers keep drafts on their device. The others read them from the scheduler's message."""

# Pinned memory needs a GPU's driver.
importlib.import_module("vllm.utils.torch_utils").PIN_MEMORY = False


def done(result):
    future = Future()
    future.set_result(result)
    return future


class DraftingRunner(Runner):
    """Has the proposer that vLLM makes from the configuration, and the table of drafts that its model would read."""

    def __init__(self, config):
        super().__init__(config)
        self.req_states = None
        if config.speculative_config is None:
            return
        if not HAS_SPECULATORS:
            proposers = importlib.import_module("vllm.v1.spec_decode.custom_class_proposer")
            self.drafter = proposers.create_custom_proposer(config)
            return
        from vllm.v1.worker.gpu.spec_decode import init_speculator

        table = torch.zeros((config.scheduler_config.max_num_seqs, config.num_speculative_tokens), dtype=torch.int64)
        self.req_states = SimpleNamespace(req_id_to_index={}, draft_tokens=table)
        self.speculator = init_speculator(config, torch.device("cpu"), self.req_states)

    def update_requests(self, scheduler_output):
        """As after every pass, the speculator has filled the table. Requests lie anywhere in it."""
        if self.req_states is not None:
            table = self.req_states.draft_tokens
            table[:] = self.speculator.propose(SimpleNamespace(num_reqs=len(table)))
            rows = reversed(range(len(table)))
            self.req_states.req_id_to_index = dict(zip(scheduler_output.num_scheduled_tokens, rows, strict=False))


DraftingRunner.__module__ = Runner.__module__


class DraftingWorkers(Workers):
    def make_runners(self, config):
        return [DraftingRunner(config)]


class OtherDraftingWorkers(DraftingWorkers):
    device = torch.device("xpu")


class ProposingEngine(Engine):
    """It is also the executor of vLLM's `EngineCore`, whose steps it takes."""

    def __init__(self, model, *, workers=DraftingWorkers, **options):
        super().__init__(model, workers=workers, **options)
        self.passes = 0
        self.overlapped_passes = 0
        """Those that began before the scheduler had the last one's tokens."""
        self.steps_without_a_pass = 0
        self._scheduled = None
        self._core = self._make_core()

    @staticmethod
    def configure(model, **options):
        config = configure(model, **options)
        arguments = EngineArgs(model=str(model))
        config.speculative_config = arguments.create_speculative_config(config.model_config, config.parallel_config)
        return config

    def _make_core(self):
        core = EngineCore.__new__(EngineCore)
        vars(core).update(
            vllm_config=self.config,
            scheduler=self.scheduler,
            model_executor=self,
            async_scheduling=self.asynchronous,
            check_for_draft_tokens=self.config.speculative_config is not None,
            batch_queue=collections.deque(maxlen=2) if self.asynchronous else None,
            batch_queue_size=1 + self.asynchronous,
            deferred_step=None,
            aborts_queue=queue.Queue(),
            num_executed_steps=0,
            prefill_schedule_interval=1,
            is_mm_encoder_only=False,
            is_pooling_model=False,
            collect_stats=False,
            log_stats=False,
            _pp_admission=False,
            _weight_version="",
            log_error_detail=lambda _: contextlib.nullcontext(),
        )
        return core

    def run(self):
        while self.scheduler.has_requests() or self._core.batch_queue:
            self.step()

    def step(self):
        core = self._core
        outputs, executed = core.step_with_batch_queue() if self.asynchronous else core.step()
        self.steps_without_a_pass += not executed and bool(self.scheduler.running)
        self.deliver(outputs or {})
        core.post_step(executed)

    def execute_model(self, scheduler_output, non_block):
        if not scheduler_output.total_num_scheduled_tokens:
            return done(model_output([], []))
        self.passes += 1
        self.overlapped_passes += bool(self._core.batch_queue)
        self._scheduled = through_a_pipe(scheduler_output)
        self.workers.runners[0].update_requests(self._scheduled)
        return done(None)

    def sample_tokens(self, grammar_output, non_block=False):
        output = self.verify(self._scheduled, grammar_output)
        return done(output) if non_block else output

    def take_draft_token_ids(self):
        ids = list(self._scheduled.num_scheduled_tokens)
        return DraftTokenIds(ids, [[0] * self.config.num_speculative_tokens for _ in ids])

    def drafts_in_the_worker(self, scheduled, request_id):
        drafts = super().drafts_in_the_worker(scheduled, request_id)
        states = self.workers.runners[0].req_states
        if states is None:
            return drafts
        return states.draft_tokens[states.req_id_to_index[request_id], : len(drafts)].tolist()

    def noise(self, request_id, drafts):
        texts = ([request_id, *self._sampled[request_id], *drafts[:n]] for n in range(1 + len(drafts)))
        generators = (np.random.default_rng(zlib.crc32(repr(text).encode())) for text in texts)
        return np.stack([generator.standard_normal(self.width, np.float32) for generator in generators])
