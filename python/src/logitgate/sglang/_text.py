"""The text that SGLang makes of a constrained output, which must be the one that the grammar has seen.

SGLang decodes an output after the last tokens of its prompt. A SentencePiece decoder drops the first space of a text,
so that of `▁yes` would be kept or lost by whether those tokens have any text. We choose the tokens ourselves: none if
the masks have left the space out, and otherwise a plain letter.
"""

from array import array
from typing import Any

import msgspec

from ._grammar import inner_grammar


def make_header(original: Any, req: Any, *, output_prefix_len: int = 0) -> Any:
    """The header tells SGLang's detokenizer how to decode one request."""
    header = original(req, output_prefix_len=output_prefix_len)
    grammar = inner_grammar(req.grammar)
    if grammar is None or output_prefix_len:
        return header
    before = array("q", () if grammar.constraint.drops_space else req.tokenizer.encode("a", add_special_tokens=False))
    return msgspec.structs.replace(header, prompt_tail_ids=before, spaces_between_special_tokens=False)
