"""What a sidecar must know of a model, taken from the tokenizer that the caller has loaded."""

import hashlib
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from ._errors import VocabularyMismatchError
from ._token_bytes import TokenBytes
from .v1 import logitgate_pb2 as pb

# The sidecar reads a fast tokenizer's own definition of its decoder, so one token in so many is proof enough.
_SAMPLE_STRIDE = 37


class Tokenizer(Protocol):
    def get_vocab(self) -> Mapping[str, int]: ...


def fingerprint(tokenizer: Tokenizer) -> str:
    """Returns the name that a sidecar gives to the vocabulary of a Hugging Face tokenizer."""
    vocab: Mapping[Any, int] = tokenizer.get_vocab()
    names = sorted(vocab, key=vocab.__getitem__)
    return _digest((vocab[name], name if isinstance(name, bytes) else name.encode()) for name in names)


@dataclass(frozen=True)
class Vocabulary:
    """A model's token bytes, its stop and control tokens, and its chat template, ready to be sent to a sidecar."""

    name: str
    """What a sidecar calls it."""
    _fingerprint: str = field(repr=False, compare=False)
    _replaces_template: bool = field(repr=False, compare=False)
    _drops_leading_space: bool = field(repr=False, compare=False)
    _message: bytes = field(repr=False, compare=False)

    @classmethod
    def of(
        cls,
        tokenizer: Any,
        *,
        stop_tokens: int | Iterable[int] | None = None,
        chat_template: str | None = None,
        logits_width: int = 0,
    ) -> "Vocabulary":
        """Reads a tokenizer of transformers, vLLM or SGLang, or raises VocabularyMismatchError with the cause.

        `stop_tokens` is the `eos_token_id` of the model's generation config. The tokenizer's own is added, and so,
        without any, is the token that ends a turn in the chat template. `chat_template` replaces the tokenizer's.
        `logits_width` is the model's `vocab_size`.
        """
        reader = TokenBytes(tokenizer)
        message = _read_tokens(tokenizer, reader)
        given = _as_set(stop_tokens)
        own = _as_set(getattr(tokenizer, "eos_token_id", None))
        own |= _as_set(getattr(tokenizer, "additional_stop_token_ids", None))
        if not given | own:
            raise VocabularyMismatchError("the tokenizer has no eos_token_id: give Vocabulary.of the stop_tokens")
        message.stop_tokens.extend(sorted(given | own))
        message.find_end_of_turn = not given
        message.chat_template = _template_of(tokenizer) if chat_template is None else chat_template
        message.logits_width = logits_width
        data = message.SerializeToString(deterministic=True)
        names = fingerprint(tokenizer) if hasattr(tokenizer, "get_vocab") else ""
        replaces_template = message.chat_template != _template_of(tokenizer)
        return cls(hashlib.sha256(data).hexdigest(), names, replaces_template, reader.drops_leading_space(), data)

    def _is_served_by(self, info: pb.InfoResponse) -> bool:
        """Returns whether a vocabulary that a sidecar has loaded from the model's files lacks nothing of this one."""
        if self._replaces_template or not self._has_tokens_of(info):
            return False
        message = pb.Vocabulary.FromString(self._message)
        # A tokenizer's class may decode otherwise than its files say.
        specials = {added.id for added in message.added_tokens if added.special}
        return (
            specials <= set(info.control_tokens)
            and self._drops_leading_space == info.drops_leading_space
            and set(message.stop_tokens) <= set(info.stop_tokens)
            and message.logits_width <= info.max_logits_width
        )

    def _has_tokens_of(self, info: pb.InfoResponse) -> bool:
        """Returns whether the vocabulary that a sidecar describes has the same tokens."""
        if not info.vocabulary_fingerprint:
            return False
        if info.vocabulary_fingerprint == self._fingerprint:
            return True
        # Names do not tell apart the tokens of tekken and tiktoken that are parts of characters.
        tokens = pb.Vocabulary.FromString(self._message).tokens
        stops = set(info.stop_tokens)
        texts = ((token, spelling) for token, spelling in enumerate(tokens) if spelling and token not in stops)
        return info.text_fingerprint == _digest(texts)


def _read_tokens(tokenizer: Any, reader: TokenBytes) -> pb.Vocabulary:
    message = pb.Vocabulary()
    if reader.is_fast:
        sample = [*reader.short(), *reader.added, *range(0, reader.size, _SAMPLE_STRIDE)]
        reader.prove({token: reader.of(token) for token in sample})
        message.tokenizer_json = tokenizer.backend_tokenizer.to_str()
    else:
        spellings = {token: reader.of(token) for token in range(reader.size)}
        reader.prove(spellings)
        spellings |= {token: reader.of(token) for token in reader.added}  # the proof may have made some special
        message.tokens.extend(spellings.values())
        message.drops_leading_space = reader.drops_leading_space()
    for token, added in sorted(reader.added.items()):
        message.added_tokens.add(id=token, text=added.text, special=added.special)
    return message


def _template_of(tokenizer: Any) -> str:
    template = getattr(tokenizer, "chat_template", None)
    if isinstance(template, dict):
        template = template.get("tool_use", template.get("default"))
    return template if isinstance(template, str) else ""


def _as_set(tokens: int | Iterable[int] | None) -> set[int]:
    if tokens is None:
        return set()
    return {token for token in ([tokens] if isinstance(tokens, int) else tokens) if token >= 0}


def _digest(tokens: Iterable[tuple[int, bytes]]) -> str:
    records = (struct.pack("<II", token, len(spelling)) + spelling for token, spelling in tokens)
    return hashlib.sha256(b"".join(records)).hexdigest()
