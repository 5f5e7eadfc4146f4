"""An adapter's settings, and a connection that outlasts the sidecar's restarts."""

import functools
import logging
import math
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from .. import _tracing
from .._client import Client
from .._errors import CompileError, UnavailableError
from .._grammar import Grammar
from .._sequences import MAX_PROPOSALS
from .._vocabulary import Vocabulary

_Result = TypeVar("_Result")

log = logging.getLogger("logitgate")


@functools.lru_cache(maxsize=4096)
def warn_once(message: str) -> None:
    """Logs what every request with the same spec would repeat, and names the first of them."""
    request_id = _tracing.request_id()
    log.warning("%s%s", message, f" (request {request_id})" if request_id else "")


def log_notes(grammar: Grammar) -> None:
    """Leaves out a note's message, which may quote the spec. That of a GBNF or Lark grammar begins with its line."""
    for note in grammar.notes:
        line = re.match(r"line \d+", note.message)
        place = line[0] if line and not note.pointer else f"#{note.pointer[:200]}"
        warn_once(
            f"logitgate has a note on grammar {grammar.id[:12]}, at {place!r}: "
            "that part has no effect, or not the expected one, and `logitgate lint` says why"
        )


def log_failure(request_id: str, error: Exception) -> None:
    """Leaves out a refusal's message, which may quote a text that an application has put in its spec."""
    if isinstance(error, CompileError):
        log.warning("logitgate refuses the spec of request %s: %.300r", request_id, error._summary())
    else:
        log.error("logitgate fails request %s: %s", request_id, error)


# Long enough for a sidecar to restart and load a large vocabulary.
_DEFAULT_TIMEOUT = "10"
# A call to a sidecar that is down holds up unconstrained requests too, so it is made briefly and seldom.
_PROBE_SECONDS = 0.1
_PROBE_PAUSE = 1.0
_WARM_UP_SECONDS = 120.0
_WARM_UP_PAUSE = 0.05


@dataclass(frozen=True)
class Settings:
    address: str
    mode: str
    timeout: float
    shared_folder: str | None
    proposals: int = 0
    """The most drafts that the sidecar proposes for one request in one pass."""

    @classmethod
    def from_environment(cls) -> "Settings":
        mode = os.environ.get("LOGITGATE_MODE") or "engine"
        if mode not in ("engine", "sidecar"):
            raise ValueError(f"LOGITGATE_MODE is {mode!r}: set it to engine or sidecar")
        text = os.environ.get("LOGITGATE_TIMEOUT") or _DEFAULT_TIMEOUT
        try:
            timeout = float(text)
        except ValueError:
            timeout = math.nan
        if not 0 < timeout < math.inf:
            raise ValueError(f"LOGITGATE_TIMEOUT is {text!r}: set it to a number of seconds above 0")
        proposals = os.environ.get("LOGITGATE_PROPOSALS") or "0"
        if not proposals.isdecimal() or int(proposals) > MAX_PROPOSALS:
            raise ValueError(
                f"LOGITGATE_PROPOSALS is {proposals!r}: set it to a number of drafts up to {MAX_PROPOSALS}, such as 8"
            )
        shared_folder = os.environ.get("LOGITGATE_SHARED_FOLDER") or None
        return cls(os.environ["LOGITGATE_ADDRESS"], mode, timeout, shared_folder, int(proposals))


class Sidecar:
    """A client that threads may share. After one call has waited in vain, others fail fast until the sidecar is up.

    It connects at its first call, and supplies the engine's `vocabulary` whenever the sidecar lacks that.
    """

    def __init__(self, settings: Settings, vocabulary: Vocabulary | None = None) -> None:
        self.settings = settings
        self._vocabulary = vocabulary
        self._client: Client | None = None
        self._next_probe: float | None = None

    def client(self) -> Client:
        return self.call(lambda client: client)

    def call(self, action: Callable[[Client], _Result]) -> _Result:
        if (next_probe := self._next_probe) is not None and time.monotonic() < next_probe:
            raise UnavailableError(f"the sidecar at {self.settings.address} is down")
        try:
            result = action(self._connect())
        except UnavailableError:
            # One slow compilation is no reason to turn other requests away.
            if self._next_probe is not None or not self._answers():
                self.mark_down()
            raise
        self._next_probe = None
        return result

    def wait_until_warm(self) -> None:
        """Holds up an engine's start-up, so that its first requests find the common masks and the pins ready."""
        deadline = time.monotonic() + _WARM_UP_SECONDS
        while self.call(lambda client: client._channel.info()).warming:
            if time.monotonic() > deadline:
                log.warning("logitgate goes on while the sidecar still warms the vocabulary")
                return
            time.sleep(_WARM_UP_PAUSE)

    def compile_again(self, grammar: Grammar) -> None:
        """Brings back a grammar that the sidecar has evicted, or lost in a restart."""
        self.call(lambda client: client._channel.compile(grammar._request))

    def mark_down(self) -> None:
        self._next_probe = time.monotonic() + _PROBE_PAUSE

    def _probe(self) -> None:
        Client(self.settings.address, timeout=_PROBE_SECONDS).close()

    def _answers(self) -> bool:
        try:
            self._probe()
        except UnavailableError:
            return False
        return True

    def _connect(self) -> Client:
        settings = self.settings
        if self._next_probe is not None:
            self._probe()
        if self._client is None:
            self._client = Client(
                settings.address,
                vocabulary=self._vocabulary,
                timeout=settings.timeout,
                shared_folder=settings.shared_folder,
            )
        return self._client
