"""Published runs, dealt at random into a baseline, a candidate, a floor and a recheck."""

import itertools
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import flipgate
from benchmarks.calibration.gates import Outcome, Trial, as_results, put_to_gates
from flipgate import Policy
from flipgate.results import Floats

FLOOR_RUNS = 5
FRESH_RUNS = 3


@dataclass(frozen=True)
class Pair:
    baseline: Path
    candidate: Path

    @property
    def drop(self) -> float:
        """Over all of their runs."""
        return float(load(self.baseline).mean() - load(self.candidate).mean())


@cache
def load(path: Path) -> Floats:
    """A row per case, in the order of their ids, and a column per run."""
    results = flipgate.read(path, config=Policy())
    matrix = np.full((len(results.ids), len(results.runs)), np.nan)
    matrix[results.case, results.run] = results.metrics["score"].values
    return matrix[np.argsort(np.array(results.ids))]


def unchanged(folder: Path, pattern: str = "*.csv") -> list[Pair]:
    return [Pair(path, path) for path in sorted(folder.glob(pattern))]


def apart(folder: Path, least: float, most: float) -> list[Pair]:
    """Every pair of configurations in which the candidate is that much worse."""
    pairs = itertools.starmap(Pair, itertools.permutations(sorted(folder.glob("*.csv")), 2))
    return [pair for pair in pairs if least <= pair.drop < most]


def gates(pair: Pair, rng: np.random.Generator) -> Outcome:
    """No run is in two of the arms and rechecks. The floor is from the baseline's runs that are in neither arm."""
    before = rng.permutation(load(pair.baseline), axis=1)
    if pair.baseline == pair.candidate:
        spare = before[:, 2:]
        half = before.shape[1] // 2
        before, after = before[:, 0::2][:, :half], before[:, 1::2]
    else:
        spare, after = before[:, 1:], rng.permutation(load(pair.candidate), axis=1)
    runs = as_results("floor", [spare[:, -FLOOR_RUNS:]])
    floor = flipgate.measure_floor(runs, config=Policy(), allow_drift=True)
    fresh = [before[:, 1 : 1 + FRESH_RUNS]], [after[:, 1 : 1 + FRESH_RUNS]]
    return put_to_gates(Trial([before[:, :1]], [after[:, :1]], floor, rerun=lambda: fresh))
