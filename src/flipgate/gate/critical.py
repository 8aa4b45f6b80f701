"""Cases that must keep passing, whatever the statistics say."""

import fnmatch
import re
from collections.abc import Iterator

import numpy as np

from flipgate.gate.census import Census, any_of
from flipgate.gate.comparison import Comparison
from flipgate.phrases import clip, count, some
from flipgate.report import Finding
from flipgate.results import Bools


def critical(comparison: Comparison, census: Census) -> Iterator[Finding]:
    patterns = comparison.policy.critical_patterns
    if not patterns:
        return
    matches = {pattern: _matching(comparison, pattern) for pattern in patterns}
    chosen = any_of(comparison, matches.values())
    tracks = [track for track in comparison.gated if track.scale.binary]
    for track in tracks:
        after = track.candidate.scores
        passed = chosen & (track.baseline.scores.means > 0.5)
        if ids := comparison.ids(passed & after.scored & (after.means < 0.5)):
            name = track.scale.name
            message = f"{count(len(ids), 'critical case')} passed {clip(name)} in the baseline and failed: {some(ids)}."
            yield Finding(code="critical-failed", level="block", metric=name, message=message, ids=ids)

    # One case is too few for the statistics to miss, so a critical one could otherwise hide by going missing.
    passing = [(track, chosen & (track.baseline.scores.means > 0.5)) for track in tracks]
    unseen = any_of(comparison, (passed & ~track.candidate.scores.scored for track, passed in passing))
    if ids := comparison.ids(unseen & ~census.removed):
        message = f"The candidate has no score for {count(len(ids), 'critical case')}: {some(ids)}."
        yield Finding(code="incomplete", level="block", message=message, ids=ids)
    if ids := comparison.ids(unseen & census.removed):
        message = f"The candidate lacks {count(len(ids), 'critical case')}: {some(ids)}."
        yield Finding(code="cases-removed", level="block", message=message, ids=ids)

    if not tracks:
        message = "`critical` has no effect, since no gated metric is pass/fail. Give one a `pass_at`."
        yield Finding(code="critical-unmatched", level="note", message=message)
    elif unmatched := [pattern for pattern, cases in matches.items() if not cases.any()]:
        message = f"No case of the baseline matches these entries of `critical`: {some(unmatched)}."
        yield Finding(code="critical-unmatched", level="note", message=message)


def _matching(comparison: Comparison, pattern: str) -> Bools:
    """Brackets stand for themselves, as in pytest's `test_refund[eur]`."""
    matches = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
    return np.array([matches(name) is not None for name in comparison.baseline.ids], bool)
