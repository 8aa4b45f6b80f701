"""Results, floor, policy and context in; the report out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import UNSET

from flipgate.context import Context
from flipgate.floor import Floor
from flipgate.gate import changes, recheck
from flipgate.gate.behaviour import behaviour
from flipgate.gate.census import take_census
from flipgate.gate.comparison import Comparison, line_up
from flipgate.gate.conditions import conditions
from flipgate.gate.coverage import coverage, gaps
from flipgate.gate.critical import critical
from flipgate.gate.describe import describe_arm, describe_metric
from flipgate.gate.evidence import Tested, gather, weigh
from flipgate.gate.moved import answers_of
from flipgate.gate.scale import choose_metrics
from flipgate.gate.sensitivity import detectable_drop
from flipgate.gate.verdict import at_levels, blocks, settle
from flipgate.phrases import clip, count
from flipgate.policy import Policy
from flipgate.report import Cases, Finding, Recheck, Rechecked, Report, StoredFloor
from flipgate.results import Results
from flipgate.version import __version__


def judge(
    baseline: Results,
    candidate: Results,
    *,
    policy: Policy,
    context: Context,
    floor: Floor | None = None,
    metrics: Sequence[str] = (),
    fresh: tuple[Results, Results] | None = None,
    answers: bool = False,
) -> Report:
    """`metrics` gates just those named, and `fresh` is the two arms of a recheck."""
    comparison = line_up(baseline, candidate, policy, floor, metrics)
    census = take_census(comparison)
    tested = weigh(gather(comparison, comparison.metrics))
    wholes = {each.evidence.metric.name: each for each in tested if not each.evidence.slice}
    detectable = {name: detectable_drop(whole.evidence) for name, whole in wholes.items()}

    improvements = list(changes.improvements(tested))
    found = [
        *changes.regressions(tested),
        *improvements,
        *coverage(comparison, census, tested),
        *critical(comparison, census),
        *behaviour(comparison, tested, {finding.metric for finding in improvements}),
        *conditions(comparison, context.now.date()),
    ]
    findings = at_levels(found, policy)
    advice = None if blocks(findings) else recheck.advise(comparison, tested)
    rechecked: dict[str, Rechecked] = {}
    if fresh:
        findings, rechecked = _after_recheck(comparison, findings, advice, fresh)
    regressed = {finding.metric for finding in findings if finding.code in ("regression", "slice-regression")}
    findings = [each for each in findings if not (each.code == "behaviour-shift" and each.metric in regressed)]
    if not blocks(findings):
        findings += at_levels(changes.underpowered(tested, detectable), policy)

    return Report(
        **_settled(findings, policy, context),
        cases=census.counts,
        metrics=[
            describe_metric(whole, _slices_of(whole, tested), detectable[name], rechecked.get(name))
            for name, whole in wholes.items()
        ],
        recheck=recheck.describe(comparison, advice, applied=bool(rechecked)),
        baseline=describe_arm(baseline),
        candidate=describe_arm(candidate),
        floor=_stored(floor, context) if floor else None,
        answers=answers_of([whole.evidence for whole in wholes.values()]) if answers else UNSET,
    )


def judge_alone(candidate: Results, *, policy: Policy, context: Context, adopted: bool, reason: str) -> Report:
    """When a look-up found no baseline. The candidate must still be whole, since it will be the next baseline."""
    consequence = "Nothing was compared." if adopted else "Once the base branch has a flipgate config, this blocks."
    missing = Finding(code="no-baseline", level="block" if adopted else "warn", message=f"{reason} {consequence}")
    found = [missing, *gaps(candidate, "candidate")]
    for name in (name for name, gated in choose_metrics([candidate], policy, ()).items() if gated):
        scores = candidate.metrics[name]
        cases, scored = (len(np.unique(candidate.case[mask])) for mask in (scores.applies, ~np.isnan(scores.values)))
        if not scored or scored < policy.min_paired * cases - 1e-9:
            message = f"The candidate scores {scored:,} of its {count(cases, 'case')} on {clip(name)}."
            found.append(Finding(code="incomplete", level="block", metric=name, message=message))
    return Report(
        **_settled(at_levels(found, policy), policy, context),
        cases=Cases(added=len(candidate.ids)),
        metrics=[],
        recheck=Recheck(),
        baseline=None,
        candidate=describe_arm(candidate),
    )


def _after_recheck(
    comparison: Comparison, findings: list[Finding], advice: recheck.Advice | None, fresh: tuple[Results, Results]
) -> tuple[list[Finding], dict[str, Rechecked]]:
    policy = comparison.policy
    if advice is None:
        why = "A recheck never lifts a block" if blocks(findings) else "This comparison did not call for a recheck"
        ignored = Finding(code="recheck-ignored", level="note", message=f"{why}, so the one given was ignored.")
        return findings + at_levels([ignored], policy), {}
    outcomes, problems = recheck.apply(comparison, advice, *fresh)
    findings = findings + at_levels(problems, policy)
    for first in advice.suspects:
        name = first.metric.name
        others = [f for f in findings if (f.code, f.metric, f.slice) != ("possible-regression", name, None)]
        match outcomes.get(name):
            case Rechecked(outcome="confirmed") as outcome:
                findings = others + at_levels([changes.confirmed(first, outcome)], policy)
            case Rechecked(outcome="cleared") as outcome if len(others) < len(findings):
                findings = [*others, changes.cleared(first, outcome)]
    return findings, outcomes


def _slices_of(whole: Tested, tested: Sequence[Tested]) -> list[Tested]:
    return [each for each in tested if each.evidence.slice and each.evidence.metric is whole.evidence.metric]


def _stored(floor: Floor, context: Context) -> StoredFloor:
    age = (context.now.date() - floor.created).days
    return StoredFloor(created=floor.created, age_days=age, runs=floor.runs, tags=floor.tags)


def _settled(findings: Sequence[Finding], policy: Policy, context: Context) -> dict[str, Any]:
    """The fields of a report that do not depend on there being a baseline."""
    verdict, settled = settle(findings, policy, context)
    return {
        "version": __version__,
        "created": context.now.replace(microsecond=0),
        "verdict": verdict,
        "findings": settled,
        "claim": policy.claim,
        "cluster_by": policy.cluster_by,
        "reduce": policy.reduce,
        "alpha": policy.alpha,
        "origin": context.origin,
        "override_label": context.override_label,
        "override": context.override if verdict != "block" and any(each.lifted for each in settled) else None,
    }
