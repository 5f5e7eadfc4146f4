"""The grammar that SGLang sees. It holds a request's tokens, and computes no mask."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

from sglang.srt.constrained.base_grammar_backend import BaseGrammarObject
from sglang.srt.managers.req_types import FINISH_ABORT

from .._engine.budget import Budget
from .._engine.constraint import Constraint, Failure
from .._grammar import Grammar as SidecarGrammar
from .._spec import Spec
from ._front import ForceClosed
from ._masks import Masks
from ._specs import Source
from ._stepper import Stepper


@dataclass(frozen=True)
class Compiled:
    """What the requests with one spec share."""

    source: Source
    spec: Spec
    grammar: SidecarGrammar | None
    """None on all ranks but the first."""
    needed: int = 0
    """The smallest budget, if one was asked for. Only the first rank knows it."""
    beginnings: dict[tuple[frozenset[int], tuple[int, ...]], bool] = field(default_factory=dict)
    """By stop tokens, whether an output may begin with some tokens. The reasoning wrapper asks for every request."""


class Grammar(BaseGrammarObject):  # type: ignore[misc]
    def __init__(self, compiled: Compiled, stepper: Stepper, stats: Any) -> None:
        super().__init__()
        self.compiled = compiled
        self.grammar_stats = stats
        self.constraint = Constraint("", compiled.grammar, drops_space=compiled.source.options.drops_space)
        self.drafts: list[int] | None = None
        """While a tree is walked, the tokens that follow the constraint's."""
        self.thoughts = 0
        """Under a budget, how many tokens of reasoning came before the position that is being filled."""
        self.has_ended = False
        self._stepper = stepper
        self._request: Any = None
        self._branches: list[Constraint] = []
        self._is_force_closed = False

    def begin(self, request: Any, stops: frozenset[int], budget: Budget | None) -> None:
        self._request = request
        self.constraint = Constraint(
            request.rid,
            self.compiled.grammar,
            stops,
            drops_space=self.constraint.drops_space,
            budget=budget,
            max_tokens=budget.limit if budget else None,
        )

    def branch(self, number: int) -> Constraint:
        """Returns the constraint for one path of a tree of drafts. Each is a sequence of its own, with our tokens."""
        while len(self._branches) < number:
            self._branches.append(self.constraint.twin(self.constraint.tokens))
        return self._branches[number - 1] if number else self.constraint

    @contextlib.contextmanager
    def looking_ahead(self) -> Iterator[None]:
        self.drafts = []
        try:
            yield
        finally:
            self.drafts = None

    def hear(self, failure: Failure | None, is_force_closed: bool) -> None:
        """Takes the first rank's word on this request."""
        self._is_force_closed |= is_force_closed
        if failure is None:
            return
        self.constraint.failure = failure
        # A prefill commits its token before it calls accept_token, unless it finds this.
        if self._request is not None:
            self._request.request_discard(FINISH_ABORT(failure.spelled()))

    def allows(self, tokens: list[int]) -> bool:
        constraint, drafts = self.constraint, [*(self.drafts or ()), *tokens]
        is_first = not constraint.tokens and not self.drafts
        known = self.compiled.beginnings if is_first else {}
        question = (constraint.stops, tuple(drafts))
        if question not in known:
            # The answer is shared, so it must not depend on this request's budget.
            probe = dataclasses.replace(constraint.twin(constraint.tokens), budget=None, max_tokens=None, failure=None)
            is_allowed, failure = self._stepper.allows(probe, drafts)
            if failure is not None:
                self.hear(failure, False)
                return False
            known[question] = is_allowed
        return known[question]

    def accept_token(self, token: int) -> None:
        """Leaves most tokens for the next step to judge. SGLang drops the token and ends the request if this raises."""
        if self.drafts is not None:
            self.drafts.append(token)
            return
        constraint = self.constraint
        if constraint.failure:
            raise ValueError(constraint.failure.spelled())
        if self.has_ended:
            return
        self.current_token = token
        constraint.tokens.append(token)
        if token in constraint.stops:
            self._stop(token)
        elif not 0 <= token < self._stepper.width:  # SGLang would call that a normal stop
            self._fail(Failure("failed", f"the sampler drew {token}, which is no token, as it does from NaN logits"))

    def _stop(self, token: int) -> None:
        if failure := self._stepper.judge(self.constraint):
            self._fail(failure)
        # After a prefill SGLang looks for the end too early, and would draw a free token for a grammar that had ended.
        self.has_ended = len(self.constraint.tokens) > 1
        if self.has_ended and self._is_force_closed:
            self._finish(ForceClosed(token))

    def _fail(self, failure: Failure) -> NoReturn:
        self.hear(failure, False)
        self._finish(FINISH_ABORT(failure.spelled()))
        raise ValueError(failure.spelled())

    def _finish(self, reason: Any) -> None:
        """A prefill has given the request its reason before it shows us the token, and has yet to send it."""
        if self._request.finished():
            self._request.finish_outside_step(reason)
        else:
            self._request.request_finish(reason)

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        if self.has_ended or not self.allows(tokens):
            return False
        (self.constraint.tokens if self.drafts is None else self.drafts).extend(tokens)
        return True

    def rollback(self, k: int) -> None:
        if self.drafts is not None:
            del self.drafts[len(self.drafts) - k :]
        elif k:
            # The sidecar's sequences only grow, so this takes new ones.
            self.constraint = self.constraint.twin(self.constraint.tokens[:-k])
            self._branches.clear()
            self.has_ended = False

    def is_terminated(self) -> bool:
        return self.has_ended

    def allocate_vocab_mask(self, vocab_size: int, batch_size: int, device: Any) -> Masks:
        return Masks(self._stepper)

    def fill_vocab_mask(self, vocab_mask: Masks, idx: int) -> None:
        vocab_mask.add(self, idx)

    @staticmethod
    def move_vocab_mask(vocab_mask: Masks, device: Any) -> Masks:
        return vocab_mask

    @staticmethod
    def apply_vocab_mask(logits: Any, vocab_mask: Masks) -> None:
        vocab_mask.apply(logits)

    def copy(self) -> "Grammar":
        """Returns the grammar at its start, as SGLang's cache and its reasoning wrapper expect."""
        stats = dataclasses.replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        fresh = Grammar(self.compiled, self._stepper, stats)
        fresh.constraint.stops = self.constraint.stops
        return fresh

    def memory_size_bytes(self) -> int:
        """It must be the same on every rank, or their caches would differ. SGLang counts the key besides."""
        return 4096 + 2 * len(self.compiled.source)


def inner_grammar(grammar: Any) -> Grammar | None:
    """Returns ours from a request's, which may be the reasoning wrapper. That holds none for a free request."""
    inner = getattr(grammar, "grammar", grammar)
    return inner if isinstance(inner, Grammar) else None
