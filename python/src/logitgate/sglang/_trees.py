"""Speculation. SGLang reads each node's mask before it goes on to the children, which would cost a step a node.

This walk asks for all nodes instead. The mask below a forbidden draft does not matter, since its parent's blocks it.
"""

import contextlib
from typing import Any, NamedTuple

from ._grammar import inner_grammar
from ._masks import Masks, TreeMasks


class _Tree(NamedTuple):
    """Node 0 is the last token that the request has. A link to no node is -1."""

    first_child: list[int]
    next_sibling: list[int]
    tokens: list[int]
    first_row: int
    width: int


def generate_masks(
    original: Any,
    grammars: list[Any],
    retrieve_next_token_cpu: Any,
    retrieve_next_sibling_cpu: Any,
    draft_tokens_cpu: Any,
    vocab_size: int,
) -> Any:
    links = (retrieve_next_token_cpu, retrieve_next_sibling_cpu, draft_tokens_cpu)
    first = next(filter(None, grammars), None)
    plain = first and first.allocate_vocab_mask(vocab_size=vocab_size, batch_size=1, device="cpu")
    if not isinstance(plain, Masks):
        return original(grammars, *links, vocab_size)

    masks, nodes = TreeMasks(plain.stepper), draft_tokens_cpu.shape[-1]
    trees = zip(grammars, *(tensor.tolist() for tensor in links), strict=True)
    for number, (grammar, first_child, next_sibling, tokens) in enumerate(trees):
        if grammar is None or grammar.finished or grammar.is_terminated():
            continue
        inner = inner_grammar(grammar)
        with inner.looking_ahead() if inner else contextlib.nullcontext():
            _walk(grammar, _Tree(first_child, next_sibling, tokens, number * nodes, vocab_size), 0, masks)
    return masks, first


def _walk(grammar: Any, tree: _Tree, node: int, masks: Masks) -> None:
    grammar.fill_vocab_mask(masks, tree.first_row + node)
    child = tree.first_child[node]
    while child != -1:
        if 0 <= tree.tokens[child] < tree.width:
            grammar.accept_token(tree.tokens[child])
            _walk(grammar, tree, child, masks)
            grammar.rollback(1)
        child = tree.next_sibling[child]
