"""The sidecar's steps, as every rank takes part in them: the first one asks, and all apply the same answer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._engine.constraint import Constraint, Failure, Window
from .._engine.planner import Planner
from .._engine.table import POSITION, REQUEST, Ints
from ..v1 import logitgate_pb2 as pb
from ._ranks import Ranks
from ._tables import MaskTable


class Notice(NamedTuple):
    """News of the constraint with this number in a step."""

    number: int
    failure: Failure | None
    is_force_closed: bool


class _Part(NamedTuple):
    """One step's work for a table. Its lines count the rows of logits as the positions of a single request."""

    updates: list[pb.SlotUpdates]
    lines: Ints


class Stepper:
    """Only the first rank has a planner. One step of the sidecar has at most `positions`."""

    def __init__(self, ranks: Ranks, planner: Planner | None, table: MaskTable, positions: int, width: int) -> None:
        self.ranks = ranks
        self.width = width
        """That of the logits."""
        self._first_planner = planner
        self._table = table
        self._positions = positions

    @property
    def planner(self) -> Planner:
        assert self._first_planner is not None
        return self._first_planner

    def mask(
        self, logits: Any, constraints: list[Constraint], windows: list[Window] | None, targets: list[int]
    ) -> list[Notice]:
        """Masks the rows of logits that `targets` names, one for each position of the constraints."""
        parts, notices = self.ranks.decide(lambda: self._plan(constraints, windows, targets))
        for part in parts:
            for updates in part.updates:
                self._table.update(updates)
            self.edit(logits, part.lines)
        return notices

    def edit(self, logits: Any, lines: Ints) -> None:
        self._table.mask(logits, np.array([0, logits.shape[0]], np.int32), lines)

    def allows(self, constraint: Constraint, tokens: list[int]) -> tuple[bool, Failure | None]:
        return self.ranks.decide(lambda: (self.planner.allows(constraint, tokens), constraint.failure))

    def judge(self, constraint: Constraint) -> Failure | None:
        """Returns why the constraint's last token must not reach the client, if it must not."""

        def ask() -> Failure | None:
            self.planner.judge(constraint, 1)
            return constraint.failure

        return self.ranks.decide(ask)

    def _plan(
        self, constraints: list[Constraint], windows: list[Window] | None, targets: list[int]
    ) -> tuple[list[_Part], list[Notice]]:
        if windows is None:
            firsts = np.arange(len(constraints) + 1)
        else:
            firsts = np.cumsum([0, *(1 + len(window.drafts) for window in windows)])
        rows = np.array(targets, np.int32)
        parts = []
        for start, end in _spans(firsts, self._positions):
            plan = self.planner.plan(constraints[start:end], windows and windows[start:end])
            lines = plan.rows
            lines[:, POSITION] = rows[firsts[start + lines[:, REQUEST]] + lines[:, POSITION]]
            lines[:, REQUEST] = 0
            parts.append(_Part(plan.updates, lines if windows is None else lines[lines[:, POSITION] >= 0]))
        notices = [
            Notice(n, c.failure, c.force_closed) for n, c in enumerate(constraints) if c.failure or c.force_closed
        ]
        return parts, notices


def _spans(firsts: Any, most: int) -> Iterator[tuple[int, int]]:
    """Splits constraints, given by their first positions and the total, into runs of at most so many positions."""
    start = 0
    while start < len(firsts) - 1:
        end = max(start + 1, int(firsts.searchsorted(firsts[start] + most, "right")) - 1)
        yield start, end
        start = end
