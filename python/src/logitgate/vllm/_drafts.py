"""The engine's process, when the drafts are ours: each request gets its proposal just before it is scheduled.

Async scheduling begins a pass before the last one's tokens are known, when there is nothing to propose from. So while
proposals pay, the engine waits for those tokens first. At other times its passes overlap as usual, and have no drafts.
"""

from typing import Any

from .._engine.constraint import Constraint
from .._engine.proposals import LARGEST_BATCH, Wanted, drafts_per_request, least_chance, worth_waiting


def schedule(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    state = self.structured_output_manager.logitgate
    if state.most_drafts:
        for request in self.running:
            request.spec_token_ids = []  # async scheduling has reserved room for drafts from the worker
        if count := drafts_per_request(state.most_drafts, len(self.running)):
            _propose(self, count)
    return original(self, *args, **kwargs)


def _propose(scheduler: Any, count: int) -> None:
    manager = scheduler.structured_output_manager
    requests = [request for request in _answering(scheduler) if not request.num_output_placeholders]
    if not requests:
        return
    constraints = list(map(_constraint, requests))
    if manager.reasoner_cls is not None:
        for request, constraint in zip(requests, constraints, strict=True):
            if constraint.budget is not None:
                constraint.spend_on_reasoning(constraint.budget, request.num_output_tokens - len(constraint.tokens))

    on_cpu = manager.vllm_config.device_config.device_type == "cpu"
    wanted = Wanted(
        count, least_chance(len(scheduler.running), on_cpu=on_cpu), [request.all_token_ids for request in requests]
    )
    for request, drafts in zip(requests, manager.logitgate.planner.propose(constraints, wanted), strict=True):
        request.spec_token_ids = list(drafts)


def _answering(scheduler: Any) -> list[Any]:
    """Returns the constrained requests that are past their prompts and any reasoning, and have not failed."""
    reasons = scheduler.structured_output_manager.reasoner_cls is not None
    requests = []
    for request in scheduler.running:
        structured = request.structured_output_request
        if structured is None or request.is_prefill_chunk or _constraint(request).failure:
            continue
        if not reasons or structured.reasoning_ended:
            requests.append(request)
    return requests


def _constraint(request: Any) -> Constraint:
    constraint: Constraint = request.structured_output_request.grammar.constraint
    return constraint


def ignore_the_workers_drafts(original: Any, self: Any, draft_token_ids: Any, *args: Any, **kwargs: Any) -> None:
    if not self.structured_output_manager.logitgate.most_drafts:
        original(self, draft_token_ids, *args, **kwargs)


def step_with_batch_queue(original: Any, self: Any) -> tuple[Any, bool]:
    if _should_wait(self):
        return _wait(original, self), False
    outputs, executed = original(self)
    # In the same step, since the engine takes a step without a pass for idleness: it sleeps, or runs a dummy pass.
    if outputs is None and _should_wait(self):
        outputs = _wait(original, self)
    return outputs, executed


def _should_wait(core: Any) -> bool:
    scheduler = core.scheduler
    if not core.batch_queue or not scheduler.structured_output_manager.logitgate.most_drafts:
        return False
    batch = len(scheduler.running)
    return batch <= LARGEST_BATCH and worth_waiting(map(_constraint, _answering(scheduler)), batch)


def _wait(step: Any, core: Any) -> Any:
    """Returns the outputs of the oldest pass, and begins no other."""
    state = core.scheduler.structured_output_manager.logitgate
    state.is_waiting = True
    try:
        outputs, _ = step(core)
    finally:
        state.is_waiting = False
    return outputs


def should_schedule(original: Any, self: Any) -> bool:
    return not self.structured_output_manager.logitgate.is_waiting and bool(original(self))
