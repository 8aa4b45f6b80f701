"""The three shapes of plain file: JSON Lines, a JSON document, and a sheet."""

import json
from collections import Counter
from typing import Any

import numpy as np

from flipgate.phrases import clip, some
from flipgate.reading.json_text import rows_of
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.plain import names
from flipgate.reading.plain.rows import NEEDED, ONLY_AN_ERROR, list_names, to_part
from flipgate.reading.plain.shape import Shape
from flipgate.reading.plain.table import Table
from flipgate.reading.scores import to_score
from flipgate.reading.sheets import Row, find_sheet
from flipgate.reading.text import InputFile
from flipgate.reading.values import ABSENT, dig, label, squash

Rows = list[dict[str, Any]]

_WRAPPERS = ("results", "rows", "cases", "samples", "records", "items", "examples", "data", "scores")
_SUMMARY_KEYS = frozenset(("total", "count", "mean", "average", "n", "passrate", "failed", "stderr", "summary"))
_FOOTERS = frozenset(("total", "totals", "grand total", "average", "mean"))


def read_lines(file: InputFile, reading: Reading) -> Part:
    table = Table(file, reading)
    shape = Shape()
    for block, lines in file.blocks():
        if columns := shape.columns(block, len(lines)):
            table.add_nested(columns, shape.nested, np.arange(lines.start, lines.stop))
        else:
            shape.learn(table.add_objects(*rows_of(file, block, lines)))
    return to_part(table, "jsonl")


def read_sheet(file: InputFile, reading: Reading) -> Part:
    options = reading.options
    ids = {squash(options.id_field)} if options.id_field else set(names.ID)
    metrics = {*map(squash, options.metrics), *names.LAST_RESORT}

    def has_id(row: Row) -> bool:
        return len(row) > 1 and not ids.isdisjoint(map(squash, row))

    def has_score(row: Row) -> bool:
        return any(squash(cell) in metrics or names.kind_of(cell) == "score" for cell in row)

    sheet = (
        find_sheet(file, lambda row: has_id(row) and has_score(row))
        or find_sheet(file, has_id)
        or find_sheet(file, lambda row: len(row) > 1)
        or find_sheet(file, bool)
    )
    if sheet is None:
        raise file.error("the file has no header", NEEDED)
    table = Table(file, reading)
    last: tuple[Row, int] | None = None
    for rows, lines in sheet.batches():
        if rows:
            columns = zip(sheet.header, zip(*rows, strict=True), strict=True)
            table.add([(name, cells) for name, cells in columns if name], lines)
            last = rows[-1], int(lines[-1])
    if last is None:
        if has_id(sheet.header) or has_score(sheet.header):
            raise file.error("the file has a header and no rows", "Check that the eval ran.", sheet.line)
        raise NotResults("this is no format that flipgate knows", fix=NEEDED, path=file.name)
    format = "tsv" if sheet.separator == "\t" else "csv"
    part = to_part(table, format, semicolons=sheet.separator == ";", header_line=sheet.line)
    if part.ids and part.ids[-1] in map(str.strip, last[0]) and part.ids[-1].lower().rstrip(":") in _FOOTERS:
        fix = "Remove the row; if it is a case, give it another id."
        raise file.error(f"the last row is called {part.ids[-1]}, and looks like a sum of the others", fix, last[1])
    return part


def read_document(file: InputFile, reading: Reading, document: Any) -> Part:
    rows = _Search(file, reading).rows_in(document, depth=3)
    if rows is None:
        raise _no_rows(file, document)
    table = Table(file, reading)
    for start in range(0, len(rows), 2000):
        batch = rows[start : start + 2000]
        table.add_objects(batch, np.zeros(len(batch), dtype=np.intp))
    part = to_part(table, "json")
    if isinstance(document, dict):
        for setting, keys in names.SETUP.items():
            stated = {text for key, value in document.items() if squash(key) in keys and (text := label(value))}
            if stated:
                part.setup.setdefault(setting, stated)
    return part


def _no_rows(file: InputFile, document: Any) -> Exception:
    if not document or (isinstance(document, dict) and any(document.get(key) in ([], {}) for key in _WRAPPERS)):
        return file.error("the file has no cases", "Check that the eval ran.")
    if not isinstance(document, dict):
        return NotResults("this JSON is not a list of objects", fix=NEEDED, path=file.name)
    if any(squash(key) in names.ERROR and value and isinstance(value, str | dict) for key, value in document.items()):
        return file.error(*ONLY_AN_ERROR)
    problem = f"this JSON has no results for single cases (found: {list_names(list(document))})"
    return NotResults(problem, fix=f"Totals cannot be paired. {NEEDED}", path=file.name)


