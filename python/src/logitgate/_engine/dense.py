"""Plans as dense bitmasks, for an engine's own kernel where our table cannot be on the model's device."""

import numpy as np
import numpy.typing as npt

from .._slots import SlotTable
from ..v1 import logitgate_pb2 as pb
from .plan import Plan
from .table import BAN, ONLY, POSITION, REQUEST, SLOT, Ints


class DenseMasks:
    """It lives in the scheduler's process, and so sees every plan."""

    def __init__(self, vocabulary_size: int, slots: int, positions: int, width: int) -> None:
        self._table = SlotTable(vocabulary_size, slots)
        self._table.reserve(slots)
        self._words = (width + 31) // 32
        # A few tokenizers have more tokens than their models have logits.
        self._bitmask = np.zeros((positions, max(self._words, self._table.words)), np.int32)

    def fill(self, plan: Plan, bounds: npt.NDArray[np.intp]) -> Ints:
        for updates in plan.updates:
            self.update(updates)
        return self.expand(plan.rows, bounds)

    def update(self, updates: pb.SlotUpdates) -> None:
        self._table.apply(updates)

    def expand(self, rows: Ints, bounds: npt.NDArray[np.intp]) -> Ints:
        """Returns a bitmask, valid until the next, in which request r has the rows from bounds[r] to bounds[r + 1]."""
        if bounds[-1] > len(self._bitmask):
            self._bitmask = np.zeros((bounds[-1], self._bitmask.shape[1]), np.int32)
        out = self._bitmask[: bounds[-1]]
        targets = bounds[rows[:, REQUEST]] + rows[:, POSITION]
        has_mask = rows[:, SLOT] >= 0
        slots = np.full(len(out), -1, np.intp)
        slots[targets[has_mask]] = rows[has_mask, SLOT]
        self._table.gather(np.maximum(slots, 0), out)
        out[slots < 0] = -1

        words = out.view(np.uint32)
        for target, (slot, token) in zip(targets[~has_mask].tolist(), rows[~has_mask, SLOT:].tolist(), strict=True):
            bit = np.uint32(1 << token % 32)
            if slot == ONLY:
                words[target] = 0
                words[target, token // 32] = bit
            elif slot == BAN:
                words[target, token // 32] &= ~bit
        return np.ascontiguousarray(out[:, : self._words])
