"""From the files, folders and globs that the user named to a list of files."""

import glob
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from flipgate.errors import InputError
from flipgate.reading.values import encodable, natural

Source = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Iterable[Mapping[str, Any]]
"""A file, a folder, a glob, or several of these; or rows in memory."""

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xml", ".eval")


@dataclass(frozen=True)
class Found:
    path: str
    named: bool
    """The user named this very file, so it has to hold results."""
    rows: bytes | None = None


def settled(source: Any) -> Any:
    return source if isinstance(source, str | os.PathLike) else list(source)


def _is_rows(source: Any) -> bool:
    return isinstance(source, list) and bool(source) and isinstance(source[0], Mapping)


def list_files(source: Source) -> list[str]:
    """The files that reading a source would open: none for rows in memory, or where nothing is found."""
    if not isinstance(source, str | os.PathLike | list | tuple):
        return []
    try:
        return [file.path for file in find_files(source) if file.rows is None]
    except InputError:
        return []


def _names(source: Any) -> list[str]:
    if _is_rows(source):
        return ["rows in memory"]
    return [os.fspath(name) for name in ([source] if isinstance(source, str | os.PathLike) else source)]


def source_name(source: Source) -> str:
    return encodable(", ".join(_names(source)))


def find_files(source: Source) -> list[Found]:
    """Each file once, in an order that does not depend on the order in which they were named."""
    names = _names(source)
    if _is_rows(source):
        return [Found(names[0], named=True, rows=msgspec.json.encode(source))]
    if not names or not all(names):
        raise InputError("no results were named", fix="Name a file, a folder or a glob.")
    found = []
    for name in names:
        try:
            found += _expand(name)
        except (OSError, ValueError) as error:
            problem = f"cannot read it: {getattr(error, 'strerror', error)}"
            raise InputError(problem, fix="Check the path and its permissions.", path=encodable(name)) from error
    unique = {os.path.realpath(file.path): file for file in sorted(found, key=lambda file: (file.named, file.path))}
    return sorted(unique.values(), key=lambda file: natural(file.path))


def is_found_in(folder: str, file: str) -> bool:
    """Whether a search of the folder would take this file, once it is written."""
    inside = Path(os.path.relpath(os.path.realpath(file), os.path.realpath(folder)))
    return file.lower().endswith(SUFFIXES) and not any(part.startswith(".") for part in inside.parts)


def _expand(name: str) -> list[Found]:
    path = Path(name)
    if path.is_dir():
        paths = _walk(name)
        problem = f"the folder has no file that ends in {', '.join(SUFFIXES)}"
        fix = "Check that the eval wrote its results here. A hidden file has to be named itself."
    elif path.exists():
        return [Found(name, named=True)]
    else:
        matches = glob.glob(name, recursive=True)  # noqa: PTH207 - Path.glob takes no absolute pattern.
        paths = [file for match in matches for file in (_walk(match) if Path(match).is_dir() else [match])]
        paths = [file for file in paths if file.lower().endswith(SUFFIXES)] or paths
        problem = "no file matches this pattern" if glob.has_magic(name) else "there is no such file or folder"
        fix = "Check the path, and that the eval ran and wrote its results."
    if not paths:
        raise InputError(problem, fix=fix, path=encodable(name))
    return [Found(file, named=False) for file in paths]


def _walk(folder: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    paths = []
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        visible = [name for name in files if not name.startswith((".", "~$"))]
        paths += [str(Path(parent, name)) for name in visible if name.lower().endswith(SUFFIXES)]
    return paths
