"""Where the HTML report's marks go. Positions are percentages of a chart's width, so that charts fit any screen."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from flipgate.phrases import p_value
from flipgate.render import details, figures, tables
from flipgate.render.blocks import Span, Text, say
from flipgate.report import Change, Metric, RunRates, Runs, Slice

_MARGIN = 6
_MOST_TICKS = 6
_DOT_WIDTH = 2.5
_DOT_LANES = (50, 28, 72)


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> "Scale":
        finite = [value for value in values if math.isfinite(value)]
        low, high = min(finite, default=0), max(finite, default=0)
        if high - low > max(1e-9 * abs(high), 1e-300):
            return cls(low, high)
        return cls(low - (abs(low) or 1) / 100, high + (abs(high) or 1) / 100)

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(min(100.0, max(0.0, _MARGIN + (100 - 2 * _MARGIN) * share)), 2)

    def ticks(self, label: Callable[[float], str]) -> list[tuple[float, str]]:
        """At multiples of 1, 2 or 5 times a power of ten."""
        span = self.high - self.low
        if not math.isfinite(span):
            return []
        power = 10.0 ** math.floor(math.log10(span / _MOST_TICKS))
        step = next(power * n for n in (1, 2, 5, 10, 20) if span / (power * n) < _MOST_TICKS)
        values = (n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1))
        return [(self.at(value), label(value)) for value in values]


@dataclass(frozen=True)
class Effect:
    """One row: a change and its interval over the band of noise."""

    label: Text
    counts: str
    delta: str
    range: str
    p: str
    outcome: Span
    description: str
    dot: float | None
    interval: tuple[float, float] | None
    band: tuple[float, float] | None


@dataclass(frozen=True)
class Dots:
    """One arm: a dot for each run."""

    arm: str
    summary: str
    mean: float
    dots: list[tuple[float, int, str]]
    """Across, down, and the run's rate in words."""


@dataclass(frozen=True)
class Chart:
    metric: Metric
    title: Text
    zero: float
    ticks: list[tuple[float, str]]
    effects: list[Effect]
    run_ticks: list[tuple[float, str]]
    runs: list[Dots]
    standard_error: str


def chart(metric: Metric, found: tables.Outcomes, most: int) -> Chart:
    """With at most `most` slices, and as many runs of each arm."""
    rows = [(say("All cases"), metric, metric), *details.slice_rows(metric, found, most)]
    # The interval of a slice with a handful of cases would squash the rest, so it may run off the edge.
    sized = [change for _, _, change in rows if not isinstance(change, Slice) or change.tested]
    scale = Scale.around([0, *(change.delta or 0 for _, _, change in rows), *(x for c in sized for x in _reach(c))])
    factor = 100 if metric.unit_range else 1
    run_ticks, runs = _runs(metric, metric.runs, most) if metric.runs else ([], [])
    return Chart(
        metric=metric,
        title=tables.metric_label(metric),
        zero=scale.at(0),
        ticks=scale.ticks(lambda value: f"{value * factor:+,g}".replace("-", "−", value < 0) if value else "0"),
        effects=[_effect(label, metric, change, scale, found) for label, _, change in rows],
        run_ticks=run_ticks,
        runs=runs,
        standard_error=tables.standard_error(metric),
    )


def _reach(change: Change) -> Sequence[float]:
    noise = figures.noise(change) or 0
    return (-noise, noise, *(change.interval or ()))


def _effect(label: Text, metric: Metric, change: Change, scale: Scale, found: tables.Outcomes) -> Effect:
    noise = figures.noise(change)
    delta, interval = figures.delta(change, metric), figures.interval(change, metric)
    band = "no noise floor" if noise is None else f"noise ±{figures.size(noise, metric)}{figures.unit(metric)}"
    return Effect(
        label=label,
        counts=f"{change.worse:,} worse, {change.better:,} better of {change.paired:,}",
        delta=delta,
        range=figures.levels(change, metric),
        p=_p(metric, change),
        outcome=tables.outcome(found, metric, change),
        description=f"Change {delta}, 95% interval {interval}, {band}",
        dot=None if change.delta is None else scale.at(change.delta),
        interval=(scale.at(change.interval[0]), scale.at(change.interval[1])) if change.interval else None,
        band=(scale.at(-noise), scale.at(noise)) if noise else None,
    )


def _p(metric: Metric, change: Change) -> str:
    if change is metric and metric.recheck:
        return f"recheck p {p_value(metric.recheck.p_adjusted)}"
    return f"adj. p {p}" if (p := tables.regression_p(metric, change)) else ""


def _runs(metric: Metric, runs: Runs, most: int) -> tuple[list[tuple[float, str]], list[Dots]]:
    scale = Scale.around([*runs.baseline.rates, *runs.candidate.rates])
    ticks = scale.ticks(lambda value: f"{value * 100:g}%" if metric.unit_range else f"{value:,g}")
    arms = {"Baseline": runs.baseline, "Candidate": runs.candidate}
    return ticks, [_dots(name, arm, metric, scale, most) for name, arm in arms.items()]


def _dots(name: str, arm: RunRates, metric: Metric, scale: Scale, most: int) -> Dots:
    dots: list[tuple[float, int, str]] = []
    lane = 0
    for rate in sorted(filter(math.isfinite, arm.rates[:most])):
        # Runs with nearly the same rate take turns in three lanes, so that none hides another.
        lane = lane + 1 if dots and scale.at(rate) - dots[-1][0] < _DOT_WIDTH else 0
        dots.append((scale.at(rate), _DOT_LANES[lane % len(_DOT_LANES)], figures.level(rate, metric)))
    sd = "" if arm.sd is None else f", sd {figures.size(arm.sd, metric)}{figures.unit(metric)}"
    return Dots(name, f"mean {figures.level(arm.mean, metric)}{sd}", scale.at(arm.mean), dots)
