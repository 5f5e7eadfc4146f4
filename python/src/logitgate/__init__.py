"""The client of logitgate, a sidecar that makes a language model's output follow a schema."""

from ._buffer import LogitsBuffer
from ._client import Client, Info, fingerprint
from ._errors import (
    CompileError,
    DeviceError,
    Error,
    RequestError,
    RowError,
    StepTimeoutError,
    UnavailableError,
    VocabularyMismatchError,
)
from ._grammar import Grammar, Note
from ._results import Masks, Report, Samples, Step
from ._sampling import Sampling
from ._stream import Stream

__all__ = [
    "Client",
    "CompileError",
    "DeviceError",
    "Error",
    "Grammar",
    "Info",
    "LogitsBuffer",
    "Masks",
    "Note",
    "Report",
    "RequestError",
    "RowError",
    "Samples",
    "Sampling",
    "Step",
    "StepTimeoutError",
    "Stream",
    "UnavailableError",
    "VocabularyMismatchError",
    "fingerprint",
]
