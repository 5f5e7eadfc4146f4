"""The engine's process: the hooks in vLLM's scheduler and its manager of structured outputs."""

from concurrent.futures import Future
from typing import Any

from .. import _tracing
from .._engine.budget import FORCE_CLOSED, Budget, needed_tokens
from .._engine.constraint import PLAIN, Constraint, Failure, Window
from .._engine.dense import DenseMasks
from .._engine.first_mask import prepare
from .._engine.handover import Batch
from .._engine.plan import choose_alarm, slot_count
from .._engine.planner import Planner
from .._engine.sidecar import Settings, Sidecar, log, log_failure, log_notes, warn_once
from .._grammar import Grammar as CompiledGrammar
from .._width import check_logits_width
from . import _selftest, _speculation, _worker
from ._grammar import Backend, Grammar
from ._patch import VLLM
from ._request import caller_id_in_engine, compile_spec, options_of
from ._rows import Drafts, Rows
from ._vocabulary import vocabulary_of
from ._worker import Path, Payload, ReportingOutput


class _State:
    """What the plugin keeps on the manager. Making it checks that the engine and the sidecar fit."""

    def __init__(self, manager: Any) -> None:
        config = manager.vllm_config
        self.sidecar = Sidecar(Settings.from_environment(), vocabulary_of(config.model_config))
        client, tokenizer = self.sidecar.client(), manager.tokenizer
        self.width = config.model_config.get_vocab_size()
        check_logits_width(self.width, client._info)
        self.stops = frozenset(client.info.stop_tokens)
        self.rows = Rows(manager, type(manager).grammar_bitmask.logitgate_original)
        self.most_drafts: int = config.num_speculative_tokens if _speculation.proposes(config) else 0
        """For one request in one pass, or 0 if the sidecar proposes none."""
        self.is_waiting = False
        """Whether async scheduling is held back, so that the next pass can have drafts."""
        self._slots = slot_count(_worker.positions(config, client), client._info.limits)
        self._bitmask_rows = config.scheduler_config.max_num_seqs * (1 + config.num_speculative_tokens)
        self._vocabulary_size = client.info.vocabulary_size
        self._alarm = choose_alarm(tokenizer.all_special_ids, self.stops | {tokenizer.eos_token_id}, self.width)
        self.use(Path("dense", "the self-test is running"))

    def use(self, path: Path) -> None:
        """Begins afresh, with a planner whose masks will take this path."""
        self.path = path
        self.planner = Planner(self.sidecar, self._slots, self._alarm, measures=path.kind == "resident")
        self.dense = None
        if path.kind == "dense":
            self.dense = DenseMasks(self._vocabulary_size, self._slots, self._bitmask_rows, self.width)


def init(original: Any, self: Any, vllm_config: Any, *args: Any, **kwargs: Any) -> None:
    original(self, vllm_config, *args, **kwargs)
    self.logitgate = state = _State(self)
    self.backend = Backend(state.width)
    state.sidecar.wait_until_warm()
    _selftest.run(self)
    state.planner.close()
    state.use(_worker.path_of(vllm_config))

    if not VLLM.is_tested():
        log.info("logitgate has not been tested with vLLM %s, which passes its self-test", VLLM.version)
    log.info("logitgate serves constrained requests from %s, with %s", state.sidecar.settings.address, state.path)
    if state.most_drafts:
        log.info("logitgate proposes up to %d drafts for each constrained request", state.most_drafts)


def grammar_init(original: Any, self: Any, request: Any) -> None:
    """vLLM's own way to compile would not pass on the request's options."""
    if request.structured_output_request is None:
        return
    future: Future[Grammar] = self.executor.submit(_grammar, self, request)
    if not self._use_async_grammar_compilation:
        future.result()
    request.structured_output_request.grammar = future


def _grammar(manager: Any, request: Any) -> Grammar:
    """A request that fails here ends at its first token. If this raised, vLLM would report an outage as a 400."""
    try:
        with _tracing.about(caller_id_in_engine(request.request_id), request.trace_headers):
            constraint = _constraint(manager, request)
    except Exception as error:
        log_failure(request.request_id, error)
        constraint = Constraint(request.request_id, None, failure=Failure.of(error))
    return Grammar(constraint, manager.logitgate.planner)


def _constraint(manager: Any, request: Any) -> Constraint:
    state: _State = manager.logitgate
    params, config = request.sampling_params, manager.vllm_config
    given = options_of(params, config.structured_outputs_config)
    receipt = given.receipt
    if receipt is not None and (obstacle := _obstacle_to_receipts(state.path, config)):
        if given.needs_receipt:
            raise ValueError(obstacle)
        warn_once(f"logitgate serves requests without their optional receipts: {obstacle}")
        receipt = None
    grammar = compile_spec(state.sidecar, params.structured_outputs, given)
    log_notes(grammar)

    if not state.stops <= params.all_stop_token_ids:  # such as the end of a turn that only the chat template shows
        params.update_from_generation_config({"eos_token_id": sorted(state.stops)}, params.eos_token_id)
        params.__post_init__()  # as when they come from the API process, which renews what vLLM derives from them
    stops = frozenset(stop for stop in state.stops | params.all_stop_token_ids if 0 <= stop < state.width)
    budget = _budget(manager, request, grammar, stops, given.drops_space) if given.budget else None
    if budget is None:  # finding a budget has made the first mask
        prepare(state.sidecar, grammar, given.drops_space)
    limit = budget.limit if budget else None
    return Constraint(
        request.request_id,
        grammar,
        stops,
        drops_space=given.drops_space,
        budget=budget,
        max_tokens=limit,
        receipt=receipt,
    )


