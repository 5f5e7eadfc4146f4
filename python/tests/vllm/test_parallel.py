"""Several workers, and prefill nodes."""

import inspect
import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest
from harness import TICKET
from vllm.config import SpeculativeConfig
from vllm.v1.worker.gpu.sample.batch_shard import _shard_grammar_output
from workers import Runner, Workers

PATTERN = "([a-c][0-9]){10}"


class Sharded(Workers):
    """Four ranks, each of which samples some of the requests. vLLM's own code gives each its share of the bitmask."""

    def make_runners(self, config):
        return [Runner(config) for _ in range(4)]

    def mask(self, scheduled, grammar_output, ids, bounds, logits, output):
        spans = dict(zip(ids, itertools.starmap(range, itertools.pairwise(bounds)), strict=True))
        whole = SimpleNamespace(req_ids=ids, cu_num_logits_np=np.array(bounds))
        for rank, runner in enumerate(self.runners):
            owned = [request_id for request_id in ids if int(request_id) % len(self.runners) == rank]
            arguments = (whole, owned)[3 - len(inspect.signature(_shard_grammar_output).parameters) :]
            runner.share_of = lambda grammar_output, rest=arguments: _shard_grammar_output(grammar_output, *rest)
            rows = [row for request_id in owned for row in spans[request_id]]
            local, sizes = logits[rows], (len(spans[request_id]) for request_id in owned)
            self.run(runner, scheduled, grammar_output, owned, [0, *itertools.accumulate(sizes)], local, output)
            logits[rows] = local
        return output


@pytest.mark.parametrize("make_engine", ["resident-sync", "resident-async"], indirect=True)
@pytest.mark.parametrize("drafts", [0, 2])
def test_ranks_without_rows_keep_up(make_engine, drafts):
    engine = make_engine(workers=Sharded, drafts=drafts)
    requests = []
    # Each request goes to a rank that had no row while its masks were sent.
    for _ in range(6):
        requests.append(engine.add({"regex": PATTERN}))
        engine.run()
    requests += [engine.add({"regex": PATTERN}) for _ in range(6)]
    engine.run()
    assert all(re.fullmatch(PATTERN, engine.text(request)) for request in requests)


@pytest.mark.parametrize("make_engine", ["resident-sync"], indirect=True)
def test_sharded_sampling_refuses_receipts(make_engine):
    engine = make_engine(workers=Sharded)
    engine.config.parallel_config.enable_batch_sharded_sampling = True
    request = engine.add({"json": TICKET}, extra_args={"logitgate_receipt": "one"})
    engine.run()
    assert engine.stop_reasons[request.request_id].startswith("logitgate: refused: receipts cannot")


@pytest.mark.parametrize("drafts", [0, 3])
def test_a_prefill_node_draws_one_valid_token_whatever_the_budget(make_engine, drafts):
    skips = bool(drafts) and hasattr(SpeculativeConfig, "prefill_skip_draft_verification")
    engine = make_engine(drafts=drafts, prefill_node=skips)
    extra = {"logitgate_budget": 1, "kv_transfer_params": {"do_remote_decode": True}}
    requests = [engine.add({"regex": PATTERN}, max_tokens=1, extra_args=extra) for _ in range(3)]
    engine.run()
    for request in requests:
        assert engine.reasons[request.request_id] == "length"
        assert engine.manager.tokenizer.decode(engine.outputs[request.request_id]) in "abc"
