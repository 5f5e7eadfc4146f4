from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Ending(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENDING_UNSPECIFIED: _ClassVar[Ending]
    ENDING_FINISHED: _ClassVar[Ending]
    ENDING_CUT_SHORT: _ClassVar[Ending]
    ENDING_FAILED: _ClassVar[Ending]
    ENDING_ABSTAINED: _ClassVar[Ending]
    ENDING_FORCE_CLOSED: _ClassVar[Ending]
ENDING_UNSPECIFIED: Ending
ENDING_FINISHED: Ending
ENDING_CUT_SHORT: Ending
ENDING_FAILED: Ending
ENDING_ABSTAINED: Ending
ENDING_FORCE_CLOSED: Ending

class GetReceiptsRequest(_message.Message):
    __slots__ = ("request_id",)
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    def __init__(self, request_id: _Optional[str] = ...) -> None: ...

class GetReceiptsResponse(_message.Message):
    __slots__ = ("receipts",)
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[Receipt]
    def __init__(self, receipts: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ...) -> None: ...

class ReceiptOptions(_message.Message):
    __slots__ = ("request_id", "schema_name", "threshold", "abstain", "link", "flagged_only")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_NAME_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    ABSTAIN_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    FLAGGED_ONLY_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    schema_name: str
    threshold: float
    abstain: bool
    link: str
    flagged_only: bool
    def __init__(self, request_id: _Optional[str] = ..., schema_name: _Optional[str] = ..., threshold: _Optional[float] = ..., abstain: bool = ..., link: _Optional[str] = ..., flagged_only: bool = ...) -> None: ...

class ReceiptQuery(_message.Message):
    __slots__ = ("sequence", "keep", "tokens")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    keep: int
    tokens: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, sequence: _Optional[int] = ..., keep: _Optional[int] = ..., tokens: _Optional[_Iterable[int]] = ...) -> None: ...

class Probe(_message.Message):
    __slots__ = ("position", "value_slot", "rank", "open_mass")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    VALUE_SLOT_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    OPEN_MASS_FIELD_NUMBER: _ClassVar[int]
    position: int
    value_slot: int
    rank: bool
    open_mass: float
    def __init__(self, position: _Optional[int] = ..., value_slot: _Optional[int] = ..., rank: bool = ..., open_mass: _Optional[float] = ...) -> None: ...

class Measurement(_message.Message):
    __slots__ = ("sequence", "index", "structure", "value", "top_tokens", "top_logprobs")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TOP_TOKENS_FIELD_NUMBER: _ClassVar[int]
    TOP_LOGPROBS_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    index: int
    structure: Removed
    value: Removed
    top_tokens: _containers.RepeatedScalarFieldContainer[int]
    top_logprobs: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, sequence: _Optional[int] = ..., index: _Optional[int] = ..., structure: _Optional[_Union[Removed, _Mapping]] = ..., value: _Optional[_Union[Removed, _Mapping]] = ..., top_tokens: _Optional[_Iterable[int]] = ..., top_logprobs: _Optional[_Iterable[float]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("grammar_id", "request_id", "schema_name", "threshold", "ending", "spans", "fields", "structure", "values", "tokens", "unmeasured_tokens")
    GRAMMAR_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_NAME_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    UNMEASURED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    grammar_id: str
    request_id: str
    schema_name: str
    threshold: float
    ending: Ending
    spans: _containers.RepeatedCompositeFieldContainer[Span]
    fields: _containers.RepeatedCompositeFieldContainer[Field]
    structure: Removed
    values: Removed
    tokens: int
    unmeasured_tokens: int
    def __init__(self, grammar_id: _Optional[str] = ..., request_id: _Optional[str] = ..., schema_name: _Optional[str] = ..., threshold: _Optional[float] = ..., ending: _Optional[_Union[Ending, str]] = ..., spans: _Optional[_Iterable[_Union[Span, _Mapping]]] = ..., fields: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., structure: _Optional[_Union[Removed, _Mapping]] = ..., values: _Optional[_Union[Removed, _Mapping]] = ..., tokens: _Optional[int] = ..., unmeasured_tokens: _Optional[int] = ...) -> None: ...

class Span(_message.Message):
    __slots__ = ("text", "structure", "value", "field", "unmeasured")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    UNMEASURED_FIELD_NUMBER: _ClassVar[int]
    text: str
    structure: Removed
    value: Removed
    field: int
    unmeasured: bool
    def __init__(self, text: _Optional[str] = ..., structure: _Optional[_Union[Removed, _Mapping]] = ..., value: _Optional[_Union[Removed, _Mapping]] = ..., field: _Optional[int] = ..., unmeasured: bool = ...) -> None: ...

class Removed(_message.Message):
    __slots__ = ("mass", "blocked_token", "blocked_text", "blocked_mass")
    MASS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_TOKEN_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_TEXT_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_MASS_FIELD_NUMBER: _ClassVar[int]
    mass: float
    blocked_token: int
    blocked_text: str
    blocked_mass: float
    def __init__(self, mass: _Optional[float] = ..., blocked_token: _Optional[int] = ..., blocked_text: _Optional[str] = ..., blocked_mass: _Optional[float] = ...) -> None: ...

class Field(_message.Message):
    __slots__ = ("path", "document", "text", "structure", "value", "flagged", "enum", "wanted")
    PATH_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    FLAGGED_FIELD_NUMBER: _ClassVar[int]
    ENUM_FIELD_NUMBER: _ClassVar[int]
    WANTED_FIELD_NUMBER: _ClassVar[int]
    path: str
    document: int
    text: str
    structure: Removed
    value: Removed
    flagged: bool
    enum: Enum
    wanted: str
    def __init__(self, path: _Optional[str] = ..., document: _Optional[int] = ..., text: _Optional[str] = ..., structure: _Optional[_Union[Removed, _Mapping]] = ..., value: _Optional[_Union[Removed, _Mapping]] = ..., flagged: bool = ..., enum: _Optional[_Union[Enum, _Mapping]] = ..., wanted: _Optional[str] = ...) -> None: ...

class Enum(_message.Message):
    __slots__ = ("options", "outside_mass", "splits")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OUTSIDE_MASS_FIELD_NUMBER: _ClassVar[int]
    SPLITS_FIELD_NUMBER: _ClassVar[int]
    options: _containers.RepeatedScalarFieldContainer[str]
    outside_mass: float
    splits: _containers.RepeatedCompositeFieldContainer[Split]
    def __init__(self, options: _Optional[_Iterable[str]] = ..., outside_mass: _Optional[float] = ..., splits: _Optional[_Iterable[_Union[Split, _Mapping]]] = ...) -> None: ...

class Split(_message.Message):
    __slots__ = ("span", "branches")
    SPAN_FIELD_NUMBER: _ClassVar[int]
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    span: int
    branches: _containers.RepeatedCompositeFieldContainer[Branch]
    def __init__(self, span: _Optional[int] = ..., branches: _Optional[_Iterable[_Union[Branch, _Mapping]]] = ...) -> None: ...

class Branch(_message.Message):
    __slots__ = ("options", "mass", "taken")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    MASS_FIELD_NUMBER: _ClassVar[int]
    TAKEN_FIELD_NUMBER: _ClassVar[int]
    options: _containers.RepeatedScalarFieldContainer[int]
    mass: float
    taken: bool
    def __init__(self, options: _Optional[_Iterable[int]] = ..., mass: _Optional[float] = ..., taken: bool = ...) -> None: ...
