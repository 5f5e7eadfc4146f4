"""The exact bytes of the tokens of any tokenizer that an engine loads, proved against its own decoding.

A tokenizer is known by what it has, and not by its class: engines wrap tokenizers, and models bring their own.
tiktoken and Mistral's tekken hold bytes. The others hold names, such as "Ġthe", "▁the" or "<0x0A>", and a trial
shows how to read those.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ._errors import VocabularyMismatchError

# Byte-level BPE names a byte that prints by its own code point, and the others by those from 256 up.
_PRINTING = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTING} | {
    chr(256 + n): byte for n, byte in enumerate(sorted(set(range(256)).difference(_PRINTING)))
}
_FALLBACK = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_CONTINUATIONS = bytes(range(0x80, 0xC0))
# Every start of a character is completed by one of these.
_ENDINGS = [b"", *(first + b"\x80" * more for more in range(3) for first in (b"\x80", b"\xa0"))]
_TOKENS_PER_TRIAL = 2048


class Added(NamedTuple):
    """A token that a tokenizer lists apart from its model. A special one never matches as text."""

    text: str
    special: bool


class TokenBytes:
    """Reads one tokenizer. Making it raises VocabularyMismatchError if that has no means to tell its tokens' bytes."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        if not hasattr(tokenizer, "decode"):
            raise self._refusal("it cannot decode, so start the sidecar with the same model's --tokenizer")
        self.is_fast = hasattr(getattr(tokenizer, "backend_tokenizer", None), "to_str")
        """Whether the tokenizers library decodes for it, added tokens too."""
        self.added: dict[int, Added] = {}
        self._names: dict[int, Any]
        self._spell: Callable[[Any], bytes] = bytes
        self._letter: int
        if tekken := _part(tokenizer, "id_to_byte_piece"):
            self._read_tekken(tekken)
        elif encoding := _part(tokenizer, "_mergeable_ranks"):
            self._read_tiktoken(encoding)
        else:
            self._read_names()
        self._read_added()
        if not self.is_fast and self.drops_leading_space():
            # vLLM decodes the text after such a tokenizer's added token by itself, and so loses a space there.
            self.added = {token: added._replace(special=True) for token, added in self.added.items()}
        self.size = 1 + max(*self._names, *self.added)

    def of(self, token: int) -> bytes:
        """Returns what a token adds to an output, which is nothing for a special one."""
        added = self.added.get(token)
        if added is not None and added.special:
            return b""
        if added is not None and not self.is_fast:
            return added.text.encode()
        return self._spell(self._names[token]) if token in self._names else b""

    def prove(self, spellings: dict[int, bytes]) -> None:
        """Has the tokenizer decode these tokens, and raises unless it gives these bytes.

        A marker that decodes otherwise, such as SentencePiece's <unk>, is made special instead.
        """
        singles = {spelling[0]: token for token, spelling in spellings.items() if len(spelling) == 1}
        spellings = {token: spelling for token, spelling in spellings.items() if spelling}
        tokens = list(spellings)
        for start in range(0, len(tokens), _TOKENS_PER_TRIAL):
            for token in self._misread(tokens[start : start + _TOKENS_PER_TRIAL], spellings, singles):
                spelling = spellings[token]
                if token in self.added:
                    self.added[token] = self.added[token]._replace(special=True)
                elif re.fullmatch(rb"<[!-~]+>", spelling):
                    self.added[token] = Added(spelling.decode(), special=True)
                else:
                    raise self._refusal(f"token {token} seems to be {spelling!r}, but it decodes otherwise")

    def short(self) -> list[int]:
        """Returns the tokens that may be single bytes, which `prove` needs to complete the parts of characters."""
        return [token for token, name in self._names.items() if len(name) == 1 or name[:3] == "<0x"]

    def drops_leading_space(self) -> bool:
        """Returns whether the first space of a text is lost in decoding."""
        spaced = next((token for token, name in self._names.items() if name == "▁"), None)
        return spaced is not None and self._decode([spaced, self._letter]) == "a"

    def _refusal(self, cause: str) -> VocabularyMismatchError:
        kind = type(self._tokenizer).__name__
        return VocabularyMismatchError(f"the bytes of the tokens of {kind} cannot be known: {cause}")

    def _read_tekken(self, tekken: Any) -> None:
        specials = range(tekken.num_special_tokens)
        self.added = {token: Added(tekken.id_to_piece(token), special=True) for token in specials}
        self._set_names({token: tekken.id_to_byte_piece(token) for token in range(len(specials), tekken.n_words)})

    def _read_tiktoken(self, encoding: Any) -> None:
        self.added = {token: Added(text, special=True) for text, token in encoding._special_tokens.items()}
        self._set_names({token: spelling for spelling, token in encoding._mergeable_ranks.items()})

    def _read_names(self) -> None:
        vocab = self._tokenizer.get_vocab()
        self._set_names({token: name for name, token in vocab.items()})

        def decodes(name: str, text: str) -> bool:
            return name in vocab and self._decodes([vocab[name]], text.encode())

        if decodes("Ġ", " "):
            self._spell = _byte_level
        elif decodes("<0x41>", "A"):
            self._spell = _piece_or_byte
        else:
            self._spell = _piece

    def _set_names(self, names: dict[int, Any]) -> None:
        self._names = names
        letter = next((token for token, name in names.items() if name in ("a", b"a")), None)
        if letter is None:
            raise self._refusal('it has no token "a"')
        self._letter = letter

    def _read_added(self) -> None:
        tokenizer = self._tokenizer
        listed = getattr(tokenizer, "added_tokens_decoder", None)
        if isinstance(listed, dict):  # in Mistral's it is a method that raises
            self.added |= {token: Added(added.content, added.special) for token, added in listed.items()}
        for token in getattr(tokenizer, "all_special_ids", ()):
            if token in self.added:
                self.added[token] = self.added[token]._replace(special=True)
            elif isinstance(name := self._names.get(token), str):
                self.added[token] = Added(name, special=True)

    def _misread(self, tokens: list[int], spellings: dict[int, bytes], singles: dict[int, int]) -> Iterator[int]:
        """Decodes the tokens as one text, and then by halves if that goes wrong."""
        trial, text = [], bytearray()
        for token in tokens:
            spelling = spellings[token]
            if spelling.isascii():
                trial.append(token)
                text += spelling
            elif (around := _completion(spelling)) and singles.keys() >= {*around[0], *around[1]}:
                before, after = around
                trial += [*map(singles.__getitem__, before), token, *map(singles.__getitem__, after)]
                text += before + spelling + after
        if self._decodes(trial, bytes(text)):
            return
        if len(tokens) == 1:
            yield tokens[0]
            return
        half = len(tokens) // 2
        yield from self._misread(tokens[:half], spellings, singles)
        yield from self._misread(tokens[half:], spellings, singles)

    def _decodes(self, tokens: list[int], text: bytes) -> bool:
        # Decoders trim a text's ends, so the tokens stand between two letters.
        return self._decode([self._letter, *tokens, self._letter]) == f"a{text.decode()}a"

    def _decode(self, tokens: list[int]) -> str:
        # Mistral's SentencePiece gives names, and not text, unless it may skip special tokens.
        options = {"skip_special_tokens": True}
        if getattr(self._tokenizer, "clean_up_tokenization_spaces", False):
            options["clean_up_tokenization_spaces"] = False
        return str(self._tokenizer.decode(tokens, **options))


