"""`flipgate compare`."""

import sys
from typing import Any

import click

from flipgate import api
from flipgate.commands import options
from flipgate.commands.output import Outputs
from flipgate.errors import ConfigError
from flipgate.reading.sources import is_found_in
from flipgate.render.markdown import render_markdown
from flipgate.render.terminal import render_terminal


@click.command()
@click.argument("baseline", callback=options.named)
@click.argument("candidate", callback=options.named)
@options.file("--floor", help="The noise floor. By default the config's, or flipgate-floor.json if it is there.")
@options.config
@options.file("--json", metavar="FILE|-", help="Write the JSON report.")
@options.file("--markdown", metavar="FILE|-", help="Write the Markdown report.")
@options.file("--html", metavar="FILE|-", help="Write the HTML report, which shows the answers that changed.")
@click.option("--no-answers", is_flag=True, help="Leave inputs and answers out of the HTML report.")
@click.option("--metric", "metrics", metavar="NAME", multiple=True, help="Gate just the metrics named.")
@options.id_field
@click.option("--slice-by", metavar="FIELD", multiple=True, help="Also test each value of this field as a slice.")
@click.option("--cluster-by", metavar="FIELD", help="Cases that share this field's value move together.")
@click.option("--claim", type=click.Choice(["cases", "traffic"]), help="Judge these cases, or traffic like them.")
@options.select
@options.pairs("--baseline-select", help="Like --select, for the baseline alone.")
@options.pairs("--candidate-select", help="Like --select, for the candidate alone.")
@options.file("--recheck-ids", metavar="FILE|-", help="Write the cases to run again, as JSON Lines. Empty if none.")
@options.file("--recheck-baseline", metavar="RESULTS", help="The baseline's fresh runs of those cases.")
@options.file("--recheck-candidate", metavar="RESULTS", help="The candidate's fresh runs of those cases.")
@click.option(
    "--fail-on",
    type=click.Choice(["block", "warn", "never"]),
    default="block",
    show_default=True,
    help="The mildest verdict that exits 1.",
)
@click.option(
    "--warn-exit-code",
    type=click.IntRange(0, 255),
    metavar="N",
    default=0,
    help="The exit code of a warn.  [default: 0]",
)
def compare(
    baseline: str,
    candidate: str,
    json: str | None,
    markdown: str | None,
    html: str | None,
    recheck_ids: str | None,
    no_answers: bool,
    fail_on: str,
    warn_exit_code: int,
    **settings: Any,
) -> None:
    """Judge a candidate against a baseline: pass, warn or block.

    Each is a file, a folder or a quoted glob. Files that hold the same cases are repeats, and files that hold
    different cases are shards of one run.
    """
    outputs = Outputs(
        {"--json": json, "--markdown": markdown, "--html": html, "--recheck-ids": recheck_ids},
        inputs=[baseline, candidate, *map(settings.get, ["floor", "config", "recheck_baseline", "recheck_candidate"])],
    )
    if recheck_ids and any(is_found_in(arm, recheck_ids) for arm in (baseline, candidate)):
        fix = "Write it outside their folder."
        raise ConfigError("the next comparison would take this list for results", fix=fix, path=recheck_ids)
    report = api.compare(baseline, candidate, answers=bool(html) and not no_answers, progress=True, **settings)
    if json:
        outputs.write("--json", report.to_json())
    if markdown:
        outputs.write("--markdown", render_markdown(report))
    if html:
        from flipgate.render.html import render_html

        outputs.write("--html", render_html(report))
    if recheck_ids:
        outputs.write("--recheck-ids", api.recheck_lines(report))
    outputs.tell(render_terminal(report, **outputs.style))
    sys.exit(api.exit_code(report.verdict, fail_on, warn_exit_code))
