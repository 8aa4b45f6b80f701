"""`detectable`: what a comparison could have seen."""

import math

import numpy as np

from flipgate.gate.evidence import Evidence, families, significant
from flipgate.gate.scale import Scale
from flipgate.results import Floats, Ints
from flipgate.stats.interval import cluster_sums
from flipgate.stats.power import Design, detectable
from flipgate.stats.samples import Samples, beyond, total

_MOST_LEVELS = 21
_SURELY_ENOUGH_CASES = 1000


def detectable_drop(evidence: Evidence) -> float | None:
    """The smallest mean drop that blocks four times in five. None if not even the worst candidate would block."""
    cases, scale, comparison = len(evidence.cases), evidence.metric.scale, evidence.comparison
    if not cases:
        return None
    alpha = comparison.policy.alpha / families(comparison) / max(len(comparison.gated), 1)
    bottom = scale.bottom - (0 if scale.unit_range else 2 * evidence.floor.limit / cases)
    room = beyond(evidence.baseline.means - bottom, scale.tolerance)
    most = total(room)
    if not (evidence.clears(most) and evidence.matters(most)):
        return None
    if evidence.cluster is not None or np.count_nonzero(room) < _SURELY_ENOUGH_CASES:
        ruined = Samples(np.full(len(evidence.candidate.values), bottom), evidence.candidate.counts)
        if not significant(evidence.p_of(evidence.baseline, ruined), alpha):
            return None
    return max(detectable(_design(evidence, alpha, most), most) / cases, scale.tolerance)


def _design(evidence: Evidence, alpha: float, room: float) -> Design:
    scale, cases, floor = evidence.metric.scale, len(evidence.cases), evidence.floor
    before, after = _harmonic_mean(evidence.baseline.counts), _harmonic_mean(evidence.candidate.counts)
    # A floor describes attempts, so it says little about how votes vary.
    if evidence.metric.noise and evidence.comparison.policy.reduce == "mean":
        variance = floor.sigma**2 / floor.drift
    else:
        variance = total(evidence.differences**2)
    units, clump = None, 1.0
    if evidence.cluster is not None or (evidence.comparison.about_traffic and before * after > 1):
        sums, sizes = cluster_sums(evidence.differences, evidence.cluster)
        units = cases**2 / total(sizes**2)
        clump = _clump(evidence, sums, sizes, units)
    return Design(
        cases=cases,
        noise=clump * variance / (1 / before + 1 / after),
        alpha=alpha,
        baseline_repeats=before,
        candidate_repeats=after,
        drift=max(floor.drift / clump, 1),
        limit=max(floor.limit, scale.min_effect * cases * (1 - 1e-6)),
        step=clump * step_of(scale, evidence.baseline.values, evidence.candidate.values),
        passes=room / clump if scale.binary else math.inf,
        units=units,
    )


def _clump(evidence: Evidence, sums: Floats, sizes: Floats, units: float) -> float:
    """How many cases move as one: the clusters' design effect, where it is clearly over 1. A drop strikes alike."""
    mean = -evidence.drop / len(evidence.cases)
    apart = total((evidence.differences - mean) ** 2)
    if evidence.cluster is None or units <= 1 or not apart:
        return 1
    effect = total((sums - sizes * mean) ** 2) * units / (units - 1) / apart
    return effect if effect > 1 + 2 * math.sqrt(2 / (units - 1)) else 1


def _harmonic_mean(counts: Ints) -> float:
    return len(counts) / total(1 / counts)


def step_of(scale: Scale, *scores: Floats) -> float:
    """The distance between the levels of a scale such as 1 to 5, or 0 for a continuous score."""
    if scale.binary:
        return 1
    values, span = np.concatenate(scores), scale.span
    levels = np.unique((values / span).round(6)) * span
    if len(levels) == 1:
        return span
    if len(levels) > min(_MOST_LEVELS, len(values) / 3):
        return 0
    return float(np.median(np.diff(levels)))
