"""Which rows of a batch get which masks: by SGLang's own calls for each, or by a shortcut round them.

The shortcut is for a request that is past any reasoning and has no budget, where those calls would edit nothing.

In a tree of drafts, SGLang reads each node's mask before it goes on to the children, which would cost a step a node.
We ask for all nodes instead. The mask below a forbidden draft does not matter, since its parent's blocks it.
"""

import contextlib
import functools
from typing import Any, NamedTuple

from sglang.srt.constrained.base_grammar_backend import GrammarMask
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarObject

from ._grammar import Grammar, inner_grammar
from ._masks import Masks, TreeMasks


class _Shape(NamedTuple):
    """Of a tree. Node 0 is the last token that the request has, and a link to no node is -1."""

    first_child: tuple[int, ...]
    next_sibling: tuple[int, ...]

    def children(self, node: int) -> list[int]:
        found, child = [], self.first_child[node]
        while child != -1:
            found.append(child)
            child = self.next_sibling[child]
        return found


def plain_masks(original: Any, grammars: list[Any] | None, **where: Any) -> Any:
    first, masks = _begin(grammars or [], where["vocab_size"])
    if not grammars or masks is None:
        return original(grammars, **where)
    direct, others = _sorted(grammars)
    masks.add_all(direct)
    for row in others:
        grammars[row].fill_vocab_mask(masks, row)
    return GrammarMask(first, masks)


def tree_masks(
    original: Any,
    grammars: list[Any],
    retrieve_next_token_cpu: Any,
    retrieve_next_sibling_cpu: Any,
    draft_tokens_cpu: Any,
    vocab_size: int,
) -> Any:
    first, plain = _begin(grammars, vocab_size)
    if plain is None:
        return original(grammars, retrieve_next_token_cpu, retrieve_next_sibling_cpu, draft_tokens_cpu, vocab_size)
    masks, nodes = TreeMasks(plain.stepper), draft_tokens_cpu.shape[-1]
    links = list(
        zip(map(tuple, retrieve_next_token_cpu.tolist()), map(tuple, retrieve_next_sibling_cpu.tolist()), strict=True)
    )
    # No token can match padding, so whatever stands in for it, the rows below it are never used.
    tokens = draft_tokens_cpu.numpy().clip(0, vocab_size - 1).tolist()

    direct, others = _sorted(grammars)
    for number, grammar in direct.items():
        own = tokens[number]
        for branch, (path, shared) in enumerate(_paths(links[number])):
            masks.add_path(grammar, branch, [own[node] for node in path[1:]])
            masks.place([-1] * shared + [number * nodes + node for node in path[shared:]])
    for number in others:
        inner = inner_grammar(grammars[number])
        with inner.looking_ahead() if inner else contextlib.nullcontext():
            _walk(grammars[number], _Shape(*links[number]), tokens[number], 0, masks, number * nodes)
    return masks, first


def _begin(grammars: list[Any], vocab_size: int) -> tuple[Any, Masks | None]:
    """Returns the first grammar, with empty masks unless it is another backend's."""
    first = next(filter(None, grammars), None)
    masks = first and first.allocate_vocab_mask(vocab_size=vocab_size, batch_size=1, device="cpu")
    return first, masks if isinstance(masks, Masks) else None


def _sorted(grammars: list[Any]) -> tuple[dict[int, Grammar], list[int]]:
    """Returns by number the requests for the shortcut, and the others that need a mask."""
    direct, others = {}, []
    for number, grammar in enumerate(grammars):
        is_answering = type(grammar) is ReasonerGrammarObject and grammar.tokens_after_end >= 0
        inner = grammar.grammar if is_answering else grammar
        # The field behind `finished`, whose property costs a call.
        if type(inner) is Grammar and not (inner._finished or inner.has_ended or inner.constraint.budget):
            direct[number] = inner
        elif grammar and not grammar.finished and not grammar.is_terminated():
            others.append(number)
    return direct, others


@functools.lru_cache(maxsize=1024)
def _paths(links: tuple[tuple[int, ...], tuple[int, ...]]) -> list[tuple[list[int], int]]:
    """Returns the nodes from the root to each leaf, and how many of them are on an earlier path."""
    shape, paths = _Shape(*links), []
    pending = [([0], 0)]
    while pending:
        path, shared = pending.pop()
        while children := shape.children(path[-1]):
            pending += [([*path, child], len(path)) for child in children[1:]]
            path.append(children[0])
        paths.append((path, shared))
    return paths


def _walk(grammar: Any, shape: _Shape, tokens: list[int], node: int, masks: Masks, first_row: int) -> None:
    grammar.fill_vocab_mask(masks, first_row + node)
    for child in shape.children(node):
        grammar.accept_token(tokens[child])
        _walk(grammar, shape, tokens, child, masks, first_row)
        grammar.rollback(1)
