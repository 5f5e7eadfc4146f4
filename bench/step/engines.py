"""Logitgate and the peers behind one face: `compile` and `start` are set-up, and `step` is what the benchmark times.

A step gives each row its last token, or None if the row is new, and ends with every row's dense mask in `bitmask`.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

from common import corpus
from common.peers import Bitmask, GeneralPeer
from common.sidecar import cpu_sidecar

import logitgate


class Logitgate:
    name = "logitgate"
    refusal = logitgate.CompileError

    def __init__(self, client: logitgate.Client, stream: logitgate.Stream) -> None:
        # The reading that llguidance has.
        self.compile = functools.partial(client.compile, order="declared", closed_objects=False)
        self.start = stream.start
        self.release = stream.release
        self.sidecar_seconds: list[float] = []  # of each step
        self._stream = stream

    def step(self, rows: list[Any], tokens: list[int | None], bitmask: Bitmask) -> None:
        masks = self._stream.masks(rows, tokens=[() if token is None else (token,) for token in tokens])
        masks.bitmask(bitmask)
        self.sidecar_seconds.append(masks.sidecar_seconds)


@contextlib.contextmanager
def fresh_logitgate(binary: str, *flags: str) -> Iterator[Logitgate]:
    with (
        cpu_sidecar(binary, str(corpus.llama_folder()), "--log-level", "warn", *flags) as address,
        logitgate.Client(address) as client,
        client.stream() as stream,
    ):
        yield Logitgate(client, stream)


class InProcess:
    """A peer that steps on so many threads."""

    refusal = RuntimeError

    def __init__(self, peer: GeneralPeer, compile: Callable[[str], Any], threads: int) -> None:
        self.name = f"{peer.package} {version(peer.package)}, {threads} thread{'s' * (threads > 1)}"
        self.threads = threads
        self.compile = compile
        self.start = peer.start
        self.step = peer.batch_step(threads)

    def release(self, row: Any) -> None:
        """Matchers are freed with their last reference."""


Engine = Logitgate | InProcess
