"""The adapter for glrmask."""

from functools import partial
from typing import Any

import glrmask
import numpy as np

from . import Calls, Vocabulary


class GLRMask:
    """It runs in its static mode, which builds every mask while it compiles. We give it only schemas."""

    package = "glrmask"

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.mask = vocabulary.bitmask(1)[0]
        self._stop = glrmask.TokenSet([vocabulary.stop])
        self._vocab = glrmask.Vocab.from_id_to_bytes({i: token for i, token in enumerate(vocabulary.tokens) if token})

    def compile(self, text: str, kind: str = "schema") -> Any:
        if kind != "schema":
            raise KeyError(kind)
        grammar = glrmask.Grammar.from_expr(glrmask.Expr.sequence(glrmask.Grammar.from_json_schema(text), self._stop))
        return grammar.compile(self._vocab, mask_strategy=glrmask.MaskStrategy.PARSER_DWA)

    def start(self, grammar: Any) -> Any:
        return grammar.start()

    def restart(self, grammar: Any, matcher: Any) -> Any:
        return self.start(grammar)

    def calls(self, matcher: Any) -> Calls:
        return Calls(partial(matcher.fill_mask, self.mask), matcher.commit_token)

    def idle_calls(self) -> Calls:
        state = glrmask.Grammar.from_lark('start: "a"').compile(glrmask.Vocab.from_id_to_bytes({0: b"a"})).start()
        state.commit_bytes(b"b")  # which ends the sequence
        return Calls(partial(state.fill_mask, np.zeros(1, np.int32)), state.commit_token)
