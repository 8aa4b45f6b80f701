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
    names_its_cases = any(name == id_field or names.hint_of(name) in ("id", "input", "prompt") for name in table)
    return _from_columns(file, table) if names_its_cases and len(table) > 1 else None


def _from_header_and_data(file: InputFile, header: list[str], data: list[Any]) -> list[Row]:
    if not all(isinstance(row, list) and len(row) == len(header) == len(set(header)) for row in data):
        raise file.error("the data does not fit the columns", "Give each row one value for each column.")
    return [dict(zip(header, row, strict=True)) for row in data]


def _from_columns(file: InputFile, columns: Row) -> list[Row] | None:
    """Each column is a list, or an object whose keys are the rows' numbers."""
    kinds = set(map(type, columns.values()))
    if kinds not in ({list}, {dict}):
        return None
    by_index = {name: dict(enumerate(cells)) if kinds == {list} else cells for name, cells in columns.items()}
    indexes = dict.fromkeys(index for cells in by_index.values() for index in cells)
    only_objects = all(isinstance(cell, dict) for cells in by_index.values() for cell in cells.values())
    if only_objects or not all(str(index).isdecimal() for index in indexes):
        return None
    if len(set(map(len, by_index.values()))) > 1:
        raise file.error("the columns differ in length", "Give each column a value for every case.")
    return [{name: cells.get(index) for name, cells in by_index.items()} for index in indexes]
