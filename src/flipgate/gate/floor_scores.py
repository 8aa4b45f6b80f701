"""A floor's stored scores, to and from a matrix with a row per case and a column per run. NaN is no score."""

import math
from collections.abc import Sequence

import numpy as np

from flipgate.floor import StoredScores
from flipgate.results import Floats
from flipgate.stats.noise import Spread, measure_spread
from flipgate.stats.samples import all_binary

_MARKS = {"0": 0.0, "1": 1.0, "-": None}


def to_stored(matrix: Floats) -> list[StoredScores]:
    if all_binary(matrix[~np.isnan(matrix)]):
        codes = np.where(np.isnan(matrix), ord("-"), ord("0") + matrix).astype(np.uint8)
        return [marks.decode() for marks in codes.view(f"S{matrix.shape[1]}").ravel().tolist()]
    return [[None if math.isnan(score) else score for score in row] for row in matrix.tolist()]


def to_matrix(stored: Sequence[StoredScores], runs: int) -> Floats:
    marked = [row for row in stored if isinstance(row, str)]
    if len(marked) == len(stored):
        codes = np.frombuffer("".join(marked).encode(), np.uint8).reshape(-1, runs)
        return np.where(codes == ord("-"), np.nan, codes == ord("1"))
    return np.array([[_MARKS[mark] for mark in row] if isinstance(row, str) else row for row in stored], float)


def spread_of(matrix: Floats, tolerance: float) -> Spread:
    cases, runs = matrix.shape
    case, run = np.indices(matrix.shape).reshape(2, -1)
    return measure_spread(case, run, matrix.ravel(), cases, runs, tolerance)
