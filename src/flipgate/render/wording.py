"""The first ten seconds of every report: the verdict and its reason, the size of the change, and what to do."""

from dataclasses import dataclass

from flipgate.phrases import amount, count, p_value
from flipgate.policy import Code as FindingCode
from flipgate.render import figures
from flipgate.render.blocks import Code, Link, Text, Tone, code, join, say
from flipgate.report import Change, Finding, Metric, Report, Slice, Verdict

VERDICTS: dict[Verdict, str] = {"block": "Blocked", "warn": "Warning", "pass": "Passed"}
TONES: dict[str, Tone] = {"block": "bad", "warn": "warn", "pass": "good", "note": "plain"}

ABOUT_THE_CHANGE = {"regression", "slice-regression", "possible-regression", "behaviour-shift", "improvement"}
"""Findings that the size of the change explains. Any other needs its own message beside the headline."""

_BLOCKS_BY_DEFAULT = {"regression", "slice-regression", "incomplete", "metric-removed", "critical-failed"}

_REASONS: dict[FindingCode, str] = {
    "incomplete": "the results are incomplete",
    "no-baseline": "there is no baseline to compare with",
    "overridden": "a block was overridden",
    "blocked-earlier": "this commit was blocked on an earlier run",
    "truncation": "more answers hit the length limit",
    "noisier": "the candidate is noisier than the floor",
    "underpowered": "this comparison could miss a large regression",
    "floor-stale": "the noise floor is out of date",
    "setup-changed": "the baseline and the candidate were set up differently",
    "unscored": "some cases have no score",
    "override-refused": "the override label does not count",
    "policy-changed": "this change edits the gate's own settings",
    "metric-added": "a metric is new, so it is not gated yet",
    "cached": "some answers came from a cache",
    "floor-missing": "there is no noise floor",
    "floor-zero": "the noise floor shows no noise",
    "paired-by-content": "cases were paired by their content",
    "critical-unmatched": "a critical pattern matches no case",
    "recheck-ignored": "a recheck was ignored",
}

_STEPS: dict[FindingCode, str] = {
    "regression": "Fix the cases that got worse, starting from the top of the list.",
    "slice-regression": "Fix the cases that got worse in this slice.",
    "incomplete": "Find out why results are missing, and run the eval again.",
    "cases-removed": "Bring the missing cases back, unless they were meant to go.",
    "cases-changed": "Check that the cases were meant to change.",
    "metric-removed": "Bring the metric back, or stop gating it in the config.",
    "critical-failed": "Make the critical cases pass again.",
    "no-baseline": "Run the eval on the base branch, so that there are results to compare with.",
    "possible-regression": "Look at the cases that got worse before you merge.",
    "behaviour-shift": "Look at the cases that moved, and check that so large a change was meant.",
    "blocked-earlier": "Treat the earlier block as real: re-running until the gate passes hides regressions.",
    "underpowered": "Do not rely on this result yet: the warning says what would help.",
    "unscored": "Find out why those cases have no score.",
    "floor-stale": "Measure the floor again.",
}


@dataclass(frozen=True)
class Focus:
    """What the verdict is about, which need not be the headline metric."""

    finding: Finding | None
    metric: Metric | None
    slice: Slice | None

    @property
    def change(self) -> Change | None:
        return self.slice or self.metric

    @property
    def is_about_the_change(self) -> bool:
        return self.finding is None or self.finding.code in ABOUT_THE_CHANGE

    @property
    def is_confirmed(self) -> bool:
        """A recheck decided it, so the first comparison's noise and p-value did not."""
        regressed = self.finding is not None and self.finding.code == "regression"
        return bool(regressed and self.metric and self.metric.recheck and self.metric.recheck.outcome == "confirmed")


def find_focus(report: Report) -> Focus:
    finding = _deciding_finding(report)
    named = (metric for metric in report.metrics if finding and metric.name == finding.metric)
    metric = next(named, report.metrics[0] if report.metrics else None)
    return Focus(finding, metric, slice_of(finding, metric) if finding and metric else None)


def slice_of(finding: Finding, metric: Metric) -> Slice | None:
    # Two fields can share a value, and then the finding is about the more significant.
    named = (part for part in metric.slices if part.name == finding.slice)
    return min(named, key=lambda part: part.p_adjusted, default=None)


