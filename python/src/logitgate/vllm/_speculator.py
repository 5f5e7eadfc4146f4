"""The proposer for releases that register speculative methods. Only they can import this, and they do it by name."""

from typing import Any

import torch
from vllm.v1.worker.gpu.spec_decode.speculator import BaseSpeculator
from vllm.v1.worker.gpu.spec_decode.speculator_config import SpeculatorConfig


class IdleSpeculatorConfig(SpeculatorConfig):  # type: ignore[misc]
    speculator_class = f"{__name__}.IdleSpeculator"

    @classmethod
    def default_model(cls, spec: Any) -> str:
        return "logitgate"


class IdleSpeculator(BaseSpeculator):  # type: ignore[misc]
    """Its drafts are never scheduled. They are valid tokens, since vLLM's warm-up may feed them to the model."""

    def __init__(self, vllm_config: Any, device: torch.device) -> None:
        shape = (vllm_config.scheduler_config.max_num_seqs, vllm_config.num_speculative_tokens)
        self._drafts = torch.empty(shape, dtype=torch.int64, device=device)

    def init_cudagraph_manager(self, cudagraph_mode: Any) -> None:
        """It has no model."""

    def capture(self) -> None:
        """It has no model."""

    def propose(self, input_batch: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        # The runner writes to what it is given.
        return self._drafts[: input_batch.num_reqs].zero_()
