"""Two arms, lined up case by case and metric by metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flipgate.errors import ConfigError
from flipgate.floor import Floor
from flipgate.gate.case_noise import CaseNoise, noise_for
from flipgate.gate.groups import SliceCases, clusters_of, slices_of
from flipgate.gate.pairing import ABSENT, Pairing, pair_cases
from flipgate.gate.scale import Scale, choose_metrics, scale_of
from flipgate.policy import Policy
from flipgate.results import Bools, Ints, Results
from flipgate.stats.samples import Samples


@dataclass(frozen=True)
class ArmScores:
    """One arm's oriented scores on one metric, by baseline case."""

    scores: Samples
    unscored: Ints
    """Attempts, like `absent`."""
    absent: Ints
    """The rows that a case lacks, beside the arm's case that has most."""
    in_run_order: Samples | None = None
    """For votes."""

    @cached_property
    def present(self) -> Bools:
        return self.scores.scored | (self.unscored > 0)


@dataclass(frozen=True)
class PairedMetric:
    """One metric that both arms have."""

    scale: Scale
    gated: bool
    baseline: ArmScores
    candidate: ArmScores
    changed: Bools
    noise: CaseNoise | None

    @property
    def name(self) -> str:
        return self.scale.name

    @cached_property
    def paired(self) -> Bools:
        return self.baseline.scores.scored & self.candidate.scores.scored & ~self.changed

    @property
    def removed(self) -> Bools:
        """Gone from the candidate, or at least from this metric."""
        return self.baseline.present & ~self.candidate.present


@dataclass(frozen=True)
class Comparison:
    baseline: Results
    candidate: Results
    policy: Policy
    floor: Floor | None
    pairing: Pairing
    is_gated: dict[str, bool]
    """Every metric shown, in either arm, and whether it is gated."""
    metrics: list[PairedMetric]
    slices: list[SliceCases]
    cluster: Ints | None

    @property
    def gated(self) -> list[PairedMetric]:
        return [metric for metric in self.metrics if metric.gated]

    @property
    def about_traffic(self) -> bool:
        return self.policy.claim == "traffic" or self.cluster is not None

    def names(self, cases: Ints) -> list[str]:
        """A case goes by its id in the candidate, which is the one to look for, unless it is gone."""
        before, after = self.baseline.ids, self.candidate.ids
        if not self.pairing.by_content:
            return [before[case] for case in cases.tolist()]
        partners = self.pairing.partner[cases].tolist()
        return [before[i] if j == ABSENT else after[j] for i, j in zip(cases.tolist(), partners, strict=True)]

    def ids(self, chosen: Bools) -> list[str]:
        return sorted(self.names(np.flatnonzero(chosen)))


def line_up(
    baseline: Results, candidate: Results, policy: Policy, floor: Floor | None, named: Sequence[str]
) -> Comparison:
    require_equal_votes(baseline, candidate, policy)
    metrics = choose_metrics([baseline, candidate], policy, named)
    pairing = pair_cases(baseline, candidate)
    cases = len(baseline.ids)
    tracks = []
    for name, gated in metrics.items():
        if has_metric(baseline, name) and has_metric(candidate, name):
            scale = scale_of(name, [baseline, candidate], policy)
            before = arm_scores(baseline, scale, np.arange(cases), cases)
            after = arm_scores(candidate, scale, pairing.origin, cases)
            tracks.append(PairedMetric(scale, gated, before, after, pairing.changed, noise_for(scale, baseline, floor)))
    slices = slices_of(policy.slice_fields, baseline, candidate, pairing)
    cluster = clusters_of(policy.cluster_by, baseline, candidate, pairing) if policy.cluster_by else None
    return Comparison(baseline, candidate, policy, floor, pairing, metrics, tracks, slices, cluster)


def has_metric(results: Results, name: str) -> bool:
    return name in results.metrics and bool(results.metrics[name].applies.any())


def arm_scores(results: Results, scale: Scale, origin: Ints, cases: int) -> ArmScores:
    """`origin` gives the baseline case for each of the arm's cases, or ABSENT to leave it out."""
    scores = results.metrics[scale.name]
    case = origin[results.case]
    present, unscored = scores.applies & (case != ABSENT), np.isnan(scores.values)
    scored = present & ~unscored
    values, rows = scale.orient(scores.values[scored]), np.bincount(case[case != ABSENT], minlength=cases)
    samples = Samples.group(case[scored], values, cases)
    return ArmScores(
        samples,
        np.bincount(case[present & unscored], minlength=cases),
        (rows.max(initial=0) - rows) * samples.scored,
        Samples(values[np.lexsort((results.run[scored], case[scored]))], samples.counts) if scale.votes else None,
    )


def require_equal_votes(baseline: Results, candidate: Results, policy: Policy) -> None:
    """A vote over more runs passes more often, which would look like a change."""
    if policy.reduce == "majority" and len(baseline.runs) != len(candidate.runs):
        raise ConfigError(
            f"`reduce: majority` needs equally many runs in both arms, but {baseline.source} has "
            f"{len(baseline.runs)} and {candidate.source} has {len(candidate.runs)}",
            fix="Run both the same number of times, or remove `reduce` so that every attempt counts.",
        )
