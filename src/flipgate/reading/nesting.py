"""Objects and lists inside rows, as flat columns with dotted names."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from flipgate.phrases import clip
from flipgate.reading import limits, names
from flipgate.reading.json_text import loads
from flipgate.reading.records import BOOKKEEPING, ONLY_TEXT, Cells, to_columns
from flipgate.reading.scores import number
from flipgate.reading.values import ABSENT, dig, label, mapping, squash

_DEPTH = 6
_LONGEST_OBJECT = 10_000
_OPAQUE = (*ONLY_TEXT, *BOOKKEEPING, "error", "variable")
_SCORE_KEYS = ("score", "passed", "pass")
_OUTCOME_KEYS = (*_SCORE_KEYS, "value", "ok", "success", "correct", "status", "result", "verdict")
_NAME_KEYS = ("name", "key", "metric", "metric_name", "evaluator", "type")

Typed = tuple[Cells, set[type]]
"""A column with the types of its cells."""


class Flattener:
    """Flattens the columns of one file, and adds to its `notes` what it leaves out."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._children: dict[str, set[str]] = defaultdict(set)

    def flatten(self, cells: Cells, depth: int = _DEPTH) -> Iterator[Typed]:
        name, values, role = cells
        hint, among_scores = role or names.hint_of(name), not role and squash(name) in names.SCORE_OBJECTS
        kinds = set(map(type, values))
        if among_scores and str in kinds and squash(name) != "score":
            values = list(map(_from_text, values))
            kinds = set(map(type, values))
        if list in kinds and not role and hint in ("input", "prompt"):
            yield from _chats(cells)
            return
        if list in kinds and squash(name) in names.FAILURE_LISTS and not role:
            yield Cells(name, list(map(_failure_lines, values)), "failures"), {str}
        if not depth or hint in _OPAQUE or role == "score":
            yield cells, kinds
            if hint == "answer" and dict in kinds:
                # A structured answer is text, and the numbers in it are watched.
                yield from self._keys_of(Cells(name, values, "number"), depth)
            return
        if list in kinds:
            yield from _means(cells)
            keys = {key for value in values if isinstance(value, list) for item in value for key in mapping(item)}
            if not keys.isdisjoint(_OUTCOME_KEYS):
                values = list(map(_by_name, values))
                kinds = set(map(type, values))
                # A `status` in a list may as well be that of a call to a tool.
                role = role or ("" if among_scores or not keys.isdisjoint(_SCORE_KEYS) else "number")
        if dict not in kinds:
            yield Cells(name, values, role), kinds
            return
        if not kinds <= {dict, type(None), type(ABSENT)}:
            others = [ABSENT if isinstance(value, dict) else value for value in values]
            yield Cells(name, others, role), set(map(type, others))
        yield from self._keys_of(Cells(name, values, role), depth, are_scores=among_scores)

    def _keys_of(self, objects: Cells, depth: int, *, are_scores: bool = False) -> Iterator[Typed]:
        for key, values in to_columns(list(map(mapping, objects.values))):
            child = Cells(f"{objects.name}.{key}", values, objects.role)
            if are_scores:
                for cells in _score_and_details(child, key):
                    yield from self.flatten(cells, depth - 1)
            elif self._has_room(objects.name, key):
                yield from self.flatten(child, depth - 1)

    def _has_room(self, parent: str, key: str) -> bool:
        """An object with ever more keys is a map of data, such as tokens, and not a set of fields."""
        known = self._children[parent]
        if len(known) < limits.FIELDS:
            known.add(key)
        elif key not in known:
            note = f"Only the first {limits.FIELDS} keys of {clip(parent)} were read."
            self._notes += [note] * (note not in self._notes)
        return key in known


def at_paths(columns: Sequence[Cells], paths: Sequence[str]) -> Iterator[Cells]:
    """What the user's dotted paths lead to inside lists and objects."""
    for path in dict.fromkeys(paths):
        for name, values, _ in columns:
            if path.lower().startswith(f"{name.lower()}."):
                found = [dig(value, path[len(name) + 1 :], ABSENT) for value in values]
                if found.count(ABSENT) < len(found) and not any(isinstance(value, dict) for value in found):
                    yield Cells(path, found, "named")


def _from_text(value: object) -> object:
    """A sheet holds an object as text: in JSON, or from pandas as Python spells it."""
    if isinstance(value, str) and value.startswith("{") and len(value) < _LONGEST_OBJECT:
        with suppress(ValueError):
            return loads(value)
        with suppress(ValueError, SyntaxError, TypeError, AttributeError, MemoryError):
            return {str(key): item for key, item in ast.literal_eval(value).items() if isinstance(item, int | float)}
    return value


def _chats(chats: Cells) -> Iterator[Typed]:
    """System messages are the prompt under test, and no part of the case."""

    def turns(chat: object, *, system: bool) -> list[Any]:
        own = chat if isinstance(chat, list) else []
        return [turn for turn in own if (mapping(turn).get("role") in ("system", "developer")) == system]

    others = [turns(chat, system=False) or chat for chat in chats.values]
    yield Cells(chats.name, others), set(map(type, others))
    if any(prompts := [dig(turns(chat, system=True), "0.content") for chat in chats.values]):
        yield Cells(f"{chats.name}.system", prompts, "prompt"), {str}


def _failure_lines(failures: object) -> str | None:
    texts = filter(None, map(label, failures if isinstance(failures, list) else ()))
    return "\n".join(text if ": " in text else f"{text}: failed" for text in texts) or None


def _means(lists: Cells) -> Iterator[Typed]:
    """The items of a short list of numbers or of true and false have no names, so their mean is watched."""

    def mean(items: object) -> object:
        if not isinstance(items, list) or not 0 < len(items) <= limits.TAGS:
            return ABSENT
        return sum(map(number, items)) / len(items) if set(map(type, items)) <= {bool, int, float} else ABSENT

    means = list(map(mean, lists.values))
    if means.count(ABSENT) < len(means):
        yield Cells(f"{lists.name}.mean", means, "number"), set(map(type, means))


def _by_name(value: Any) -> Any:
    """`[{"name": "tone", "score": 1}]` says what `{"tone": {"score": 1}}` does. With no names, places serve."""
    if not isinstance(value, list):
        return value
    own = [next((item[key] for key in _NAME_KEYS if isinstance(mapping(item).get(key), str)), None) for item in value]
    return dict(zip(own if all(own) and len(set(own)) == len(own) else map(str, range(len(value))), value, strict=True))


def _score_and_details(cells: Cells, name: str) -> list[Cells]:
    """`scores.tone` of `{"score": 1, "reason": "…"}` is `scores.tone` of 1, beside `tone.reason`."""
    if dict not in set(map(type, cells.values)):
        return [cells]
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
