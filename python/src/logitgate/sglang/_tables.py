"""The table of masks for a rank's device."""

from typing import Any, Protocol

import torch

from .._engine.dense import DenseMasks
from .._engine.device_check import open_table
from .._engine.table import Ints
from .._errors import DeviceError
from ..v1 import logitgate_pb2 as pb


class MaskTable(Protocol):
    """The part of a `Table` that masks."""

    def update(self, updates: pb.SlotUpdates) -> None: ...

    def mask(self, logits: Any, bounds: Any, rows: Ints) -> None: ...


class DenseTable:
    """It stays on the host, and gives SGLang's own kernel a bitmask."""

    def __init__(self, vocabulary_size: int, slots: int, positions: int, width: int) -> None:
        from sglang.srt.constrained.xgrammar_backend import _apply_token_bitmask

        self._apply = _apply_token_bitmask
        self._masks = DenseMasks(vocabulary_size, slots, positions, width)

    def update(self, updates: pb.SlotUpdates) -> None:
        self._masks.update(updates)

    def mask(self, logits: Any, bounds: Any, rows: Ints) -> None:
        self._apply(logits, torch.from_numpy(self._masks.expand(rows, bounds)).to(logits.device))


def table_for(device: str, vocabulary_size: int, slots: int, positions: int, width: int) -> tuple[MaskTable, str]:
    """Returns a table, and what the log says of it. The ranks need not agree, since all tables mask alike."""
    place = torch.device("cuda", torch.cuda.current_device()) if device == "cuda" else torch.device(device)
    try:
        return open_table(place, vocabulary_size, slots, positions), f"masks resident on {place}"
    except DeviceError as error:
        table = DenseTable(vocabulary_size, slots, positions, width)
        return table, f"dense masks for SGLang's own kernel, because {error}"
