"""A new request's first mask, made before the request joins a batch, where it would hold up the others."""

import functools
import time

import numpy as np

from .._client import Client
from .._errors import UnavailableError
from .._grammar import Grammar
from .._results import Masks
from .._spec import Spec
from .sidecar import Sidecar
from .table import Ints

_POLL_SECONDS = 0.002
# Any other error is the sidecar's, and a client may try again.
_REQUEST_FAULTS = ("token_budget", "work_budget", "invalid_argument")


def first_step(
    sidecar: Sidecar, grammar: Grammar, stops: frozenset[int], max_tokens: int | None = None, drops_space: bool = False
) -> Masks:
    """Takes a sequence's first step on a stream of its own. Raises ValueError if the request is at fault."""

    def ask(client: Client) -> Masks:
        deadline = time.monotonic() + sidecar.settings.timeout
        with client.stream() as stream:
            rows = [stream.start(grammar, stop_tokens=stops, max_tokens=max_tokens, drop_leading_space=drops_space)]
            while (step := stream.masks(rows, may_wait=True)).waiting[0]:
                if time.monotonic() > deadline:
                    raise UnavailableError("the sidecar has not made the first mask in time")
                time.sleep(_POLL_SECONDS)
        if step.errors and step.errors[0].code in _REQUEST_FAULTS:
            raise ValueError(step.errors[0].message)
        step.raise_for_errors()
        return step

    return sidecar.call(ask)


@functools.lru_cache(maxsize=256)
def prepare(sidecar: Sidecar, grammar: Grammar, drops_space: bool = False) -> None:
    """Has the sidecar make a grammar's first mask, which it then remembers."""
    first_step(sidecar, grammar, frozenset(), drops_space=drops_space)


def first_masks(sidecar: Sidecar, spec: Spec) -> tuple[int, Ints]:
    """Returns a first token, with the masks before and after it, for a self-test to compare the engine's with."""
    client = sidecar.client()
    with client.stream() as stream:
        sequence = stream.start(client.compile(spec))
        before = stream.masks([sequence]).bitmask()
        token = int(np.unpackbits(before.view(np.uint8), bitorder="little").argmax())
        return token, stream.masks([sequence], drafts=[[token]]).bitmask()
