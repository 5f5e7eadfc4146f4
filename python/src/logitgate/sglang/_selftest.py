"""The proof, at start-up, that this SGLang calls the plugin as it expects. Made-up requests go through the manager."""

import json
from array import array
from typing import Any

import numpy as np
import torch
from sglang.srt.managers.req import Req
from sglang.srt.managers.scheduler_components.request_list import IndexedReqList, ListKind, move
from sglang.srt.sampling import grammar_mask
from sglang.srt.sampling.host_verify_tree import HostVerifyTree
from sglang.srt.sampling.sampling_params import SamplingParams

from .._engine.first_mask import first_masks
from .._errors import Error, UnavailableError
from .._spec import StructuralTag
from ._grammar import inner_grammar
from ._release import SGLANG

# SGLang puts no frame around a tag.
_TAGS = [
    json.dumps({"type": "structural_tag", "format": {"type": "regex", "pattern": pattern}})
    for pattern in ("abc", "xyz")
]


def run(manager: Any) -> None:
    """Raises unless plain rows and drafts get their true masks on the model's device. Every rank must run it."""
    try:
        _run(manager)
    except Error:
        raise
    except Exception as error:
        raise SGLANG.unsupported(f"the self-test ended with {error!r}") from error
    manager.clear()


def _run(manager: Any) -> None:
    state, device = manager.logitgate, manager.scheduler.device
    found = state.ranks.decide(lambda: [first_masks(state.sidecar, StructuralTag(tag)) for tag in _TAGS])
    tokens = [token for token, _ in found]
    # By request, the tokens allowed before and after its first.
    bits = np.stack([masks for _, masks in found]).view(np.uint8)
    expected = np.unpackbits(bits, axis=2, count=state.width, bitorder="little").view(bool)
    grammars = _grammars(manager)

    def check(mask: Any, wanted: Any) -> None:
        logits = torch.zeros(wanted.shape, device=device)
        mask.apply(logits)
        for grammar in filter(None, map(inner_grammar, grammars)):
            if failure := grammar.constraint.failure:
                raise UnavailableError(f"logitgate's self-test failed: {failure.message}")
        _require(np.array_equal(logits.isfinite().cpu().numpy(), wanted), "a row has the wrong mask")

    check(grammar_mask.build_grammar_mask(grammars, vocab_size=state.width, device=device), expected[:, 0])
    tree = HostVerifyTree.from_block(torch.tensor([[0, token] for token in tokens], device="cpu"))
    mask = grammar_mask.build_verify_grammar_mask(grammars=grammars, tree=tree, vocab_size=state.width, device=device)
    check(mask, expected.reshape(-1, state.width))
    for grammar, token in zip(grammars, tokens, strict=True):
        grammar.accept_token(token)
    check(grammar_mask.build_grammar_mask(grammars, vocab_size=state.width, device=device), expected[:, 1])


def _grammars(manager: Any) -> list[Any]:
    requests = [
        Req(f"logitgate-self-test-{number}", "", array("q", [0]), SamplingParams(structural_tag=tag))
        for number, tag in enumerate(_TAGS)
    ]
    for request in requests:
        manager.process_req_with_grammar(request)
    ready = IndexedReqList(ListKind.GRAMMAR, abort=lambda _: None)
    while manager.has_waiting_grammars():
        move(manager.get_ready_grammar_requests(), ready)
    for request in requests:
        if request.to_finish is not None:
            raise UnavailableError(f"logitgate's self-test failed: {request.to_finish.message}")
        grammar = inner_grammar(request.grammar)
        _require(grammar is not None and grammar.constraint.request_id == request.rid, "a request gets no grammar")
    return [request.grammar for request in requests]


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise SGLANG.unsupported(f"in the self-test, {otherwise}")
