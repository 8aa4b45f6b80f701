"""What a report shows and in what order, within a given room."""

from collections.abc import Sequence

from flipgate.phrases import amount, clip
from flipgate.render import details, figures, tables, wording
from flipgate.render.blocks import Block, Bullets, Code, Gauge, Paragraph, Room, Section, Strong, Text, left_out, say
from flipgate.render.wording import Focus
from flipgate.report import Finding, Report

ROWS_IN_VIEW = 6
FINDINGS_IN_VIEW = 4


def opening(report: Report, focus: Focus, room: Room) -> list[Block]:
    """What follows the headline: why, how large, and what to do."""
    blocks: list[Block] = [Paragraph(finding_line(f, room)) for f in _explained_first(report, focus)]
    if size := wording.size(report, focus):
        blocks += [Paragraph(size), *_gauge(focus)]
    if step := wording.next_step(report, focus):
        blocks.append(Paragraph(say(Strong("Next:"), " ", step)))
    return blocks


def _explained_first(report: Report, focus: Focus) -> list[Finding]:
    """The headline's own finding, unless the size of the change says it all, and why an override failed."""
    refusals = [f for f in report.findings if f.code == "override-refused" and f is not focus.finding][:1]
    if focus.finding and focus.finding.code not in wording.ABOUT_THE_CHANGE:
        return [focus.finding, *refusals]
    return refusals


def _gauge(focus: Focus) -> list[Block]:
    metric, change = focus.metric, focus.change
    # Beside a block for missing rows, a gauge of the rows that are left would only reassure.
    if metric is None or change is None or (focus.finding and focus.finding.code not in wording.ABOUT_THE_CHANGE):
        return []
    noise = figures.noise(change)
    if not noise or not change.delta:
        return []
    label = "rise" if change.delta > 0 else "drop"
    bars = [(label, abs(change.delta)), ("noise", noise)]
    return [Gauge([(name, size, amount(size, metric.unit_range)) for name, size in bars])]


def finding_line(finding: Finding, room: Room) -> Text:
    level = "Overridden" if finding.lifted else finding.level.capitalize()
    tone = wording.TONES[finding.level]
    return say(Strong(level, tone), " ", Code(finding.code), ": ", clip(finding.message, room.message))


def finding_lines(findings: Sequence[Finding], room: Room) -> list[Block]:
    shown = [finding_line(finding, room) for finding in findings[: room.findings]]
    return [Bullets(shown), *left_out(len(findings), len(shown), "findings")] if findings else []


def remaining_findings(report: Report, focus: Focus) -> list[Finding]:
    explained = {id(finding) for finding in _explained_first(report, focus)}
    return [finding for finding in report.findings if id(finding) not in explained]


def lay_out(report: Report, focus: Focus, room: Room) -> tuple[list[Block], list[Section]]:
    """What is in view below the headline, and what is folded."""
    findings = remaining_findings(report, focus)
    in_view = min(FINDINGS_IN_VIEW, sum(finding.level != "note" for finding in findings))
    folded = findings[in_view:]
    title = "Notes" if all(finding.level == "note" for finding in folded) else "More findings"
    table = _small_table(report, focus)
    view = [*opening(report, focus, room), *table, *finding_lines(findings[:in_view], room)]
    sections = [
        Section(f"{title} ({len(folded):,})", finding_lines(folded, room)),
        details.moved_cases(report, focus, room),
        details.named_cases(report, room),
        details.recheck(report, room),
        details.metrics(report, focus, room, shown=0 if focus.slice else ROWS_IN_VIEW),
        details.slices(report, focus, room, shown=ROWS_IN_VIEW if focus.slice else 0),
        details.runs(report, focus, room),
        details.statistics(report, focus, room, shown=table),
        details.inputs(report, room),
    ]
    return view, [section for section in sections if section.blocks]


def _small_table(report: Report, focus: Focus) -> list[Block]:
    metric = focus.metric
    if metric is None or not any(each.paired for each in report.metrics):
        return []
    found = tables.outcomes(report)
    if focus.slice:
        rows = details.slice_rows(metric, found, ROWS_IN_VIEW)
        return [tables.changes("Slice", [*rows, (say("All cases"), metric, metric)], found)]
    if len(report.metrics) == 1 and metric.table:
        return [tables.two_by_two(metric, metric.table)]
    shown = details.by_interest(report, focus)[:ROWS_IN_VIEW]
    return [tables.changes("Metric", [(tables.metric_label(each), each, each) for each in shown], found)]
