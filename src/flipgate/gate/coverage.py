"""Findings on what is missing, so that broken results never pass."""

import itertools
from collections.abc import Iterator, Sequence

from flipgate.gate import what_if
from flipgate.gate.census import Census, any_of
from flipgate.gate.comparison import Comparison, PairedMetric, has_metric
from flipgate.gate.evidence import Evidence, Tested
from flipgate.gate.wording import moves, subject
from flipgate.phrases import clip, count, some
from flipgate.policy import Code
from flipgate.report import Finding
from flipgate.results import Results, Scores

_ADDED_WARNS_OVER = 0.1


def coverage(comparison: Comparison, census: Census, tested: Sequence[Tested]) -> Iterator[Finding]:
    yield from gaps(comparison.baseline, "baseline")
    yield from gaps(comparison.candidate, "candidate")
    yield from _one_sided_metrics(comparison)
    yield from _mixed_scales(comparison)
    too_few = [finding for track in comparison.gated if (finding := _too_few(comparison, track))]
    hidden = what_if.hidden_regression(comparison, tested, what_if.unscored_cases_fail)
    yield from too_few
    if hidden and all(finding.metric != hidden.metric.name for finding in too_few):
        yield _hidden_by_errors(comparison, hidden)
    yield from _removed_and_changed(comparison, census, tested, errors_suffice=hidden is not None)
    yield from _unscored(comparison, tested, explained=bool(hidden or too_few))
    yield from _absent_attempts(comparison, tested)
    yield from _added(comparison, census)
    if comparison.pairing.by_content:
        message = "Cases were paired by their content, since their ids are only positions or were reused."
        yield Finding(code="paired-by-content", level="note", message=message)


def gaps(results: Results, arm: str) -> Iterator[Finding]:
    if results.gaps:
        message = f"The {arm} is only part of a run. {' '.join(results.gaps[:5])}"
        yield Finding(code="incomplete", level="block", message=message)


def _one_sided_metrics(comparison: Comparison) -> Iterator[Finding]:
    for name, gated in comparison.is_gated.items():
        before, after = has_metric(comparison.baseline, name), has_metric(comparison.candidate, name)
        if before and not after and gated:
            message = (
                f"The baseline has the gated metric {clip(name)} and the candidate does not. "
                f"The candidate has: {some(list(comparison.candidate.metrics))}."
            )
            yield Finding(code="metric-removed", level="block", metric=name, message=message)
        elif after and not before:
            message = f"Only the candidate has the metric {clip(name)}, so it was not compared."
            yield Finding(code="metric-added", level="note", metric=name, message=message)
    if not comparison.gated:
        yield Finding(code="incomplete", level="block", message="The arms share no gated metric.")


def _mixed_scales(comparison: Comparison) -> Iterator[Finding]:
    """Percentages against fractions would make any regression look like a vast gain."""
    for name in (track.scale.name for track in comparison.gated if track.scale.direction == "higher"):
        arms = {"baseline": comparison.baseline.metrics[name], "candidate": comparison.candidate.metrics[name]}
        for (small, fractions), (large, percentages) in itertools.permutations(arms.items()):
            if _fractions(fractions) and _percentages(percentages):
                message = (
                    f"On {clip(name)}, the {small}'s scores are between 0 and 1, and the {large}'s look like "
                    "percentages. Write both on one scale."
                )
                yield Finding(code="incomplete", level="block", metric=name, message=message)


def _fractions(scores: Scores) -> bool:
    """Scores that are all 1 may as well be the foot of another scale."""
    return not ((scores.values < 0) | (scores.values > 1)).any() and bool((scores.values < 1).any())


def _percentages(scores: Scores) -> bool:
    outside = ((scores.values < 0) | (scores.values > 100)).any()
    return scores.role != "cost" and not outside and bool(2 * (scores.values >= 10).sum() > (scores.values > 0).sum())


def _too_few(comparison: Comparison, track: PairedMetric) -> Finding | None:
    wanted, name = track.baseline.present, track.scale.name
    cases, needed = int(wanted.sum()), comparison.policy.min_paired
    for arm, side in (("baseline", track.baseline), ("candidate", track.candidate)):
        missing = wanted & ~side.scores.scored
        scored = cases - int(missing.sum())
        if scored < needed * cases - 1e-9:
            ids = comparison.ids(missing)
            message = (
                f"The {arm} scores {scored:,} of the baseline's {count(cases, 'case')} on {clip(name)}, and must "
                f"score {needed * 100:g}%. Without a score: {some(ids)}.{_id_hint(comparison)}"
            )
            return Finding(code="incomplete", level="block", metric=name, message=message, ids=ids)
    if not track.paired.any():
        message = f"No case has the same content and a score on {clip(name)} in both arms.{_id_hint(comparison)}"
        return Finding(code="incomplete", level="block", metric=name, message=message)
    return None


