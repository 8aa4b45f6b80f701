"""The statistical rule: each metric's and slice's drop, its p-value, and the limit that it must clear."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flipgate.gate.comparison import ArmScores, Comparison, PairedMetric
from flipgate.gate.groups import SliceCases
from flipgate.report import Noise
from flipgate.results import Floats, Ints
from flipgate.stats.interval import cluster_sums
from flipgate.stats.permutation import holm, permutation_p, sign_flip_p, smallest_p
from flipgate.stats.samples import Samples, beyond, total

_SLACK = 1e-9
"""So that rounding does not decide a figure that is exactly on a line."""


@dataclass(frozen=True)
class Evidence:
    """One metric, over its paired cases or those of one slice. Figures are worked out when they are asked for."""

    comparison: Comparison
    metric: PairedMetric
    cases: Ints
    slice: SliceCases | None = None

    @property
    def track(self) -> PairedMetric:
        return self.metric

    @cached_property
    def baseline(self) -> Samples:
        return self._reduced(self.metric.baseline)

    @cached_property
    def candidate(self) -> Samples:
        return self._reduced(self.metric.candidate)

    @cached_property
    def differences(self) -> Floats:
        """Negative is worse."""
        return beyond(self.candidate.means - self.baseline.means, self.metric.scale.tolerance)

    @property
    def worse(self) -> int:
        return int((self.differences < 0).sum())

    @property
    def better(self) -> int:
        return int((self.differences > 0).sum())

    @cached_property
    def drop(self) -> float:
        return total(-self.differences)

    @property
    def cluster(self) -> Ints | None:
        return None if self.comparison.cluster is None else self.comparison.cluster[self.cases]

    @cached_property
    def p_value(self) -> float:
        return self.p_of(self.baseline, self.candidate)

    def p_of(self, before: Samples, after: Samples) -> float:
        """The p-value, had the cases gone from `before` to `after`."""
        tolerance = self.metric.scale.tolerance
        p_value = permutation_p(before, after, tolerance)
        if not self.comparison.about_traffic:
            return p_value
        drops, _ = cluster_sums(beyond(before.means - after.means, tolerance), self.cluster)
        return max(p_value, sign_flip_p(beyond(drops, self.metric.scale.span * _SLACK)))

    @cached_property
    def floor(self) -> Noise:
        metric = self.metric
        if metric.noise is None:
            return Noise()
        return metric.noise.over(
            self.cases,
            metric.baseline.scores.counts[self.cases],
            metric.candidate.scores.counts[self.cases],
            churn_is_limit=self.comparison.policy.floor_rule == "churn" and metric.scale.binary,
        )

    @cached_property
    def testable(self) -> bool:
        """Whether a slice is big enough ever to reach its half of alpha."""
        least = smallest_p(self.baseline.counts, self.candidate.counts)
        if self.comparison.about_traffic:
            least = max(least, 0.5 ** len(cluster_sums(self.differences, self.cluster)[0]))
        return significant(2 * least, self.comparison.policy.alpha)

    def clears(self, drop: float, share_of_limit: float = 1) -> bool:
        return drop > self.floor.limit * share_of_limit * (1 + _SLACK) + self.metric.scale.span * _SLACK

    def matters(self, drop: float) -> bool:
        return drop >= self.metric.scale.min_effect * len(self.cases) * (1 - _SLACK)

    @property
    def large(self) -> bool:
        """Whether the drop would block, if it were significant."""
        return self.clears(self.drop) and self.matters(self.drop)

    def _reduced(self, side: ArmScores) -> Samples:
        if side.in_run_order is None:
            return side.scores.take(self.cases)
        # A vote over fewer attempts passes less often, so one arm's error costs the other its last attempt.
        before, after = (each.scores.counts[self.cases] for each in (self.metric.baseline, self.metric.candidate))
        samples = side.in_run_order.take(self.cases).first(np.minimum(before, after))
        # The median of a tied vote is a half, and a tie fails.
        return Samples.single(np.floor(samples.medians) if self.metric.scale.binary else samples.medians)


@dataclass(frozen=True)
class Tested:
    evidence: Evidence
    p_adjusted: float

    @property
    def regressed(self) -> bool:
        evidence = self.evidence
        return (
            evidence.metric.gated and significant(self.p_adjusted, evidence.comparison.policy.alpha) and evidence.large
        )


def significant(p_value: float, alpha: float) -> bool:
    return p_value <= alpha * (1 + _SLACK)


def gather(comparison: Comparison, metrics: Sequence[PairedMetric]) -> list[Evidence]:
    """Each metric, followed by its slices if it is gated."""
    gathered = []
    for metric in metrics:
        gathered.append(Evidence(comparison, metric, np.flatnonzero(metric.paired)))
        for group in comparison.slices if metric.gated else ():
            if len(cases := group.cases[metric.paired[group.cases]]):
                gathered.append(Evidence(comparison, metric, cases, group))
    return gathered


def weigh(gathered: Sequence[Evidence]) -> list[Tested]:
    """Holm's adjustment within the gated metrics, and within their slices. Where there are both, each gets half."""
    metrics = [index for index, each in enumerate(gathered) if each.metric.gated and not each.slice]
    slices = [index for index, each in enumerate(gathered) if each.slice and each.testable]
    adjusted = [1.0 if each.slice else each.p_value for each in gathered]
    for family in (metrics, slices):
        p_values = adjust(gathered[0].comparison, [gathered[index].p_value for index in family]) if family else []
        for index, p_adjusted in zip(family, p_values, strict=True):
            adjusted[index] = p_adjusted
    return [Tested(each, p_adjusted) for each, p_adjusted in zip(gathered, adjusted, strict=True)]


def adjust(comparison: Comparison, p_values: list[float]) -> list[float]:
    return [min(1.0, p_adjusted * families(comparison)) for p_adjusted in holm(p_values)]


def families(comparison: Comparison) -> int:
    return 2 if comparison.slices else 1
