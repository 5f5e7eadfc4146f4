"""Opens a table on a GPU, and proves it against `HostTable` before any request depends on it."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from .._errors import DeviceError
from ..v1 import logitgate_pb2 as pb
from .cuda_table import CudaTable
from .host_table import HostTable
from .table import BAN, MEASURED, ONLY, Ints, Measures, Table

Floats = npt.NDArray[np.float32]


class Tensors(Protocol):
    """Moves arrays to a table's device and back. NumPy has no bfloat16, so they travel as integers of the same size."""

    def upload(self, bits: npt.NDArray[Any], dtype: str) -> Any: ...

    def download(self, tensor: Any) -> npt.NDArray[Any]: ...


class TorchTensors:
    def __init__(self, device: str) -> None:
        import torch

        self._torch = torch
        self._device = device

    def upload(self, bits: npt.NDArray[Any], dtype: str) -> Any:
        return self._torch.tensor(bits, device=self._device).view(getattr(self._torch, dtype))

    def download(self, tensor: Any) -> npt.NDArray[Any]:
        bits = tensor.view(self._torch.int32 if tensor.element_size() == 4 else self._torch.int16)
        return np.asarray(bits.cpu().numpy())


def open_table(device: Any, vocabulary_size: int, slots: int, positions: int) -> Table:
    """Returns an empty table for logits on one of PyTorch's devices, or raises DeviceError."""
    if device.type == "cpu":
        return HostTable(vocabulary_size, slots)
    if device.type == "cuda":
        return open_cuda_table(vocabulary_size, slots, positions, device.index or 0)
    raise DeviceError(f"the logits are on {device.type}")


def open_cuda_table(vocabulary_size: int, slots: int, positions: int, gpu: int) -> CudaTable:
    """Returns a checked, empty table in PyTorch's current stream. Any reason to do without is a DeviceError."""
    table = None
    try:
        import torch

        # Triton's launcher calls this too. The public way builds a Stream object, which takes longer than our launch.
        current_stream = functools.partial(torch._C._cuda_getCurrentRawStream, gpu)
        table = CudaTable(vocabulary_size, slots, positions, gpu, current_stream)
        check(table, vocabulary_size, slots, TorchTensors(f"cuda:{gpu}"))
    except Exception as error:
        if table:
            table.close()
        if isinstance(error, DeviceError):
            raise
        raise DeviceError(f"the table does not work on GPU {gpu}: {type(error).__name__}: {error}") from error
    return table


def check(table: Table, vocabulary_size: int, slots: int, tensors: Tensors) -> None:
    """Raises DeviceError unless an empty table of four or more slots does what `HostTable` does. It is left empty."""
    random = np.random.default_rng(0)
    reference = HostTable(vocabulary_size, slots)
    used = half, most, copied, few = slots - 1, 0, 1, 2
    for updates in _updates_of_each_kind(random, vocabulary_size, *used):
        table.update(updates)
        reference.update(updates)

    # Request 1 has no rows, and the last row has no line.
    bounds = np.array([0, 3, 3, 4, 9], np.int32)
    last = vocabulary_size - 1
    masked = [(0, 0, half, 0), (0, 1, copied, 0), (0, 2, few, 0), (3, 1, most, 0), (3, 2, slots, 0)]
    masked += [(2, 0, ONLY, last), (3, 0, BAN, 0), (3, 0, BAN, 1), (3, 3, BAN, last)]
    skipped = [(0, 3, few, 0), (1, 0, few, 0), (4, 0, few, 0)]
    probes = [(0, 0, half, most, 1), (0, 1, most, -1, 0), (0, 2, few, half, 1), (1, 0, few, -1, 0), (2, 0, few, -1, 0)]
    values = random_logits(random, 9, vocabulary_size + 40)
    values[3, 0] = np.inf

    # Many lines go to another kernel than few, and rows off a 16-byte boundary take another path in it.
    for dtype, width, offset, lines, on_device in (
        ("bfloat16", vocabulary_size + 40, 0, 4 * skipped + masked, True),
        ("float16", vocabulary_size, 1, masked + skipped, False),
        ("float32", max(vocabulary_size - 3, 1), 0, masked + skipped, True),
    ):
        trial = Trial(tensors, values[:, :width], dtype, offset, bounds, on_device)
        trial.run(table, reference, np.array(lines, np.int32), np.array(probes, np.int32))()
    table.update(pb.SlotUpdates(clear_slots=used))


