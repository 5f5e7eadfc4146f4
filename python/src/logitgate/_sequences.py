"""A stream's sequences, and the rows that bring the sidecar's copies up to date.

A step handles whole columns, with loops that run in C. Only new and failed rows are visited one by one.

A small step runs on caches that the model has just emptied, so its time goes by how much code it touches. Hence each
part that most steps lack is behind a plain test, and no empty field of a message is written or looped over.
"""

import itertools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._buffer import Tensor
from ._grammar import Grammar
from .v1 import logitgate_pb2 as pb

Column: TypeAlias = "Sequence[int] | Tensor"
Tokens: TypeAlias = "Sequence[int] | Sequence[Sequence[int]] | Tensor"
# The fields of a request that say what to do with its rows.
Target: TypeAlias = dict[str, Any]

# How many of a prompt's last tokens proposals copy from, and the most tokens that the sidecar proposes for a row.
MAX_PROMPT = 65536
MAX_PROPOSALS = 32
# A request takes no further prompt once it has so many of their tokens. The others go with later steps.
PROMPT_TOKENS_PER_STEP = 1 << 17

# These may come after a row's tokens were taken, which leaves only the kept ones certain.
_LATE_ERRORS = (
    pb.ERROR_CODE_WORK_BUDGET,
    pb.ERROR_CODE_BAD_LOGITS,
    pb.ERROR_CODE_NO_TOKEN_LEFT,
    pb.ERROR_CODE_DEVICE_MEMORY,
)


@dataclass(slots=True)
class Rows:
    """The columns of one step, as lists, which protobuf reads fastest."""

    sequences: list[int]
    keeps: list[int]
    token_counts: list[int]
    tokens: list[int]
    draft_counts: list[int]
    draft_tokens: list[int]
    forced_rows: Sequence[int] = ()
    may_wait: bool = False
    propose_counts: Sequence[int] = ()
    draft_proposals: bool = False
    least_chance: float = 0.0

    @property
    def positions(self) -> int:
        """The most that the step can have."""
        positions = len(self.sequences) + len(self.draft_tokens)
        return positions + sum(self.propose_counts) if self.draft_proposals else positions


