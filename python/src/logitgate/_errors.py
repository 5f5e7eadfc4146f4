"""The exceptions of the package, and their making from the protocol's errors."""

import grpc

from .v1 import logitgate_pb2 as pb


class Error(Exception):
    """The base of every exception that is particular to logitgate."""


class UnavailableError(Error):
    """The sidecar cannot be reached, or the stream to it has ended."""


class StepTimeoutError(UnavailableError):
    """The sidecar did not answer a step in time. The stream is closed."""


class VocabularyMismatchError(Error):
    """The sidecar serves another vocabulary than the caller's tokenizer or logits have, and cannot be given that."""


class DeviceError(Error):
    """Logits cannot be shared with the sidecar."""


class CompileError(Error):
    """The sidecar refuses a spec.

    `cause` is "malformed", "unsupported", "unsatisfiable" or "too_large". The place is `pointer`, a JSON pointer, or
    in a spec that is not JSON `line` and `column`, which count from 1 and are otherwise 0.
    """

    def __init__(self, cause: str, pointer: str, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(cause, pointer, message, line, column)
        self.cause, self.pointer, self.message, self.line, self.column = cause, pointer, message, line, column

    def __str__(self) -> str:
        return f"{self._summary()}: {self.message}"

    def _summary(self) -> str:
        place = f"line {self.line}, column {self.column}" if self.line else f"#{self.pointer}"
        return f"{self.cause} at {place}"


class _CodedError(Error):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class RequestError(_CodedError):
    """The sidecar refuses a whole request and goes on. `code` is a name such as "resource_exhausted"."""


class RowError(_CodedError):
    """One row of a step failed. `code` is a name such as "token_not_allowed"."""


class WireError(Exception):
    """The status with which a stream broke. It never leaves the package."""

    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        super().__init__(f"{code.name}: {_with_flag(details)}")
        self.code = code


def from_refusal(refusal: pb.Refusal) -> CompileError:
    cause = _name(pb.RefusalCause.items(), refusal.cause, "REFUSAL_CAUSE_")
    return CompileError(cause, refusal.pointer, refusal.message, refusal.line, refusal.column)


_REFUSALS = (
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.FAILED_PRECONDITION,
)


def _with_flag(details: str) -> str:
    """Adds the flag to the transport's own refusal of a request that is too large."""
    return details + " (--max-message-mib)" if "received message larger than max" in details else details


def from_status(error: grpc.RpcError, address: str) -> Error:
    if error.code() in _REFUSALS:
        return RequestError(error.code().name.lower(), _with_flag(error.details() or ""))
    return UnavailableError(f"no answer from the sidecar at {address}: {error.details()}")


def code_of(error: pb.Error) -> str:
    return _name(pb.ErrorCode.items(), error.code, "ERROR_CODE_")


def _name(values: list[tuple[str, int]], number: int, prefix: str) -> str:
    """Names an enum's value, which a newer sidecar may have added."""
    return next((name.removeprefix(prefix).lower() for name, value in values if value == number), "unspecified")
