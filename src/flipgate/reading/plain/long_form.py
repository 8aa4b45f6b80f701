"""Long form: a row for each case and metric, with the metric's name in a column."""

import numpy as np

from flipgate.phrases import clip
from flipgate.reading import limits
from flipgate.reading.columns import first_repeat, index_names, take_rows
from flipgate.reading.part import Part
from flipgate.reading.plain import names
from flipgate.results import Scores


def pivot(part: Part, metrics: list[str]) -> Part:
    """Join the rows of each attempt. An error spoils only the metric of its own row."""
    attempt = index_names(part.ids)[1]
    if part.runs:
        runs, run = index_names(part.runs)
        attempt = np.unique(attempt * len(runs) + run, return_inverse=True)[1]
    metric_names, metric = index_names(metrics)
    if len(metric_names) > limits.COLUMNS:
        raise part.error_at(0, f"there are more than {limits.COLUMNS:,} metrics", "Rename the column of metric names.")
    if twice := first_repeat(attempt * len(metric_names) + metric):
        row = twice[1]
        problem = f"the case {clip(part.ids[row])} has the metric {clip(metrics[row])} twice in one run"
        raise part.error_at(row, problem, "Remove one of the rows, or number the repeats in a column called run.")

    by_metric = np.argsort(metric, kind="stable")
    wide = take_rows(part, by_metric[np.unique(attempt[by_metric], return_index=True)[1]])
    size = len(wide.ids)
    for flag in ("error", "truncated", "cached"):
        if (flags := getattr(part, flag)) is not None:
            setattr(wide, flag, np.bincount(attempt, weights=flags, minlength=size) > 0)

    column = next(name for name, scores in part.metrics.items() if scores.role == "score")
    given = part.metrics[column].values
    if part.error is not None:
        given = np.where(part.error, np.nan, given)
    del wide.metrics[column]
    for number, name in enumerate(metric_names):
        rows = metric == number
        values, applies = np.full(size, np.nan), np.zeros(size, dtype=np.bool_)
        values[attempt[rows]], applies[attempt[rows]] = given[rows], True
        is_cost = names.kind_of(name) == "cost"
        wide.metrics[name] = Scores(values, applies, "lower", "cost") if is_cost else Scores(values, applies)
    return wide
