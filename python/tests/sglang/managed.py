"""SGLang's real grammar manager, reasoning wrapper, mask building and commits, around a model that makes its logits up.

It takes requests in the words of the engine in ../vllm, so that both play the same cases.
"""

import itertools
import json
import re
from array import array
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import torch
import transformers
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.disaggregation.utils import DisaggregationMode
from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import FINISH_ABORT
from sglang.srt.managers.scheduler_components.batch_result_processor import SchedulerBatchResultProcessor as Results
from sglang.srt.managers.scheduler_components.request_list import IndexedReqList, ListKind, move
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import SpawnRanks, get_context, publish
from sglang.srt.sampling import grammar_mask
from sglang.srt.sampling.host_verify_tree import HostVerifyTree
from sglang.srt.sampling.sampling_params import SamplingParams
from sglang.srt.server_args import ServerArgs

ALONE = SimpleNamespace(world_size=1, rank_in_group=0, first_rank=0, is_first_rank=True, cpu_group=None)


def make_manager(model, *, group=ALONE, batch=32, tokenizer=None, **flags):
    """Gives the manager the little that it reads of a scheduler."""
    server_args = ServerArgs(model_path="dummy", tp_size=group.world_size, **flags)
    publish(server_args, role="scheduler", ranks=SpawnRanks(world_rank=group.rank_in_group))
    if server_args.grammar_backend is None:
        # SGLang resolves no defaults for a dummy model.
        get_context().override("tests", grammar_backend="xgrammar")

    config = json.loads((model / "config.json").read_text())
    tokenizer = tokenizer or transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.additional_stop_token_ids = None
    think_end_ids = None
    if server_args.reasoning_parser:
        detector = ReasoningParser(server_args.reasoning_parser, False, tokenizer=tokenizer).detector
        think_end_ids = detector.get_think_end_token_ids(tokenizer)
    scheduler = SimpleNamespace(
        server_args=server_args,
        tokenizer=tokenizer,
        model_config=SimpleNamespace(
            vocab_size=config["vocab_size"], hf_eos_token_id={tokenizer.eos_token_id}, think_end_ids=think_end_ids
        ),
        dp_tp_group=group,
        dp_tp_cpu_group=group.cpu_group,
        pp_group=None,
        device="cpu",
        dllm_config=None,
        disaggregation_mode=DisaggregationMode(server_args.disaggregation_mode),
        max_running_requests=batch,
        get_init_info=dict,
    )
    return GrammarManager(scheduler)


def fields_of(constraint):
    """Spells one of vLLM's structured outputs as SGLang's sampling parameters."""
    match constraint:
        case {"json": schema}:
            return {"json_schema": schema if isinstance(schema, str) else json.dumps(schema)}
        case {"json_object": True}:
            return {"json_schema": '{"type": "object"}'}
        case {"choice": texts}:
            return {"regex": "|".join(map(re.escape, texts))}
        case {"grammar": text}:
            return {"ebnf": text}
    return constraint or {}


