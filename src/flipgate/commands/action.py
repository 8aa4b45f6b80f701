"""`flipgate action`."""

import os
import sys

import click


@click.command()
@click.option("--eval", "runs_eval", is_flag=True, hidden=True, help="Be the action in run/, which runs the eval.")
def action(runs_eval: bool) -> None:
    """Run as the GitHub Action, on the runner's INPUT_ variables."""
    # requests is slow to load, and no other command needs it.
    from flipgate.hosts.github import entry, eval_entry

    sys.exit(eval_entry.main() if runs_eval else entry.main(os.environ))
