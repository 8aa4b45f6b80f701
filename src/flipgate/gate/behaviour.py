"""Signs that the candidate behaves differently, though its mean may not have moved."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from flipgate.gate.case_noise import CaseNoise
from flipgate.gate.comparison import Comparison
from flipgate.gate.evidence import Evidence, Tested, significant
from flipgate.gate.pairing import ABSENT
from flipgate.gate.wording import moves
from flipgate.phrases import clip, count, number
from flipgate.report import Finding
from flipgate.results import Ints, Results
from flipgate.stats.noise import Expected, noisier_p, shift_p
from flipgate.stats.permutation import holm, permutation_p
from flipgate.stats.samples import Samples

ALPHA = 0.01
"""For all of these tests together."""

Test = tuple[float, Finding]
"""A p-value, and the finding if it is significant."""


def behaviour(comparison: Comparison, tested: Sequence[Tested], improved: Collection[str | None]) -> list[Finding]:
    tests = list(_truncation(comparison))
    for evidence in (each.evidence for each in tested if each.evidence.metric.gated and not each.evidence.slice):
        tests += [*_shift(evidence, improved=evidence.metric.name in improved), *_noisier(evidence)]
    adjusted = holm([p_value for p_value, _ in tests])
    return [finding for (_, finding), p_value in zip(tests, adjusted, strict=True) if significant(p_value, ALPHA)]


def _shift(evidence: Evidence, *, improved: bool) -> Iterator[Test]:
    metric, noise, name = evidence.metric, evidence.metric.noise, evidence.metric.name
    if noise is None:
        return
    cases = evidence.cases[noise.known[evidence.cases]]
    before, after = metric.baseline.scores.take(cases), metric.candidate.scores.take(cases)
    p_value = shift_p(before, after, _expected(evidence, noise, cases))
    message = (
        f"On {clip(name)}, {moves(evidence)}. The arms disagree more than the floor explains: between two identical "
        f"runs, {number(evidence.floor.churn or 0)} of these cases differ."
    )
    yield p_value, Finding(code="behaviour-shift", level="note" if improved else "warn", metric=name, message=message)


def _noisier(evidence: Evidence) -> Iterator[Test]:
    metric, noise, name = evidence.metric, evidence.metric.noise, evidence.metric.name
    if noise is None:
        return
    cases = np.flatnonzero(metric.paired & noise.known & (metric.candidate.scores.counts > 1))
    if not len(cases):
        return
    after = metric.candidate.scores.take(cases)
    p_value = noisier_p(after, _expected(evidence, noise, cases))
    varying = int((after.highest - after.lowest > metric.scale.tolerance).sum())
    message = (
        f"On {clip(name)}, the candidate's own repeats disagree more than the floor's runs did. They differ on "
        f"{count(varying, 'case')}. Check its temperature, its seed and its judge."
    )
    yield p_value, Finding(code="noisier", level="warn", metric=name, message=message)


def _expected(evidence: Evidence, noise: CaseNoise, cases: Ints) -> Expected:
    cluster, tolerance = evidence.comparison.cluster, evidence.metric.scale.tolerance
    return Expected(
        noise.variances[cases], noise.attempts[cases], tolerance, None if cluster is None else cluster[cases]
    )


def _truncation(comparison: Comparison) -> Iterator[Test]:
    baseline, candidate, cases = comparison.baseline, comparison.candidate, len(comparison.baseline.ids)
    if candidate.truncated is None or not candidate.truncated.any():
        return
    before, after = _finished(baseline, np.arange(cases), cases), _finished(candidate, comparison.pairing.origin, cases)
    shared = np.flatnonzero(before.scored & after.scored)
    before, after = before.take(shared), after.take(shared)
    message = (
        f"{_cut(after)} of the candidate's answers hit the length limit, against {_cut(before)} of the baseline's. "
        "Raise the answer budget, or find out why answers grew."
    )
    yield permutation_p(before, after), Finding(code="truncation", level="warn", message=message)


def _finished(results: Results, origin: Ints, cases: int) -> Samples:
    """1 for each attempt that did not hit the limit. Files often mark only those that did."""
    case = origin[results.case]
    finished = np.ones(len(case)) if results.truncated is None else 1.0 - results.truncated
    return Samples.group(case[case != ABSENT], finished[case != ABSENT], cases)


def _cut(finished: Samples) -> str:
    return f"{np.count_nonzero(finished.values == 0):,} in {len(finished.values):,}"
