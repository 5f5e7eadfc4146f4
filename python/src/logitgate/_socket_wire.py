"""A stream's messages over the step channel: plain frames on the sidecar's Unix socket, as docs/api.md describes."""

import contextlib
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
# One system call reads nearly any response.
_READ_BYTES = 1 << 18
# A longer wait does not fit in poll's milliseconds.
_LONGEST_POLL = 86400.0


class SocketWire:
    def __init__(self, path: str, timeout: float) -> None:
        """Raises OSError if no sidecar answers the greeting, as where a proxy for gRPC holds the socket."""
        self._timeout = timeout
        self._inbox = memoryview(bytearray(_READ_BYTES))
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
        inbox = self._inbox
        filled = len(self._unread)
        if filled:
            inbox[:filled] = self._unread
            self._unread = b""
        filled = self._fill(inbox, filled, _HEADER.size, deadline)
        size, code = _HEADER.unpack_from(inbox)
        end = _HEADER.size + size
        if filled < end:
            if end > len(inbox):
                inbox = memoryview(bytearray(end))
                inbox[:filled] = self._inbox[:filled]
            self._fill(inbox[:end], filled, end, deadline)
        elif filled > end:
            self._unread = bytes(inbox[end:filled])
        body = inbox[_HEADER.size : end].tobytes()
        if code:
            raise WireError(_CODES.get(code, grpc.StatusCode.UNKNOWN), body.decode(errors="replace"))
        return body

    def _fill(self, inbox: memoryview, filled: int, wanted: int, deadline: float) -> int:
        """Reads on until the inbox holds at least the wanted bytes, and returns how many it holds."""
        while filled < wanted:
            _wait(self._readable, deadline)
            count = self._socket.recv_into(inbox[filled:])
            if not count:
                raise EOFError
            filled += count
        return filled


def _wait(event: "select.poll", deadline: float) -> None:
    while not event.poll(1000 * min(max(deadline - time.monotonic(), 0), _LONGEST_POLL)):
        if time.monotonic() >= deadline:
            raise TimeoutError
