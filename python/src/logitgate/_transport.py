"""The calls of the protocol, with deadlines."""

import functools
import queue
import threading
import time
from typing import Any

import grpc

from . import _access
from ._access import Access
from ._errors import RequestError, StepTimeoutError, UnavailableError, code_of, details_of, from_refusal, from_status
from ._grammar import Grammar, Note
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


class Channel:
    def __init__(self, address: str, timeout: float, access: Access | None) -> None:
        self.address = address
        self._timeout = timeout
        local = address.startswith("unix:")
        self._access = Access() if local else access or _access.from_environment()
        self._channel = _access.open_channel(address, self._access, _SOCKET_OPTIONS if local else _OPTIONS)

    def info(self, timeout: float | None = None) -> pb.InfoResponse:
        return pb.InfoResponse.FromString(self._unary("Info", pb.InfoRequest().SerializeToString(), timeout))

    def compile(self, request: pb.CompileRequest, timeout: float | None = None) -> Grammar:
        response = pb.CompileResponse.FromString(self._unary("Compile", request.SerializeToString(), timeout))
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

    def steps(self, timeout: float) -> "StepCall":
        call: grpc.StreamStreamMultiCallable[bytes, bytes] = self._channel.stream_stream(_SERVICE + "Step")
        method = functools.partial(call, metadata=_access.metadata(self._access))
        return StepCall(method, self.address, timeout)

    def close(self) -> None:
        self._channel.close()

    def _unary(self, method: str, request: bytes, timeout: float | None, service: str = _SERVICE) -> bytes:
        call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(service + method)
        try:
            return call(
                request, timeout=timeout or self._timeout, metadata=_access.metadata(self._access), wait_for_ready=True
            )
        except grpc.RpcError as error:
            raise from_status(error, self.address) from None


class StepCall:
    """One Step call, used in lockstep. gRPC has no deadline for a single message, so a watchdog thread keeps it."""

    def __init__(self, method: Any, address: str, timeout: float) -> None:
        self.abandoned = False
        """Whether we hung up on a sidecar that may still be using the stream's buffers."""
        self._address = address
        self._timeout = timeout
        self._deadline: float | None = None
        self._ended = threading.Event()
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._responses = method(iter(self._requests.get, None))
        threading.Thread(target=self._watch, name="logitgate-watchdog", daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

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

    def abandon(self) -> None:
        if not self.ended:
            self.abandoned = True
            self._end()

    def _send(self, request: bytes | None) -> bytes | None:
        self._deadline = time.monotonic() + self._timeout
        try:
            self._requests.put(request)
            answer: bytes | None = next(self._responses, None)
        except grpc.RpcError as error:
            if self.abandoned:
                raise StepTimeoutError(f"the sidecar at {self._address} took over {self._timeout} s") from None
            self.abandoned = error.code() == grpc.StatusCode.CANCELLED
            self._end()
            raise UnavailableError(
                f"the stream to {self._address} broke with {error.code().name}: {details_of(error)}"
            ) from None
        except BaseException:
            # After an interrupt, the next answer would belong to this request.
            self.abandon()
            raise
        finally:
            self._deadline = None
        if answer is None:
            self._end()
        return answer

    def _end(self) -> None:
        self._ended.set()
        self._responses.cancel()
        self._requests.put(None)

    def _watch(self) -> None:
        # Steps never wake this thread: one that begins during a sleep has its deadline after that sleep's end.
        pause = self._timeout
        while not self._ended.wait(min(pause, threading.TIMEOUT_MAX)):
            deadline = self._deadline
            pause = self._timeout if deadline is None else deadline - time.monotonic()
            if pause <= 0:
                self.abandon()
