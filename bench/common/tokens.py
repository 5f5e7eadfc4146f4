"""The Llama 3.1 tokenizer, from which every engine gets the same tokens."""

import json
from functools import cached_property

from tokenizers import Tokenizer

from . import corpus
from .peers import Vocabulary


class Llama:
    def __init__(self) -> None:
        self.folder = corpus.llama_folder()
        self._tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # as plain text

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        # Tokens are named in GPT-2's alphabet, which moves the unprintable bytes to U+0100 and up.
        printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
        moved = sorted(set(range(256)) - set(printable))
        byte_of = {chr(b): b for b in printable} | {chr(0x100 + i): b for i, b in enumerate(moved)}
        tokens = [b""] * self._tokenizer.get_vocab_size()
        for name, token in self._tokenizer.get_vocab(with_added_tokens=False).items():
            tokens[token] = bytes(byte_of[character] for character in name)
        stop = json.loads((self.folder / "tokenizer_config.json").read_bytes())["eos_token"]
        return Vocabulary(tokens, self._tokenizer.token_to_id(stop), self.folder / "tokenizer.json")
