"""All that the plugin knows of vLLM's internals: the methods that it replaces, and what it reads in them."""

import functools
import importlib
import inspect
import itertools
import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import vllm

from .._client import Client
from .._errors import CompileError, DeviceError, Error
from .._grammar import Grammar
from .._results import Masks
from .._spec import GBNF, Choice, Lark, Regex, Spec, StructuralTag
from . import _batch, _budget, _receipt
from ._batch import Batch, Window
from ._budget import Budget
from ._link import Constraint, Link, log
from ._sidecar import Settings, Sidecar

_MANAGER = "vllm.v1.structured_output:StructuredOutputManager"
_GPU_WORKER = "vllm.v1.worker.gpu.structured_outputs:StructuredOutputsWorker"
_CPU_WORKER = "vllm.v1.worker.cpu.structured_outputs:CPUStructuredOutputsWorker"
_XARGS = {"logitgate_order", "logitgate_whitespace", "logitgate_closed_objects", "logitgate_budget", *_receipt.XARGS}


class _Release(NamedTuple):
    strided: bool
    """Whether each request has bitmask rows for the most drafts there can be, and not only for those it has."""
    trim_drafts: str
    workers: tuple[str, ...]
    first_runner: bool


# A signature does not show the bitmask's layout, so only releases that have been read and run are let in.
_RELEASES = {
    "0.32": _Release(strided=False, trim_drafts="validate_tokens", workers=(_GPU_WORKER,), first_runner=True),
    "0.35": _Release(
        strided=True, trim_drafts="trim_spec_tokens", workers=(_GPU_WORKER, _CPU_WORKER), first_runner=False
    ),
}


def attach() -> None:
    """Replaces vLLM's methods in this process, or raises if they are not the ones that we know."""
    settings, release = Settings.from_environment(), _release()
    _find(_MANAGER, "_get_constraint_bounds", "self request spec_tokens spec_tokens_committed")
    _find(_MANAGER, "_get_reasoner", "self request")
    _replace("vllm.sampling_params:SamplingParams", "_validate_structured_outputs", _validate_structured_outputs)
    _replace(_MANAGER, "__init__", _init)
    _replace(_MANAGER, "grammar_init", _grammar_init)
    _replace(_MANAGER, "grammar_bitmask", _grammar_bitmask)
    _replace(_MANAGER, "accept_tokens", _accept_tokens)
    _replace(_MANAGER, release.trim_drafts, _trim_drafts)
    if settings.mode == "sidecar":
        _replace("vllm.v1.core.sched.scheduler:Scheduler", "_free_request", _free_request)
        for worker in release.workers:
            _replace(worker, "apply_grammar_bitmask", _apply_in_worker)
        if release.first_runner:
            _replace("vllm.v1.worker.gpu_model_runner", "apply_grammar_bitmask", _apply_in_first_runner)


def _release() -> _Release:
    release = _RELEASES.get(".".join(vllm.__version__.split(".")[:2]))
    if release is None:
        raise _unsupported("its hooks have not been checked")
    return release


def _unsupported(reason: str) -> Error:
    return Error(
        f"logitgate cannot attach to vLLM {vllm.__version__}: {reason}. "
        f"Install vLLM {' or '.join(_RELEASES)}, or unset LOGITGATE_ADDRESS"
    )


def _find(path: str, name: str, parameters: str) -> tuple[Any, Any]:
    """Returns the class or module at a path, and its function of this name and these parameters."""
    module, _, member = path.partition(":")
    try:
        owner = importlib.import_module(module)
        owner = getattr(owner, member) if member else owner
        function = inspect.unwrap(getattr(owner, name), stop=lambda f: not hasattr(f, "logitgate"))
    except (ImportError, AttributeError) as error:
        raise _unsupported(f"it has no {path}.{name}") from error
    if list(inspect.signature(function).parameters) != parameters.split():
        raise _unsupported(f"{path}.{name} has other parameters")
    return owner, function


def _replace(path: str, name: str, hook: Callable[..., Any]) -> None:
    """Installs a hook with the function's own parameters. One that needs the function takes `original` before them."""
    parameters = " ".join(inspect.signature(hook).parameters)
    owner, original = _find(path, name, parameters.removeprefix("original "))
    if not parameters.startswith("original "):
        setattr(owner, name, hook)
        return

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    vars(replacement)["logitgate"] = True
    setattr(owner, name, replacement)


