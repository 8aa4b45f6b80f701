"""Running seeded trials, and the share of them with each outcome."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.calibration.gates import Outcome

SEED = 20261225
_Z = 1.96


@dataclass(frozen=True)
class Row:
    """One line of a table. Each of `subjects`, a made-up world or a pair of files, is tried `trials` times."""

    name: str
    experiment: Callable[[Any, np.random.Generator], Outcome]
    subjects: Sequence[object]
    trials: int


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Tally:
    name: str
    outcomes: list[list[Outcome]]
    """For each subject."""

    @property
    def trials(self) -> int:
        return sum(map(len, self.outcomes))

    def share(self, key: str) -> Estimate:
        """Wilson's 95% interval, at the number of independent trials that these are worth."""
        value, error = self._mean(key)
        spread = value * (1 - value)
        trials = min(self.trials, spread / error**2) if error else self.trials
        centre = (value + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
        half = _Z * math.sqrt(spread / trials + _Z**2 / (4 * trials**2)) / (1 + _Z**2 / trials)
        return Estimate(value, max(centre - half, 0), min(centre + half, 1))

    def mean(self, key: str) -> Estimate:
        value, error = self._mean(key)
        return Estimate(value, max(value - _Z * error, 0), value + _Z * error)

    def _mean(self, key: str) -> tuple[float, float]:
        """The trials of one pair of files are alike, so the scatter between subjects counts where it is larger."""
        groups = [np.array([outcome[key] for outcome in group], float) for group in self.outcomes if group]
        values = np.concatenate(groups)
        errors = [float(values.std()) / math.sqrt(len(values))]
        if len(groups) > 1:
            errors.append(float(np.std([group.mean() for group in groups], ddof=1)) / math.sqrt(len(groups)))
        return float(values.mean()), max(errors)


def run(row: Row) -> Tally:
    rng = np.random.default_rng([SEED, zlib.crc32(row.name.encode())])
    outcomes = ((row.experiment(subject, rng) for _ in range(row.trials)) for subject in row.subjects)
    return Tally(row.name, [list(filter(None, group)) for group in outcomes])
