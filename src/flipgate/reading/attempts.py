"""One file's columns, read by their roles: a row for each attempt, not yet sorted into cases and runs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from msgspec import Struct

from flipgate.errors import InputError
from flipgate.phrases import clip, count, some
from flipgate.reading import names
from flipgate.reading.columns import first_repeat, mapped, ranks, take
from flipgate.reading.identity import content_keys, find_id, find_input, labels, number_namesakes, split_lookalikes
from flipgate.reading.options import MOST_PROMPTS
from flipgate.reading.roles import METRIC_ROLES, Meaning, Roles
from flipgate.reading.scores import SKIPPED, to_score, why_unreadable
from flipgate.reading.table import TEXT, Column, Table
from flipgate.reading.values import combine, digest, digests, label, one_spelling
from flipgate.results import Bools, FieldUse, Hashes, Ints, Scores

_NO_ERROR = ("", "false", "no", "0", "0.0", "none", "null", "nan", "na", "n/a", "-")
_LENGTH_STOPS = ("length", "max_tokens", "model_length", "max_output_tokens")
_MOST_SETTINGS = 20


class Attempts(Struct):
    table: Table
    columns: dict[str, Any]
    """Lists and arrays with an entry per row, named as in `Results` and `Marks`. Each has `ids` and `lines`."""
    metrics: dict[str, Scores] = {}
    numbers: dict[str, Scores] = {}
    fields: dict[str, list[Any]] = {}
    settings: dict[str, set[str]] = {}
    prompts: dict[int, str | None] = {}
    """By digest."""
    basis: str = ""
    account: list[FieldUse] = []
    notes: list[str] = []

    @property
    def ids(self) -> list[str]:
        return self.columns["ids"]  # type: ignore[no-any-return]

    def error_at(self, row: int, problem: str, fix: str) -> InputError:
        return InputError(problem, fix=fix, path=self.table.path, line=int(self.columns["lines"][row]) or None)

    def scope(self, *columns: str) -> Hashes:
        """A digest of each row's values in these columns."""
        present = (np.array(mapped(self.columns[name], digest), np.uint64) for name in columns if name in self.columns)
        return reduce(combine, present, np.zeros(len(self.ids), np.uint64))

    def keep(self, rows: Ints) -> None:
        self.columns = {name: take(values, rows) for name, values in self.columns.items()}
        self.fields = {name: take(values, rows) for name, values in self.fields.items()}
        self.metrics, self.numbers = take_scores(self.metrics, rows), take_scores(self.numbers, rows)


def take_scores(metrics: dict[str, Scores], rows: Ints) -> dict[str, Scores]:
    return {name: replace(own, values=own.values[rows], applies=own.applies[rows]) for name, own in metrics.items()}


def to_attempts(table: Table, roles: Roles) -> Attempts:
    meanings = roles.of(table)
    by_role: dict[str, list[Column]] = defaultdict(list)
    for key, meaning in meanings.items():
        by_role[meaning.role].append(table.columns[key])
    attempts = Attempts(table, {"lines": table.lines}, notes=list(table.facts.notes))
    attempts.account = [FieldUse(table.columns[key].name, own.role, own.reason) for key, own in meanings.items()]
    _add_flags(attempts, by_role)
    _add_scores(attempts, meanings)
    _add_text(attempts, by_role)
    _add_names(attempts, by_role, roles)
    _add_fields(attempts, meanings)
    _add_settings(attempts, by_role)
    if (skipped := _skipped(attempts, by_role)).any():
        attempts.keep(np.flatnonzero(~skipped))
    if by_role["metric"] and attempts.ids:
        _join_long_form(attempts)
    _settle_unscored(attempts)
    return attempts


def _flags(columns: Sequence[Column], is_set: Callable[[Any], bool]) -> list[Bools]:
    return [np.array(mapped(column.cells, is_set), np.bool_) for column in columns if column.cells]


def _word(value: object) -> str:
    return (label(value) or "").lower()


def is_error(value: object) -> bool:
    return isinstance(value, tuple | list | dict) or _word(value) not in _NO_ERROR


