"""The client's copy of the masks that the sidecar has sent."""

import numpy as np
import numpy.typing as npt

from .v1 import logitgate_pb2 as pb

# Spare slots keep masks that will come back, so that the sidecar need not send them again.
_MIN_SLOTS = 1024
_SLOTS_PER_POSITION = 4

_WORD = np.dtype("<i4")
_OFFSET = np.dtype("<u4")


class SlotTable:
    def __init__(self, vocabulary_size: int, max_slots: int) -> None:
        self.words = (vocabulary_size + 31) // 32
        self.version = 0
        """Counts the responses followed, each of which may reassign any slot."""
        self._max_slots = max_slots
        self._masks = np.zeros((0, self.words), _WORD)
        self._bytes = memoryview(bytearray())
        self._empty = bytes(4 * self.words)

    def reserve(self, positions: int) -> int:
        """Makes room for a step, and returns the number of slots."""
        slots = len(self._masks)
        if slots < _MIN_SLOTS or slots < _SLOTS_PER_POSITION * positions:
            wanted = min(max(_MIN_SLOTS, _SLOTS_PER_POSITION * positions, 2 * slots), self._max_slots)
            if wanted > slots:
                self._resize(wanted, self._masks.shape[1])
        return len(self._masks)

    def follow(self, response: pb.StepResponse) -> None:
        """Applies the updates of a response, which most small steps lack."""
        self.version += 1
        if response.HasField("slot_updates"):
            self.apply(response.slot_updates)

    def apply(self, updates: pb.SlotUpdates) -> None:
        # A mask is thousands of words, so a loop costs nothing beside its copies. NumPy's indexing by a list would
        # copy twice, and takes longer to begin than a small step has.
        table, stride, size = self._bytes, 4 * self._masks.shape[1], 4 * self.words
        if updates.dense_slots:
            dense = memoryview(updates.dense_words)
            for number, slot in enumerate(updates.dense_slots[:]):
                table[slot * stride : slot * stride + size] = dense[number * size : (number + 1) * size]
        if updates.copy_slots:
            for slot, source in zip(updates.copy_slots[:], updates.copy_sources[:], strict=True):
                table[slot * stride : slot * stride + size] = table[source * stride : source * stride + size]
        for slot in updates.clear_slots[:]:
            table[slot * stride : slot * stride + size] = self._empty
        if patches := updates.patch_words:
            offsets: npt.NDArray[np.uint32 | np.intp] = np.frombuffer(updates.patch_offsets, _OFFSET)
            if padding := self._masks.shape[1] - self.words:
                offsets = offsets + offsets.astype(np.intp) // self.words * padding
            self._masks.put(offsets, np.frombuffer(patches, _WORD))

    def gather(self, slots: npt.NDArray[np.intp] | list[int], out: npt.NDArray[np.int32]) -> None:
        # Rows as wide as the caller's make this one pass, padding included. Any mode but "raise" spares a copy.
        if out.shape[1] != self._masks.shape[1]:
            self._resize(len(self._masks), out.shape[1])
        self._masks.take(slots, 0, out, "clip")

    def has(self, slots: npt.NDArray[np.intp], tokens: npt.NDArray[np.int64]) -> npt.NDArray[np.bool_]:
        inside = (tokens >= 0) & (tokens < 32 * self.words)
        words = self._masks[slots, np.where(inside, tokens // 32, 0)]
        return np.asarray(inside & (words >> tokens % 32 & 1 == 1))

    def _resize(self, slots: int, width: int) -> None:
        masks = np.zeros((slots, width), _WORD)
        masks[: len(self._masks), : self.words] = self._masks[:, : self.words]
        self._masks = masks
        self._bytes = masks.reshape(-1).view(np.uint8).data
