"""Gathering a plain file's rows into columns, a batch at a time, without keeping its long text."""

from collections.abc import Container, Iterable, Sequence
from itertools import chain, compress, repeat
from operator import itemgetter
from typing import Any

import numpy as np

from flipgate.reading import limits
from flipgate.reading.options import Reading
from flipgate.reading.plain import names
from flipgate.reading.scores import to_score
from flipgate.reading.text import InputFile
from flipgate.reading.values import (
    ABSENT,
    TEXT_NAMES,
    dig,
    digests,
    is_plausible_field,
    squash,
)
from flipgate.results import Hashes, Ints

Cells = dict[str, Sequence[Any]]

DEPTH = 3
"""How far nested objects are searched for scores and metadata. A dotted path goes any deeper."""
NESTED_KEYS = 200
SAMPLE = 16


def to_columns(rows: Sequence[dict[str, Any]], most: int) -> Cells | None:
    """The objects' values by key, or None if they have too many keys to be rows of a table."""
    if len(rows[0]) <= most and sum(map(len, rows)) == len(rows) * len(rows[0]):
        try:
            return {key: list(map(itemgetter(key), rows)) for key in rows[0]}
        except KeyError:
            pass
    keys = dict.fromkeys(chain.from_iterable(rows))
    if len(keys) > most:
        return None
    return {key: list(map(dict.get, rows, repeat(key), repeat(ABSENT))) for key in keys}


class Table:
    """Columns by squashed name. A cell is ABSENT where its row lacks the key."""

    def __init__(self, file: InputFile, reading: Reading) -> None:
        self.file = file
        self.reading = reading
        self.rows = 0
        self.spelling: dict[str, str] = {}
        """Of every column seen, whether or not it was kept."""
        self.columns: dict[str, list[Any]] = {}
        self.texts: dict[str, list[str | None]] = {}
        self._hashes: dict[str, list[tuple[int, Hashes]]] = {}
        self._lines: list[Ints] = []
        self._dropped: set[str] = set()
        self._counted: set[str] = set()
        self._needed: set[str] = set()
        options = reading.options
        self._paths = [*filter(None, [options.id_field]), *options.select, *options.metrics, *(options.fields or ())]
        self._named = set(map(squash, self._paths))

    def add_objects(self, rows: Sequence[dict[str, Any]], lines: Ints) -> Cells:
        """Add rows, and give their values by key."""
        if not rows:
            return {}
        cells = to_columns(rows, limits.COLUMNS)
        if cells is None:
            raise self._too_wide()
        self.add_nested(cells, cells.keys(), lines)
        return cells

    def add_nested(self, cells: Cells, nested: Container[str], lines: Ints) -> None:
        """Add columns, of which those in `nested` may hold objects."""
        flat = [column for name, values in cells.items() for column in _flatten(name, values, DEPTH * (name in nested))]
        known = set().union(*(names.aliases(name) for name, _ in flat)) if self._paths else set()
        for path in self._paths:
            if "." in path and squash(path) not in known:
                found = [dig(dict(zip(cells, row, strict=True)), path) for row in zip(*cells.values(), strict=True)]
                if found.count(ABSENT) < len(found):
                    flat.append((path, found))
        self.add(flat, lines)

    def add(self, columns: Iterable[tuple[str, Sequence[Any]]], lines: Ints) -> None:
        cells: Cells = {}
        for name, values in columns:
            key = squash(name)
            if key not in self.spelling:
                self._meet(key, name)
            cells[key] = self._either(name, cells[key], values, lines) if key in cells else values
        for name in self.reading.options.select:
            kept = self._selected(name, cells.get(self.find(name) or "", [None] * len(lines)))
            self.reading.left_out += kept.count(False)
            cells = {key: list(compress(values, kept)) for key, values in cells.items()}
            lines = lines[np.array(kept, dtype=np.bool_)]
        if len(lines):
            for key, values in cells.items():
                self._store(key, values)
            self._lines.append(lines)
            self.rows += len(lines)

    def finish(self) -> Ints:
        """Bring every column to full length, and give each row's line number."""
        for column in self.columns.values():
            column.extend(repeat(ABSENT, self.rows - len(column)))
        for texts in self.texts.values():
            texts.extend(repeat(None, self.rows - len(texts)))
        return np.concatenate(self._lines) if self._lines else np.zeros(0, dtype=np.intp)

    def find(self, name: str) -> str | None:
        """The column that a user means by this name."""
        wanted = squash(name)
        if wanted in self.spelling:
            return wanted
        return next((key for key, spelled in self.spelling.items() if wanted in names.aliases(spelled)), None)

    def first(self, keys: Iterable[str]) -> str | None:
        return next((key for key in keys if key in self.columns or key in self._hashes), None)

    def hashes(self, key: str) -> Hashes:
        hashes = np.zeros(self.rows, dtype=np.uint64)
        for start, batch in self._hashes[key]:
            hashes[start : start + len(batch)] = batch
        return hashes

    def _too_wide(self) -> Exception:
        problem = f"the rows have more than {limits.COLUMNS:,} different fields"
        return self.file.error(problem, "Write one row for each case, with its id as a value.")

    def _meet(self, key: str, name: str) -> None:
        if len(self.spelling) >= limits.COLUMNS:
            raise self._too_wide()
        self.spelling[key] = name
        by_name = key in names.ID or key in names.RESERVED or key in names.LAST_RESORT
        if by_name or names.kind_of(name) == "score" or not self._named.isdisjoint(names.aliases(name)):
            self._needed.add(key)

    def _either(self, name: str, one: Sequence[Any], other: Sequence[Any], lines: Ints) -> list[Any]:
        """Join two spellings of one column."""
        for a, b, line in zip(one, other, lines.tolist(), strict=True):
            if a is not ABSENT and b is not ABSENT and a is not b and a != b:
                problem = f"the row has two different values for {name}"
                raise self.file.error(problem, "Rename or remove one of the two columns.", line or None)
        return [b if a is ABSENT else a for a, b in zip(one, other, strict=True)]

    def _selected(self, name: str, values: Sequence[Any]) -> list[bool]:
        if set(map(type, values)) not in ({str}, {int}):
            return [self.reading.selects(name, value) for value in values]
        verdicts = {value: self.reading.selects(name, value) for value in set(values)}
        return list(map(verdicts.__getitem__, values))

    def _store(self, key: str, values: Sequence[Any]) -> None:
        if key in TEXT_NAMES:
            self._hashes.setdefault(key, []).append((self.rows, digests(values)))
        if self.reading.options.text and (key in TEXT_NAMES or key == "prompt"):
            texts = self.texts.setdefault(key, [])
            texts.extend(chain(repeat(None, self.rows - len(texts)), map(self.reading.keep_text, values)))
        if key not in self._needed and (key in TEXT_NAMES or key in self._dropped or self._drop(key, values)):
            return
        column = self.columns.setdefault(key, [])
        column.extend(repeat(ABSENT, self.rows - len(column)))
        if key in names.ERROR and key not in self._named:
            # Only whether it is set matters, and it may be a whole traceback.
            values = [value[:20] if isinstance(value, str) else value and True for value in values]
        column.extend(_shared(values))

    def _drop(self, key: str, values: Sequence[Any]) -> bool:
        """Let go of a column as soon as it is clear that it is neither a metric nor a field worth keeping."""
        sample = [value for value in values[:SAMPLE] if value is not ABSENT and value is not None and value != ""]
        if not sample:
            return False
        too_varied = self.rows > limits.FIELD_VALUES and self._too_varied(key, sample)
        if names.kind_of(self.spelling[key]) != "never" and any(to_score(value) is not None for value in sample):
            self._needed.add(key)
        elif self.reading.options.fields is not None or too_varied or not all(map(is_plausible_field, sample)):
            could_be_metric = names.kind_of(self.spelling[key]) != "never"
            if could_be_metric and len(values) < SAMPLE and self.rows < SAMPLE:
                return False
            self._dropped.add(key)
            self.columns.pop(key, None)
        return key in self._dropped

    def _too_varied(self, key: str, sample: Sequence[Any]) -> bool:
        """Counted once, as soon as there are enough rows and a batch starts with no value twice."""
        if key in self._counted or len(set(map(repr, sample))) < len(sample):
            return False
        self._counted.add(key)
        return len(set(map(repr, self.columns.get(key, ())))) > limits.FIELD_VALUES


