"""The other engines, each behind the thinnest calls that its Python package has."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import glrmask
import llguidance
import numpy as np
import tvm_ffi
import xgrammar
from numpy.typing import NDArray

from .corpus import Vocabulary

# xgrammar's cache is unbounded by default.
XGRAMMAR_CACHE_BYTES = 1 << 30


class Matcher(NamedTuple):
    """One sequence."""

    fill: Callable[[], object]  # writes the dense mask
    take: Callable[[int], object]  # takes a token, and returns something true if it could


class Peer(Protocol):
    def compile(self, schema: str) -> Callable[[], Matcher]:
        """Returns what starts a sequence. Raises ValueError or RuntimeError to refuse."""

    def idle(self) -> Matcher:
        """Returns calls that cross into the engine as a step's do, and find nothing to do there."""


class LLGuidance:
    def __init__(self, vocabulary: Vocabulary, mask: NDArray[np.int32]) -> None:
        self.mask = mask
        self.tokenizer = llguidance.LLTokenizer(
            vocabulary.path.read_text(encoding="utf-8"),
            eos_token=vocabulary.stop,
            slices=llguidance.LLTokenizer.json_slices(),
        )

    def compile(self, schema: str) -> Callable[[], Matcher]:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema)
        matcher = llguidance.LLMatcher(self.tokenizer, grammar, log_level=0)
        fill = partial(matcher.unsafe_compute_mask_ptr, self.mask.ctypes.data, self.mask.nbytes)

        def start() -> Matcher:
            # Unlike a copy, a reset keeps the lexer states that earlier tests built.
            if not matcher.reset():
                raise ValueError(matcher.get_error())
            return Matcher(fill, matcher.consume_token)

        return start

    def idle(self) -> Matcher:
        matcher = llguidance.LLMatcher(self.tokenizer, "start: /a/")
        return Matcher(partial(matcher.rollback, 0), matcher.rollback)


class XGrammar:
    def __init__(self, vocabulary: Vocabulary, mask: NDArray[np.int32], dynamic: bool = False) -> None:
        self.mask: Any = tvm_ffi.from_dlpack(mask)  # converted once, not at each step
        self.compiler = xgrammar.GrammarCompiler(
            xgrammar.TokenizerInfo(vocabulary.tokens, stop_token_ids=vocabulary.stop),
            max_threads=1,
            cache_limit_bytes=XGRAMMAR_CACHE_BYTES,
            enable_dynamic_compilation=dynamic,
        )

    def compile(self, schema: str) -> Callable[[], Matcher]:
        # Strict mode would close every object, which JSON Schema does not.
        grammar = self.compiler.compile_json_schema(schema, strict_mode=False)

        def start() -> Matcher:
            matcher = xgrammar.GrammarMatcher(grammar)
            return Matcher(partial(matcher.fill_next_token_bitmask, self.mask), matcher.accept_token)

        return start

    def idle(self) -> Matcher:
        matcher = xgrammar.GrammarMatcher(self.compiler.compile_regex("a"))
        return Matcher(partial(matcher.rollback, 0), matcher.rollback)


class GLRMask:
    def __init__(self, vocabulary: Vocabulary, mask: NDArray[np.int32]) -> None:
        self.mask = mask
        self.stop = glrmask.TokenSet([vocabulary.stop])
        self.vocab = glrmask.Vocab.from_id_to_bytes({i: token for i, token in enumerate(vocabulary.tokens) if token})

    def compile(self, schema: str) -> Callable[[], Matcher]:
        grammar = glrmask.Grammar.from_expr(glrmask.Expr.sequence(glrmask.Grammar.from_json_schema(schema), self.stop))
        constraint = grammar.compile(self.vocab, mask_strategy=glrmask.MaskStrategy.PARSER_DWA)

        def start() -> Matcher:
            state = constraint.start()
            return Matcher(partial(state.fill_mask, self.mask), state.commit_token)

        return start

    def idle(self) -> Matcher:
        state = glrmask.Grammar.from_lark('start: "a"').compile(glrmask.Vocab.from_id_to_bytes({0: b"a"})).start()
        state.commit_bytes(b"b")  # which ends the sequence
        return Matcher(partial(state.fill_mask, np.zeros(1, np.int32)), state.commit_token)


PEERS: dict[str, Callable[[Vocabulary, NDArray[np.int32]], Peer]] = {
    "llguidance": LLGuidance,
    "xgrammar": XGrammar,
    "xgrammar-dynamic": partial(XGrammar, dynamic=True),
    "glrmask": GLRMask,
}
