"""What a reader makes of one file: its rows in columns, before they are sorted into cases and runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from flipgate.errors import InputError
from flipgate.reading.values import natural
from flipgate.results import Bools, Hashes, Ints, Scores

PLAIN_FORMATS = frozenset(("jsonl", "json", "csv", "tsv"))

Group = tuple[tuple[str, str], ...]
"""What an id is unique within, as names and values: a task, or a provider and a prompt."""


class NotResults(InputError):
    """A sound file of some other kind. In a folder it is passed over; a broken file of results never is."""


@dataclass
class Part:
    """Every list and array has an entry per row. A row is one attempt."""

    path: str
    format: str
    ids: list[str] = field(default_factory=list)
    metrics: dict[str, Scores] = field(default_factory=dict)
    lines: Ints | None = None
    runs: list[str] | None = None
    keys: list[str] | None = None
    """What really identifies each row, where some ids are only positions."""
    groups: list[Group] | None = None
    content: Hashes | None = None
    fields: dict[str, list[Any]] = field(default_factory=dict)
    selectors: list[Any] | None = None
    """What the harness itself calls each case, under the name `selector`."""
    hints: list[dict[str, str] | None] | None = None
    """Set for rows whose id is a position and that have no content: their metadata, which can show a reorder."""
    inputs: list[str | None] | None = None
    error: Bools | None = None
    truncated: Bools | None = None
    cached: Bools | None = None
    answer: Hashes | None = None
    outputs: list[str | None] | None = None

    selector: str = ""
    instead: str = ""
    """What to tell the user if this file has no rows, and no other has any."""
    basis: str = ""
    """What `content` is a hash of. Hashes of different things cannot be compared."""
    blank: list[str] = field(default_factory=list)
    """Columns that are null throughout, and so may or may not be metrics."""
    setup: dict[str, set[str]] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def line(self, row: int) -> int | None:
        return None if self.lines is None else int(self.lines[row]) or None

    def error_at(self, row: int, problem: str, fix: str) -> InputError:
        line = self.line(row)
        where = "" if line or self.format not in PLAIN_FORMATS else f"in row {row + 1:,}, "
        return InputError(where + problem, fix=fix, path=self.path, line=line)


def number_twins(ids: Sequence[str], keys: Sequence[str]) -> list[str]:
    """Tell apart cases that have the same content, by the order of their positions."""
    shared = {key for key, following in pairwise(sorted(keys)) if key == following}
    positions = defaultdict(set)
    for position, key in zip(ids, keys, strict=True):
        if key in shared:
            positions[key].add(position)
    renamed = {
        (position, key): f"{key}#{number}"
        for key, twins in positions.items()
        if len(twins) > 1
        for number, position in enumerate(sorted(twins, key=natural)[1:], 2)
    }
    return [renamed.get(pair, pair[1]) for pair in zip(ids, keys, strict=True)]
