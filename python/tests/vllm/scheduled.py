"""vLLM's real scheduler, structured-output manager and masking, around a model that makes its logits up."""

import dataclasses
import itertools
from collections import defaultdict

import numpy as np
import torch
from vllm import config as configs
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.v1 import kv_cache_interface as kv
from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.outputs import DraftTokenIds, ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager
from workers import Workers

BLOCK = 16
INDEXED = any(field.name == "req_id_to_index" for field in dataclasses.fields(ModelRunnerOutput))


def cache_group():
    layer = {"block_size": BLOCK, "num_kv_heads": 1, "head_size": 1, "dtype": torch.float32}
    if hasattr(kv, "KVCacheGroupSpec"):
        return kv.KVCacheGroupSpec(["layer"], kv.FullAttentionSpec(**layer))
    policy = kv.ManagerConfig(FullAttentionManager, FullAttentionManager.Params())
    return kv.KVCacheGroup({"layer": kv.AttentionSpec(**layer)}, policy, BLOCK)


def configure(model, *, asynchronous=False, drafts=0, batch=32, prefill_node=False, loading=None, **structured):
    model_config = configs.ModelConfig(model=str(model), dtype="float32", max_model_len=1024, **loading or {})
    config = configs.VllmConfig(
        model_config=model_config,
        device_config=configs.DeviceConfig("cpu"),
        cache_config=configs.CacheConfig(block_size=BLOCK, enable_prefix_caching=False),
        scheduler_config=configs.SchedulerConfig(
            max_num_seqs=batch,
            max_num_batched_tokens=8192,
            max_model_len=1024,
            is_encoder_decoder=False,
            async_scheduling=False,
        ),
        structured_outputs_config=configs.StructuredOutputsConfig(**structured),
    )
    # Set afterwards, since vLLM would ask for a draft model and a GPU to run these on.
    config.scheduler_config.async_scheduling = asynchronous
    if drafts:
        config.speculative_config = configs.SpeculativeConfig(method="ngram", num_speculative_tokens=drafts)
        config.speculative_config.prefill_skip_draft_verification = prefill_node
    return config


