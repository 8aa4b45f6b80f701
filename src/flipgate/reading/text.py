"""Opening a file, and reading its text whole or in blocks of lines."""

import io
import json
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

import click

from flipgate.errors import InputError
from flipgate.reading import limits
from flipgate.reading.values import encodable

BLOCK_CHARACTERS = 1 << 17
"""Small enough that a block's rows stay in the processor's cache."""
PROGRESS_BYTES = 50 * limits.MB


class InputFile:
    """A file that can be read more than once. `data` stands in for one that is not on disk."""

    def __init__(self, name: str, *, data: bytes | None = None, progress: bool = False) -> None:
        self.path = Path(name)
        self.name = encodable(name)
        self._progress = progress
        try:
            self._data = self._read_if_pipe() if data is None else data
            self.size = self.path.stat().st_size if self._data is None else len(self._data)
        except OSError as error:
            raise self._unreadable(error) from error
        self.check_size(limits.FILE_BYTES)

    def error(self, problem: str, fix: str, line: int | None = None) -> InputError:
        return InputError(problem, fix=fix, path=self.name, line=line)

    def check_size(self, most: int) -> None:
        if self.size > most:
            raise self.error(
                f"the file is over the limit of {limits.size(most)} for its format",
                "Check that it is the right file, or split it into shards.",
            )

    def _unreadable(self, error: OSError) -> InputError:
        return self.error(f"cannot read it: {error.strerror or error}", "Check the path and the file's permissions.")

    def _read_if_pipe(self) -> bytes | None:
        mode = self.path.stat().st_mode
        if stat.S_ISREG(mode):
            return None
        if not stat.S_ISFIFO(mode):
            raise self.error("this is not a file", "Name a file.")
        data = bytearray()
        with self.path.open("rb") as pipe:
            while block := pipe.read(limits.MB):
                data += block
                self.size = len(data)
                self.check_size(limits.DOCUMENT_BYTES)
        return bytes(data)

    @contextmanager
    def binary(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") if self._data is None else io.BytesIO(self._data) as stream:
                yield stream
        except OSError as error:
            raise self._unreadable(error) from error

    def magic(self) -> bytes:
        with self.binary() as stream:
            return stream.read(4)

    @contextmanager
    def text(self, errors: str = "strict") -> Iterator[TextIO]:
        try:
            with self.binary() as stream:
                yield io.TextIOWrapper(stream, encoding=json.detect_encoding(self.magic()), errors=errors)
        except UnicodeDecodeError as error:
            raise self.error(
                "this is not UTF-8 or UTF-16 text", 'Save it as UTF-8; in Excel, "CSV UTF-8".', self._garbled_line()
            ) from error

    def _garbled_line(self) -> int | None:
        line = 1
        with self.text(errors="replace") as stream:
            while block := stream.read(BLOCK_CHARACTERS):
                before, found, _ = block.partition("\ufffd")
                line += before.count("\n")
                if found:
                    return line
        return None

    def head(self) -> str:
        with self.text() as stream:
            return stream.read(BLOCK_CHARACTERS)

    def whole(self, most: int = limits.DOCUMENT_BYTES) -> str:
        self.check_size(most)
        with self.text() as stream:
            return stream.read()

    def blocks(self) -> Iterator[tuple[str, range]]:
        """Whole lines, some at a time, with their numbers."""
        line = 1
        with self.text() as stream, self.progress(self.size) as move_to:
            while block := stream.read(BLOCK_CHARACTERS):
                rest = stream.readline(limits.LINE_CHARACTERS)
                if len(rest) == limits.LINE_CHARACTERS:
                    raise self.error(
                        f"the line is over the limit of {limits.size(limits.LINE_CHARACTERS)}",
                        "Write one case on each line.",
                        line + block.count("\n"),
                    )
                block += rest
                lines = range(line, line + block.count("\n") + (not block.endswith("\n")))
                yield block, lines
                line = lines.stop
                move_to(stream.buffer.tell())

    @contextmanager
    def progress(self, length: int) -> Iterator[Callable[[int], None]]:
        """Give a function that moves a progress bar to a position, if this file deserves one."""
        if not (self._progress and self.size >= PROGRESS_BYTES and sys.stderr.isatty()):
            yield lambda position: None
            return
        name = "".join(filter(str.isprintable, self.path.name))[:40]
        with click.progressbar(length=length, label=f"Reading {name}", file=sys.stderr) as bar:
            yield lambda position: bar.update(position - bar.pos)
