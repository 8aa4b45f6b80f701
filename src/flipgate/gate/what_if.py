"""Would a regression appear if the results that are missing had been bad?"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from flipgate.gate.comparison import ArmScores, Comparison, PairedMetric
from flipgate.gate.evidence import Evidence, Tested, gather, weigh
from flipgate.results import Ints

Assumption = Callable[[PairedMetric], PairedMetric]
"""Returns the same metric if it has nothing to change."""


def hidden_regression(comparison: Comparison, tested: Sequence[Tested], *assumptions: Assumption) -> Evidence | None:
    """A regression that appears under the assumptions, and that the results as they are do not show."""
    shown = {_subject(each.evidence) for each in tested if each.regressed}
    gathered, suspects = [], []
    for metric in comparison.gated:
        assumed = metric
        for assume in assumptions:
            assumed = assume(assumed)
        if assumed is metric or (metric.name, None) in shown:
            gathered += [each.evidence for each in tested if each.evidence.metric is metric]
        else:
            fresh = gather(comparison, [assumed])
            gathered += fresh
            suspects += [each for each in fresh if each.large and _subject(each) not in shown]
    if not suspects:
        return None
    subjects = set(map(_subject, suspects))
    regressed = (each.evidence for each in weigh(gathered) if each.regressed)
    return next((evidence for evidence in regressed if _subject(evidence) in subjects), None)


def unscored_cases_fail(metric: PairedMetric) -> PairedMetric:
    """In both arms, a case with no scored attempt gets the worst score."""
    return _with_worst(metric, _of_unscored_cases(metric.baseline), _of_unscored_cases(metric.candidate))


def candidates_errors_fail(metric: PairedMetric) -> PairedMetric:
    """The candidate's unscored cases get the worst score, and the baseline's do not.

    Errors among a case's repeats get it in both arms. A system that errs as often as before is then not flagged,
    and one that errs where it would have failed is.
    """
    return _with_worst(metric, metric.baseline.unscored * metric.baseline.scores.scored, metric.candidate.unscored)


def absent_attempts_fail(metric: PairedMetric) -> PairedMetric:
    """In both arms, a case with fewer rows than others gets the worst score for the rest, as for its errors."""
    if not metric.candidate.absent.any():
        return metric
    sides = metric.baseline, metric.candidate
    return _with_worst(metric, *(side.absent + side.unscored * side.scores.scored for side in sides))


def removed_cases_fail(metric: PairedMetric) -> PairedMetric:
    """Removed cases get the worst score, and changed ones are paired as they are."""
    if metric.changed.any():
        metric = replace(metric, changed=np.zeros_like(metric.changed))
    if not metric.removed.any():
        return metric
    counts = metric.candidate.scores.counts
    usual = int(np.median(counts[counts > 0])) if counts.any() else 1
    return _with_worst(metric, np.zeros_like(counts), metric.removed * usual)


def _of_unscored_cases(side: ArmScores) -> Ints:
    return side.unscored * ~side.scores.scored


def _with_worst(metric: PairedMetric, in_baseline: Ints, in_candidate: Ints) -> PairedMetric:
    if not in_candidate.any():
        return metric

    def filled(side: ArmScores, copies: Ints) -> ArmScores:
        worst, ordered = metric.scale.worst, side.in_run_order
        return replace(
            side,
            scores=side.scores.with_lowest(worst, copies),
            unscored=np.maximum(side.unscored - copies, 0),
            in_run_order=None if ordered is None else ordered.with_lowest(worst, copies),
        )

    return replace(
        metric, baseline=filled(metric.baseline, in_baseline), candidate=filled(metric.candidate, in_candidate)
    )


def _subject(evidence: Evidence) -> tuple[str, tuple[str, str] | None]:
    group = evidence.slice
    return evidence.metric.name, (group.field, group.name) if group else None
