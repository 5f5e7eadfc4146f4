"""A stream's messages over gRPC's Step call."""

import functools
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

import grpc

from ._errors import WireError

_Answers = queue.SimpleQueue[bytes | WireError | None]


class GrpcWire:
    """gRPC has no deadline for a single message, so a watchdog thread keeps it."""

    def __init__(self, method: Any, timeout: float) -> None:
        self._timeout = timeout
        self._deadline: float | None = None
        self._late = False
        self._closed = threading.Event()
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        # Once the wire lingers, another thread reads the responses, so that a timeout need not cancel the call.
        self._answers: _Answers | None = None
        self._responses = method(iter(self._requests.get, None))
        threading.Thread(target=self._watch, name="logitgate-watchdog", daemon=True).start()

    def round_trip(self, request: bytes | None) -> bytes | None:
        if self._answers is not None:
            self._requests.put(request)
            return _take(self._answers, self._timeout)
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

    def linger(self) -> Callable[[], bool]:
        self._answers = queue.SimpleQueue()
        return functools.partial(self._read_to_end, self._answers)

    def close(self) -> None:
        self._closed.set()
        if self._answers is None:
            self._responses.cancel()
        self._requests.put(None)

    def disown(self) -> None:
        """Does nothing, since gRPC owns the connection."""

    def _read_to_end(self, answers: _Answers) -> bool:
        try:
            for answer in self._responses:
                answers.put(answer)
        except grpc.RpcError as error:
            answers.put(WireError(error.code(), error.details() or ""))
            return error.code() != grpc.StatusCode.CANCELLED
        answers.put(None)
        return True

    def _watch(self) -> None:
        # Steps never wake this thread: one that begins during a sleep has its deadline after that sleep's end.
        pause = self._timeout
        while not self._closed.wait(min(pause, threading.TIMEOUT_MAX)):
            deadline = self._deadline
            pause = self._timeout if deadline is None else deadline - time.monotonic()
            if pause <= 0:
                self._late = True
                self.close()


def _take(answers: _Answers, timeout: float) -> bytes | None:
    try:
        answer = answers.get(timeout=min(timeout, threading.TIMEOUT_MAX))
    except queue.Empty:
        raise TimeoutError from None
    if isinstance(answer, WireError):
        raise answer
    return answer
