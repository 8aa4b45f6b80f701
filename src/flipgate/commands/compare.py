"""`flipgate compare`."""

import sys
from typing import Any

import click

from flipgate import api
from flipgate.commands import options
from flipgate.commands.judging import Judging, judging_options, recheck_options, refuse_reports_in


@click.command()
@click.argument("baseline", required=False, callback=options.named)
@click.argument("candidate", required=False, callback=options.named)
@options.file("--run", "folder", metavar="DIR", help="Judge a folder of `flipgate run` again, with no model call.")
@judging_options
@recheck_options
def compare(baseline: str | None, candidate: str | None, folder: str | None, **given: Any) -> None:
    """Judge a candidate against a baseline: pass, warn or block.

    Each is a file, a folder or a quoted glob. Files that hold the same cases are repeats, and files that hold
    different cases are shards of one run.
    """
    if folder:
        recheck = [given.pop(name) for name in ("recheck_ids", "recheck_baseline", "recheck_candidate")]
        if baseline or any(recheck):
            raise click.UsageError("--run holds both arms and their fresh attempts, so it takes no others.")
        refuse_reports_in(folder, given)
        judging = Judging(given)
        sys.exit(judging.finish(api.compare_run(folder, **judging.keywords)))
    if not (baseline and candidate):
        raise click.UsageError(f"Missing argument '{'CANDIDATE' if baseline else 'BASELINE'}'.")
    judging = Judging(given, results=[baseline, candidate])
    sys.exit(judging.finish(api.compare(baseline, candidate, **judging.keywords)))
