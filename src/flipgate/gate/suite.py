"""An eval as `flipgate plan` sees it: its size, its level and its noise, measured or assumed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from flipgate.errors import ConfigError, InputError
from flipgate.floor import Floor
from flipgate.gate.floor_scores import spread_of, to_matrix
from flipgate.gate.scale import scale_of, step_of
from flipgate.phrases import clip, some
from flipgate.policy import Policy
from flipgate.results import Results, Scores
from flipgate.stats.samples import total


@dataclass(frozen=True)
class Suite:
    source: Literal["floor", "churn", "ceiling"]
    cases: int
    rate: float
    room: float
    """How far the mean can get worse."""
    variance: float
    """Of one attempt, averaged over the cases."""
    churn: float
    """As a share of the cases."""
    min_effect: float
    metric: str | None = None
    gated_metrics: int = 1
    drift: float = 1
    binary: bool = True
    unit_range: bool = True
    step: float = 1


def assumed_suite(cases: int, rate: float, churn: float | None, policy: Policy) -> Suite:
    """With no churn given, every case is a coin flip at the pass rate, which is as noisy as that rate allows."""
    if rate > 1:
        raise ConfigError(f"a pass rate of {rate:g} is over 1", fix="Give it as a fraction: 0.85 for 85%.")
    most = 2 * rate * (1 - rate)
    if churn is not None and churn > most + 1e-9:
        raise ConfigError(
            f"at a pass rate of {rate:g}, the churn can be at most {most:.3g}, not {churn:g}",
            fix="Give it as a share of the cases: 0.022 for 11 cases in 500.",
        )
    source: Literal["churn", "ceiling"] = "ceiling" if churn is None else "churn"
    churn = most if churn is None else churn
    return Suite(source, cases, rate, room=rate, variance=churn / 2, churn=churn, min_effect=policy.min_effect)


def measured_suite(floor: Floor, policy: Policy, metric: str | None) -> Suite:
    gated = [name for name, stored in floor.metrics.items() if stored.gated]
    name = metric or next(iter(gated or floor.metrics), "")
    if name not in floor.metrics:
        raise ConfigError(f"the floor has no metric {clip(name)!r}", fix=f"It has: {some(list(floor.metrics), 20)}.")
    stored = floor.metrics[name]
    raw = to_matrix(list(stored.cases.values()), floor.runs)
    raw = raw[(~np.isnan(raw)).sum(axis=1) >= 2]
    if not len(raw):
        raise InputError(f"the floor has no case scored twice on {clip(name)}", fix="Measure it again.")
    case, run = np.indices(raw.shape).reshape(2, -1)
    scores = Scores(raw.ravel(), ~np.isnan(raw.ravel()), stored.direction)
    scale = scale_of(name, [Results("the floor", "floor", (), case, run, {name: scores})], policy)
    oriented = scale.orient(raw)
    spread, mean = spread_of(oriented, scale.tolerance), float(np.nanmean(oriented, axis=1).mean())
    return Suite(
        "floor",
        len(raw),
        rate=scale.shown(mean),
        room=mean - scale.bottom,
        variance=total(spread.variances) / len(raw),
        churn=spread.churn / len(raw),
        min_effect=scale.min_effect,
        metric=name,
        gated_metrics=max(len(gated), 1),
        drift=spread.drift,
        binary=scale.binary,
        unit_range=scale.unit_range,
        step=step_of(scale, oriented[~np.isnan(oriented)]),
    )
