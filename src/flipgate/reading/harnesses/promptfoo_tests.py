"""promptfoo gives its tests no id, and older releases mark no repeats. This works out both, for all its formats."""

import re
from array import array
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from statistics import multimode
from typing import Any, NamedTuple

import numpy as np

from flipgate.phrases import clip
from flipgate.reading.harnesses.attempts import Attempt, Attempts
from flipgate.reading.options import Reading
from flipgate.reading.part import Group, Part
from flipgate.reading.text import InputFile
from flipgate.reading.values import as_text, digest
from flipgate.results import Ints, content_key

VERDICT = "success"
_LABEL_CHARACTERS = 60


class Column(NamedTuple):
    """One provider with one prompt."""

    provider: list[str]
    """Its label, then any other name that it has."""
    prompt: str
    number: int | None


def scores_of(success: bool, score: float | None, named: Mapping[str, float]) -> dict[str, float]:
    own = {f"namedScores.{name}" if name in (VERDICT, "score") else name: value for name, value in named.items()}
    return {VERDICT: float(success), **({} if score is None else {"score": score}), **own}


def own_variables(variables: Mapping[str, Any]) -> dict[str, str]:
    """As the CSV has them, and without those that promptfoo adds at run time."""
    return {name: text for name, value in variables.items() if not name.startswith("_") and (text := as_text(value))}


@lru_cache(maxsize=256)
def _short(prompt: str) -> str:
    """A prompt's label is its text, after the name of its file if it has one. That name outlasts an edit."""
    if from_file := re.match(r"(\S{1,200}\.(?:txt|md|j2|jsonl?|ya?ml)): ", prompt):
        return from_file[1]
    text = " ".join(prompt.split())
    return text if len(text) <= _LABEL_CHARACTERS else f"{clip(text, 50)}{content_key(digest(text))[:6]}"


class Tests:
    def __init__(self, file: InputFile, reading: Reading, basis: str) -> None:
        self.attempts = Attempts(file, reading, "promptfoo", selector="description", basis=basis)
        self._columns: dict[tuple[Group, int | None], int] = {}
        self._column = array("q")
        self._place = array("q")
        self._repeat = array("q")
        self._name = array("Q")
        """Of the description and the variables, which every format has."""

    def add(
        self, attempt: Attempt, variables: dict[str, str], column: Column, place: int, repeat: int | None = None
    ) -> bool:
        """Whether the attempt is kept. Its id is the test's description, and `place` orders the tests."""
        short = _short(column.prompt)
        attempt.group = (("provider", column.provider[0]), ("prompt", short))
        labels = {"provider": column.provider, "prompt": [short, column.prompt], "promptIdx": column.number}
        attempt.records = (labels, *attempt.records, variables, {"vars": variables, "description": attempt.id})
        attempt.input = next(iter(variables.values())) if len(variables) == 1 else variables or None
        attempt.selector = attempt.id or None
        if self.attempts.add(attempt) is None:
            return False
        self._column.append(self._columns.setdefault((attempt.group, column.number), len(self._columns)))
        self._place.append(place)
        self._repeat.append(-1 if repeat is None else repeat)
        self._name.append(digest(attempt.id, variables))
        return True

    def finish(self, repeats: int | None = None) -> Part:
        """`repeats` is how often each test ran, if the file says."""
        attempts = self.attempts
        if attempts.ids:
            self._tell_columns_apart()
            names, content = np.array(self._name), np.array(attempts.content)
            if attempts.reading.options.id_field:
                names = content = np.array([digest(name) for name in attempts.ids], dtype=np.uint64)
            run, twin = self._lookalikes(names, content, repeats)
            labels = [str(number + 1) for number in range(run.max() + 1)]
            attempts.runs = [labels[number] for number in run.tolist()]
            if not attempts.reading.options.id_field:
                self._name_tests(_numbered(names, content, twin))
        return attempts.finish(VERDICT, ["score"])

    def _tell_columns_apart(self) -> None:
        """One provider with two configs and no labels makes two columns that differ only in their number."""
        uses = Counter(group for group, _ in self._columns)
        if max(uses.values()) > 1:
            groups = [(*group, ("promptIdx", str(column))) for group, column in self._columns]
            self.attempts.groups = [groups[number] for number in self._column]

    def _lookalikes(self, names: Any, content: Any, repeats: int | None) -> tuple[Ints, Ints]:
        """For each row, which repeat it is, and which of several tests that look the same."""
        stated = np.array(self._repeat)
        alike = _numbered(np.array(self._column), names, content, stated)
        rank = _ranks(alike, np.array(self._place))
        if (stated >= 0).all():
            return _numbered(stated), rank
        # Repeats apply to every test, so a few lookalikes among many tests are tests of their own.
        size = repeats or min(multimode(np.bincount(alike).tolist()))
        return rank % size, rank // size

    def _name_tests(self, test: Ints) -> None:
        """A description that only one test has is its id. Other tests are numbered, and pair by content."""
        attempts = self.attempts
        by_place = np.lexsort((test, np.array(self._place)))
        rows = by_place[np.sort(np.unique(test[by_place], return_index=True)[1])].tolist()
        uses = Counter(attempts.ids[row] for row in rows)
        if "" not in uses and len(uses) == len(rows):
            return
        seen: Counter[str | int] = Counter()
        ids, keys = [""] * len(rows), [""] * len(rows)
        for place, row in enumerate(rows, 1):
            description, name = attempts.ids[row], self._name[row]
            id = key = description
            if not description or uses[description] > 1:
                seen.update([description, name])
                id = f"{description} #{seen[description]}" if description else f"test #{place}"
                key = content_key(name) + (f"#{seen[name]}" if seen[name] > 1 else "")
            ids[test[row]], keys[test[row]] = id, key
        attempts.ids[:] = [ids[number] for number in test.tolist()]
        attempts.part.keys = [keys[number] for number in test.tolist()]


def _numbered(*columns: Any) -> Ints:
    """A number from 0 for each distinct combination of values."""
    order = np.lexsort(columns)
    is_new = np.any([column[order][1:] != column[order][:-1] for column in columns], axis=0)
    numbers = np.zeros(len(order), dtype=np.intp)
    numbers[order[1:]] = np.cumsum(is_new)
    return numbers


def _ranks(kind: Ints, place: Ints) -> Ints:
    """How many rows of the same kind come before each row."""
    order = np.lexsort((place, kind))
    ranks = np.empty_like(kind)
    ranks[order] = np.arange(len(kind)) - np.searchsorted(kind[order], kind[order])
    return ranks
