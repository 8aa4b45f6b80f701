"""`flipgate init`. Every command imports this module, so the work is imported only when it runs."""

import sys

import click

from flipgate.commands import options


@click.command()
@click.argument("results", required=False, callback=options.named)
@click.option(
    "--command", metavar="TEXT", help="The shell command that runs your eval. By default the harness's usual."
)
@click.option("--branch", metavar="NAME", help="The branch that pull requests merge into. By default origin's default.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow gets flipgate.")
@options.id_field
@options.select
@click.option("--metric", "metrics", metavar="NAME", multiple=True, help="Gate just the metrics named.")
@click.option("--slice-by", metavar="FIELD", multiple=True, help="Test each value of this field as a slice.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
def init(
    results: str | None,
    command: str | None,
    branch: str | None,
    action: str | None,
    id_field: str | None,
    select: dict[str, str],
    metrics: tuple[str, ...],
    slice_by: tuple[str, ...],
    force: bool,
) -> None:
    """Write flipgate.yml and a GitHub workflow.

    Run it at the root of your repository. Given RESULTS from your eval (a file, a folder or a quoted glob), it
    recognises the harness, and suggests metrics and slices. It asks questions only on a terminal.
    """
    from flipgate.policy import Policy
    from flipgate.scaffold import draft
    from flipgate.scaffold.advice import advice

    if not force:
        draft.refuse_to_replace()
    asks = _on_a_terminal()
    if asks and results is None:
        results = _ask("Results of your eval, to fit the config to (Enter for none)")
    policy = Policy(id_field=id_field, select=dict(select), slice_by=list(slice_by))
    sample = draft.read_sample(results, policy, metrics) if results else None
    harness = draft.harness_of(sample)
    if command is None:
        question = f"The command that runs your eval ({harness.hint or 'Enter for the usual one'})"
        command = _ask(question, harness.command) if asks else harness.command
    workflow = draft.workflow_for(harness, command, branch, action)
    draft.write(workflow, policy, metrics, sample)
    click.echo(advice(workflow, policy, sample))


def _on_a_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _ask(question: str, default: str = "") -> str:
    return str(click.prompt(question, default=default, show_default=bool(default))).strip()
