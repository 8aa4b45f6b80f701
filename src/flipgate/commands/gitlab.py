"""`flipgate gitlab`. Every command imports this module, so the work is imported only when it runs."""

import contextlib
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import click

from flipgate.commands import options
from flipgate.commands.judging import Judging, judging_options, recheck_options
from flipgate.errors import CANNOT_JUDGE
from flipgate.hosts.workspace import relative

if TYPE_CHECKING:
    from flipgate.hosts.gitlab.host import GitLab
    from flipgate.hosts.task import Task

USUAL_CANDIDATE = "flipgate-results"
USUAL_BASELINE_JOB = "eval"


@click.command()
@click.argument("candidate", required=False, callback=options.named)
@options.file("--run", metavar="DIR", help="Judge a folder that `flipgate run` made, in place of CANDIDATE.")
@options.file("--baseline", metavar="RESULTS", help="Results at hand to compare with, so that none are looked up.")
@options.file(
    "--baseline-job",
    metavar="NAME",
    help=f"The job whose artifacts on the default branch are the baseline.  [default: {USUAL_BASELINE_JOB}]",
)
@click.option("--name", metavar="SUITE", default="", help="One of several suites, with a note and a label of its own.")
@click.option(
    "--config-from",
    type=click.Choice(["base", "workspace"]),
    default="base",
    show_default=True,
    help="Where the config and the floor are read: the base commit, or the checkout.",
)
@judging_options
@recheck_options
def gitlab(
    candidate: str | None,
    run: str | None,
    baseline: str | None,
    baseline_job: str | None,
    name: str,
    config_from: Literal["base", "workspace"],
    **given: Any,
) -> None:
    """Gate a merge request, in a job of GitLab CI.

    It finds the baseline, takes the config from the base commit, keeps one note on the merge request, and heeds the
    label flipgate-override. The last two need an access token in FLIPGATE_GITLAB_TOKEN. CANDIDATE is by default
    flipgate-results.
    """
    from flipgate.hosts import flow

    if candidate and run:
        raise click.UsageError("Give CANDIDATE or --run, and not both.")
    if baseline and baseline_job:
        raise click.UsageError("Give --baseline or --baseline-job, and not both.")
    candidate = None if run else candidate or USUAL_CANDIDATE
    judging = Judging(given, results=[candidate, run, baseline])
    task = _task(given, judging, candidate=candidate, run=run, baseline=baseline)
    task = replace(task, name=name, config_from=config_from)
    with _connect(task, baseline_job or USUAL_BASELINE_JOB) as host:
        outcome = flow.gate(host, task)
    if outcome is None:
        sys.exit(CANNOT_JUDGE)
    sys.exit(judging.finish(outcome.report, name=name, notices=outcome.notices, hide=host.hide_token))


def _task(given: Mapping[str, Any], judging: Judging, *, run: str | None, **results: str | None) -> "Task":
    from flipgate.hosts.task import Task

    keywords = dict(judging.keywords)
    results |= {name: keywords.pop(name, None) for name in ("recheck_baseline", "recheck_candidate")}
    # The flow reads these itself, from the base commit.
    config, floor = (given[name] and relative(given[name]) for name in ("config", "floor"))
    for name in ("config", "floor", "progress"):
        del keywords[name]
    return Task(
        run=run,
        config=config,
        floor=floor,
        history=keywords.pop("history"),
        answers=keywords.pop("answers"),
        options=keywords,
        **{name: [source] for name, source in results.items() if source},
    )


def _connect(task: "Task", baseline_job: str) -> contextlib.closing["GitLab"]:
    from flipgate.hosts.gitlab.host import GitLab
    from flipgate.hosts.gitlab.variables import read_variables
    from flipgate.hosts.http import Patience

    return contextlib.closing(GitLab(read_variables(os.environ), task, baseline_job, Patience()))
