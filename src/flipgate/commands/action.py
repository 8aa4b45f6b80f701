"""`flipgate action`."""

import os
import sys

import click


@click.command()
def action() -> None:
    """Run as the GitHub Action, on the runner's INPUT_ variables."""
    from flipgate.hosts.github.entry import main

    sys.exit(main(os.environ))
