"""Which positions of a batch are constrained, and after which drafts: by vLLM's own loop, or by a shortcut round it."""

from collections.abc import Callable
from typing import Any

from .._engine.constraint import PLAIN, Window
from ._grammar import Layout

Drafts = dict[str, list[int]]


class Rows:
    """`loop` is the manager's original `grammar_bitmask`."""

    def __init__(self, manager: Any, loop: Callable[..., Any]) -> None:
        self.layout = Layout(stride=1)
        self.has_shortcut = False
        self._manager = manager
        self._loop = loop
        self._reasons = manager.reasoner_cls is not None

    def windows(self, requests: list[Any], drafts: Drafts) -> list[Window] | None:
        """Returns each request's window, or None if all are plain. Only vLLM knows where reasoning ends."""
        if not self.has_shortcut:
            return self.by_loop(requests, drafts)
        if not self._reasons:
            return self.by_shortcut(requests, drafts) if drafts else None
        windows = self.by_shortcut(requests, drafts)
        reasoning = [n for n, request in enumerate(requests) if not request.structured_output_request.reasoning_ended]
        if reasoning:
            for n, window in zip(reasoning, self.by_loop([requests[n] for n in reasoning], drafts), strict=True):
                windows[n] = window
        return windows

    def by_shortcut(self, requests: list[Any], drafts: Drafts) -> list[Window]:
        """Returns the windows of requests that are not reasoning."""
        given = [drafts.get(request.request_id) for request in requests]
        return [Window(self._unpadded(tokens)) if tokens else PLAIN for tokens in given]

    def by_loop(self, requests: list[Any], drafts: Drafts) -> list[Window]:
        request_ids = [request.request_id for request in requests]
        bitmask = self.run_loop(requests, drafts)
        first_rows = self.layout.bounds(request_ids, drafts).tolist()
        return [
            request.structured_output_request.grammar.window(row, self._unpadded(drafts.get(request_id, [])), bitmask)
            for request, request_id, row in zip(requests, request_ids, first_rows, strict=False)
        ]

    def run_loop(self, requests: list[Any], drafts: Drafts) -> Any:
        """Returns vLLM's bitmask, in which our grammars have written nothing."""
        for request in requests:
            request.structured_output_request.grammar.begin_step()
        by_id = {request.request_id: request for request in requests}
        return self._loop(self._manager, by_id, list(by_id), drafts)

    def _unpadded(self, drafts: list[int]) -> list[int]:
        if self.layout.stride == 1:
            return []  # the engine verifies none, as on a prefill node
        return drafts[: drafts.index(-1)] if -1 in drafts else drafts
