"""The adapter for llguidance."""

from functools import partial

import llguidance
import llguidance.numpy
from llguidance import LLMatcher

from . import BatchStep, Bitmask, Calls, Tags, Vocabulary

_FORMATS = {"schema": "json_schema", "regex": "regex", "gbnf": "gbnf", "lark": "lark", "tags": "llguidance"}
# A grammar of Go passes the default limit on the items of one step.
_LIMITS = {"lark": llguidance.LLParserLimits(step_max_items=10_000_000)}


class LLGuidance:
    """Its grammar is only a text: the work of compiling is done for each matcher."""

    package = "llguidance"
    styles = ("json",)

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.mask = vocabulary.bitmask(1)[0]
        self._mask_memory = self.mask.ctypes.data, self.mask.nbytes
        self._limits: llguidance.LLParserLimits | None = None
        self._tokenizer = llguidance.LLTokenizer(
            str(vocabulary.path), eos_token=vocabulary.stop, slices=llguidance.LLTokenizer.json_slices()
        )

    def compile(self, text: str, kind: str = "schema") -> str:
        self._limits = _LIMITS.get(kind)
        return llguidance.grammar_from(_FORMATS[kind], text)

    def write_tags(self, tags: Tags) -> str:
        calls = [
            llguidance.StructTag(trigger=tags.trigger, begin=begin, grammar=schema, end=tags.end)
            for begin, schema in tags.calls
        ]
        return llguidance.StructTag.to_grammar(calls, assume_special=False)

    def start(self, grammar: str) -> LLMatcher:
        matcher = LLMatcher(self._tokenizer, grammar, log_level=0, limits=self._limits)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher

    def restart(self, grammar: str, matcher: LLMatcher) -> LLMatcher:
        # Unlike a copy, a reset keeps the lexer states that earlier outputs built.
        if not matcher.reset():
            raise ValueError(matcher.get_error())
        return matcher

    def calls(self, matcher: LLMatcher) -> Calls:
        return Calls(partial(matcher.unsafe_compute_mask_ptr, *self._mask_memory), matcher.consume_token)

    def idle_calls(self) -> Calls:
        matcher = self.start("start: /a/")
        return Calls(partial(matcher.rollback, 0), matcher.rollback)

    def batch_step(self, threads: int) -> BatchStep:
        return _step_in_turn if threads == 1 else partial(_step_in_parallel, llguidance.LLExecutor(threads))


def _step_in_turn(matchers: list[LLMatcher], tokens: list[int | None], bitmask: Bitmask) -> None:
    for row, (matcher, token) in enumerate(zip(matchers, tokens, strict=True)):
        if token is not None:
            matcher.consume_token(token)
        llguidance.numpy.fill_next_token_bitmask(matcher, bitmask, row)


def _step_in_parallel(
    executor: llguidance.LLExecutor, matchers: list[LLMatcher], tokens: list[int | None], bitmask: Bitmask
) -> None:
    moves = [(matcher, token) for matcher, token in zip(matchers, tokens, strict=True) if token is not None]
    if moves:
        llguidance.numpy.consume_token_par(executor, moves)
    rows = [(matcher, row) for row, matcher in enumerate(matchers)]
    llguidance.numpy.fill_next_token_bitmask_par(executor, rows, bitmask)
