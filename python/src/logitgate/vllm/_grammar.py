"""The grammar that vLLM sees. It computes no mask: it notes which rows vLLM asks for, and after which drafts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar

from .._engine.constraint import Constraint, Window
from .._engine.planner import Planner


class Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    def __init__(self, constraint: Constraint, planner: Planner) -> None:
        self.constraint = constraint
        self._planner = planner
        # Each row that vLLM has asked for, with the tokens that it had given by then. In a large batch it asks from
        # several threads, so this cannot be kept for the batch as a whole.
        self._asked: list[tuple[int, list[int]]] = []
        self._length = 0

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        """Takes any token, since the masks of the same step, or the next, judge it."""
        self.constraint.tokens += tokens
        return True

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        """Passes every draft. With one token at the start, vLLM asks what may end reasoning, and needs the truth."""
        if len(tokens) == 1 and not self.constraint.tokens:
            return tokens if self._planner.allows(self.constraint, tokens) else []
        return tokens

    def rollback(self, num_tokens: int) -> None:
        del self.constraint.tokens[len(self.constraint.tokens) - num_tokens :]

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        self._asked.append((batch_index, self.constraint.tokens[self._length :]))

    def is_terminated(self) -> bool:
        """vLLM would lift the mask, and only stop tokens may follow a stop token."""
        return False

    def reset(self) -> None:
        self.constraint.tokens.clear()

    def begin_step(self) -> None:
        self._asked.clear()
        self._length = len(self.constraint.tokens)

    def window(self, first_row: int, drafts: Sequence[int], bitmask: npt.NDArray[np.int32]) -> Window:
        """Returns what vLLM has asked for since `begin_step`. It has filled the rows of reasoning itself."""
        if self._asked:
            (row, drafts_before), (_, all_drafts) = self._asked[0], self._asked[-1]
            free = row - first_row
            window = Window(all_drafts, origin=free - len(drafts_before), free=free)
        else:
            window = Window(origin=1 + len(drafts), free=1 + len(drafts), answers=False)
        if window.free and self.constraint.reasoning_bans is None:
            banned = np.unpackbits((~bitmask[first_row]).view(np.uint8), bitorder="little")
            self.constraint.reasoning_bans = np.flatnonzero(banned).tolist()
        return window


class Layout(NamedTuple):
    """How many rows of the bitmask vLLM gives to each request. The self-test finds that out."""

    stride: int | None
    """The same for all, or None for one row more than a request has drafts, padding included."""

    def bounds(self, request_ids: list[str], drafts: dict[str, list[int]]) -> npt.NDArray[np.intp]:
        """Returns the first row of each request, and then the number of rows."""
        if self.stride is not None or not drafts:
            return np.arange(len(request_ids) + 1) * (self.stride or 1)
        return np.cumsum([0, *(1 + len(drafts.get(request_id, ())) for request_id in request_ids)])

    def height(self, request_ids: list[str], drafts: dict[str, list[int]]) -> int:
        if self.stride is not None or not drafts:
            return len(request_ids) * (self.stride or 1)
        return int(self.bounds(request_ids, drafts)[-1])


class Backend:
    """Some releases have their backend allocate the bitmask."""

    def __init__(self, width: int) -> None:
        self._words = (width + 31) // 32

    def allocate_token_bitmask(self, max_num_seqs: int) -> Any:
        import torch

        return torch.empty((max_num_seqs, self._words), dtype=torch.int32, device="cpu")

    def destroy(self) -> None:
        """It holds nothing."""
