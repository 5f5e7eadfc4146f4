"""The proof, at start-up, that this vLLM calls the plugin as it expects. Made-up requests go through the manager."""

from typing import Any

import numpy as np
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.v1.request import Request

from .._engine.constraint import PLAIN, Window
from .._engine.first_mask import first_masks
from .._engine.sidecar import log
from .._errors import Error, UnavailableError
from .._spec import Regex
from ._grammar import Layout
from ._patch import unsupported
from ._rows import Drafts, Rows

_PATTERNS = ["abc", "xyz"]


def run(manager: Any) -> None:
    """Tells the manager's `Rows` how this vLLM lays them out, or raises. The masks must still be dense."""
    try:
        _run(manager)
    except Error:
        raise
    except Exception as error:
        raise unsupported(f"the self-test ended with {error!r}") from error


def _run(manager: Any) -> None:
    config, rows = manager.vllm_config, manager.logitgate.rows
    patterns = _PATTERNS[: config.scheduler_config.max_num_seqs]
    requests = [_request(manager, pattern) for pattern in patterns]
    expected = [first_masks(manager.logitgate.sidecar, Regex(pattern)) for pattern in patterns]
    tokens = [token for token, _ in expected]

    rows.layout = _find_layout(rows, requests, tokens[0] if config.num_speculative_tokens else None)
    cases: list[Drafts] = [{}]
    if config.num_speculative_tokens and rows.layout.stride != 1:
        first, last = requests[0].request_id, requests[-1].request_id
        padding = [-1] * (config.num_speculative_tokens - 1)
        cases += [{first: [tokens[0], *padding]}, {last: [tokens[-1]]}]
    rows.has_shortcut = all(_agree(rows.by_loop(requests, d), rows.by_shortcut(requests, d)) for d in cases)
    if not rows.has_shortcut:
        log.warning("logitgate takes every request through vLLM's own loop over the rows, which is slower")

    for drafts in cases:
        _check_masks(manager, requests, drafts, [masks for _, masks in expected])
    for request, token in zip(requests, tokens, strict=True):
        request.append_output_token_ids(token)
        accepted = manager.accept_tokens(request, [token])
        _require(accepted and _constraint(request).tokens == [token], "an accepted token does not reach the grammar")
    _check_masks(manager, requests, {}, [masks[1:] for _, masks in expected])


def _request(manager: Any, pattern: str) -> Any:
    params = SamplingParams(structured_outputs=StructuredOutputsParams(regex=pattern), max_tokens=8)
    request = Request(f"logitgate-self-test-{pattern}", [0], params, None)
    request.structured_output_request.reasoning_ended = True
    manager.grammar_init(request)
    request.structured_output_request._grammar.result()
    _require(request.structured_output_request.grammar is not None, "a request does not get its grammar")
    return request


def _find_layout(rows: Rows, requests: list[Any], draft: int | None) -> Layout:
    height = len(rows.run_loop(requests, {}))
    stride, spare = divmod(height, len(requests))
    _require(stride > 0 and not spare, f"{len(requests)} requests get {height} rows")
    if stride == 1 and draft is not None and len(rows.run_loop(requests, {requests[0].request_id: [draft]})) > height:
        return Layout(stride=None)
    return Layout(stride)


def _check_masks(manager: Any, requests: list[Any], drafts: Drafts, expected: list[Any]) -> None:
    """Compares what the worker would get with vLLM's own shape and rows, and with each request's true masks."""
    rows, by_id = manager.logitgate.rows, {request.request_id: request for request in requests}
    shape = rows.run_loop(requests, drafts).shape
    windows = rows.by_loop(requests, drafts)
    bitmask = manager.grammar_bitmask(by_id, list(by_id), drafts)
    for request in requests:
        if failure := _constraint(request).failure:
            raise UnavailableError(f"logitgate's self-test failed: {failure.message}")
    _require(bitmask.shape == shape, f"it expects a bitmask of {shape}, and would get {bitmask.shape}")

    first_rows = rows.layout.bounds(list(by_id), drafts)
    for request, window, row, masks in zip(requests, windows, first_rows, expected, strict=False):
        wanted = [token for token in drafts.get(request.request_id, []) if token >= 0]
        _require(window.answers and window.free == 0, "it asks for other rows than the plugin fills")
        _require(list(window.drafts)[: len(wanted)] == wanted, "a draft does not reach the grammar")
        count, words = 1 + len(wanted), min(bitmask.shape[1], masks.shape[1])
        _require(np.array_equal(bitmask[row : row + count, :words], masks[:count, :words]), "a row has the wrong mask")


def _agree(by_loop: list[Window], by_shortcut: list[Window]) -> bool:
    return [window._replace(drafts=tuple(window.drafts)) for window in by_loop] == [
        PLAIN._replace(drafts=tuple(window.drafts)) for window in by_shortcut
    ]


def _constraint(request: Any) -> Any:
    return request.structured_output_request.grammar.constraint


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise unsupported(f"in the self-test, {otherwise}")