def _part(tokenizer: Any, member: str) -> Any:
    """Returns the object with this member that a tokenizer holds, or that the one which it wraps holds."""
    inner = getattr(tokenizer, "tokenizer", None)
    parts = [*vars(tokenizer).values(), getattr(getattr(inner, "instruct_tokenizer", None), "tokenizer", None)]
    return next((part for part in parts if hasattr(part, member)), None)


def _byte_level(name: str) -> bytes:
    try:
        return bytes(map(_BYTES.__getitem__, name))
    except KeyError:  # as in the tokenizers library, a name with any other character is plain text
        return name.encode()


def _piece(name: str) -> bytes:
    return name.replace("▁", " ").encode()


def _piece_or_byte(name: str) -> bytes:
    found = _FALLBACK.fullmatch(name)
    return bytes.fromhex(found[1]) if found else _piece(name)


def _completion(spelling: bytes) -> tuple[bytes, bytes] | None:
    """Returns the bytes before and after that make whole characters, or None for bytes that no text has."""
    stray = len(spelling) - len(spelling.lstrip(_CONTINUATIONS))
    before = b"\xf1\x80\x80"[: 4 - stray] if stray else b""
    for after in _ENDINGS:
        try:
            (before + spelling + after).decode()
        except UnicodeDecodeError:
            continue
        return before, after
    return None
