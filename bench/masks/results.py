"""What a run of one engine yields."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

OUTCOMES = ("pass", "refused", "accepts_invalid", "rejects_valid", "timeout", "crash")
METRICS = ("Mean step", "p50 step", "p99 step", "p50 first mask", "p99 first mask")


@dataclass(frozen=True)
class Result:
    """One schema's outcome and times. Without a first mask, it did not compile."""

    outcome: str
    first_mask_us: float | None = None
    step_us: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))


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

    def steps(self, files: Sequence[str]) -> NDArray[np.float32]:
        return np.concatenate([self.results[file].step_us for file in files])

    def metrics(self, files: Sequence[str]) -> list[float]:
        """Returns METRICS, in microseconds, over schemas that compiled."""
        steps = self.steps(files)
        first_masks = np.array([self.results[file].first_mask_us for file in files], np.float64)
        return [
            float(steps.mean(dtype=np.float64)),
            *map(float, np.percentile(steps, [50, 99])),
            *map(float, np.percentile(first_masks, [50, 99])),
        ]


def compiled_by_all(runs: Sequence[Run]) -> list[str]:
    """Returns the schemas that every run compiled, or none if they hold no step to compare."""
    compiled = [{file for file, result in run.results.items() if result.first_mask_us is not None} for run in runs]
    files = sorted(set.intersection(*compiled))
    return files if files and all(run.steps(files).size for run in runs) else []
