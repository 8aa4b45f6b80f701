"""What all harness readers share: they describe attempts one by one, and these are kept in compact columns."""

import math
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from flipgate.phrases import clip
from flipgate.reading import limits
from flipgate.reading.options import Reading
from flipgate.reading.part import Group, Part, number_twins
from flipgate.reading.plain import names
from flipgate.reading.scores import to_score
from flipgate.reading.text import InputFile
from flipgate.reading.values import ABSENT, dig, digest, field_value, is_plausible_field, label, squash
from flipgate.results import Bools, Direction, Scores, content_key

_NOT_THERE = math.inf
"""Stands for a metric that does not apply, as no score is infinite."""


@dataclass(slots=True)
class Attempt:
    id: str
    scores: Mapping[str, float] = field(default_factory=dict)
    """NaN is unscored."""
    costs: Mapping[str, object] = field(default_factory=dict)
    positional: bool = False
    run: str | None = None
    group: Group = ()
    content: int = 0
    input: object = None
    output: object = None
    error: bool = False
    truncated: bool | None = None
    cached: bool | None = None
    selector: object = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """What is offered to slice by."""
    records: Sequence[Mapping[str, Any]] = ()
    """Where else the user's names and dotted paths are looked up, in this order."""
    line: int = 0

    def find(self, path: str) -> Any:
        places = (self.metadata, *self.records, {"metadata": self.metadata, **dict(self.group)})
        return next((found for place in places if (found := dig(place, path)) is not ABSENT), ABSENT)


def number(value: object) -> float:
    """A harness's own figure as a score. Whatever is not one leaves the attempt unscored."""
    score = to_score(value)
    return math.nan if score is None else score


def mapping(value: object) -> dict[str, Any]:
    """Metadata is the author's own, and need not be an object."""
    return value if isinstance(value, dict) else {}


