"""Run every scenario, and write results.csv, and the tables and the plot in docs/."""

import multiprocessing
import os
import re
from pathlib import Path

import click

from benchmarks.calibration import plot, results, scenarios, tally
from benchmarks.calibration.tables import as_markdown
from benchmarks.manual import DOCS, fill


@click.command()
@click.option("--only", metavar="REGEX", help="Run only the rows whose `table: row` matches, and keep the rest.")
@click.option("--jobs", type=click.IntRange(1), help="Processes. By default one for each core.")
@click.option(
    "--real",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=DOCS.parent.parent / "shared/real",
    help="The folder of published runs that docs/calibration.md describes.",
)
def main(only: str | None, jobs: int | None, real: Path) -> None:
    tables = scenarios.tables(real)
    rows = {(table.name, row.name): row for table in tables for row in table.rows}
    kept = results.load() if only else {}
    wanted = [key for key in rows if key not in kept or re.search(only or "", ": ".join(key))]

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        for key, made in zip(wanted, pool.imap(tally.run, [rows[key] for key in wanted]), strict=True):
            click.echo(": ".join(key))
            kept[key] = made
            results.save({key: kept[key] for key in rows if key in kept})

    markdown = as_markdown(tables, kept)
    click.echo(markdown["targets"])
    fill(DOCS / "calibration.md", markdown)
    plot.draw(kept, DOCS / "images/calibration.png")


if __name__ == "__main__":
    main()
