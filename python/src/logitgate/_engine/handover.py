"""The worker's side of `sidecar` mode, in which the sidecar masks a copy of the logits.

A step copies a run of rows to the exchange buffer, waits for the device, has the sidecar mask the rows that need it,
and copies the run back. Unconstrained rows in the run make the trip too, since the host may learn which they are only
from that wait. Logits that do not fit the buffer go in parts, with a wait for each.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _buffer
from .._errors import DeviceError
from .._spec import Regex
from .._transport import StepCall
from ..v1 import logitgate_pb2 as pb
from .constraint import Constraint, Window
from .exchange import BUFFER_ID, Exchange
from .link import Link
from .plan import rows_without_masks
from .replica import order_of, renumbered
from .sidecar import Sidecar
from .table import ONLY, POSITION, REQUEST, SLOT, TOKEN, Ints


class Batch(NamedTuple):
    """What travels to the worker in place of masks."""

    constraints: list[Constraint]
    windows: list[Window]
    alarm: int


class _Answer(NamedTuple):
    """One request's share of the sidecar's step."""

    constraint: Constraint
    drafts: Sequence[int]
    rows: range
    """The row of the logits for each of its positions."""
    reasoning: int
    """How many of the first are still reasoning. The sidecar must step over them, and they must stay free."""


class _Part(NamedTuple):
    """The answers that go through the buffer together, and the rows of the logits that it then holds."""

    answers: list[_Answer]
    rows: range


class Handover:
    """`positions` is the most rows of logits in a step, and `device` is "cpu" or a GPU such as "cuda:0".

    It takes its memory at once, and raises DeviceError unless the sidecar can mask logits there.
    """

    def __init__(self, sidecar: Sidecar, positions: int, width: int, device: str) -> None:
        self._exchange = Exchange(sidecar, positions, width, device)
        self._link = Link(sidecar, positions, keeps_receipts=True, on_connect=self._register)
        self._pending: tuple[Any, _Part] | None = None
        """The logits and the part of the step in progress."""
        self._try_buffer(sidecar, device)

    def mask(self, batch: Batch, request_ids: list[str], logits: Any, bounds: Any) -> None:
        """Masks the logits of a worker's batch, in which request r has the rows from bounds[r] to bounds[r + 1]."""
        self._link.tick()
        self._link.updates.clear()
        self._exchange.fit(logits)

        # Reading bounds from a GPU waits for it, so the copy goes first and shares that wait.
        copied = range(0)
        view = self._exchange.view()
        if view is not None and _buffer.device_of(bounds) != "cpu" and any(w.answers for w in batch.windows):
            copied = range(min(len(logits), len(view)))
            view[: len(copied)].copy_(logits[: len(copied)])
        starts = bounds.tolist()

        order = order_of([constraint.request_id for constraint in batch.constraints], request_ids)
        for part in _parts(_answers(batch, order, starts), copied, self._exchange.capacity):
            self._mask_part(logits, part, copied=part.rows is copied)
        # A request that has just failed gets the alarm, and reasoning needs no sidecar.
        _mask_by_token(logits, renumbered(rows_without_masks(*batch), order), np.array(starts))

    def _mask_part(self, logits: Any, part: _Part, *, copied: bool) -> None:
        if self._exchange.view() is not None:
            self._fill(logits, part, copied=copied)
        first = part.rows.start
        rows = [row - first for answer in part.answers for row in answer.rows]
        self._pending = (logits, part)
        self._step([answer.constraint for answer in part.answers], [answer.drafts for answer in part.answers], rows)
        self._pending = None
        for run in _masked_runs(part.answers):
            logits[run.start : run.stop].copy_(self._exchange.view()[run.start - first : run.stop - first])

    def _step(self, constraints: list[Constraint], drafts: list[Sequence[int]], rows: list[int]) -> None:
        self._link.step(constraints, drafts, {"action": pb.ACTION_MASK, "buffer": BUFFER_ID, "buffer_rows": rows})

    def _fill(self, logits: Any, part: _Part, *, copied: bool) -> None:
        """Makes the buffer ready for the sidecar."""
        view, first = self._exchange.view(), part.rows.start
        if not copied:
            view[: len(part.rows)].copy_(logits[first : part.rows.stop])
        # A receipt must not take the logits of reasoning for what the model wanted in its answer.
        hidden = [answer for answer in part.answers if answer.reasoning and answer.constraint.receipt is not None]
        for answer in hidden:
            view[answer.rows.start - first :][: answer.reasoning].fill_(-np.inf)
        if hidden or not copied:
            _buffer.synchronize(view)

    def _register(self, call: StepCall) -> None:
        """A step that is sent again needs its logits again, since the last stream may have masked some."""
        self._exchange.register(call)
        if self._pending is not None:
            self._fill(*self._pending, copied=False)

    def _try_buffer(self, sidecar: Sidecar, device: str) -> None:
        """Masks a row, so that a buffer that the sidecar cannot reach stops start-up, and not the first request."""
        trial = Constraint("start-up", sidecar.call(lambda client: client.compile(Regex("[0-9]"))))
        self._link.step([trial])
        if not trial.failure:
            row = self._exchange.view()[0]
            row.zero_()
            _buffer.synchronize(row)
            self._step([trial], [()], [0])
        if trial.failure:
            raise DeviceError(f"the sidecar cannot mask logits on {device}: {trial.failure.message}")
        if row.min().item() != -np.inf or row.max().item() != 0:
            raise DeviceError(f"the sidecar's writes to logits on {device} do not show in this process")


