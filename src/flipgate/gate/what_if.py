"""Would a regression appear if the results that are missing had been bad?"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from flipgate.gate.comparison import Comparison, Side, Track
from flipgate.gate.evidence import Evidence, Tested, gather, weigh
from flipgate.results import Ints

Assumption = Callable[[Track], Track]
"""Returns the same track if it has nothing to change."""


def hidden_regression(comparison: Comparison, tested: Sequence[Tested], *assumptions: Assumption) -> Evidence | None:
    """A regression that appears under the assumptions, and that the results as they are do not show."""
    shown = {_subject(each.evidence) for each in tested if each.regressed}
    gathered, suspects = [], []
    for track in comparison.gated:
        assumed = track
        for assume in assumptions:
            assumed = assume(assumed)
        if assumed is track or (track.scale.name, None) in shown:
            gathered += [each.evidence for each in tested if each.evidence.track is track]
        else:
            fresh = gather(comparison, [assumed])
            gathered += fresh
            suspects += [each for each in fresh if each.large and _subject(each) not in shown]
    if not suspects:
        return None
    subjects = set(map(_subject, suspects))
    regressed = (each.evidence for each in weigh(gathered) if each.regressed)
    return next((evidence for evidence in regressed if _subject(evidence) in subjects), None)


def unscored_cases_fail(track: Track) -> Track:
    """In both arms, a case with no scored attempt gets the worst score."""
    return _with_worst(track, _of_unscored_cases(track.baseline), _of_unscored_cases(track.candidate))


def candidates_errors_fail(track: Track) -> Track:
    """The candidate's unscored cases get the worst score, and the baseline's do not.

    Errors among a case's repeats get it in both arms. A system that errs as often as before is then not flagged,
    and one that errs where it would have failed is.
    """
    return _with_worst(track, track.baseline.unscored * track.baseline.scores.scored, track.candidate.unscored)


def absent_attempts_fail(track: Track) -> Track:
    """In both arms, a case with fewer rows than others gets the worst score for the rest, as for its errors."""
    if not track.candidate.absent.any():
        return track
    sides = track.baseline, track.candidate
    return _with_worst(track, *(side.absent + side.unscored * side.scores.scored for side in sides))


def removed_cases_fail(track: Track) -> Track:
    """Removed cases get the worst score, and changed ones are paired as they are."""
    if track.changed.any():
        track = replace(track, changed=np.zeros_like(track.changed))
    if not track.removed.any():
        return track
    counts = track.candidate.scores.counts
    usual = int(np.median(counts[counts > 0])) if counts.any() else 1
    return _with_worst(track, np.zeros_like(counts), track.removed * usual)


def _of_unscored_cases(side: Side) -> Ints:
    return side.unscored * ~side.scores.scored


def _with_worst(track: Track, in_baseline: Ints, in_candidate: Ints) -> Track:
    if not in_candidate.any():
        return track

    def filled(side: Side, copies: Ints) -> Side:
        worst, ordered = track.scale.worst, side.in_run_order
        return replace(
            side,
            scores=side.scores.with_lowest(worst, copies),
            unscored=np.maximum(side.unscored - copies, 0),
            in_run_order=None if ordered is None else ordered.with_lowest(worst, copies),
        )

    return replace(track, baseline=filled(track.baseline, in_baseline), candidate=filled(track.candidate, in_candidate))


def _subject(evidence: Evidence) -> tuple[str, tuple[str, str] | None]:
    group = evidence.group
    return evidence.track.scale.name, (group.field, group.name) if group else None
