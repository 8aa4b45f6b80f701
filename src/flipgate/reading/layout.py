"""Sorting rows into runs. Files that hold the same cases are repeats, and files that hold others are shards."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from flipgate.errors import InputError
from flipgate.phrases import clip
from flipgate.reading.columns import first_repeat, index_names
from flipgate.reading.part import PLAIN_FORMATS, Part
from flipgate.reading.values import natural
from flipgate.results import Bools, Ints


def lay_out(parts: Sequence[Part], case: Ints) -> tuple[list[str], Ints]:
    """The names of the runs in these files, and each row's run. `case` numbers the rows of all the files."""
    labels, label = _number_labels(parts)
    bounds = np.cumsum([len(part.ids) for part in parts])[:-1]
    slots = case * len(labels) + label
    for part, own in zip(parts, np.split(slots, bounds), strict=True):
        _refuse_repeats(part, own)
    if len(parts) == 1:
        return _without_gaps(labels, label, case)

    layers = _layers(np.split(np.unique(slots, return_inverse=True)[1], bounds))
    layer = np.repeat(layers, [len(part.ids) for part in parts])
    used, run = np.unique(layer * len(labels) + label, return_inverse=True)
    if not max(layers):
        return _without_gaps(labels, run, case)
    _refuse_overlapping_shards(parts, layers, np.split(case, bounds))
    files = [parts[layers.index(number)].path for number in range(max(layers) + 1)]
    if len({Path(file).name for file in files}) == len(files):
        files = [Path(file).name for file in files]
    pairs = [divmod(number, len(labels)) for number in used.tolist()]
    names = [files[file] if len(labels) == 1 else f"{files[file]}, run {labels[own]}" for file, own in pairs]
    return _without_gaps(names, run, case)


def _number_labels(parts: Sequence[Part]) -> tuple[list[str], Ints]:
    if all(part.runs is None for part in parts):
        return ["1"], np.zeros(sum(len(part.ids) for part in parts), dtype=np.intp)
    rows: list[str] = []
    for part in parts:
        rows += part.runs or ["1"] * len(part.ids)
    labels, label = index_names(rows)
    order = sorted(range(len(labels)), key=lambda number: natural(labels[number]))
    return [labels[number] for number in order], np.argsort(order)[label]


def _refuse_repeats(part: Part, slots: Ints) -> None:
    if not (twice := first_repeat(slots)):
        return
    first, again = twice
    where = f" (also on line {line})" if (line := part.line(first)) else ""
    fix = "Give every case an id of its own, or name the field that has one with --id-field."
    if part.format in PLAIN_FORMATS:
        fix += " Number repeats in a column called run, and pick one model of several with --select."
    raise part.error_at(again, f"the id {clip(part.ids[again])} appears twice in one run{where}", fix)


def _layers(slots: Sequence[Ints]) -> list[int]:
    """Put each file with the first set of files that has none of its attempts."""
    size = max(int(own.max()) for own in slots) + 1
    filled: list[Bools] = []
    layers = []
    for own in slots:
        layer = next((number for number, taken in enumerate(filled) if not taken[own].any()), len(filled))
        if layer == len(filled):
            filled.append(np.zeros(size, dtype=np.bool_))
        filled[layer][own] = True
        layers.append(layer)
    return layers


def _refuse_overlapping_shards(parts: Sequence[Part], layers: list[int], cases: Sequence[Ints]) -> None:
    """A file that shares only a few of its cases with the others is a shard with an id twice, and no repeat."""
    files_with = np.bincount(np.concatenate([np.unique(own) for own in cases]))
    for part, layer, own in zip(parts, layers, cases, strict=True):
        shared = files_with[own] > 1
        if layer and shared.mean() < 0.5:
            row = int(np.argmax(shared))
            other, theirs = next((p, c) for p, c in zip(parts, cases, strict=True) if p is not part and own[row] in c)
            if (files_with[theirs] > 1).mean() < 0.5:
                raise InputError(
                    f"the id {clip(part.ids[row])} is also in {other.path}, but most cases of the two files differ",
                    fix="Shards of one run must share no case, and repeats must hold the same cases.",
                    path=part.path,
                    line=part.line(row),
                )


def _without_gaps(names: list[str], run: Ints, case: Ints) -> tuple[list[str], Ints]:
    """Where no case is in every run, the labels name shards or single calls: number each case's attempts instead."""
    if len(names) == 1 or len(names) <= (most := int(np.bincount(case).max())):
        return names, run
    order = np.lexsort((run, case))
    ranks = np.empty_like(run)
    ranks[order] = np.arange(len(case)) - np.searchsorted(case[order], case[order])
    return [str(number) for number in range(1, most + 1)], ranks
