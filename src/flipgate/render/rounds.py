"""What the fresh attempts of `flipgate run`, or of a recheck, showed and cost."""

from flipgate.fresh import RoundsSummary, Step
from flipgate.phrases import clip, count
from flipgate.render import cases, tables
from flipgate.render.blocks import Block, Limits, Paragraph, Section, Strong, Text, grid, join, left_out, say
from flipgate.render.focus import Focus
from flipgate.report import Report

_STEPS: dict[Step, str] = {
    "retry": "Retry attempts with no score",
    "screen": "Check steady cases that moved",
    "confirm": "Rerun the cases that moved",
    "widen": "Rerun all cases",
}


def name(report: Report) -> str:
    return "the recheck" if report.recheck.applied else "fresh attempts"


def summary(report: Report, focus: Focus, limits: Limits) -> Text:
    """Empty when the first look left nothing to ask."""
    rounds = report.rounds
    if rounds is None or not (rounds.rounds or rounds.reason):
        return ()
    decided = "The first look decided." if rounds.decided_by == "first-look" else ""
    why = clip(rounds.reason or "", limits.message)
    title = Strong("Recheck:" if report.recheck.applied else "Fresh attempts:")
    return join([title, decided, why, _outcomes(report, focus), _cost(rounds)], " ")


def _outcomes(report: Report, focus: Focus) -> str:
    if focus.metric is None:
        return ""
    lists = cases.case_lists(report, focus, focus.metric)
    in_doubt = sum(lists.outcome(case) == "undecided" for case in lists.worse)
    counts = [(len(lists.confirmed), "worse again"), (len(lists.cleared), "no worse"), (in_doubt, "still in doubt")]
    said = [(n, words) for n, words in counts if n]
    if not said:
        return ""
    (first, outcome), *rest = said
    others = [f"{n:,} {words}" for n, words in rest]
    listed = [f"{count(first, 'case was', 'cases were')} {outcome}", *others]
    return f"Run again on both sides, {' and '.join(filter(None, [', '.join(listed[:-1]), listed[-1]]))}."


def _cost(rounds: RoundsSummary) -> str:
    if not rounds.calls:
        return ""
    spent = f"That took {count(rounds.calls, 'extra call')} in {count(len(rounds.rounds), 'round')}"
    if rounds.extra_runs < 1:
        return f"{spent}, {max(rounds.extra_runs, 0.01):.0%} of one run of the eval."
    return f"{spent}, as many as {count(round(rounds.extra_runs, 1), 'run')} of the eval."


def section(report: Report, limits: Limits) -> Section:
    """A row for each round, or for a recheck its test on each metric."""
    if rechecked := [metric for metric in report.metrics if metric.recheck]:
        method = Paragraph(say("The same test, on the fresh attempts alone."), quiet=True)
        rest = left_out(len(rechecked), limits.rows, "metrics")
        return Section("Recheck", [tables.rechecks(rechecked[: limits.rows]), method, *rest])
    rounds = report.rounds
    if rounds is None or not rounds.rounds:
        return Section("Rounds", [])
    rows = ([_STEPS[each.step], *(f"{n:,}" for n in (each.cases, each.attempts, each.calls))] for each in rounds.rounds)
    blocks: list[Block] = [grid(["Round", ">Cases", ">Attempts on each side", ">Calls"], rows)]
    if rounds.max_extra is not None:
        blocks.append(
            Paragraph(say(f"The cap on extra calls was {count(rounds.max_extra, 'run')} of the eval."), quiet=True)
        )
    return Section("Rounds", blocks)