def _add_flags(attempts: Attempts, by_role: dict[str, list[Column]]) -> None:
    table = attempts.table
    status = [table.columns["status"]] if "status" in table.columns else []
    flags = {
        "error": _flags(by_role["error"], is_error) + _flags(status, lambda cell: _word(cell) in ("error", "errored")),
        "truncated": _flags(by_role["truncated"], lambda cell: to_score(cell) == 1 or _word(cell) in _LENGTH_STOPS),
        "cached": _flags(by_role["cached"], lambda cell: to_score(cell) == 1),
    }
    if table.states_ids:
        flags["error"].append(np.zeros(table.rows, np.bool_))
    attempts.columns |= {name: np.logical_or.reduce(own) for name, own in flags.items() if own}


def _add_scores(attempts: Attempts, meanings: dict[str, Meaning]) -> None:
    table = attempts.table
    for key, meaning in meanings.items():
        column = table.columns[key]
        if meaning.role in METRIC_ROLES:
            name = column.name if meaning.name in attempts.metrics else meaning.name
            attempts.metrics[name] = _metric(attempts, key, meaning)
        elif column.stated == "score":
            attempts.notes.append(f"{clip(column.name)} was not read, as it has neither numbers nor grades.")
        elif meaning.usual:
            is_usual = np.fromiter(column.cells or (), object) == meaning.usual
            attempts.numbers[meaning.name] = Scores(is_usual.astype(np.float64), np.ones(table.rows, np.bool_))
        elif meaning.name:
            attempts.numbers[meaning.name] = Scores(table.scores(key).values, table.scores(key).applies)
    guessed = sorted(table.columns[key].name for key, own in meanings.items() if own[:2] == ("score", "values"))
    if guessed and len(guessed) < sum(scores.role == "score" for scores in attempts.metrics.values()):
        remedy = "If that is wrong, use --metric, or `gate: false` or `direction` in the config."
        attempts.notes.append(f"Also read as scores: {some(guessed)}. {remedy}")


def _metric(attempts: Attempts, key: str, meaning: Meaning) -> Scores:
    table, name = attempts.table, meaning.name
    column, parsed = table.columns[key], table.scores(key)
    if strays := int(parsed.unreadable.sum()):
        if meaning.strict:
            row = int(parsed.unreadable.argmax())
            problem, fix = why_unreadable(column.cells[row] if column.cells else TEXT)
            other = f" If {name} is not a metric, name it in slice_by." if column.hint in ("likely", "unknown") else ""
            raise table.error_at(row, f"{name} {problem}", fix + other)
        attempts.notes.append(f"{clip(name)} is unscored for {count(strays, 'value')}: neither a number nor a grade.")
    if not column.stated and meaning.reason != "config" and name != names.metric_name(column.name):
        attempts.notes.append(f"Its {names.metric_name(column.name)} is compared with the baseline's {name}.")

    spoiled = np.isin(parsed.values, meaning.unscored)
    if spoiled.any() and name not in table.reading.options.unscored:
        attempts.notes.append(
            f"{clip(name)} is -1 on {count(int(spoiled.sum()), 'attempt')}, which is read as a judge that failed. If "
            "-1 is a score, set `unscored: []` for this metric in the config."
        )
    # A format marks the scores that an error spoiled. Otherwise it spoils them all.
    if "error" in attempts.columns and column.stated != "score":
        spoiled |= attempts.columns["error"]
    values = np.where(spoiled, np.nan, parsed.values) if spoiled.any() else parsed.values
    role: Any = meaning.role
    direction = table.facts.directions.get(name, meaning.direction)
    mean = None if table.left_out else table.facts.means.get(name)
    return Scores(values, parsed.applies, direction, role, mean, meaning.direction_from)


