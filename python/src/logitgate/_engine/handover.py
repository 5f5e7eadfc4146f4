"""The worker's side of `sidecar` mode, in which the sidecar masks a copy of the logits."""

from typing import Any, NamedTuple

import numpy as np

from .. import _buffer
from .._buffer import LogitsBuffer
from .._transport import StepCall
from ..v1 import logitgate_pb2 as pb
from .constraint import Constraint, Window
from .link import Link
from .plan import rows_without_masks
from .replica import order_of, renumbered
from .sidecar import Sidecar
from .table import ONLY


class Batch(NamedTuple):
    """What travels to the worker in place of masks."""

    constraints: list[Constraint]
    windows: list[Window]
    alarm: int


class Handover:
    """`positions` is the most rows of logits in a step, and `device` is "cpu" or a GPU such as "cuda:0"."""

    def __init__(self, sidecar: Sidecar, positions: int, width: int, device: str) -> None:
        self._sidecar = sidecar
        self._shape = (positions, width)
        self._device = device
        self._dtype = "float32"
        self._exchange: LogitsBuffer | None = None
        self._logits: Any = None
        self._link = Link(sidecar, positions, keeps_receipts=True, on_connect=self._register)

    def mask(self, batch: Batch, request_ids: list[str], logits: Any, bounds: Any) -> None:
        """Masks the logits of a worker's batch, in which request r has the rows from bounds[r] to bounds[r + 1]."""
        starts = bounds.tolist()
        order = order_of([constraint.request_id for constraint in batch.constraints], request_ids)
        spans = [range(starts[number], starts[number + 1]) if number >= 0 else range(0) for number in order.tolist()]
        self._link.tick()
        self._link.updates.clear()
        self._mask_answers(batch, spans, logits)

        # A request that has just failed gets the alarm, and reasoning needs no sidecar.
        for request, position, slot, token in renumbered(rows_without_masks(*batch), order).tolist():
            if request >= 0 and (row := starts[request] + position) < starts[request + 1]:
                if slot == ONLY:
                    logits[row] = -np.inf
                logits[row, token] = 0 if slot == ONLY else -np.inf

    def _mask_answers(self, batch: Batch, spans: list[range], logits: Any) -> None:
        constraints, drafts, rows, reasoning_rows = [], [], [], []
        for constraint, window, span in zip(batch.constraints, batch.windows, spans, strict=True):
            # The engine may have dropped drafts.
            if window.answers and window.free < len(span) and not constraint.failure:
                own = span[window.origin :][: 1 + len(window.drafts)]
                constraints.append(constraint)
                drafts.append(window.drafts[: len(own) - 1])
                rows += own
                reasoning_rows += span[window.origin : window.free]
        if not constraints:
            return

        self._logits, self._reasoning_rows = logits, reasoning_rows
        if (dtype := _buffer.dtype_of(logits)) != self._dtype:
            self._dtype = dtype
            self._link.close()
        if self._exchange is not None and self._exchange.dtype == dtype:
            self._copy_in(self._exchange)
        action = {"action": pb.ACTION_MASK, "buffer": 1, "buffer_rows": rows}
        if self._link.step(constraints, drafts, action) is not None and self._exchange is not None:
            copy = self._exchange.torch()[: len(logits)]
            copy[reasoning_rows] = logits[reasoning_rows]
            logits.copy_(copy)
        self._logits = None

    def _copy_in(self, exchange: LogitsBuffer) -> None:
        copy = exchange.torch()[: len(self._logits)]
        copy.copy_(self._logits)
        # A receipt must not take these for the model's wishes.
        copy[self._reasoning_rows] = -np.inf
        _buffer.synchronize(copy)

    def _register(self, call: StepCall) -> None:
        """Gives a new stream a new buffer, since a late write of the last stream may still reach the old one."""
        if self._exchange is not None:
            _buffer.quarantine(self._exchange)
        self._exchange = LogitsBuffer(1, *self._shape, self._dtype, self._device)
        folder = self._sidecar.call(lambda client: client._info.shared_folder)
        self._exchange._share(folder, lambda buffer: call.exchange(pb.StepRequest(register_buffers=[buffer])))
        self._copy_in(self._exchange)
