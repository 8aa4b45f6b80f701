"""CSV and TSV as spreadsheets save them: any separator, title rows and empty rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from flipgate.reading import limits
from flipgate.reading.text import InputFile
from flipgate.results import Ints

SEPARATORS = ",;\t|"
TITLE_ROWS = 50
BATCH_ROWS = 400

Row = list[str]


@dataclass(frozen=True)
class Sheet:
    file: InputFile
    separator: str
    header: Row
    line: int
    """The header's last line."""

    def batches(self) -> Iterator[tuple[list[Row], Ints]]:
        """The rows below the header, some at a time, with their line numbers. Each is as wide as the header."""
        lines = chain.from_iterable(io.StringIO(block) for block, _ in self.file.blocks())
        reader = csv.reader(
            islice(lines, self.line, None), delimiter=self.separator, strict=True, skipinitialspace=True
        )
        first = self.line + 1
        try:
            while rows := list(islice(reader, BATCH_ROWS)):
                after = self.line + reader.line_num + 1
                regular = after - first == len(rows) and set(map(len, rows)) == {len(self.header)}
                if regular and self._all_cases([row[0] for row in rows]):
                    yield rows, np.arange(first, after)
                else:
                    yield self._tidy(rows, first)
                first = after
        except csv.Error as error:
            fix = 'If the file was cut short, write it again. A quote inside a quoted cell is written "".'
            raise self.file.error(f"invalid CSV: {error}", fix, self.line + reader.line_num) from error

    def _all_cases(self, starts: Row) -> bool:
        """Whether these first cells rule out empty rows and repeats of the header."""
        return {"", self.header[0], "\ufeff" + self.header[0]}.isdisjoint(map(str.strip, starts))

    def _tidy(self, rows: list[Row], line: int) -> tuple[list[Row], Ints]:
        kept, lines = [], []
        width = len(self.header)
        for row in rows:
            cells = [cell.strip().removeprefix("\ufeff") for cell in row]
            is_comment = len(cells) == 1 and cells[0].startswith("# ")
            if any(cells) and cells[:width] != self.header and not is_comment:
                if len(row) < width or any(cells[width:]):
                    raise self._ragged(len(row), line)
                kept.append(row[:width])
                lines.append(line)
            line += 1 + sum(cell.count("\n") for cell in row)
        return kept, np.array(lines, dtype=np.intp)

    def _ragged(self, cells: int, line: int) -> Exception:
        if cells < len(self.header):
            fix = "If the file was cut short, write it again; otherwise give the row a cell for each column."
        else:
            fix = "Put quotes around cells that hold the separator, such as numbers with a decimal comma."
        return self.file.error(f"the header has {len(self.header)} cells, but this row has {cells}", fix, line)


def find_sheet(file: InputFile, is_header: Callable[[Row], object]) -> Sheet | None:
    """The table under the first row near the top that looks like a header, whichever its separator."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    head = file.head()
    declared = re.match(r'"?sep=([^\w\s"]|\t)', head, re.IGNORECASE)
    found = []
    for separator in declared[1] if declared else SEPARATORS:
        reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for row in islice(reader, TITLE_ROWS):
                header = [cell.strip() for cell in row]
                while header and not header[-1]:
                    header.pop()
                if header and not header[0].lower().startswith("sep=") and is_header(header):
                    found.append(Sheet(file, separator, header, reader.line_num))
                    break
    return min(found, key=lambda sheet: (sheet.line, -len(sheet.header)), default=None)
