"""The connection to a sidecar."""

import os
from dataclasses import dataclass

from . import _embedded
from ._access import Access
from ._errors import VocabularyMismatchError
from ._grammar import Grammar
from ._spec import Order, Spec, Think, Whitespace, encode
from ._stream import Stream
from ._supply import choose_vocabulary
from ._transport import Channel, StepCall
from ._vocabulary import Tokenizer, Vocabulary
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
        self._shared_folder = shared_folder
        try:
            self._describe(choose_vocabulary(self._channel, tokenizer, vocabulary))
        except BaseException:
            self.close()
            raise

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
        call = self._open_steps(timeout)
        return Stream(self._channel, self._info, call, timeout)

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

    def _describe(self, info: pb.InfoResponse) -> None:
        if self._shared_folder is not None:
            info.shared_folder = os.fspath(self._shared_folder)
        self._info = info
        self.info = Info(
            version=info.version,
            fingerprint=info.vocabulary_fingerprint,
            vocabulary_size=info.vocabulary_size,
            stop_tokens=tuple(info.stop_tokens),
            device=info.device,
            devices=tuple(info.devices),
            gpu_uuid=info.gpu_uuid,
            drops_leading_space=info.drops_leading_space,
        )

    def _open_steps(self, timeout: float) -> StepCall:
        """Opens a bare stream, for a caller that builds its own requests."""
        if not timeout > 0:
            raise ValueError(f"timeout is {timeout}, not above 0")
        # A restart may have put another model behind the address.
        info = self._channel.info(timeout)
        if not self.info.fingerprint:  # the client came before the sidecar's first vocabulary
            self._describe(info)
        if info.vocabulary_fingerprint != self.info.fingerprint:
            raise VocabularyMismatchError(f"the sidecar at {self._channel.address} now serves another vocabulary")
        # Or another device, which may be the cure for an error.
        self._info.devices[:] = info.devices
        self._info.gpu_uuid = info.gpu_uuid
        return self._channel.steps(info, timeout)