def _add_text(attempts: Attempts, by_role: dict[str, list[Column]]) -> None:
    table, columns = attempts.table, attempts.columns
    for column in (*by_role["answer"], *by_role["failures"], *by_role["error"][:1]):
        arrays = column.arrays(table.rows)
        if column.hint == "error":
            arrays = {"error": arrays["error"] * columns["error"]} if "error" in arrays else {}
        columns |= {f"marks.{name}": array for name, array in arrays.items() if name != "digest"}
        if column.hint == "answer":
            columns["answer"] = arrays["digest"]
    shown = {
        "inputs": [table.columns[key] for key in find_input(table)],
        "expected": by_role["expected"],
        "outputs": by_role["answer"],
        "reasons": by_role["reason"],
        "failures": by_role["failures"],
        "errors": [column for column in by_role["error"] if column.kinds & {str, dict}],
    }
    for name, own in shown.items():
        if own := [column for column in own if column.texts]:
            columns[name] = own[0].texts if len(own) == 1 else _side_by_side(own)
    if "errors" in columns:
        columns["errors"] = [
            text if flag else None for text, flag in zip(columns["errors"], columns["error"], strict=True)
        ]


def _side_by_side(columns: Sequence[Column]) -> list[str | None]:
    rows = zip(*([text and f"{column.name}: {text}" for text in column.texts] for column in columns), strict=True)
    return ["\n".join(filter(None, row)) or None for row in rows]


def _content(attempts: Attempts, by_role: dict[str, list[Column]], *, is_the_id: bool) -> Hashes | None:
    """The prompt is no part of the content, as it is often the very thing under test, unless nothing else is there."""
    table = attempts.table
    if table.facts.basis:
        attempts.basis = table.facts.basis
        stated = table.columns.get("content:content")
        return stated.arrays(table.rows)["digest"] if stated else None
    given = [table.columns[key] for key in find_input(table)] if is_the_id else by_role["input"]
    parts = {"input": given, "expected answer": by_role["expected"]}
    attempts.basis = " and ".join(name for name, own in parts.items() if own)
    hashes = [reduce(combine, [each.arrays(table.rows)["digest"] for each in own]) for own in parts.values() if own]
    if not hashes or is_the_id:
        return reduce(combine, hashes) if hashes else None
    # The row of a crashed attempt often has only some of its fields, and that is no edit of the case.
    crashed = np.logical_and.reduce([np.isnan(scores.values) for scores in attempts.metrics.values()])
    is_partial = np.logical_or.reduce([own == 0 for own in hashes])
    return np.where(crashed & is_partial, np.uint64(0), reduce(combine, hashes))


def _add_names(attempts: Attempts, by_role: dict[str, list[Column]], roles: Roles) -> None:
    """Each row's id, run and content, and a key from its content where the id is only a position."""
    table, columns = attempts.table, attempts.columns
    id_key, reason = find_id(table, roles.id)
    stated = {column.stated: column.cells for column in table.columns.values() if column.stated and column.cells}
    for part, name in (("group", "groups"), ("suite", "suites"), ("selector", "selectors")):
        if cells := stated.get(part):
            columns[name] = mapped(cells, lambda cell: cell or ()) if part == "group" and not all(cells) else cells
    if table.facts.selector:
        columns.setdefault("selectors", [None] * table.rows)
    for column in by_role["run"]:
        columns["runs"] = _required(table, column, "run")
    content = _content(attempts, by_role, is_the_id=id_key is None)
    if content is not None and content.any():
        columns["content"] = content
    else:
        attempts.basis, content = "", np.zeros(table.rows, np.uint64)

    if id_key is None:
        columns["ids"] = [f"row {number}" for number in range(1, table.rows + 1)]
        if not content.all():
            raise table.error_at(int(content.argmin()), "the row has no id and no input", "Give every row a case_id.")
    else:
        columns["ids"] = _required(table, table.columns[id_key], "id")
    positional = np.full(table.rows, id_key is None)
    if reason != "config" and "positional" in stated:
        positional = np.array(mapped(stated["positional"], lambda cell: cell is True))
    if id_key is None or table.facts.namesakes != "refused":
        positional |= _tell_namesakes_apart(attempts, content, positional, by_role["metric"])

    if reason != "config" and "key" in stated:
        columns["keys"] = stated["key"]
    elif (positional & (content != 0)).any():
        scope = combine(attempts.scope("runs", "groups"), _metric_digests(table, by_role["metric"]))
        columns["keys"] = content_keys(attempts.ids, content, positional, scope)
    if (loose := positional & (content == 0) & ~columns.get("error", np.False_)).any():
        columns["loose"] = loose
        attempts.notes.append(
            f"Ids such as {clip(attempts.ids[int(loose.argmax())])} are only positions, so they pair rightly only "
            "while the cases keep their order. Give each case a name of its own."
        )


