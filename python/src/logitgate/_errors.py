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
    """The sidecar serves another vocabulary than the caller's tokenizer has."""


class DeviceError(Error):
    """Logits cannot be shared with the sidecar."""


class CompileError(Error):
    """The sidecar refuses a schema.

    `cause` is "malformed", "unsupported", "unsatisfiable" or "too_large", and `pointer` is the JSON pointer of the
    place in the schema.
    """

    def __init__(self, cause: str, pointer: str, message: str) -> None:
        super().__init__(cause, pointer, message)
        self.cause, self.pointer, self.message = cause, pointer, message

    def __str__(self) -> str:
        return f"{self.cause} at #{self.pointer}: {self.message}"


class _CodedError(Error):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class RequestError(_CodedError):
    """The sidecar refuses a whole request and goes on. `code` is a name such as "limit_exceeded"."""


class RowError(_CodedError):
    """One row of a step failed. `code` is a name such as "token_not_allowed"."""


def from_refusal(refusal: pb.Refusal) -> CompileError:
    return CompileError(
        _name(pb.RefusalCause.items(), refusal.cause, "REFUSAL_CAUSE_"), refusal.pointer, refusal.message
    )


def from_status(error: grpc.RpcError, address: str) -> Error:
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return RequestError("limit_exceeded", error.details() or "")
    if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
        return RequestError("invalid_argument", error.details() or "")
    return UnavailableError(f"no answer from the sidecar at {address}: {error.details()}")


def code_of(error: pb.Error) -> str:
    return _name(pb.ErrorCode.items(), error.code, "ERROR_CODE_")


def _name(values: list[tuple[str, int]], number: int, prefix: str) -> str:
    """Names an enum's value, which a newer sidecar may have added."""
    return next((name.removeprefix(prefix).lower() for name, value in values if value == number), "unspecified")
