"""The grammars that the sidecar has compiled."""

from dataclasses import dataclass, field

from .v1 import logitgate_pb2 as pb


@dataclass(frozen=True)
class Note:
    """Something that the spec's author may not expect, at a JSON pointer."""

    pointer: str
    message: str


@dataclass(frozen=True)
class Grammar:
    """A compiled spec. It stays usable when the sidecar evicts it or restarts, since streams compile it again."""

    id: str
    notes: tuple[Note, ...]
    _request: pb.CompileRequest = field(repr=False, compare=False)
