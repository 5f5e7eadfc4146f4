"""The table of masks in host memory. It serves a model on a CPU, and is the reference for the other devices."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from .._slots import SlotTable
from ..v1 import logitgate_pb2 as pb
from .table import BAN, MAX_RANKED, MEASURE, MEASURED, NOT_FINITE, ONLY, Ints, Measures

_BFLOAT16_MINUS_INFINITY = np.int16(-128)


class HostTable:
    """A `Table`. Logits are a PyTorch tensor or a NumPy array, in which int16 stands for the bits of bfloat16."""

    def __init__(self, vocabulary_size: int, slots: int) -> None:
        self._vocabulary_size = vocabulary_size
        self._slots = SlotTable(vocabulary_size, slots)
        self._slot_count = self._slots.reserve(slots)
        self._words = np.empty((1, self._slots.words), np.int32)

    def update(self, updates: pb.SlotUpdates) -> None:
        self._slots.apply(updates)

    def mask(self, logits: Any, bounds: Any, rows: Ints) -> None:
        matrix = as_numpy(logits)
        blocked = _BFLOAT16_MINUS_INFINITY if matrix.dtype == np.int16 else matrix.dtype.type(-np.inf)
        for _, row, (slot, token) in _placed(matrix, bounds, rows):
            if slot == BAN:
                if 0 <= token < len(row):
                    row[token] = blocked
            elif slot == ONLY:
                np.copyto(row, blocked, where=np.arange(len(row)) != token)
            else:
                np.copyto(row, blocked, where=~self.allowed(slot, len(row)))

    def measure(self, logits: Any, bounds: Any, probes: Ints) -> Callable[[], Measures]:
        measures = np.zeros(len(probes), MEASURE)
        for number, row, (slot, value_slot, rank) in _placed(as_numpy(logits), bounds, probes):
            values = _widened(row[: self._vocabulary_size])
            allowed = self.allowed(slot, len(values))
            _measure(measures[number], values, allowed, self.allowed(value_slot, len(values)) & ~allowed, bool(rank))
        return lambda: measures

    def allowed(self, slot: int, width: int) -> npt.NDArray[np.bool_]:
        """Returns a flag for each of so many tokens."""
        if not 0 <= slot < self._slot_count:
            return np.zeros(width, bool)
        self._slots.gather(np.array([slot], np.intp), self._words)
        return np.unpackbits(self._words.view(np.uint8), count=width, bitorder="little").view(bool)


def as_numpy(logits: Any) -> npt.NDArray[Any]:
    """Returns a view of logits on the CPU."""
    if isinstance(logits, np.ndarray):
        return logits
    import torch

    matrix: npt.NDArray[Any] = (logits.view(torch.int16) if logits.dtype == torch.bfloat16 else logits).detach().numpy()
    return matrix


def _placed(matrix: npt.NDArray[Any], bounds: Any, lines: Ints) -> Iterator[tuple[int, npt.NDArray[Any], list[int]]]:
    """Yields the number of each line that has a row of logits, that row, and the line's other columns."""
    starts = bounds.tolist()
    for number, (request, position, *rest) in enumerate(lines.tolist()):
        if 0 <= request < len(starts) - 1 and position >= 0:
            row = starts[request] + position
            if 0 <= row < min(starts[request + 1], len(matrix)):
                yield number, matrix[row], rest


def _widened(row: npt.NDArray[Any]) -> npt.NDArray[np.float64]:
    if row.dtype == np.int16:
        row = (row.astype(np.int32) << 16).view(np.float32)
    return row.astype(np.float64)


def _measure(
    out: np.void,
    logits: npt.NDArray[np.float64],
    allowed: npt.NDArray[np.bool_],
    values: npt.NDArray[np.bool_],
    rank: bool,
) -> None:
    top = logits.max()
    if not top < np.inf:
        out["status"] = NOT_FINITE
        return
    possible = logits > -np.inf
    candidates = np.flatnonzero(allowed & possible)
    if len(candidates) == 0:
        return
    out["status"] = MEASURED
    shares = np.exp(logits - top)
    shares /= shares.sum()
    for name, blocked in (("structure", ~allowed & ~values), ("value", values)):
        tokens = np.flatnonzero(blocked & possible)
        best = tokens[logits[tokens].argmax()] if len(tokens) else -1
        out[name] = (shares[tokens].sum(), best, shares[best] if len(tokens) else 0)
    if rank:
        scores = logits[candidates] - logits[candidates].max()
        order = np.argsort(-scores, kind="stable")[:MAX_RANKED]
        out["ranked"] = len(order)
        out["tokens"][: len(order)] = candidates[order]
        out["logprobs"][: len(order)] = scores[order] - np.log(np.exp(scores).sum())
