"""From a plain file's columns to attempts: ids, runs, flags, content and metadata."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from flipgate.errors import InputError
from flipgate.phrases import some
from flipgate.reading.columns import take_rows
from flipgate.reading.part import NotResults, Part
from flipgate.reading.plain import names
from flipgate.reading.plain.long_form import pivot
from flipgate.reading.plain.metrics import find_metrics, has_scores, in_order, settle_unscored
from flipgate.reading.plain.table import Table
from flipgate.reading.scores import SKIPPED, to_score
from flipgate.reading.values import (
    EXPECTED_NAMES,
    INPUT_NAMES,
    LENGTH_STOPS,
    OUTPUT_NAMES,
    combine,
    field_value,
    is_plausible_field,
    label,
)
from flipgate.results import Bools

NEEDED = (
    "flipgate needs a case_id and a score for each case, in JSONL, JSON, CSV or TSV, or the results of Inspect AI, "
    "promptfoo, lm-evaluation-harness, DeepEval, pydantic-evals, pytest (JUnit XML), SWE-bench or OpenAI evals."
)
ONLY_AN_ERROR = "the file holds an error, and no results", "Run the eval again."


def to_part(table: Table, format: str, *, semicolons: bool = False, header_line: int | None = None) -> Part:
    part = Part(table.file.name, format, lines=table.finish())
    if not table.rows:
        return part
    id_field = table.reading.options.id_field
    id_key = table.find(id_field) if id_field else table.first(names.ID)
    used = find_metrics(table, part, [id_key or ""], semicolons)
    if id_key not in table.columns or not (has_scores(part) or _has_named_metric(table, part)):
        raise _lacking(table, part, id_key, header_line or part.line(0))
    part.ids = _labels(table, id_key, part, "id")
    metric_key = table.first(names.METRIC) if sum(s.role == "score" for s in part.metrics.values()) == 1 else None
    metrics = _labels(table, metric_key, part, "metric") if metric_key else None
    run_key = _run_column(table, part.ids, metrics)
    part.runs = _labels(table, run_key, part, "run") if run_key else None
    _add_flags(table, part)
    _add_text(table, part)
    _add_metadata(table, part, {*used, id_key, run_key, metric_key})
    if (skipped := _skipped(table, part, used)).any():
        part = take_rows(part, np.flatnonzero(~skipped))
        metrics = metrics and [name for name, skip in zip(metrics, skipped, strict=True) if not skip]
    if metrics:
        part = pivot(part, metrics)
    else:
        settle_unscored(part)
    part.metrics = in_order(part.metrics)
    return part


def _has_named_metric(table: Table, part: Part) -> bool:
    return any(name in part.metrics for name in table.reading.options.metrics)


def list_names(found: Sequence[str]) -> str:
    """Names of fields, leaving out any that is rather text: a file with no header has an answer in their place."""
    listed = [name for name in found if re.fullmatch(r"[\w.@/#()%-]{1,30}( [\w.()%-]{1,12}){0,2}", name)]
    return some(listed, 12) or "nothing that looks like a name"


def _lacking(table: Table, part: Part, id_key: str | None, line: int | None) -> InputError:
    found = f"(found: {list_names(list(table.spelling.values()))})"
    id_field = table.reading.options.id_field
    if id_key in table.columns:
        fix = "Call it score or passed, or name it with --metric, which takes a dotted path."
        return table.file.error(f"no field holds a score {found}", fix, line)
    if id_field or any(names.kind_of(name) == "score" for name in table.spelling.values()) or has_scores(part):
        problem = f"there is no field {id_field} {found}" if id_field else f"no field holds a case id {found}"
        fix = "Call it case_id, or name it with --id-field, which takes a dotted path."
        # One row with no id is a summary of a run, and not a run with its ids missing.
        return (NotResults if table.rows == 1 and not id_field else InputError)(
            problem, fix=fix, path=part.path, line=line
        )
    if (errors := _flags(table, names.ERROR, _is_error)) is not None and errors.any():
        return table.file.error(*ONLY_AN_ERROR, line)
    return NotResults(f"no field holds a case id or a score {found}", fix=NEEDED, path=part.path, line=line)


def _labels(table: Table, key: str, part: Part, what: str) -> list[str]:
    cells = table.columns[key]
    labels: list[Any]
    try:
        labels = list(map(str.strip, cells))
    except TypeError:
        labels = _numerals(cells) if what == "id" and set(map(type, cells)) == {int} else _mapped(cells, label)
    if not all(labels):
        row = next(row for row, text in enumerate(labels) if not text)
        name = table.spelling[key]
        raise part.error_at(row, f"the row has no {name}", f"Give every row its {what}, as text or a number.")
    # pandas writes whole numbers like this once a column has had a gap.
    if labels[0].endswith(".0") and all(re.fullmatch(r"(0|[1-9][0-9]*)\.0", text) for text in labels):
        return [text[:-2] for text in labels]
    return labels


def _numerals(numbers: Sequence[int]) -> list[str]:
    """Three times as fast as calling `str` on each."""
    return msgspec.json.encode(numbers)[1:-1].decode().split(",")


def _mapped(cells: Sequence[Any], function: Callable[[Any], Any]) -> list[Any]:
    """Apply a function once to each distinct value."""
    kinds = set(map(type, cells))
    # True and 1 are one key to a dict.
    if kinds & {dict, list} or (bool in kinds and kinds & {int, float}):
        return list(map(function, cells))
    table = {cell: function(cell) for cell in set(cells)}
    return list(map(table.__getitem__, cells))


def _run_column(table: Table, ids: list[str], metrics: list[str] | None) -> str | None:
    """`run` always names the run. A column such as `seed` or `attempt` does only where ids repeat."""
    keys = [key for key in names.RUN if key in table.columns]
    if not keys or keys[0] == "run":
        return next(iter(keys), None)
    if len(set(zip(ids, metrics, strict=True) if metrics else ids)) == len(ids):
        return None
    return next((key for key in keys if len(set(_mapped(table.columns[key], label))) > 1), None)


def _flags(table: Table, keys: Sequence[str], is_set: Callable[[Any], bool]) -> Bools | None:
    columns = [_mapped(table.columns[key], is_set) for key in keys if key in table.columns]
    return np.asarray(np.array(columns, dtype=np.bool_).any(axis=0)) if columns else None


def _is_error(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() not in ("", "false", "no", "0", "0.0", "none", "null", "nan", "na", "n/a", "-")
    return bool(value) and value == value


def _is_true(value: object) -> bool:
    return to_score(value) == 1


def _is_word(words: frozenset[str]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and value.strip().lower() in words


def _either(one: Bools | None, other: Bools | None) -> Bools | None:
    return one if other is None else other if one is None else one | other


def _add_flags(table: Table, part: Part) -> None:
    errored = _flags(table, ["status"], _is_word(frozenset(("error", "errored"))))
    part.error = _either(_flags(table, names.ERROR, _is_error), errored)
    stopped = _flags(table, names.STOP, _is_word(LENGTH_STOPS))
    part.truncated = _either(_flags(table, names.TRUNCATED, _is_true), stopped)
    part.cached = _flags(table, names.CACHED, _is_true)


def _skipped(table: Table, part: Part, metric_keys: set[str]) -> Bools:
    """Rows that say that they were skipped: in a column for that, or in place of every score."""
    skipped = _either(_flags(table, names.SKIPPED, _is_true), _flags(table, ["status"], _is_word(SKIPPED)))
    no_score = ~np.any([s.applies for s in part.metrics.values() if s.role == "score"], axis=0)
    if no_score.any() and (said := _flags(table, sorted(metric_keys), _is_word(SKIPPED))) is not None:
        skipped = _either(skipped, no_score & said)
    return np.zeros(table.rows, dtype=np.bool_) if skipped is None else skipped


def _add_text(table: Table, part: Part) -> None:
    """The prompt is shown, but is no part of the content: it is often the very thing under test."""
    given, expected, output = map(table.first, (INPUT_NAMES, EXPECTED_NAMES, OUTPUT_NAMES))
    columns = [table.hashes(key) for key in (given, expected) if key]
    if columns:
        part.content = combine(*columns) if len(columns) == 2 else columns[0].copy()
        part.basis = " and ".join(name for name, key in (("input", given), ("expected answer", expected)) if key)
        unscored = np.logical_and.reduce([np.isnan(scores.values) for scores in part.metrics.values()])
        # The row of a crashed attempt often has only some of its fields, and that is no edit of the case.
        partial = np.logical_or.reduce([column == 0 for column in columns])
        part.content[partial & (unscored if part.error is None else unscored | part.error)] = 0
    part.answer = table.hashes(output) if output else None
    part.inputs = table.texts.get(given or "prompt")
    part.outputs = table.texts.get(output or "")


def _add_metadata(table: Table, part: Part, taken: set[str | None]) -> None:
    for setting, keys in names.SETUP.items():
        key = table.first([*keys, *(f"{parent}.{key}" for parent in names.METADATA_OBJECTS for key in keys)])
        if key and (values := set(_mapped(table.columns[key], label)) - {None}):
            part.setup[setting] = values
    wanted = table.reading.options.fields
    if wanted is not None:
        chosen = {name: key for name in wanted if (key := table.find(name)) in table.columns}
    else:
        flags = {*names.ERROR, *names.SKIPPED, *names.TRUNCATED, *names.STOP, *names.CACHED}
        chosen = {
            names.field_name(table.spelling[key]): key
            for key, cells in table.columns.items()
            if key not in taken and key not in flags and all(map(is_plausible_field, cells[:1000]))
        }
    for name, key in chosen.items():
        values_by_row = _mapped(table.columns[key], field_value)
        if wanted is not None or values_by_row.count(None) < table.rows:
            part.fields[name] = values_by_row
