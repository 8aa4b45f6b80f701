"""The folded sections of a report. One with nothing to say has no blocks."""

from collections.abc import Sequence

from flipgate.phrases import clip, count, number
from flipgate.render import tables
from flipgate.render.blocks import Block, Bullets, Paragraph, Room, Section, Text, code, join, left_out, say
from flipgate.render.wording import ABOUT_THE_CHANGE, Focus
from flipgate.report import Arm, Change, Finding, Metric, Report, Slice

IDS_IN_A_MESSAGE = 5
ROWS_IN_VIEW = 6


def by_interest(report: Report, focus: Focus) -> list[Metric]:
    """The metric that the verdict is about, then those with findings, then the other gated ones."""
    flagged = {name for name, _ in tables.outcomes(report)}
    return sorted(report.metrics, key=lambda m: (m is not focus.metric, m.name not in flagged, not m.gated))


def metrics_in_view(report: Report, focus: Focus) -> list[Metric]:
    """The metrics of the small table. It has none when it shows slices."""
    ranked = [] if focus.slice else by_interest(report, focus)
    return [metric for metric in ranked if metric.gated or metric is focus.metric][:ROWS_IN_VIEW]


def _about(report: Report, metric: Metric) -> list[Block]:
    return [Paragraph(say("On ", tables.metric_label(metric), ":"))] if len(report.metrics) > 1 else []


