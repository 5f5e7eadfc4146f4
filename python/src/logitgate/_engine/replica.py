"""The worker's side: a table of masks that follows the scheduler's, and masks the logits where they lie."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .plan import LostTable, Plan, Readings, with_alarm
from .sidecar import log
from .table import REQUEST, Ints, Table


class Replica:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._epoch = 0
        self._version: int | None = 0
        """None once an update has been missed, until the scheduler begins another table."""

    def follow(self, plan: Plan) -> None:
        """Brings the table up to date. It needs every plan, in order, also those with no row for this worker."""
        if plan.epoch != self._epoch:
            self._epoch = plan.epoch
            self._version = 0
        if self._version is None:
            return
        if plan.version != self._version:
            log.error("logitgate has missed an update of its masks, and fails the requests of this step")
            self._version = None
            return
        self._version = None  # in case an update raises
        for updates in plan.updates:
            self.table.update(updates)
        self._version = plan.version + len(plan.updates)

    def loss(self, plan: Plan) -> LostTable | None:
        """Returns what to tell the scheduler, if the plan that it has just followed found the table out of date."""
        return LostTable(plan.epoch, plan.request_ids) if self._version is None else None

    def mask(self, plan: Plan, request_ids: list[str], logits: Any, bounds: Any) -> Callable[[], Readings] | None:
        """Masks the logits of the worker's batch, for the plan that it has just followed.

        If the plan has probes, it measures them first, and returns the function that waits for the results.
        """
        rows, probes = plan.rows, plan.probes
        if self._version is None:
            rows, probes = with_alarm(rows, plan.alarm), None
        order = None if request_ids == plan.request_ids else order_of(plan.request_ids, request_ids)
        if probes is None or not probes.tokens:
            self.table.mask(logits, bounds, renumbered(rows, order))
            return None
        wait = self.table.measure(logits, bounds, renumbered(probes.lines, order))
        self.table.mask(logits, bounds, renumbered(rows, order))
        return lambda: Readings(probes.tokens, wait())


def order_of(planned: list[str], batch: list[str]) -> Ints:
    """Returns the number that each planned request has in a worker's batch, or -1."""
    numbers = {request_id: number for number, request_id in enumerate(batch)}
    return np.array([numbers.get(request_id, -1) for request_id in planned], np.int32)


def renumbered(lines: Ints, order: Ints | None) -> Ints:
    if order is None:
        return lines
    lines = lines.copy()
    lines[:, REQUEST] = order[lines[:, REQUEST]]
    return lines
