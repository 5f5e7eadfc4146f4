"""A stream that follows the engine's requests, and replays them on a new one when it breaks."""

import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from .._errors import Error, StepTimeoutError, UnavailableError
from .._grammar import Grammar
from .._results import Step
from .._stream import Stream
from ..v1.receipt_pb2 import ENDING_ABSTAINED, ReceiptOptions
from . import _receipt
from ._budget import Budget
from ._sidecar import Sidecar

# Under vLLM's logger, whose handlers are the ones that print.
log = logging.getLogger("vllm.logitgate")

_Step = TypeVar("_Step", bound=Step)

# The engine does not say when a request ends, so a sequence is released once it has missed this many steps. One that
# comes back, as after preemption, is replayed.
_IDLE_STEPS = 16

_keys = itertools.count()


@dataclass(slots=True, eq=False)
class Constraint:
    """One request's grammar, and all that a sidecar needs to take it up."""

    request_id: str
    grammar: Grammar
    stops: frozenset[int]
    key: int = field(default_factory=_keys.__next__)
    tokens: list[int] = field(default_factory=list)
    """The output so far, without any reasoning."""
    complete_at: int = -1
    """The last number of tokens that the sidecar has called a whole output."""
    failed: bool = False
    reasoning_bans: list[int] | None = None
    """The tokens that would end the reasoning and begin an output that the grammar forbids."""
    budget: Budget | None = None
    max_tokens: int | None = None
    """What reasoning has left of the budget."""
    force_closed: bool = False
    receipt: ReceiptOptions | None = None
    """Set until the receipt has been filed."""

    def start(self, stream: Stream, receipt: ReceiptOptions | None) -> int:
        return stream.start(self.grammar, stop_tokens=self.stops, max_tokens=self.max_tokens, receipt=receipt)

    def spend_on_reasoning(self, budget: Budget, thoughts: int) -> None:
        """A sequence keeps the budget that it began with, so another share takes a new one."""
        if (left := budget.left_after(thoughts)) != self.max_tokens:
            self.key, self.max_tokens, self.reasoning_bans = next(_keys), left, None
            self.force_closed = left == budget.needed


class Link:
    def __init__(self, sidecar: Sidecar, *, has_logits: bool = False) -> None:
        self._sidecar = sidecar
        self._has_logits = has_logits
        self._stream: Stream | None = None
        self._sequences: dict[int, int] = {}
        self._recent: set[int] = set()
        self._steps = 0

    def step(
        self, action: Callable[..., _Step], constraints: list[Constraint], drafts: Sequence[Sequence[int]] | None
    ) -> _Step | None:
        """Calls a method of Stream with a row for each constraint, and marks those that fail. It never raises."""
        try:
            result = self._step_or_replay(action, constraints, drafts)
        except Exception as error:
            log.error("logitgate fails %d requests: %s", len(constraints), error, exc_info=not isinstance(error, Error))
            for constraint in constraints:
                constraint.failed = True
            return None
        for row, cause in result.errors.items():
            log.error("logitgate fails request %s: %s", constraints[row].request_id, cause)
            constraints[row].failed = True
        return result

    def file_receipt(self, constraint: Constraint) -> bool:
        """Has the sidecar keep an ended request's receipt, if it wants one. Returns False if it may have abstained."""
        options, constraint.receipt = constraint.receipt, None
        if options is None or self._stream is None:
            return True
        try:
            sequence = constraint.start(self._stream, options)
            try:
                return self._stream.receipt(sequence, tokens=constraint.tokens).ending != ENDING_ABSTAINED
            finally:
                self._stream.release(sequence)
                self._stream.masks([])  # now, before the client hears of the end
        except (Error, ValueError) as error:
            log.error("logitgate has no receipt for request %s: %s", constraint.request_id, error)
            return not options.abstain

    def tick(self) -> None:
        """Counts a step of the engine."""
        self._steps += 1
        if self._steps % _IDLE_STEPS == 0 and self._stream is not None:
            idle = [key for key, sequence in self._sequences.items() if sequence not in self._recent]
            self._stream.release(*map(self._sequences.pop, idle))
            self._recent.clear()

    def _step_or_replay(
        self,
        action: Callable[..., _Step],
        constraints: list[Constraint],
        drafts: Sequence[Sequence[int]] | None,
    ) -> _Step:
        if self._stream is not None and not self._stream.closed:
            try:
                return self._send(self._stream, action, constraints, drafts)
            except StepTimeoutError:
                self._sidecar.mark_down()
                raise
            except UnavailableError as error:
                log.warning("logitgate reconnects: %s", error)
        self._stream = self._sidecar.call(lambda client: client.stream(timeout=self._sidecar.settings.timeout))
        self._sequences.clear()
        return self._send(self._stream, action, constraints, drafts)

    def _send(
        self,
        stream: Stream,
        action: Callable[..., _Step],
        constraints: list[Constraint],
        drafts: Sequence[Sequence[int]] | None,
    ) -> _Step:
        known = self._sequences
        sequences = [known.get(c.key) or self._start(stream, c) for c in constraints]
        self._recent.update(sequences)
        lengths = stream._sequences.lengths_of(sequences)
        tokens = [constraint.tokens[length:] for constraint, length in zip(constraints, lengths, strict=True)]
        return action(stream, sequences, tokens=tokens, drafts=drafts)

    def _start(self, stream: Stream, constraint: Constraint) -> int:
        receipt = _receipt.for_worker(constraint.receipt) if self._has_logits and constraint.receipt else None
        sequence = self._sequences[constraint.key] = constraint.start(stream, receipt)
        return sequence
