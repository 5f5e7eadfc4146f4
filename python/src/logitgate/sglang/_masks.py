"""What SGLang takes for a bitmask: a note of what its grammars and its reasoning wrapper want in each row."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine.constraint import Constraint, Window
from .._engine.table import BAN, ONLY, ROW_COLUMNS
from ._stepper import Stepper

if TYPE_CHECKING:
    from ._grammar import Grammar


class Masks:
    def __init__(self, stepper: Stepper) -> None:
        self.stepper = stepper
        # For each row of the sidecar's step.
        self._grammars: list[Grammar] = []
        self._constraints: list[Constraint] = []
        self._windows: list[Window] | None = None
        self._targets: list[int] = []
        """For each position of the step, its row of logits, or -1."""
        # The wrapper's edits, by row of logits.
        self._forced: dict[int, int] = {}
        self._banned: list[tuple[int, int]] = []
        self._spared: dict[int, list[int]] = {}

    def add(self, grammar: "Grammar", row: int) -> None:
        """Asks for a grammar's mask in a row."""
        constraint = grammar.constraint
        if constraint.budget is not None:
            constraint.spend_on_reasoning(constraint.budget, grammar.thoughts)
        self._grammars.append(grammar)
        self._constraints.append(constraint)
        self._targets.append(row)

    def add_all(self, grammars: "dict[int, Grammar]") -> None:
        """Does the same, by row, for grammars without a budget."""
        self._grammars += grammars.values()
        self._constraints += [grammar.constraint for grammar in grammars.values()]
        self._targets += grammars

    def filter(
        self, token_ids: list[int], batch_idx: int, is_allowed: bool = True, reset_vocab_mask: bool = True
    ) -> None:
        """Edits a row for the reasoning wrapper, after any `add` for it."""
        if not is_allowed:
            self._banned += [(batch_idx, token) for token in token_ids]
        elif not reset_vocab_mask:
            self._spared.setdefault(batch_idx, []).extend(token_ids)
        elif self._targets[-1:] != [batch_idx] or self._grammars[-1].allows(token_ids):
            (self._forced[batch_idx],) = token_ids

    def spare_nothing(self, row: int) -> None:
        self._spared.pop(row, None)

    def __getitem__(self, _: Any) -> int:
        """The wrapper reads a word only to see if the grammar lets it force a token. `filter` checks that."""
        return -1

    def to(self, *_: Any, **__: Any) -> "Masks":
        return self

    def apply(self, logits: Any) -> None:
        spared = [(row, token, logits[row, token].clone()) for row, tokens in self._spared.items() for token in tokens]
        if self._constraints:
            for notice in self.stepper.mask(logits, self._constraints, self._windows, self._targets):
                self._grammars[notice.number].hear(notice.failure, notice.is_force_closed)
        for row, token, logit in spared:
            logits[row, token] = logit

        lines = [(0, row, ONLY, token) for row, token in self._forced.items()]
        lines += [(0, row, BAN, token) for row, token in self._banned if row not in self._forced]
        if lines:
            self.stepper.edit(logits, np.array(lines, np.int32).reshape(-1, ROW_COLUMNS))


class TreeMasks(Masks):
    """The masks of trees of drafts, whose nodes come depth first.

    The sidecar looks ahead along a line of drafts. So each path to a leaf is a row of the step, and has no target at
    the nodes that it shares with an earlier path.
    """

    def __init__(self, stepper: Stepper) -> None:
        super().__init__(stepper)
        self._windows = self._paths = list[Window]()
        self._path: list[int] = []
        self._thoughts = 0
        self._branch = 0

    def add(self, grammar: "Grammar", row: int) -> None:
        drafts = grammar.drafts or []
        is_same_tree = bool(self._grammars) and self._grammars[-1] is grammar
        if is_same_tree and drafts and drafts[:-1] == self._path and grammar.thoughts == self._thoughts:
            self._path.append(drafts[-1])
            self._targets.append(row)
            return

        self._branch = self._branch + 1 if is_same_tree else 0
        self._path = list(drafts)
        self._thoughts = grammar.thoughts
        self.add_path(grammar, self._branch, self._path)
        self.place([-1] * len(drafts) + [row])

    def add_path(self, grammar: "Grammar", branch: int, drafts: list[int]) -> None:
        """Adds a row to the step, whose positions the caller must then `place`."""
        constraint = grammar.branch(branch)
        if constraint.budget is not None:
            constraint.spend_on_reasoning(constraint.budget, grammar.thoughts)
        self._grammars.append(grammar)
        self._constraints.append(constraint)
        self._paths.append(Window(drafts))

    def place(self, rows: list[int]) -> None:
        self._targets += rows
