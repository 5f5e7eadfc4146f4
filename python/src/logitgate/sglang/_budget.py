"""A token budget under SGLang's reasoning wrapper, which calls our grammar only once the reasoning has ended."""

from typing import Any

from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarObject

from .._engine.budget import Budget
from ._grammar import Grammar
from ._masks import Masks


def budget_for(request: Any, needed: int) -> Budget:
    """Raises ValueError if the request cannot keep one."""
    wrapper, limit = request.grammar, request.sampling_params.max_new_tokens
    least = needed
    if not isinstance(wrapper, Grammar):
        if type(wrapper) is not ReasonerGrammarObject:
            raise ValueError("logitgate_budget cannot go with a model that may take up its reasoning again")
        if _is_thinking(wrapper):
            least += len(wrapper.think_end_ids)
    if limit < least:
        raise ValueError(f"there is room for {limit} tokens, and the shortest output known takes {least}")
    return Budget(limit, needed, None)


def charge_reasoning(wrapper: Any, grammar: Grammar, budget: Budget) -> None:
    """Makes one request's wrapper count its reasoning, and end it while there is still room for the answer."""
    fill = wrapper.fill_vocab_mask

    def fill_within_budget(vocab_mask: Masks, idx: int) -> None:
        length = wrapper._num_accepted
        grammar.thoughts = length - len(grammar.constraint.tokens) - len(grammar.drafts or ())
        fill(vocab_mask, idx)
        room = budget.limit - budget.needed - length
        ending = wrapper.think_end_ids
        if wrapper._awaits_opener and room <= len(ending):
            vocab_mask.spare_nothing(idx)
        # A free token may undo the part of the ending that has come so far.
        if _is_thinking(wrapper) and room <= len(ending):
            vocab_mask.filter([ending[wrapper._matched_think_end_tokens]], idx)

    wrapper.fill_vocab_mask = fill_within_budget


def _is_thinking(wrapper: Any) -> bool:
    return bool(wrapper._is_thinking() and not wrapper.reasoning_in_grammar)
