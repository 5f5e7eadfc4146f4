"""The scheduler's side: one step of the sidecar for the whole batch, and a verdict on the tokens that come back."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._errors import Error
from ..v1 import logitgate_pb2 as pb
from ..v1.receipt_pb2 import ENDING_ABSTAINED, Measurement, Removed
from .constraint import ABSTAINED, PLAIN, Constraint, Failure, Window
from .link import Link
from .plan import LostTable, Plan, Probes, Report, needs_mask, places, rows_without_masks
from .proposals import Wanted
from .sidecar import Sidecar, log
from .table import MEASURED, POSITION, PROBE_COLUMNS, REQUEST, SLOT, Ints

_WHOLE = (pb.SEQUENCE_STATE_ACCEPTING, pb.SEQUENCE_STATE_FINISHED)
# The sidecar compares masses in float32.
_ROUNDING = 1e-5
_UNMASKED = Failure("failed", "a worker could not apply the mask: see the engine's log")


class _Proposed(NamedTuple):
    """A step that proposed drafts. Its answer has the masks of a pass that verifies just those."""

    rows: list[tuple[int, int, list[int]]]
    """As `_rows` returns them."""
    response: pb.StepResponse


class Planner:
    """One thread uses it at a time. `measures` says whether the workers will answer the plans' probes."""

    def __init__(self, sidecar: Sidecar, slot_count: int, alarm: int, *, measures: bool) -> None:
        self.alarm = alarm
        self._measures = measures
        self._link = Link(sidecar, slot_count, keeps_receipts=measures)
        self._epoch = 0
        self._version = 0
        self._tables_are_lost = False
        self._proposed: _Proposed | None = None

    def propose(self, constraints: list[Constraint], wanted: Wanted) -> list[list[int]]:
        """Returns the drafts for each request's next pass. All are past any reasoning, and none has failed."""
        response = self._link.step(constraints, wanted)
        if response is None:
            return [[] for _ in constraints]
        tokens = iter(response.proposal_tokens[:])
        counts = response.proposal_counts[:] or [0] * len(constraints)
        drafts = [list(itertools.islice(tokens, count)) for count in counts]
        self._proposed = _Proposed(_rows(constraints, drafts), response)
        return drafts

    def plan(self, constraints: list[Constraint], windows: list[Window] | None = None) -> Plan:
        """Takes the step for a batch. Without windows, each request has one position, and is past any reasoning."""
        link = self._link
        link.tick()
        if self._tables_are_lost:
            self._tables_are_lost = False
            link.close()

        if windows is None:
            asked = [n for n, constraint in enumerate(constraints) if not constraint.failure]
            drafts = None
        else:
            asked = [n for n, constraint in enumerate(constraints) if windows[n].answers and not constraint.failure]
            drafts = [windows[n].drafts for n in asked]
        stepped = constraints if len(asked) == len(constraints) else [constraints[n] for n in asked]
        response = self._masks(stepped, drafts) if stepped else None

        rows, probes = places(asked, windows), None
        if response is not None:
            rows[:, SLOT] = response.slots[:]
            _note_standing(stepped, response)
            if drafts is not None:
                _note_drafted_outputs(stepped, drafts, response)
            if response.probes:
                probes = _probes(constraints, windows or [PLAIN] * len(constraints), rows, response)
        all_masked = response is not None and not response.row_errors and stepped is constraints
        if not all_masked or (windows is not None and any(window.free for window in windows)):
            windows = windows or [PLAIN] * len(constraints)
            masked = rows[needs_mask(rows, constraints, windows)]
            rows = np.concatenate([masked, rows_without_masks(constraints, windows, self.alarm)])

        # The updates include those of the steps that were taken since the last plan.
        updates, link.updates = link.updates, []
        version = self._version if link.epoch == self._epoch else 0
        self._epoch, self._version = link.epoch, version + len(updates)
        return Plan([c.request_id for c in constraints], rows, probes, link.epoch, version, updates, self.alarm)

    def allows(self, constraint: Constraint, tokens: list[int]) -> bool:
        """Returns whether an output may go on with these tokens."""
        response = None if constraint.failure else self._link.step([constraint], [tokens])
        return response is not None and response.accepted_drafts[0] == len(tokens)

    def record(self, report: Report, find: Callable[[str], Constraint | None]) -> None:
        """Takes a worker's report, before the tokens of its step are judged."""
        if isinstance(report, LostTable):
            self._tables_are_lost |= report.epoch == self._link.epoch
            for unmasked in filter(None, map(find, report.request_ids)):
                unmasked.failure = unmasked.failure or _UNMASKED
            return
        for (request_id, index), measure in zip(report.tokens, report.measures, strict=True):
            constraint = find(request_id)
            if constraint is not None and measure["status"] == MEASURED and index >= len(constraint.tokens):
                constraint.measurements[index] = _measurement(index, measure)

    def judge(self, constraint: Constraint, count: int) -> None:
        """Gives a constraint a failure if its last `count` tokens, which are new, must not reach the client.

        Most tokens are left for the next step to judge. An ending has no next step, and an abstention cannot wait.
        """
        if count and not constraint.failure:
            constraint.plain_passes = constraint.plain_passes + 1 if count == 1 else 0
            last = constraint.tokens[-1]
            if last in constraint.stops:
                was_complete = constraint.complete_at == len(constraint.tokens) - 1
                is_suspect = not was_complete and constraint.tokens != constraint.drafted_output
            else:
                is_suspect = last == self.alarm
            may_abstain = constraint.receipt is not None and self._weigh(constraint, count)
            if (is_suspect or may_abstain) and not constraint.failure:
                self._link.step([constraint])
                if constraint.failure and constraint.failure.kind == "failed" and last == self.alarm:
                    constraint.failure = _UNMASKED
                    self._tables_are_lost = self._measures
        if constraint.failure:
            self.end(constraint)

    def end(self, constraint: Constraint) -> None:
        """Files the receipt of a request that has ended, if it wants one."""
        options, constraint.receipt = constraint.receipt, None
        if options is None:
            return
        try:
            receipt = self._link.file_receipt(constraint, options)
        except Error as error:
            log.error("logitgate has no receipt for request %s: %s", constraint.request_id, error)
            return
        # Where the sidecar itself measures, this is how the scheduler learns of it.
        if receipt.ending == ENDING_ABSTAINED:
            constraint.failure = ABSTAINED

    def close(self) -> None:
        self._link.close()

    def _masks(self, constraints: list[Constraint], drafts: list[Sequence[int]] | None) -> pb.StepResponse | None:
        """Takes a step, unless the one that proposed these drafts has already answered for this very batch."""
        proposed, self._proposed = self._proposed, None
        if proposed is None or proposed.response is not self._link.latest:
            return self._link.step(constraints, drafts)
        if proposed.rows != _rows(constraints, drafts or [()] * len(constraints)):
            return self._link.step(constraints, drafts)
        return proposed.response

    def _weigh(self, constraint: Constraint, count: int) -> bool:
        """Keeps the measurements of the new tokens, and returns whether they may pass the threshold for abstaining."""
        tokens, measurements = constraint.tokens, constraint.measurements
        while measurements and next(reversed(measurements)) >= len(tokens):
            measurements.popitem()  # that of a draft which was not taken
        if not (self._measures and constraint.receipt and constraint.receipt.abstain):
            return False
        mass = constraint.open_mass
        for index in range(len(tokens) - count, len(tokens)):
            if index in measurements:
                mass += measurements[index].value.mass
            elif _was_masked(constraint, index):
                constraint.failure = Failure("failed", "the logits could not be measured, which abstaining needs")
        return mass > constraint.receipt.threshold - _ROUNDING