class Attempts:
    """The attempts of one file. A reader may change a row that it has added, until it calls `finish`."""

    def __init__(self, file: InputFile, reading: Reading, format: str, *, selector: str = "", basis: str = "") -> None:
        self.file = file
        self.reading = reading
        self.part = Part(file.name, format, selector=selector, basis=basis)
        self.ids = self.part.ids
        self.positional = bytearray()
        self.content = array("Q")
        self.error = bytearray()
        self.runs: list[str] = []
        self.groups: list[Group] = []
        self.selectors: list[object] = []
        self.directions: dict[str, Direction] = {}
        self.stated: dict[str, float] = {}
        self._answers = array("Q")
        self._lines = array("q")
        self._flags = {"truncated": array("b"), "cached": array("b")}
        self._texts: dict[str, list[str | None]] = {"inputs": [], "outputs": []}
        self._scores: dict[str, array[float]] = {}
        self._costs: set[str] = set()
        self._fields: dict[str, list[object]] = {}
        self._values: dict[str, dict[str, object]] = defaultdict(dict)
        """One copy of each value of each field."""
        self._dropped: set[str] = set()
        self._groups: dict[Group, Group] = {}

    def add(self, attempt: Attempt) -> int | None:
        """The attempt's row, or None if the selection leaves it out."""
        options = self.reading.options
        if not all([self.reading.selects(name, attempt.find(name)) for name in options.select]):  # noqa: C419 - Each notes what it saw.
            self.reading.left_out += 1
            return None
        row = len(self.ids)
        self.ids.append(self._own_id(attempt, options.id_field) if options.id_field else attempt.id)
        self.positional.append(attempt.positional and not options.id_field)
        self.content.append(attempt.content)
        self.error.append(attempt.error)
        self.runs.append(sys.intern(attempt.run or "1"))
        self.groups.append(self._groups.setdefault(attempt.group, attempt.group))
        self.selectors.append(attempt.selector)
        self._answers.append(0)
        self._lines.append(attempt.line)
        for flags, flag in zip(self._flags.values(), (attempt.truncated, attempt.cached), strict=True):
            flags.append(-1 if flag is None else flag)
        if options.text:
            for texts in self._texts.values():
                texts.append(None)
        self.set_text(row, attempt.input, attempt.output)
        self._add_scores(row, attempt)
        self._add_fields(row, attempt)
        return row

    def set_text(self, row: int, given: object, output: object) -> None:
        if output is not None:
            self._answers[row] = digest(output)
        if self.reading.options.text:
            for texts, text in zip(self._texts.values(), (given, output), strict=True):
                if text is not None:
                    texts[row] = self.reading.keep_text(text)

    def set_score(self, row: int, name: str, value: float) -> None:
        column = self._column(name)
        if row == len(column):
            column.append(value)
        else:
            column.extend(repeat(_NOT_THERE, row + 1 - len(column)))
            column[row] = value

    def score(self, row: int, name: str) -> float | None:
        """None if the row has none yet."""
        column = self._scores.get(name, ())
        return column[row] if row < len(column) and column[row] != _NOT_THERE else None

    def declare(self, metrics: Iterable[str]) -> None:
        """Metrics that the file has even if every attempt failed."""
        for name in metrics:
            self._column(name)

    def drop(self, name: str) -> None:
        self._scores.pop(name, None)

    def note_setup(self, **settings: object) -> None:
        for setting, value in settings.items():
            if text := label(value):
                self.part.setup.setdefault(setting, set()).add(text)

    def note_authors_setup(self, settings: object) -> None:
        """The model, judge and answer budget among settings that the eval's author named."""
        given = {squash(key): value for key, value in mapping(settings).items()}
        for setting, keys in names.SETUP.items():
            self.note_setup(**{setting: next((given[key] for key in keys if key in given), None)})

    def expect(self, stated: int | None, found: int, what: str) -> None:
        if stated is not None and found < stated:
            self.part.gaps.append(f"It states {stated:,} {what}, and holds {found:,}.")

    def finish(self, verdict: str | None = None, order: Sequence[str] = ()) -> Part:
        """The metrics come in this order, after the verdict, and then those that most cases have."""
        part = self.part
        if not self.ids:
            return part
        part.lines = np.array(self._lines, dtype=np.intp)
        part.runs = self.runs if set(self.runs) != {"1"} else None
        part.groups = self.groups if any(self._groups) else None
        part.selectors = self.selectors if part.selector else None
        part.error = np.array(self.error, dtype=np.bool_)
        part.content = np.array(self.content, dtype=np.uint64) if any(self.content) else None
        part.basis = "" if part.content is None else part.basis
        part.answer = np.array(self._answers, dtype=np.uint64) if any(self._answers) else None
        part.truncated, part.cached = (np.array(f) > 0 if max(f) >= 0 else None for f in self._flags.values())
        part.inputs, part.outputs = (texts if any(texts) else None for texts in self._texts.values())
        part.keys = part.keys or self._keys()
        for name, values in self._fields.items():
            values.extend(repeat(None, len(self.ids) - len(values)))
            part.fields[name] = values
        part.metrics = self._metrics(verdict, order, part.error)
        return part

    def _own_id(self, attempt: Attempt, path: str) -> str:
        if own := label(attempt.find(path)):
            return own
        fix = "Give every case that field, or leave out --id-field and id_field: flipgate knows this format's ids."
        raise self.file.error(f"the case {clip(attempt.id)} has no field {path}", fix, attempt.line or None)

    def _column(self, name: str) -> "array[float]":
        if (column := self._scores.get(name)) is None:
            if len(self._scores) >= limits.COLUMNS:
                fix = "Use the same metric names for all cases."
                raise self.file.error(f"there are more than {limits.COLUMNS:,} metrics", fix)
            column = self._scores[name] = array("d")
        return column

    def _add_scores(self, row: int, attempt: Attempt) -> None:
        for name, score in attempt.scores.items():
            self.set_score(row, name, score)
        for name, cost in attempt.costs.items():
            if isinstance(cost, int | float | str) and name not in attempt.scores:
                if name not in self._scores:
                    self._costs.add(name)
                self.set_score(row, name, number(cost))
        if attempt.error and not attempt.scores:
            return
        for name in self.reading.options.metrics:
            if name not in attempt.scores and name not in attempt.costs and (found := attempt.find(name)) is not ABSENT:
                if (own := to_score(found)) is None:
                    fix = "Name a number or a true/false value; `flipgate show` lists the metrics."
                    raise self.file.error(f"{name} of {clip(attempt.id)} is not a score", fix, attempt.line or None)
                if name not in self._scores and names.kind_of(name) == "cost":
                    self._costs.add(name)
                self.set_score(row, name, own)

    def _add_fields(self, row: int, attempt: Attempt) -> None:
        wanted = self.reading.options.fields
        found = {**dict(attempt.group), **attempt.metadata} if wanted is None else {n: attempt.find(n) for n in wanted}
        for name, value in found.items():
            if name in self._dropped or (name not in self._fields and len(self._fields) >= limits.FIELDS):
                continue
            if wanted is None and (not is_plausible_field(value) or len(self._values[name]) > limits.FIELD_VALUES):
                self._dropped.add(name)
                self._fields.pop(name, None)
                self._values.pop(name, None)
            elif (kept := field_value(value)) is not None:
                column = self._fields.setdefault(name, [])
                column.extend(repeat(None, row - len(column)))
                column.append(self._values[name].setdefault(repr(kept), kept))

    def _keys(self) -> list[str] | None:
        """A position with no content, as of an attempt that crashed early, is left to be its own key."""
        if not any(flag and content for flag, content in zip(self.positional, self.content, strict=True)):
            return None
        rows = zip(self.ids, self.positional, self.content, strict=True)
        return number_twins(self.ids, [content_key(content) if flag and content else id for id, flag, content in rows])

    def _metrics(self, verdict: str | None, order: Sequence[str], error: Bools) -> dict[str, Scores]:
        self.declare([verdict] if verdict else [])
        if not self._scores.keys() - self._costs:
            self.declare(["score"])
        columns = {name: np.full(len(error), _NOT_THERE) for name in self._scores}
        for name, values in columns.items():
            given = self._scores.pop(name)
            values[: len(given)] = given
        # An attempt with no score at all is unscored, on the metrics that it would most likely have had.
        empty = np.all([values == _NOT_THERE for name, values in columns.items() if name not in self._costs], axis=0)
        metrics = {}
        for name, values in columns.items():
            applies = values != _NOT_THERE
            values[~applies] = np.nan
            if name in self._costs:
                values[error] = np.nan
                metrics[name] = Scores(values, applies, "lower", "cost")
                continue
            if name == verdict or 2 * applies.sum() >= (~empty).sum():
                applies |= empty
            direction = self.directions.get(name, "higher")
            role: Any = "verdict" if name == verdict else "score"
            metrics[name] = Scores(values, applies, direction, role, self.stated.get(name))
        places = {name: place for place, name in enumerate(dict.fromkeys([verdict, *order]))}
        ranks = {
            name: (scores.role == "cost", places.get(name, len(places)), -scores.applies.sum(), name)
            for name, scores in metrics.items()
        }
        return {name: metrics[name] for name in sorted(metrics, key=ranks.__getitem__)}

    def number_namesakes(self) -> None:
        """Where a harness lets several cases have one name, it is only their order that tells them apart."""
        if self.reading.options.id_field:
            return
        uses = Counter(zip(self.ids, self.runs, strict=True))
        shared = {name for (name, _), times in uses.items() if times > 1}
        seen: Counter[tuple[str, str]] = Counter()
        for row, (name, run) in enumerate(zip(self.ids, self.runs, strict=True)):
            if name in shared:
                seen[name, run] += 1
                self.ids[row] = f"{name} #{seen[name, run]}"
                self.positional[row] = True
