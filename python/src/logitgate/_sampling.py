"""How a sequence's tokens are drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .v1 import logitgate_pb2 as pb


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Sampling options, with vLLM's meaning. They apply after the mask, in the order of these fields."""

    logit_bias: Mapping[int, float] = field(default_factory=dict)
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    temperature: float = 1.0
    """0 takes the most likely token."""
    min_p: float = 0.0
    top_k: int = 0
    """0 or -1 keeps all tokens."""
    top_p: float = 1.0

    prompt_tokens: Sequence[int] = ()
    """Only `repetition_penalty` reads the prompt."""
    seed: int | None = None
    """With a seed, a draw depends only on the sequence's tokens and the logits."""
    logprobs: int | None = None
    """Report the drawn token's log probability, and this many of the most likely tokens."""
    report_blocked: bool = False
    """Report the probability mass that the mask removed, and the most likely token that it blocked."""
    aligned_group: int = 0
    """If not 0, an id that you choose for samples of one prompt. They learn from each other, and approach the model's
    distribution over valid outputs. It takes none of the options that change the distribution."""
    aligned_prefixes: int = 0
    """The most prefixes that the group remembers. 0 means 16,384."""

    def __post_init__(self) -> None:
        # The protocol reads 0 as "not set" for these two, and the sidecar checks everything else.
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top_p is {self.top_p}, outside (0, 1]")
        if not self.repetition_penalty > 0:
            raise ValueError(f"repetition_penalty is {self.repetition_penalty}, not above 0")


def encode(sampling: Sampling | None) -> pb.Sampling | None:
    if sampling is None:
        return None
    return pb.Sampling(
        logit_bias=sampling.logit_bias,
        repetition_penalty=sampling.repetition_penalty,
        presence_penalty=sampling.presence_penalty,
        frequency_penalty=sampling.frequency_penalty,
        temperature=sampling.temperature,
        min_p=sampling.min_p,
        top_k=0 if sampling.top_k == -1 else sampling.top_k,
        top_p=sampling.top_p,
        prompt_tokens=sampling.prompt_tokens,
        seed=None if sampling.seed is None else sampling.seed % 2**64,
        logprobs=sampling.logprobs,
        report_blocked=sampling.report_blocked,
        aligned_group=sampling.aligned_group,
        aligned_prefixes=sampling.aligned_prefixes,
    )
