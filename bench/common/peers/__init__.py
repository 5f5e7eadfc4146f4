"""The other engines, each behind the thinnest calls that its Python package has.

Each adapter is a module of its own, so that a program imports only the engines that it uses. All are used like this:

    peer = load("llguidance")(vocabulary)
    matcher = peer.start(peer.compile('{"type": "integer"}'))
    calls = peer.calls(matcher)
    calls.fill()  # peer.mask has a bit for each token that may come next
    calls.take(token)
"""

import importlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Bitmask = NDArray[np.int32]
# Gives each matcher its last token, or None if it is new, and writes each one's mask to its row of the bitmask.
BatchStep = Callable[[list[Any], list[int | None], Bitmask], None]


class Vocabulary(NamedTuple):
    tokens: list[bytes]  # empty for a special token
    stop: int
    path: Path | None = None  # of tokenizer.json, which llguidance reads in place of the tokens

    def bitmask(self, rows: int) -> Bitmask:
        return np.zeros((rows, (len(self.tokens) + 31) // 32), np.int32)


# Keeps compiling cheap, where only verdicts count.
BYTES = Vocabulary([bytes([byte]) for byte in range(256)] + [b""], stop=256)


class Calls(NamedTuple):
    """The two calls of a step, bound to one matcher so that no adapter's code runs while they are timed."""

    fill: Callable[[], object]  # writes the peer's dense mask
    take: Callable[[int], object]  # takes a token, and returns something true if it could


class Tags(NamedTuple):
    """Free text, in which a trigger must go on as one of some calls."""

    trigger: str
    calls: list[tuple[str, Any]]  # the opening text of each, with the trigger, and the schema of its arguments
    end: str
    style: str = "json"  # of the arguments

    def structural_tag(self) -> str:
        contents = [
            (begin, {"type": "json_schema", "json_schema": schema, "style": self.style}) for begin, schema in self.calls
        ]
        calls = [{"type": "tag", "begin": begin, "content": content, "end": self.end} for begin, content in contents]
        triggered = {"type": "triggered_tags", "triggers": [self.trigger], "tags": calls}
        return json.dumps({"type": "structural_tag", "format": triggered})


class Peer(Protocol):
    """An engine, whose grammars and matchers are its own types. It refuses with ValueError or RuntimeError."""

    package: str
    mask: Bitmask  # of one dimension

    def compile(self, text: str, kind: str = "schema") -> Any:
        """Returns a grammar. The kinds are schema, regex, gbnf, lark, and tags for a text from `write_tags`."""

    def start(self, grammar: Any) -> Any:
        """Returns a new matcher."""

    def restart(self, grammar: Any, matcher: Any) -> Any:
        """Returns a matcher at the start, with whatever the engine can keep of the last one's work."""

    def calls(self, matcher: Any) -> Calls: ...

    def idle_calls(self) -> Calls:
        """Returns calls that cross into the engine as a step's do, and find nothing to do there."""


class GeneralPeer(Peer, Protocol):
    """An engine that we also run on tool calls and on batches."""

    styles: tuple[str, ...]  # in which it can constrain arguments

    def write_tags(self, tags: Tags) -> str: ...

    def batch_step(self, threads: int) -> BatchStep: ...


# The module, the class and the options of each.
_ADAPTERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "llguidance": (".llguidance", "LLGuidance", {}),
    "xgrammar": (".xgrammar", "XGrammar", {}),
    "xgrammar-dynamic": (".xgrammar", "XGrammar", {"dynamic": True}),
    "glrmask": (".glrmask", "GLRMask", {}),
}
NAMES = tuple(_ADAPTERS)
MODULES = sorted({__name__ + module for module, _, _ in _ADAPTERS.values()})


def load(name: str) -> partial[Any]:
    """Imports one of NAMES, and returns what makes its adapter."""
    module, adapter, options = _ADAPTERS[name]
    return partial(getattr(importlib.import_module(module, __name__), adapter), **options)