class Trial:
    """One step's logits on a device, `offset` columns into a wider matrix, so that a stray write shows too."""

    def __init__(
        self, tensors: Tensors, values: Floats, dtype: str, offset: int, bounds: Ints, bounds_on_device: bool
    ) -> None:
        rows, width = values.shape
        self._tensors = tensors
        self._dtype = dtype
        self._columns = slice(offset, offset + width)
        self._expected = np.zeros((rows, (offset + width) // 8 * 8 + 8), np.float32)
        self._expected[:, self._columns] = values
        self._matrix = tensors.upload(to_bits(self._expected, dtype), dtype)
        self._bounds = bounds
        self._given_bounds = tensors.upload(bounds, "int32") if bounds_on_device else bounds

    def run(self, table: Table, reference: Table, rows: Ints, probes: Ints) -> Callable[[], None]:
        """Measures and masks with both tables. The function that it returns waits for the device, and compares."""
        logits, expected = self._matrix[:, self._columns], self._expected[:, self._columns]
        measures = table.measure(logits, self._given_bounds, probes)
        table.mask(logits, self._given_bounds, rows)
        expected_measures = reference.measure(expected, self._bounds, probes)()
        reference.mask(expected, self._bounds, rows)
        return lambda: self._compare(measures(), expected_measures)

    def _compare(self, measures: Measures, expected: Measures) -> None:
        wrong = self._tensors.download(self._matrix) != to_bits(self._expected, self._dtype)
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise DeviceError(
                f"the device masked {self._dtype} wrongly: row {row}, token {column - self._columns.start}"
            )
        for measure, wanted in zip(measures, expected, strict=True):
            if not _same_measure(measure, wanted):
                raise DeviceError(f"the device measured {self._dtype} wrongly: {measure}, and not {wanted}")


def random_logits(random: np.random.Generator, rows: int, width: int) -> Floats:
    """Returns eighths of small whole numbers, which every type holds exactly, and which often tie."""
    return np.asarray(np.round(24 * random.standard_normal((rows, width), np.float32)) / 8)


def to_bits(values: Floats, dtype: str) -> npt.NDArray[Any]:
    if dtype == "float16":
        return values.astype(np.float16).view(np.int16)
    bits = values.view(np.int32)
    return (bits >> 16).astype(np.int16) if dtype == "bfloat16" else bits


def _updates_of_each_kind(
    random: np.random.Generator, vocabulary_size: int, half: int, most: int, copied: int, few: int
) -> list[pb.SlotUpdates]:
    """Fills four slots: first with an update that is uploaded, then with one that is small enough to ride a launch."""
    words = (vocabulary_size + 31) // 32

    def masks(*shares: float) -> npt.NDArray[np.uint32]:
        allowed = random.random((len(shares), 32 * words)) < np.array(shares)[:, None]
        allowed[:, vocabulary_size:] = False
        return np.packbits(allowed, axis=1, bitorder="little").view("<u4")

    def patch(updates: pb.SlotUpdates, slot: int) -> pb.SlotUpdates:
        columns = np.unique([0, words // 3, words - 1])
        updates.patch_offsets = (slot * words + columns).astype("<u4").tobytes()
        updates.patch_words = masks(0.2)[0, columns].tobytes()
        return updates

    first = pb.SlotUpdates(dense_slots=[half, most, few], dense_words=masks(0.5, 0.97, 0.5).tobytes())
    first.copy_slots.append(copied)
    first.copy_sources.append(most)
    return [patch(first, copied), patch(pb.SlotUpdates(clear_slots=[few]), few)]


def _same_measure(measure: Any, wanted: Any) -> bool:
    if measure["status"] != MEASURED or wanted["status"] != MEASURED:
        return bool(measure["status"] == wanted["status"])

    def tokens(of: Any) -> list[int]:
        return [of["structure"]["token"], of["value"]["token"], *of["tokens"][: of["ranked"]]]

    def masses(of: Any) -> list[float]:
        return [of[kind][field] for kind in ("structure", "value") for field in ("mass", "token_mass")]

    ranked = slice(wanted["ranked"])
    return (
        tokens(measure) == tokens(wanted)
        and np.allclose(masses(measure), masses(wanted), rtol=1e-4, atol=1e-30)
        and np.allclose(measure["logprobs"][ranked], wanted["logprobs"][ranked], rtol=0, atol=1e-4)
    )
