"""The benchmark's results as Markdown, and its targets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchmarks.calibration.results import Tallies
from benchmarks.calibration.scenarios import OWN_TARGET
from benchmarks.calibration.tally import Row, Table, Tally
from benchmarks.manual import table as markdown_table


def as_markdown(tables: Sequence[Table], tallies: Tallies) -> dict[str, str]:
    made = {"targets": markdown_table(["Target", "Measured", "Missed by"], _targets(tables, tallies))}
    for table in (table for table in tables if table.columns):
        lines = (_line(table, row, tallies[table.name, row.name]) for row in table.rows)
        made[table.name] = markdown_table(["", "Trials", *table.columns.values()], lines)
    return made


def _line(table: Table, row: Row, tally: Tally) -> list[str]:
    cells = {outcome: _percent(estimate.value) for outcome, estimate in tally.items()}
    for target in (target for target in row.targets if target.outcome == "run"):
        cells["target"] = f"≥{100 * target.least:g}" if target.least else f"≤{100 * target.most:g}"
    trials = max(estimate.trials for estimate in tally.values())
    return [row.name, f"{trials:,}", *(cells.get(outcome, "") for outcome in table.columns)]


def _percent(share: float) -> str:
    return f"{100 * share:.{1 if share < 0.1 else 0}f}"


def _targets(tables: Sequence[Table], tallies: Tallies) -> Iterator[list[str]]:
    values, missed = defaultdict(list), defaultdict(list)
    for table in tables:
        for row in table.rows:
            for target in row.targets:
                value = tallies[table.name, row.name][target.outcome].value
                values[target.text].append(value)
                if not target.least <= value <= target.most:
                    missed[target.text].append(f"**{row.name}** ({value:.1%})")
    for text, measured in values.items():
        extremes = "–".join(dict.fromkeys(f"{100 * pick(measured):.1f}" for pick in (min, max)))
        yield [text, "below" if text == OWN_TARGET else f"{extremes}%", "; ".join(missed[text])]
