"""The recheck: which cases to run again, and what their fresh attempts say."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

import numpy as np

from flipgate import phrases
from flipgate.gate import what_if
from flipgate.gate.comparison import ArmScores, Comparison, arm_scores, has_metric, require_equal_votes
from flipgate.gate.evidence import Evidence, Tested, significant
from flipgate.gate.pairing import ABSENT, pair_cases
from flipgate.gate.scale import Scale
from flipgate.report import Finding, Recheck, Rechecked
from flipgate.results import Bools, Ints, Results
from flipgate.stats.permutation import holm
from flipgate.stats.samples import Samples

ADVISED_AT = 0.2
"""An unchanged system gets this far one time in five, so a recheck adds at most a fifth of alpha."""
MOST_MOVED = 1 / 3
REPEATS = 3
_LEAST_COVERED = 0.9


@dataclass(frozen=True)
class Advice:
    suspects: list[Evidence]
    listed: Bools


def advise(comparison: Comparison, tested: Sequence[Tested]) -> Advice | None:
    """For a comparison in which nothing blocks."""
    if comparison.about_traffic:
        return None
    suspects = [
        each.evidence
        for each in tested
        if each.evidence.metric.gated
        and not (each.evidence.slice or each.regressed)
        and significant(each.p_adjusted, ADVISED_AT)
        and each.evidence.worse + each.evidence.better <= MOST_MOVED * len(each.evidence.cases) + 1e-9
    ]
    listed = np.zeros(len(comparison.baseline.ids), bool)
    for evidence in suspects:
        listed[evidence.cases[evidence.differences != 0]] = True
    return Advice(suspects, listed) if listed.any() else None


def describe(comparison: Comparison, advice: Advice | None, *, applied: bool) -> Recheck:
    if advice is None:
        return Recheck()
    ids, selectors = comparison.candidate.ids, comparison.candidate.selectors
    cases = sorted(comparison.pairing.partner[advice.listed].tolist(), key=ids.__getitem__)
    return Recheck(
        advised=True,
        applied=applied,
        ids=[ids[case] for case in cases],
        repeats=REPEATS,
        calls=2 * REPEATS * len(cases),
        selectors=[{"case_id": ids[case], **(selectors[case] if selectors else {})} for case in cases],
    )


def apply(
    comparison: Comparison, advice: Advice, baseline: Results, candidate: Results
) -> tuple[dict[str, Rechecked], list[Finding]]:
    """Test the fresh attempts alone: the first ones chose these cases, so reusing them would bias the test.

    Returns the outcome by metric, and findings on the fresh runs. There are no outcomes if those cannot be used.
    """
    require_equal_votes(baseline, candidate, comparison.policy)
    cases = len(advice.listed)
    origins = [
        _origin(comparison.baseline, baseline, np.arange(cases), advice.listed),
        _origin(comparison.candidate, candidate, comparison.pairing.origin, advice.listed),
    ]
    problems = [
        *_staleness(comparison.baseline, baseline, origins[0]),
        *_staleness(comparison.candidate, candidate, origins[1]),
    ]
    fresh = []
    for first in advice.suspects:
        scale = first.metric.scale
        before, after = _side(baseline, scale, origins[0], cases), _side(candidate, scale, origins[1], cases)
        metric = replace(first.metric, baseline=before, candidate=after)
        wanted = advice.listed & first.metric.paired
        fresh.append(Evidence(comparison, metric, np.flatnonzero(wanted & metric.paired)))
        if len(fresh[-1].cases) < _LEAST_COVERED * wanted.sum() - 1e-9:
            problems.append(
                f"The recheck scores {len(fresh[-1].cases):,} of the {phrases.count(wanted.sum(), 'listed case')} on "
                f"{scale.name} in both arms, and needs {_LEAST_COVERED:.0%}. Run the rest too: "
                f"{phrases.some(comparison.ids(wanted & ~metric.paired))}."
                + (" Ids are only positions, so select each arm's cases by content." * comparison.pairing.by_content)
            )
    if problems:
        return {}, [Finding(code="incomplete", level="block", message=problem) for problem in problems]
    adjusted = holm([evidence.p_value for evidence in fresh])
    outcomes = {
        first.metric.name: _outcome(first, evidence, p_adjusted)
        for first, evidence, p_adjusted in zip(advice.suspects, fresh, adjusted, strict=True)
    }
    return outcomes, [*_errors(advice, fresh, outcomes), *_other_setups(comparison, baseline, candidate)]


def _errors(advice: Advice, fresh: Sequence[Evidence], outcomes: Mapping[str, Rechecked]) -> Iterator[Finding]:
    """As in the first comparison, what is missing warns if it could hide a regression."""
    for first, evidence in zip(advice.suspects, fresh, strict=True):
        metric, name = evidence.metric, evidence.metric.name
        lost = (metric.candidate.unscored + metric.candidate.absent + metric.baseline.unscored > 0) | metric.removed
        if not (ids := first.comparison.ids(lost)):
            continue
        # Absent attempts take in the errors beside them, so only one of these two may apply.
        errors = what_if.absent_attempts_fail if metric.candidate.absent.any() else what_if.candidates_errors_fail
        assumed = what_if.removed_cases_fail(what_if.unscored_cases_fail(errors(metric)))
        worst = Evidence(first.comparison, assumed, np.flatnonzero(assumed.paired & first.metric.paired))
        hides = outcomes[name].outcome != "confirmed" and _outcome(first, worst, worst.p_value).outcome == "confirmed"
        message = f"The recheck lacks scores for {phrases.count(len(ids), 'case')}: {phrases.some(ids)}."
        if hides:
            message += " If the candidate's had failed, it would have confirmed the drop. Run them again."
        yield Finding(code="unscored", level="warn" if hides else "note", metric=name, message=message, ids=ids)


def _other_setups(comparison: Comparison, baseline: Results, candidate: Results) -> Iterator[Finding]:
    for arm, first, fresh in (
        ("baseline", comparison.baseline, baseline),
        ("candidate", comparison.candidate, candidate),
    ):
        for key, values in fresh.setup.items():
            if first.setup.get(key) and (other := sorted(set(values) - set(first.setup[key]))):
                message = (
                    f"The {arm}'s {key} is {phrases.some(first.setup[key])}, but {phrases.some(other)} in its recheck. "
                    "Check that the two rechecks are not swapped."
                )
                yield Finding(code="setup-changed", level="warn", message=message)


def _origin(first: Results, fresh: Results, first_origin: Ints, listed: Bools) -> Ints:
    """The baseline case for each fresh one that is on the list and has the content that it had, or ABSENT."""
    pairing = pair_cases(first, fresh)
    origin = first_origin[pairing.origin]
    usable = (pairing.origin != ABSENT) & ~pairing.changed[pairing.origin] & (origin != ABSENT) & listed[origin]
    return np.where(usable, origin, ABSENT)


def _side(fresh: Results, scale: Scale, origin: Ints, cases: int) -> ArmScores:
    if has_metric(fresh, scale.name):
        return arm_scores(fresh, scale, origin, cases)
    nothing = np.zeros(cases, np.intp)
    return ArmScores(Samples(np.zeros(0), nothing), nothing, nothing)


def _staleness(first: Results, fresh: Results, origin: Ints) -> list[str]:
    problems = [f"The recheck in {fresh.source} is only part of a run. {gap}" for gap in fresh.gaps]
    if PurePath(first.source).is_relative_to(fresh.source):
        problems.append(f"The recheck in {fresh.source} holds the first run again. Name only the fresh runs.")
    if fresh.cached is not None and (cached := int(fresh.cached[origin[fresh.case] != ABSENT].sum())):
        problems.append(
            f"The recheck in {fresh.source} has {phrases.count(cached, 'cached answer')}, which cannot confirm or "
            "clear anything. Run it with the cache off."
        )
    return problems


def _outcome(first: Evidence, fresh: Evidence, p_adjusted: float) -> Rechecked:
    policy = first.comparison.policy
    large = first.matters(fresh.drop) and (first.floor.drift == 1 or first.clears(fresh.drop))
    outcome: Literal["confirmed", "cleared", "undecided"] = "undecided"
    if significant(p_adjusted, policy.alpha) and large:
        outcome = "confirmed"
    elif not significant(p_adjusted, max(policy.warn_alpha, policy.alpha)):
        outcome = "cleared"
    return Rechecked(
        paired=len(fresh.cases),
        worse=fresh.worse,
        better=fresh.better,
        drop=fresh.drop,
        p_value=fresh.p_value,
        p_adjusted=p_adjusted,
        outcome=outcome,
    )
