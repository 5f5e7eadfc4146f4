"""The workers: how each gets its masks and drafts, and the functions of its model runner that are wrapped for that."""

import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from vllm.v1.outputs import AsyncModelRunnerOutput, ModelRunnerOutput

from .._client import Client
from .._engine.device_check import open_table
from .._engine.handover import Batch, Handover
from .._engine.patch import has_parameters
from .._engine.plan import Plan, Report, slot_count
from .._engine.proposals import most_in_a_pass
from .._engine.replica import Replica
from .._engine.sidecar import Settings, Sidecar
from .._errors import DeviceError, Error
from .._vocabulary import Vocabulary
from . import _speculation
from ._vocabulary import vocabulary_of

_APPLY = "apply_grammar_bitmask"
_METHOD_PARAMETERS = ["logits", "input_batch", "grammar_req_ids", "grammar_bitmask"]
_FUNCTION_PARAMETERS = ["scheduler_output", "grammar_output", "input_batch", "logits"]


class Path(NamedTuple):
    """How an engine's masks reach its logits."""

    kind: Literal["resident", "dense", "handover"]
    detail: str

    def __str__(self) -> str:
        return {
            "resident": f"masks resident on {self.detail}",
            "dense": f"dense masks for vLLM's own kernel, because {self.detail}",
            "handover": f"logits handed over to it on {self.detail}",
        }[self.kind]


class Payload(NamedTuple):
    """What travels to the workers in place of a bitmask of `height` rows."""

    work: Plan | Batch
    height: int


class ReportingOutput(ModelRunnerOutput):  # type: ignore[misc]
    """The output of a step that had probes, or that found the table lost."""

    report: Report


class _Sizes(NamedTuple):
    vocabulary: int
    slots: int
    positions: int
    width: int


# In the engine's process

_paths: dict[str, Path] = {}


def positions(config: Any, client: Client) -> int:
    """Returns the most rows of logits in a step, or raises if the sidecar would refuse so many."""
    requests, drafts = config.scheduler_config.max_num_seqs, config.num_speculative_tokens
    limit = client._info.limits.max_batch
    most: int = requests * (1 + drafts)
    fitting = limit // (1 + drafts)
    if _speculation.proposes(config):
        most = requests + most_in_a_pass(drafts, requests)
        fitting = max(fitting, limit - most_in_a_pass(drafts, requests))
    if most > limit:
        raise Error(
            f"a step of logitgate has at most {limit} positions: "
            f"set --max-num-seqs {fitting}, or start the sidecar with --max-batch {most}"
        )
    return most


def prepare_workers(original: Any, self: Any, vllm_config: Any, *args: Any, **kwargs: Any) -> Any:
    """The workers take their memory before vLLM sizes its cache by what is left."""
    _paths[vllm_config.instance_id] = agree_on_path(vllm_config, self.model_executor.collective_rpc)
    return original(self, vllm_config, *args, **kwargs)


def path_of(config: Any) -> Path:
    return _paths.pop(config.instance_id, Path("dense", "no worker has been asked"))


def agree_on_path(config: Any, call_workers: Callable[..., list[Path | None]]) -> Path:
    settings, vocabulary = Settings.from_environment(), vocabulary_of(config.model_config)
    with Client(settings.address, vocabulary=vocabulary, timeout=settings.timeout) as client:
        most, width = positions(config, client), config.model_config.get_vocab_size()
        sizes = _Sizes(client.info.vocabulary_size, slot_count(most, client._info.limits), most, width)
        if settings.mode == "sidecar":
            _check_sharing(config, client)
    if _speculation.proposes(config):
        call_workers(prepare_for_drafts)
    # Only in sidecar mode does a worker speak to the sidecar.
    arguments = (settings, sizes, vocabulary if settings.mode == "sidecar" else None)
    paths = [path for path in call_workers(prepare_worker, args=arguments) if path is not None]
    # The workers of a step all get the same message, so one that needs dense masks decides for all.
    dense = [path for path in paths if path.kind == "dense"]
    path = next(iter(dense + paths), Path("dense", "this process has no worker that samples"))
    if settings.mode == "sidecar" and path.kind == "dense":
        raise DeviceError(f"sidecar mode cannot work, because {path.detail}: set LOGITGATE_MODE=engine")
    return path


def _check_sharing(config: Any, client: Client) -> None:
    device, parallel = config.device_config.device_type, config.parallel_config
    if client._info.remote:
        raise DeviceError("sidecar mode needs the sidecar's Unix socket: use that, or set LOGITGATE_MODE=engine")
    if parallel.world_size > 1:
        raise DeviceError("sidecar mode does not work with tensor or pipeline parallelism: set LOGITGATE_MODE=engine")
    if config.model_config.get_vocab_size() < client.info.vocabulary_size:
        raise DeviceError("the model has fewer logits than its tokenizer has tokens: set LOGITGATE_MODE=engine")
    if device not in client.info.devices:
        raise DeviceError(f"the logits are on {device}: start the sidecar on that device, or set LOGITGATE_MODE=engine")


# In a worker's process


