"""Telling a file's format from its content. A harness's reader is imported only when it is needed."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

from flipgate.reading import limits
from flipgate.reading.json_text import loads, numbered_rows, parse, shaped
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.plain.files import read_document, read_lines, read_sheet
from flipgate.reading.sheets import Row, find_sheet
from flipgate.reading.sources import Found
from flipgate.reading.text import InputFile
from flipgate.reading.values import squash

# A reader, and keys that only its format has.
_DOCUMENTS = (
    ("inspect_ai", {"eval", "status"}),
    ("promptfoo", {"evalId", "results"}),
    ("promptfoo", {"results", "config", "shareableUrl"}),
    ("promptfoo", {"version", "results", "stats"}),
    ("deepeval", {"testCases", "metricsScores"}),
    ("deepeval", {"testCases", "conversationalTestCases"}),
    ("deepeval", {"testRunData"}),
    ("deepeval", {"testRunLink"}),
    ("pydantic_evals", {"name", "cases", "failures"}),
    ("deepeval", {"testPassed", "testFailed"}),
    ("swe_bench", {"resolved_ids", "submitted_ids"}),
    ("swe_bench", {"resolved_instances", "total_instances"}),
    ("lm_eval", {"results", "configs"}),
    ("lm_eval", {"results", "versions", "config"}),
)
_FIRST_LINES = (
    ("promptfoo", {"success", "testCase", "promptIdx"}),
    ("promptfoo", {"success", "vars", "prompt", "provider"}),
    ("lm_eval", {"doc_id", "doc", "filtered_resps"}),
    ("openai_evals", {"spec"}),
    ("openai_evals", {"final_report"}),
    ("openai_evals", {"event_id", "sample_id", "type", "data"}),
)
_OWN_DOCUMENTS = (
    ("report", {"schema", "verdict", "findings"}),
    ("floor", {"version", "created", "runs", "metrics"}),
    ("description of results", {"source", "format", "paired_by"}),
    ("plan", {"schema", "ceiling", "options"}),
)
_PROMPTFOO_CELL = re.compile(r"\[(PASS|FAIL|ERROR)\]|Grader.?Reason|Named.?Scores", re.IGNORECASE)
_PROMPTFOO_COLUMN = re.compile(r'\{"raw":|\[(?!PASS\]|FAIL\]|ERROR\])[^\]]+\] ', re.IGNORECASE)
_JSON_BELOW = re.compile(r'([^\n"]*\n){1,50}(\[\s*)?\{\s*"[^"]')
_PACKED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zX", b"PAR1", b"\xd0\xcf\x11\xe0")


def read_file(found: Found, reading: Reading) -> Part:
    file = InputFile(found.path, data=found.rows, progress=reading.options.progress)
    try:
        return _read(file, reading)
    except RecursionError as error:
        raise file.error("the JSON is nested too deeply", "Check that it is the right file.") from error


def _harness(name: str, function: str) -> Callable[..., Part]:
    reader: Callable[..., Part] = getattr(import_module(f"flipgate.reading.harnesses.{name}"), function)
    return reader


def _read(file: InputFile, reading: Reading) -> Part:
    if (magic := file.magic()) in (b"PK\x03\x04", b"PK\x05\x06"):
        return _harness("inspect_ai", "read_archive")(file, reading)
    if magic.startswith(_PACKED):
        raise file.error("this is a compressed or binary file", "Unpack it, or save it as JSONL or CSV.")
    head = file.head().lstrip()
    if not head:
        raise file.error("the file is empty", "Check that the eval ran and wrote its results.")
    named_as_sheet = file.path.suffix.lower() in (".csv", ".tsv")
    if head.startswith("<?xml") or (head[0] == "<" and not named_as_sheet):
        return _harness("junit", "read_report")(file, reading)
    if head.startswith(('{"', "[{")) or (head[0] in "{[" and not named_as_sheet):
        return _read_json(file, reading)
    if not named_as_sheet and _JSON_BELOW.match(head):
        fix = "Remove what stands before it: a comment, a code fence, or what the eval printed."
        raise file.error("the file holds JSON, but does not start with it", fix, 1)
    if _PROMPTFOO_CELL.search(head) and (sheet := find_sheet(file, _is_promptfoo_header)):
        return _harness("promptfoo_csv", "read_sheet")(sheet, reading)
    try:
        return read_sheet(file, reading)
    except NotResults as error:
        if named_as_sheet and any(mark in head.partition("\n")[0] for mark in ",;\t|"):
            raise
        # Loose text is what a crashed run leaves behind, so it is not passed over.
        fix = f"Check that the eval ran to its end. {error.fix}"
        raise file.error(error.problem, fix, error.line) from error


def _is_promptfoo_header(row: Row) -> bool:
    """A column of answers is headed `[provider] prompt`, or in old releases by the prompt as JSON."""
    return any(map(_PROMPTFOO_COLUMN.match, row)) and (len(row) > 1 and "caseid" not in map(squash, row))


def _recognise(value: object, signatures: tuple[tuple[str, set[str]], ...]) -> str | None:
    return next((name for name, keys in signatures if isinstance(value, dict) and keys <= value.keys()), None)


def _read_json(file: InputFile, reading: Reading) -> Part:
    first = _first_of_many_lines(file)
    if first is None:
        first = parse(file, file.whole())
        if name := _recognise(first, _OWN_DOCUMENTS):
            raise NotResults(f"this is flipgate's own {name}", fix="Name the eval's results.", path=file.name)
        if name := _recognise(first, _DOCUMENTS):
            return _harness(name, "read_document")(file, reading, first)
        if isinstance(first, list) and first and (name := _recognise(first[0], _FIRST_LINES)):
            rows = shaped(first, list[dict[str, Any]], file, "a list of results")
            return _harness(name, "read_lines")(file, reading, ((0, row) for row in rows))
        if isinstance(first, dict) and first and all(_recognise(log, _DOCUMENTS) for log in first.values()):
            fix = "Name the logs themselves, or their folder."
            raise NotResults("this is a list of logs, with their totals", fix=fix, path=file.name)
        named_as_lines = file.path.suffix.lower() in (".jsonl", ".ndjson") and isinstance(first, dict)
        if not named_as_lines and not _recognise(first, _FIRST_LINES):
            return read_document(file, reading, first)
    if name := _recognise(first, _FIRST_LINES):
        return _harness(name, "read_lines")(file, reading, numbered_rows(file))
    return read_lines(file, reading)


def _first_of_many_lines(file: InputFile) -> dict[str, Any] | None:
    """The first row, if the file is JSON Lines with more than one."""
    with file.text() as stream:
        lines = filter(str.strip, iter(lambda: stream.readline(limits.LINE_CHARACTERS), ""))
        first = next(lines, "")
        if not first.endswith("\n") or not next(lines, ""):
            return None
    try:
        row = loads(first)
    except ValueError:
        # Without this, a broken first line would have the whole file loaded as one document.
        row = parse(file, first) if file.path.suffix.lower() == ".jsonl" and len(first.strip()) > 2 else None
    return row if isinstance(row, dict) else None
