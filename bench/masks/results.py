"""What a run of one engine yields."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

OUTCOMES = ("pass", "refused", "accepts_invalid", "rejects_valid", "timeout", "crash")


class Spread(NamedTuple):
    """A summary of some times."""

    size: int
    mean: float
    p50: float
    p99: float

    @staticmethod
    def of(times: ArrayLike) -> "Spread":
        values = np.asarray(times, np.float64)
        return Spread(values.size, float(values.mean()), *map(float, np.percentile(values, [50, 99])))


@dataclass(frozen=True)
class Result:
    """One schema's outcome and times. Without a first mask, it did not compile."""

    outcome: str
    first_mask_us: float | None = None
    step_us: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    # For each step, whether its mask came after tokens that no earlier test of the schema had begun with.
    first_visit: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    warm_us: float | None = None  # spent beforehand, if it was warmed


class Times(NamedTuple):
    """An engine's times over some schemas that it compiled, in microseconds."""

    steps: Spread
    first_visits: Spread
    first_masks: Spread

    @staticmethod
    def of(results: Sequence[Result]) -> "Times":
        steps = np.concatenate([result.step_us for result in results])
        first_visit = np.concatenate([result.first_visit for result in results])
        first_masks = np.array([result.first_mask_us for result in results])
        return Times(Spread.of(steps), Spread.of(steps[first_visit]), Spread.of(first_masks))

    @property
    def first_visit_share(self) -> float:
        return self.first_visits.size / self.steps.size


@dataclass(frozen=True)
class Setup:
    """What an engine costs before any schema, and what Python adds to each of its steps."""

    version: str
    load_ms: float
    peak_mb: float
    overhead_us: float = 0.0


@dataclass(frozen=True)
class Run:
    name: str
    setup: Setup
    results: dict[str, Result]  # by file name
    flags: Sequence[str] = ()  # of `logitgate check`

    def times(self, files: Iterable[str]) -> Times:
        return Times.of([self.results[file] for file in files])


class Measurement(NamedTuple):
    """All that the tables and the picture are made from."""

    ours: list[Run]
    peers: list[Run]
    limit_s: float  # a peer's time for one schema

    @property
    def runs(self) -> list[Run]:
        return [*self.ours, *self.peers]


def compiled_by_all(runs: Sequence[Run]) -> list[str]:
    """Returns the schemas that every run compiled, or none if they hold no step to compare."""
    compiled = [{file for file, result in run.results.items() if result.first_mask_us is not None} for run in runs]
    files = sorted(set.intersection(*compiled))
    has_steps = all(any(run.results[file].first_visit.any() for file in files) for run in runs)
    return files if has_steps else []
