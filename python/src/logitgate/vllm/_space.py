"""The space with which a SentencePiece model begins its output.

Decoded by itself, `▁yes` is `yes`. vLLM decodes an output after its prompt, and gives ` yes`, unless the prompt has no
text. So the API process settles whether that space is part of a constrained output, and notes it in the request. The
masks and the text then both follow the note.
"""

from typing import Any

from .._engine.options import DROP_SPACE


def prefer_for_a_new_turn(request: Any, params: Any) -> None:
    """Takes a chat or a Responses request. Where a text is continued, as in a completion, the space parts two words."""
    is_new_turn = getattr(request, "add_generation_prompt", True) and not _continues(request)
    if is_new_turn and params.structured_outputs is not None:
        params.extra_args = {DROP_SPACE: 1} | (params.extra_args or {})


def _continues(request: Any) -> bool:
    if hasattr(request, "continue_final_message"):
        return bool(request.continue_final_message)
    from vllm.entrypoints.openai.responses.utils import should_continue_final_message

    return bool(should_continue_final_message(request.input))


def settle(params: Any, config: Any, *, vocabulary_drops: bool) -> None:
    """Leaves the note on the requests of a vocabulary that drops the space, and on no others."""
    others = {name: value for name, value in (params.extra_args or {}).items() if name != DROP_SPACE}
    is_asked = (params.extra_args or {}).get(DROP_SPACE)
    if vocabulary_drops:
        # After vLLM's reasoning, the grammar's first token is not the output's.
        params.extra_args = others | {DROP_SPACE: int(bool(is_asked) and not config.reasoning_parser)}
    elif is_asked is not None:
        params.extra_args = others


def make_detokenizer(original: Any, tokenizer: Any, request: Any) -> Any:
    detokenizer = original(tokenizer, request)
    params = request.sampling_params
    drops = (params.extra_args or {}).get(DROP_SPACE)
    if drops is None or params.structured_outputs is None or tokenizer is None:
        return detokenizer

    def decode_first(token: int) -> str:
        del detokenizer.decode_next  # later tokens go straight to the method of its class
        text: str = detokenizer.decode_next(token)
        spaces = _leading_spaces(tokenizer, token)
        return " " * (spaces - drops) + text.lstrip(" ") if spaces else text

    detokenizer.decode_next = decode_first
    return detokenizer


def _leading_spaces(tokenizer: Any, token: int) -> int:
    [piece] = tokenizer.convert_ids_to_tokens([token], skip_special_tokens=False)
    return 1 if piece == "<0x20>" else len(piece) - len(piece.lstrip("▁ "))
