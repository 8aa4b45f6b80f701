"""Findings on the conditions of a comparison: its floor, its set-up and its caches."""

import datetime
from collections.abc import Iterator, Mapping, Sequence

from flipgate.floor import Floor
from flipgate.gate.comparison import Comparison
from flipgate.phrases import clip, count, some
from flipgate.report import Finding
from flipgate.results import flagged

_LEAST_KNOWN = 0.9
_SETTINGS = {"max_tokens": "answer budget"}

Setup = Mapping[str, Sequence[str]]


def conditions(comparison: Comparison, today: datetime.date) -> Iterator[Finding]:
    floor, metrics = comparison.floor, comparison.gated
    if floor and (reasons := list(_staleness(comparison, floor, today))):
        message = f"{' '.join(reasons)} It was still applied. Measure it again with `flipgate floor`."
        yield Finding(code="floor-stale", level="warn", message=message)
    if floor is None and any(metric.noise is None for metric in metrics):
        message = (
            "There is no noise floor, so the test alone decides, and whole runs that drift can cause a false block. "
            "Measure one from five runs with `flipgate floor`."
        )
        yield Finding(code="floor-missing", level="note", message=message)
    if quiet := [metric.name for metric in metrics if metric.noise and not metric.noise.churn]:
        message = (
            f"No case differed between the floor's runs on {some(quiet)}. Either the system is deterministic, or a "
            "response cache was replayed."
        )
        yield Finding(code="floor-zero", level="note", metric=quiet[0], message=message)
    if differences := _differences(comparison.baseline.setup, comparison.candidate.setup, "baseline", "candidate"):
        yield Finding(code="setup-changed", level="warn", message=" ".join(differences))
    yield from _cached(comparison)


def _cached(comparison: Comparison) -> Iterator[Finding]:
    attempts = {
        "the baseline": flagged(comparison.baseline.cached),
        "the candidate": flagged(comparison.candidate.cached),
        "the floor": comparison.floor.cached if comparison.floor else 0,
    }
    if places := [f"{cached:,} in {where}" for where, cached in attempts.items() if cached]:
        message = f"Answers were replayed from a cache, so they are not fresh attempts: {', '.join(places)}."
        if any(flagged(arm.cached) and len(arm.runs) > 1 for arm in (comparison.baseline, comparison.candidate)):
            message += " Repeats that replay one answer count it several times, which can cause a false block."
        yield Finding(code="cached", level="note", message=message)


def _staleness(comparison: Comparison, floor: Floor, today: datetime.date) -> Iterator[str]:
    age, allowed = (today - floor.created).days, comparison.policy.floor_max_age_days
    if age > allowed:
        yield f"The floor is {count(age, 'day')} old, and floor_max_age_days is {allowed}."
    setup = {**{key: [value] for key, value in floor.tags.items()}, **floor.setup}
    yield from _differences(setup, comparison.baseline.setup, "floor", "baseline")
    shares = []
    for metric in comparison.gated:
        if metric.noise is None or metric.noise.source != "stored":
            yield f"The floor has nothing on {clip(metric.name)}."
        elif metric.scale.unit_range and metric.noise.variances.max() > 1:
            yield f"The floor's scores on {clip(metric.name)} are on a larger scale than these."
        else:
            shares.append(
                (int((metric.noise.known & metric.baseline.present).sum()), int(metric.baseline.present.sum()))
            )
    known, cases = min(shares, key=lambda share: share[0] / share[1], default=(0, 0))
    if known < _LEAST_KNOWN * cases - 1e-9:
        yield f"The floor knows {known:,} of the baseline's {count(cases, 'case')}."


def _differences(first: Setup, second: Setup, first_name: str, second_name: str) -> list[str]:
    """A setting that only one of them names is not known to differ."""
    return [
        f"The {_SETTINGS.get(key, key)} is {some(first[key])} in the {first_name} and {some(second[key])} in the "
        f"{second_name}."
        for key in sorted(first.keys() & second.keys())
        if first[key] and second[key] and set(first[key]) != set(second[key])
    ]
