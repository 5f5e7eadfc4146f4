"""What the scheduler sends its workers for one step, and what comes back."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from ..v1 import logitgate_pb2 as pb
from .constraint import Constraint, Window
from .table import BAN, ONLY, POSITION, REQUEST, ROW_COLUMNS, SLOT, Ints, Measures

# Spare slots keep masks that will come back, and the masks of receipts' probes.
_SPARE_SLOTS = 1024


def slot_count(positions: int, limits: pb.Limits) -> int:
    """Returns the size of the table for an engine whose steps have at most so many positions."""
    return min(positions + _SPARE_SLOTS, limits.max_slots)


def choose_alarm(special: Iterable[int], stops: frozenset[int], width: int) -> int:
    """Returns a planner's alarm. No grammar expects a special token that is not a stop token, unless it names it."""
    return max((token for token in special if token not in stops and token < width), default=min(stops, default=0))


class Probes(NamedTuple):
    lines: Ints
    """As `Table.measure` takes them."""
    tokens: list[tuple[str, int]]
    """For each line, the request and the index of the token that will be drawn there."""


class Plan(NamedTuple):
    request_ids: list[str]
    """What the REQUEST column of `rows` and `probes` counts in."""
    rows: Ints
    probes: Probes | None
    epoch: int
    """Names the stream whose table this is."""
    version: int
    """How many updates that table had before these."""
    updates: list[pb.SlotUpdates]
    alarm: int
    """What a worker forces where it cannot mask. It reaches the scheduler even from one that cannot report."""


class Readings(NamedTuple):
    """A worker's measures for the probes of one plan."""

    tokens: list[tuple[str, int]]
    measures: Measures


class LostTable(NamedTuple):
    """A worker's word that it has missed an update, and so could not mask these requests."""

    epoch: int
    request_ids: list[str]


Report: TypeAlias = Readings | LostTable
"""What a worker may send back with a step's tokens."""


def places(requests: list[int], windows: list[Window] | None) -> Ints:
    """Returns a line of `rows` for each position of the sidecar's step, with only its place filled in."""
    if windows is None:
        rows = np.zeros((len(requests), ROW_COLUMNS), np.int32)
        rows[:, REQUEST] = requests
        return rows
    counts = np.array([1 + len(windows[request].drafts) for request in requests], np.intp)
    origins = np.array([windows[request].origin for request in requests], np.intp)
    firsts = counts.cumsum() - counts
    rows = np.zeros((counts.sum(), ROW_COLUMNS), np.int32)
    rows[:, REQUEST] = np.repeat(requests, counts)
    rows[:, POSITION] = np.arange(len(rows)) + np.repeat(origins - firsts, counts)
    return rows


def needs_mask(lines: Ints, constraints: list[Constraint], windows: list[Window]) -> npt.NDArray[np.bool_]:
    """Tells which of the sidecar's positions are neither reasoning nor those of a request that has failed."""
    never = np.iinfo(np.int32).max
    firsts = np.array([never if c.failure else w.free for c, w in zip(constraints, windows, strict=True)])
    return np.asarray(lines[:, POSITION] >= firsts[lines[:, REQUEST]])


def rows_without_masks(constraints: list[Constraint], windows: list[Window], alarm: int) -> Ints:
    """Returns the lines for reasoning, and for the requests that have failed."""
    lines = []
    for request, (constraint, window) in enumerate(zip(constraints, windows, strict=True)):
        if constraint.failure:
            lines.append((request, window.free if window.answers else 0, ONLY, alarm))
            continue
        for position in range(window.free):
            if window.last_thought is not None and window.last_thought[0] == position:
                lines.append((request, position, ONLY, window.last_thought[1]))
            else:
                lines += [(request, position, BAN, token) for token in constraint.reasoning_bans or ()]
    return np.array(lines, np.int32).reshape(-1, ROW_COLUMNS)


def with_alarm(rows: Ints, alarm: int) -> Ints:
    """Returns the rows for a worker whose table cannot be trusted."""
    rows = rows.copy()
    rows[rows[:, SLOT] >= 0, SLOT:] = (ONLY, alarm)
    return rows