def moved_cases(report: Report, focus: Focus, room: Room) -> Section:
    moving = [m for m in by_interest(report, focus) if m.moved and (m.gated or m is focus.metric)]
    blocks: list[Block] = []
    for metric in moving[: room.case_lists]:
        blocks += _about(report, metric)
        blocks += case_list(metric, focus, "worse", room.cases)
        blocks += case_list(metric, focus, "better", room.cases // 2)
    blocks += left_out(len(moving), room.case_lists, "metrics on which cases moved")
    counts = f" ({moving[0].worse:,} worse, {moving[0].better:,} better)" if len(moving) == 1 else ""
    return Section(f"Cases that moved{counts}", blocks)


def case_list(metric: Metric, focus: Focus, change: str, most: int) -> list[Block]:
    moved = [case for case in metric.moved if case.change == change]
    if focus.slice and metric is focus.metric:
        name = focus.slice.name
        moved.sort(key=lambda case: name not in case.slices)
    shown = moved[:most]
    blocks: list[Block] = [tables.cases(metric, shown, f"Got {change}")] if shown else []
    if change == "worse" and any(case.same_answer for case in shown):
        blocks.append(Paragraph(say("Where the answer is identical, it is the scoring that changed."), quiet=True))
    return blocks + left_out(len(moved), most, f"cases that got {change}")


def named_cases(report: Report, room: Room) -> Section:
    """Cases that are missing, changed or unscored, where a finding's message has no room for them all."""
    long: list[Finding] = []
    for finding in report.findings:
        unsaid = len(finding.ids) > IDS_IN_A_MESSAGE and finding.code not in ABOUT_THE_CHANGE
        if unsaid and not any(finding.ids == earlier.ids for earlier in long):
            long.append(finding)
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


def metrics(report: Report, focus: Focus, room: Room) -> Section:
    """The metrics that are not in view."""
    shown = {metric.name for metric in metrics_in_view(report, focus)}
    rest = [m for m in by_interest(report, focus) if m.name not in shown] if len(report.metrics) > 1 else []
    table = [tables.metrics(rest[: room.rows], tables.outcomes(report))] if rest else []
    title = "More metrics" if shown else "Metrics"
    return Section(f"{title} ({len(rest):,})", [*table, *left_out(len(rest), room.rows, "metrics")])


def ranked_slices(metric: Metric, found: tables.Outcomes) -> list[Slice]:
    return sorted(metric.slices, key=lambda s: ((metric.name, s.name) not in found, not s.tested, s.p_value))


def slice_rows(metric: Metric, found: tables.Outcomes, most: int) -> list[tuple[Text, Metric, Change]]:
    return [(tables.slice_label(part, metric), metric, part) for part in ranked_slices(metric, found)[:most]]


def slices(report: Report, focus: Focus, room: Room) -> Section:
    """Each metric's slices, unless the table in view has them all."""
    shown = ROWS_IN_VIEW if focus.slice else 0
    found = tables.outcomes(report)
    sliced = [m for m in by_interest(report, focus) if len(m.slices) > (shown if m is focus.metric else 0)]
    sliced = [metric for metric in sliced if metric.gated or metric is focus.metric]
    blocks: list[Block] = []
    for metric in sliced[: room.case_lists]:
        blocks += [*_about(report, metric), tables.slices(slice_rows(metric, found, room.rows), found)]
        blocks += left_out(len(metric.slices), room.rows, "slices")
    return Section("Slices", blocks + left_out(len(sliced), room.case_lists, "metrics with slices"))


def runs(report: Report, focus: Focus, room: Room) -> Section:
    repeated = [m for m in by_interest(report, focus) if m.runs and (m.gated or m is focus.metric)]
    blocks = [block for m in repeated[: room.case_lists] for block in (*_about(report, m), *run_table(m, room))]
    return Section("Runs", blocks + left_out(len(repeated), room.case_lists, "metrics with repeats"))


def run_table(metric: Metric, room: Room) -> list[Block]:
    if metric.runs is None or not metric.paired:
        return []
    table = tables.runs(metric, {"Baseline": metric.runs.baseline, "Candidate": metric.runs.candidate}, room.rows)
    return [table, Paragraph(say(error))] if (error := tables.standard_error(metric)) else [table]


def statistics(report: Report, focus: Focus, room: Room, *, shown: Sequence[Block]) -> Section:
    """With McNemar's table, unless it is among the blocks already `shown`."""
    metric = focus.metric
    if metric is None or not any(each.paired for each in report.metrics):
        return Section("Statistics", [])
    blocks: list[Block] = [tables.statistics(by_interest(report, focus)[: room.rows])]
    blocks += left_out(len(report.metrics), room.rows, "metrics")
    if metric.table and metric.paired and (table := tables.two_by_two(metric, metric.table)) not in shown:
        blocks += [*_about(report, metric), table]
    key = (
        f"A regression needs an adjusted p of at most {report.alpha:g} and a drop beyond the noise. "
        "p is one-sided, McNemar's is two-sided, and the interval is for traffic like these cases."
    )
    if any(each.unscored.baseline or each.unscored.candidate for each in report.metrics):
        key += " Unscored cases read baseline → candidate."
    if metric.floor.churn is not None:
        key += " Churn is how many cases differ between two identical runs."
    if metric.floor.drift > 1:
        key += f" Whole runs drift together, which makes the noise {number(metric.floor.drift**0.5)} times as wide."
    return Section("Statistics", [*blocks, Paragraph(say(key), quiet=True)])


def inputs(report: Report, room: Room) -> Section:
    items = ([pairing(report)] if report.baseline else []) + remarks(report, room)
    notes = [Bullets(items[: room.rows]), *left_out(len(items), room.rows, "notes")] if items else []
    return Section("How the files were read", [tables.inputs(arms(report)), *notes])


def arms(report: Report) -> dict[str, Arm]:
    return {name: arm for name, arm in (("Baseline", report.baseline), ("Candidate", report.candidate)) if arm}


def remarks(report: Report, room: Room) -> list[Text]:
    """What the files say of their set-up, and what the readers say of the files."""
    said = {
        name: [tables.setup(arm), *(say(clip(note, room.message)) for note in arm.notes)]
        for name, arm in arms(report).items()
    }
    sayers: dict[Text, list[str]] = {}
    for name, each in said.items():
        for remark in dict.fromkeys(filter(None, each)):
            sayers.setdefault(remark, []).append(name)
    items = [say("Both" if len(names) > 1 else names[0], ": ", remark) for remark, names in sayers.items()]
    if report.floor and report.floor.tags:
        tags = [code(f"{key}={value}") for key, value in report.floor.tags.items()]
        items.append(say("Floor tags: ", join(tags[: room.rows], ", "), ", …" if len(tags) > room.rows else ""))
    return items


def pairing(report: Report) -> Text:
    cases = report.cases
    others = {"added": cases.added, "removed": cases.removed, "changed": cases.changed, "unscored": cases.unscored}
    counts = [f"{count(cases.paired, 'case')} paired", *(f"{n:,} {what}" for what, n in others.items() if n)]
    return say(", ".join(counts), ".")