def _required(table: Table, column: Column, what: str) -> list[str]:
    own = labels(column.cells or [])
    if column.stated == "run":
        return [name or "1" for name in own]
    if not all(own) or (dict in column.kinds):
        row = next((row for row, name in enumerate(own) if not name or name == TEXT), 0)
        raise table.error_at(row, f"the row has no {column.name}", f"Give every row its {what}, as text or a number.")
    return column.cells if column.cells == own else own


def _metric_digests(table: Table, metric: list[Column]) -> Hashes:
    return digests(metric[0].cells or []) if metric else np.zeros(table.rows, np.uint64)


def _tell_namesakes_apart(attempts: Attempts, content: Hashes, positional: Bools, metric: list[Column]) -> Bools:
    """Number the repeats among rows with one name, and then the cases. Gives the rows whose id got a number."""
    columns, ids = attempts.columns, attempts.ids
    scope = combine(attempts.scope("runs", "groups", "suites"), _metric_digests(attempts.table, metric))
    are_repeats = attempts.table.facts.namesakes == "repeats"
    kind = combine(np.where(positional, np.uint64(0), digests(ids)), scope)
    if are_repeats:
        repeat = ranks(combine(kind, np.where(positional, content, np.uint64(0))))
    else:
        # Without their content, rows cannot be seen to be alike.
        repeat, _ = split_lookalikes(
            np.where(content == 0, np.arange(len(ids), dtype=np.uint64), combine(kind, content))
        )
    if repeat.any():
        prefixes = [f"{run}." for run in columns["runs"]] if "runs" in columns else [""] * len(ids)
        columns["runs"] = [f"{prefix}{own + 1}" for prefix, own in zip(prefixes, repeat.tolist(), strict=True)]
    if not are_repeats and not attempts.table.reading.options.id_field:
        columns["ids"] = number_namesakes(ids, attempts.scope("runs", "groups", "suites"))
    return np.array([old != new for old, new in zip(ids, attempts.ids, strict=True)], np.bool_)


def _add_fields(attempts: Attempts, meanings: dict[str, Meaning]) -> None:
    table = attempts.table
    chosen = {}
    for key, meaning in meanings.items():
        column = table.columns[key]
        is_short = column.distinct is not None and TEXT not in column.distinct and column.stated in ("", "tag")
        if meaning.role in ("tag", "number", "setting", *names.SETUP) and is_short:
            chosen[column.name if column.stated else names.field_name(column.name)] = column
    named = {name: table.columns[own] for name in table.reading.options.fields or () if (own := table.find(name))}
    chosen = {name: column for name, column in chosen.items() if column not in named.values()} | named
    for name, column in chosen.items():
        values = mapped(column.cells or [None] * table.rows, _field_value)
        if name in named or values.count(None) < len(values):
            attempts.fields[name] = values


def _field_value(value: object) -> object:
    """Metadata as `Results.fields` has it: a scalar, a list of tags, or None."""
    if isinstance(value, tuple):
        return [one_spelling(tag) for item in value if (tag := label(item))] or None
    if value is TEXT or not (text := label(value)):
        return None
    return one_spelling(text) if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 1 << 63) else value


