"""A generate loop for transformers in which the sidecar proposes drafts, and each forward pass verifies them."""

import inspect
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import torch
import transformers

from ._client import Client
from ._errors import RowError
from ._grammar import Grammar

_ATTENTION = {"attention", "full_attention", "sliding_attention", "chunked_attention"}


class Generation(NamedTuple):
    tokens: list[int]
    """The output, with its stop token. Its text is what `tokenizer.decode` makes of these tokens alone."""
    passes: int
    """The forward passes that it took, the prompt's included."""
    force_closed: bool
    """Whether `max_new_tokens` has narrowed the output."""


@torch.inference_mode()  # type: ignore[untyped-decorator]
def generate(
    model: transformers.PreTrainedModel,
    client: Client,
    grammar: Grammar,
    prompt: Sequence[int],
    *,
    max_new_tokens: int,
    propose: int = 8,
    temperature: float = 0.0,
    generator: torch.Generator | None = None,
    stop_tokens: Iterable[int] = (),
) -> Generation:
    """Continues one prompt with an output that follows a grammar, and ends valid within `max_new_tokens`.

    Each pass verifies up to `propose` drafts. They change how many passes it takes, and not what is drawn: a
    `temperature` of 0 is greedy, and a CPU `generator` with the same seed gives the same tokens with any `propose`.
    """
    if not len(prompt):
        raise ValueError("the prompt has no tokens")
    if not temperature >= 0:
        raise ValueError(f"temperature is {temperature}, and must be at least 0")
    stops = {*client.info.stop_tokens, *stop_tokens}
    reader = _Reader(model)
    unread = [int(token) for token in prompt]
    tokens: list[int] = []
    drawn: list[int] = []
    passes = 0

    with client.stream() as stream:
        rows = [
            stream.start(grammar, prompt=unread, stop_tokens=stops, max_tokens=max_new_tokens, drop_leading_space=True)
        ]
        while True:
            masks = stream.masks(rows, tokens=[drawn], propose=propose, draft_proposals=True)
            masks.raise_for_errors()
            if masks.finished[0]:
                return Generation(tokens, passes, bool(masks.force_closed[0]))
            drafts = list(masks.proposals.get(0, ()))
            logits = reader.read(unread + drafts, 1 + len(drafts))
            passes += 1

            bitmask = masks.bitmask(np.empty((len(logits), (logits.shape[1] + 31) // 32), np.int32))
            drawn = _verify(apply_bitmask(bitmask, logits), drafts, temperature, generator)
            tokens += drawn
            reader.forget(1 + len(drafts) - len(drawn))
            unread = drawn[-1:]


def apply_bitmask(bitmask: npt.NDArray[np.int32], scores: torch.Tensor) -> torch.Tensor:
    """Returns the scores with -inf for each forbidden token."""
    words = torch.from_numpy(bitmask).to(scores.device)
    bits = words.unsqueeze(2) >> torch.arange(32, dtype=torch.int32, device=scores.device) & 1
    return scores.masked_fill(bits.flatten(1)[:, : scores.shape[1]] == 0, -torch.inf)


class _Reader:
    """A model, with the keys and values of the tokens that it has read."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        # Older releases mark such a model, and newer ones only name its layers.
        layers = getattr(model.config.get_text_config(), "layer_types", None) or ()
        if getattr(model, "_is_stateful", False) or not _ATTENTION.issuperset(layers):
            raise ValueError(f"{type(model).__name__} has a recurrent state, which cannot forget a rejected draft")
        self._model = model
        # Made without the model's configuration, it keeps what a sliding window would drop, and so can always go back.
        self._cache = transformers.DynamicCache()
        self._parameters = inspect.signature(model.forward).parameters

    def read(self, tokens: list[int], last: int) -> torch.Tensor:
        """Takes a forward pass, and returns the logits after each of the last so many tokens."""
        ids = torch.tensor([tokens], device=self._model.device)
        options = {"cache" if "cache" in self._parameters else "past_key_values": self._cache, "use_cache": True}
        if "logits_to_keep" in self._parameters:
            options["logits_to_keep"] = last
        return self._model(ids, **options).logits[0, -last:].float()

    def forget(self, count: int) -> None:
        if count:
            self._cache.crop(-count)


def _verify(
    logits: torch.Tensor, drafts: list[int], temperature: float, generator: torch.Generator | None
) -> list[int]:
    """Draws tokens up to the first that is not its draft. Later logits would follow a text that was not drawn."""
    drawn = []
    for row, draft in zip(logits, [*drafts, None], strict=True):
        if not row.max().isfinite():
            raise RowError("bad_logits", "the model gives no allowed token a finite logit")
        if temperature:
            chances = torch.softmax((row - row.max()) / temperature, dim=0).cpu()
            drawn.append(int(torch.multinomial(chances, 1, generator=generator)))
        else:
            drawn.append(int(row.argmax()))
        if drawn[-1] != draft:
            break
    return drawn
