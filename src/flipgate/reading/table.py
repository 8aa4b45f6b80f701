"""A file's records gathered into columns, a batch at a time, without keeping their long text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flipgate.errors import InputError
from flipgate.phrases import clip
from flipgate.reading import limits, names
from flipgate.reading.marks import mark
from flipgate.reading.options import Reading
from flipgate.reading.records import Batch, Cells, Facts, Record, to_batch, to_columns
from flipgate.reading.scores import Parsed, parse_scores, shows_decimal_commas, to_score
from flipgate.reading.values import ABSENT, dig, digests, exact_digests, exact_texts, mapping, squash
from flipgate.results import Ints

TEXT = "\0text"
"""Stands for a value that is too long, or too deeply nested, to be a score or a tag."""
BOOKKEEPING = ("group", "suite", "positional", "content", "key", "selector", "named")
"""Columns that are no fields of the file, but what a format worked out or the user asked for."""

_RECORDS_IN_BATCH = 200
_DEPTH = 6
_ONLY_TEXT = ("input", "expected", "prompt", "answer", "failures")
_KEPT_WHOLE = ("id", "run", "metric", *BOOKKEEPING)
_SCORE_KEYS = ("score", "passed", "pass")
_NAME_KEYS = ("name", "key", "metric", "metric_name", "evaluator", "type")


class Column:
    """All that is kept of one field, before its role is known."""

    def __init__(self, name: str, stated: str, named: bool) -> None:
        self.name = name
        self.stated = stated
        self.hint = stated or names.hint_of(name)
        self.whole = named or self.hint in _KEPT_WHOLE
        self.cells: list[Any] | None = [] if named or self.hint not in _ONLY_TEXT else None
        """None once the field is known to hold only text."""
        self.kinds: set[type] = set()
        self.distinct: dict[Any, Any] | None = None if self.hint in ("id", "content") else {}
        """One copy of each value, while there are few enough to slice by."""
        self.texts: list[str | None] = []
        self._arrays: dict[str, list[tuple[int, NDArray[Any]]]] = {}

    def add(self, start: int, values: Sequence[Any], kinds: set[type], reading: Reading) -> None:
        if self.hint in (*_ONLY_TEXT, "variable", "reason", "error"):
            self._add_text(start, values, reading)
        if self.hint == "content":
            self._add_arrays(start, digest=np.array([value or 0 for value in values], np.uint64))
        elif self.cells is not None:
            self.pad(start)
            self.kinds |= kinds
            longest = 0 if self.whole or str not in kinds else max(len(v) for v in values if type(v) is str)
            if list in kinds or dict in kinds or longest > limits.TAG_CHARACTERS:
                values = list(map(self._compact, values))
            self.cells += values if self.distinct is None else map(self.distinct.setdefault, values, values)
            if self.distinct and len(self.distinct) > limits.FIELD_VALUES:
                self._outgrow(self.distinct)

    def pad(self, rows: int) -> None:
        if self.cells is not None and len(self.cells) < rows:
            self.cells += repeat(ABSENT, rows - len(self.cells))
            self.kinds.add(type(ABSENT))
        if self.texts:
            self.texts += repeat(None, rows - len(self.texts))

    def arrays(self, rows: int) -> dict[str, NDArray[Any]]:
        """What stands in for the text: its `digest`, and the marks that are not all zero."""
        joined = {"digest": np.zeros(rows, np.uint64)}
        for name, batches in self._arrays.items():
            joined[name] = np.zeros(rows, max(batch.dtype for _, batch in batches))
            for start, batch in batches:
                joined[name][start : start + len(batch)] = batch
            batches[:] = [(0, joined[name])]
        return joined

    def _add_text(self, start: int, values: Sequence[Any], reading: Reading) -> None:
        if self.hint in ("answer", "failures", "error"):
            texts, none = exact_texts(values), [None] * len(values)
            marks = mark(*(texts if self.hint == hint else none for hint in ("answer", "failures", "error")))
            self._add_arrays(start, **vars(marks))
            if self.hint == "answer":
                self._add_arrays(start, digest=exact_digests(texts))
        elif self.hint != "reason":
            self._add_arrays(start, digest=digests(values))
        if reading.options.text:
            self.texts += chain(repeat(None, start - len(self.texts)), map(reading.keep_text, values))

    def _add_arrays(self, start: int, **arrays: NDArray[Any]) -> None:
        for name, array in arrays.items():
            if np.count_nonzero(array):
                self._arrays.setdefault(name, []).append((start, array))

    def _compact(self, value: object) -> object:
        """A value that can be hashed and takes little room. A list of tags becomes a tuple."""
        if isinstance(value, list):
            tags = tuple(self._compact(item) for item in value)
            return TEXT if TEXT in tags or (len(tags) > limits.TAGS and not self.whole) else tags or None
        if isinstance(value, dict):
            return TEXT if value else None
        return TEXT if isinstance(value, str) and len(value) > limits.TAG_CHARACTERS and not self.whole else value

    def _outgrow(self, distinct: Iterable[Any]) -> None:
        """So many different values make no tag, and so the column is of use only if they are numbers."""
        scores = list(map(to_score, distinct)) if not self.whole and self.hint not in ("score", "error") else []
        if 2 * scores.count(None) > len(scores):
            self.cells = None
        self.distinct = None


class Table:
    """The columns of one file, by key: the squashed name, or the stated role and the name."""

    def __init__(self, path: str, facts: Facts, reading: Reading) -> None:
        self.path = path
        self.facts = facts
        self.reading = reading
        self.columns: dict[str, Column] = {}
        self.rows = 0
        self.lines: Ints = np.zeros(0, np.intp)
        self.left_out = 0
        """Rows that the selection did not keep."""
        self.is_plain = facts.format in ("json", "jsonl", "csv", "tsv")
        self.is_long_form = False
        self.decimal_commas = False
        self._named = set(map(squash, reading.options.paths))
        self._lines = [self.lines]
        self._kept = bytearray()
        self._children: dict[str, set[str]] = defaultdict(set)
        self._parsed: dict[str, Parsed] = {}

    @property
    def states_ids(self) -> bool:
        """Whether the format yields records, and not just the columns that it found."""
        return "id:id" in self.columns

    def fill(self, records: Iterable[Record | Batch], *, semicolons: bool) -> None:
        """`semicolons` between cells make decimal commas likely."""
        self.decimal_commas = semicolons
        waiting: list[Record] = []
        for item in chain(records, [None]):
            if isinstance(item, Record):
                waiting.append(item)
            if waiting and (len(waiting) == _RECORDS_IN_BATCH or not isinstance(item, Record)):
                self._add(to_batch(waiting, self.reading.options.paths))
                waiting = []
            if isinstance(item, Batch):
                self._add(Batch([*item.columns, *self._deep_paths(item.columns)], item.lines))
        while self.facts.revised:
            name, values, role = self.facts.revised.pop(0)
            self.replace(Cells(name, list(compress(values, self._kept)) if self.left_out else values, role))
        self.lines, self._lines = np.concatenate(self._lines), []
        for column in self.columns.values():
            column.pad(self.rows)
            self.decimal_commas |= column.hint in ("score", "likely", "unknown") and shows_decimal_commas(
                column.distinct or (column.cells or [])[: limits.FIELD_VALUES]
            )

    def replace(self, cells: Cells) -> None:
        """Put in a whole column."""
        self.columns.pop(_key(cells), None)
        self._column(cells).add(0, cells.values, set(map(type, cells.values)), self.reading)

    def find(self, name: str) -> str | None:
        """The key of the column that a user means by this name."""
        exact = (f"score:{name}", f"cost:{name}", squash(name), f"named:{name}")
        aliased = (key for key, column in self.columns.items() if squash(name) in names.aliases(column.name))
        return next((key for key in chain(exact, aliased) if key in self.columns), None)

    def having(self, hint: Any) -> list[str]:
        """The keys of the columns that are stated to have this role, or else named so, the best first."""
        keys = [key for key, column in self.columns.items() if column.hint == hint]
        return sorted(keys, key=lambda key: (":" not in key, names.rank(hint, self.columns[key].name), key))

    def scores(self, key: str) -> Parsed:
        if key not in self._parsed:
            column = self.columns[key]
            self._parsed[key] = parse_scores(column.cells or [TEXT] * self.rows, column.kinds, self.decimal_commas)
        return self._parsed[key]

    def error_at(self, row: int, problem: str, fix: str) -> InputError:
        line = int(self.lines[row])
        where = "" if line or self.facts.format != "json" else f"in row {row + 1:,}, "
        return InputError(where + problem, fix=fix, path=self.path, line=line or None)

    def _add(self, batch: Batch) -> None:
        found: dict[str, tuple[Sequence[Any], set[type]]] = {}
        for cells, kinds in chain.from_iterable(self._flatten(cells, _DEPTH) for cells in batch.columns):
            self._column(cells)
            if (key := _key(cells)) in found:
                found[key] = self._either(cells, found[key][0], batch.lines), kinds | found[key][1]
            else:
                found[key] = cells.values, kinds
        lines = batch.lines
        if self.reading.options.select:
            kept = self._selected({key: values for key, (values, _) in found.items()}, len(lines))
            found = {
                key: (own := list(compress(values, kept)), set(map(type, own))) for key, (values, _) in found.items()
            }
            lines = lines[np.array(kept, np.bool_)]
        for key, (values, kinds) in found.items() if len(lines) else ():
            self.columns[key].add(self.rows, values, kinds, self.reading)
        self._lines.append(lines)
        self.rows += len(lines)

    def _column(self, cells: Cells) -> Column:
        if (key := _key(cells)) not in self.columns:
            if len(self.columns) >= limits.COLUMNS:
                problem = f"the rows have more than {limits.COLUMNS:,} different fields"
                raise InputError(problem, fix="Write one row for each case, with its id as a value.", path=self.path)
            named = not cells.role and not self._named.isdisjoint(names.aliases(cells.name))
            self.columns[key] = Column(cells.name, cells.role, named)
        return self.columns[key]

    def _either(self, cells: Cells, others: Sequence[Any], lines: Ints) -> list[Any]:
        """Join two spellings of one column."""
        for one, other, line in zip(cells.values, others, lines.tolist(), strict=True):
            if one is not ABSENT and other is not ABSENT and one is not other and one != other:
                problem = f"the row has two different values for {cells.name}"
                raise InputError(problem, fix="Rename or remove one of the two.", path=self.path, line=line or None)
        return [other if one is ABSENT else one for one, other in zip(cells.values, others, strict=True)]

    def _selected(self, columns: dict[str, Sequence[Any]], size: int) -> list[bool]:
        kept = [True] * size
        for name in self.reading.options.select:
            values = columns.get(self.find(name) or "", [None] * size)
            if set(map(type, values)) == {str}:
                verdicts = map({value: self.reading.selects(name, value) for value in set(values)}.get, values)
            else:
                verdicts = map(self.reading.selects, repeat(name), values)
            kept = list(map(all, zip(kept, verdicts, strict=True)))
        self._kept += bytes(kept)
        self.left_out += kept.count(False)
        return kept

    def _deep_paths(self, columns: list[Cells]) -> Iterator[Cells]:
        """What the user's dotted paths lead to inside lists and objects."""
        for path in dict.fromkeys(self.reading.options.paths):
            for name, values, _ in columns:
                if path.lower().startswith(f"{name.lower()}."):
                    found = [dig(value, path[len(name) + 1 :], ABSENT) for value in values]
                    if found.count(ABSENT) < len(found) and not any(isinstance(value, dict) for value in found):
                        yield Cells(path, found, "named")

    def _flatten(self, cells: Cells, depth: int) -> Iterator[tuple[Cells, set[type]]]:
        """A column of objects as a column for each of their keys, each with the types of its cells."""
        name, values, role = cells
        kinds, hint = set(map(type, values)), role or names.hint_of(name)
        among_scores = squash(name) in names.SCORE_OBJECTS
        opaque = hint in (*_ONLY_TEXT, *_KEPT_WHOLE, "error", "variable") or role == "score"
        if list in kinds and not opaque:
            values = [_by_name(value, among_scores) for value in values]
            kinds = set(map(type, values))
        if dict not in kinds or not depth or opaque:
            yield Cells(name, values, role), kinds
            if dict not in kinds or hint != "answer":
                return
            # A structured answer is text, and the numbers in it are watched.
            role = "number"
        elif not kinds <= {dict, type(None), type(ABSENT)}:
            yield (
                Cells(name, [ABSENT if isinstance(v, dict) else v for v in values], role),
                kinds - {dict} | {type(ABSENT)},
            )
        for key, inner in to_columns(list(map(mapping, values))):
            child = Cells(f"{name}.{key}", inner, role)
            if among_scores and not role:
                yield from chain.from_iterable(self._flatten(own, depth - 1) for own in _score_and_details(child, key))
            elif self._has_room(name, key):
                yield from self._flatten(child, depth - 1)

    def _has_room(self, parent: str, key: str) -> bool:
        """An object with ever more keys is a map of data, such as tokens, and not a set of fields."""
        known = self._children[parent]
        if key not in known and len(known) < limits.FIELDS:
            known.add(key)
            if len(known) == limits.FIELDS:
                self.facts.notes.append(f"Only the first {limits.FIELDS} keys of {clip(parent)} were read.")
        return key in known


