"""One step's constrained requests, and the two ways in which their masks reach the logits."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .._results import Masks, Step
from .._stream import Stream
from ._link import Constraint, Link

if TYPE_CHECKING:
    import torch

Bitmask = npt.NDArray[np.int32]


class Window(NamedTuple):
    """A request's positions in one step: one for its next token, and one after each draft."""

    size: int
    """How many rows of the engine's bitmask it has. Those past its drafts are padding."""
    drafts: Sequence[int]
    """The drafts that follow any reasoning."""
    origin: int
    """The position of the grammar's next token."""
    free: int
    """How many leading positions are still reasoning."""
    last_thought: tuple[int, int] | None = None
    """One of those at which the budget ends the reasoning, and the token that does it."""

    def source(self, position: int) -> int:
        """Returns which of the sidecar's masks for this request belongs at a position."""
        return min(max(position - self.origin, 0), len(self.drafts))


PLAIN = Window(size=1, drafts=(), origin=0, free=0)


@dataclass
class Batch:
    """In `sidecar` mode this travels to the worker in place of the bitmask."""

    constraints: list[Constraint]
    windows: list[Window] | None = None
    """None if all are PLAIN, which spares a loop."""

    def drafts(self) -> list[Sequence[int]] | None:
        return None if self.windows is None else [window.drafts for window in self.windows]

    def rows(self) -> list[tuple[Constraint, Window, int]]:
        """Returns each request with the number of its first position in the sidecar's step."""
        rows, first = [], 0
        for constraint, window in zip(self.constraints, self.windows or [PLAIN] * len(self.constraints), strict=True):
            rows.append((constraint, window, first))
            first += 1 + len(window.drafts)
        return rows


def _last_token(constraint: Constraint) -> int:
    """Returns the one token that a failed request is allowed, since a sampler needs one."""
    return min(constraint.stops, default=0)


def ask(link: Link, batch: Batch) -> Masks | None:
    """Takes the scheduler's step for a batch."""
    link.tick()
    masks = link.step(Stream.masks, batch.constraints, batch.drafts())
    if masks is not None:
        for constraint in itertools.compress(batch.constraints, masks.complete.tolist()):
            constraint.complete_at = len(constraint.tokens)
        for row in masks._response.budgets.force_closed_rows:
            batch.constraints[row].force_closed = True
    return masks


def finish(link: Link, constraint: Constraint, tokens: list[int], *, trust_masks: bool) -> bool:
    """Adds tokens that end with a stop token, and returns whether the output is valid. No later step will judge it."""
    constraint.tokens += tokens[:-1]
    if not (trust_masks and constraint.complete_at == len(constraint.tokens)):
        masks = link.step(Stream.masks, [constraint], None)
        constraint.failed |= masks is None or not masks.complete[0]
    constraint.tokens.append(tokens[-1])
    return link.file_receipt(constraint) and not constraint.failed


def fill(batch: Batch, masks: Masks | None, out: Bitmask) -> Bitmask:
    """Writes a batch's masks to the first rows of `out`, for the engine to apply, and returns those rows."""
    if masks is not None and batch.windows is None and not any(c.failed for c in batch.constraints):
        return masks.bitmask(out)

    rows = batch.rows()
    out = out[: sum(window.size for _, window, _ in rows)]
    if masks is not None:
        sources = [first + window.source(position) for _, window, first in rows for position in range(window.size)]
        masks._table.gather(masks._slots()[sources], out)
    words, start = out.view(np.uint32), 0
    for constraint, window, _ in rows:
        if constraint.failed:
            word, bit = divmod(_last_token(constraint), 32)
            words[start : start + window.size] = 0
            words[start : start + window.size, word] = 1 << bit
        elif window.free:
            free = words[start : start + min(window.free, window.size)]
            free[:] = 0xFFFFFFFF
            for token in constraint.reasoning_bans or ():
                free[:, token // 32] &= ~np.uint32(1 << token % 32)
            if window.last_thought is not None:
                position, token = window.last_thought
                free[position] = 0
                free[position, token // 32] = 1 << token % 32
        start += window.size
    return out


def mask_logits(link: Link, batch: Batch, logits: "torch.Tensor", spans: list[range]) -> None:
    """Has the sidecar mask the logits, of which each request has the rows in its span."""
    rows = batch.rows()
    # The engine may have dropped drafts, and a reasoning position must stay free, so the sidecar gets a copy.
    sources, targets, kept = [], [], []
    for (_, window, first), span in zip(rows, spans, strict=True):
        for offset in range(1 + len(window.drafts)):
            position = window.origin + offset
            sources.append(span[position] if position < len(span) else 0)
            if window.free <= position < len(span):
                targets.append(span[position])
                kept.append(first + offset)
    copy = logits[sources]
    if len(kept) < len(copy) and any(constraint.receipt for constraint in batch.constraints):
        # A receipt must not take these for the model's wishes.
        copy[sorted(set(range(len(copy))).difference(kept))] = -np.inf

    def mask(stream: Stream, sequences: list[int], **columns: Any) -> Step:
        return stream.mask(sequences, copy, **columns)

    link.tick()
    if not all(constraint.failed for constraint in batch.constraints):
        link.step(mask, batch.constraints, batch.drafts())
    logits[targets] = copy if len(kept) == len(copy) else copy[kept]
    for (constraint, window, _), span in zip(rows, spans, strict=True):
        answer = span.start + min(window.free, len(span))
        if window.free and constraint.reasoning_bans:
            logits[span.start : answer, constraint.reasoning_bans] = -np.inf
        if window.last_thought is not None and window.last_thought[0] < len(span):
            position, token = window.last_thought
            logits[span[position]] = -np.inf
            logits[span[position], token] = 0
        if constraint.failed:
            # Reasoning stays free, since the scheduler would take a stop token there for the model's own.
            logits[answer : span.stop] = -np.inf
            logits[answer : span.stop, _last_token(constraint)] = 0
