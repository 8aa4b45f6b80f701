"""A report's figures in words, beyond those that findings use too."""

import datetime

from flipgate import phrases
from flipgate.report import Change, Metric


def level(value: float | None, metric: Metric) -> str:
    return "–" if value is None else phrases.level(value, metric.unit_range)


def levels(change: Change, metric: Metric) -> str:
    return f"{level(change.baseline, metric)} → {level(change.candidate, metric)}"


def signed(value: float | None, metric: Metric) -> str:
    """A change in a mean without its unit: `−8.8` for 8.8 points down."""
    if value is None:
        return "–"
    return ("−" if value < 0 else "+" if value > 0 else "") + size(value, metric)


def size(value: float, metric: Metric) -> str:
    return phrases.amount(value, metric.unit_range).removesuffix(" points")


def unit(metric: Metric) -> str:
    return " pts" if metric.unit_range else ""


def delta(change: Change, metric: Metric) -> str:
    return "–" if change.delta is None else signed(change.delta, metric) + unit(metric)


def interval(change: Change, metric: Metric) -> str:
    if change.interval is None:
        return "–"
    low, high = change.interval
    return f"{signed(low, metric)} to {signed(high, metric)}{unit(metric)}"


def noise(change: Change) -> float | None:
    """The floor's limit in score units, or None without a floor."""
    return change.floor.limit / change.paired if change.paired and change.floor.source != "none" else None


def score(value: float, metric: Metric) -> str:
    """One case's mean over its attempts."""
    if metric.kind == "graded":
        # A case may move by as little as 1e-4 of the range, which three figures would hide.
        return f"{value:,.5g}" if abs(value) < 1e4 else phrases.number(value)
    if metric.direction == "higher" and value in (0, 1):
        return "pass" if value else "fail"
    return f"{value:.0%}"


def age(then: datetime.datetime, now: datetime.datetime) -> str:
    hours = int((now.timestamp() - then.timestamp()) // 3600)
    if hours < 1:
        return "under an hour old"
    return f"{phrases.count(hours, 'hour') if hours < 48 else phrases.count(hours // 24, 'day')} old"
