"""The table of masks in a GPU's memory. Its kernels are in cuda/kernels/table.cu.

The lines of a step travel inside the kernel's launch, and so does a small update. A usual step is therefore one or two
launches, with no upload. Anything larger goes through a ring of pinned buffers. The host runs steps ahead of the GPU,
so each buffer has an event that says when it may be written again.
"""

import itertools
import struct
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from typing import Any

import numpy as np

from ..v1 import logitgate_pb2 as pb
from .cuda_queue import Kernel, Pinned, Queue
from .table import MEASURE, PROBE_COLUMNS, ROW_COLUMNS, Ints, Measures

# The constants and structs of cuda/kernels/table_launch.h.
_FEW_LINES, _MAX_LINES, _MAX_INLINE_BYTES = 16, 256, 2048
_MASK_THREADS, _UPDATE_THREADS, _MEASURE_THREADS = 128, 1024, 1024
_MASK_BLOCK_BYTES = _MASK_THREADS * 4 * 16
_UPDATE_BLOCK_WORDS = 32
_TABLE = struct.Struct("<QIIIi")
_BATCH = struct.Struct("<QQQIIii")
_MEASURES = struct.Struct("<Q")
_UPDATE = struct.Struct("<QIIII")
_LINES_AT = _TABLE.size + _BATCH.size
_PROBES_AT = _LINES_AT + _MEASURES.size
_INLINED_AT = _TABLE.size + _UPDATE.size
# Each type's number in the kernels, and its size.
_TYPES = {"float32": (1, 4), "float16": (2, 2), "bfloat16": (3, 2)}

# The host waits only if more than this is on its way to the GPU: about 800 whole masks of 152,000 tokens.
_STAGING_BUFFERS, _STAGING_BYTES = 16, 1 << 20
_MEASURED_STEPS_IN_FLIGHT = 8


class CudaTable:
    """A `Table` on a GPU, for steps of up to `positions` rows. `current_stream` returns the engine's stream.

    One thread at a time may call it. Tensors need only PyTorch's `data_ptr()`, `shape`, `stride()` and `dtype`.
    """

    def __init__(
        self, vocabulary_size: int, slots: int, positions: int, gpu: int, current_stream: Callable[[], int]
    ) -> None:
        self._words = _parts(vocabulary_size, 32)
        self._queue = Queue(gpu, current_stream)
        try:
            with self._queue:
                self._load_kernels()
                self._allocate(vocabulary_size, slots, positions)
        except BaseException:
            self._queue.close()
            raise

    @property
    def bytes_sent(self) -> int:
        """Counts all that has gone to the device: uploads, and the parameters of launches."""
        return self._queue.bytes_sent

    def close(self) -> None:
        """Waits for the GPU, and frees the table now rather than with this object."""
        self._queue.close()

    def update(self, updates: pb.SlotUpdates) -> None:
        fields = _fields_of(updates, self._words)
        size = sum(map(len, fields))
        if not size:
            return
        with self._queue:
            if size <= self._staging_bytes:
                self._send(fields, size)
                return
            for part in _split(fields, self._words, self._staging_bytes):
                self._send(part, sum(map(len, part)))

    def mask(self, logits: Any, bounds: Any, rows: Ints) -> None:
        kernel, lines = self._mask_few if len(rows) <= _FEW_LINES else self._mask_many
        with self._queue:
            row_bytes = self._describe(kernel, logits, bounds)
            for start in range(0, len(rows), _MAX_LINES):
                part = rows[start : start + _MAX_LINES]
                lines[: len(part)] = part
                self._queue.launch(kernel, _parts(row_bytes, _MASK_BLOCK_BYTES), len(part))

    def measure(self, logits: Any, bounds: Any, probes: Ints) -> Callable[[], Measures]:
        kernel, lines = self._measure
        pending = []
        with self._queue:
            self._describe(kernel, logits, bounds)
            for start in range(0, len(probes), _MAX_LINES):
                part = probes[start : start + _MAX_LINES]
                lines[: len(part)] = part
                pending.append(self._launch_measure(kernel, len(part)))
        return lambda: np.frombuffer(bytearray().join(results.collect() for results in pending), MEASURE)

    def _load_kernels(self) -> None:
        find = self._queue.load((resources.files(__package__) / "table.fatbin").read_bytes())

        def with_lines(name: str, threads: int, offset: int, count: int, columns: int) -> tuple[Kernel, Ints]:
            kernel = find(name, threads, offset + 4 * count * columns)
            return kernel, np.frombuffer(kernel.parameter, np.int32, offset=offset).reshape(count, columns)

        self._update = find("updateSlots", _UPDATE_THREADS, _INLINED_AT + _MAX_INLINE_BYTES)
        self._mask_few = with_lines("maskFewLines", _MASK_THREADS, _LINES_AT, _FEW_LINES, ROW_COLUMNS)
        self._mask_many = with_lines("maskLines", _MASK_THREADS, _LINES_AT, _MAX_LINES, ROW_COLUMNS)
        self._measure = with_lines("measureProbes", _MEASURE_THREADS, _PROBES_AT, _MAX_LINES, PROBE_COLUMNS)

    def _allocate(self, vocabulary_size: int, slots: int, positions: int) -> None:
        queue = self._queue
        # Each mask starts on a cache line.
        pitch = _parts(self._words, _UPDATE_BLOCK_WORDS) * _UPDATE_BLOCK_WORDS
        masks = queue.allocate(4 * pitch * slots)
        for kernel in (self._update, self._mask_few[0], self._mask_many[0], self._measure[0]):
            _TABLE.pack_into(kernel.parameter, 0, masks, slots, self._words, pitch, vocabulary_size)

        # The device needs no ring: in stream order, a kernel is done with these before the next upload.
        self._staging_bytes = max(_STAGING_BYTES, 4 * (1 + self._words), 4 * (1 + positions))
        self._staged = queue.allocate(self._staging_bytes)
        self._bounds = queue.allocate(self._staging_bytes)
        self._bounds_sent = b""
        self._staging = itertools.cycle(queue.pin(_STAGING_BUFFERS, self._staging_bytes))

        launches = _MEASURED_STEPS_IN_FLIGHT * _parts(positions, _MAX_LINES)
        buffers = queue.pin(launches, _MAX_LINES * MEASURE.itemsize)
        self._results = deque(_Results(queue, buffer, 0) for buffer in buffers)

    def _send(self, fields: Sequence[bytes], size: int) -> None:
        kernel = self._update
        inline = size <= _MAX_INLINE_BYTES
        if inline:
            kernel.parameter[_INLINED_AT : _INLINED_AT + size] = b"".join(fields)
        else:
            self._upload(self._staged, fields)
        dense, _, copies, _, clears, patches, _ = fields
        counts = len(dense) // 4, len(copies) // 4, len(clears) // 4, len(patches) // 4
        _UPDATE.pack_into(kernel.parameter, _TABLE.size, 0 if inline else self._staged, *counts)
        self._queue.launch(kernel, _parts(self._words, _UPDATE_BLOCK_WORDS))

    def _upload(self, destination: int, pieces: Sequence[bytes]) -> None:
        buffer = next(self._staging)
        self._queue.wait(buffer.event)
        size = 0
        for piece in pieces:
            buffer.bytes[size : size + len(piece)] = piece
            size += len(piece)
        self._queue.upload(destination, buffer, size)
        self._queue.record(buffer.event)

    def _describe(self, kernel: Kernel, logits: Any, bounds: Any) -> int:
        """Writes the batch into the kernel's parameter, and returns the bytes of a row."""
        rows, width = logits.shape
        stride, step = logits.stride()
        number, size = _TYPES.get(_type_name(logits), (0, 0))
        if not number or step != 1:
            raise ValueError(f"logits must be floats of 16 or 32 bits, side by side, not {logits.dtype} {step} apart")
        address = self._address_of(bounds)
        requests = max(bounds.shape[0] - 1, 0)
        batch = logits.data_ptr(), stride * size, address, requests, rows, width, number
        _BATCH.pack_into(kernel.parameter, _TABLE.size, *batch)
        return int(width * size)

    def _address_of(self, bounds: Any) -> int:
        if not isinstance(bounds, np.ndarray):
            if _type_name(bounds) != "int32" or bounds.stride() != (1,):
                raise ValueError(f"bounds must be a dense vector of int32, not {bounds.dtype} {bounds.stride()} apart")
            return int(bounds.data_ptr())
        # Without drafts, one step's bounds are mostly those of the last.
        content = bounds.astype(np.int32, copy=False).tobytes()
        if content != self._bounds_sent:
            self._upload(self._bounds, [content])
            self._bounds_sent = content
        return self._bounds

    def _launch_measure(self, kernel: Kernel, count: int) -> "_Results":
        # Whoever asked for the oldest results may not have come for them yet.
        oldest = self._results[0]
        oldest.collect()
        _MEASURES.pack_into(kernel.parameter, _LINES_AT, oldest.buffer.device)
        self._queue.launch(kernel, count)
        self._queue.record(oldest.buffer.event)
        results = _Results(self._queue, oldest.buffer, count)
        self._results.popleft()
        self._results.append(results)
        return results


