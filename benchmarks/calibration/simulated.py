"""Made-up evals whose truth is known."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

import flipgate
from benchmarks.calibration.gates import Matrices, Outcome, Trial, as_results, compare, put_to_gates, regressed
from flipgate import DriftError, Floor, Policy
from flipgate.policy import Claim
from flipgate.results import Floats

_STEADY_RATE = 0.85
_FLAKY_CHURN = 2 * (0.5 - (0.5**2 + 0.8**2 / 12))
"""The mean of 2q(1 − q), for q uniform between 0.1 and 0.9."""
_BROKEN_BY = {"continuous": 0.25, "five levels": 1.0}


@dataclass(frozen=True)
class World:
    """An eval and a change. Each trial draws its cases, its floor and its runs afresh."""

    cases: int = 500
    churn: float = 0.1
    scores: Literal["pass/fail", "continuous", "five levels"] = "pass/fail"
    repeats: tuple[int, int] = (1, 1)
    floor_runs: int = 5
    metrics: int = 1
    slices: int = 0
    cluster_size: int = 1
    """A cluster's cases are equally hard, share their luck, and break together."""
    cluster_by: bool = False
    """Declare clusters of ten, whether or not their cases really move together."""
    claim: Claim = "cases"
    errors: float = 0
    drift: float = 0
    """The standard deviation of a shift, shared by a whole run, in the log odds of the flaky cases."""
    drop: float = 0
    """In the first metric's mean, on traffic."""
    even: bool = False
    """The drop strikes attempts at random, instead of breaking particular cases."""
    in_one_slice: bool = False

    @property
    def rate(self) -> float:
        flaky = self.churn / _FLAKY_CHURN
        return flaky / 2 + (1 - flaky) * _STEADY_RATE


class Eval:
    """One draw of a world's cases."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        self.world, self.rng = world, rng
        self.levels = [self._levels() for _ in range(world.metrics)]
        self.frailty = self._uniform(1)
        case = np.arange(world.cases)
        self.slice = case % max(world.slices, 1)
        self.fields = {"topic": [f"t{n}" for n in self.slice.tolist()]} if world.slices else {}
        if world.cluster_by:
            self.fields["thread"] = [f"c{n}" for n in (case // 10).tolist()]

    def run(self, runs: int, drop: float = 0) -> Matrices:
        scores = [self._scores(levels, runs) for levels in self.levels]
        if drop:
            scores[0] = self._worsened(scores[0], drop)
        return [np.where(self.rng.random(each.shape) < self.world.errors, np.nan, each) for each in scores]

    def floor(self) -> Floor | None:
        """A floor that is refused is measured again, as its message asks, unless the world really drifts."""
        while self.world.floor_runs:
            dependent = bool(self.world.drift) or self.world.cluster_size > 1
            try:
                runs = as_results("floor", self.run(self.world.floor_runs))
                return flipgate.measure_floor(runs, config=Policy(), allow_drift=dependent)
            except DriftError:
                continue
        return None

    def trial(self, floor: Floor | None, drop: float) -> Trial:
        world = self.world
        return Trial(
            self.run(world.repeats[0]),
            self.run(world.repeats[1], drop),
            floor,
            rerun=lambda: (self.run(3), self.run(3, drop)),
            policy=Policy(
                claim=world.claim,
                slice_by=["topic"] if world.slices else [],
                cluster_by="thread" if world.cluster_by else None,
            ),
            fields=self.fields,
            span=4 if world.scores == "five levels" else 1,
        )

    def _uniform(self, columns: int) -> Floats:
        size, cases = self.world.cluster_size, self.world.cases
        return np.repeat(self.rng.random((-(-cases // size), columns)), size, axis=0)[:cases]

    def _levels(self) -> Floats:
        kind, level = self._uniform(1), self._uniform(1)
        if self.world.scores != "pass/fail":
            return level
        return np.where(kind < self.world.churn / _FLAKY_CHURN, 0.1 + 0.8 * level, level < _STEADY_RATE)

    def _scores(self, levels: Floats, runs: int) -> Floats:
        luck = self._uniform(runs)
        if self.world.scores == "continuous":
            return np.clip(0.5 + 0.25 * levels + 0.07 * special.ndtri(luck), 0, 1)
        if self.world.scores == "five levels":
            return np.clip(np.rint(2.5 + 2.5 * levels + 0.3 * special.ndtri(luck)), 2, 5)
        shift = self.rng.normal(0, self.world.drift, runs)
        return np.asarray(luck < special.expit(special.logit(levels) + shift), float)

    def _worsened(self, scores: Floats, drop: float) -> Floats:
        world = self.world
        if world.even and world.scores == "continuous":
            return np.maximum(scores - drop, 0)
        share = drop / _BROKEN_BY.get(world.scores, world.rate)
        if world.in_one_slice:
            hit = (self.frailty < share * world.slices) & (self.slice == 0)[:, None]
        else:
            hit = (self._uniform(scores.shape[1]) if world.even else self.frailty) < share
        return np.asarray(np.maximum(scores - hit * _BROKEN_BY.get(world.scores, 1), 0))


def gates(world: World, rng: np.random.Generator) -> Outcome:
    drawn = Eval(world, rng)
    return put_to_gates(drawn.trial(drawn.floor(), world.drop))


def at_detectable(world: World, rng: np.random.Generator) -> Outcome:
    """Read `detectable` off an unchanged build. Then make the system worse by that much, and run both arms again."""
    drawn = Eval(world, rng)
    floor = drawn.floor()
    drop = compare(drawn.trial(floor, 0)).metrics[0].detectable
    if drop is None:
        return {}
    # `detectable` is about these cases, so the drop is sized to their own rate, not the traffic's.
    scale = world.rate / float(drawn.levels[0].mean()) if world.scores == "pass/fail" else 1
    return {"detectable": drop, "flipgate": regressed(compare(drawn.trial(floor, drop * scale)))}


def covered(world: World, rng: np.random.Generator) -> Outcome:
    interval = compare(Eval(replace(world, floor_runs=0), rng).trial(None, world.drop)).metrics[0].interval
    assert interval is not None
    return {"covered": interval[0] <= -world.drop <= interval[1]}
