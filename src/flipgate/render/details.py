"""The folded sections of a report. One with nothing to say has no blocks."""

from collections.abc import Sequence

from flipgate.phrases import clip, count, number
from flipgate.render import tables
from flipgate.render.blocks import Block, Bullets, Paragraph, Room, Section, Text, code, join, left_out, say
from flipgate.render.wording import ABOUT_THE_CHANGE, Focus
from flipgate.report import Change, Metric, Moved, Report, Slice

IDS_IN_A_MESSAGE = 5


def by_interest(report: Report, focus: Focus) -> list[Metric]:
    """The metric that the verdict is about, then those with findings, then the other gated ones."""
    flagged = {name for name, _ in tables.outcomes(report)}
    return sorted(report.metrics, key=lambda m: (m is not focus.metric, m.name not in flagged, not m.gated))


def _about(report: Report, metric: Metric) -> list[Block]:
    return [Paragraph(say("On ", tables.metric_label(metric), ":"))] if len(report.metrics) > 1 else []


def moved_cases(report: Report, focus: Focus, room: Room) -> Section:
    moving = [m for m in by_interest(report, focus) if m.moved and (m.gated or m is focus.metric)]
    blocks: list[Block] = []
    for metric in moving[: room.case_lists]:
        worse = [case for case in metric.moved if case.change == "worse"]
        better = [case for case in metric.moved if case.change == "better"]
        if focus.slice and metric is focus.metric:
            name = focus.slice.name
            worse.sort(key=lambda case: name not in case.slices)
        blocks += _about(report, metric)
        blocks += _case_list(metric, worse, "worse", room.cases)
        blocks += _case_list(metric, better, "better", room.cases // 2)
    blocks += left_out(len(moving), room.case_lists, "metrics on which cases moved")
    counts = f" ({moving[0].worse:,} worse, {moving[0].better:,} better)" if len(moving) == 1 else ""
    return Section(f"Cases that moved{counts}", blocks)


def _case_list(metric: Metric, moved: Sequence[Moved], change: str, most: int) -> list[Block]:
    shown = moved[:most]
    blocks: list[Block] = [tables.cases(metric, shown, f"Got {change}")] if shown else []
    if change == "worse" and any(case.same_answer for case in shown):
        blocks.append(Paragraph(say("Where the answer is identical, it is the scoring that changed."), quiet=True))
    return blocks + left_out(len(moved), most, f"cases that got {change}")


def named_cases(report: Report, room: Room) -> Section:
    """Cases that are missing, changed or unscored, where a finding's message has no room for them all."""
    long = [f for f in report.findings if len(f.ids) > IDS_IN_A_MESSAGE and f.code not in ABOUT_THE_CHANGE]
    items = [tables.named_cases(finding, room.cases) for finding in long[: room.findings]]
    blocks = [Bullets(items), *left_out(len(long), len(items), "lists")] if items else []
    return Section("Cases behind the findings", blocks)


def recheck(report: Report, room: Room) -> Section:
    rechecked = [metric for metric in report.metrics if metric.recheck]
    if not rechecked:
        return Section("Recheck", [])
    method = Paragraph(say("The same test, on the fresh attempts alone."), quiet=True)
    rest = left_out(len(rechecked), room.rows, "metrics")
    return Section("Recheck", [tables.rechecks(rechecked[: room.rows]), method, *rest])


def metrics(report: Report, focus: Focus, room: Room, *, shown: int) -> Section:
    """The metrics after the first `shown`, which are in view."""
    rest = by_interest(report, focus)[shown:] if len(report.metrics) > 1 else []
    rows = [(tables.metric_label(metric), metric, metric) for metric in rest[: room.rows]]
    table = [tables.changes("Metric", rows, tables.outcomes(report))] if rows else []
    title = "More metrics" if shown else "Metrics"
    return Section(f"{title} ({len(rest):,})", [*table, *left_out(len(rest), len(rows), "metrics")])


def ranked_slices(metric: Metric, found: tables.Outcomes) -> list[Slice]:
    return sorted(metric.slices, key=lambda s: ((metric.name, s.name) not in found, not s.tested, s.p_value))


def slice_rows(metric: Metric, found: tables.Outcomes, most: int) -> list[tuple[Text, Metric, Change]]:
    return [(tables.slice_label(part, metric), metric, part) for part in ranked_slices(metric, found)[:most]]


def slices(report: Report, focus: Focus, room: Room, *, shown: int) -> Section:
    """Each metric's slices, unless the table in view has them all: it has room for `shown` of the focus."""
    found = tables.outcomes(report)
    sliced = [m for m in by_interest(report, focus) if len(m.slices) > (shown if m is focus.metric else 0)]
    sliced = [metric for metric in sliced if metric.gated or metric is focus.metric]
    blocks: list[Block] = []
    for metric in sliced[: room.case_lists]:
        blocks += [*_about(report, metric), tables.changes("Slice", slice_rows(metric, found, room.rows), found)]
        blocks += left_out(len(metric.slices), room.rows, "slices")
    return Section("Slices", blocks + left_out(len(sliced), room.case_lists, "metrics with slices"))


def runs(report: Report, focus: Focus, room: Room) -> Section:
    repeated = [(m, m.runs) for m in by_interest(report, focus) if m.runs and (m.gated or m is focus.metric)]
    blocks: list[Block] = []
    for metric, each in repeated[: room.case_lists]:
        arms = {"Baseline": each.baseline, "Candidate": each.candidate}
        blocks += [*_about(report, metric), tables.runs(metric, arms, room.rows)]
        if error := tables.standard_error(metric):
            blocks.append(Paragraph(say(error)))
    return Section("Runs", blocks + left_out(len(repeated), room.case_lists, "metrics with repeats"))


def statistics(report: Report, focus: Focus, room: Room, *, shown: Sequence[Block]) -> Section:
    """With McNemar's table, unless it is among the blocks already `shown`."""
    metric = focus.metric
    if metric is None:
        return Section("Statistics", [])
    blocks: list[Block] = [tables.statistics(by_interest(report, focus)[: room.rows])]
    blocks += left_out(len(report.metrics), room.rows, "metrics")
    if metric.table and metric.paired and (table := tables.two_by_two(metric, metric.table)) not in shown:
        blocks += [*_about(report, metric), table]
    key = (
        f"A regression needs an adjusted p of at most {report.alpha:g} and a drop beyond the noise. "
        "p is one-sided, McNemar's is two-sided, and the interval is for traffic like these cases. "
        "Unscored cases read baseline → candidate."
    )
    if metric.floor.churn is not None:
        key += " Churn is how many cases differ between two identical runs."
    if metric.floor.drift > 1:
        key += f" Whole runs drift together, which makes the noise {number(metric.floor.drift**0.5)} times as wide."
    return Section("Statistics", [*blocks, Paragraph(say(key), quiet=True)])


def inputs(report: Report, room: Room) -> Section:
    arms = {name: arm for name, arm in (("Baseline", report.baseline), ("Candidate", report.candidate)) if arm}
    items = [_pairing(report)] if report.baseline else []
    said = {
        name: [tables.setup(arm), *(say(clip(note, room.message)) for note in arm.notes)] for name, arm in arms.items()
    }
    sayers: dict[Text, list[str]] = {}
    for name, remarks in said.items():
        for remark in dict.fromkeys(filter(None, remarks)):
            sayers.setdefault(remark, []).append(name)
    items += [say("Both" if len(names) > 1 else names[0], ": ", remark) for remark, names in sayers.items()]
    if report.floor and report.floor.tags:
        tags = [code(f"{key}={value}") for key, value in report.floor.tags.items()]
        items.append(say("Floor tags: ", join(tags[: room.rows], ", "), ", …" if len(tags) > room.rows else ""))
    notes = [Bullets(items[: room.rows]), *left_out(len(items), room.rows, "notes")] if items else []
    return Section("How the files were read", [tables.inputs(arms), *notes])


def _pairing(report: Report) -> Text:
    cases = report.cases
    others = {"added": cases.added, "removed": cases.removed, "changed": cases.changed, "unscored": cases.unscored}
    counts = [f"{count(cases.paired, 'case')} paired", *(f"{n:,} {what}" for what, n in others.items() if n)]
    return say(", ".join(counts), ".")