def _obstacle_to_receipts(path: Path, config: Any) -> str | None:
    if path.kind == "dense":
        return f"receipts need our masks in the worker, and this engine has {path}"
    if getattr(config.parallel_config, "enable_batch_sharded_sampling", False):
        return "receipts cannot be had with --enable-batch-sharded-sampling, under which one worker reports"
    return None


def _budget(manager: Any, request: Any, grammar: CompiledGrammar, stops: frozenset[int], drops_space: bool) -> Budget:
    limit = min(request.max_tokens, manager.vllm_config.model_config.max_model_len - request.num_prompt_tokens)
    needed = needed_tokens(manager.logitgate.sidecar, grammar, stops, drops_space)
    if limit < needed:
        raise ValueError(f"there is room for {limit} tokens, and the shortest output known takes {needed}")
    return Budget(limit, needed, manager.logitgate.rows.end_marker(request))


def grammar_bitmask(
    original: Any,
    self: Any,
    requests: dict[str, Any],
    structured_output_request_ids: list[str],
    scheduled_spec_decode_tokens: Drafts,
) -> Any:
    request_ids, drafts = structured_output_request_ids, scheduled_spec_decode_tokens
    if not request_ids:
        return None
    state: _State = self.logitgate
    scheduled = [requests[request_id] for request_id in request_ids]
    # The field behind `grammar`, whose property costs two calls a row. A scheduled request has its grammar.
    constraints = [request.structured_output_request._grammar.constraint for request in scheduled]
    windows = state.rows.windows(scheduled, drafts)
    if windows is not None and self.reasoner_cls is not None:
        for n, constraint in enumerate(constraints):
            if constraint.budget is not None:
                windows[n] = _within_budget(constraint, constraint.budget, windows[n], scheduled[n].num_output_tokens)

    plan = state.planner.plan(constraints, windows)
    if state.dense is not None:
        return state.dense.fill(plan, state.rows.layout.bounds(request_ids, drafts))
    height = state.rows.layout.height(request_ids, drafts)
    if state.path.kind == "resident":
        return Payload(plan, height)
    return Payload(Batch(constraints, windows or [PLAIN] * len(constraints), plan.alarm), height)


def _within_budget(constraint: Constraint, budget: Budget, window: Window, length: int) -> Window:
    """Charges the reasoning to the budget, and ends it while there is still room for the answer."""
    constraint.spend_on_reasoning(budget, length - len(constraint.tokens) + window.origin)
    deadline = budget.deadline(length)
    if budget.reasoning_end is not None and 0 <= deadline < window.free:
        return window._replace(last_thought=(deadline, budget.reasoning_end))
    return window


def accept_tokens(original: Any, self: Any, request: Any, new_token_ids: list[int]) -> bool:
    structured = request.structured_output_request
    if structured is None:
        return True
    constraint = structured._grammar.constraint
    before = len(constraint.tokens)
    rows = self.logitgate.rows
    if rows.has_shortcut and (self.reasoner_cls is None or structured.reasoning_ended):
        constraint.tokens += new_token_ids
    else:
        original(self, request, new_token_ids)
        thoughts = new_token_ids[: len(new_token_ids) - len(constraint.tokens) + before]
        if thoughts and structured.reasoning_ended and rows.is_withheld(request, thoughts[-1]):
            constraint.tokens.insert(0, thoughts[-1])
    self.logitgate.planner.judge(constraint, len(constraint.tokens) - before)

    if constraint.failure:
        request.stop_reason = constraint.failure.spelled()
        new_token_ids.clear()  # the scheduler would send this very list to the client
        return False
    if constraint.force_closed and constraint.tokens[-1:] and constraint.tokens[-1] in constraint.stops:
        request.stop_reason = FORCE_CLOSED
    return True


def update_from_output(original: Any, self: Any, scheduler_output: Any, model_runner_output: Any) -> Any:
    if isinstance(model_runner_output, ReportingOutput):
        planner = self.structured_output_manager.logitgate.planner
        planner.record(model_runner_output.report, lambda request_id: _constraint_of(self.requests.get(request_id)))
    return original(self, scheduler_output, model_runner_output)


def free_request(original: Any, self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    """The receipt is filed before the client hears of the end."""
    if (constraint := _constraint_of(request)) is not None:
        self.structured_output_manager.logitgate.planner.end(constraint)
    return original(self, request, *args, **kwargs)


def _constraint_of(request: Any) -> Constraint | None:
    structured = request and request.structured_output_request
    grammar = structured and structured.grammar
    return grammar.constraint if isinstance(grammar, Grammar) else None
