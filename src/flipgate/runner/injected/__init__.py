"""Code that runs inside the eval's own Python or Node.js. That may be an older one, and need not have flipgate."""

from importlib import resources
from pathlib import Path


def copy_into(scratch: Path, name: str) -> Path:
    """A copy of one of these files. It is alone in a new folder, so that the folder can go on PYTHONPATH."""
    copy = scratch / Path(name).stem / name
    copy.parent.mkdir()
    copy.write_bytes(resources.files(__name__).joinpath(name).read_bytes())
    return copy