def _deciding_finding(report: Report) -> Finding | None:
    findings = report.findings
    if report.verdict == "pass":
        candidates = [f for f in findings if f.code in _BLOCKS_BY_DEFAULT or f.code == "no-baseline"]
        candidates += [f for f in findings if f.code == "improvement"]
    else:
        candidates = [f for f in findings if f.lifted and report.verdict == "warn"]
        candidates += [f for f in findings if f.level == report.verdict]
    return next(iter(candidates), None)


def reason(report: Report, focus: Focus) -> Text:
    """What follows the verdict on the first line."""
    finding = focus.finding
    if finding is None:
        return _nothing_found(report, focus.metric)
    why = _finding_reason(report, focus, finding)
    if report.override and finding.lifted:
        return say(code(report.override.actor), " overrode a block: ", why)
    if report.verdict == "pass" and finding.code != "improvement":
        return say(why, ", which the config allows")
    return why


def _nothing_found(report: Report, metric: Metric | None) -> Text:
    if metric is None or not metric.paired:
        return say("nothing was compared")
    if any(each.recheck and each.recheck.outcome == "cleared" for each in report.metrics):
        return say("the recheck did not confirm a drop")
    moves = f"{metric.worse:,} worse, {metric.better:,} better" if metric.worse or metric.better else "no case moved"
    return say(f"no regression found ({moves}", _on(report, metric), ")")


def _finding_reason(report: Report, focus: Focus, finding: Finding) -> Text:
    if finding.code in ABOUT_THE_CHANGE and focus.metric and focus.change:
        return _change_reason(report, focus, finding, focus.metric, focus.change)
    cases = report.cases
    match finding.code:
        case "cases-removed":
            return say(f"the candidate lacks {count(len(finding.ids) or cases.removed, 'case')} of the baseline")
        case "cases-changed":
            return say(f"the content of {count(len(finding.ids) or cases.changed, 'case')} changed")
        case "cases-added":
            return say(f"{count(len(finding.ids) or cases.added, 'new case')} went ungated")
        case "critical-failed":
            return say(f"{count(len(finding.ids) or 1, 'critical case')} failed")
        case "metric-removed":
            return say(
                "the candidate lacks ", say("the metric ", code(finding.metric)) if finding.metric else "a metric"
            )
    return say(_REASONS.get(finding.code) or Code(finding.code))


def _change_reason(report: Report, focus: Focus, finding: Finding, metric: Metric, change: Change) -> Text:
    where = say(say(" in the slice ", code(focus.slice.name)) if focus.slice else "", _on(report, metric))
    if finding.code == "improvement":
        return say(f"{count(change.better, 'case')} got better and {change.worse:,} worse", where)
    moves = say(f"{count(change.worse, 'case')} got worse and {change.better:,} better", where)
    if finding.code == "possible-regression":
        return say("a possible regression, as ", moves)
    if finding.code == "behaviour-shift":
        return say("behaviour changed, as ", moves)
    if focus.is_confirmed:
        return say(moves, ", and the recheck confirmed it")
    return moves


def _on(report: Report, metric: Metric) -> Text:
    return say(" on ", code(metric.name)) if len(report.metrics) > 1 else ()


def size(report: Report, focus: Focus) -> Text:
    """The change against the noise. Empty when nothing paired."""
    metric, change = focus.metric, focus.change
    if metric is None or change is None or change.delta is None:
        return ()
    cases = f"these {count(change.paired, 'case')}" if change.paired > 1 else "this one case"
    if focus.slice:
        cases = f"the slice's {count(change.paired, 'case')}"
    elif report.cases.removed or report.cases.changed or report.cases.unscored:
        cases = f"the {count(change.paired, 'case')} that paired"
    movement = say(_measure(report, metric), f" {_movement(change, metric)} on {cases}.")
    # Where results are missing, that the rest are within the noise would only reassure.
    if (report.verdict == "block" and not focus.is_about_the_change) or focus.is_confirmed:
        return movement
    sentences: list[str | Text] = [_noise(change, metric), _why_no_finding(report, metric)]
    if focus.slice:
        sentences.append(f"Over all {count(metric.paired, 'case')} it {_movement(metric, metric)}.")
    said = focus.finding is not None and focus.finding.code == "underpowered"
    if report.verdict != "block" and not report.override and metric.gated and not said:
        sentences.append(_detectable(metric))
    return join([movement, *sentences], " ")


def _measure(report: Report, metric: Metric) -> Text:
    if metric.kind == "pass-fail" and metric.direction == "higher":
        return say("The pass rate", _on(report, metric))
    lower = " (lower is better)" if metric.direction == "lower" else ""
    return say("The mean of " if metric.kind == "graded" else "The rate of ", code(metric.name), lower)


