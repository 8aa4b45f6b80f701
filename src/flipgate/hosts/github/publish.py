"""Handing over an outcome: report files, the log, annotations, the comment, the summary and outputs."""

import contextlib
from collections.abc import Callable

from flipgate import api
from flipgate.errors import ConfigError, FlipgateError
from flipgate.hosts.github import workspace
from flipgate.hosts.github.client import ApiError
from flipgate.hosts.github.inputs import CommentMode
from flipgate.hosts.github.job import Job
from flipgate.hosts.github.judge import Judgement
from flipgate.hosts.github.runner import Severity
from flipgate.render.html import render_html
from flipgate.render.markdown import COMMENT_LIMIT, render_markdown, render_markdown_error
from flipgate.render.terminal import render_terminal
from flipgate.report import Report

REPORT_FOLDER = "flipgate-report"
"""Not hidden, since upload-artifact leaves hidden folders out."""
REPORT_FILES = {
    "report-json": "report.json",
    "report-markdown": "report.md",
    "report-html": "report.html",
    "recheck-ids": "recheck-ids.jsonl",
}
BLANK_OUTPUTS = {
    **dict.fromkeys(("verdict", "worse", "better", "delta", "p-value", "baseline-sha", "floor-file"), ""),
    **dict.fromkeys(REPORT_FILES, ""),
    "overridden": "false",
    "recheck": "false",
}
SEVERITIES: dict[str, Severity] = {"block": "error", "warn": "warning"}


def publish_report(job: Job, judgement: Judgement) -> None:
    report, name, paths = judgement.report, job.inputs.name or None, _report_paths(job)
    documents = {
        "report-json": report.to_json(),
        "report-markdown": render_markdown(report, name=name, notices=job.notices),
        "report-html": render_html(report),
        "recheck-ids": api.recheck_lines(report),
    }
    for output, document in documents.items():
        workspace.write(paths[output], job.runner.hide_token(document))
    job.runner.log(render_terminal(report))

    _comment(
        job,
        job.inputs.comment,
        lambda: render_markdown(report, limit=COMMENT_LIMIT, name=name, notices=job.notices),
        problem=report.verdict != "pass",
        blocked=judgement.blocked,
    )
    for finding in report.findings:
        if finding.level in SEVERITIES:
            job.runner.annotate(SEVERITIES[finding.level], _title(job, finding.code), finding.message)
    _annotate_notices(job)
    job.runner.summarise(render_markdown(report, name=name, notices=job.notices))
    job.runner.set_outputs(BLANK_OUTPUTS | _figures(report) | paths | {"baseline-sha": judgement.baseline_sha or ""})


def publish_error(job: Job, message: str) -> None:
    """Say why nothing could be judged, everywhere that still works."""
    job.runner.annotate("error", _title(job, "could not judge"), message)
    markdown = render_markdown_error(job.runner.hide_token(message), name=job.inputs.name or None)
    outputs = BLANK_OUTPUTS | {"verdict": "error"}
    with contextlib.suppress(FlipgateError):
        job.runner.summarise(markdown)
    with contextlib.suppress(FlipgateError):
        if job.inputs.command == "compare":
            outputs["report-markdown"] = _replace_reports(job, markdown)
    with contextlib.suppress(FlipgateError):
        job.runner.set_outputs(outputs)
    with contextlib.suppress(FlipgateError):
        _comment_on_error(job, markdown)
    _annotate_notices(job)


def _replace_reports(job: Job, markdown: str) -> str:
    """An earlier step's reports must not be taken for this one's."""
    paths = _report_paths(job)
    for path in paths.values():
        workspace.discard(path)
    workspace.write(paths["report-markdown"], markdown)
    return paths["report-markdown"]


def _comment_on_error(job: Job, markdown: str) -> None:
    try:
        mode = job.inputs.comment if job.inputs.command == "compare" else "never"
    except ConfigError:
        # Whether a comment is wanted is unknown, but an earlier pass must not be left standing.
        _comment(job, "on-problem", lambda: markdown, problem=False)
    else:
        _comment(job, mode, lambda: markdown, problem=True)


def _comment(
    job: Job, mode: CommentMode, render: Callable[[], str], *, problem: bool, blocked: str | None = None
) -> None:
    """A comment that cannot be written never changes the verdict."""
    try:
        comment = None if mode == "never" else job.comment
        if comment is None or not (comment.existing or problem or mode == "always"):
            return
        if comment.head_moved():
            job.notices.append("The comment was left alone, since the pull request has a newer commit.")
        else:
            comment.write(job.runner.hide_token(render()), blocked, job.event.own_url)
    except ApiError as error:
        fork = error.status in (403, 404) and job.event.has_fork_token
        remark = " A pull request from a fork only ever gets a read-only token." if fork else ""
        job.notices.insert(0, f"The comment was not posted or updated. {error}{remark}")


def _annotate_notices(job: Job) -> None:
    for notice in job.notices:
        job.runner.annotate("warning", _title(job, "notice"), notice)


def _title(job: Job, what: str) -> str:
    return f"flipgate ({job.inputs.name}): {what}" if job.inputs.name else f"flipgate: {what}"


def _report_paths(job: Job) -> dict[str, str]:
    folder = f"{REPORT_FOLDER}/{job.inputs.slug}".rstrip("/")
    return {output: f"{folder}/{file}" for output, file in REPORT_FILES.items()}


def _figures(report: Report) -> dict[str, str]:
    figures = {
        "verdict": report.verdict,
        "overridden": str(report.override is not None).lower(),
        "recheck": str(report.recheck.pending).lower(),
    }
    if report.metrics and (headline := report.metrics[0]).delta is not None:
        figures |= {
            "worse": str(headline.worse),
            "better": str(headline.better),
            "delta": f"{headline.delta:.6g}",
            "p-value": f"{headline.p_value:.6g}",
        }
    return figures