def _key(cells: Cells) -> str:
    return f"{cells.role}:{cells.name}" if cells.role else squash(cells.name).replace(":", "")


def _by_name(value: Any, among_scores: bool) -> Any:
    """`[{"name": "tone", "score": 1}]` says what `{"tone": {"score": 1}}` does. With no names, places serve."""
    keys = (*_SCORE_KEYS, "value") if among_scores else _SCORE_KEYS
    if not isinstance(value, list) or not any(key in mapping(item) for item in value for key in keys):
        return value
    own = [next((item[key] for key in _NAME_KEYS if isinstance(mapping(item).get(key), str)), None) for item in value]
    return dict(zip(own if all(own) and len(set(own)) == len(own) else map(str, range(len(value))), value, strict=True))


def _score_and_details(cells: Cells, name: str) -> list[Cells]:
    """`scores.tone` of `{"score": 1, "reason": "…"}` is `scores.tone` of 1, beside `tone.reason`."""
    keys = [
        next((key for key in ("score", "value", "passed", "pass") if key in mapping(v)), None) for v in cells.values
    ]
    if not any(keys):
        return [cells]
    pairs = list(zip(cells.values, keys, strict=True))
    details = [
        {k: v for k, v in value.items() if k not in (key, *_NAME_KEYS)} if key else ABSENT for value, key in pairs
    ]
    scores = Cells(cells.name, [value[key] if key else value for value, key in pairs])
    return [scores, *(Cells(f"{name}.{key}", values) for key, values in to_columns(list(map(mapping, details))))]