def _movement(change: Change, metric: Metric) -> str:
    if not change.delta:
        return f"stayed at {figures.level(change.candidate, metric)}"
    way = "fell" if change.delta < 0 else "rose"
    return f"{way} {amount(change.delta, metric.unit_range)} ({figures.levels(change, metric)})"


def _noise(change: Change, metric: Metric) -> str:
    noise = figures.noise(change)
    if noise is None:
        return "No noise floor was measured."
    if noise == 0:
        return "Identical runs never differed on them."
    return f"Noise alone moves it by up to {amount(noise, metric.unit_range)}."


def _why_no_finding(report: Report, metric: Metric) -> Text:
    """For a drop that the noise does not account for, and that no finding speaks of."""
    if metric.recheck and metric.recheck.outcome == "undecided":
        return say("The recheck settled nothing.")
    spoken_of = any(f.metric == metric.name and f.code in ABOUT_THE_CHANGE for f in report.findings)
    if spoken_of or metric.recheck or not metric.gated or metric.drop <= metric.floor.limit:
        return ()
    if metric.p_adjusted > report.alpha:
        return say(f"The test cannot tell this change from chance (p = {p_value(metric.p_adjusted)}).")
    return say("The change is under the config's ", Code("min_effect"), ".")


def _detectable(metric: Metric) -> str:
    if metric.detectable is None:
        return "No drop, however large, could have been blocked."
    drop = "drop" if metric.direction == "higher" else "rise"
    return f"A {drop} of {amount(metric.detectable, metric.unit_range)} would have been blocked four times in five."


def next_step(report: Report, focus: Focus) -> Text:
    """Empty for a pass that leaves nothing to do."""
    if report.override:
        return say(
            "You can merge. The override covers commit ", Code(report.override.sha[:7]), " only, not a later push."
        )
    step = ""
    if report.verdict != "pass":
        step = _STEPS.get(focus.finding.code, "") if focus.finding else ""
        if report.cases.added and report.cases.removed and not report.cases.paired:
            step = "Give each case the same id in the baseline and the candidate."
        step = step or "Check that this is expected before you merge."
    if report.verdict == "block":
        return join([step, _how_to_override(report.override_label)], " ")
    return join([step, _recheck_advice(report)], " ")


def _how_to_override(label: str | None) -> Text:
    if label is None:
        return ()
    return say("To merge anyway, have someone with write access add the label ", code(label), ", then re-run this job.")


def _recheck_advice(report: Report) -> Text:
    recheck = report.recheck
    if not recheck.pending:
        return ()
    return say(
        f"A recheck would show whether the drop is real: rerun the {count(len(recheck.ids), 'case')} that moved, ",
        f"{count(recheck.repeats, 'time')} on each side ({count(recheck.calls, 'call')}). ",
        Code("--recheck-ids"),
        ", or the action's output of that name, lists them.",
    )


def provenance(report: Report) -> Text:
    """The claim that the verdict makes, and how old the baseline and the floor are."""
    return join([_claim(report), _origin(report), _floor(report)], " ")


def _claim(report: Report) -> Text:
    # Clusters bring in the sign-flip test, which is the test for traffic.
    on_traffic = report.claim == "traffic" or report.cluster_by
    about = "traffic like these cases" if on_traffic else "these cases, not other traffic"
    clusters = say(", clustered by ", code(report.cluster_by)) if report.cluster_by else ()
    vote = ", by each case's majority vote" if report.reduce == "majority" else ""
    return say(f"The verdict is about {about}", clusters, vote, ".")


def _origin(report: Report) -> Text:
    origin = report.origin
    if origin is None:
        return ()
    back = f"{count(origin.commits_back, 'commit')} before the base" if origin.commits_back else ""
    run = Link("its run", origin.url) if origin.url and origin.url.startswith(("https://", "http://")) else ""
    facts = join([Code(origin.sha[:7]), figures.age(origin.created, report.created), back], ", ")
    return say("Baseline: commit ", facts, say(" (", run, ")") if run else "", ".")


def _floor(report: Report) -> str:
    if floor := report.floor:
        age = f"{count(floor.age_days, 'day')} old" if floor.age_days > 0 else "measured today"
        return f"Noise floor: {count(floor.runs, 'run')}, {age}."
    if any(metric.floor.source == "baseline-repeats" for metric in report.metrics):
        return "Noise floor: the baseline's own repeats."
    return ""
