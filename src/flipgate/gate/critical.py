"""Cases that must keep passing, whatever the statistics say."""

import fnmatch
import re
from collections.abc import Iterator

import numpy as np

from flipgate.gate.census import Census, any_of
from flipgate.gate.comparison import ArmScores, Comparison
from flipgate.phrases import clip, count, some
from flipgate.report import Finding
from flipgate.results import Bools


def critical(comparison: Comparison, census: Census) -> Iterator[Finding]:
    patterns = comparison.policy.critical_patterns
    if not patterns:
        return
    matches = {pattern: _matching(comparison, pattern) for pattern in patterns}
    chosen = any_of(comparison, matches.values())
    # On a 0–1 scale with partial credit, the top is still a pass and the bottom a failure.
    metrics = [metric for metric in comparison.gated if metric.scale.unit_range]
    passing = [(metric, chosen & _mostly(metric.baseline, metric.scale.bottom + 1)) for metric in metrics]
    for metric, passed in passing:
        if ids := comparison.ids(passed & _mostly(metric.candidate, metric.scale.bottom)):
            name = metric.name
            message = f"{count(len(ids), 'critical case')} passed {clip(name)} in the baseline and failed: {some(ids)}."
            yield Finding(code="critical-failed", level="block", metric=name, message=message, ids=ids)

    # One case is too few for the statistics to miss, so a critical one could otherwise hide by going missing.
    unseen = any_of(comparison, (passed & ~metric.candidate.scores.scored for metric, passed in passing))
    if ids := comparison.ids(unseen & ~census.removed):
        message = f"The candidate has no score for {count(len(ids), 'critical case')}: {some(ids)}."
        yield Finding(code="incomplete", level="block", message=message, ids=ids)
    if ids := comparison.ids(unseen & census.removed):
        message = f"The candidate lacks {count(len(ids), 'critical case')}: {some(ids)}."
        yield Finding(code="cases-removed", level="block", message=message, ids=ids)

    if not any(metric.scale.binary for metric in metrics):
        message = "No gated metric is pass/fail, so `critical` sees only a fall from 1 to 0. Give one a `pass_at`."
        yield Finding(code="critical-unmatched", level="note", message=message)
    elif unmatched := [pattern for pattern, cases in matches.items() if not cases.any()]:
        message = f"No case of the baseline matches these entries of `critical`: {some(unmatched)}."
        yield Finding(code="critical-unmatched", level="note", message=message)


def _mostly(side: ArmScores, score: float) -> Bools:
    return np.asarray(side.scores.scored & (side.scores.medians == score))


def _matching(comparison: Comparison, pattern: str) -> Bools:
    """Brackets stand for themselves, as in pytest's `test_refund[eur]`."""
    matches = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
    return np.array([matches(name) is not None for name in comparison.baseline.ids], bool)