def _rows(constraints: list[Constraint], drafts: Sequence[Sequence[int]]) -> list[tuple[int, int, list[int]]]:
    """Returns all that a step's masks depend on: each sequence, its length and its drafts."""
    return [(c.key, len(c.tokens), list(own)) for c, own in zip(constraints, drafts, strict=True)]


def _was_masked(constraint: Constraint, index: int) -> bool:
    """A token that ends reasoning is drawn freely, and one after a stop token is only padding."""
    if index == 0:
        return constraint.reasoning_bans is None
    return constraint.tokens[index - 1] not in constraint.stops


def _note_standing(constraints: list[Constraint], response: pb.StepResponse) -> None:
    for constraint, state in zip(constraints, response.states[:], strict=True):
        if state in _WHOLE:
            constraint.complete_at = len(constraint.tokens)
    if response.HasField("budgets"):
        for row in response.budgets.force_closed_rows:
            constraints[row].force_closed = True


def _note_drafted_outputs(
    constraints: list[Constraint], drafts: list[Sequence[int]], response: pb.StepResponse
) -> None:
    """Spares a request that ends with its drafts a step of its own to judge them."""
    for constraint, own, count in zip(constraints, drafts, response.accepted_drafts[:], strict=False):
        if count and own[count - 1] in constraint.stops:
            constraint.drafted_output = [*constraint.tokens, *own[:count]]


def _probes(constraints: list[Constraint], windows: list[Window], rows: Ints, response: pb.StepResponse) -> Probes:
    lines, tokens = [], []
    for probe in response.probes:
        request, position, slot = rows[probe.position, [REQUEST, POSITION, SLOT]].tolist()
        constraint, window = constraints[request], windows[request]
        if position == window.origin:
            constraint.open_mass = probe.open_mass
        if position >= window.free:
            value_slot = probe.value_slot if probe.HasField("value_slot") else -1
            lines.append((request, position, slot, value_slot, probe.rank))
            tokens.append((constraint.request_id, len(constraint.tokens) + position - window.origin))
    return Probes(np.array(lines, np.int32).reshape(-1, PROBE_COLUMNS), tokens)


def _measurement(index: int, measure: np.void) -> Measurement:
    ranked = measure["ranked"]
    return Measurement(
        index=index,
        structure=_removed(measure["structure"]),
        value=_removed(measure["value"]),
        top_tokens=measure["tokens"][:ranked].tolist(),
        top_logprobs=np.minimum(measure["logprobs"][:ranked], 0).tolist(),
    )


def _removed(removed: np.void) -> Removed | None:
    mass, token, token_mass = removed.tolist()
    if token < 0:
        return None
    # A device's rounding may pass 1.
    return Removed(mass=min(mass, 1), blocked_token=token, blocked_mass=min(token_mass, 1))
