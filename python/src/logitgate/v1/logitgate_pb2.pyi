from logitgate.v1 import receipt_pb2 as _receipt_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class KeyOrder(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KEY_ORDER_UNSPECIFIED: _ClassVar[KeyOrder]
    KEY_ORDER_DECLARED: _ClassVar[KeyOrder]
    KEY_ORDER_ANY: _ClassVar[KeyOrder]
    KEY_ORDER_LOOSE: _ClassVar[KeyOrder]

class Whitespace(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WHITESPACE_UNSPECIFIED: _ClassVar[Whitespace]
    WHITESPACE_FLEXIBLE: _ClassVar[Whitespace]
    WHITESPACE_COMPACT: _ClassVar[Whitespace]
    WHITESPACE_SPACED: _ClassVar[Whitespace]

class RefusalCause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REFUSAL_CAUSE_UNSPECIFIED: _ClassVar[RefusalCause]
    REFUSAL_CAUSE_MALFORMED: _ClassVar[RefusalCause]
    REFUSAL_CAUSE_UNSUPPORTED: _ClassVar[RefusalCause]
    REFUSAL_CAUSE_UNSATISFIABLE: _ClassVar[RefusalCause]
    REFUSAL_CAUSE_TOO_LARGE: _ClassVar[RefusalCause]

class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ACTION_UNSPECIFIED: _ClassVar[Action]
    ACTION_SAMPLE: _ClassVar[Action]
    ACTION_MASK: _ClassVar[Action]
    ACTION_MASKS_ONLY: _ClassVar[Action]

class LogitType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LOGIT_TYPE_UNSPECIFIED: _ClassVar[LogitType]
    LOGIT_TYPE_F32: _ClassVar[LogitType]
    LOGIT_TYPE_F16: _ClassVar[LogitType]
    LOGIT_TYPE_BF16: _ClassVar[LogitType]

class SequenceState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SEQUENCE_STATE_UNSPECIFIED: _ClassVar[SequenceState]
    SEQUENCE_STATE_OPEN: _ClassVar[SequenceState]
    SEQUENCE_STATE_ACCEPTING: _ClassVar[SequenceState]
    SEQUENCE_STATE_FINISHED: _ClassVar[SequenceState]
    SEQUENCE_STATE_FAILED: _ClassVar[SequenceState]
    SEQUENCE_STATE_ABSTAINED: _ClassVar[SequenceState]
    SEQUENCE_STATE_WAITING: _ClassVar[SequenceState]

class ErrorCode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ERROR_CODE_UNSPECIFIED: _ClassVar[ErrorCode]
    ERROR_CODE_INVALID_ARGUMENT: _ClassVar[ErrorCode]
    ERROR_CODE_RESOURCE_EXHAUSTED: _ClassVar[ErrorCode]
    ERROR_CODE_UNKNOWN_GRAMMAR: _ClassVar[ErrorCode]
    ERROR_CODE_UNKNOWN_SEQUENCE: _ClassVar[ErrorCode]
    ERROR_CODE_TOKEN_NOT_ALLOWED: _ClassVar[ErrorCode]
    ERROR_CODE_WORK_BUDGET: _ClassVar[ErrorCode]
    ERROR_CODE_BAD_LOGITS: _ClassVar[ErrorCode]
    ERROR_CODE_NO_TOKEN_LEFT: _ClassVar[ErrorCode]
    ERROR_CODE_BAD_BUFFER: _ClassVar[ErrorCode]
    ERROR_CODE_INTERNAL: _ClassVar[ErrorCode]
    ERROR_CODE_TOKEN_BUDGET: _ClassVar[ErrorCode]
    ERROR_CODE_ABSTAINED: _ClassVar[ErrorCode]
    ERROR_CODE_DEVICE_MEMORY: _ClassVar[ErrorCode]
    ERROR_CODE_UNKNOWN_VOCABULARY: _ClassVar[ErrorCode]
KEY_ORDER_UNSPECIFIED: KeyOrder
KEY_ORDER_DECLARED: KeyOrder
KEY_ORDER_ANY: KeyOrder
KEY_ORDER_LOOSE: KeyOrder
WHITESPACE_UNSPECIFIED: Whitespace
WHITESPACE_FLEXIBLE: Whitespace
WHITESPACE_COMPACT: Whitespace
WHITESPACE_SPACED: Whitespace
REFUSAL_CAUSE_UNSPECIFIED: RefusalCause
REFUSAL_CAUSE_MALFORMED: RefusalCause
REFUSAL_CAUSE_UNSUPPORTED: RefusalCause
REFUSAL_CAUSE_UNSATISFIABLE: RefusalCause
REFUSAL_CAUSE_TOO_LARGE: RefusalCause
ACTION_UNSPECIFIED: Action
ACTION_SAMPLE: Action
ACTION_MASK: Action
ACTION_MASKS_ONLY: Action
LOGIT_TYPE_UNSPECIFIED: LogitType
LOGIT_TYPE_F32: LogitType
LOGIT_TYPE_F16: LogitType
LOGIT_TYPE_BF16: LogitType
SEQUENCE_STATE_UNSPECIFIED: SequenceState
SEQUENCE_STATE_OPEN: SequenceState
SEQUENCE_STATE_ACCEPTING: SequenceState
SEQUENCE_STATE_FINISHED: SequenceState
SEQUENCE_STATE_FAILED: SequenceState
SEQUENCE_STATE_ABSTAINED: SequenceState
SEQUENCE_STATE_WAITING: SequenceState
ERROR_CODE_UNSPECIFIED: ErrorCode
ERROR_CODE_INVALID_ARGUMENT: ErrorCode
ERROR_CODE_RESOURCE_EXHAUSTED: ErrorCode
ERROR_CODE_UNKNOWN_GRAMMAR: ErrorCode
ERROR_CODE_UNKNOWN_SEQUENCE: ErrorCode
ERROR_CODE_TOKEN_NOT_ALLOWED: ErrorCode
ERROR_CODE_WORK_BUDGET: ErrorCode
ERROR_CODE_BAD_LOGITS: ErrorCode
ERROR_CODE_NO_TOKEN_LEFT: ErrorCode
ERROR_CODE_BAD_BUFFER: ErrorCode
ERROR_CODE_INTERNAL: ErrorCode
ERROR_CODE_TOKEN_BUDGET: ErrorCode
ERROR_CODE_ABSTAINED: ErrorCode
ERROR_CODE_DEVICE_MEMORY: ErrorCode
ERROR_CODE_UNKNOWN_VOCABULARY: ErrorCode

class InfoRequest(_message.Message):
    __slots__ = ("vocabulary",)
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    vocabulary: str
    def __init__(self, vocabulary: _Optional[str] = ...) -> None: ...

class InfoResponse(_message.Message):
    __slots__ = ("version", "vocabulary_fingerprint", "text_fingerprint", "is_own", "vocabulary_size", "stop_tokens", "device", "shared_folder", "limits", "devices", "gpu_uuid", "remote", "max_logits_width", "step_channel", "vocabularies", "warming", "drops_leading_space", "control_tokens")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    IS_OWN_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_SIZE_FIELD_NUMBER: _ClassVar[int]
    STOP_TOKENS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    SHARED_FOLDER_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    GPU_UUID_FIELD_NUMBER: _ClassVar[int]
    REMOTE_FIELD_NUMBER: _ClassVar[int]
    MAX_LOGITS_WIDTH_FIELD_NUMBER: _ClassVar[int]
    STEP_CHANNEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARIES_FIELD_NUMBER: _ClassVar[int]
    WARMING_FIELD_NUMBER: _ClassVar[int]
    DROPS_LEADING_SPACE_FIELD_NUMBER: _ClassVar[int]
    CONTROL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    version: str
    vocabulary_fingerprint: str
    text_fingerprint: str
    is_own: bool
    vocabulary_size: int
    stop_tokens: _containers.RepeatedScalarFieldContainer[int]
    device: str
    shared_folder: str
    limits: Limits
    devices: _containers.RepeatedScalarFieldContainer[str]
    gpu_uuid: str
    remote: bool
    max_logits_width: int
    step_channel: bool
    vocabularies: _containers.RepeatedScalarFieldContainer[str]
    warming: bool
    drops_leading_space: bool
    control_tokens: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, version: _Optional[str] = ..., vocabulary_fingerprint: _Optional[str] = ..., text_fingerprint: _Optional[str] = ..., is_own: bool = ..., vocabulary_size: _Optional[int] = ..., stop_tokens: _Optional[_Iterable[int]] = ..., device: _Optional[str] = ..., shared_folder: _Optional[str] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., devices: _Optional[_Iterable[str]] = ..., gpu_uuid: _Optional[str] = ..., remote: bool = ..., max_logits_width: _Optional[int] = ..., step_channel: bool = ..., vocabularies: _Optional[_Iterable[str]] = ..., warming: bool = ..., drops_leading_space: bool = ..., control_tokens: _Optional[_Iterable[int]] = ...) -> None: ...

class AddVocabularyRequest(_message.Message):
    __slots__ = ("vocabulary",)
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    vocabulary: bytes
    def __init__(self, vocabulary: _Optional[bytes] = ...) -> None: ...

class AddVocabularyResponse(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class Vocabulary(_message.Message):
    __slots__ = ("tokenizer_json", "tokens", "added_tokens", "stop_tokens", "chat_template", "logits_width", "drops_leading_space", "find_end_of_turn")
    TOKENIZER_JSON_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    ADDED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    STOP_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CHAT_TEMPLATE_FIELD_NUMBER: _ClassVar[int]
    LOGITS_WIDTH_FIELD_NUMBER: _ClassVar[int]
    DROPS_LEADING_SPACE_FIELD_NUMBER: _ClassVar[int]
    FIND_END_OF_TURN_FIELD_NUMBER: _ClassVar[int]
    tokenizer_json: str
    tokens: _containers.RepeatedScalarFieldContainer[bytes]
    added_tokens: _containers.RepeatedCompositeFieldContainer[AddedToken]
    stop_tokens: _containers.RepeatedScalarFieldContainer[int]
    chat_template: str
    logits_width: int
    drops_leading_space: bool
    find_end_of_turn: bool
    def __init__(self, tokenizer_json: _Optional[str] = ..., tokens: _Optional[_Iterable[bytes]] = ..., added_tokens: _Optional[_Iterable[_Union[AddedToken, _Mapping]]] = ..., stop_tokens: _Optional[_Iterable[int]] = ..., chat_template: _Optional[str] = ..., logits_width: _Optional[int] = ..., drops_leading_space: bool = ..., find_end_of_turn: bool = ...) -> None: ...

class AddedToken(_message.Message):
    __slots__ = ("id", "text", "special")
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SPECIAL_FIELD_NUMBER: _ClassVar[int]
    id: int
    text: str
    special: bool
    def __init__(self, id: _Optional[int] = ..., text: _Optional[str] = ..., special: bool = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_message_bytes", "max_batch", "max_sequences", "max_sequence_tokens", "max_buffers", "max_slots", "max_streams", "max_stream_sequences", "max_compiles", "max_compile_queue", "max_memory_bytes", "max_vocabularies")
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_BATCH_FIELD_NUMBER: _ClassVar[int]
    MAX_SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    MAX_SEQUENCE_TOKENS_FIELD_NUMBER: _ClassVar[int]
    MAX_BUFFERS_FIELD_NUMBER: _ClassVar[int]
    MAX_SLOTS_FIELD_NUMBER: _ClassVar[int]
    MAX_STREAMS_FIELD_NUMBER: _ClassVar[int]
    MAX_STREAM_SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    MAX_COMPILES_FIELD_NUMBER: _ClassVar[int]
    MAX_COMPILE_QUEUE_FIELD_NUMBER: _ClassVar[int]
    MAX_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_VOCABULARIES_FIELD_NUMBER: _ClassVar[int]
    max_message_bytes: int
    max_batch: int
    max_sequences: int
    max_sequence_tokens: int
    max_buffers: int
    max_slots: int
    max_streams: int
    max_stream_sequences: int
    max_compiles: int
    max_compile_queue: int
    max_memory_bytes: int
    max_vocabularies: int
    def __init__(self, max_message_bytes: _Optional[int] = ..., max_batch: _Optional[int] = ..., max_sequences: _Optional[int] = ..., max_sequence_tokens: _Optional[int] = ..., max_buffers: _Optional[int] = ..., max_slots: _Optional[int] = ..., max_streams: _Optional[int] = ..., max_stream_sequences: _Optional[int] = ..., max_compiles: _Optional[int] = ..., max_compile_queue: _Optional[int] = ..., max_memory_bytes: _Optional[int] = ..., max_vocabularies: _Optional[int] = ...) -> None: ...

class CompileRequest(_message.Message):
    __slots__ = ("spec", "pin", "vocabulary")
    SPEC_FIELD_NUMBER: _ClassVar[int]
    PIN_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    spec: Spec
    pin: bool
    vocabulary: str
    def __init__(self, spec: _Optional[_Union[Spec, _Mapping]] = ..., pin: bool = ..., vocabulary: _Optional[str] = ...) -> None: ...

class Spec(_message.Message):
    __slots__ = ("json_schema", "regex", "choice", "gbnf", "lark", "structural_tag", "tools", "json_options", "think")
    JSON_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    REGEX_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    GBNF_FIELD_NUMBER: _ClassVar[int]
    LARK_FIELD_NUMBER: _ClassVar[int]
    STRUCTURAL_TAG_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    JSON_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    THINK_FIELD_NUMBER: _ClassVar[int]
    json_schema: str
    regex: str
    choice: Choice
    gbnf: str
    lark: str
    structural_tag: str
    tools: str
    json_options: JsonOptions
    think: Think
    def __init__(self, json_schema: _Optional[str] = ..., regex: _Optional[str] = ..., choice: _Optional[_Union[Choice, _Mapping]] = ..., gbnf: _Optional[str] = ..., lark: _Optional[str] = ..., structural_tag: _Optional[str] = ..., tools: _Optional[str] = ..., json_options: _Optional[_Union[JsonOptions, _Mapping]] = ..., think: _Optional[_Union[Think, _Mapping]] = ...) -> None: ...

class Choice(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class Think(_message.Message):
    __slots__ = ("end", "start", "max_tokens")
    END_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    end: str
    start: str
    max_tokens: int
    def __init__(self, end: _Optional[str] = ..., start: _Optional[str] = ..., max_tokens: _Optional[int] = ...) -> None: ...

class JsonOptions(_message.Message):
    __slots__ = ("order", "closed_objects", "whitespace", "open_objects")
    ORDER_FIELD_NUMBER: _ClassVar[int]
    CLOSED_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    WHITESPACE_FIELD_NUMBER: _ClassVar[int]
    OPEN_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    order: KeyOrder
    closed_objects: bool
    whitespace: Whitespace
    open_objects: bool
    def __init__(self, order: _Optional[_Union[KeyOrder, str]] = ..., closed_objects: bool = ..., whitespace: _Optional[_Union[Whitespace, str]] = ..., open_objects: bool = ...) -> None: ...

class CompileResponse(_message.Message):
    __slots__ = ("grammar_id", "notes", "refusal")
    GRAMMAR_ID_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    grammar_id: str
    notes: _containers.RepeatedCompositeFieldContainer[Note]
    refusal: Refusal
    def __init__(self, grammar_id: _Optional[str] = ..., notes: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ("pointer", "message")
    POINTER_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    pointer: str
    message: str
    def __init__(self, pointer: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("cause", "pointer", "message", "line", "column")
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    POINTER_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    cause: RefusalCause
    pointer: str
    message: str
    line: int
    column: int
    def __init__(self, cause: _Optional[_Union[RefusalCause, str]] = ..., pointer: _Optional[str] = ..., message: _Optional[str] = ..., line: _Optional[int] = ..., column: _Optional[int] = ...) -> None: ...

class StepRequest(_message.Message):
    __slots__ = ("action", "sequences", "keeps", "token_counts", "tokens", "draft_counts", "draft_tokens", "starts", "releases", "buffer", "buffer_rows", "slot_count", "register_buffers", "release_buffers", "release_groups", "forced_rows", "receipts", "want_probes", "measurements", "may_wait", "propose_counts", "prompts", "draft_proposals", "least_chance", "vocabulary")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    KEEPS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_COUNTS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    DRAFT_COUNTS_FIELD_NUMBER: _ClassVar[int]
    DRAFT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    RELEASES_FIELD_NUMBER: _ClassVar[int]
    BUFFER_FIELD_NUMBER: _ClassVar[int]
    BUFFER_ROWS_FIELD_NUMBER: _ClassVar[int]
    SLOT_COUNT_FIELD_NUMBER: _ClassVar[int]
    REGISTER_BUFFERS_FIELD_NUMBER: _ClassVar[int]
    RELEASE_BUFFERS_FIELD_NUMBER: _ClassVar[int]
    RELEASE_GROUPS_FIELD_NUMBER: _ClassVar[int]
    FORCED_ROWS_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    WANT_PROBES_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    MAY_WAIT_FIELD_NUMBER: _ClassVar[int]
    PROPOSE_COUNTS_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    DRAFT_PROPOSALS_FIELD_NUMBER: _ClassVar[int]
    LEAST_CHANCE_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    action: Action
    sequences: _containers.RepeatedScalarFieldContainer[int]
    keeps: _containers.RepeatedScalarFieldContainer[int]
    token_counts: _containers.RepeatedScalarFieldContainer[int]
    tokens: _containers.RepeatedScalarFieldContainer[int]
    draft_counts: _containers.RepeatedScalarFieldContainer[int]
    draft_tokens: _containers.RepeatedScalarFieldContainer[int]
    starts: _containers.RepeatedCompositeFieldContainer[Start]
    releases: _containers.RepeatedScalarFieldContainer[int]
    buffer: int
    buffer_rows: _containers.RepeatedScalarFieldContainer[int]
    slot_count: int
    register_buffers: _containers.RepeatedCompositeFieldContainer[Buffer]
    release_buffers: _containers.RepeatedScalarFieldContainer[int]
    release_groups: _containers.RepeatedScalarFieldContainer[int]
    forced_rows: _containers.RepeatedScalarFieldContainer[int]
    receipts: _containers.RepeatedCompositeFieldContainer[_receipt_pb2.ReceiptQuery]
    want_probes: bool
    measurements: _containers.RepeatedCompositeFieldContainer[_receipt_pb2.Measurement]
    may_wait: bool
    propose_counts: _containers.RepeatedScalarFieldContainer[int]
    prompts: _containers.RepeatedCompositeFieldContainer[Prompt]
    draft_proposals: bool
    least_chance: float
    vocabulary: str
    def __init__(self, action: _Optional[_Union[Action, str]] = ..., sequences: _Optional[_Iterable[int]] = ..., keeps: _Optional[_Iterable[int]] = ..., token_counts: _Optional[_Iterable[int]] = ..., tokens: _Optional[_Iterable[int]] = ..., draft_counts: _Optional[_Iterable[int]] = ..., draft_tokens: _Optional[_Iterable[int]] = ..., starts: _Optional[_Iterable[_Union[Start, _Mapping]]] = ..., releases: _Optional[_Iterable[int]] = ..., buffer: _Optional[int] = ..., buffer_rows: _Optional[_Iterable[int]] = ..., slot_count: _Optional[int] = ..., register_buffers: _Optional[_Iterable[_Union[Buffer, _Mapping]]] = ..., release_buffers: _Optional[_Iterable[int]] = ..., release_groups: _Optional[_Iterable[int]] = ..., forced_rows: _Optional[_Iterable[int]] = ..., receipts: _Optional[_Iterable[_Union[_receipt_pb2.ReceiptQuery, _Mapping]]] = ..., want_probes: bool = ..., measurements: _Optional[_Iterable[_Union[_receipt_pb2.Measurement, _Mapping]]] = ..., may_wait: bool = ..., propose_counts: _Optional[_Iterable[int]] = ..., prompts: _Optional[_Iterable[_Union[Prompt, _Mapping]]] = ..., draft_proposals: bool = ..., least_chance: _Optional[float] = ..., vocabulary: _Optional[str] = ...) -> None: ...

class Prompt(_message.Message):
    __slots__ = ("row", "tokens")
    ROW_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    row: int
    tokens: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, row: _Optional[int] = ..., tokens: _Optional[_Iterable[int]] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("row", "grammar_id", "fork", "unconstrained", "stop_tokens", "sampling", "prompt_tail", "max_tokens", "receipt", "request_id", "drop_leading_space")
    ROW_FIELD_NUMBER: _ClassVar[int]
    GRAMMAR_ID_FIELD_NUMBER: _ClassVar[int]
    FORK_FIELD_NUMBER: _ClassVar[int]
    UNCONSTRAINED_FIELD_NUMBER: _ClassVar[int]
    STOP_TOKENS_FIELD_NUMBER: _ClassVar[int]
    SAMPLING_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TAIL_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    DROP_LEADING_SPACE_FIELD_NUMBER: _ClassVar[int]
    row: int
    grammar_id: str
    fork: int
    unconstrained: Unconstrained
    stop_tokens: _containers.RepeatedScalarFieldContainer[int]
    sampling: Sampling
    prompt_tail: _containers.RepeatedScalarFieldContainer[int]
    max_tokens: int
    receipt: _receipt_pb2.ReceiptOptions
    request_id: str
    drop_leading_space: bool
    def __init__(self, row: _Optional[int] = ..., grammar_id: _Optional[str] = ..., fork: _Optional[int] = ..., unconstrained: _Optional[_Union[Unconstrained, _Mapping]] = ..., stop_tokens: _Optional[_Iterable[int]] = ..., sampling: _Optional[_Union[Sampling, _Mapping]] = ..., prompt_tail: _Optional[_Iterable[int]] = ..., max_tokens: _Optional[int] = ..., receipt: _Optional[_Union[_receipt_pb2.ReceiptOptions, _Mapping]] = ..., request_id: _Optional[str] = ..., drop_leading_space: bool = ...) -> None: ...

class Unconstrained(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Sampling(_message.Message):
    __slots__ = ("temperature", "top_k", "top_p", "min_p", "logit_bias", "repetition_penalty", "presence_penalty", "frequency_penalty", "prompt_tokens", "seed", "logprobs", "report_blocked", "aligned_group", "aligned_prefixes")
    class LogitBiasEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: float
        def __init__(self, key: _Optional[int] = ..., value: _Optional[float] = ...) -> None: ...
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    TOP_P_FIELD_NUMBER: _ClassVar[int]
    MIN_P_FIELD_NUMBER: _ClassVar[int]
    LOGIT_BIAS_FIELD_NUMBER: _ClassVar[int]
    REPETITION_PENALTY_FIELD_NUMBER: _ClassVar[int]
    PRESENCE_PENALTY_FIELD_NUMBER: _ClassVar[int]
    FREQUENCY_PENALTY_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    LOGPROBS_FIELD_NUMBER: _ClassVar[int]
    REPORT_BLOCKED_FIELD_NUMBER: _ClassVar[int]
    ALIGNED_GROUP_FIELD_NUMBER: _ClassVar[int]
    ALIGNED_PREFIXES_FIELD_NUMBER: _ClassVar[int]
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    logit_bias: _containers.ScalarMap[int, float]
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    prompt_tokens: _containers.RepeatedScalarFieldContainer[int]
    seed: int
    logprobs: int
    report_blocked: bool
    aligned_group: int
    aligned_prefixes: int
    def __init__(self, temperature: _Optional[float] = ..., top_k: _Optional[int] = ..., top_p: _Optional[float] = ..., min_p: _Optional[float] = ..., logit_bias: _Optional[_Mapping[int, float]] = ..., repetition_penalty: _Optional[float] = ..., presence_penalty: _Optional[float] = ..., frequency_penalty: _Optional[float] = ..., prompt_tokens: _Optional[_Iterable[int]] = ..., seed: _Optional[int] = ..., logprobs: _Optional[int] = ..., report_blocked: bool = ..., aligned_group: _Optional[int] = ..., aligned_prefixes: _Optional[int] = ...) -> None: ...

class Buffer(_message.Message):
    __slots__ = ("id", "shared_file", "cuda_ipc_handle", "offset", "rows", "width", "stride", "type")
    ID_FIELD_NUMBER: _ClassVar[int]
    SHARED_FILE_FIELD_NUMBER: _ClassVar[int]
    CUDA_IPC_HANDLE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    id: int
    shared_file: str
    cuda_ipc_handle: bytes
    offset: int
    rows: int
    width: int
    stride: int
    type: LogitType
    def __init__(self, id: _Optional[int] = ..., shared_file: _Optional[str] = ..., cuda_ipc_handle: _Optional[bytes] = ..., offset: _Optional[int] = ..., rows: _Optional[int] = ..., width: _Optional[int] = ..., stride: _Optional[int] = ..., type: _Optional[_Union[LogitType, str]] = ...) -> None: ...

class StepResponse(_message.Message):
    __slots__ = ("error", "row_errors", "states", "accepted_drafts", "tokens", "reports", "slots", "slot_updates", "sidecar_nanos", "forced", "budgets", "receipts", "probes", "proposal_counts", "proposal_tokens")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ROW_ERRORS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_DRAFTS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    SLOT_UPDATES_FIELD_NUMBER: _ClassVar[int]
    SIDECAR_NANOS_FIELD_NUMBER: _ClassVar[int]
    FORCED_FIELD_NUMBER: _ClassVar[int]
    BUDGETS_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    PROBES_FIELD_NUMBER: _ClassVar[int]
    PROPOSAL_COUNTS_FIELD_NUMBER: _ClassVar[int]
    PROPOSAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    error: Error
    row_errors: _containers.RepeatedCompositeFieldContainer[RowError]
    states: _containers.RepeatedScalarFieldContainer[SequenceState]
    accepted_drafts: _containers.RepeatedScalarFieldContainer[int]
    tokens: _containers.RepeatedScalarFieldContainer[int]
    reports: _containers.RepeatedCompositeFieldContainer[Report]
    slots: _containers.RepeatedScalarFieldContainer[int]
    slot_updates: SlotUpdates
    sidecar_nanos: int
    forced: _containers.RepeatedCompositeFieldContainer[Forced]
    budgets: Budgets
    receipts: _containers.RepeatedCompositeFieldContainer[_receipt_pb2.Receipt]
    probes: _containers.RepeatedCompositeFieldContainer[_receipt_pb2.Probe]
    proposal_counts: _containers.RepeatedScalarFieldContainer[int]
    proposal_tokens: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ..., row_errors: _Optional[_Iterable[_Union[RowError, _Mapping]]] = ..., states: _Optional[_Iterable[_Union[SequenceState, str]]] = ..., accepted_drafts: _Optional[_Iterable[int]] = ..., tokens: _Optional[_Iterable[int]] = ..., reports: _Optional[_Iterable[_Union[Report, _Mapping]]] = ..., slots: _Optional[_Iterable[int]] = ..., slot_updates: _Optional[_Union[SlotUpdates, _Mapping]] = ..., sidecar_nanos: _Optional[int] = ..., forced: _Optional[_Iterable[_Union[Forced, _Mapping]]] = ..., budgets: _Optional[_Union[Budgets, _Mapping]] = ..., receipts: _Optional[_Iterable[_Union[_receipt_pb2.Receipt, _Mapping]]] = ..., probes: _Optional[_Iterable[_Union[_receipt_pb2.Probe, _Mapping]]] = ..., proposal_counts: _Optional[_Iterable[int]] = ..., proposal_tokens: _Optional[_Iterable[int]] = ...) -> None: ...

class Budgets(_message.Message):
    __slots__ = ("force_closed_rows", "needed_tokens")
    FORCE_CLOSED_ROWS_FIELD_NUMBER: _ClassVar[int]
    NEEDED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    force_closed_rows: _containers.RepeatedScalarFieldContainer[int]
    needed_tokens: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, force_closed_rows: _Optional[_Iterable[int]] = ..., needed_tokens: _Optional[_Iterable[int]] = ...) -> None: ...

class Forced(_message.Message):
    __slots__ = ("row", "text", "tokens")
    ROW_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    row: int
    text: bytes
    tokens: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, row: _Optional[int] = ..., text: _Optional[bytes] = ..., tokens: _Optional[_Iterable[int]] = ...) -> None: ...

class SlotUpdates(_message.Message):
    __slots__ = ("dense_slots", "dense_words", "copy_slots", "copy_sources", "clear_slots", "patch_offsets", "patch_words")
    DENSE_SLOTS_FIELD_NUMBER: _ClassVar[int]
    DENSE_WORDS_FIELD_NUMBER: _ClassVar[int]
    COPY_SLOTS_FIELD_NUMBER: _ClassVar[int]
    COPY_SOURCES_FIELD_NUMBER: _ClassVar[int]
    CLEAR_SLOTS_FIELD_NUMBER: _ClassVar[int]
    PATCH_OFFSETS_FIELD_NUMBER: _ClassVar[int]
    PATCH_WORDS_FIELD_NUMBER: _ClassVar[int]
    dense_slots: _containers.RepeatedScalarFieldContainer[int]
    dense_words: bytes
    copy_slots: _containers.RepeatedScalarFieldContainer[int]
    copy_sources: _containers.RepeatedScalarFieldContainer[int]
    clear_slots: _containers.RepeatedScalarFieldContainer[int]
    patch_offsets: bytes
    patch_words: bytes
    def __init__(self, dense_slots: _Optional[_Iterable[int]] = ..., dense_words: _Optional[bytes] = ..., copy_slots: _Optional[_Iterable[int]] = ..., copy_sources: _Optional[_Iterable[int]] = ..., clear_slots: _Optional[_Iterable[int]] = ..., patch_offsets: _Optional[bytes] = ..., patch_words: _Optional[bytes] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("position", "logprob", "top_tokens", "top_logprobs", "removed_mass", "blocked_token", "blocked_logprob")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    LOGPROB_FIELD_NUMBER: _ClassVar[int]
    TOP_TOKENS_FIELD_NUMBER: _ClassVar[int]
    TOP_LOGPROBS_FIELD_NUMBER: _ClassVar[int]
    REMOVED_MASS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_TOKEN_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_LOGPROB_FIELD_NUMBER: _ClassVar[int]
    position: int
    logprob: float
    top_tokens: _containers.RepeatedScalarFieldContainer[int]
    top_logprobs: _containers.RepeatedScalarFieldContainer[float]
    removed_mass: float
    blocked_token: int
    blocked_logprob: float
    def __init__(self, position: _Optional[int] = ..., logprob: _Optional[float] = ..., top_tokens: _Optional[_Iterable[int]] = ..., top_logprobs: _Optional[_Iterable[float]] = ..., removed_mass: _Optional[float] = ..., blocked_token: _Optional[int] = ..., blocked_logprob: _Optional[float] = ...) -> None: ...

class RowError(_message.Message):
    __slots__ = ("row", "error")
    ROW_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    row: int
    error: Error
    def __init__(self, row: _Optional[int] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: ErrorCode
    message: str
    def __init__(self, code: _Optional[_Union[ErrorCode, str]] = ..., message: _Optional[str] = ...) -> None: ...
