"""A request that must end valid within its max_tokens, of which the engine's reasoning takes a share."""

import functools
from typing import NamedTuple

from .._grammar import Grammar
from .first_mask import first_step
from .sidecar import Sidecar

_AMPLE = 1 << 20

FORCE_CLOSED = "force_closed"
"""What an engine's client gets as the reason for the stop, if the budget has shaped the output."""
WITH_TOOLS = "logitgate_budget cannot go with tools, since a call that a budget has closed is not safe to run"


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
def needed_tokens(sidecar: Sidecar, grammar: Grammar, stops: frozenset[int], drops_space: bool = False) -> int:
    """Returns the smallest budget that the sidecar accepts. Raises ValueError if there is none."""
    return int(first_step(sidecar, grammar, stops, _AMPLE, drops_space).needed_tokens[0])
