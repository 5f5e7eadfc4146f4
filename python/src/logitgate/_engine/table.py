"""What a worker's table of masks does, on any device, and the arrays that tell it what to do."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from ..v1 import logitgate_pb2 as pb

Ints: TypeAlias = npt.NDArray[np.int32]
Measures: TypeAlias = npt.NDArray[np.void]

# A line of `rows` or `probes` begins with the place of its logits: a request of the worker's batch, and a position in
# that request. Request r has the rows of logits from bounds[r] up to bounds[r + 1]. A line whose place is not among
# them is skipped, since an engine may drop drafts, or give a request to another worker.
REQUEST, POSITION, SLOT = 0, 1, 2

# In `rows`, the last column has a token for the two slots below, which need no mask.
TOKEN, ROW_COLUMNS = 3, 4
ONLY = -1
"""Blocks every token but that one."""
BAN = -2
"""Blocks that token alone. A place has one line with any other slot, or any number with this one."""

# In `probes`, SLOT has the allowed tokens, and VALUE_SLOT those of the blocked ones that would have made a value, or -1
# for none. RANK is 1 if the likeliest allowed tokens are wanted.
VALUE_SLOT, RANK, PROBE_COLUMNS = 3, 4, 5

MAX_RANKED = 20
SKIPPED, MEASURED, NOT_FINITE = 0, 1, 2
"""A measure's status. A probe is also skipped if every allowed logit is -inf. Only MEASURED sets the other fields."""

# Masses are shares of the softmax over the vocabulary, without the padding. The token is the likeliest, the lowest
# on a tie, or -1 with masses of 0 if none is above -inf.
_REMOVED = np.dtype([("mass", "<f4"), ("token", "<i4"), ("token_mass", "<f4")])
MEASURE = np.dtype(
    [
        ("status", "<i4"),
        ("structure", _REMOVED),  # the blocked tokens that are not in the value mask
        ("value", _REMOVED),
        ("ranked", "<i4"),  # how many follow: best first, the lowest on a tie, and none at -inf
        ("tokens", "<i4", MAX_RANKED),
        ("logprobs", "<f4", MAX_RANKED),  # among the allowed tokens
    ]
)


class Table(Protocol):
    """A worker's copy of a stream's slot table. On a GPU its calls only queue work, in the engine's current stream.

    `logits` is a matrix of float32, float16 or bfloat16, whose rows may be strided, and wider or narrower than the
    vocabulary. `bounds` is a vector of int32, on the device of the logits or in NumPy.
    """

    def update(self, updates: pb.SlotUpdates) -> None:
        """Changes the masks."""

    def mask(self, logits: Any, bounds: Any, rows: Ints) -> None:
        """Sets the blocked logits of each row to -inf. A slot that the table does not have blocks them all."""

    def measure(self, logits: Any, bounds: Any, probes: Ints) -> Callable[[], Measures]:
        """Weighs what the masks will remove. The function that it returns waits for the results, in any thread."""
