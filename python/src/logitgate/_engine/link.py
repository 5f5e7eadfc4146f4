"""A stream that follows an engine's requests, and replays them on a new one when it breaks."""

import contextlib
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .._errors import Error, StepTimeoutError, UnavailableError, code_of
from .._sequences import MAX_PROMPT, PROMPT_TOKENS_PER_STEP
from .._transport import StepCall
from ..v1 import logitgate_pb2 as pb
from ..v1.receipt_pb2 import Receipt, ReceiptOptions, ReceiptQuery
from .constraint import ABSTAINED, Constraint, Failure
from .proposals import Wanted
from .sidecar import Sidecar, log

Drafts = Sequence[Sequence[int]] | Wanted | None
"""Each row's drafts, or the wish that the sidecar propose them."""

# A sequence is released once it has missed this many steps. One that comes back, as after preemption, is replayed.
_IDLE_STEPS = 16


class Link:
    """The sidecar's sequences for the constraints that one process steps.

    `keeps_receipts` says whether this process has the figures for receipts. `on_connect` is given each new stream.
    """

    def __init__(
        self,
        sidecar: Sidecar,
        slot_count: int,
        *,
        keeps_receipts: bool,
        on_connect: Callable[[StepCall], None] = lambda _: None,
    ) -> None:
        self.epoch = 0
        """Counts the streams. Each begins with an empty slot table."""
        self.updates: list[pb.SlotUpdates] = []
        """The changes to this stream's table that the caller has yet to take."""
        self.latest: pb.StepResponse | None = None
        """The last answer with masks, whose slots hold until the next. None once its stream is closed."""
        self._sidecar = sidecar
        self._masks_only: dict[str, Any] = {"action": pb.ACTION_MASKS_ONLY, "slot_count": slot_count}
        self._keeps_receipts = keeps_receipts
        self._on_connect = on_connect
        self._call: StepCall | None = None
        self._lengths: dict[int, int] = {}
        """By key, how many tokens the sidecar has."""
        self._prompted: set[int] = set()
        """The keys whose prompts the sidecar has."""
        self._measuring = False
        self._recent: set[int] = set()
        self._releases: list[int] = []
        self._steps = 0

    def step(
        self, constraints: list[Constraint], drafts: Drafts = None, action: dict[str, Any] | None = None
    ) -> pb.StepResponse | None:
        """Takes a step with a row for each constraint, and gives those that fail their failure. It never raises.

        `action` has the request's fields for another action than ACTION_MASKS_ONLY.
        """
        try:
            response = self._send_or_replay(constraints, drafts, action)
        except Exception as error:
            ids = ", ".join(constraint.request_id for constraint in constraints)
            log.error("logitgate fails requests %s: %s", ids, error, exc_info=not isinstance(error, Error))
            failure = Failure("unavailable" if isinstance(error, UnavailableError) else "failed", str(error))
            for constraint in constraints:
                constraint.failure = failure
            return None
        for failed in response.row_errors:
            constraint = constraints[failed.row]
            if failed.error.code == pb.ERROR_CODE_ABSTAINED:
                constraint.failure = ABSTAINED
                continue
            constraint.failure = Failure("failed", f"{code_of(failed.error)}: {failed.error.message}")
            # The error's message may spell a token of the output.
            log.error("logitgate fails request %s: %s", constraint.request_id, code_of(failed.error))
        return response

    def file_receipt(self, constraint: Constraint, options: ReceiptOptions) -> Receipt:
        """Has the sidecar keep the receipt of a request that has ended, and returns it. It raises Error."""
        call = self._call
        if call is None or call.ended:
            raise UnavailableError("the sidecar is down")
        # A sequence files its receipt whenever it is released, so only this last one has the receipt's names.
        key = constraint.key
        start = self._start(constraint, 0)
        start.receipt.CopyFrom(options)
        self._lengths.pop(key, None)
        self._prompted.discard(key)
        self._exchange(
            call, pb.StepRequest(sequences=[key], keeps=[0], starts=[start], **self._masks_only), [constraint]
        )
        request = pb.StepRequest(
            receipts=[ReceiptQuery(sequence=key, keep=0, tokens=constraint.tokens)], releases=[key]
        )
        self._add_measurements(request, constraint, 0)
        return call.exchange(request).receipts[0]

    def tick(self) -> None:
        """Counts a step of the engine."""
        self._steps += 1
        if self._steps % _IDLE_STEPS == 0:
            for key in self._lengths.keys() - self._recent:
                del self._lengths[key]
                self._prompted.discard(key)
                self._releases.append(key)
            self._recent.clear()

    def close(self) -> None:
        """Ends the stream. The next step opens another."""
        self.latest = None
        if self._call is not None:
            self._call.abandon()

    def _send_or_replay(
        self, constraints: list[Constraint], drafts: Drafts, action: dict[str, Any] | None
    ) -> pb.StepResponse:
        try:
            if self._call is not None and not self._call.ended:
                try:
                    return self._send(self._call, constraints, drafts, action)
                except StepTimeoutError:
                    raise
                except UnavailableError as error:
                    log.warning("logitgate reconnects: %s", error)
            return self._send(self._connect(), constraints, drafts, action)
        except StepTimeoutError:
            self._sidecar.mark_down()
            raise

    def _connect(self) -> StepCall:
        call = self._sidecar.call(lambda client: client._open_steps(self._sidecar.settings.timeout))
        self.epoch += 1
        self.updates.clear()
        self._lengths.clear()
        self._prompted.clear()
        self._releases.clear()
        try:
            self._on_connect(call)
        except BaseException:
            call.abandon()
            raise
        self._call = call
        return call

    def _send(
        self, call: StepCall, constraints: list[Constraint], drafts: Drafts, action: dict[str, Any] | None
    ) -> pb.StepResponse:
        lengths = self._lengths
        if action is not None and (new := [c for c in constraints if c.key not in lengths]):
            # A row whose grammar was evicted would lose its logits, so sequences start in a step that has none.
            self._send(call, new, None, None)

        keys = [constraint.key for constraint in constraints]
        keeps, counts, starts = [], [], []
        tokens: list[int] = []
        # A list kept for each row would set off the garbage collector in most steps of a large batch.
        for row, constraint in enumerate(constraints):
            keep = lengths.get(constraint.key)
            if keep is None:
                keep = 0
                starts.append(self._start(constraint, row))
            added = constraint.tokens[keep:]
            keeps.append(keep)
            counts.append(len(added))
            tokens += added
        request = pb.StepRequest(
            sequences=keys, keeps=keeps, token_counts=counts, tokens=tokens, **(action or self._masks_only)
        )
        if starts:
            request.starts.extend(starts)
        if self._releases:
            request.releases.extend(self._releases)
        if isinstance(drafts, Wanted):
            self._ask_for_proposals(request, constraints, drafts)
        elif drafts is not None:
            request.draft_counts.extend(map(len, drafts))
            request.draft_tokens.extend(itertools.chain.from_iterable(drafts))
        if self._measuring and action is None:
            request.want_probes = True
            for constraint, keep in zip(constraints, keeps, strict=True):
                if constraint.measurements:
                    self._add_measurements(request, constraint, keep)

        response = self._exchange(call, request, constraints)
        self._releases.clear()
        self._recent.update(keys)
        if isinstance(drafts, Wanted):
            self._prompted.update(keys[prompt.row] for prompt in request.prompts)
        lengths.update(zip(keys, map(operator.add, keeps, counts), strict=True))
        for failed in response.row_errors:
            lengths[keys[failed.row]] = keeps[failed.row]
        return response

    def _ask_for_proposals(self, request: pb.StepRequest, constraints: list[Constraint], wanted: Wanted) -> None:
        request.draft_proposals = True
        request.least_chance = wanted.least_chance
        request.propose_counts.extend([wanted.most] * len(constraints))
        # After a restart all the prompts are due at once, and so large a step could be refused.
        room = PROMPT_TOKENS_PER_STEP
        for row, (constraint, history) in enumerate(zip(constraints, wanted.histories, strict=True)):
            if room > 0 and constraint.key not in self._prompted:
                end = len(history) - len(constraint.tokens)
                prompt = history[max(end - MAX_PROMPT, 0) : end]
                request.prompts.add(row=row, tokens=prompt)
                room -= len(prompt)

    def _exchange(self, call: StepCall, request: pb.StepRequest, constraints: list[Constraint]) -> pb.StepResponse:
        """Sends a request, and again if the sidecar lacks a grammar. It does no harm to send the good rows twice."""
        response = self._exchange_once(call, request)
        if not response.row_errors:
            return response
        lacking = (e.row for e in response.row_errors if e.error.code == pb.ERROR_CODE_UNKNOWN_GRAMMAR)
        grammars = {grammar for row in lacking if (grammar := constraints[row].grammar)}
        if not grammars:
            return response
        for grammar in grammars:
            # If this fails, the rows of this grammar fail again, and the others go on.
            with contextlib.suppress(Error):
                self._sidecar.compile_again(grammar)
        return self._exchange_once(call, request)

    def _exchange_once(self, call: StepCall, request: pb.StepRequest) -> pb.StepResponse:
        self.latest = None
        response = call.exchange(request)
        self.latest = response
        if response.HasField("slot_updates"):
            self.updates.append(response.slot_updates)
        return response

    def _start(self, constraint: Constraint, row: int) -> pb.Start:
        grammar_id = constraint.grammar.id if constraint.grammar else ""
        start = pb.Start(row=row, grammar_id=grammar_id, stop_tokens=constraint.stops, max_tokens=constraint.max_tokens)
        start.request_id = constraint.caller_id
        start.drop_leading_space = constraint.drops_space
        if self._keeps_receipts and (receipt := constraint.receipt) is not None:
            start.receipt.CopyFrom(
                ReceiptOptions(
                    threshold=receipt.threshold,
                    abstain=receipt.abstain,
                    link=receipt.link,
                    flagged_only=receipt.flagged_only,
                )
            )
            self._measuring = True
        return start

    @staticmethod
    def _add_measurements(request: pb.StepRequest, constraint: Constraint, keep: int) -> None:
        for index in range(keep, len(constraint.tokens)):
            if (measurement := constraint.measurements.get(index)) is not None:
                measurement.sequence = constraint.key
                request.measurements.append(measurement)
