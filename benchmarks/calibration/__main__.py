"""Run every scenario, and write the tables and the plot into docs/."""

import multiprocessing
import os
from pathlib import Path

import click

from benchmarks.calibration import plot, scenarios, tables, tally
from benchmarks.manual import DOCS, fill

TRIALS = 4000


@click.command()
@click.option("--trials", type=click.IntRange(200), default=TRIALS, show_default=True, help="Fewer only print.")
@click.option(
    "--real",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=DOCS.parent.parent / "shared/real",
    help="The folder of published runs that docs/calibration.md describes.",
)
def main(trials: int, real: Path) -> None:
    rows = scenarios.simulated_tables(trials) | scenarios.real_tables(real, trials)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool() as pool:
        pending = {name: pool.map_async(tally.run, each, chunksize=1) for name, each in rows.items()}
        with click.progressbar(pending.items(), label="Tables") as progress:
            results = {name: each.get() for name, each in progress}
    markdown = tables.as_markdown(results)
    click.echo("\n\n".join(f"{name}\n{text}" for name, text in markdown.items()))
    if trials >= TRIALS:
        fill(DOCS / "calibration.md", markdown)
        plot.draw(results, DOCS / "images/calibration.png")


if __name__ == "__main__":
    main()
