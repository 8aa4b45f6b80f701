"""Findings on how the scores moved: regressions, possible ones and improvements."""

from collections.abc import Iterator, Mapping, Sequence

from flipgate.gate.evidence import Evidence, Tested, adjust, significant
from flipgate.gate.wording import moves, per_case, subject
from flipgate.phrases import amount, clip, count, p_value
from flipgate.policy import Code, Level
from flipgate.report import Finding, Rechecked

UNDERPOWERED_OVER = 0.2


def regressions(tested: Sequence[Tested]) -> Iterator[Finding]:
    regressed = {each.evidence.metric.name for each in tested if each.regressed and not each.evidence.slice}
    for each in sorted(tested, key=lambda each: each.p_adjusted if each.evidence.slice else 0):
        evidence = each.evidence
        if each.regressed:
            noise = f", beyond the noise limit of {_limit(evidence)}" if evidence.floor.limit else ""
            code: Code = "slice-regression" if evidence.slice else "regression"
            yield _finding(code, "block", evidence, f"{_drop(each)}{noise}.")
        elif evidence.metric.name not in regressed and (doubt := _doubt(each)):
            yield _finding("possible-regression", "warn", evidence, f"{_drop(each)}. {doubt}")


def improvements(tested: Sequence[Tested]) -> Iterator[Finding]:
    metrics = [each.evidence for each in tested if each.evidence.metric.gated and not each.evidence.slice]
    if not metrics:
        return
    comparison = metrics[0].comparison
    # The two one-sided p-values add up to at least 1, so the second is seldom worth working out.
    hopeful = 0.9 * (1 - comparison.policy.alpha)
    p_values = [
        each.p_of(each.candidate, each.baseline) if each.drop < 0 and each.p_value > hopeful else 1.0
        for each in metrics
    ]
    for evidence, p_adjusted in zip(metrics, adjust(comparison, p_values), strict=True):
        if significant(p_adjusted, comparison.policy.alpha):
            gain = f"a gain of {per_case(evidence, evidence.drop)} (p = {p_value(p_adjusted)})"
            yield _finding("improvement", "note", evidence, f"On {subject(evidence)}, {moves(evidence)}: {gain}.")


def underpowered(tested: Sequence[Tested], detectable: Mapping[str, float | None]) -> Iterator[Finding]:
    for evidence in (each.evidence for each in tested if each.evidence.metric.gated and not each.evidence.slice):
        scale = evidence.metric.scale
        drop = detectable[scale.name]
        if drop is None:
            reach = "no drop, however large, could have been blocked"
        elif scale.unit_range and drop > UNDERPOWERED_OVER:
            reach = f"it takes a drop of {amount(drop, True)} to be blocked four times in five"
        else:
            continue
        message = f"With {count(len(evidence.cases), 'paired case')} on {clip(scale.name)}, {reach}."
        yield _finding("underpowered", "warn", evidence, f"{message} {_remedy(evidence)}")


def _remedy(evidence: Evidence) -> str:
    """A setting in the wrong units switches the gate off, and more cases would not help."""
    scale = evidence.metric.scale
    if scale.unit_range and scale.min_effect > UNDERPOWERED_OVER:
        return f"min_effect is {scale.min_effect:g}, in score units: 2 points would be 0.02."
    if scale.tolerance >= scale.span:
        return f"A tolerance of {scale.tolerance:g} hides every change in these scores."
    if scale.pass_at is not None and not evidence.baseline.values.any():
        return f"No case of the baseline passes at a pass_at of {scale.pass_at:g}."
    return _odd_run(evidence) or "`flipgate plan` shows what more cases or repeats would do."


def _odd_run(evidence: Evidence) -> str:
    noise = evidence.metric.noise
    if noise is None or noise.odd_run is None:
        return ""
    return f"The baseline's run {clip(noise.odd_run)} stands out and widens the limit: replace it, or store a floor."


def confirmed(first: Evidence, fresh: Rechecked) -> Finding:
    message = (
        f"On {subject(first)}, {moves(first)}. Run afresh, {fresh.worse:,} of those {fresh.paired:,} were worse and "
        f"{fresh.better:,} better (p = {p_value(fresh.p_adjusted)}), so the drop is real."
    )
    return _finding("regression", "block", first, message)


def cleared(first: Evidence, fresh: Rechecked) -> Finding:
    message = (
        f"On {subject(first)}, {moves(first)}, but the recheck did not confirm a drop: {fresh.worse:,} worse and "
        f"{fresh.better:,} better (p = {p_value(fresh.p_adjusted)})."
    )
    return _finding("possible-regression", "note", first, message)


def _doubt(each: Tested) -> str | None:
    """Why a drop that did not block still deserves a look, if it does."""
    evidence, policy = each.evidence, each.evidence.comparison.policy
    if not (evidence.metric.gated and significant(each.p_adjusted, max(policy.alpha, policy.warn_alpha))):
        return None
    if not evidence.matters(evidence.drop):
        return None
    if significant(each.p_adjusted, policy.alpha):
        inside = f"That is unlikely to be chance, but inside the noise limit of {_limit(evidence)}."
        return f"{inside} {_odd_run(evidence)}".strip()
    # Slices get no second, looser level: theirs would double the warnings of an unchanged build.
    if not evidence.slice and evidence.clears(evidence.drop, 0.5):
        return f"A block needs p ≤ {policy.alpha:g}."
    return None


def _drop(each: Tested) -> str:
    evidence = each.evidence
    way = "drop" if evidence.metric.scale.sign > 0 else "rise"
    size = per_case(evidence, evidence.drop)
    return f"On {subject(evidence)}, {moves(evidence)}: a {way} of {size} (p = {p_value(each.p_adjusted)})"


def _limit(evidence: Evidence) -> str:
    return per_case(evidence, evidence.floor.limit)


def _finding(code: Code, level: Level, evidence: Evidence, message: str) -> Finding:
    name = evidence.slice.name if evidence.slice else None
    return Finding(code=code, level=level, metric=evidence.metric.name, slice=name, message=message)
