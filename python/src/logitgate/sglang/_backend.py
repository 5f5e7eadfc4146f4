"""The grammar backend that SGLang sees. It compiles on SGLang's threads, and only on the first rank."""

import time
from collections.abc import Callable
from typing import Any

from sglang.srt.constrained.base_grammar_backend import BaseGrammarBackend, GrammarStats, InvalidGrammarObject

from .. import _tracing
from .._engine.budget import needed_tokens
from .._engine.constraint import Failure
from .._engine.first_mask import prepare
from .._engine.sidecar import Sidecar, log_failure, log_notes
from .._errors import Error
from .._spec import Spec, StructuralTag
from ._grammar import Compiled, Grammar
from ._masks import Masks
from ._specs import Source, node_of, spec_of
from ._stepper import Stepper


class Backend(BaseGrammarBackend):  # type: ignore[misc]
    """SGLang agrees on a compilation's outcome among the ranks, so a fault on the first fails the request on all."""

    is_support_token_filter = True
    set_token_filter = staticmethod(Masks.filter)
    move_vocab_mask = staticmethod(Grammar.move_vocab_mask)
    apply_vocab_mask = staticmethod(Grammar.apply_vocab_mask)

    def __init__(self, sidecar: Sidecar | None, stepper: Stepper) -> None:
        super().__init__()
        self._sidecar = sidecar
        self._stepper = stepper

    def allocate_vocab_mask(self, vocab_size: int, batch_size: int, device: Any) -> Masks:
        return Masks(self._stepper)

    def _init_value_dispatch(self, key: tuple[str, Source], require_reasoning: bool) -> Any:
        kind, source = key
        return self._grammar(kind, source, lambda: spec_of(kind, source))

    def compile_framed_grammar(self, grammar: Grammar, frame: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
        """Puts an answer inside the messages of a model whose reasoning has no single end."""
        spec, source = grammar.compiled.spec, grammar.compiled.source
        return self._grammar("structural_tag", source, lambda: StructuralTag(frame(node_of(spec))))

    def _grammar(self, kind: str, source: Source, make_spec: Callable[[], Spec]) -> Any:
        """Returns a refusal, which SGLang caches, and raises any other failure, which it does not."""
        start = time.perf_counter()
        try:
            with _tracing.about(source.request_id):
                compiled = self._compile(source, make_spec())
        except Exception as error:
            log_failure(source.request_id, error)
            failure = Failure.of(error)
            if failure.kind == "refused":
                return InvalidGrammarObject(failure.spelled())
            raise Error(failure.spelled()) from None
        stats = GrammarStats(dispatch_type=kind, compilation_time=time.perf_counter() - start)
        return Grammar(compiled, self._stepper, stats)

    def _compile(self, source: Source, spec: Spec) -> Compiled:
        if self._sidecar is None:
            return Compiled(source, spec, None)
        grammar = self._sidecar.call(lambda client: client.compile(spec, **source.options.compile))
        log_notes(grammar)
        drops_space = source.options.drops_space
        if source.options.budget:  # finding a budget makes the first mask
            return Compiled(source, spec, grammar, needed_tokens(self._sidecar, grammar, source.stops, drops_space))
        prepare(self._sidecar, grammar, drops_space)
        return Compiled(source, spec, grammar)