class _Results:
    """The measures that one launch writes to a pinned buffer. Once they are collected, the buffer is free."""

    def __init__(self, queue: Queue, buffer: Pinned, count: int) -> None:
        self.buffer = buffer
        self._queue = queue
        self._size = count * MEASURE.itemsize
        self._lock = threading.Lock()
        self._content: bytes | None = None

    def collect(self) -> bytes:
        with self._lock:
            if self._content is None:
                self._queue.wait(self.buffer.event)
                self._content = bytes(self.buffer.bytes[: self._size])
            return self._content


def _fields_of(updates: pb.SlotUpdates, words: int) -> list[bytes]:
    """Returns the payload of the update kernel. The kernel takes its lengths on trust, so they are checked here."""
    fields = [
        _packed(updates.dense_slots),
        updates.dense_words,
        _packed(updates.copy_slots),
        _packed(updates.copy_sources),
        _packed(updates.clear_slots),
        updates.patch_offsets,
        updates.patch_words,
    ]
    dense, dense_words, copies, sources, _, offsets, patches = map(len, fields)
    if dense_words != dense * words or copies != sources or offsets != patches or patches % 4:
        raise ValueError(f"the lengths of an update's fields do not fit each other, or masks of {words} words")
    return fields


def _split(fields: list[bytes], words: int, limit: int) -> Iterator[list[bytes]]:
    """Splits a payload into several of at most `limit` bytes, which have the same effect in their order."""
    # For each kind of change, its fields and the bytes that one change has in each.
    for sizes in ({0: 4, 1: 4 * words}, {2: 4, 3: 4}, {4: 4}, {5: 4, 6: 4}):
        count = len(fields[min(sizes)]) // 4
        at_once = limit // sum(sizes.values())
        for start in range(0, count, at_once):
            part = [b""] * len(fields)
            for index, size in sizes.items():
                part[index] = fields[index][start * size : (start + at_once) * size]
            yield part


def _packed(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers) if numbers else b""


def _type_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _parts(whole: int, part: int) -> int:
    return -(-whole // part)
