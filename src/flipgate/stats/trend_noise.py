"""Noise from a series of runs between which the system may really have changed.

A matrix has a row for each run, oldest first, and a column for each case. NaN is no score.
"""

from itertools import pairwise

import numpy as np
from msgspec import Struct
from scipy import special

from flipgate.results import Bools, Floats, Ints
from flipgate.stats.noise import DRIFT_USED_AT
from flipgate.stats.trend_levels import LEAST_RUNS_AT_A_LEVEL, Counts

_UPHEAVAL = 3
"""Neighbours that differ this many times as much as is usual have a real change between them."""
_RUNS_TO_SETTLE = 4
_CHANGE_AT = 0.02
_LOPSIDED = 3


class Neighbours(Struct, frozen=True):
    """How each case differs from one run to the next."""

    pairs: Ints
    """Per case, like the next two."""
    variances: Floats
    """Of one attempt."""
    move_rates: Floats
    drift: float


def measure_neighbours(scores: Floats, attempts: Counts, tolerance: float) -> Neighbours:
    """`scores` are means of so many `attempts`. A case's variance is von Neumann's (1941), from its own neighbours."""
    gaps, spreads = _gaps(scores, attempts)
    compared = ~np.isnan(gaps)
    gaps = np.where(np.abs(gaps) > tolerance, gaps, 0)
    squares = gaps**2 / spreads
    upheavals = _upheavals(squares.sum(axis=1) / np.maximum(compared.sum(axis=1), 1))
    compared[upheavals], squares[upheavals] = False, 0

    moves = squares > 0
    only_move = moves & (moves.sum(axis=0) == 1)
    runs_before, runs_after = np.cumsum(compared, axis=0), np.cumsum(compared[::-1], axis=0)[::-1]
    lasting = only_move & (np.minimum(runs_before, runs_after) >= LEAST_RUNS_AT_A_LEVEL)
    # A case that changed once, and has stayed so for some runs, was broken or mended. It is not flaky.
    noisy = ~(lasting & (runs_after >= _RUNS_TO_SETTLE)).any(axis=0)

    lone_gaps = np.where(only_move, gaps, 0)
    lopsided = lone_gaps.sum(axis=1) ** 2 > _LOPSIDED**2 * (lone_gaps**2).sum(axis=1)
    varying = moves.any(axis=0) & ~lasting.any(axis=0)
    pairs = compared.sum(axis=0)
    return Neighbours(
        pairs=pairs,
        variances=noisy * squares.sum(axis=0) / np.maximum(pairs, 1),
        move_rates=noisy * moves.sum(axis=0) / np.maximum(pairs, 1),
        drift=_drift(scores[:, varying], upheavals | lopsided),
    )


def count_moves(scores: Floats, tolerance: float) -> tuple[Ints, Floats]:
    """For each case, how often its score differed from the one before, and by how much in all."""
    distances = np.abs(_gaps(scores, np.ones(scores.shape, np.uint8))[0])
    moves = distances > tolerance
    return moves.sum(axis=0), np.where(moves, distances, 0).sum(axis=0)


def _gaps(scores: Floats, attempts: Counts) -> tuple[Floats, Floats]:
    """Each score less the case's last one, and the variance of that in units of one attempt's."""
    runs = np.arange(len(scores))[:, None]
    last = np.maximum.accumulate(np.where(np.isnan(scores), 0, runs), axis=0)[:-1]
    shares = 1 / np.maximum(attempts, 1)
    return scores[1:] - np.take_along_axis(scores, last, 0), shares[1:] + np.take_along_axis(shares, last, 0)


def _upheavals(disagreement: Floats) -> Bools:
    if not disagreement.any():
        return np.zeros(len(disagreement), bool)
    return np.asarray(disagreement > _UPHEAVAL * np.median(disagreement[disagreement > 0]))


def _drift(scores: Floats, changes: Bools) -> float:
    """As a stored floor's drift, but within the stretches between real changes. `changes` marks those known."""
    if not scores.size:
        return 1.0
    # A missing score takes its case's mean, which adds to neither side of the ratio.
    scores = np.where(np.isnan(scores), np.nanmean(scores, axis=0), scores)
    totals = scores.sum(axis=1)
    cuts = {0, len(scores), *(np.flatnonzero(changes) + 1).tolist()}
    while cut := _next_step(totals, cuts):
        cuts.add(cut)
    independent = float(_squares_within(scores, cuts).sum())
    freedom = len(scores) + 1 - len(cuts)
    if not independent:
        return 1.0
    dispersion = float(_squares_within(totals, cuts)) / independent
    if special.chdtrc(freedom, freedom * dispersion) > DRIFT_USED_AT:
        return 1.0
    # Few runs measure drift loosely. This factor, the variance of Student's t, allows for that.
    return dispersion * freedom / max(freedom - 2, 1)


def _next_step(totals: Floats, cuts: set[int]) -> int | None:
    """Where the totals stepped up or down, if they clearly did: binary segmentation (Scott and Knott, 1974)."""
    freedom = len(totals) - len(cuts)
    left = {cut: float(_squares_within(totals, cuts | {cut})) for cut in range(len(totals)) if cut not in cuts}
    if freedom < 2:
        return None
    best = min(left, key=left.__getitem__)
    explained = float(_squares_within(totals, cuts)) - left[best]
    critical = special.fdtri(1, freedom, 1 - _CHANGE_AT / len(left))
    return best if explained > critical * left[best] / freedom else None


def _squares_within(values: Floats, cuts: set[int]) -> Floats:
    stretches = (values[start:end] for start, end in pairwise(sorted(cuts)))
    return np.asarray(sum(len(stretch) * stretch.var(axis=0) for stretch in stretches))
