"""The connection to a sidecar."""

import os
from dataclasses import dataclass

from . import _embedded
from ._access import Access
from ._errors import RequestError, VocabularyMismatchError
from ._grammar import Grammar
from ._spec import Order, Spec, Think, Whitespace, encode
from ._stream import Stream
from ._transport import Channel, StepCall
from ._vocabulary import Tokenizer, Vocabulary, fingerprint
from .v1 import logitgate_pb2 as pb
from .v1.receipt_pb2 import Receipt


@dataclass(frozen=True)
class Info:
    """What a sidecar says of itself."""

    version: str
    fingerprint: str
    vocabulary_size: int
    stop_tokens: tuple[int, ...]
    device: str
    """The first of `devices`."""
    devices: tuple[str, ...]
    """Where logits may lie: "cuda", "cpu", or both in that order."""
    gpu_uuid: str = ""
    """With "cuda", the GPU on which they must lie."""
    drops_leading_space: bool = False
    """The tokenizer's decoder takes a space off the start of a text, as SentencePiece's does."""


class Client:
    """A connection to one sidecar, which threads may share.

    `address` is a gRPC target such as "unix:///run/logitgate.sock", by default $LOGITGATE_ADDRESS. The client waits
    up to `timeout` seconds for the sidecar to come up, and as long for each compilation. `shared_folder` is the
    sidecar's shared folder as this process sees it, for containers that mount it at different paths. `access` is for
    an address of the form HOST:PORT, and by default comes from $LOGITGATE_TOKEN_FILE, $LOGITGATE_TLS_CA and so on.

    The client supplies the `vocabulary`, or that of the `tokenizer`, whenever the sidecar lacks it. A sidecar on TCP
    must have it already. With neither, the client takes the sidecar's default.

    The address "embedded" starts a private sidecar, which this program's processes share until the last has ended.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        access: Access | None = None,
        tokenizer: Tokenizer | None = None,
        vocabulary: Vocabulary | None = None,
        timeout: float = 30.0,
        shared_folder: str | os.PathLike[str] | None = None,
    ) -> None:
        if tokenizer is not None and vocabulary is not None:
            raise ValueError("pass a tokenizer or a vocabulary, not both")
        address = address or os.environ.get("LOGITGATE_ADDRESS")
        if not address:
            raise ValueError("no sidecar address: pass one, or set LOGITGATE_ADDRESS")
        if address == _embedded.ADDRESS:
            address = _embedded.address(timeout)
        self._channel = Channel(address, timeout, access)
        try:
            self._info = self._choose(tokenizer, vocabulary)
        except BaseException:
            self.close()
            raise
        if shared_folder is not None:
            self._info.shared_folder = os.fspath(shared_folder)
        self.info = Info(
            version=self._info.version,
            fingerprint=self._info.vocabulary_fingerprint,
            vocabulary_size=self._info.vocabulary_size,
            stop_tokens=tuple(self._info.stop_tokens),
            device=self._info.device,
            devices=tuple(self._info.devices),
            gpu_uuid=self._info.gpu_uuid,
            drops_leading_space=self._info.drops_leading_space,
        )

    def compile(
        self,
        spec: Spec,
        *,
        think: Think | None = None,
        order: Order | None = None,
        closed_objects: bool = True,
        whitespace: Whitespace = "flexible",
        pin: bool = False,
    ) -> Grammar:
        """Compiles a spec, or raises CompileError.

        A dict, JSON text or a Pydantic model is a JSON Schema. The other kinds are Regex, Choice, GBNF, Lark,
        StructuralTag and Tools. `think` puts free reasoning before any of them. An `order` of None is the sidecar's
        default.

        With `closed_objects`, an object that declares a property takes no others unless the schema allows them.
        False gives JSON Schema's own reading. `pin` keeps the grammar in the sidecar's cache until it is released
        or the sidecar stops.
        """
        message = encode(spec, order, closed_objects, whitespace, think)
        return self._channel.compile(pb.CompileRequest(spec=message, pin=pin))

    def stream(self, *, timeout: float = 10.0) -> Stream:
        """Opens a stream of steps, each of which may take `timeout` seconds."""
        return Stream(self._channel, self._info, self._open_steps(timeout), timeout)

    def receipts(self, request_id: str) -> list[Receipt]:
        """Returns the receipts that the sidecar still keeps of the released sequences with this request id."""
        return self._channel.receipts(request_id)

    def close(self) -> None:
        """Ends the connection and its streams."""
        self._channel.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _choose(self, tokenizer: Tokenizer | None, vocabulary: Vocabulary | None) -> pb.InfoResponse:
        """Settles which of the sidecar's vocabularies the calls are about, and describes it."""
        default = self._channel.info()
        # That of --tokenizer is preferred: it has the pins, and the cache that clients without a vocabulary warm.
        # A sidecar that states no limit takes no other.
        takes_others = default.limits.max_vocabularies > 0 and not default.remote
        may_use_default = default.is_own or not takes_others
        if tokenizer is not None:
            has_names = hasattr(tokenizer, "get_vocab")
            if may_use_default and has_names and fingerprint(tokenizer) == default.vocabulary_fingerprint:
                return default
            vocabulary = Vocabulary.of(tokenizer)
        if vocabulary is None or (may_use_default and vocabulary._has_tokens_of(default)):
            return default
        address = self._channel.address
        if not takes_others and vocabulary.name not in default.vocabularies:
            raise VocabularyMismatchError(
                f"the sidecar at {address} serves another vocabulary than this tokenizer has, and takes one only "
                "over its Unix socket: use that, or start it with the same model's --tokenizer"
            )
        self._channel.vocabulary = vocabulary
        try:
            return self._channel.info()
        except RequestError as error:
            if error.code != "invalid_argument":
                raise
            raise VocabularyMismatchError(f"the sidecar at {address} refuses the vocabulary: {error.message}") from None

    def _open_steps(self, timeout: float) -> StepCall:
        """Opens a bare stream, for a caller that builds its own requests."""
        if not timeout > 0:
            raise ValueError(f"timeout is {timeout}, not above 0")
        # A restart may have put another model behind the address.
        info = self._channel.info(timeout)
        if info.vocabulary_fingerprint != self.info.fingerprint:
            raise VocabularyMismatchError(f"the sidecar at {self._channel.address} now serves another vocabulary")
        # Or another device, which may be the cure for an error.
        self._info.devices[:] = info.devices
        self._info.gpu_uuid = info.gpu_uuid
        return self._channel.steps(info, timeout)