def _answers(batch: Batch, order: Ints, starts: list[int]) -> list[_Answer]:
    """Returns the requests that need the sidecar, in the order of their rows."""
    answers = []
    for constraint, window, number in zip(batch.constraints, batch.windows, order.tolist(), strict=True):
        span = range(starts[number], starts[number + 1]) if number >= 0 else range(0)
        # The engine may have dropped drafts.
        if window.answers and window.free < len(span) and not constraint.failure:
            rows = span[window.origin :][: 1 + len(window.drafts)]
            reasoning = max(window.free - window.origin, 0)
            answers.append(_Answer(constraint, window.drafts[: len(rows) - 1], rows, reasoning))
    return sorted(answers, key=lambda answer: answer.rows.start)


def _parts(answers: list[_Answer], copied: range, capacity: int) -> Iterator[_Part]:
    """Groups the answers by what the buffer can hold, beginning with those whose rows it has already."""
    taken = [answer for answer in answers if answer.rows.stop <= copied.stop]
    if taken:
        yield _Part(taken, copied)
    while answers := answers[len(taken) :]:
        first = answers[0].rows.start
        taken = answers[:1] + [answer for answer in answers[1:] if answer.rows.stop <= first + capacity]
        yield _Part(taken, range(first, taken[-1].rows.stop))


def _masked_runs(answers: list[_Answer]) -> list[range]:
    """Returns the rows to copy back. A run ends only where the buffer has rows of reasoning, or of a failure."""
    runs: list[range] = []
    unbroken = False
    for answer in answers:
        if answer.constraint.failure:
            unbroken = False
        elif unbroken and not answer.reasoning:
            runs[-1] = range(runs[-1].start, answer.rows.stop)
        else:
            runs.append(answer.rows[answer.reasoning :])
            unbroken = True
    return runs


def _mask_by_token(logits: Any, lines: Ints, starts: Ints) -> None:
    """Applies lines that have the slot ONLY or BAN."""
    lines = lines[lines[:, REQUEST] >= 0]
    rows = starts[lines[:, REQUEST]] + lines[:, POSITION]
    present = rows < starts[lines[:, REQUEST] + 1]
    rows, lines = rows[present].astype(np.int64), lines[present]
    if not len(lines):
        return
    only = lines[:, SLOT] == ONLY
    if only.any():
        logits.index_fill_(0, _buffer.upload(rows[only], logits), -np.inf)
    places = _buffer.upload(np.stack([rows, lines[:, TOKEN]]), logits)
    values = _buffer.upload(np.where(only, 0, -np.inf).astype(np.float32), logits)
    logits.index_put_((places[0], places[1]), values.to(logits.dtype))
