"""Whether a metric's latest runs are worse than its earliest, and where it fell."""

import math
from dataclasses import dataclass, replace

import numpy as np

from flipgate.gate.history_series import Series
from flipgate.policy import in_score_units
from flipgate.results import Floats
from flipgate.stats.trend import (
    LEAST_RUNS,
    LEAST_RUNS_AT_A_LEVEL,
    Fall,
    Scatter,
    column_means,
    fall_p,
    locate_fall,
    scatter_of,
    steadiness,
)

_LOPSIDED = 1.645
_LARGE_FALL = 0.015
_MANY_CASES = 5


@dataclass(frozen=True)
class Decline:
    """Levels are oriented, and the fall's runs are indexes into the history's."""

    earlier: float
    later: float
    p_value: float
    fall: Fall


def scatter_in(series: Series) -> Scatter:
    """Never less than the cases' own noise gives, which runs that happen to lie close would hide."""
    scatter = scatter_of(series.levels, series.far)
    return replace(scatter, variance=max(scatter.variance, series.case_noise**2))


def find_decline(series: Series, variance: Scatter, alpha: float) -> Decline | None:
    if len(series.runs) < LEAST_RUNS:
        return None
    # A run that has fewer of today's cases is less sure of its level.
    looseness = 1 / (series.attempts > 0).sum(axis=1)
    p_value = fall_p(series.levels, variance.variance * looseness / looseness.mean(), variance.freedom)
    if p_value > alpha:
        return None
    fall = _locate(series)
    before = slice(max(fall.last_good + 1, LEAST_RUNS_AT_A_LEVEL))
    after = slice(min(fall.first_bad, len(series.runs) - LEAST_RUNS_AT_A_LEVEL), None)
    earlier, later = float(series.levels[before].mean()), float(series.levels[after].mean())
    drops = column_means(series.scores[before]) - column_means(series.scores[after])
    if not (_spans_the_series(series.levels, earlier, later) and _matters(series, earlier, later, drops)):
        return None
    last_good, first_bad = series.runs[[fall.last_good, fall.first_bad]].tolist()
    return Decline(earlier, later, p_value, Fall(last_good, first_bad, fall.gradual))


def _locate(series: Series) -> Fall:
    weights = steadiness(series.scores)
    weighted = replace(series, scores=series.scores * (weights / weights.mean()))
    return locate_fall(weighted.levels, scatter_in(weighted).variance)


def _spans_the_series(levels: Floats, earlier: float, later: float) -> bool:
    """A fall that was since made good is no creep. Nor is one that only gave back a rise, or rests on the last run."""
    earliest, latest = levels[:LEAST_RUNS_AT_A_LEVEL], levels[-LEAST_RUNS_AT_A_LEVEL:]
    margin = (earlier - later) / 3
    return bool(earliest.mean() > later + margin and latest.mean() < earlier - margin and latest.max() < earlier)


def _matters(series: Series, earlier: float, later: float, drops: Floats) -> bool:
    """As for a pull request, a few cases broken and about as many mended are a trade and no loss."""
    scale, fall = series.scale, earlier - later
    drops = drops[np.abs(drops) > scale.tolerance]
    lopsided = drops.sum() > _LOPSIDED * math.sqrt((drops**2).sum())
    large = fall >= _LARGE_FALL * scale.span and drops.sum() >= _MANY_CASES * scale.span
    return bool(lopsided or large) and fall >= in_score_units(scale.effect, scale.shown(earlier))