@functools.cache
def _link_of(process: int, settings: Settings) -> tuple[Sidecar, Link]:
    sidecar = Sidecar(settings)
    return sidecar, Link(sidecar, has_logits=True)


def _connection() -> tuple[Sidecar, Link]:
    """Returns the connection of an API process or a worker. A forked process cannot use its parent's."""
    return _link_of(os.getpid(), Settings.from_environment())


# Requests


def _validate_structured_outputs(self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> None:
    from vllm.exceptions import VLLMServerError, VLLMValidationError

    if structured_outputs_config is None or self.structured_outputs is None:
        return
    try:
        sidecar = _connection()[0]
        grammar = _compile(sidecar, self, structured_outputs_config)
        _receipt.options(self.extra_args or {}, sidecar.settings.mode)
        if _wants_budget(self):
            needed = _budget.needed_tokens(sidecar, grammar, frozenset(self.all_stop_token_ids))
            # One token more ends the reasoning.
            needed += bool(structured_outputs_config.reasoning_parser)
            if self.max_tokens is not None and self.max_tokens < needed:
                raise ValueError(f"max_tokens is {self.max_tokens}, and the shortest output known takes {needed}")
    except (CompileError, ValueError, TypeError, RecursionError) as error:
        raise VLLMValidationError(f"logitgate: {error}") from None
    except Error as error:
        raise VLLMServerError(f"logitgate: {error}") from None


def _compile(sidecar: Sidecar, sampling_params: Any, config: Any) -> Grammar:
    params, xargs = sampling_params.structured_outputs, sampling_params.extra_args or {}
    if unknown := sorted(name for name in xargs if name.startswith("logitgate_") and name not in _XARGS):
        raise ValueError(f"vllm_xargs has {unknown[0]}, which is not one of {', '.join(sorted(_XARGS))}")
    compact = params.disable_any_whitespace or config.disable_any_whitespace
    closed = params.disable_additional_properties or config.disable_additional_properties
    closed = xargs.get("logitgate_closed_objects", closed and not params.json_object)
    if closed not in (0, 1):
        raise ValueError(f"logitgate_closed_objects is {closed!r}, not 0 or 1")
    spec = _spec(params)
    order = xargs.get("logitgate_order", "declared")
    whitespace = xargs.get("logitgate_whitespace", "compact" if compact else "flexible")
    return sidecar.call(lambda c: c.compile(spec, order=order, whitespace=whitespace, closed_objects=bool(closed)))


def _wants_budget(sampling_params: Any) -> bool:
    wanted = (sampling_params.extra_args or {}).get("logitgate_budget", 0)
    if wanted not in (0, 1):
        raise ValueError(f"logitgate_budget is {wanted!r}, not 0 or 1")
    return bool(wanted)


def _spec(params: Any) -> Spec:
    from vllm.v1.structured_output.utils import grammar_is_likely_lark

    if params.json is not None:
        schema: Spec = params.json
        return schema
    if params.json_object:
        return {"type": "object"}
    if params.regex is not None:
        return Regex(params.regex)
    if params.choice is not None:
        return Choice(params.choice)
    if params.grammar is not None:
        return Lark(params.grammar) if grammar_is_likely_lark(params.grammar) else GBNF(params.grammar)
    if params.structural_tag is not None:
        return StructuralTag(params.structural_tag)
    raise ValueError("structured_outputs has no constraint")


# The scheduler


class _State:
    """What the plugin keeps on the manager. Making it checks that the engine and the sidecar fit."""

    def __init__(self, config: Any, tokenizer: Any) -> None:
        settings = Settings.from_environment()
        client = Client(
            settings.address, tokenizer=tokenizer, timeout=settings.timeout, shared_folder=settings.shared_folder
        )
        self.in_engine = settings.mode == "engine"
        self.stride = 1 + config.num_speculative_tokens
        self.strided = _release().strided
        positions, width = config.scheduler_config.max_num_seqs * self.stride, config.model_config.get_vocab_size()
        if positions > (limit := client._info.limits.max_batch):
            raise Error(
                f"a step of logitgate has at most {limit} positions: "
                f"set --max-num-seqs {limit // self.stride}, or start the sidecar with --max-batch {positions}"
            )
        if not self.in_engine:
            _check_sharing(config, client)
        self.sidecar = Sidecar(settings, client)
        self.link = Link(self.sidecar)
        self.stops = frozenset(client.info.stop_tokens)
        self.added_tokens: dict[str | None, int] = tokenizer.get_added_vocab()
        self.width, self.words = width, (width + 31) // 32
        # A few tokenizers have more tokens than their models have logits.
        self.bitmask = np.zeros((positions, (max(width, client.info.vocabulary_size) + 31) // 32), np.int32)
        log.info("logitgate serves constrained requests from %s, in %s mode", settings.address, settings.mode)


def _check_sharing(config: Any, client: Client) -> None:
    device, width = config.device_config.device_type, config.model_config.get_vocab_size()
    if client._info.remote:
        raise DeviceError("sidecar mode needs the sidecar's Unix socket: use that, or set LOGITGATE_MODE=engine")
    if config.parallel_config.world_size > 1:
        raise DeviceError("sidecar mode does not work with tensor or pipeline parallelism: set LOGITGATE_MODE=engine")
    if width < client.info.vocabulary_size:
        raise DeviceError("the model has fewer logits than its tokenizer has tokens: set LOGITGATE_MODE=engine")
    if device not in client.info.devices:
        raise DeviceError(f"the logits are on {device}: start the sidecar on that device, or set LOGITGATE_MODE=engine")
    if device == "cpu":
        with client.stream() as stream:
            stream.buffer(1, width)


def _init(original: Any, self: Any, vllm_config: Any) -> None:
    original(self, vllm_config)
    if vllm_config.model_config.skip_tokenizer_init or vllm_config.model_config.is_diffusion:
        raise Error("logitgate needs a left-to-right model with its tokenizer: unset LOGITGATE_ADDRESS for this engine")
    self.logitgate = _State(vllm_config, self.tokenizer)


def _grammar_init(self: Any, request: Any) -> None:
    if request.structured_output_request is None:
        return

    def constraint() -> Constraint:
        state, params = self.logitgate, request.sampling_params
        stops = frozenset(stop for stop in state.stops | params.all_stop_token_ids if 0 <= stop < state.width)
        try:
            grammar = _compile(state.sidecar, params, self.vllm_config.structured_outputs_config)
            budget = _budget_of(self, request, grammar, stops) if _wants_budget(params) else None
            receipt = _receipt.options(params.extra_args or {}, state.sidecar.settings.mode)
        except Exception as error:
            log.error("logitgate fails request %s: %s", request.request_id, error)
            raise
        limit = budget.limit if budget else None
        return Constraint(request.request_id, grammar, stops, budget=budget, max_tokens=limit, receipt=receipt)

    future: Future[Constraint] = self.executor.submit(constraint)
    if not self._use_async_grammar_compilation:
        future.exception()
    request.structured_output_request.grammar = future


def _budget_of(manager: Any, request: Any, grammar: Grammar, stops: frozenset[int]) -> Budget:
    limit = min(request.max_tokens, manager.vllm_config.model_config.max_model_len - request.num_prompt_tokens)
    needed = _budget.needed_tokens(manager.logitgate.sidecar, grammar, stops)
    if limit < needed:
        raise ValueError(f"there is room for {limit} tokens, and the shortest output known takes {needed}")
    marker = getattr(manager._get_reasoner(request), "reasoning_end_str", None)
    return Budget(limit, needed, manager.logitgate.added_tokens.get(marker))


def _trim_drafts(self: Any, request: Any, spec_tokens: list[int]) -> list[int]:
    """Passes every draft, since the masks reject the forbidden ones."""
    return _unpadded(spec_tokens) if request.use_structured_output else spec_tokens


def _unpadded(drafts: list[int]) -> list[int]:
    return drafts[: drafts.index(-1)] if -1 in drafts else drafts


def _grammar_bitmask(
    self: Any,
    requests: dict[str, Any],
    structured_output_request_ids: list[str],
    scheduled_spec_decode_tokens: dict[str, list[int]],
) -> Any:
    if not structured_output_request_ids:
        return None
    state: _State = self.logitgate
    scheduled = [requests[request_id] for request_id in structured_output_request_ids]
    # A request is scheduled only once its future has given way to the result.
    batch = Batch([request.structured_output_request._grammar for request in scheduled])
    if self.reasoner_cls is not None or state.stride > 1:
        batch.windows = [_window(self, r, scheduled_spec_decode_tokens.get(r.request_id, [])) for r in scheduled]
    masks = _batch.ask(state.link, batch)
    if masks is not None and self.reasoner_cls is not None:
        _find_reasoning_bans(self, scheduled, batch, masks)
    if not state.in_engine:
        return batch
    return np.ascontiguousarray(_batch.fill(batch, masks, state.bitmask)[:, : state.words])


def _window(manager: Any, request: Any, padded_drafts: list[int]) -> Window:
    drafts, state = _unpadded(padded_drafts), manager.logitgate
    origin, free = manager._get_constraint_bounds(request, drafts)
    window = Window(state.stride if state.strided else 1 + len(padded_drafts), drafts[origin:], origin, free)
    constraint = request.structured_output_request._grammar
    if (budget := constraint.budget) is None:
        return window
    constraint.spend_on_reasoning(budget, request.num_output_tokens - len(constraint.tokens) + origin)
    if budget.reasoning_end is not None and 0 <= (deadline := budget.deadline(request.num_output_tokens)) < free:
        return window._replace(last_thought=(deadline, budget.reasoning_end))
    return window


def _find_reasoning_bans(manager: Any, requests: list[Any], batch: Batch, masks: Masks) -> None:
    """Some tokens, such as a tool call's first, end the reasoning and are output too. The first mask judges them."""
    for request, (constraint, window, first) in zip(requests, batch.rows(), strict=True):
        if window.free and constraint.reasoning_bans is None:
            ends = np.array(
                sorted(getattr(manager._get_reasoner(request), "implicit_reasoning_end_token_ids", ())), int
            )
            allowed = masks._table.has(np.full(len(ends), masks._slots()[first]), ends)
            constraint.reasoning_bans = ends[~allowed].tolist()


def _accept_tokens(self: Any, request: Any, new_token_ids: list[int]) -> bool:
    structured = request.structured_output_request
    if structured is None or not new_token_ids:
        return True
    constraint = structured._grammar
    if constraint.failed:
        return False
    if self.reasoner_cls is not None:
        origin, _ = self._get_constraint_bounds(request, new_token_ids, spec_tokens_committed=True)
        if origin > len(new_token_ids):
            return True
        structured.reasoning_ended = True
        if not (new_token_ids := new_token_ids[origin:]):
            return True
    if new_token_ids[-1] in constraint.stops:
        if constraint.force_closed:
            request.stop_reason = _budget.STOP_REASON
        # A worker that has lost the sidecar forces a stop token, and has no other way to tell us.
        return _batch.finish(self.logitgate.link, constraint, new_token_ids, trust_masks=self.logitgate.in_engine)
    # The next step judges them.
    constraint.tokens += new_token_ids
    return True


def _free_request(original: Any, self: Any, request: Any, delay_free_blocks: bool = False) -> Any:
    constraint = getattr(request.structured_output_request, "_grammar", None)
    if isinstance(constraint, Constraint):
        self.structured_output_manager.logitgate.link.file_receipt(constraint)
    return original(self, request, delay_free_blocks)


# The worker, in sidecar mode. Its warm-up passes a real bitmask.


def _apply_in_worker(
    original: Any, self: Any, logits: Any, input_batch: Any, grammar_req_ids: list[str], grammar_bitmask: Any
) -> None:
    if isinstance(grammar_bitmask, Batch):
        _mask_logits(grammar_bitmask, logits, input_batch.req_ids, input_batch.cu_num_logits.tolist())
    else:
        original(self, logits, input_batch, grammar_req_ids, grammar_bitmask)


def _apply_in_first_runner(
    original: Any, scheduler_output: Any, grammar_output: Any, input_batch: Any, logits: Any
) -> None:
    if isinstance(grammar_output.grammar_bitmask, Batch):
        drafts = scheduler_output.scheduled_spec_decode_tokens
        sizes = (1 + len(drafts.get(request_id, ())) for request_id in input_batch.req_ids)
        _mask_logits(grammar_output.grammar_bitmask, logits, input_batch.req_ids, [0, *itertools.accumulate(sizes)])
    else:
        original(scheduler_output, grammar_output, input_batch, logits)


def _mask_logits(batch: Batch, logits: Any, request_ids: list[str], bounds: list[int]) -> None:
    spans = dict(zip(request_ids, itertools.starmap(range, itertools.pairwise(bounds)), strict=False))
    _batch.mask_logits(_connection()[1], batch, logits, [spans.get(c.request_id, range(0)) for c in batch.constraints])