class Engine:
    """`drafts` is the depth of each request's drafts, and `branches` how many children a node of them may have."""

    def __init__(self, model, *, drafts=0, branches=1, reasoning_parser=None, **options):
        self._depth, self._branches = drafts, branches
        self._nodes = 1 + drafts * branches
        parser = reasoning_parser and reasoning_parser.replace("_r1", "-r1")
        self.manager = make_manager(model, reasoning_parser=parser, speculative_num_draft_tokens=self._nodes, **options)
        self.tokenizer = self.manager.scheduler.tokenizer
        self.width, self.stop = self.manager.scheduler.model_config.vocab_size, self.tokenizer.eos_token_id
        self.outputs, self.reasons, self.stop_reasons, self.statuses = defaultdict(list), {}, {}, {}
        self.accepted_drafts = self.rejected_drafts = 0
        self.waiting, self.running = [], []
        self._ready = IndexedReqList(ListKind.GRAMMAR, abort=lambda _: None)
        self._random = np.random.default_rng(0)
        self._ids = itertools.count()
        self._wishes = {}

    def add(self, constraint=None, *, wish=(), prompt=(1, 2, 3), max_tokens=400, extra_args=None, **options):
        """Adds a request whose model would like to say `wish`, and drafts it, and otherwise babbles."""
        params = SamplingParams(max_new_tokens=max_tokens, custom_params=extra_args, **fields_of(constraint), **options)
        params.normalize(self.tokenizer)
        reasons = self.tokenizer.decode(prompt[-1:]) == "<think>"
        known = {"require_reasoning": reasons, "eos_token_ids": {self.stop}, "vocab_size": self.width}
        request = Req(str(next(self._ids)), "", array("q", prompt), params, **known)
        request.tokenizer = self.tokenizer
        request.request_id = request.rid
        self._wishes[request.rid] = wish
        if not self.manager.process_req_with_grammar(request):
            self.waiting.append(request)
        return request

    def text(self, request):
        assert self.reasons[request.rid] == "stop", self.stop_reasons[request.rid]
        tokens = self.outputs[request.rid]
        return self.tokenizer.decode(tokens[:-1])

    def admit(self):
        """Waits for every grammar, so that a run does not depend on how long they take."""
        ready = []
        while self.manager.has_waiting_grammars():
            ready += (batch := self.manager.get_ready_grammar_requests())
            move(batch, self._ready)
        self.waiting += sorted(ready, key=lambda request: int(request.rid))

    def run(self):
        while self.waiting or self.running or self.manager.has_waiting_grammars():
            self.step()

    def run_until_all_have(self, tokens):
        self.step()
        while any(len(request.output_ids) < tokens for request in self.running):
            self.step()

    def retract(self, request):
        self.running.remove(request)
        request.reset_for_retract()
        self.waiting.append(request)

    def abort(self, request):
        request.request_finish(FINISH_ABORT())

    def step(self):
        self.admit()
        if self.waiting:
            batch, self.waiting = self.waiting, []
            self.running += batch
            for request, (token,) in zip(batch, self.sample(batch), strict=True):
                self._commit_prefill(request, token)
        else:
            batch = self.running
            for request, run in zip(batch, self.verify(batch) if self._depth else self.sample(batch), strict=True):
                self._commit_decode(request, run)
        for request in batch:
            self._deliver(request)
        self.running = [request for request in self.running if not request.finished()]

    def sample(self, batch):
        logits = self._logits([self._wanted(request)[:1] for request in batch])
        grammars = [request.grammar for request in batch]
        mask = grammar_mask.build_grammar_mask(grammars if any(grammars) else None, vocab_size=self.width, device="cpu")
        return [[token] for token in self._best(mask, logits)]

    def verify(self, batch):
        trees = [self._tree(request) for request in batch]
        wishes = [self._wanted(r)[d : d + 1] for r, tree in zip(batch, trees, strict=True) for d in tree.depths]
        links = [torch.tensor([getattr(tree, name) for tree in trees]) for name in ("child", "sibling", "tokens")]
        grammars, host_tree = [request.grammar for request in batch], HostVerifyTree.from_host(*links)
        mask = grammar_mask.build_verify_grammar_mask(
            grammars=grammars, tree=host_tree, vocab_size=self.width, device="cpu"
        )
        best = self._best(mask, self._logits(wishes))
        return [self._accepted(tree, best[n * self._nodes : (n + 1) * self._nodes]) for n, tree in enumerate(trees)]

    def _logits(self, wishes):
        logits = torch.from_numpy(self._random.standard_normal((len(wishes), self.width), np.float32))
        logits[:, self.stop] += 3
        for row, wish in enumerate(wishes):
            if wish:
                logits[row, self.stop] = -10  # a wish that is forbidden must not end free reasoning
                logits[row, wish[0]] = 100
        return logits

    def _best(self, mask, logits):
        if mask is not None:
            mask.apply(logits)
        assert logits.isfinite().any(dim=1).all()
        return logits.argmax(dim=1).tolist()

    def _wanted(self, request):
        return self._wishes[request.rid][len(request.output_ids) :]

    def _tree(self, request):
        """Each level has the wish, mostly, among wrong guesses. The next level hangs from it, or from any of those."""
        tree = SimpleNamespace(child=[-1] * self._nodes, sibling=[-1] * self._nodes, tokens=[0], depths=[0])
        wanted, parent = self._wanted(request), 0
        for depth in range(self._depth):
            first = len(tree.tokens)
            guesses = self._random.choice(self.width, self._branches, replace=False).tolist()
            right = self._random.integers(self._branches)
            if depth < len(wanted) and wanted[depth] not in guesses and self._random.random() < 0.8:
                guesses[right] = wanted[depth]
            tree.tokens += guesses
            tree.depths += [depth + 1] * self._branches
            tree.child[parent] = first
            tree.sibling[first : len(tree.tokens) - 1] = range(first + 1, len(tree.tokens))
            parent = first + right
        return tree

    def _accepted(self, tree, best):
        run, node = [], 0
        while node != -1:
            run.append(best[node])
            node = tree.child[node]
            while node != -1 and tree.tokens[node] != run[-1]:
                node = tree.sibling[node]
        self.accepted_drafts += len(run) - 1
        self.rejected_drafts += self._depth - len(run) + 1
        return run

    def _commit_prefill(self, request, token):
        """A prefill looks for the end before the grammar has its token."""
        if request.discard_output_reason is not None:
            request.request_finish(request.discard_output_reason)
            request.update_finish_state(0)
            return
        request.output_ids.append(token)
        request.update_finish_state()
        if request.grammar is not None:
            Results._apply_prefill_grammar(None, req=request, next_token_id=token, advance=True)

    def _commit_decode(self, request, run):
        if request.grammar is not None:
            run, _ = Results._accept_grammar_tokens(None, request, run)
        request.output_ids.extend(run)
        request.update_finish_state(len(run))
        if request.grammar is not None:
            request.grammar.finished = request.finished()

    def _deliver(self, request):
        self.outputs[request.rid] = list(request.output_ids[: request.finished_len])
        if request.finished():
            reason = request.finished_reason.to_json()
            self.reasons[request.rid] = reason["type"].replace("abort", "error")
            self.stop_reasons[request.rid] = "force_closed" if reason.get("force_closed") else reason.get("message")
            self.statuses[request.rid] = reason.get("status_code")
