"""Makes vLLM verify the sidecar's drafts: the speculative configuration, and a worker's part in it.

vLLM expects drafts to come from a proposer in the worker. Ours come from the scheduler, so the proposer that it is
given only makes it set up their verification.
"""

from typing import Any, get_args

from vllm.config import speculative

from .._engine.proposals import LARGEST_BATCH
from .._engine.sidecar import Settings, log
from .._errors import Error

_METHOD = "logitgate"
_PROPOSER = f"{__name__}.IdleProposer"


class IdleProposer:
    """The proposer for releases whose workers read the drafts from the scheduler's message."""

    def __init__(self, vllm_config: Any) -> None:
        """It needs nothing."""

    def load_model(self, target_model: Any) -> None:
        """It has no model."""

    def propose(self, sampled_token_ids: list[list[int]], *args: Any, **kwargs: Any) -> list[list[int]]:
        return [[] for _ in sampled_token_ids]


def refusal(cause: str) -> Error:
    return Error(f"logitgate cannot propose drafts, because {cause}, or unset LOGITGATE_PROPOSALS")


def register() -> bool:
    """Names our method to the releases that take new ones, and returns whether this is one. Each process must."""
    try:
        from vllm.v1.worker.gpu.spec_decode.speculator_config import register_speculative_method
    except ImportError:
        return False
    register_speculative_method(_METHOD, f"{__package__}._speculator.IdleSpeculatorConfig")
    return True


def proposes(config: Any) -> bool:
    """Returns whether an engine's drafts are ours."""
    given = config.speculative_config
    return given is not None and (getattr(given, "custom_method", None) == _METHOD or given.model == _PROPOSER)


def create_config(original: Any, self: Any, target_model_config: Any, target_parallel_config: Any) -> Any:
    operators = original(self, target_model_config, target_parallel_config)
    most = Settings.from_environment().proposals
    if not most:
        return operators
    if operators is not None:
        log.info("logitgate proposes no drafts, since this engine has a speculative configuration of its own")
        return operators
    if target_parallel_config.pipeline_parallel_size > 1:
        raise refusal("a pipeline begins a pass before it has the last one's tokens: use tensor parallelism")

    if register():
        # Told that large batches have no drafts, vLLM also captures CUDA graphs for passes that have none.
        by_batch = [(1, LARGEST_BATCH, most), (LARGEST_BATCH + 1, LARGEST_BATCH + 1, 0)]
        method = {"method": _METHOD, "num_speculative_tokens_per_batch_size": by_batch}
    elif "custom_class" not in get_args(speculative.SpeculativeMethod):
        raise refusal("this vLLM takes no proposer from a plugin: upgrade it")
    elif self.async_scheduling:
        raise refusal("this vLLM has no async scheduling with a plugin's drafts: leave out --async-scheduling")
    else:
        method = {"method": "custom_class", "model": _PROPOSER}
    return speculative.SpeculativeConfig(
        num_speculative_tokens=most,
        target_model_config=target_model_config,
        target_parallel_config=target_parallel_config,
        **method,
    )


def reads_the_schedulers_drafts(runner: Any) -> bool:
    return isinstance(getattr(runner, "drafter", None), IdleProposer)


def keeps_drafts_on_its_device(runner: Any) -> bool:
    has_table = hasattr(getattr(runner, "req_states", None), "draft_tokens")
    return has_table and hasattr(runner, "update_requests")


def upload_drafts(runner: Any, original: Any, scheduler_output: Any) -> None:
    """Follows `update_requests` in a runner that takes only the number of a request's drafts from the scheduler."""
    import torch
    from vllm.utils.torch_utils import async_tensor_h2d

    original(scheduler_output)
    states = runner.req_states
    table = states.draft_tokens
    lines = [
        [states.req_id_to_index[request_id], *drafts, *[-1] * (table.shape[1] - len(drafts))]
        for request_id, drafts in scheduler_output.scheduled_spec_decode_tokens.items()
        if drafts and drafts[0] >= 0  # the others are vLLM's own padding
    ]
    if lines:
        uploaded = async_tensor_h2d(lines, device=table.device, dtype=torch.int64)
        table[uploaded[:, 0]] = uploaded[:, 1:]
