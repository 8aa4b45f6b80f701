"""The floor in force for one metric, laid over the baseline's cases."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from flipgate.floor import Floor
from flipgate.gate.floor_scores import spread_of, to_matrix
from flipgate.gate.pairing import ABSENT, find
from flipgate.gate.scale import Scale
from flipgate.report import Noise
from flipgate.results import Bools, Floats, Ints, Results, content_key
from flipgate.stats.noise import Spread, measure_spread
from flipgate.stats.samples import total

SIGMAS = 3


@dataclass(frozen=True)
class CaseNoise:
    """A case that the floor has not seen twice takes the mean of those that it has."""

    source: Literal["stored", "baseline-repeats"]
    attempts: Ints
    variances: Floats
    flip_rates: Floats
    churn: float
    drift: float
    odd_run: str | None = None
    """The baseline's run that stands out, which `flipgate floor` would have refused."""

    @property
    def known(self) -> Bools:
        return self.attempts >= 2

    def over(self, cases: Ints, in_baseline: Ints, in_candidate: Ints, *, churn_is_limit: bool) -> Noise:
        """The limit for these cases, with these numbers of attempts."""
        sigma = math.sqrt(self.drift * total(self.variances[cases] * (1 / in_baseline + 1 / in_candidate)))
        churn = total(self.flip_rates[cases])
        limit = churn if churn_is_limit else SIGMAS * sigma
        return Noise(source=self.source, churn=churn, drift=self.drift, sigma=sigma, limit=limit)


def noise_for(scale: Scale, baseline: Results, floor: Floor | None) -> CaseNoise | None:
    """The stored floor, or else the baseline's repeats. Never the candidate's: its breakage would raise its limit."""
    if floor and (stored := floor.metrics.get(scale.name)) and stored.cases:
        spread = spread_of(scale.orient(to_matrix(list(stored.cases.values()), floor.runs)), scale.tolerance)
        if spread.known.any():
            return _laid_over("stored", spread, _rows_in(list(stored.cases), baseline))
    if len(baseline.runs) > 1:
        values = scale.orient(baseline.metrics[scale.name].values)
        cases = len(baseline.ids)
        spread = measure_spread(baseline.case, baseline.run, values, cases, len(baseline.runs), scale.tolerance)
        if spread.known.any():
            odd_run = None if spread.odd_run is None else baseline.runs[spread.odd_run]
            return replace(_laid_over("baseline-repeats", spread, np.arange(cases)), odd_run=odd_run)
    return None


def _rows_in(names: list[str], baseline: Results) -> Ints:
    """A floor whose runs came in different orders names its cases by content, though one run alone does not."""
    rows = find(baseline.stable_ids, names)
    if baseline.content is None or (rows != ABSENT).any():
        return rows
    return find(list(map(content_key, baseline.content.tolist())), names)


def _laid_over(source: Literal["stored", "baseline-repeats"], spread: Spread, rows: Ints) -> CaseNoise:
    attempts = np.where(rows == ABSENT, 0, spread.attempts[rows])

    def or_mean(figures: Floats) -> Floats:
        return np.where(attempts >= 2, figures[rows], total(figures) / spread.known.sum())

    return CaseNoise(
        source, attempts, or_mean(spread.variances), or_mean(spread.flip_rates), spread.churn, spread.drift
    )
