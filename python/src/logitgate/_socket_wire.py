"""A stream's messages over the step channel: plain frames on the sidecar's Unix socket (docs/reference/api.md)."""

import contextlib
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable

import grpc

from ._errors import WireError

_GREETING = b"logitgate steps 1\n"
# The length of a frame's body, and a gRPC status code. Under any code but 0 the body says why the stream ends.
_HEADER = struct.Struct("<II")
_CODES = {code.value[0]: code for code in grpc.StatusCode}
# Nearly any response fits, and malloc serves this size without asking the kernel.
_READ_BYTES = 120_000
# How long to look for an answer before going to sleep.
_AWAKE_SECONDS = 200e-6
# A longer wait does not fit in poll's milliseconds.
_LONGEST_POLL = 86400.0


class SocketWire:
    def __init__(self, path: str, timeout: float) -> None:
        """Raises OSError if no sidecar answers the greeting, as where a proxy for gRPC holds the socket."""
        self._timeout = timeout
        # The stream's last frame comes unasked, so it may be read along with the answer before it.
        self._unread = b""
        # Keeps another thread from closing the descriptor, whose number may be given out again, during a step.
        self._in_use = threading.RLock()
        self._lingers = False
        self._closed = threading.Event()
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._greet(path)
        except BaseException:
            self._socket.close()
            raise
        self._socket.setblocking(False)
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        self._writable = select.poll()
        self._writable.register(self._socket, select.POLLOUT)

    def round_trip(self, request: bytes | None) -> bytes | None:
        deadline = time.monotonic() + self._timeout
        with self._in_use:
            try:
                if request is None:
                    self._socket.shutdown(socket.SHUT_WR)
                    return self._receive(deadline)
                self._send(_HEADER.pack(len(request), 0) + request, deadline)
                return self._receive(deadline)
            except TimeoutError:
                raise
            except EOFError:
                if request is None:
                    return None
                raise WireError(grpc.StatusCode.UNAVAILABLE, "the sidecar hung up") from None
            except OSError as error:
                raise WireError(grpc.StatusCode.UNAVAILABLE, str(error)) from None

    def linger(self) -> Callable[[], bool]:
        self._lingers = True
        return self._read_to_end

    def close(self) -> None:
        if self._lingers:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
            self._closed.set()
            return
        # This wakes a thread that waits for an answer, and ends the stream even if another process has the descriptor.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with self._in_use:
            self._socket.close()

    def disown(self) -> None:
        self._socket.close()

    def _read_to_end(self) -> bool:
        self._closed.wait()
        with self._in_use, self._socket, contextlib.suppress(ConnectionError):
            self._socket.setblocking(True)
            while self._socket.recv(_READ_BYTES):
                pass
        return True

    def _greet(self, path: str) -> None:
        self._socket.settimeout(min(self._timeout, _LONGEST_POLL))
        self._socket.connect(path)
        self._socket.sendall(_GREETING, socket.MSG_NOSIGNAL)
        with self._socket.makefile("rb", buffering=0) as reader:
            if any(reader.read(1) != bytes([expected]) for expected in _GREETING):
                raise ConnectionError("the other side does not speak the step channel")

    def _send(self, frame: bytes | memoryview, deadline: float) -> None:
        while True:
            try:
                sent = self._socket.send(frame, socket.MSG_NOSIGNAL)
            except BlockingIOError:
                sent = 0
            except ConnectionError:
                return  # The sidecar's last frame says why it hung up.
            if sent == len(frame):
                return
            frame = memoryview(frame)[sent:]
            _wait(self._writable, deadline)

    def _receive(self, deadline: float) -> bytes:
        """Returns the body of the next frame."""
        data = self._unread
        while len(data) < _HEADER.size:
            data += self._read(_READ_BYTES, deadline)
        size, code = _HEADER.unpack_from(data)
        end = _HEADER.size + size
        if len(data) < end:
            data = self._read_on(data, end, deadline)
        self._unread = data[end:]
        body = data[_HEADER.size : end]
        if code:
            raise WireError(_CODES.get(code, grpc.StatusCode.UNKNOWN), body.decode(errors="replace"))
        return body

    def _read_on(self, start: bytes, size: int, deadline: float) -> bytes:
        parts = [start]
        missing = size - len(start)
        while missing:
            parts.append(self._read(min(missing, _READ_BYTES), deadline))
            missing -= len(parts[-1])
        return b"".join(parts)

    def _read(self, most: int, deadline: float) -> bytes:
        # A small step is answered in less time than it takes to sleep and be woken.
        awake_until = time.monotonic() + _AWAKE_SECONDS
        while not self._readable.poll(0):
            if time.monotonic() > awake_until:
                _wait(self._readable, deadline)
                break
            os.sched_yield()  # The sidecar may be waiting for this core.
        data = self._socket.recv(most)
        if not data:
            raise EOFError
        return data


def _wait(event: "select.poll", deadline: float) -> None:
    while not event.poll(1000 * min(max(deadline - time.monotonic(), 0), _LONGEST_POLL)):
        if time.monotonic() >= deadline:
            raise TimeoutError
