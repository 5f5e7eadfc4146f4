"""When an engine asks the sidecar for drafts, and for how many.

A proposal is made from a request's newest token, and is verified by the next forward pass. So the sidecar's step comes
before that pass, and its answer also has the masks that the pass will need.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .constraint import Constraint

LARGEST_BATCH = 64
"""Past this many requests a device has little to spare, and a rejected draft takes another request's time."""

# The drafts that one pass may hold, shared evenly among its requests.
_DRAFTS_IN_A_PASS = 256
# Up to about this many tokens, a pass waits for the model's weights more than it computes. The CPU's is measured.
_CHEAP_TOKENS_ON_A_CPU = 10
_CHEAP_TOKENS = 48
# A request is given this many passes to accept a draft, and after that one pass in so many.
_PATIENCE = 4
_RETRY_EVERY = 8
# An engine that overlaps its passes loses that for all of its requests, so one in so many must stand to gain.
_REQUESTS_PER_GAINER = 4


class Wanted(NamedTuple):
    """What a step asks the sidecar to propose."""

    most: int
    """Tokens for each request."""
    least_chance: float
    """How likely a draft must be to be accepted."""
    histories: Sequence[Sequence[int]]
    """For each request, all that the model has seen: its prompt, any reasoning, and then `Constraint.tokens`."""


def drafts_per_request(most: int, batch: int) -> int:
    """Returns how many drafts each request may have in a batch, which counts unconstrained requests too."""
    if not 0 < batch <= LARGEST_BATCH:
        return 0
    return min(most, _DRAFTS_IN_A_PASS // batch)


def least_chance(batch: int, *, on_cpu: bool) -> float:
    """Returns the chance at which a draft is worth its place. The sidecar knows neither the device nor the batch.

    Once a pass's time grows with its tokens, a rejected draft costs nearly as much as an accepted one gains.
    """
    cheap = _CHEAP_TOKENS_ON_A_CPU if on_cpu else _CHEAP_TOKENS
    return min(0.08 + batch / (batch + cheap), 0.9)


def most_in_a_pass(most: int, largest_batch: int) -> int:
    """Returns a ceiling on the drafts of any one pass."""
    return min(most * largest_batch, _DRAFTS_IN_A_PASS)


def worth_waiting(answering: Iterable[Constraint], batch: int) -> bool:
    """Returns whether an engine that could begin its next pass now should wait for the last one's tokens.

    Without them there is nothing to propose from. `answering` are the batch's requests that are past any reasoning.
    """
    hopeful = sum(c.plain_passes < _PATIENCE or c.plain_passes % _RETRY_EVERY == 0 for c in answering)
    return hopeful > 0 and hopeful * _REQUESTS_PER_GAINER >= batch
