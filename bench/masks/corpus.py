"""MaskBench's schemas, and their instances as tokens."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tokenizers import Tokenizer


@dataclass(frozen=True)
class Test:
    tokens: list[int]
    valid: bool


@dataclass(frozen=True)
class Case:
    schema: str
    tests: list[Test]


@dataclass(frozen=True)
class Vocabulary:
    path: Path  # of tokenizer.json
    tokens: list[bytes]  # empty for a special token
    stop: int


class Corpus:
    def __init__(self, corpora: Path) -> None:
        self.schemas = corpora.resolve() / "maskbench"
        self.model = corpora.resolve() / "tokenizers" / "llama3.1"

    def sample(self, size: int | None) -> list[str]:
        """Returns the first files by the SHA-256 of their names, so that each sample starts every larger one."""
        names = (path.name for path in self.schemas.glob("*.json"))
        return sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())[:size]

    def case(self, file: str) -> Case:
        content = json.loads((self.schemas / file).read_bytes())
        tests = [Test(self._encode(test["data"]), test["valid"]) for test in content.get("tests", [])]
        return Case(json.dumps(content["schema"], ensure_ascii=False), tests)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
        shifted = sorted(set(range(256)) - set(printable))
        byte_of = {chr(b): b for b in printable} | {chr(0x100 + i): b for i, b in enumerate(shifted)}
        tokens = [b""] * self._tokenizer.get_vocab_size()
        for name, token in self._tokenizer.get_vocab(with_added_tokens=False).items():
            tokens[token] = bytes(byte_of[character] for character in name)
        stop = json.loads((self.model / "tokenizer_config.json").read_bytes())["eos_token"]
        return Vocabulary(self.model / "tokenizer.json", tokens, self._tokenizer.get_vocab()[stop])

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self.model / "tokenizer.json"))
        tokenizer.encode_special_tokens = True
        return tokenizer

    def _encode(self, data: object) -> list[int]:
        text = json.dumps(data, ensure_ascii=False)
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