def _add_settings(attempts: Attempts, by_role: dict[str, list[Column]]) -> None:
    table = attempts.table
    for role in (*names.SETUP, "commit", "setting"):
        for column in by_role[role] if role == "setting" else by_role[role][:1]:
            values = {text for value in column.distinct or () if value is not TEXT and (text := label(value))}
            # Many values describe the cases, and not the run.
            if 0 < len(values) <= {"commit": 1, "setting": _MOST_SETTINGS}.get(role, len(values)):
                attempts.settings[column.name if role == "setting" else role] = values
    attempts.settings = table.facts.settings | attempts.settings
    attempts.prompts = {digest(text): text for text in attempts.settings.pop("prompt", ())}
    for column in by_role["prompt"]:
        distinct, rows = np.unique(column.arrays(table.rows)["digest"], return_index=True)
        if len(distinct) <= min(MOST_PROMPTS, max(1, table.rows // 2)):
            pairs = zip(distinct.tolist(), rows.tolist(), strict=True)
            attempts.prompts |= {own: column.texts[row] if column.texts else None for own, row in pairs if own}
        elif template := "\n".join(column.shared_lines or ()).strip():
            attempts.prompts[digest(template)] = template


def _skipped(attempts: Attempts, by_role: dict[str, list[Column]]) -> Bools:
    """Rows that say that they were skipped: in a field for that, in their status, or in place of every score."""
    table = attempts.table
    status = [table.columns["status"]] if "status" in table.columns else []
    skipped = _flags(by_role["skipped"], lambda cell: to_score(cell) == 1)
    skipped += _flags(status, lambda cell: _word(cell) in SKIPPED)
    if (no_score := _without_scores(attempts)).any():
        skipped += [no_score & said for said in _flags(by_role["score"], lambda cell: _word(cell) in SKIPPED)]
    return np.asarray(np.logical_or.reduce([np.zeros(table.rows, np.bool_), *skipped]))


def _without_scores(attempts: Attempts) -> Bools:
    graded = [own.applies for own in attempts.metrics.values() if own.role != "cost"]
    return np.asarray(~np.logical_or.reduce([np.zeros(len(attempts.ids), np.bool_), *graded]))


def _join_long_form(attempts: Attempts) -> None:
    """Make one row of the rows that an attempt has, one for each metric."""
    own = digests(attempts.columns.get("keys", attempts.ids))
    _, first, attempt = np.unique(combine(own, attempts.scope("runs")), return_index=True, return_inverse=True)
    joined = {}
    for name, scores in attempts.metrics.items():
        rows = np.flatnonzero(scores.applies)
        if scores.role != "cost" and (twice := first_repeat(attempt[rows])):
            row = int(rows[twice[1]])
            problem = f"the case {clip(attempts.ids[row])} has the metric {clip(name)} twice in one run"
            raise attempts.error_at(
                row, problem, "Remove one of the rows, or number the repeats in a column called run."
            )
        values, applies = np.full(len(first), np.nan), np.zeros(len(first), np.bool_)
        values[attempt[rows]], applies[attempt[rows]] = scores.values[rows], True
        joined[name] = replace(scores, values=values, applies=applies)
    flags = [name for name in ("error", "truncated", "cached") if name in attempts.columns]
    any_row = {name: np.bincount(attempt, attempts.columns[name]) > 0 for name in flags}
    attempts.keep(first)
    attempts.metrics, attempts.columns = joined, attempts.columns | any_row


def _settle_unscored(attempts: Attempts) -> None:
    """An attempt with no score at all is unscored, on the metrics that it would most likely have had."""
    facts, size = attempts.table.facts, len(attempts.ids)
    empty = _without_scores(attempts)
    if all(own.role == "cost" for own in attempts.metrics.values()) and attempts.table.states_ids:
        for name in [facts.verdict] if facts.verdict else facts.order or ["score"]:
            role: Any = "verdict" if facts.verdict else "score"
            attempts.metrics[name] = Scores(np.full(size, np.nan), empty, role=role)
    graded = {name: own for name, own in attempts.metrics.items() if own.role != "cost"}
    usual = [
        name for name, own in graded.items() if own.role == "verdict" or 2 * own.applies.sum() >= size - empty.sum()
    ]
    for name in (usual or graded) if empty.any() else ():
        attempts.metrics[name] = replace(graded[name], applies=graded[name].applies | empty)

    places = {name: place for place, name in enumerate(dict.fromkeys([facts.verdict, *facts.order]))}

    def headline_first(name: str) -> tuple[object, ...]:
        own = attempts.metrics[name]
        by_use = -int(own.applies.sum()) if attempts.table.states_ids else names.rank("score", name)[1]
        return own.role == "cost", places.get(name, len(places)), by_use, name

    attempts.metrics = {name: attempts.metrics[name] for name in sorted(attempts.metrics, key=headline_first)}