def _id_hint(comparison: Comparison) -> str:
    if (comparison.pairing.origin >= 0).any():
        return ""
    return (
        f" No id is in both arms: the candidate's are {some(sorted(comparison.candidate.ids), 3)}. "
        "If another field names the cases, set id_field."
    )


def _hidden_by_errors(comparison: Comparison, hidden: Evidence) -> Finding:
    name = hidden.metric.name
    track = next(track for track in comparison.gated if track.scale.name == name)
    ids = comparison.ids(track.candidate.present & ~track.candidate.scores.scored)
    message = (
        f"The candidate has no score for {count(len(ids), 'case')}: {some(ids)}. "
        f"If cases without a score had failed, {_would_regress(hidden)}"
    )
    return Finding(code="incomplete", level="block", metric=name, message=message, ids=ids)


def _removed_and_changed(
    comparison: Comparison, census: Census, tested: Sequence[Tested], *, errors_suffice: bool
) -> Iterator[Finding]:
    removed, changed = comparison.ids(census.removed), comparison.ids(census.changed)
    if not (removed or changed):
        return
    hidden = what_if.hidden_regression(comparison, tested, what_if.removed_cases_fail)
    if not (hidden or errors_suffice):
        # A regression may be split between the two ways of going missing.
        hidden = what_if.hidden_regression(comparison, tested, what_if.removed_cases_fail, what_if.unscored_cases_fail)

    def finding(code: Code, ids: list[str], what: str) -> Finding:
        message = f"{what}: {some(ids)}."
        if hidden is None:
            return Finding(code=code, level="warn", message=message, ids=ids)
        assumed = ["missing cases had failed"] * bool(removed) + ["changed cases were compared anyway"] * bool(changed)
        message += f" If {' and '.join(assumed)}, {_would_regress(hidden)}"
        return Finding(code=code, level="block", metric=hidden.metric.name, message=message, ids=ids)

    if removed:
        partly = "" if len(removed) == census.counts.removed else ", or one of their gated metrics"
        yield finding("cases-removed", removed, f"The candidate lacks {count(len(removed), 'case')}{partly}")
    if changed:
        what = f"The input or expected answer of {count(len(changed), 'case')} changed, so they were not compared"
        yield finding("cases-changed", changed, what)


def _unscored(comparison: Comparison, tested: Sequence[Tested], *, explained: bool) -> Iterator[Finding]:
    tracks = [track for track in comparison.metrics if track.baseline.unscored.any() or track.candidate.unscored.any()]
    if not tracks:
        return
    before = any_of(comparison, (track.baseline.unscored > 0 for track in tracks))
    after = any_of(comparison, (track.candidate.unscored > 0 for track in tracks))
    ids = comparison.ids(before | after)
    message = (
        f"An error or a missing score hit {count(int(after.sum()), 'case')} in the candidate and {before.sum():,} in "
        f"the baseline: {some(ids)}."
    )
    hidden = what_if.hidden_regression(comparison, tested, what_if.candidates_errors_fail)
    if hidden and not explained:
        message += f" If the candidate's had failed, {_would_regress(hidden)}"
    metric = (hidden.metric if hidden else tracks[0]).scale.name
    yield Finding(code="unscored", level="warn" if hidden else "note", metric=metric, message=message, ids=ids)


def _absent_attempts(comparison: Comparison, tested: Sequence[Tested]) -> Iterator[Finding]:
    """Repeats may vary by case on purpose, so this speaks up only where lost rows could hide a regression."""
    if hidden := what_if.hidden_regression(comparison, tested, what_if.absent_attempts_fail):
        absent = hidden.metric.candidate.absent
        ids = comparison.ids(absent > 0)
        message = (
            f"Some of the candidate's runs lack rows: {count(int(absent.sum()), 'attempt')} at {some(ids)}. "
            f"If they had failed, {_would_regress(hidden)}"
        )
        yield Finding(code="unscored", level="warn", metric=hidden.metric.name, message=message, ids=ids)


def _added(comparison: Comparison, census: Census) -> Iterator[Finding]:
    if added := census.added:
        many = len(added) > _ADDED_WARNS_OVER * len(comparison.candidate.ids) + 1e-9
        message = f"The baseline lacks {count(len(added), 'case')}, which went ungated: {some(added)}."
        yield Finding(code="cases-added", level="warn" if many else "note", message=message, ids=added)


def _would_regress(hidden: Evidence) -> str:
    return f"there would be a regression on {subject(hidden)}: {moves(hidden)}."
