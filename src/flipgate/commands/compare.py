"""`flipgate compare`."""

import sys
from typing import Any

import click

from flipgate import api
from flipgate.commands import options
from flipgate.commands.judging import Judging, judging_options, recheck_options


@click.command()
@click.argument("baseline", callback=options.named)
@click.argument("candidate", callback=options.named)
@judging_options
@recheck_options
def compare(baseline: str, candidate: str, **given: Any) -> None:
    """Judge a candidate against a baseline: pass, warn or block.

    Each is a file, a folder or a quoted glob. Files that hold the same cases are repeats, and files that hold
    different cases are shards of one run.
    """
    judging = Judging(given, results=[baseline, candidate])
    sys.exit(judging.finish(api.compare(baseline, candidate, **judging.keywords)))
