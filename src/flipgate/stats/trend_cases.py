"""Which cases of a series of runs broke and stayed broken."""

import math

import numpy as np

from flipgate.results import Floats
from flipgate.stats.trend import LEAST_RUNS, LEAST_RUNS_AT_A_LEVEL, Fall

_CLEAN_BREAK_AT = 0.05
_CLEAN_GAP = 4
"""A clean break is this many times as large as the case's scatter on either side of it."""
_CHANCE_LISTINGS = 0.1
"""How many flaky cases may be expected in the list, beside those whose break looks clean."""


def lasting_breaks(scores: Floats, tolerance: float) -> dict[int, Fall]:
    """By column. `scores` has a row for each run, oldest first, in which NaN is no score and higher is better."""
    if len(scores) < LEAST_RUNS:
        return {}
    moving = np.flatnonzero(np.fmax.reduce(scores) - np.fmin.reduce(scores) > tolerance).tolist()
    falls = ((case, _break_in(scores[:, case], _CHANCE_LISTINGS / len(moving))) for case in moving)
    return {case: fall for case, fall in falls if fall}


def _break_in(scores: Floats, alpha: float) -> Fall | None:
    """A case's scores end with more low ones in a row than a shuffle of them would give."""
    runs = np.flatnonzero(~np.isnan(scores))
    values = scores[runs]
    low = values < (values.min() + values.max()) / 2
    start = int(np.flatnonzero(~low)[-1]) + 1
    before, after = values[:start], values[start:]
    if min(len(before), len(after)) < LEAST_RUNS_AT_A_LEVEL:
        return None
    chance = math.comb(int(low.sum()), len(after)) / math.comb(len(values), len(after))
    clean = before.mean() - after.mean() > _CLEAN_GAP * max(before.std(), after.std()) and not low[:start].any()
    if chance > (max(alpha, _CLEAN_BREAK_AT) if clean else alpha):
        return None
    return Fall(int(runs[start - 1]), int(runs[start]), gradual=False)