class Engine:
    """Calls the scheduler in the order that vLLM's engine core does."""

    configure = staticmethod(configure)

    def __init__(self, model, *, blocks=4096, workers=Workers, **options):
        self.config = config = self.configure(model, **options)
        self.workers = workers(config)
        self.manager = StructuredOutputManager(config)
        config.cache_config.num_gpu_blocks = blocks
        cache = kv.KVCacheConfig(blocks, [], [cache_group()])
        self.asynchronous = config.scheduler_config.async_scheduling
        self.scheduler = (AsyncScheduler if self.asynchronous else Scheduler)(config, cache, self.manager, BLOCK)
        self.width, self.stop = config.model_config.get_vocab_size(), self.manager.tokenizer.eos_token_id
        self.outputs, self.reasons, self.stop_reasons = defaultdict(list), {}, {}
        self.accepted_drafts = self.rejected_drafts = 0
        self._random = np.random.default_rng(0)
        self._ids = itertools.count()
        self._wishes, self._sampled, self._pending = {}, defaultdict(list), None

    def params(self, constraint, **options):
        structured = constraint and StructuredOutputsParams(**constraint)
        return self.verified(SamplingParams(structured_outputs=structured, **{"max_tokens": 400} | options))

    def verified(self, params):
        """Validates a request as the API process does."""
        params.verify(self.config.model_config, None, self.config.structured_outputs_config, self.manager.tokenizer)
        params.update_from_generation_config({}, self.stop)
        return params

    def add(self, constraint=None, *, wish=(), prompt=(1, 2, 3), params=None, **options):
        """Adds a request whose model would like to say `wish`, and drafts it, and otherwise babbles."""
        request = Request(str(next(self._ids)), list(prompt), params or self.params(constraint, **options), None)
        self._wishes[request.request_id] = wish
        self.manager.grammar_init(request)
        self.scheduler.add_request(request)
        return request

    def text(self, request):
        assert self.reasons[request.request_id] == "stop"
        return self.manager.tokenizer.decode(self.outputs[request.request_id][:-1])

    def run(self):
        while self.scheduler.has_requests() or self._pending:
            self.step()

    def run_until_all_have(self, tokens):
        while any(len(self.outputs[request_id]) < tokens for request_id in self.scheduler.requests):
            self.step()

    def step(self):
        scheduled = self.scheduler.schedule()
        if not self.asynchronous:
            self._update(scheduled, self.sample(scheduled))
            if self.config.num_speculative_tokens:
                self.scheduler.update_draft_token_ids(self._drafts(scheduled))
            return
        previous, self._pending = self._pending, None
        if previous and scheduled.pending_structured_output_tokens:
            previous = self._update(*previous)
        if scheduled.scheduled_spec_decode_tokens:
            self.scheduler.update_draft_token_ids_in_output(self._drafts(scheduled), scheduled)
        self._pending = (scheduled, self.sample(scheduled))
        if previous:
            self._update(*previous)
        if not scheduled.total_num_scheduled_tokens:
            self._pending = self._update(*self._pending)

    def sample(self, scheduled):
        return self.verify(scheduled, self.scheduler.get_grammar_bitmask(scheduled))

    def drafts_in_the_worker(self, scheduled, request_id):
        return scheduled.scheduled_spec_decode_tokens.get(request_id, [])

    def noise(self, request_id, drafts):
        """Returns the logits after a request's tokens, and after each draft."""
        return self._random.standard_normal((1 + len(drafts), self.width), np.float32)

    def verify(self, scheduled, grammar_output):
        ids = list(scheduled.num_scheduled_tokens)[::-1]  # a worker's order is not the scheduler's
        drafts = [self.drafts_in_the_worker(scheduled, request_id) for request_id in ids]
        bounds = [0, *itertools.accumulate(1 + len(row) for row in drafts)]
        logits = torch.from_numpy(np.vstack([np.empty((0, self.width), np.float32), *map(self.noise, ids, drafts)]))
        logits[:, self.stop] += 3
        for request_id, (start, end) in zip(ids, itertools.pairwise(bounds), strict=True):
            for row, token in zip(range(start, end), self._wanted(request_id), strict=False):
                logits[row, self.stop] = -10  # a wish that is forbidden must not end free reasoning
                logits[row, token] = 100
        output = self.workers.mask(scheduled, grammar_output, ids, bounds, logits, model_output(ids, []))
        assert logits.isfinite().any(dim=1).all()

        best, sampled = logits.argmax(dim=1).tolist(), []
        for request_id, start, row in zip(ids, bounds, drafts, strict=False):
            agreed = next((n for n, draft in enumerate(row) if draft != best[start + n]), len(row))
            self.accepted_drafts += agreed
            self.rejected_drafts += len(row) - agreed
            request = self.scheduler.requests.get(request_id)
            sampled.append([] if request and request.is_prefill_chunk else best[start : start + agreed + 1])
            self._sampled[request_id] += sampled[-1]
        output.sampled_token_ids = sampled
        return output

    def _wanted(self, request_id):
        return self._wishes[request_id][len(self._sampled[request_id]) :]

    def _drafts(self, scheduled):
        ids, most = list(scheduled.num_scheduled_tokens), self.config.num_speculative_tokens
        guesses = [
            [*self._wanted(request_id), *self._random.integers(self.width, size=most).tolist()] for request_id in ids
        ]
        return DraftTokenIds(ids, [guess[: self._random.integers(most + 1)] for guess in guesses])

    def _update(self, scheduled, output):
        self.deliver(self.scheduler.update_from_output(scheduled, output))

    def deliver(self, by_client):
        for outputs in by_client.values():
            for one in outputs.outputs:
                self.outputs[one.request_id] += one.new_token_ids
                if one.finish_reason is not None:
                    self.reasons[one.request_id] = str(one.finish_reason)
                    self.stop_reasons[one.request_id] = one.stop_reason


def model_output(ids, sampled):
    index = {"req_id_to_index": {request_id: row for row, request_id in enumerate(ids)}} if INDEXED else {}
    return ModelRunnerOutput(req_ids=ids, sampled_token_ids=sampled, **index)