class Sequences:
    def __init__(self) -> None:
        self.lengths: dict[int, int] = {}
        self._ids = itertools.count(1)
        # What the sidecar has yet to hear of. It travels with the next step.
        self._starts: dict[int, tuple[pb.Start, Grammar | None]] = {}
        self._releases: set[int] = set()
        # A prompt waits for the first row of its sequence that asks for proposals, so most are never sent.
        self._prompts: dict[int, list[int]] = {}

    def start(self, start: pb.Start, grammar: Grammar | None, length: int = 0, prompt: Column = ()) -> int:
        sequence = next(self._ids)
        if len(prompt):
            self._prompts[sequence] = as_list(prompt[-MAX_PROMPT:])  # a slice of an array is no copy
        self.lengths[sequence] = length
        self._starts[sequence] = (start, grammar)
        return sequence

    def fork(self, parent: int, sampling: pb.Sampling | None) -> int:
        [length] = self.lengths_of([parent])
        # The sidecar cannot fork what it has not seen, so such a fork begins as its parent will.
        origin, grammar = self._starts.get(parent, (pb.Start(fork=parent), None))
        start = pb.Start()
        start.CopyFrom(origin)
        if sampling is not None:
            start.sampling.CopyFrom(sampling)
        return self.start(start, grammar, length, self._prompts.get(parent, ()))

    def release(self, sequence: int) -> None:
        if self.lengths.pop(sequence, None) is not None:
            self._starts.pop(sequence, None)
            self._prompts.pop(sequence, None)
            self._releases.add(sequence)

    def lengths_of(self, sequences: list[int]) -> list[int]:
        try:
            return list(map(self.lengths.__getitem__, sequences))
        except KeyError as error:
            raise ValueError(f"sequence {error} was released, or belongs to another stream") from None

    def rows(
        self, sequences: Column, keep: "int | Column | None", tokens: "Tokens | None", drafts: "Tokens | None"
    ) -> Rows:
        ids = sequences if type(sequences) is list else as_list(sequences)
        keeps = self.lengths_of(ids)
        if keep is not None:
            given = keep.tolist() if hasattr(keep, "tolist") else keep
            keeps = [given] * len(ids) if isinstance(given, int) else _per_row("keep", given, len(ids))
        rows = Rows(ids, keeps, [], [], [], [])
        if tokens is not None:
            rows.token_counts, rows.tokens = _flatten("tokens", tokens, len(ids))
        if drafts is not None:
            rows.draft_counts, rows.draft_tokens = _flatten("drafts", drafts, len(ids))
        return rows

    def unsent_forks(self, rows: Rows) -> list[int]:
        """Returns the forks without a row, which must be made before their parents move on."""
        if not self._starts:
            return []
        forks = {sequence for sequence, (start, _) in self._starts.items() if start.HasField("fork")}
        return sorted(forks.difference(rows.sequences)) if forks else []

    def unsent_before(self, sequence: int) -> list[int]:
        """Returns what must be started before a sequence is read or changed: itself and its forks."""
        return [other for other, (start, _) in self._starts.items() if sequence in (other, start.fork)]

    def unsent_grammars(self, rows: Rows) -> list[int]:
        """Returns the new sequences whose grammars the sidecar may turn out to lack."""
        return [sequence for sequence in self._starts.keys() & rows.sequences if self._starts[sequence][1]]

    def evicted(self, rows: Rows, response: pb.StepResponse) -> set[Grammar]:
        failed = (e.row for e in response.row_errors if e.error.code == pb.ERROR_CODE_UNKNOWN_GRAMMAR)
        return {grammar for row in failed if (grammar := self._starts[rows.sequences[row]][1])}

    def request(self, rows: Rows, target: Target) -> pb.StepRequest:
        request = pb.StepRequest(
            sequences=rows.sequences, keeps=rows.keeps, token_counts=rows.token_counts, tokens=rows.tokens, **target
        )
        if rows.draft_counts:
            request.draft_counts.extend(rows.draft_counts)
            request.draft_tokens.extend(rows.draft_tokens)
        if rows.forced_rows:
            request.forced_rows.extend(rows.forced_rows)
        if rows.may_wait:
            request.may_wait = True
        if rows.propose_counts:
            request.propose_counts.extend(rows.propose_counts)
            request.draft_proposals = rows.draft_proposals
            request.least_chance = rows.least_chance
            if self._prompts:
                self._add_prompts(rows, request)
        if self._starts:
            row_of = dict(zip(rows.sequences, itertools.count()))
            for sequence, (start, _) in self._starts.items():
                if sequence in row_of:
                    start.row = row_of[sequence]
                    request.starts.append(start)
        if self._releases:
            # Releases apply before starts, so the parent of a fork waits for the next step.
            request.releases.extend(self._releases - {start.fork for start, _ in self._starts.values()})
        return request

    def _add_prompts(self, rows: Rows, request: pb.StepRequest) -> None:
        room = PROMPT_TOKENS_PER_STEP
        for row, sequence in enumerate(rows.sequences):
            if room > 0 and sequence in self._prompts and rows.propose_counts[row]:
                request.prompts.add(row=row, tokens=self._prompts[sequence])
                room -= len(self._prompts[sequence])

    def record(self, rows: Rows, request: pb.StepRequest, response: pb.StepResponse) -> None:
        """Notes what the sidecar did with a request."""
        lengths: Iterable[int] = rows.keeps
        if rows.token_counts:
            lengths = map(operator.add, lengths, rows.token_counts)
        if request.action == pb.ACTION_SAMPLE:
            lengths = map(operator.add, lengths, itertools.repeat(1))
        failed = self._lengths_after_failure(rows, response) if response.row_errors else {}
        self.lengths.update(zip(rows.sequences, lengths, strict=True))
        if failed:
            self.lengths.update(failed)
        if rows.may_wait:
            for sequence, keep, state in zip(rows.sequences, rows.keeps, response.states, strict=True):
                if state == pb.SEQUENCE_STATE_WAITING:  # its row must come again as it was
                    self.lengths[sequence] = keep

        if rows.propose_counts and self._prompts:
            for prompt in request.prompts:
                if rows.sequences[prompt.row] not in failed:
                    del self._prompts[rows.sequences[prompt.row]]
        if self._releases:
            self._releases.difference_update(request.releases)
        if self._starts:
            for start in request.starts:
                sequence = rows.sequences[start.row]
                if sequence not in failed or start.HasField("fork"):
                    del self._starts[sequence]

    def _lengths_after_failure(self, rows: Rows, response: pb.StepResponse) -> dict[int, int]:
        failed = {}
        for failure in response.row_errors:
            sequence = rows.sequences[failure.row]
            failed[sequence] = rows.keeps[failure.row] if failure.error.code in _LATE_ERRORS else self.lengths[sequence]
            if failure.error.code == pb.ERROR_CODE_ABSTAINED:  # its tokens were all taken
                failed[sequence] = rows.keeps[failure.row] + sum(rows.token_counts[failure.row : failure.row + 1])
        return failed


def as_list(values: Any) -> list[Any]:
    return list(values.tolist() if hasattr(values, "tolist") else values)


def chosen_rows(name: str, flags: "bool | Column", rows: int) -> list[int]:
    """Returns the indexes of the rows that are chosen, given one flag or one for each row."""
    if isinstance(flags, bool):
        return list(range(rows)) if flags else []
    return list(itertools.compress(range(rows), _per_row(name, flags, rows)))


def propose_counts(propose: "int | Column", rows: int) -> list[int]:
    """Returns the most tokens to propose for each row, given one number or one for each row."""
    given = propose.tolist() if hasattr(propose, "tolist") else propose
    counts = [given] * rows if isinstance(given, int) else _per_row("propose", given, rows)
    if counts and not 0 <= min(counts) <= max(counts) <= MAX_PROPOSALS:
        raise ValueError(f"propose is {propose}, and must be from 0 to {MAX_PROPOSALS}")
    return counts


def _per_row(name: str, values: Any, rows: int) -> list[Any]:
    entries = values if type(values) is list else as_list(values)
    if len(entries) != rows:
        raise ValueError(f"{name} has {len(entries)} entries for {rows} sequences")
    return entries


def _flatten(name: str, tokens: Tokens, rows: int) -> tuple[list[int], list[int]]:
    """Returns the counts and the tokens, given one token or one list for each row."""
    entries = _per_row(name, tokens, rows)
    if entries and hasattr(entries[0], "__iter__"):
        return list(map(len, entries)), list(itertools.chain.from_iterable(entries))
    return [1] * rows, entries