def prepare_worker(worker: Any, settings: Settings, sizes: _Sizes, vocabulary: Vocabulary | None) -> Path | None:
    """Returns the path that this worker can take, or None for a stage of a pipeline that has no logits."""
    runner = getattr(worker, "model_runner", None)
    # Some runners pass the logits to every stage, and each samples.
    if not _is_last_stage() and not getattr(runner, "broadcast_pp_output", False):
        return None
    wrapped = _Runner(runner)
    if not wrapped.is_known():
        return Path("dense", f"its model runner, {type(runner).__module__}.{type(runner).__name__}, is not known")
    device = str(worker.device)
    if settings.mode == "sidecar":
        wrapped.attach(Handover(Sidecar(settings, vocabulary), sizes.positions, sizes.width, device))
        return Path("handover", device)
    try:
        wrapped.attach(Replica(open_table(worker.device, sizes.vocabulary, sizes.slots, sizes.positions)))
    except DeviceError as error:
        return Path("dense", str(error))
    return Path("resident", device)


def prepare_for_drafts(worker: Any) -> None:
    """Sees to it that the worker verifies the scheduler's drafts, for which the masks are made."""
    runner = getattr(worker, "model_runner", None)
    if _speculation.keeps_drafts_on_its_device(runner):
        _wrap(runner, "update_requests", functools.partial(_speculation.upload_drafts, runner))
    elif not _speculation.reads_the_schedulers_drafts(runner):
        raise _speculation.refusal(f"the model runner, {type(runner).__name__}, is not known: use vLLM's own")


def _is_last_stage() -> bool:
    from vllm.distributed.parallel_state import get_pp_group

    return bool(get_pp_group().is_last_rank)


class _Runner:
    """A model runner of vLLM's. It masks through a helper object, or in older releases through a module's function."""

    def __init__(self, runner: Any) -> None:
        self._runner = runner
        self._helper = getattr(runner, "structured_outputs_worker", None)
        self._module = sys.modules.get(getattr(getattr(runner, "sample_tokens", None), "__module__", ""))
        self._masker: Replica | Handover
        # Of the step in progress.
        self._work: Any = None
        self._wait: Callable[[], Report] | None = None

    def is_known(self) -> bool:
        if not type(self._runner).__module__.startswith("vllm.v1.worker.") or self._module is None:
            return False
        if not has_parameters(self._runner.sample_tokens, ["grammar_output"]):
            return False
        if self._helper is not None:
            return hasattr(self._helper, _APPLY) and has_parameters(getattr(self._helper, _APPLY), _METHOD_PARAMETERS)
        return hasattr(self._module, _APPLY) and has_parameters(getattr(self._module, _APPLY), _FUNCTION_PARAMETERS)

    def attach(self, masker: Replica | Handover) -> None:
        self._masker = masker
        _wrap(self._runner, "sample_tokens", self._sample_tokens)
        if self._helper is not None:
            _wrap(self._helper, _APPLY, self._apply_by_helper)
        else:
            _wrap(self._module, _APPLY, self._apply_by_function)

    def _sample_tokens(self, original: Any, grammar_output: Any) -> Any:
        """Every worker of the last stage comes here at each step, also one that will be given no row to mask."""
        if grammar_output is None or not isinstance(grammar_output.grammar_bitmask, Payload):
            return original(grammar_output)  # the warm-up and the dense path have a real bitmask
        self._work, height = grammar_output.grammar_bitmask
        self._wait = None
        loss = None
        if isinstance(self._masker, Replica):
            self._masker.follow(self._work)
            loss = self._masker.loss(self._work)
        # Sharded sampling cuts the bitmask up by request, so it needs something of that height.
        grammar_output.grammar_bitmask = np.zeros((height, 1), np.int32)
        try:
            output = original(grammar_output)
        finally:
            self._work = None
        wait = self._wait if loss is None else lambda: loss
        return output if wait is None or output is None else _with_report(output, wait)

    def _apply_by_helper(self, original: Any, logits: Any, input_batch: Any, *args: Any, **kwargs: Any) -> None:
        if self._work is None:
            original(logits, input_batch, *args, **kwargs)
            return
        self._wait = self._masker.mask(self._work, input_batch.req_ids, logits, input_batch.cu_num_logits)

    def _apply_by_function(
        self, original: Any, scheduler_output: Any, grammar_output: Any, input_batch: Any, logits: Any
    ) -> None:
        if self._work is None:
            original(scheduler_output, grammar_output, input_batch, logits)
            return
        drafts = scheduler_output.scheduled_spec_decode_tokens
        sizes = (1 + len(drafts.get(request_id, ())) for request_id in input_batch.req_ids)
        bounds = np.array([0, *itertools.accumulate(sizes)], np.int32)
        self._wait = self._masker.mask(self._work, input_batch.req_ids, logits, bounds)


def _wrap(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, functools.update_wrapper(functools.partial(hook, original), original))


def _with_report(output: Any, wait: Callable[[], Report]) -> Any:
    if isinstance(output, AsyncModelRunnerOutput):
        return _LaterOutput(output, wait)
    reporting = ReportingOutput(**{field.name: getattr(output, field.name) for field in dataclasses.fields(output)})
    reporting.report = wait()
    return reporting


class _LaterOutput(AsyncModelRunnerOutput):  # type: ignore[misc]
    """An asynchronous output waits for the device in another thread, and so does its report."""

    def __init__(self, output: Any, wait: Callable[[], Report]) -> None:
        self._output = output
        self._wait = wait

    def get_output(self) -> Any:
        return _with_report(self._output.get_output(), self._wait)

    def get_kv_connector_output(self) -> Any:
        return self._output.get_kv_connector_output()
