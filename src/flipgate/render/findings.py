"""Findings as lines of a report."""

from collections.abc import Sequence

from flipgate.phrases import clip, p_value
from flipgate.render import figures, tables, wording
from flipgate.render.blocks import Block, Bullets, Code, Room, Strong, Text, code, join, left_out, say
from flipgate.report import Change, Finding, Metric, Report

_MOST_ON_A_LINE = 4


def line(finding: Finding, room: Room) -> Text:
    return say(_label(finding), clip(finding.message, room.message))


def lines(report: Report, findings: Sequence[Finding], room: Room) -> list[Text]:
    """Regressions of one kind share a short line, since the headline and the tables already spell them out."""
    metrics = {metric.name: metric for metric in report.metrics}
    groups: dict[object, list[Finding]] = {}
    for position, finding in enumerate(findings):
        short = _is_plain_regression(finding, metrics.get(finding.metric or ""))
        groups.setdefault((finding.code, finding.level) if short else position, []).append(finding)
    return [
        _regressions(group, metrics) if isinstance(key, tuple) else line(group[0], room)
        for key, group in groups.items()
    ]


def listed(items: Sequence[Text], room: Room) -> list[Block]:
    return [Bullets(items[: room.findings]), *left_out(len(items), room.findings, "findings")] if items else []


def _label(finding: Finding) -> Text:
    level = "Overridden" if finding.lifted else finding.level.capitalize()
    return say(Strong(level, wording.TONES[finding.level]), " ", Code(finding.code), ": ")


def _is_plain_regression(finding: Finding, metric: Metric | None) -> bool:
    if metric is None:
        return False
    if finding.code == "regression":
        return not (metric.recheck and metric.recheck.outcome == "confirmed")
    return finding.code == "slice-regression" and finding.slice is not None and bool(metric.slices)


def _regressions(group: Sequence[Finding], metrics: dict[str, Metric]) -> Text:
    parts = []
    for finding in group[:_MOST_ON_A_LINE]:
        metric = metrics[finding.metric or ""]
        part = wording.slice_of(finding, metric)
        change: Change = part or metric
        where = say(tables.slice_label(part, metric), " on " if len(metrics) > 1 else "") if part else ()
        name = say(where, code(metric.name) if len(metrics) > 1 or not part else "")
        parts.append(say(name, f" {figures.delta(change, metric)} (p = {p_value(change.p_adjusted)})"))
    more = f" and {len(group) - len(parts):,} more" if len(group) > len(parts) else ""
    return say(_label(group[0]), join(parts, ", "), more, ".")
