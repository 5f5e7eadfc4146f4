"""The client's copy of the masks that the sidecar has sent."""

import numpy as np
import numpy.typing as npt

from .v1 import logitgate_pb2 as pb

# Spare slots keep masks that will come back, so that the sidecar need not send them again.
_MIN_SLOTS = 1024
_SLOTS_PER_POSITION = 4


class SlotTable:
    def __init__(self, vocabulary_size: int, max_slots: int) -> None:
        self.words = (vocabulary_size + 31) // 32
        self.version = 0
        """Counts the responses applied, each of which may reassign any slot."""
        self._max_slots = max_slots
        self._masks = np.zeros((0, self.words), np.int32)

    def reserve(self, positions: int) -> int:
        """Makes room for a step, and returns the number of slots."""
        wanted = min(max(_MIN_SLOTS, _SLOTS_PER_POSITION * positions), self._max_slots)
        if wanted > len(self._masks):
            self._resize(min(max(wanted, 2 * len(self._masks)), self._max_slots), self._masks.shape[1])
        return len(self._masks)

    def apply(self, updates: pb.SlotUpdates) -> None:
        self.version += 1
        masks = self._masks
        if updates.dense_slots:
            dense = np.frombuffer(updates.dense_words, "<i4").reshape(-1, self.words)
            masks[updates.dense_slots, : self.words] = dense
        if updates.copy_slots:
            masks[updates.copy_slots] = masks[updates.copy_sources]
        if updates.clear_slots:
            masks[updates.clear_slots] = 0
        if patches := updates.patch_words:
            offsets = np.frombuffer(updates.patch_offsets, "<u4").astype(np.intp)
            if padding := masks.shape[1] - self.words:
                offsets += offsets // self.words * padding
            masks.reshape(-1)[offsets] = np.frombuffer(patches, "<i4")

    def gather(self, slots: npt.NDArray[np.intp], out: npt.NDArray[np.int32]) -> None:
        # Rows as wide as the caller's make this one pass, padding included. Any mode but "raise" spares a copy.
        if out.shape[1] != self._masks.shape[1]:
            self._resize(len(self._masks), out.shape[1])
        self._masks.take(slots, axis=0, out=out, mode="clip")

    def has(self, slots: npt.NDArray[np.intp], tokens: npt.NDArray[np.int64]) -> npt.NDArray[np.bool_]:
        inside = (tokens >= 0) & (tokens < 32 * self.words)
        words = self._masks[slots, np.where(inside, tokens // 32, 0)]
        return np.asarray(inside & (words >> tokens % 32 & 1 == 1))

    def _resize(self, slots: int, width: int) -> None:
        masks = np.zeros((slots, width), np.int32)
        masks[: len(self._masks), : self.words] = self._masks[:, : self.words]
        self._masks = masks
