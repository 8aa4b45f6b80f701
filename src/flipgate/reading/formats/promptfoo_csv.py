"""promptfoo's CSV: the variables, and a block of columns for each provider and prompt, with the same headers."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from flipgate.reading.content import Content
from flipgate.reading.formats.promptfoo import Column, Tests, own_variables, scores_of
from flipgate.reading.json_text import loads
from flipgate.reading.records import Facts, Record
from flipgate.reading.sheets import Row
from flipgate.reading.values import digest, label, mapping, squash

NAME = "promptfoo"

_IN_BLOCK = ("status", "score", "namedscores", "graderreason", "comment")
_CELL = re.compile(r"\[(PASS|FAIL|ERROR)\]|Grader.?Reason|Named.?Scores", re.IGNORECASE)
_PACKED = re.compile(r"\s*\[(PASS|FAIL|ERROR)\](?: \((-?[0-9.]+)(?:, ([^)]*))?\))? ?(.*)", re.DOTALL | re.IGNORECASE)
"""Older releases put the verdict, the scores and the answer in one cell."""


class _Block(Struct, frozen=True):
    column: Column
    answer: int
    cells: dict[str, int]
    metrics: dict[str, int]


def recognises(content: Content) -> bool:
    header = content.sheet.header if content.sheet else []
    return any(map(_labels, header)) and "caseid" not in map(squash, header) and bool(_CELL.search(content.head))


def read(content: Content, facts: Facts) -> Iterator[Record]:
    assert content.sheet
    blocks, others = _layout(content.sheet.header)
    description = others.pop(next((name for name in others if squash(name) == "description"), ""), None)
    tests = Tests(content, facts, "variables")
    for rows, lines in content.sheet.batches():
        for row, line in zip(rows, lines.tolist(), strict=True):
            variables = own_variables({name: row[index] for name, index in others.items()})
            for block in blocks:
                if record := _record(content, block, row, line):
                    record.id = "" if description is None else row[description].strip()
                    record.content, record.prompt = digest(variables), block.column[1]
                    yield tests.add(record, variables, block.column, line, None)
    tests.finish()


def _layout(header: Row) -> tuple[list[_Block], dict[str, int]]:
    blocks: list[_Block] = []
    others = {}
    for index, name in enumerate(header):
        if labels := _labels(name):
            blocks.append(_Block(([labels[0]], labels[1], len(blocks)), index, {}, {}))
        elif blocks and squash(name) in _IN_BLOCK:
            blocks[-1].cells[squash(name)] = index
        elif blocks and name.lower().startswith("metric:"):
            blocks[-1].metrics[name.partition(":")[2].strip()] = index
        elif name:
            others[name] = index
    return blocks, others


def _labels(name: str) -> tuple[str, str] | None:
    """The provider and the prompt, if this heads a block: `[provider] prompt`, or in old releases JSON."""
    if found := re.match(r"\[([^\]]+)\] (.*)", name, re.DOTALL):
        return found[1], found[2]
    if not name.lower().startswith('{"raw":'):
        return None
    with suppress(ValueError):
        prompt = loads(name)
        return label(prompt.get("provider")) or "", label(prompt.get("label") or prompt.get("display")) or name
    return "", name


def _record(content: Content, block: _Block, row: Row, line: int) -> Record | None:
    """None where the test was not run in this column."""
    cells = {name: row[index].strip() for name, index in block.cells.items()}
    answer = row[block.answer]
    named = {name: row[index] for name, index in block.metrics.items() if row[index].strip()}
    if "status" not in cells and (packed := _PACKED.match(answer)):
        cells |= {"status": packed[1], "score": packed[2] or ""}
        named |= dict(re.findall(r"([^:, ][^:,]{0,200}): (-?[0-9.]+)", packed[3] or ""))
        answer = packed[4] if packed[1].upper() == "PASS" else packed[4].split("\n---\n", 1)[-1]
    status = cells.get("status", "").upper()
    if not status and not answer.strip():
        return None
    if status not in ("PASS", "FAIL", "ERROR"):
        fix = "Keep the rows and the order of columns as promptfoo wrote them, or use its JSON output."
        raise content.file.error("a test's status is not PASS, FAIL or ERROR", fix, line)
    if status == "ERROR":
        return Record(id="", error=answer.strip() or cells.get("graderreason") or True, line=line)
    # The columns of single metrics are rounded to two decimals, and this one is not.
    with suppress(ValueError):
        named |= mapping(loads(cells.get("namedscores") or "{}"))
    scores = scores_of(status == "PASS", cells.get("score") or None, named)
    return Record(id="", scores=scores, answer=answer, reason=cells.get("graderreason") or None, error=False, line=line)
