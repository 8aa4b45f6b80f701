"""Which metrics are judged, and how each one's scores are read."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from flipgate import phrases
from flipgate.errors import ConfigError, InputError
from flipgate.policy import Policy
from flipgate.results import Direction, Floats, Results
from flipgate.stats.samples import all_binary

LARGEST_SCORE = 1e50
_DEFAULT_TOLERANCE = 1e-4
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Scale:
    """The gate works on oriented scores, on which higher is always better and a pass is 1."""

    name: str
    direction: Direction
    pass_at: float | None
    binary: bool
    unit_range: bool
    span: float
    """The furthest that a case can move, as far as is known. Never zero."""
    worst: float
    """Oriented."""
    tolerance: float
    min_effect: float
    votes: bool

    @property
    def sign(self) -> int:
        """-1 where the scores shown fall as the oriented ones rise."""
        return -1 if self.direction == "lower" and self.pass_at is None else 1

    @property
    def bottom(self) -> float:
        """Oriented. A graded score may fall below any that was seen, unless it is at the end of a 0–1 scale."""
        if self.unit_range:
            return min(self.shown(0.0), self.shown(1.0))
        return self.worst - self.span - 2 * (self.min_effect + self.tolerance)

    def orient(self, values: Floats) -> Floats:
        if self.pass_at is None:
            return self.shown(values)
        passed = values >= self.pass_at if self.direction == "higher" else values <= self.pass_at
        return np.where(np.isnan(values), np.nan, passed)

    @overload
    def shown(self, oriented: float) -> float: ...
    @overload
    def shown(self, oriented: Floats) -> Floats: ...
    def shown(self, oriented: Floats | float) -> Floats | float:
        """Back in the user's units."""
        return oriented if self.sign > 0 else int(self.binary) - oriented


def choose_metrics(arms: Sequence[Results], policy: Policy, named: Sequence[str]) -> dict[str, bool]:
    """The metrics to show, the headline first, and whether each is gated."""
    roles = {name: arm.metrics[name].role for arm in arms for name in arm.metrics}
    for name in named or policy.metrics:
        if name not in roles:
            nearest = difflib.get_close_matches(name, roles, n=1, cutoff=0.5)
            raise ConfigError(
                f"there is no metric {name!r} in {' or '.join(arm.source for arm in arms)}",
                fix=f"{f'Did you mean {nearest[0]!r}? ' if nearest else ''}They have: {phrases.some(list(roles), 20)}.",
            )
    if named:
        return dict.fromkeys(named, True)

    # Each arm has its own say, so that a candidate cannot take a metric out of the gate by adding a verdict.
    by_default = {name for arm in arms for name in _gated_by_default(arm)}
    gated = {
        name: policy.metrics[name].gate is not False if name in policy.metrics else name in by_default
        for name, role in roles.items()
        if role != "cost" or name in policy.metrics
    }
    if not any(gated.values()):
        raise ConfigError(
            "no metric is gated",
            fix=f"Name one with --metric, or in the config's `metrics`. There are: {phrases.some(list(roles), 20)}.",
        )
    return dict(sorted(gated.items(), key=lambda item: not item[1]))


def scale_of(name: str, arms: Sequence[Results], policy: Policy) -> Scale:
    """Every arm has the metric. Where they disagree on its direction, the first is right."""
    settings, first = policy.for_metric(name), arms[0].metrics[name]
    direction = settings.direction or first.direction
    by_arm = [values[~np.isnan(values)] for values in (arm.metrics[name].values for arm in arms)]
    values = np.concatenate(by_arm)
    binary = settings.pass_at is not None or all_binary(values)
    low, high = (0.0, 1.0) if binary else (float(values.min()), float(values.max()))
    size = max(-low, high)
    if not 1 / LARGEST_SCORE <= size <= LARGEST_SCORE:
        raise InputError(
            f"the largest score of {name!r} is {size:g}",
            fix=f"Rescale it to between {1 / LARGEST_SCORE:g} and {LARGEST_SCORE:g}, or gate another metric.",
            path=" or ".join(arm.source for arm in arms),
        )
    unit_range = binary or (low >= 0 and high <= 1 and first.role != "cost")
    # The narrower arm counts, so that one wild score cannot hide the moves of the rest.
    reach = 1.0 if binary else min(filter(None, map(_reach, by_arm)))
    tolerance = _DEFAULT_TOLERANCE * reach if settings.tolerance is None else settings.tolerance
    return Scale(
        name=name,
        direction=direction,
        pass_at=settings.pass_at,
        binary=binary,
        unit_range=unit_range,
        span=1.0 if unit_range else max(high - low, size / 1000) if high > low else size,
        worst=low if binary or direction == "higher" else -high,
        tolerance=tolerance + min(size, 1000 * reach) * _ROUNDING,
        min_effect=policy.min_effect if settings.min_effect is None else settings.min_effect,
        votes=policy.reduce == "majority",
    )


def _reach(values: Floats) -> float:
    """Their range. Where all are nearly equal that is itself rounding error, and a share of their size stands in."""
    return max(float(np.ptp(values)), float(np.abs(values).max()) / 1000) if len(values) else 0


def _gated_by_default(arm: Results) -> list[str]:
    verdicts = [name for name, scores in arm.metrics.items() if scores.role == "verdict"]
    return verdicts or [name for name, scores in arm.metrics.items() if scores.role == "score"]
