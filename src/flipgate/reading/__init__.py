"""Everything that reads files: results in every format, the config and the floor."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from flipgate.errors import InputError
from flipgate.phrases import some
from flipgate.reading.arms import match_arms, match_recheck
from flipgate.reading.assemble import assemble
from flipgate.reading.detect import read_file
from flipgate.reading.options import Reading, ReadOptions
from flipgate.reading.part import NotResults, Part
from flipgate.reading.sources import Found, Source, find_files, is_found_in, list_files, settled, source_name
from flipgate.results import Results

__all__ = [
    "ReadOptions",
    "Source",
    "is_found_in",
    "list_files",
    "match_arms",
    "match_recheck",
    "read_arms",
    "read_calls",
    "read_fresh",
    "read_results",
    "read_runs",
]

_DEFAULTS = ReadOptions()


def read_results(source: Source, options: ReadOptions = _DEFAULTS) -> Results:
    """Read an arm. Files that hold the same cases are repeats, and files that hold different ones are shards."""
    return read_runs([source], options)


def read_arms(sources: Sequence[Source | Results], options: Sequence[ReadOptions]) -> list[Results]:
    """Read a baseline and a candidate, each with its own options, ready to be paired."""
    arms = [s if isinstance(s, Results) else read_results(s, own) for s, own in zip(sources, options, strict=True)]
    return list(match_arms(*arms))


def read_fresh(source: Source | Results, like: Results, options: ReadOptions = _DEFAULTS) -> Results:
    """Read more attempts of an arm, and name their cases and metrics as that arm does."""
    return match_recheck(like, source if isinstance(source, Results) else read_results(source, options))


def read_calls(sources: Sequence[Source], like: Results, options: ReadOptions = _DEFAULTS) -> Results:
    """The same for several calls of an eval, each of which is a run of its own."""
    return match_recheck(like, read_runs(sources, options))


def read_runs(sources: Sequence[Source], options: ReadOptions = _DEFAULTS) -> Results:
    """Read several runs. Each source is at least one run of its own, and never a shard of another's."""
    sources = [settled(source) for source in sources]
    named = sorted(((source_name(source), find_files(source)) for source in sources or [()]), key=lambda item: item[0])
    _refuse_shared_files([file for _, files in named for file in files])
    gaps: list[str] = []
    notes: list[str] = []
    reading = Reading(options)
    sets = [(name, _read_files(name, files, reading, gaps, notes)) for name, files in named]
    return assemble(", ".join(map(source_name, sources)), sets, gaps, notes)


def _refuse_shared_files(files: Sequence[Found]) -> None:
    seen = set()
    for file in files:
        if file.rows is not None:
            continue
        if (real := os.path.realpath(file.path)) in seen:
            fix = "A run agrees with itself, so it shows no noise. Run the eval again, and name each run once."
            raise InputError("this file is named as two runs", fix=fix, path=source_name(file.path))
        seen.add(real)


def _read_files(name: str, files: Sequence[Found], reading: Reading, gaps: list[str], notes: list[str]) -> list[Part]:
    parts, strays = [], []
    advice = "Check that the eval ran to its end."
    left_out = reading.left_out
    for file in files:
        before = reading.left_out
        try:
            part = read_file(file, reading)
        except NotResults as error:
            if file.named or len(files) == 1:
                raise
            strays.append(error)
            continue
        if reading.left_out > before:
            if not part.ids:
                continue
            part.metrics = {metric: replace(scores, stated=None) for metric, scores in part.metrics.items()}
        gaps += [gap if len(files) == 1 else f"{part.path}: {gap}" for gap in part.gaps]
        notes += part.notes
        advice = part.instead or advice
        if part.ids:
            if not all(map(str.isascii, part.ids)):
                # macOS spells the accents in file names, which often serve as ids, in another way than Linux does.
                part.ids = [normalize("NFC", id) for id in part.ids]
            parts.append(part)
    if not parts:
        if reading.left_out > left_out:
            raise reading.nothing_selected(name)
        if strays:
            raise strays[0]
        raise InputError("there are no cases", fix=" ".join([*gaps, advice]), path=name)
    if strays:
        notes.append(f"Passed over, as they hold no results: {some([str(error.path) for error in strays])}.")
    _refuse_copies(parts)
    return parts


def _refuse_copies(parts: Sequence[Part]) -> None:
    """`out.json` beside `out.csv` is one run saved twice. As two repeats, it would count its evidence twice."""
    by_stem = defaultdict(list)
    for part in parts:
        path = Path(part.path)
        if path.suffix[1:].isalpha():
            by_stem[path.with_suffix("")].append(part)
    for first, *others in by_stem.values():
        for other in others:
            if not set(first.ids).isdisjoint(other.ids):
                fix = f"Name one of them, or use a quoted glob such as '*{Path(first.path).suffix}'."
                raise InputError(f"this looks like the same run as {first.path}", fix=fix, path=other.path)
