"""The calls of the protocol, with deadlines."""

import contextlib
import functools
import os
import threading
import time
import urllib.parse
import weakref
from collections.abc import Callable
from typing import Protocol

import grpc

from . import _access, _tracing
from ._access import Access
from ._errors import RequestError, StepTimeoutError, UnavailableError, WireError, code_of, from_refusal, from_status
from ._grammar import Grammar, Note
from ._grpc_wire import GrpcWire
from ._socket_wire import SocketWire
from ._vocabulary import Vocabulary
from .v1 import logitgate_pb2 as pb
from .v1.receipt_pb2 import GetReceiptsRequest, GetReceiptsResponse, Receipt

_SERVICE = "/logitgate.v1.LogitgateService/"

_OPTIONS: list[tuple[str, int | str]] = [
    # A batch of masks that are all new passes gRPC's default of 4 MiB.
    ("grpc.max_receive_message_length", -1),
    # A sidecar is near, so look for it often while it starts.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]
# gRPC would send a socket's path, escaped, which is no valid authority.
_SOCKET_OPTIONS = [*_OPTIONS, ("grpc.default_authority", "localhost")]

# The sidecar answers once it has built what its masks need, which a busy machine may take long over.
_ADD_SECONDS = 60.0


class Channel:
    def __init__(self, address: str, timeout: float, access: Access | None) -> None:
        self.address = address
        self.vocabulary: Vocabulary | None = None
        """What the calls are about, if not the sidecar's default. It is supplied whenever the sidecar lacks it."""
        self._supplying = threading.Lock()
        self._timeout = timeout
        local = address.startswith("unix:")
        self._socket_path = urllib.parse.unquote(urllib.parse.urlsplit(address).path) if local else None
        self._access = Access() if local else access or _access.from_environment()
        self._channel = _access.open_channel(address, self._access, _SOCKET_OPTIONS if local else _OPTIONS)

    def info(self, timeout: float | None = None) -> pb.InfoResponse:
        return pb.InfoResponse.FromString(self._about_vocabulary("Info", pb.InfoRequest(), timeout))

    def compile(self, request: pb.CompileRequest, timeout: float | None = None) -> Grammar:
        response = pb.CompileResponse.FromString(self._about_vocabulary("Compile", request, timeout))
        if response.HasField("refusal"):
            raise from_refusal(response.refusal)
        return Grammar(response.grammar_id, tuple(Note(n.pointer, n.message) for n in response.notes), request)

    def receipts(self, request_id: str) -> list[Receipt]:
        request = GetReceiptsRequest(request_id=request_id).SerializeToString()
        try:
            answer = self._unary("GetReceipts", request, None, "/logitgate.v1.ReceiptService/")
        except RequestError as error:
            if error.code != "not_found":
                raise
            return []
        return list(GetReceiptsResponse.FromString(answer).receipts)

    def steps(self, info: pb.InfoResponse, timeout: float) -> "StepCall":
        """Opens a stream in the fastest way that a fresh `info` offers."""
        call = StepCall(self._open_wire(info, timeout), self, timeout)
        if self.vocabulary is not None:
            try:
                # From now on the stream keeps the vocabulary from being evicted.
                call.exchange(pb.StepRequest(vocabulary=self.vocabulary.name))
            except RequestError:
                call.abandon()
                raise
        return call

    def close(self) -> None:
        for call in _live_calls():
            if call._channel is self:
                call.abandon()
        self._channel.close()

    def _open_wire(self, info: pb.InfoResponse, timeout: float) -> "Wire":
        if self._socket_path and info.step_channel:
            # This fails where a proxy holds the socket, and passes on only gRPC.
            with contextlib.suppress(OSError):
                return SocketWire(self._socket_path, timeout)
        call: grpc.StreamStreamMultiCallable[bytes, bytes] = self._channel.stream_stream(_SERVICE + "Step")
        return GrpcWire(functools.partial(call, metadata=_access.metadata(self._access)), timeout)

    def _about_vocabulary(
        self, method: str, request: pb.InfoRequest | pb.CompileRequest, timeout: float | None
    ) -> bytes:
        data, vocabulary = request.SerializeToString(), self.vocabulary
        if vocabulary is None:
            return self._unary(method, data, timeout)
        # Joined messages are read as one. The request stays as it is, since other clients may compile it too.
        data += type(request)(vocabulary=vocabulary.name).SerializeToString()
        try:
            return self._unary(method, data, timeout)
        except RequestError as error:
            if error.code != "not_found":
                raise
        self._supply(vocabulary, timeout)
        return self._unary(method, data, timeout)

    def _supply(self, vocabulary: Vocabulary, timeout: float | None) -> None:
        # After a restart every waiting thread comes here, and one copy of so many megabytes is enough.
        with self._supplying:
            if vocabulary.name not in pb.InfoResponse.FromString(self._unary("Info", b"", timeout)).vocabularies:
                addition = pb.AddVocabularyRequest(vocabulary=vocabulary._message)
                self._unary("AddVocabulary", addition.SerializeToString(), max(self._timeout, _ADD_SECONDS))

    def _unary(self, method: str, request: bytes, timeout: float | None, service: str = _SERVICE) -> bytes:
        call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(service + method)
        metadata = _access.metadata(self._access) + _tracing.metadata()
        attempt = functools.partial(call, request, metadata=metadata, wait_for_ready=True)
        deadline = time.monotonic() + (timeout or self._timeout)
        try:
            return attempt(timeout=timeout or self._timeout)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise from_status(error, self.address) from None
        # An idle connection learns of a restart only from a call that fails. None of ours is harmed by a second try.
        try:
            return attempt(timeout=deadline - time.monotonic())
        except grpc.RpcError as error:
            raise from_status(error, self.address) from None


class Wire(Protocol):
    """Carries one stream's messages, in lockstep."""

    def round_trip(self, request: bytes | None) -> bytes | None:
        """Returns the answer, or None at the stream's end, which None asks for. Raises TimeoutError or WireError."""

    def linger(self) -> Callable[[], bool]:
        """Makes `close` end only the requests. Another thread must then call the function that this returns.

        It waits for the end of the stream, and tells whether it was the sidecar's side that ended it.
        """

    def close(self) -> None:
        """Hangs up. Any thread may call it, and more than once."""

    def disown(self) -> None:
        """Lets go of what a forked child has inherited, and leaves the parent's stream as it is."""


class StepCall:
    """One stream of steps, which behaves the same on either wire."""

    def __init__(self, wire: Wire, channel: Channel, timeout: float) -> None:
        self.ended = False
        self.abandoned = False
        """Whether we hung up on a sidecar that may still be using the stream's buffers."""
        self._wire = wire
        self._channel = channel
        self._address = channel.address
        self._timeout = timeout
        _calls.add(weakref.ref(self, _calls.discard))

    def exchange(self, request: pb.StepRequest) -> pb.StepResponse:
        """Returns the answer to a request. Any exception but RequestError means that the call has ended."""
        if self.ended:
            raise UnavailableError("the stream is closed: open a new one")
        answer = self._send(request.SerializeToString())
        if answer is None:
            raise UnavailableError(f"the sidecar at {self._address} ended the stream")
        response = pb.StepResponse.FromString(answer)
        if response.HasField("error"):
            raise RequestError(code_of(response.error), response.error.message)
        return response

    def finish(self) -> None:
        """Ends the call, and waits until the sidecar has let go of the buffers."""
        if not self.ended:
            self._send(None)

    def linger(self) -> Callable[[], bool]:
        """See `Wire.linger`."""
        return self._wire.linger()

    def abandon(self) -> None:
        if not self.ended:
            self.abandoned = True
            self._end()

    def _send(self, request: bytes | None) -> bytes | None:
        try:
            answer = self._wire.round_trip(request)
        except TimeoutError:
            self.abandon()
            raise StepTimeoutError(f"the sidecar at {self._address} took over {self._timeout} s") from None
        except WireError as error:
            if self.abandoned:
                raise UnavailableError("the stream was closed during a step") from None
            self.abandoned = error.code == grpc.StatusCode.CANCELLED
            self._end()
            raise UnavailableError(f"the stream to {self._address} broke with {error}") from None
        except BaseException:
            # After an interrupt, the next answer would belong to this request.
            self.abandon()
            raise
        if answer is None:
            self._end()
        return answer

    def _end(self) -> None:
        self.ended = True
        self._wire.close()


# Not a WeakSet, which cannot be read while another thread adds to it.
_calls: set[weakref.ref[StepCall]] = set()


def _live_calls() -> list[StepCall]:
    calls = [reference() for reference in _calls.copy()]
    return [call for call in calls if call is not None and not call.ended]


def _disown_calls() -> None:
    """A child that used its parent's stream would take its answers, and one that held it would keep it open."""
    for call in _live_calls():
        call.ended = True
        call.abandoned = True
        call._wire.disown()


os.register_at_fork(after_in_child=_disown_calls)
