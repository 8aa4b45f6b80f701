"""JSON and JSON Lines as harnesses write them, which is not always strictly."""

import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
import numpy as np

from flipgate.reading.text import InputFile
from flipgate.reading.values import encodable
from flipgate.results import Ints

T = TypeVar("T")
Rows = Iterable[tuple[int, dict[str, Any]]]
"""Objects with their line numbers, which are 0 where unknown."""

_decoder = msgspec.json.Decoder()
_row_decoder = msgspec.json.Decoder(dict[str, Any])
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def loads(text: str | bytes) -> Any:
    """Parse JSON. What msgspec refuses goes to the standard library, which takes the NaN and surrogates it writes."""
    try:
        return _decoder.decode(text)
    except msgspec.DecodeError:
        text = text.decode() if isinstance(text, bytes) else text
        value = json.loads(text)
        return _without_surrogates(value) if _SURROGATE.search(text) else value


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {encodable(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_surrogates(item) for item in value]
    return encodable(value) if isinstance(value, str) else value


def parse(file: InputFile, text: str, line: int = 1) -> Any:
    """Parse text that starts on this line of the file."""
    try:
        return loads(text)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        fix = "It looks cut short: let the eval finish, or write the file again." if cut else "Mend that line."
        if error.msg == "Extra data":
            fix = "A file holds one JSON document, or one JSON object on each line."
        problem = f"invalid JSON at column {error.colno}: {error.msg.removesuffix(' at').removesuffix(' starting')}"
        raise file.error(problem, fix, line + error.lineno - 1) from error
    except ValueError as error:
        raise file.error("a number has thousands of digits", "Write it as a string.", line) from error
    except RecursionError as error:
        raise file.error("the JSON is nested too deeply", "Check that it is the right file.", line) from error


def rows_of(file: InputFile, block: str, lines: range) -> tuple[list[dict[str, Any]], Ints]:
    """The objects in a block of JSON Lines, with their line numbers."""
    try:
        rows = _row_decoder.decode_lines(block)
    except (msgspec.DecodeError, RecursionError):
        return _line_by_line(file, lines.start, block)
    if len(rows) == len(lines):
        return rows, np.arange(lines.start, lines.stop)
    filled = [number for number, text in enumerate(block.split("\n"), lines.start) if text.strip()]
    return (
        (rows, np.array(filled, dtype=np.intp)) if len(filled) == len(rows) else _line_by_line(file, lines.start, block)
    )


def _line_by_line(file: InputFile, first: int, block: str) -> tuple[list[dict[str, Any]], Ints]:
    rows, lines = [], []
    for number, text in enumerate(block.split("\n"), first):
        # Files that were joined with `cat` have a byte-order mark at each seam.
        if text := text.removeprefix("\ufeff").strip():
            row = parse(file, text, number)
            if not isinstance(row, dict):
                raise file.error("this line is not a JSON object", "Write one object on each line.", number)
            rows.append(row)
            lines.append(number)
    return rows, np.array(lines, dtype=np.intp)


def numbered_rows(file: InputFile) -> Rows:
    for block in file.blocks():
        rows, lines = rows_of(file, *block)
        yield from zip(lines.tolist(), rows, strict=True)


def shaped(value: object, shape: type[T], file: InputFile, what: str, line: int | None = None) -> T:
    """Check parsed JSON against what a harness is known to write."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        fix = "Write the file again; if the harness has changed its format, upgrade flipgate."
        raise file.error(f"this is not {what} as flipgate knows it: {error}", fix, line or None) from error
