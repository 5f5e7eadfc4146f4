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
        self._added_tokens: dict[str | None, int] = manager.tokenizer.get_added_vocab()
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
        windows = []
        for request, first_row in zip(requests, first_rows, strict=False):
            own = self._unpadded(drafts.get(request.request_id, []))
            window = request.structured_output_request.grammar.window(first_row, own, bitmask)
            if window.answers and window.origin and self.is_withheld(request, own[window.origin - 1]):
                window = window._replace(origin=window.origin - 1, drafts=own[window.origin - 1 :])
            windows.append(window)
        return windows

    def is_withheld(self, request: Any, last_thought: int) -> bool:
        """Returns whether the token that has ended the reasoning is output too, though vLLM keeps it from the grammar.

        That is a tool call's first token, in releases whose parsers cannot tell it from the marker for the end.
        """
        reasoner = self._manager._get_reasoner(request)
        if hasattr(reasoner, "find_reasoning_end") or last_thought not in getattr(
            reasoner, "reasoning_end_token_ids", ()
        ):
            return False
        return self.end_marker(request) not in (None, last_thought)

    def end_marker(self, request: Any) -> int | None:
        """Returns the token that ends a request's reasoning, if one token does."""
        return self._added_tokens.get(getattr(self._manager._get_reasoner(request), "reasoning_end_str", None))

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
