"""Work on whole columns: numbering names, picking rows, and joining files."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from operator import ne
from typing import Any, TypeVar

import numpy as np

from flipgate.reading.part import Part
from flipgate.results import Bools, Ints, Role, Scores

T = TypeVar("T")

_LISTS = ("ids", "runs", "keys", "groups", "selectors", "hints", "inputs", "outputs")
_ARRAYS = ("lines", "content", "error", "truncated", "cached", "answer")
_SHORT_NAME = 64
_ROLES: tuple[Role, ...] = ("verdict", "score", "cost")


def index_names(names: list[str]) -> tuple[list[str], Ints]:
    """The distinct names, sorted, and each row's index among them."""
    size = len(names)
    if len(set(names[:1000])) <= 500:
        distinct = sorted(set(names))
        numbers = {name: number for number, name in enumerate(distinct)}
        return distinct, np.fromiter(map(numbers.__getitem__, names), np.intp, size)
    # With few repeats, sorting and comparing neighbours is faster than a hash table.
    order, is_new = _sort_as_bytes(names) or _sort_as_text(names)
    index = np.empty(size, dtype=np.intp)
    index[order] = np.cumsum(is_new) - 1
    return take(names, order[is_new]), index


def _sort_as_text(names: list[str]) -> tuple[Ints, Bools]:
    """The order that sorts the names, and in that order which of them differ from the one before."""
    order = np.array(sorted(range(len(names)), key=names.__getitem__), dtype=np.intp)
    ordered = take(names, order)
    return order, np.array([True, *map(ne, islice(ordered, 1, None), ordered)])


def _sort_as_bytes(names: list[str]) -> tuple[Ints, Bools] | None:
    """The same for short ASCII names, which NumPy sorts many times faster as numbers of eight bytes each."""
    width = max(map(len, names))
    if width > _SHORT_NAME or not (text := "".join(names)).isascii() or "\0" in text:
        return None
    del text
    letters = np.array(names, dtype=f"S{width}").view(np.uint8).reshape(len(names), width)
    start = next((place for place in range(width) if (letters[:, place] != letters[0, place]).any()), 0)
    padded = np.zeros((len(names), (width - start + 7) // 8 * 8), dtype=np.uint8)
    padded[:, : width - start] = letters[:, start:]
    del letters
    words = padded.view(">u8").T
    order = np.argsort(words[0].astype(np.uint64))
    is_new = np.ones(len(names), dtype=np.bool_)
    is_new[1:] = np.diff(words[0][order]) != 0
    if len(words) > 1 and len(tied := np.flatnonzero(~(is_new & np.roll(is_new, -1)))):
        order[tied] = order[tied][np.lexsort([word[order[tied]] for word in words[::-1]])]
        for word in words[1:]:
            is_new[1:] |= np.diff(word[order]) != 0
    return order, is_new


def first_repeat(numbers: Ints) -> tuple[int, int] | None:
    """The first row whose number an earlier row has, after that earlier row."""
    ordered = np.sort(numbers)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    _, first, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    row = int(np.argmax(first[inverse] != np.arange(len(numbers))))
    return int(first[inverse[row]]), row


def take(values: Sequence[T], rows: Ints) -> list[T]:
    picked: list[T] = np.fromiter(values, object, len(values))[rows].tolist()
    return picked


def take_rows(part: Part, rows: Ints) -> Part:
    changes: dict[str, Any] = {
        **{name: take(values, rows) for name in _LISTS if (values := getattr(part, name)) is not None},
        **{name: values[rows] for name in _ARRAYS if (values := getattr(part, name)) is not None},
    }
    metrics = {name: take_scores(scores, rows) for name, scores in part.metrics.items()}
    fields = {name: take(values, rows) for name, values in part.fields.items()}
    return replace(part, metrics=metrics, fields=fields, **changes)


def take_scores(scores: Scores, rows: Ints) -> Scores:
    return replace(scores, values=scores.values[rows], applies=scores.applies[rows])


def join(parts: Sequence[Part]) -> Part:
    """The rows of several files, one file after another. What a file lacks is filled in as unknown."""
    if len(parts) == 1:
        return parts[0]
    joined = Part(parts[0].path, parts[0].format, selector=parts[0].selector, basis=max(p.basis for p in parts))
    for name in _LISTS:
        if any(getattr(part, name) is not None for part in parts):
            setattr(joined, name, list(chain.from_iterable(_list_of(part, name) for part in parts)))
    for name in _ARRAYS:
        arrays = [getattr(part, name) for part in parts]
        if (known := next((array for array in arrays if array is not None), None)) is not None:
            filled = [np.zeros(len(p.ids), known.dtype) if a is None else a for p, a in zip(parts, arrays, strict=True)]
            setattr(joined, name, np.concatenate(filled))
    for name in dict.fromkeys(name for part in parts for name in part.fields):
        joined.fields[name] = [*chain.from_iterable(p.fields.get(name) or repeat(None, len(p.ids)) for p in parts)]
    metrics = {name: _join_scores(parts, name) for name in dict.fromkeys(chain(*(part.metrics for part in parts)))}
    joined.metrics = dict(sorted(metrics.items(), key=lambda item: _ROLES.index(item[1].role)))
    joined.blank = sorted({name for part in parts for name in part.blank} - set(metrics))
    for part in parts:
        for setting, values in part.setup.items():
            joined.setup.setdefault(setting, set()).update(values)
    return joined


def _list_of(part: Part, name: str) -> Sequence[Any]:
    values: list[Any] | None = getattr(part, name)
    if values is not None:
        return values
    fillers: dict[str, object] = {"runs": "1", "groups": ()}
    return part.ids if name == "keys" else [fillers.get(name)] * len(part.ids)


def _join_scores(parts: Sequence[Part], name: str) -> Scores:
    found = [part.metrics[name] for part in parts if name in part.metrics]
    pieces = [part.metrics.get(name) or _missing(part, name, found[0]) for part in parts]
    return Scores(
        np.concatenate([piece.values for piece in pieces]),
        np.concatenate([piece.applies for piece in pieces]),
        found[0].direction,
        min((scores.role for scores in found), key=_ROLES.index),
        found[0].stated if len(found) == 1 else None,
    )


def _missing(part: Part, name: str, like: Scores) -> Scores:
    """A file that lacks a metric does not have it, unless it lacks it because its attempts failed."""
    applies = np.full(len(part.ids), name in part.blank)
    # Another task's errors say nothing of this task's metrics.
    if part.error is not None and like.role != "cost" and (part.groups is None or part.error.all()):
        applies |= part.error
    return Scores(np.full(len(part.ids), np.nan), applies)
