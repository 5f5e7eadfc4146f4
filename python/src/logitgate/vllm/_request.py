"""What a request's sampling parameters ask of the sidecar. The API process and the scheduler both read them."""

import dataclasses
import re
from typing import Any

from .._engine import options
from .._engine.options import Options
from .._engine.sidecar import Sidecar
from .._grammar import Grammar
from .._spec import GBNF, Choice, Lark, Regex, Spec, StructuralTag
from ._formats import read_spec

# vLLM makes "chatcmpl-ID" of the header X-Request-Id, or "cmpl-ID-0" for the first prompt of a completion. Its engine
# gets that with eight random digits, and a choice's index in front if there are several.
_FRONT_ID = re.compile(r"chatcmpl-(.+)|cmpl-(.+)-\d+")
_ENGINE_ID = re.compile(r"(?:\d+_)?(.+)-[0-9a-f]{8}")


def caller_id(request_id: str) -> str:
    """Takes a request's id in the API process, and returns the caller's. One of another form is returned as it is."""
    found = _FRONT_ID.fullmatch(request_id)
    return (found[1] or found[2]) if found else request_id


def caller_id_in_engine(request_id: str) -> str:
    found = _ENGINE_ID.fullmatch(request_id)
    return caller_id(found[1] if found else request_id)


def options_of(params: Any, config: Any) -> Options:
    """Reads the request's vllm_xargs beside the engine's structured-output settings, or raises ValueError."""
    extra = params.extra_args or {}
    compact = params.structured_outputs.disable_any_whitespace or config.disable_any_whitespace
    given = options.read(extra, compact=compact)
    # A prefill node draws one token, which is thrown away. The budget and the receipt are the decode node's.
    if (extra.get("kv_transfer_params") or {}).get("do_remote_decode"):
        return dataclasses.replace(given, budget=False, receipt=None)
    return given


def compile_spec(sidecar: Sidecar, structured: Any, given: Options) -> Grammar:
    spec = _spec(structured)
    return sidecar.call(lambda client: client.compile(spec, **given.compile))


def _spec(structured: Any) -> Spec:
    from vllm.v1.structured_output.utils import grammar_is_likely_lark

    if structured.json is not None:
        schema: Spec = structured.json
        return schema
    if structured.json_object:
        return {"type": "object"}
    if structured.regex is not None:
        return Regex(structured.regex)
    if structured.choice is not None:
        return Choice(structured.choice)
    if structured.grammar is not None:
        return Lark(structured.grammar) if grammar_is_likely_lark(structured.grammar) else GBNF(structured.grammar)
    if structured.structural_tag is not None:
        return read_spec(structured.structural_tag) or StructuralTag(structured.structural_tag)
    raise ValueError("structured_outputs has no constraint")
