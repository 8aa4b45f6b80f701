"""From the rows of an arm's files to its cases and runs, in an order that depends on neither."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from flipgate.errors import InputError
from flipgate.phrases import clip, some
from flipgate.reading.arms import Arm, Naming, Selectors
from flipgate.reading.columns import index_names, join, take, take_scores
from flipgate.reading.layout import lay_out
from flipgate.reading.part import PLAIN_FORMATS, Part, number_twins
from flipgate.reading.positions import Hints, refuse_shifted
from flipgate.reading.values import counts_up
from flipgate.results import Hashes, Ints, content_key


def assemble(source: str, sets: Sequence[tuple[str, Sequence[Part]]], gaps: list[str], notes: list[str]) -> Arm:
    """Each set is a name and some files, which are never shards of a run in another set."""
    parts = [part for _, own in sets for part in own]
    _refuse_mixed_formats(source, parts)
    _refuse_shifted_repeats(parts)
    rows = join(parts)
    names, case = index_names(_identities(rows))
    runs, run = _runs(sets, case)
    content = _content(rows, case, len(names))
    if content is not None and (clash := _clashes(rows, content[case])).any():
        return assemble(source, _keyed_by_content(sets, rows, case, clash), gaps, notes)

    order = _in_order(case, run, len(runs))
    case, run = case[order], run[order]
    starts = np.flatnonzero(np.diff(case, prepend=-1))
    first = order[starts]

    def per_case(values: list[Any] | None) -> Any:
        return None if values is None else _first_known(values, first, order, case)

    def per_attempt(values: Any) -> Any:
        return None if values is None else take(values, order) if isinstance(values, list) else values[order]

    groups = per_case(rows.groups)
    ids = names if rows.keys is None and groups is None else take(rows.ids, first)
    if rows.keys is not None and len(set(ids)) < len(ids):
        files = [name for part in parts for name in [Path(part.path).name] * len(part.ids)]
        ids = _told_apart(ids, groups, take(files, first))
    naming = Naming(ids, per_case(rows.keys), content, groups)
    if len(models := sorted(rows.setup.get("model", ()))) > 1 and len(set(groups or ())) < 2:
        notes = [*notes, f"These results mix several models: {some(models)}. To read one, use --select model=NAME."]
    arm = Arm(
        source=source,
        format=rows.format,
        ids=ids,
        case=case,
        run=run,
        metrics={name: take_scores(scores, order) for name, scores in rows.metrics.items()},
        runs=runs,
        fields={name: per_case(values) for name, values in sorted(rows.fields.items())},
        selectors=None if rows.selectors is None else Selectors(rows.selector, per_case(rows.selectors), groups),
        inputs=per_case(rows.inputs),
        error=per_attempt(rows.error),
        truncated=per_attempt(rows.truncated),
        cached=per_attempt(rows.cached),
        answer=per_attempt(rows.answer),
        outputs=per_attempt(rows.outputs),
        setup={setting: sorted(values) for setting, values in sorted(rows.setup.items()) if values},
        gaps=list(dict.fromkeys(gaps)),
        notes=list(dict.fromkeys(notes)),
        naming=naming,
        basis=rows.basis,
        blank=rows.blank,
        hints={} if rows.hints is None else _hints(ids, per_case(rows.hints)),
    )
    return arm.named_by(naming.varying())


def _refuse_mixed_formats(source: str, parts: Sequence[Part]) -> None:
    examples = {"plain" if part.format in PLAIN_FORMATS else part.format: part for part in parts}
    if len(examples) == 1:
        examples = {part.basis: part for part in parts if part.basis}
    if len(examples) > 1:
        listed = ", ".join(
            f"{part.path} ({part.format}{', with ' + part.basis if part.basis else ''})" for part in examples.values()
        )
        fix = "Name the files of one kind, with a quoted glob such as 'results/*.jsonl'."
        raise InputError(f"the files are of different kinds: {listed}", fix=fix, path=source)


def _in_order(case: Ints, run: Ints, runs: int) -> Ints:
    """The rows by case, and then by run."""
    if runs > 1:
        return np.argsort(case * runs + run)
    order = np.empty_like(case)
    order[case] = np.arange(len(case))
    return order


def _hints(ids: list[str], hints: list[Any]) -> dict[str, Hints]:
    return {id: own for id, own in zip(ids, hints, strict=True) if own is not None}


def _refuse_shifted_repeats(parts: Sequence[Part]) -> None:
    hinted = [_hints(part.ids, part.hints) for part in parts if part.hints]
    for other in hinted[1:]:
        refuse_shifted(hinted[0], other)


def _identities(rows: Part) -> list[str]:
    keys = rows.ids if rows.keys is None else rows.keys
    if rows.groups is None or len(prefixes := {group: repr(group) for group in set(rows.groups)}) == 1:
        return keys
    return [prefixes[group] + key for group, key in zip(rows.groups, keys, strict=True)]


def _runs(sets: Sequence[tuple[str, Sequence[Part]]], case: Ints) -> tuple[list[str], Ints]:
    names: list[str] = []
    numbers = []
    start = 0
    for name, parts in sets:
        end = start + sum(len(part.ids) for part in parts)
        own, run = lay_out(parts, case[start:end])
        numbers.append(run + len(names))
        if len(sets) > 1:
            own = [name] if len(own) == 1 else [f"{name}, run {label}" for label in own]
        names += own
        start = end
    return names, np.concatenate(numbers)


def _content(rows: Part, case: Ints, cases: int) -> Hashes | None:
    if rows.content is None or not rows.content.any():
        return None
    content = np.zeros(cases, dtype=np.uint64)
    np.maximum.at(content, case, rows.content)
    return content


def _clashes(rows: Part, expected: Hashes) -> Any:
    return (rows.content != 0) & (rows.content != expected)


def _keyed_by_content(
    sets: Sequence[tuple[str, Sequence[Part]]], rows: Part, case: Ints, clash: Any
) -> list[tuple[str, Sequence[Part]]]:
    """One id has two contents. That is a shuffle, or shards, if the ids are just positions, and otherwise an error."""
    assert rows.content is not None
    parts = [part for _, own in sets for part in own]
    # A single edited case is no shuffle: its old content turns up under no other id.
    moved = np.isin(rows.content[clash], rows.content[~clash]).any() or 2 * len(set(case[clash])) > case.max() + 1
    if moved and rows.keys is None and rows.content.all() and all(counts_up(part.ids) for part in parts):
        return [(name, [replace(part, keys=_content_keys(part)) for part in own]) for name, own in sets]
    row = int(np.argmax(clash))
    other = int(np.argmax((case == case[row]) & (rows.content != 0) & ~clash))
    files = [part.path for part in parts for _ in part.ids]
    earlier, later = sorted((row, other))
    there = files[earlier] + (f":{line}" if (line := rows.line(earlier)) else "")
    raise InputError(
        f"the case {clip(rows.ids[row])} has another input or expected answer here than in {there}",
        fix="Repeats must be of the same cases. Give each case an id of its own, or leave out the older results.",
        path=files[later],
        line=rows.line(later),
    )


def _content_keys(part: Part) -> list[str]:
    assert part.content is not None
    keys = list(map(content_key, part.content.tolist()))
    # Each run has positions of its own, so twins are numbered within it.
    runs = part.runs or ["1"] * len(keys)
    numbered = number_twins(part.ids, [f"{run} {key}" for run, key in zip(runs, keys, strict=True)])
    return [key.rpartition(" ")[2] for key in numbered]


def _first_known(values: list[Any], first: Ints, order: Ints, case: Ints) -> list[Any]:
    """For each case, the value of its first attempt that has one."""
    picked = take(values, first)
    if len(first) < len(order) and None in picked:
        for number, value in zip(case.tolist(), take(values, order), strict=True):
            if picked[number] is None:
                picked[number] = value
    return picked


def _told_apart(ids: list[str], groups: list[Any] | None, files: list[str]) -> list[str]:
    """Positions are not unique where shards each start at 1: add the file's name, or else a number."""
    scopes = groups or [()] * len(ids)
    uses = Counter(zip(scopes, ids, strict=True))
    seen: Counter[tuple[object, str]] = Counter()
    unique = []
    for scope, name, file in zip(scopes, ids, files, strict=True):
        full = name if uses[scope, name] == 1 else f"{name} ({file})"
        seen[scope, full] += 1
        unique.append(full if seen[scope, full] == 1 else f"{full} #{seen[scope, full]}")
    return unique
