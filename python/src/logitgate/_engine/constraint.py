"""One constrained request, as an engine's scheduler holds it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, Literal, NamedTuple, cast

from .. import _tracing
from .._errors import CompileError, Error, RequestError, UnavailableError
from .._grammar import Grammar
from ..v1.receipt_pb2 import Measurement, ReceiptOptions
from .budget import Budget

_keys = itertools.count(1)

PREFIX = "logitgate: "
_STATUSES = {
    "refused": HTTPStatus.BAD_REQUEST,
    "abstained": HTTPStatus.UNPROCESSABLE_ENTITY,
    "unavailable": HTTPStatus.SERVICE_UNAVAILABLE,
    "failed": HTTPStatus.INTERNAL_SERVER_ERROR,
}


class Failure(NamedTuple):
    """Why a request ends without an answer. Only the last two kinds are worth another try."""

    kind: Literal["refused", "abstained", "unavailable", "failed"]
    message: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, CompileError | ValueError | TypeError | RecursionError):
            return cls("refused", str(error))
        if isinstance(error, UnavailableError):
            return cls("unavailable", str(error))
        if isinstance(error, RequestError) and error.code == "resource_exhausted":
            return cls("unavailable", str(error))
        return cls("failed", str(error) if isinstance(error, Error) else repr(error))

    @classmethod
    def read(cls, text: str) -> "Failure | None":
        """Returns the failure that `spelled` has written, or None for any other text."""
        kind, _, message = text.removeprefix(PREFIX).partition(": ")
        return cls(cast(Any, kind), message) if text.startswith(PREFIX) and kind in _STATUSES else None

    def spelled(self) -> str:
        """An engine carries only text from its scheduler to the process that answers the client."""
        return f"{PREFIX}{self.kind}: {self.message}"

    @property
    def status(self) -> HTTPStatus:
        return _STATUSES[self.kind]


ABSTAINED = Failure("abstained", "the mask removed more of a value than logitgate_threshold allows")


@dataclass(slots=True, eq=False)
class Constraint:
    """A request's grammar, and all that a sidecar needs to take it up."""

    request_id: str
    grammar: Grammar | None
    """None if the request failed before it had one."""
    stops: frozenset[int] = frozenset()
    key: int = field(default_factory=_keys.__next__)
    """The id of its sequence in the sidecar."""
    tokens: list[int] = field(default_factory=list)
    """The output so far, without any reasoning."""
    complete_at: int = -1
    """The last number of tokens that the sidecar has called a whole output."""
    drafted_output: list[int] | None = None
    """The last whole output that the sidecar has found among the drafts, with its stop token."""
    failure: Failure | None = None
    reasoning_bans: list[int] | None = None
    """The tokens that would end the reasoning and begin an output that the grammar forbids. None if it had none."""
    plain_passes: int = 0
    """How many forward passes in a row have given it one token, and so have accepted no draft."""
    drops_space: bool = False
    """The adapter takes a leading space off the text of the first token, so the grammar is not to see that."""

    budget: Budget | None = None
    max_tokens: int | None = None
    """What reasoning has left of the budget."""
    force_closed: bool = False

    caller_id: str = field(default_factory=_tracing.request_id)
    """The id that the engine's caller knows the request by, for the sidecar's log. By default, that of `about`."""

    receipt: ReceiptOptions | None = None
    """Set until the receipt has been filed."""
    measurements: dict[int, Measurement] = field(default_factory=dict)
    """By the index of the token. Those past the tokens are from the last step, whose tokens are yet to come."""
    open_mass: float = 0.0
    """What had been removed from the open value before the last step."""

    def twin(self, tokens: list[int]) -> "Constraint":
        """Returns one like this with the given list of tokens, for a new sequence of the sidecar."""
        return replace(self, key=next(_keys), tokens=tokens, complete_at=-1)

    def spend_on_reasoning(self, budget: Budget, thoughts: int) -> None:
        """A sequence keeps the budget that it began with, so another share takes a new one."""
        left = budget.left_after(thoughts)
        if left != self.max_tokens:
            self.key = next(_keys)
            self.max_tokens = left
            self.force_closed = left == budget.needed


class Window(NamedTuple):
    """A request's positions in one step: one for its next token, and one after each draft.

    With the drafts `x </think> {`, positions 0 and 1 are free, and the grammar begins at 2 and sees the one draft `{`.
    With `x <tool_call> {`, the token that ends the reasoning is output too, so `origin` is 1 and `free` is still 2.
    """

    drafts: Sequence[int] = ()
    """The drafts that follow any reasoning."""
    origin: int = 0
    """The position of the grammar's next token."""
    free: int = 0
    """How many leading positions are still reasoning."""
    answers: bool = True
    """False if all of them are."""
    last_thought: tuple[int, int] | None = None
    """One of those at which the budget ends the reasoning, and the token that does it."""


PLAIN = Window()
