"""Python loads this as it starts in the base's checkout. It keeps the base from running the candidate's code.

An install of the project, editable or not, points at the working tree. Each import that would come from there is taken
from the checkout instead. Any other file that is read there is logged, for flipgate to judge.
"""

from __future__ import annotations

import os
import sys

if __name__ == "sitecustomize" and "FLIPGATE_PYTHONPYCACHEPREFIX" in os.environ:
    # Before any other import, as each would be compiled afresh.
    sys.pycache_prefix = os.environ["FLIPGATE_PYTHONPYCACHEPREFIX"] or None
    sys.dont_write_bytecode |= bool(os.environ.get("FLIPGATE_PYTHONDONTWRITEBYTECODE"))

import functools
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

CANDIDATE = Path(os.environ.get("FLIPGATE_CANDIDATE_ROOT", ""))
BASE = Path(os.environ.get("FLIPGATE_BASE_ROOT", ""))
HERE = Path(__file__).parent
READ_LOG = Path(os.environ.get("FLIPGATE_READ_LOG", ""))


def _in_the_base(path: str) -> Path | None:
    """The same place in the base's checkout, if this is one of the candidate's own files."""
    real = Path(os.path.realpath(path))
    if not _is_candidates(real if real.is_dir() else real.parent):
        return None
    return BASE / real.relative_to(CANDIDATE)


@functools.lru_cache(maxsize=4096)
def _is_candidates(folder: Path) -> bool:
    """Environments may be kept in the working tree, and what is installed in them is for both arms."""
    if folder == CANDIDATE:
        return True
    if folder in (folder.parent, BASE, HERE, Path(sys.base_prefix)) or folder.name in ("site-packages", "node_modules"):
        return False
    return _is_candidates(folder.parent) and not (folder / "pyvenv.cfg").exists()


class BaseFinder:
    """Asks the other finders where a module is, and corrects their answer."""

    def __init__(self) -> None:
        self._copies = _installed_copies()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        others = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or not (spec.has_location and spec.origin):
            return spec
        if file := _in_the_base(spec.origin):
            if file.is_file():
                return spec_from_file_location(name, file)
            return _find_in_the_base(name, [file.parents[1] if spec.submodule_search_locations else file.parent])
        if project := self._copies.get(Path(spec.origin)):
            *packages, _ = name.split(".")
            return _find_in_the_base(name, [project.joinpath("src", *packages), project.joinpath(*packages)])
        return spec


def _find_in_the_base(name: str, folders: list[Path]) -> ModuleSpec:
    spec = PathFinder.find_spec(name, list(map(str, folders)))
    if spec is None:
        raise ModuleNotFoundError(
            f"No module named {name!r} in the base's checkout, and flipgate will not let it load the candidate's. "
            "If it has to be built or installed, do that in run.setup.",
            name=name,
        )
    return spec


def _installed_copies() -> dict[Path, Path]:
    """Each module that `pip install .` copied from the working tree, with its project's place in the base."""
    import json
    from urllib.parse import unquote

    copies = {}
    for site in (Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))):
        for record in site.glob("*.dist-info/direct_url.json"):
            source = json.loads(record.read_bytes())
            is_copy = "dir_info" in source and not source["dir_info"].get("editable")
            if is_copy and (project := _in_the_base(unquote(source["url"][len("file://") :]))):
                files = record.with_name("RECORD").read_text(encoding="utf-8").splitlines()
                names = (line.partition(",")[0] for line in files)
                copies.update({site / name: project for name in names if name.endswith((".py", ".so"))})
    return copies


def _log_reads(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY:
        return
    path = os.fsdecode(arguments[0])
    if Path(path).parent.name == "__pycache__" and path.endswith(".pyc"):
        # pytest adds its own version to the name of the file.
        path = str(Path(path).parent.with_name(Path(path).name.partition(".")[0] + ".py"))
    if file := _in_the_base(path):
        with READ_LOG.open("ab") as log:
            log.write(os.fsencode(file.relative_to(BASE)) + b"\0")


def _load_the_usual_sitecustomize() -> None:
    """This module stands in its way."""
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != str(HERE)])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    if BASE.is_absolute():
        sys.path[:] = [str(_in_the_base(entry) or entry) if entry else entry for entry in sys.path]
        sys.meta_path.insert(0, BaseFinder())
        sys.addaudithook(_log_reads)
    _load_the_usual_sitecustomize()
