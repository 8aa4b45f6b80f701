"""An axis of a chart. Positions on it are percentages of its length, so that charts fit any screen."""

import math
from collections.abc import Callable, Iterable

from msgspec import Struct

_MARGIN = 6
_MOST_TICKS = 6

Ticks = list[tuple[float, str]]
"""Positions and their labels."""


class Axis(Struct, frozen=True):
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> "Axis":
        finite = [value for value in values if math.isfinite(value)]
        low, high = min(finite, default=0), max(finite, default=0)
        if high - low > max(1e-9 * abs(high), 1e-300):
            return cls(low, high)
        return cls(low - (abs(low) or 1) / 100, high + (abs(high) or 1) / 100)

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(min(100.0, max(0.0, _MARGIN + (100 - 2 * _MARGIN) * share)), 2)

    def ticks(self, label: Callable[[float], str]) -> Ticks:
        """At multiples of 1, 2 or 5 times a power of ten."""
        span = self.high - self.low
        if not math.isfinite(span):
            return []
        power = 10.0 ** math.floor(math.log10(span / _MOST_TICKS))
        step = next(power * n for n in (1, 2, 5, 10, 20) if span / (power * n) < _MOST_TICKS)
        values = (n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1))
        return [(self.at(value), label(value)) for value in values]

    def levels(self, unit_range: bool) -> Ticks:
        """Ticks for a metric's means. A band of noise can reach past 100%, but no mean can."""
        if not unit_range:
            return self.ticks(lambda value: f"{value:,g}")
        ticks = self.ticks(lambda value: f"{value * 100:g}%" if -1e-9 < value < 1 + 1e-9 else "")
        return [(position, label) for position, label in ticks if label]
