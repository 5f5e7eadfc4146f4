"""The client of logitgate, a sidecar that makes a language model's output follow a schema."""

from ._access import Access
from ._buffer import LogitsBuffer
from ._client import Client, Info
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
from ._results import Forced, Masks, Report, Samples, Step
from ._sampling import Sampling
from ._spec import GBNF, Choice, Lark, Regex, StructuralTag, Think, Tools
from ._stream import Stream
from ._vocabulary import Vocabulary, fingerprint
from .v1.receipt_pb2 import Receipt, ReceiptOptions

__all__ = [
    "GBNF",
    "Access",
    "Choice",
    "Client",
    "CompileError",
    "DeviceError",
    "Error",
    "Forced",
    "Grammar",
    "Info",
    "Lark",
    "LogitsBuffer",
    "Masks",
    "Note",
    "Receipt",
    "ReceiptOptions",
    "Regex",
    "Report",
    "RequestError",
    "RowError",
    "Samples",
    "Sampling",
    "Step",
    "StepTimeoutError",
    "Stream",
    "StructuralTag",
    "Think",
    "Tools",
    "UnavailableError",
    "Vocabulary",
    "VocabularyMismatchError",
    "fingerprint",
]
