"""Writing files so that a failure loses nothing."""

import secrets
from os import PathLike
from pathlib import Path

from flipgate.errors import FlipgateError


def write_text(path: str | PathLike[str], text: str) -> None:
    """Replace `path` with `text` in one step, creating its folder if need be."""
    data = text.encode(errors="backslashreplace")
    given = Path(path)
    try:
        if given.exists() and not given.is_file():
            # A device or a pipe, such as /dev/stdout, cannot be replaced.
            given.write_bytes(data)
            return
        target = given.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".flipgate-{secrets.token_hex(6)}.tmp")
        try:
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FlipgateError(f"cannot write: {error.strerror}", fix="Name a writable file.", path=path) from error