class _Search:
    """Finds the rows of a JSON document: a list, a map by id, or columns, maybe inside a wrapper."""

    def __init__(self, file: InputFile, reading: Reading) -> None:
        self.file = file
        self.id_field = reading.options.id_field
        self.metrics = reading.options.metrics

    def rows_in(self, value: Any, depth: int) -> Rows | None:
        if isinstance(value, list):
            return self._objects(value)
        if not isinstance(value, dict) or not value or not depth:
            return None
        if rows := self._from_columns(value) or self._from_lists(value):
            return rows
        for key, inner in value.items():
            if squash(key) in _WRAPPERS and not self.is_row(value) and (rows := self.rows_in(inner, depth - 1)):
                return rows
        return [value] if self.is_row(value) else self._from_map(value)

    def is_row(self, value: dict[str, Any]) -> bool:
        return self._has_id(value) and self._has_score(value)

    def _has_id(self, row: dict[str, Any]) -> bool:
        if self.id_field:
            return dig(row, self.id_field) is not ABSENT
        return any(squash(key) in names.ID for key in row)

    def _has_score(self, row: dict[str, Any]) -> bool:
        return any(dig(row, name) is not ABSENT for name in self.metrics) or any(
            squash(key) in (*names.SCORE_OBJECTS, *names.LAST_RESORT) or names.kind_of(key) in ("score", "likely")
            for key in row
        )

    def _objects(self, items: list[Any]) -> Rows | None:
        kinds = set(map(type, items))
        if dict in kinds and len(kinds) > 1:
            number = next(number for number, item in enumerate(items, 1) if not isinstance(item, dict))
            raise self.file.error(f"row {number:,} is not an object", "Write an object with an id for every case.")
        return items if dict in kinds else None

    def _from_lists(self, wrapper: dict[str, Any]) -> Rows | None:
        lists = {
            key: items
            for key, items in wrapper.items()
            if isinstance(items, list) and items and isinstance(items[0], dict) and self._has_id(items[0])
        }
        # Cases that crashed are often listed apart, and taking the scored ones alone would lose them.
        cases = [key for key, items in lists.items() if self._has_score(items[0]) or _lists_failures(key)]
        if len(cases) > 1:
            raise self.file.error(f"there are several lists of cases: {some(cases)}", "Write them as one list.")
        return self._objects(lists[cases[0]]) if cases and not self.is_row(wrapper) else None

    def _from_columns(self, columns: dict[str, Any]) -> Rows | None:
        """What pandas writes by default, or a list for each column."""
        kinds = set(map(type, columns.values()))
        if len(columns) < 2 or kinds not in ({list}, {dict}) or not self.is_row(columns):
            return None
        by_index = {name: dict(enumerate(cells)) if kinds == {list} else cells for name, cells in columns.items()}
        indexes = dict.fromkeys(index for cells in by_index.values() for index in cells)
        if not all(str(index).isdecimal() for index in indexes):
            return None
        if len(set(map(len, by_index.values()))) > 1:
            raise self.file.error("the columns differ in length", "Give each column a value for every case.")
        return [{name: cells.get(index) for name, cells in by_index.items()} for index in indexes]

    def _from_map(self, entries: dict[str, Any]) -> Rows | None:
        id_key = self.id_field or "case_id"
        values = [value for value in entries.values() if value is not None]
        if values and all(isinstance(value, dict) for value in values) and any(map(self._has_score, values)):
            rows = [
                row if row and self.id_field and self._has_id(row) else {id_key: key, **(row or {})}
                for key, row in entries.items()
            ]
        elif 2 * sum(to_score(value) is not None for value in values) > len(values) and not _is_summary(entries):
            rows = [{id_key: key, "score": score} for key, score in entries.items()]
        else:
            return None
        json.loads(self.file.whole(), object_pairs_hook=self._refuse_repeated_keys)
        return rows

    def _refuse_repeated_keys(self, pairs: list[tuple[str, Any]]) -> None:
        """A parser keeps the last of two equal keys and says nothing."""
        if len(dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise self.file.error(f"the key {clip(ascii(key))} appears twice", "Give every case an id of its own.")


def _lists_failures(key: str) -> bool:
    return squash(key) in ("errors", "errored", "failures", "failed")


def _is_summary(entries: dict[str, Any]) -> bool:
    """Whether the keys name figures or settings, such as `accuracy` and `temperature`, and not cases."""
    return len(entries) <= 50 and any(
        squash(key) in _SUMMARY_KEYS
        or squash(key) in ("temperature", "version", "timestamp", *names.RESERVED)
        or (names.kind_of(key) in ("score", "likely", "cost") and not key[-1:].isdigit())
        for key in entries
    )
