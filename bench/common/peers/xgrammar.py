"""The adapter for xgrammar."""

from functools import partial
from typing import Any, get_args

import torch
import tvm_ffi
import xgrammar
from xgrammar import CompiledGrammar, GrammarMatcher
from xgrammar.builtin_structural_tag import get_model_structural_tag
from xgrammar.structural_tag import JSONSchemaFormat

from . import BatchStep, Bitmask, Calls, Tags, Vocabulary

# Its cache is unbounded by default.
_CACHE_BYTES = 1 << 30

# Its kernel for the CPU, which takes logits and a bitmask as tensors.
mask_logits = xgrammar.apply_token_bitmask_inplace


def builtin_tag(**request: Any) -> str:
    """Returns the structural tag that vLLM sends for a model and its tools, as JSON."""
    return get_model_structural_tag(**request).model_dump_json()


class XGrammar:
    """It builds its masks while it compiles, on so many threads, unless it is dynamic."""

    package = "xgrammar"
    styles = get_args(JSONSchemaFormat.model_fields["style"].annotation)

    def __init__(self, vocabulary: Vocabulary, threads: int = 1, dynamic: bool = False) -> None:
        self.mask = vocabulary.bitmask(1)[0]
        self._mask_tensor: Any = tvm_ffi.from_dlpack(self.mask)  # converted once, not at each step
        self._stop = vocabulary.stop
        self._compiler = xgrammar.GrammarCompiler(
            xgrammar.TokenizerInfo(vocabulary.tokens, stop_token_ids=vocabulary.stop),
            max_threads=threads,
            cache_limit_bytes=_CACHE_BYTES,
            enable_dynamic_compilation=dynamic,
        )

    def compile(self, text: str, kind: str = "schema") -> CompiledGrammar:
        match kind:
            case "schema":
                return self.compile_schema(text, closed_objects=False)  # as JSON Schema reads it
            case "regex":
                return self._compiler.compile_regex(text)
            case "gbnf":
                return self._compiler.compile_grammar(text)
            case "lark":
                return self._compiler.compile_grammar(xgrammar.Grammar.from_lark(text))
            case "tags":
                return self._compiler.compile_structural_tag(text)
        raise KeyError(kind)

    def compile_schema(self, text: str, closed_objects: bool = True, any_order: bool = False) -> CompiledGrammar:
        """With neither option, this is the call that vLLM makes."""
        return self._compiler.compile_json_schema(text, strict_mode=closed_objects, any_order=any_order)

    def write_tags(self, tags: Tags) -> str:
        return tags.structural_tag()

    def start(self, grammar: CompiledGrammar) -> GrammarMatcher:
        return GrammarMatcher(grammar)

    def restart(self, grammar: CompiledGrammar, matcher: GrammarMatcher) -> GrammarMatcher:
        return self.start(grammar)

    def accepts(self, grammar: CompiledGrammar, text: str | bytes) -> bool:
        """Says whether a text is a whole output."""
        matcher = self.start(grammar)
        return matcher.accept_string(text) and matcher.accept_token(self._stop)

    def calls(self, matcher: GrammarMatcher) -> Calls:
        return Calls(partial(matcher.fill_next_token_bitmask, self._mask_tensor), matcher.accept_token)

    def idle_calls(self) -> Calls:
        matcher = self.start(self.compile("a", "regex"))
        return Calls(partial(matcher.rollback, 0), matcher.rollback)

    def batch_step(self, threads: int) -> BatchStep:
        batch = xgrammar.BatchGrammarMatcher(max_threads=threads)

        def step(matchers: list[GrammarMatcher], tokens: list[int | None], bitmask: Bitmask) -> None:
            moving = [matcher for matcher, token in zip(matchers, tokens, strict=True) if token is not None]
            batch.batch_accept_token(moving, [token for token in tokens if token is not None])
            batch.batch_fill_next_token_bitmask(matchers, torch.from_numpy(bitmask))

        return step
