"""The command line: options in, exit code out."""

import click

from flipgate.commands.action import action
from flipgate.commands.compare import compare
from flipgate.commands.floor import floor
from flipgate.commands.gitlab import gitlab
from flipgate.commands.history import history
from flipgate.commands.init import init
from flipgate.commands.output import complain
from flipgate.commands.plan import plan
from flipgate.commands.run import run
from flipgate.commands.show import show
from flipgate.errors import CANNOT_JUDGE, DriftError, explain
from flipgate.version import __version__


class _Gate(click.Group):
    """Exit 1 means a block, so nothing else that goes wrong may end with it, as it would in Python and click."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (click.UsageError, click.exceptions.Exit):
            raise
        except DriftError as error:
            complain(f"{error} No floor was written.")
            ctx.exit(1)
        except (KeyboardInterrupt, EOFError, click.Abort):
            complain("interrupted.")
        except Exception as error:
            complain(explain(error))
        raise click.exceptions.Exit(CANNOT_JUDGE)


@click.group(
    cls=_Gate,
    commands=[run, compare, floor, history, show, plan, init, gitlab, action],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="flipgate")
def main() -> None:
    """A release gate for LLM evals that tells regressions from noise.

    Exit codes: 0 pass or warn, 1 block, 2 could not judge.
    """
