"""The HTML report: one file that loads nothing."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2

from flipgate.render import charts, details, figures, findings, layout, tables, wording
from flipgate.render.blocks import Room, left_out, plain
from flipgate.render.text import COMMAND, printable
from flipgate.report import Metric, Report

_ROOM = Room(cases=1000, rows=200, findings=200, case_lists=30, message=4000)
_MOST_CHARTS = 30


def render_html(report: Report) -> str:
    """Shows `report.answers` when they are set."""
    focus = wording.find_focus(report)
    metrics = details.by_interest(report, focus)
    paired = [metric for metric in metrics if metric.paired]
    found = tables.outcomes(report)
    flagged = {name for name, _ in found}
    reason = wording.reason(report, focus)
    style, script = _asset("report.css"), _asset("diff.js") + _asset("cases.js")
    sections = [
        details.named_cases(report, _ROOM),
        details.recheck(report, _ROOM),
        details.runs(report, focus, _ROOM),
        details.statistics(report, focus, _ROOM, shown=()),
        details.inputs(report, _ROOM),
    ]
    return _template().render(
        report=report,
        verdict=wording.VERDICTS[report.verdict],
        reason=reason,
        title=plain(reason),
        opening=layout.opening(report, focus, _ROOM),
        findings=findings.listed(findings.lines(report, layout.remaining_findings(report, focus), _ROOM), _ROOM),
        charts=[charts.chart(metric, found, _ROOM.rows) for metric in paired[:_MOST_CHARTS]],
        charts_in_view=max(1, sum(m is focus.metric or m.name in flagged for m in paired)),
        charts_left_out=left_out(len(paired), _MOST_CHARTS, "metrics"),
        cases=_cases(report, metrics, focus),
        sections=[section for section in sections if section.blocks],
        provenance=wording.provenance(report),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'",
    )


def _cases(report: Report, metrics: Sequence[Metric], focus: wording.Focus) -> dict[str, Any]:
    """What cases.js draws. Names are never keys, since some mean something to a JavaScript object."""
    answers = report.answers or {}
    return {
        "metrics": [_moved(metric) for metric in metrics if metric.moved],
        "answers": [(printable(case), text.input, text.baseline, text.candidate) for case, text in answers.items()],
        "slice": printable(focus.slice.name) if focus.slice else None,
    }


def _moved(metric: Metric) -> dict[str, Any]:
    scores = functools.cache(lambda before, after: figures.scores(before, after, metric))
    slices = sorted({name for case in metric.moved for name in case.slices})
    position = {name: i for i, name in enumerate(slices)}
    places = functools.cache(lambda names: tuple(position[name] for name in names))
    return {
        "name": printable(metric.name),
        "slices": [printable(name) for name in slices],
        # Tuples, since the garbage collector would keep scanning a million lists.
        "rows": [
            (
                printable(case.id),
                case.change,
                *scores(case.baseline, case.candidate),
                case.history,
                int(case.same_answer),
                places(case.slices),
            )
            for case in metric.moved
        ],
    }


def _asset(name: str) -> str:
    return (resources.files(__package__) / "page" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "printable": printable,
        "commands": COMMAND.split,
        "kind": lambda piece: type(piece).__name__,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "check_circular": False}
    return environment.get_template("report.html.j2")
