"""Tables that a JSON document holds by columns, as pandas writes them."""

from typing import Any

from flipgate.reading import names
from flipgate.reading.json_text import Row
from flipgate.reading.text import InputFile


def rows_of_table(file: InputFile, table: Any, id_field: str | None) -> list[Row] | None:
    """None if this is no such table."""
    if not isinstance(table, dict):
        return None
    if isinstance(table.get("columns"), list) and isinstance(table.get("data"), list):
        return _from_header_and_data(file, list(map(str, table["columns"])), table["data"])
    kinds = set(map(type, table.values()))
    if len(table) < 2 or kinds not in ({list}, {dict}):
        return None
    hints = {"id" if name == id_field else names.hint_of(name) for name in table}
    names_its_cases = not hints.isdisjoint(("id", "input", "prompt"))
    if kinds == {list}:
        # A list of objects is rather the cases themselves, in a wrapper.
        is_wrapper = "id" not in hints and any(isinstance(cell, dict) for cells in table.values() for cell in cells[:1])
        if is_wrapper or not names_its_cases:
            return None
        return _from_columns(file, {name: dict(enumerate(cells)) for name, cells in table.items()})
    if not names_its_cases and "score" not in hints:
        return None
    first, *others = table.values()
    if names_its_cases and all(index.isdecimal() for cells in table.values() for index in cells):
        return _from_columns(file, table)
    # pandas keys each column by the frame's index, which may hold the ids.
    if len(first) > 1 and all(cells.keys() == first.keys() for cells in others):
        ids = {} if "id" in hints else {id_field or "case_id": {id: id for id in first}}
        return _from_columns(file, ids | table)
    return None


def _from_header_and_data(file: InputFile, header: list[str], data: list[Any]) -> list[Row]:
    if not all(isinstance(row, list) and len(row) == len(header) == len(set(header)) for row in data):
        raise file.error("the data does not fit the columns", "Give each row one value for each column.")
    return [dict(zip(header, row, strict=True)) for row in data]


def _from_columns(file: InputFile, columns: dict[str, dict[Any, Any]]) -> list[Row]:
    if len(set(map(len, columns.values()))) > 1:
        raise file.error("the columns differ in length", "Give each column a value for every case.")
    indexes = dict.fromkeys(index for cells in columns.values() for index in cells)
    return [{name: cells.get(index) for name, cells in columns.items()} for index in indexes]
