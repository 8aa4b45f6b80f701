"""A series of runs: each one's level, the runs that stand apart, and whether and where the level fell.

A matrix has a row for each run, oldest first, and a column for each case. NaN is no score. Higher is better.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import special

from flipgate.results import Bools, Floats

Counts = NDArray[np.uint8]

LEAST_RUNS = 4
LEAST_RUNS_AT_A_LEVEL = 2
"""One low run may be an accident, so a fall needs this many on either side."""

_LONGEST_BLIP = 3
_FAR_IN_CASE_NOISE = 8
_FAR_IN_SCATTER = 5
_RUNS_FOR_A_MEDIAN = 8
_MEDIAN_GAP = math.sqrt(2) * 0.6745
"""The median distance between two draws from a standard normal."""
_SLOPE_SHARE = 0.75
"""Of the significance level. The rest is shared by the places where a step could be."""
_CLEARLY_BETTER_FIT = 10
_EQUALLY_GOOD_FIT = 4
"""Both are differences in the sum of squared residuals, in units of the noise's variance."""


def column_means(scores: Floats) -> Floats:
    """NaN for a case with no score, without the warning that `np.nanmean` gives."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(scores, axis=0) / (~np.isnan(scores)).sum(axis=0))


def run_levels(scores: Floats) -> Floats:
    """Each run's mean, had it scored every case: the least-squares fit of score = run + case.

    Adding hard cases thus lowers all runs alike, and is no fall. These are the intrablock estimates of Yates (1936),
    "Incomplete randomized blocks". Every run must have a score.
    """
    scored = ~np.isnan(scores)
    if scored.all():
        return np.asarray(scores.mean(axis=1))
    seen = scored.any(axis=0)
    present, values = scored[:, seen].astype(float), np.where(scored, scores, 0)[:, seen]
    shares = present / present.sum(axis=0)
    case_means = values.sum(axis=0) / present.sum(axis=0)
    overlap = np.diag(present.sum(axis=1)) - shares @ present.T
    effects = np.linalg.lstsq(overlap, values.sum(axis=1) - present @ case_means, rcond=1e-10)[0]
    return np.asarray(effects + np.mean(case_means - effects @ shares))


def case_noise_in_level(scores: Floats) -> float:
    """The standard deviation that independent cases give a run's level, from a typical pair of neighbours."""
    # A pair at a time, since a row stays in the processor's cache and the whole matrix does not.
    gaps = (later - earlier for earlier, later in pairwise(scores))
    shared = (each[~np.isnan(each)] for each in gaps)
    variances = [each @ each / (2 * len(each) ** 2) for each in shared if len(each)]
    # The lower quartile, since an outage spoils two pairs, which in a short history is most of them.
    return math.sqrt(sorted(variances)[(len(variances) - 1) // 4]) if variances else 0.0


def far_apart(levels: Floats, case_noise: float) -> float:
    """A distance between two runs that noise does not reach, even where whole runs drift."""
    scatter = float(np.median(np.abs(np.diff(levels)))) / _MEDIAN_GAP if len(levels) >= _RUNS_FOR_A_MEDIAN else 0
    return max(_FAR_IN_CASE_NOISE * case_noise, _FAR_IN_SCATTER * scatter)


def runs_apart(levels: Floats, far: float) -> Bools:
    """Short stretches that lie far from the runs on both sides, and a first or last run far from its neighbour."""
    apart = np.zeros(len(levels), bool)
    # Dips go first, or a good run between two outages would be taken for a spike.
    for sign in 1, -1:
        rest = np.flatnonzero(~apart)
        values = (sign * levels[rest]).tolist()
        for length in range(1, _LONGEST_BLIP + 1):
            for start in range(1, len(values) - length):
                end = start + length
                if max(values[start:end]) < min(values[start - 1], values[end]) - far:
                    apart[rest[start:end]] = True
    rest = np.flatnonzero(~apart)
    if len(rest) > 2:
        apart[rest[[0, -1]]] = np.abs(levels[rest[[0, -1]]] - levels[rest[[1, -2]]]) > far
    return apart


@dataclass(frozen=True)
class Scatter:
    """How far runs lie from the level of their time."""

    variance: float
    freedom: float


def scatter_of(levels: Floats, far: float) -> Scatter:
    """Half the mean squared difference of neighbours (von Neumann et al., 1941), which a trend hardly touches."""
    gaps = np.diff(levels)
    gaps = gaps[np.abs(gaps) <= far]
    if not len(gaps):
        return Scatter(0, 1)
    return Scatter(float(np.mean(gaps**2)) / 2, 2 * len(gaps) ** 2 / (3 * len(gaps) - 1))


def fall_p(levels: Floats, variances: Floats, freedom: float) -> float:
    """Whether the level fell, along a slope or in one step: one-sided t tests, joined by Bonferroni's bound."""
    runs = np.arange(len(levels))
    splits = runs[LEAST_RUNS_AT_A_LEVEL : len(levels) - LEAST_RUNS_AT_A_LEVEL + 1]
    shapes = np.vstack([runs, runs >= splits[:, None]])
    weights = 1 / variances
    centred = shapes - (shapes @ weights / weights.sum())[:, None]
    t = centred @ (weights * levels) / np.sqrt(centred**2 @ weights)
    slope, *steps = special.stdtr(freedom, t).tolist()
    return float(min(1, slope / _SLOPE_SHARE, min(steps) * len(steps) / (1 - _SLOPE_SHARE)))


@dataclass(frozen=True)
class Fall:
    last_good: int
    first_bad: int
    gradual: bool


def locate_fall(levels: Floats, variance: float) -> Fall:
    """Fit a level, a straight fall and a lower level. It is one step unless a longer fall fits clearly better."""
    starts, ends = np.triu_indices(len(levels), 1)
    shapes = np.clip((np.arange(len(levels)) - starts[:, None]) / (ends - starts)[:, None], 0, 1)
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    explained = np.minimum(centred @ levels, 0) ** 2 / (centred**2).sum(axis=1) / variance
    is_step = ends - starts == 1
    best, best_step = int(explained.argmax()), float(explained[is_step].max())
    if explained[best] > best_step + _CLEARLY_BETTER_FIT:
        return Fall(int(starts[best]), int(ends[best]), gradual=True)
    likely = is_step & (explained >= best_step - _EQUALLY_GOOD_FIT)
    return Fall(int(starts[likely].min()), int(ends[likely].max()), gradual=False)


def steadiness(scores: Floats) -> Floats:
    """A weight for each case, larger the less it moves. Steady cases show best where a fall was."""
    variances = np.nan_to_num(column_means(np.diff(scores, axis=0) ** 2))
    typical = variances.mean()
    return np.asarray(typical / (variances + typical)) if typical else np.ones(len(variances))
