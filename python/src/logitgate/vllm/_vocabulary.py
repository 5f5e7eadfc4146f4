"""The vocabulary of an engine, which each of its processes reads for itself, and to the same result."""

import os
import threading
from typing import Any

from .._errors import Error
from .._vocabulary import Vocabulary

# The flag is not in the engine's configuration, and the environment reaches every process.
_CHAT_TEMPLATE = "_LOGITGATE_CHAT_TEMPLATE"

_reading = threading.Lock()
_known: dict[int, tuple[Any, Vocabulary]] = {}
"""By the id of a model's configuration, which is kept so that no other takes its id."""


def note_chat_template(arguments: Any) -> None:
    """Takes the parsed command line."""
    if template := getattr(arguments, "chat_template", None):
        os.environ[_CHAT_TEMPLATE] = str(template)


def vocabulary_of(model_config: Any) -> Vocabulary:
    with _reading:
        if id(model_config) not in _known:
            _known[id(model_config)] = model_config, _read(model_config)
        return _known[id(model_config)][1]


def _read(model_config: Any) -> Vocabulary:
    from vllm.tokenizers import cached_tokenizer_from_config

    if model_config.skip_tokenizer_init or model_config.is_diffusion:
        raise Error("logitgate needs a left-to-right model with its tokenizer: unset LOGITGATE_ADDRESS for this engine")
    tokenizer = cached_tokenizer_from_config(model_config)
    return Vocabulary.of(
        tokenizer,
        stop_tokens=_stop_tokens(model_config, tokenizer),
        chat_template=_chat_template(model_config, tokenizer),
        logits_width=model_config.get_vocab_size(),
    )


def _stop_tokens(model_config: Any, tokenizer: Any) -> Any:
    generation = model_config.try_get_generation_config()
    # A copy of config.json often lacks the end of a turn, which the sidecar then finds. Requests bring its own stops.
    if generation.get("_from_model_config") and tokenizer.eos_token_id is not None:
        return None
    return generation.get("eos_token_id")


def _chat_template(model_config: Any, tokenizer: Any) -> str | None:
    """Returns the template that vLLM renders a request with tools by."""
    from transformers import PreTrainedTokenizerBase
    from vllm.renderers.hf import load_chat_template, resolve_chat_template

    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        return None  # it writes its prompts in code
    given = load_chat_template(os.environ.get(_CHAT_TEMPLATE))
    template: str | None = resolve_chat_template(tokenizer, given, [{}], model_config=model_config)
    return template
