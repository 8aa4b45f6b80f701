"""Which of a plain file's columns are metrics, and their values."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flipgate.phrases import some
from flipgate.reading.part import Part
from flipgate.reading.plain import names
from flipgate.reading.plain.table import Table
from flipgate.reading.scores import UnreadableScore, shows_decimal_commas, to_score, to_scores
from flipgate.reading.values import ABSENT
from flipgate.results import Role, Scores


def find_metrics(table: Table, part: Part, taken: Collection[str], semicolons: bool) -> set[str]:
    """Fill in the part's metrics, and give the columns that they came from. `taken` have another purpose."""
    options = table.reading.options
    named = {key: name for name in options.metrics if (key := table.find(name)) in table.columns}
    fields = {table.find(name) for name in options.fields or ()}
    used = set()
    numeric = (cells for key, cells in table.columns.items() if names.kind_of(table.spelling[key]) != "never")
    comma_hint = semicolons or any(map(shows_decimal_commas, numeric))

    def add(key: str, kind: names.Kind) -> None:
        name = named.get(key) or names.metric_name(table.spelling[key])
        if name in part.metrics:
            name = table.spelling[key]
        if scores := _read(table.columns[key], name, kind, part, comma_hint):
            role: Role = "cost" if names.kind_of(table.spelling[key]) == "cost" else "score"
            lower = role == "cost" or key in names.LOWER_IS_BETTER
            part.metrics[name] = replace(scores, role=role, direction="lower" if lower else "higher")
            used.add(key)

    for key in table.columns:
        kind = "score" if key in named else names.kind_of(table.spelling[key])
        if key in named or (kind != "never" and key not in taken and (kind == "score" or key not in fields)):
            add(key, kind)
    if not any(names.kind_of(table.spelling[key]) == "score" or key in names.LAST_RESORT for key in used):
        for key in names.LAST_RESORT:
            if key in table.columns and key not in taken:
                add(key, "other" if has_scores(part) else "likely")
                if key in used:
                    break
    kinds = {table.spelling[key]: names.kind_of(table.spelling[key]) for key in sorted(used - named.keys())}
    if "score" in kinds.values() and (guessed := [name for name, kind in kinds.items() if kind == "other"]):
        part.notes.append(
            f"Also read as scores: {some(guessed)}. If that is wrong, use --metric, or `gate: false` or `direction` in "
            "the config."
        )
    return used


def has_scores(part: Part) -> bool:
    return any(scores.role == "score" for scores in part.metrics.values())


def _read(cells: Sequence[Any], name: str, kind: names.Kind, part: Part, comma_hint: bool) -> Scores | None:
    try:
        values, applies = to_scores(cells, comma_hint)
    except UnreadableScore as error:
        if kind == "score" or (kind != "cost" and _mostly_scores(cells)):
            fix = error.fix if kind == "score" else f"{error.fix} If {name} is not a metric, name it in slice_by."
            raise part.error_at(error.index, f"{name} {error.problem}", fix) from error
        if kind == "cost":
            part.notes.append(f"The column {name} was not read, as one of its values {error.problem}.")
        return None
    if kind in ("other", "cost") and np.isnan(values).all():
        part.blank.append(name)
        return None
    return Scores(values, applies)


def _mostly_scores(cells: Sequence[Any]) -> bool:
    """Whether this is a metric with a bad value in it, rather than text with a number in it."""
    if set(map(type, cells)) <= {str, type(None), type(ABSENT)}:
        readable = [cell for cell in set(cells) if (score := to_score(cell)) is not None and score == score]
        # One word alone may mean something else, as `no` does among languages.
        if len(readable) < 2 and all(map(str.isalpha, readable)):
            return False
    scores = list(map(to_score, cells))
    return sum(score is not None and score == score for score in scores) >= scores.count(None)


def settle_unscored(part: Part) -> None:
    """A row with an error, or with no score at all, is unscored on every metric."""
    graded = {name: scores for name, scores in part.metrics.items() if scores.role != "cost"} or part.metrics
    unscored = ~np.logical_or.reduce([scores.applies for scores in graded.values()])
    if part.error is not None:
        unscored |= part.error
    for scores in part.metrics.values():
        scores.values[unscored] = np.nan
    for scores in graded.values():
        scores.applies[unscored] = True


def in_order(metrics: dict[str, Scores]) -> dict[str, Scores]:
    return {name: metrics[name] for name in sorted(metrics, key=lambda n: (metrics[n].role == "cost", names.rank(n)))}