def _shared(values: Sequence[Any]) -> Sequence[Any]:
    """Keep one copy of a string that many rows repeat."""
    if isinstance(values[0], str):
        try:
            if len(set(values[:SAMPLE])) < SAMPLE and set(map(type, values)) == {str}:
                memo: dict[str, str] = {}
                return list(map(memo.setdefault, values, values))
        except TypeError:
            pass
    return values


def _flatten(name: str, values: Sequence[Any], depth: int) -> list[tuple[str, Sequence[Any]]]:
    """A column of objects as a column for each of their keys."""
    key = squash(name)
    if not depth or key in TEXT_NAMES or key in names.ERROR or key in names.ID:
        return [(name, values)]
    kinds = set(map(type, values))
    holds_scores = key in names.SCORE_OBJECTS
    if holds_scores and list in kinds:
        values = [_by_name(value) for value in values]
        kinds = set(map(type, values))
    if dict not in kinds:
        return [(name, values)]
    columns: list[tuple[str, Sequence[Any]]] = []
    if kinds != {dict}:
        if not kinds <= {dict, type(None), type(ABSENT)}:
            columns.append((name, [ABSENT if isinstance(value, dict) else value for value in values]))
        values = [value if isinstance(value, dict) else {} for value in values]
    for inner, cells in (to_columns(values, NESTED_KEYS) or {}).items():
        if holds_scores and dict in set(map(type, cells)):
            cells = [_score_in(cell) for cell in cells]
        columns += _flatten(f"{name}.{inner}", cells, depth - 1)
    return columns


def _by_name(value: Any) -> Any:
    """`[{"name": "tone", "score": 1}]` says what `{"tone": {"score": 1}}` does."""
    if isinstance(value, list) and all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in value):
        return {item["name"]: item for item in value}
    return value


def _score_in(value: Any) -> Any:
    if isinstance(value, dict):
        return next((value[key] for key in ("score", "value", "passed", "pass") if key in value), value)
    return value
