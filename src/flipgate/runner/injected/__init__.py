"""Modules that run inside the eval's own Python. That may be an older one, and need not have flipgate installed."""

from importlib import resources
from pathlib import Path


def copy_into(scratch: Path, module: str) -> Path:
    """A new folder for PYTHONPATH that holds just this module."""
    folder = scratch / module
    folder.mkdir()
    (folder / f"{module}.py").write_bytes(resources.files(__name__).joinpath(f"{module}.py").read_bytes())
    return folder
