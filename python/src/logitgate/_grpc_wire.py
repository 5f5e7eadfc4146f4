"""A stream's messages over gRPC's Step call."""

import queue
import threading
import time
from typing import Any

import grpc

from ._errors import WireError


class GrpcWire:
    """gRPC has no deadline for a single message, so a watchdog thread keeps it."""

    def __init__(self, method: Any, timeout: float) -> None:
        self._timeout = timeout
        self._deadline: float | None = None
        self._late = False
        self._closed = threading.Event()
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._responses = method(iter(self._requests.get, None))
        threading.Thread(target=self._watch, name="logitgate-watchdog", daemon=True).start()

    def round_trip(self, request: bytes | None) -> bytes | None:
        self._deadline = time.monotonic() + self._timeout
        try:
            self._requests.put(request)
            answer: bytes | None = next(self._responses, None)
        except grpc.RpcError as error:
            if self._late:
                raise TimeoutError from None
            raise WireError(error.code(), error.details() or "") from None
        finally:
            self._deadline = None
        return answer

    def close(self) -> None:
        self._closed.set()
        self._responses.cancel()
        self._requests.put(None)

    def disown(self) -> None:
        """Does nothing, since gRPC owns the connection."""

    def _watch(self) -> None:
        # Steps never wake this thread: one that begins during a sleep has its deadline after that sleep's end.
        pause = self._timeout
        while not self._closed.wait(min(pause, threading.TIMEOUT_MAX)):
            deadline = self._deadline
            pause = self._timeout if deadline is None else deadline - time.monotonic()
            if pause <= 0:
                self._late = True
                self.close()
