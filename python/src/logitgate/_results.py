"""What a step returns. Each column is decoded when it is first read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt

from ._errors import RowError, code_of
from ._slots import SlotTable
from ._width import check_logits_width
from .v1 import logitgate_pb2 as pb

_INT32 = np.dtype(np.int32)


@dataclass(frozen=True)
class Forced:
    """How every valid output goes on after a sequence."""

    text: bytes
    tokens: list[int]
    """The model's tokens for the text, less a tail that could merge with what follows."""


class Step:
    """Where each row's sequence stands after a step."""

    def __init__(self, response: pb.StepResponse) -> None:
        self._response = response

    @cached_property
    def errors(self) -> dict[int, RowError]:
        """The rows that failed. Their masks allow nothing, and their token is -1."""
        return {e.row: RowError(code_of(e.error), e.error.message) for e in self._response.row_errors}

    def raise_for_errors(self) -> None:
        """Raises the error of the first row that failed, if any did."""
        for row, error in self.errors.items():
            raise RowError(error.code, f"row {row}: {error.message}")

    @cached_property
    def waiting(self) -> npt.NDArray[np.bool_]:
        """Per row, with `may_wait`: whether its masks are not ready. They allow nothing, and its token is -1."""
        return np.asarray(self._states == pb.SEQUENCE_STATE_WAITING)

    @cached_property
    def finished(self) -> npt.NDArray[np.bool_]:
        """Per row: whether its sequence has taken a stop token."""
        return np.asarray(self._states == pb.SEQUENCE_STATE_FINISHED)

    @cached_property
    def complete(self) -> npt.NDArray[np.bool_]:
        """Per row: whether its sequence is a whole valid output, with or without a stop token."""
        return np.asarray(self.finished | (self._states == pb.SEQUENCE_STATE_ACCEPTING))

    @cached_property
    def accepted_drafts(self) -> npt.NDArray[np.int32]:
        """Per row: how many of its leading draft tokens the grammar allows."""
        return np.array(self._response.accepted_drafts or [0] * len(self._response.states), np.int32)

    @cached_property
    def force_closed(self) -> npt.NDArray[np.bool_]:
        """Per row: whether its `max_tokens` has taken a token from a mask. Never run such an output as a tool call."""
        closed = np.zeros(len(self._response.states), bool)
        closed[list(self._response.budgets.force_closed_rows)] = True
        return closed

    @cached_property
    def needed_tokens(self) -> npt.NDArray[np.int32]:
        """Per row with `max_tokens`: the length of the shortest ending known, with its stop token. Otherwise 0."""
        return np.array(self._response.budgets.needed_tokens or [0] * len(self._response.states), np.int32)

    @cached_property
    def forced(self) -> dict[int, Forced]:
        """By row, for those that asked and whose grammar forces something. It has not joined the sequence."""
        return {f.row: Forced(f.text, list(f.tokens)) for f in self._response.forced}

    @property
    def sidecar_seconds(self) -> float:
        """The sidecar's own time for the step, without the round trip."""
        return self._response.sidecar_nanos / 1e9

    @cached_property
    def _states(self) -> npt.NDArray[np.int32]:
        return np.array(self._response.states, np.int32)


@dataclass(frozen=True)
class Report:
    """What the model wanted at one position, before bias, penalties, temperature and filters."""

    logprob: float
    """For `Sampling.logprobs`: the drawn token's log probability among the allowed tokens."""
    top_logprobs: dict[int, float]
    """The most likely allowed tokens, best first."""
    removed_mass: float
    """For `Sampling.report_blocked`: the probability, with no mask, of all the forbidden tokens."""
    blocked_token: int
    """The most likely forbidden token, or -1."""
    blocked_logprob: float


class Samples(Step):
    """The result of `Stream.sample`."""

    @cached_property
    def tokens(self) -> npt.NDArray[np.int64]:
        """Per position: the token drawn, or -1."""
        return np.array(self._response.tokens, np.int64)

    @cached_property
    def reports(self) -> dict[int, Report]:
        """By position, for the sequences whose `Sampling` asks for them."""
        return {
            r.position: Report(
                logprob=r.logprob,
                top_logprobs=dict(zip(r.top_tokens, r.top_logprobs, strict=True)),
                removed_mass=r.removed_mass,
                blocked_token=r.blocked_token,
                blocked_logprob=r.blocked_logprob,
            )
            for r in self._response.reports
        }


class Masks(Step):
    """The result of `Stream.masks`. Read the masks before the stream's next step."""

    def __init__(self, response: pb.StepResponse, table: SlotTable, info: pb.InfoResponse) -> None:
        self._response = response
        self._info = info
        self._table = table
        self._version = table.version

    @cached_property
    def proposals(self) -> dict[int, list[int]]:
        """By row, for those that have any: the tokens likely to come next. They have not joined the sequence."""
        tokens, proposals, first = self._response.proposal_tokens[:], {}, 0
        for row, count in enumerate(self._response.proposal_counts[:]):
            if count:
                proposals[row] = tokens[first : first + count]
                first += count
        return proposals

    def bitmask(self, out: npt.NDArray[np.int32] | None = None) -> npt.NDArray[np.int32]:
        """Returns a row of int32 words per position: token t is at bit t % 32 of word t // 32, and 1 allows it.

        It writes to the first rows of `out`, which may be wider than the vocabulary needs. The padding is masked.
        """
        self._check_fresh()
        slots, words = self._response.slots[:], self._table.words
        if out is None:
            out = np.empty((len(slots), words), np.int32)
        shape = out.shape
        if out.dtype != _INT32 or len(shape) != 2 or shape[0] < len(slots) or shape[1] < words:
            raise ValueError(f"out is {out.dtype} {shape}, and must be int32 and at least {(len(slots), words)}")
        if shape[1] > words:
            check_logits_width(32 * shape[1], self._info)
        if shape[0] > len(slots):
            out = out[: len(slots)]
        self._table.gather(slots, out)
        return out

    def allows(self, tokens: npt.ArrayLike) -> npt.NDArray[np.bool_]:
        """Per position: whether its mask allows the token given for it."""
        return self._table.has(self._slots(), np.asarray(tokens, np.int64))

    def _slots(self) -> npt.NDArray[np.intp]:
        self._check_fresh()
        return np.array(self._response.slots, np.intp)

    def _check_fresh(self) -> None:
        if self._version != self._table.version:
            raise ValueError("a later step has replaced these masks")
