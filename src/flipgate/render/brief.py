"""The detail for a medium that cannot fold: only what the verdict is about, and the rest in a few quiet lines."""

from flipgate.phrases import clip, count, p_value
from flipgate.render import details, figures, tables, wording
from flipgate.render.blocks import Block, Paragraph, Room, Section, Text, code, join, left_out, say
from flipgate.render.wording import Focus
from flipgate.report import Arm, Report


def sections(report: Report, focus: Focus, room: Room) -> list[Section]:
    metric = focus.metric
    if metric is None:
        return []
    change = "better" if focus.finding and focus.finding.code == "improvement" else "worse"
    on = f" on {clip(metric.name)}" if len(report.metrics) > 1 else ""
    found = tables.outcomes(report)
    slices: list[Block] = []
    if len(metric.slices) > (details.ROWS_IN_VIEW if focus.slice else 0):
        slices = [tables.slices(details.slice_rows(metric, found, room.rows), found)]
        slices += left_out(len(metric.slices), room.rows, "slices")
    return [
        Section(f"Cases that moved{on}", details.case_list(metric, focus, change, room.cases)),
        details.recheck(report, room),
        details.metrics(report, focus, room),
        Section(f"Slices{on}", slices),
        Section(f"Runs{on}", details.run_table(metric, room)),
    ]


def small_print(report: Report, focus: Focus, room: Room) -> list[Block]:
    lines = [_statistics(report, focus), *(_arm(name, arm) for name, arm in details.arms(report).items())]
    remarks = details.remarks(report, room)
    if report.baseline and report.cases.paired != max(report.baseline.cases, report.candidate.cases):
        lines.append(details.pairing(report))
    lines += [*remarks[: room.rows], wording.provenance(report)]
    return [*(Paragraph(line, quiet=True) for line in lines if line), *left_out(len(remarks), room.rows, "notes")]


def _statistics(report: Report, focus: Focus) -> Text:
    metric = focus.metric
    if metric is None or not metric.paired:
        return ()
    about = say("On ", code(metric.name), ": ") if len(report.metrics) > 1 else "All cases: " if focus.slice else ""
    adjusted = f" ({p_value(metric.p_adjusted)} adjusted)" if metric.p_adjusted != metric.p_value else ""
    return say(
        about,
        "Before the recheck, " if metric.recheck else "",
        f"p = {p_value(metric.p_value)} for a regression{adjusted}, McNemar's p = {p_value(metric.mcnemar_p)}, ",
        f"95% interval on traffic {figures.interval(metric, metric)}.",
    )


def _arm(name: str, arm: Arm) -> Text:
    facts = [
        count(arm.cases, "case"),
        count(arm.runs, "run"),
        count(arm.errors, "error") if arm.errors else "",
        "" if arm.truncated is None else f"{arm.truncated:,} truncated",
        f"{arm.cached:,} cached" if arm.cached else "",
    ]
    return say(f"{name}: ", code(arm.source), " (", code(arm.format), "), ", join(facts, ", "), ".")
