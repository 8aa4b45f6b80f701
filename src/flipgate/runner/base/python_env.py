"""Lending the base a Python environment, in a way that the base cannot change it.

The base gets an overlay: a new virtual environment that sees all the packages of the user's. A `pip install -e .` or a
`uv run` in the base then installs into the overlay, and the candidate goes on running its own code.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

from msgspec import Struct

from flipgate.runner.faults import BaseFailed

_DESCRIBE = """import json, sys, sysconfig
sites = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
print(json.dumps([sysconfig.get_path("scripts"), sites]))"""
_INSTALL_RECORDS = ("*.pth", "*.egg-link", "*.dist-info/direct_url.json")


class PythonEnvironment(Struct, frozen=True):
    python: Path
    scripts: Path
    sites: list[Path]

    @classmethod
    def of(cls, python: Path) -> "PythonEnvironment | None":
        """None if that Python does not start, as in a virtual environment that was left behind."""
        try:
            done = subprocess.run([python, "-E", "-c", _DESCRIBE], capture_output=True, check=True)
            scripts, sites = json.loads(done.stdout.splitlines()[-1])
        except (OSError, subprocess.CalledProcessError, ValueError, IndexError):
            return None
        return cls(python, Path(scripts), list(map(Path, sites)))

    def has_installed_from(self, folder: Path) -> bool:
        records = (file for site in self.sites for pattern in _INSTALL_RECORDS for file in site.glob(pattern))
        spellings = (os.fsencode(folder), folder.as_uri().encode())
        return any(spelling in text for text in map(Path.read_bytes, records) for spelling in spellings)

    def overlay(self, folder: Path, hook: Path) -> None:
        """Make one in `folder`. Its Python loads the `sitecustomize` in `hook`, whatever PYTHONPATH says."""
        if subprocess.run([self.python, "-Im", "venv", "--without-pip", folder], capture_output=True).returncode:
            raise BaseFailed(f"{self.python} cannot make a virtual environment for the base", fix="Install its venv.")
        lines = [f"import site; site.addsitedir({str(site)!a})" for site in self.sites]
        lines.append(f"import sys; sys.path.insert(0, {str(hook)!a})")
        # These files are read in the order of their names, and what the base installs must come first.
        (next(folder.glob("lib/*/site-packages")) / "~flipgate.pth").write_text("\n".join(lines) + "\n")
        python = folder / "bin" / "python"
        for name in ("pip", "pip3"):
            _write_launcher(python.with_name(name), python, "-m", "pip")
        for script in self.scripts.glob("*"):
            launcher = python.with_name(script.name)
            if script.is_file() and os.access(script, os.R_OK | os.X_OK) and not os.path.lexists(launcher):
                _write_launcher(launcher, *([python, script] if _is_python_script(script) else [script]))


def _is_python_script(script: Path) -> bool:
    """Where the path of Python is long, pip names it on the second line, which Python takes for a string."""
    with script.open("rb") as file:
        first, second = file.readline(1000), file.readline(1000)
    return first.startswith(b"#!") and (b"python" in first or second.startswith(b"'''exec'"))


def _write_launcher(path: Path, *command: str | Path) -> None:
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'))
    path.chmod(0o755)
