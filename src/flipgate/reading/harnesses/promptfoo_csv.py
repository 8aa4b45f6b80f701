"""promptfoo's CSV: the variables, and a block of columns for each provider and prompt, with the same headers."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from flipgate.reading.harnesses.attempts import Attempt, mapping, number
from flipgate.reading.harnesses.promptfoo_tests import Column, Tests, own_variables, scores_of
from flipgate.reading.json_text import loads
from flipgate.reading.options import Reading
from flipgate.reading.part import Part
from flipgate.reading.scores import to_score
from flipgate.reading.sheets import Row, Sheet
from flipgate.reading.values import digest, label, squash

_IN_BLOCK = frozenset(("status", "score", "namedscores", "graderreason", "comment"))
_PACKED = re.compile(r"\s*\[(PASS|FAIL|ERROR)\](?: \((-?[0-9.]+)(?:, ([^)]*))?\))? ?(.*)", re.DOTALL | re.IGNORECASE)
"""Older releases put the verdict, the scores and the answer in one cell."""


@dataclass
class _Block:
    column: Column
    answer: int
    cells: dict[str, int] = field(default_factory=dict)
    metrics: dict[str, int] = field(default_factory=dict)


def read_sheet(sheet: Sheet, reading: Reading) -> Part:
    blocks, others = _layout(sheet.header)
    described = next((name for name in others if squash(name) == "description"), None)
    description = others.pop(described) if described else None
    tests = Tests(sheet.file, reading, "variables")
    for rows, lines in sheet.batches():
        for row, line in zip(rows, lines.tolist(), strict=True):
            variables = own_variables({name: row[index] for name, index in others.items()})
            for block in blocks:
                if attempt := _attempt(sheet, block, row, line):
                    attempt.id = "" if description is None else row[description].strip()
                    attempt.content = digest(variables)
                    tests.add(attempt, variables, block.column, line)
    return tests.finish()


def _layout(header: Row) -> tuple[list[_Block], dict[str, int]]:
    blocks: list[_Block] = []
    others = {}
    for index, name in enumerate(header):
        if labels := _labels(name):
            blocks.append(_Block(Column([labels[0]], labels[1], len(blocks)), index))
        elif blocks and squash(name) in _IN_BLOCK:
            blocks[-1].cells[squash(name)] = index
        elif blocks and name.lower().startswith("metric:"):
            blocks[-1].metrics[name.partition(":")[2].strip()] = index
        elif name:
            others[name] = index
    return blocks, others


def _labels(name: str) -> tuple[str, str] | None:
    """The provider and the prompt, if this heads a block."""
    if found := re.match(r"\[([^\]]+)\] (.*)", name, re.DOTALL):
        return found[1], found[2]
    if not name.lower().startswith('{"raw":'):
        return None
    with suppress(ValueError):
        prompt = loads(name)
        return label(prompt.get("provider")) or "", label(prompt.get("label") or prompt.get("display")) or name
    return "", name


def _attempt(sheet: Sheet, block: _Block, row: Row, line: int) -> Attempt | None:
    """None where the test was not run in this column."""
    cells = {name: row[index].strip() for name, index in block.cells.items()}
    output = row[block.answer]
    named = {name: row[index] for name, index in block.metrics.items() if row[index].strip()}
    if "status" not in cells and (packed := _PACKED.match(output)):
        cells |= {"status": packed[1], "score": packed[2] or ""}
        named |= dict(re.findall(r"([^:, ][^:,]{0,200}): (-?[0-9.]+)", packed[3] or ""))
        output = packed[4] if packed[1].upper() == "PASS" else packed[4].split("\n---\n", 1)[-1]
    status = cells.get("status", "").upper()
    if not status and not output.strip():
        return None
    if status not in ("PASS", "FAIL", "ERROR"):
        fix = "Keep the rows and the order of columns as promptfoo wrote them, or use its JSON output."
        raise sheet.file.error("a test's status is not PASS, FAIL or ERROR", fix, line)
    if status == "ERROR":
        return Attempt("", error=True, line=line)
    scores = {name: _score(sheet, text, line) for name, text in named.items()}
    # The columns of single metrics are rounded to two decimals, and this one is not.
    with suppress(ValueError):
        scores |= {name: number(value) for name, value in mapping(loads(cells.get("namedscores") or "{}")).items()}
    score = _score(sheet, cells["score"], line) if cells.get("score") else None
    return Attempt("", scores_of(status == "PASS", score, scores), output=output, line=line)


def _score(sheet: Sheet, text: str, line: int) -> float:
    if (score := to_score(text, decimal_comma=sheet.separator == ";")) is None:
        raise sheet.file.error("a score is not a number", "Write the file again with promptfoo.", line)
    return score
