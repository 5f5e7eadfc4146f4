"""The API process: a request is checked before it reaches the engine, and a failure becomes an HTTP error."""

import asyncio
import contextlib
import functools
import json
import os
from collections.abc import AsyncGenerator
from typing import Any

from vllm.exceptions import GracefulHTTPError, VLLMValidationError

from .. import _tracing
from .._engine.budget import needed_tokens
from .._engine.constraint import PREFIX, Failure
from .._engine.sidecar import Settings, Sidecar, log_failure
from .._errors import Error
from .._vocabulary import Vocabulary
from . import _space, _tools
from ._request import caller_id, compile_spec, options_of
from ._vocabulary import vocabulary_of

# As the name of a request's backend, it says that the request has been checked.
_BACKEND = "logitgate"


def init(original: Any, self: Any, vllm_config: Any, *args: Any, **kwargs: Any) -> None:
    """Reads the vocabulary before the server listens, where it holds up no request, and before the weights load."""
    vocabulary_of(vllm_config.model_config)
    original(self, vllm_config, *args, **kwargs)


def to_sampling_params(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    """Takes a chat or a Responses request."""
    _tools.refuse_budget(self)
    params = original(self, *args, **kwargs)
    _space.prefer_for_a_new_turn(self, params)
    return params


def validate(original: Any, self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> None:
    """Checks a request that has not come through `generate`, as those of the offline `LLM` have not."""
    structured = self.structured_outputs
    if structured_outputs_config is not None and structured is not None and structured._backend != _BACKEND:
        _check(self, model_config, structured_outputs_config, "without an id")


def generate(
    original: Any, self: Any, prompt: Any, sampling_params: Any, request_id: str, *args: Any, **kwargs: Any
) -> Any:
    outputs = original(self, prompt, sampling_params, request_id, *args, **kwargs)
    if sampling_params.structured_outputs is None:
        return outputs
    return _checked(outputs, sampling_params, self.vllm_config, request_id, kwargs.get("trace_headers"))


async def _checked(
    outputs: AsyncGenerator[Any, None], params: Any, config: Any, request_id: str, trace_headers: Any
) -> AsyncGenerator[Any, None]:
    async with contextlib.aclosing(outputs):
        # On the event loop, one slow compilation would stop every stream.
        with _tracing.about(caller_id(request_id), trace_headers):
            await asyncio.to_thread(_check, params, config.model_config, config.structured_outputs_config, request_id)
        if params.structured_outputs is not None:
            params.structured_outputs._backend = _BACKEND
        async for output in outputs:
            for choice in output.outputs:
                if choice.finish_reason == "error" and (failure := Failure.read(str(choice.stop_reason))):
                    raise _http_error(failure)
            yield output


def _check(params: Any, model_config: Any, config: Any, request_id: str) -> None:
    sidecar = _sidecar_of(os.getpid(), Settings.from_environment(), vocabulary_of(model_config))
    # With a slow tokenizer, vLLM would put spaces that no grammar has seen around added tokens.
    params.spaces_between_special_tokens = False
    try:
        fallbacks = _tools.take_fallbacks(params)
        given = options_of(params, config)
        grammar = _tools.compile_or_loosen(params, fallbacks, lambda spec: compile_spec(sidecar, spec, given))
        if grammar is not None:
            drops = sidecar.client().info.drops_leading_space
            _space.settle(params, config, vocabulary_drops=drops)
            given = options_of(params, config)
        if grammar is not None and isinstance(params.structured_outputs.json, dict):
            # The engine pickles a request for its workers, and a deeply nested dict would end it there.
            params.structured_outputs.json = json.dumps(params.structured_outputs.json)
        if grammar is not None and given.budget:
            needed = needed_tokens(sidecar, grammar, frozenset(params.all_stop_token_ids), given.drops_space)
            needed += bool(config.reasoning_parser)  # one token more ends the reasoning
            if params.max_tokens is not None and params.max_tokens < needed:
                raise ValueError(f"max_tokens is {params.max_tokens}, and the shortest output known takes {needed}")
    except (Error, ValueError, TypeError, RecursionError) as error:
        log_failure(request_id, error)
        raise _http_error(Failure.of(error)) from None


@functools.cache
def _sidecar_of(process: int, settings: Settings, vocabulary: Vocabulary) -> Sidecar:
    """A forked process cannot use its parent's connection."""
    return Sidecar(settings, vocabulary)


def _http_error(failure: Failure) -> Exception:
    """vLLM keeps the message of these two kinds of exception, and drops that of any other."""
    error: Exception
    if failure.kind == "refused":
        error = VLLMValidationError(PREFIX + failure.message)
    else:
        error = GracefulHTTPError(failure.spelled(), failure.status)
    return error
