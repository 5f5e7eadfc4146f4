"""A request that must end valid within its max_tokens, of which the engine's reasoning takes a share."""

import functools
from typing import NamedTuple

from .._client import Client
from .._grammar import Grammar
from .sidecar import Sidecar

_AMPLE = 1 << 20
# Any other error is the sidecar's, and a client may try again.
_REQUEST_FAULTS = ("token_budget", "work_budget", "invalid_argument")


class Budget(NamedTuple):
    limit: int
    """The tokens of the whole output, with its reasoning and its stop token."""
    needed: int
    """The fewest of them that the grammar can do with."""
    reasoning_end: int | None
    """The token that ends reasoning, if one token does."""

    def left_after(self, thoughts: int) -> int:
        """Returns the grammar's share. It is never too small, since drafts may look past the deadline."""
        return max(self.limit - thoughts, self.needed)

    def deadline(self, length: int) -> int:
        """Returns the position, after so many tokens, at which reasoning must end."""
        return self.limit - self.needed - length - 1


@functools.lru_cache(maxsize=256)
def needed_tokens(sidecar: Sidecar, grammar: Grammar, stops: frozenset[int]) -> int:
    """Returns the smallest budget that the sidecar accepts. Raises ValueError if there is none."""

    def ask(client: Client) -> int:
        with client.stream() as stream:
            step = stream.masks([stream.start(grammar, stop_tokens=stops, max_tokens=_AMPLE)])
        if step.errors and step.errors[0].code in _REQUEST_FAULTS:
            raise ValueError(step.errors[0].message)
        step.raise_for_errors()
        return int(step.needed_tokens[0])

    return sidecar.call(ask)
