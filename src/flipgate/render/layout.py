"""What a report shows and in what order, within a given room."""

from flipgate.phrases import amount, count
from flipgate.render import details, figures, findings, tables, wording
from flipgate.render.blocks import Block, Gauge, Paragraph, Room, Section, Strong, say
from flipgate.render.wording import Focus
from flipgate.report import Finding, Report

FINDINGS_IN_VIEW = 4


def opening(report: Report, focus: Focus, room: Room) -> list[Block]:
    """What follows the headline: why, how large, and what to do."""
    blocks: list[Block] = [Paragraph(findings.line(f, room)) for f in _explained_first(report, focus)]
    if size := wording.size(report, focus):
        blocks.append(Paragraph(size))
    if step := wording.next_step(report, focus):
        blocks.append(Paragraph(say(Strong("Next:"), " ", step)))
    return blocks


def _explained_first(report: Report, focus: Focus) -> list[Finding]:
    """The headline's own finding, unless the size of the change says it all, and why an override failed."""
    refusals = [f for f in report.findings if f.code == "override-refused" and f is not focus.finding][:1]
    lead = focus.finding
    if lead and (lead.code == "behaviour-shift" or focus.is_confirmed or not focus.is_about_the_change):
        return [lead, *refusals]
    return refusals


def _gauge(focus: Focus) -> list[Block]:
    metric, change = focus.metric, focus.change
    # Beside a block for missing rows, a gauge of the rows that are left would only reassure.
    if metric is None or change is None or not focus.is_about_the_change or focus.is_confirmed:
        return []
    if focus.finding and focus.finding.code == "behaviour-shift":
        # The churn is between two single runs, so it is no yardstick for the means of repeats.
        if metric.runs or not change.floor.churn:
            return []
        cases = [("moved", change.worse + change.better), ("noise", change.floor.churn)]
        return [Gauge([(name, size, count(size, "case")) for name, size in cases])]
    noise = figures.noise(change)
    if not noise or not change.delta:
        return []
    bars = [("rise" if change.delta > 0 else "drop", abs(change.delta)), ("noise", noise)]
    return [Gauge([(name, size, amount(size, metric.unit_range)) for name, size in bars])]


def remaining_findings(report: Report, focus: Focus) -> list[Finding]:
    explained = {id(finding) for finding in _explained_first(report, focus)}
    return [finding for finding in report.findings if id(finding) not in explained]


def in_view(report: Report, focus: Focus, room: Room) -> tuple[list[Block], Section]:
    """What stands below the headline, and the findings that it has no room for."""
    rest = remaining_findings(report, focus)
    serious = findings.lines(report, [f for f in rest if f.level != "note"], room)
    notes = findings.lines(report, [f for f in rest if f.level == "note"], room)
    shown, folded = serious[:FINDINGS_IN_VIEW], serious[FINDINGS_IN_VIEW:] + notes
    title = "More findings" if len(folded) > len(notes) else "Notes"
    view = [*opening(report, focus, room), *_gauge(focus), *_small_table(report, focus), *findings.listed(shown, room)]
    return view, Section(f"{title} ({len(folded):,})", findings.listed(folded, room))


def lay_out(report: Report, focus: Focus, room: Room) -> tuple[list[Block], list[Section]]:
    """What is in view below the headline, and what is folded."""
    view, more_findings = in_view(report, focus, room)
    sections = [
        more_findings,
        details.moved_cases(report, focus, room),
        details.named_cases(report, room),
        details.recheck(report, room),
        details.metrics(report, focus, room),
        details.slices(report, focus, room),
        details.runs(report, focus, room),
        details.statistics(report, focus, room, shown=view),
        details.inputs(report, room),
    ]
    return view, [section for section in sections if section.blocks]


def _small_table(report: Report, focus: Focus) -> list[Block]:
    metric = focus.metric
    if metric is None or not any(each.paired for each in report.metrics):
        return []
    found = tables.outcomes(report)
    if focus.slice:
        rows = details.slice_rows(metric, found, details.ROWS_IN_VIEW)
        return [tables.slices([*rows, (say("All cases"), metric, metric)], found)]
    shown = details.metrics_in_view(report, focus)
    if len(shown) == 1 and metric.table:
        return [tables.two_by_two(metric, metric.table)]
    return [tables.metrics(shown, found)]
