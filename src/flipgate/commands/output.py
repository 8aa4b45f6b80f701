"""Where a command's text goes: files, standard output and standard error."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

import click

from flipgate.errors import ConfigError
from flipgate.files import write_text
from flipgate.render.text import printable

STDOUT = "-"
_WIDEST = 110


class Style(TypedDict):
    colour: bool
    width: int


class Outputs:
    """A command's documents, by flag. If one takes standard output, the text for people goes to standard error."""

    def __init__(self, targets: Mapping[str, str | None], *, inputs: Iterable[str | None] = ()) -> None:
        self._targets = {flag: target for flag, target in targets.items() if target}
        self._aside = STDOUT in self._targets.values()
        taken = {os.path.realpath(name): "an input" for name in inputs if name}
        for flag, target in self._targets.items():
            place = target if target == STDOUT else os.path.realpath(target)
            if place in taken and not Path(place).is_char_device():
                raise ConfigError(f"{flag} {target} is also {taken[place]}", fix=f"Give {flag} a file of its own.")
            taken[place] = f"where {flag} goes"

    def write(self, flag: str, text: str) -> None:
        if self._targets[flag] == STDOUT:
            _echo(text, aside=False)
        else:
            write_text(self._targets[flag], text)

    def tell(self, text: str) -> None:
        _echo(text, aside=self._aside)

    @property
    def style(self) -> Style:
        stream = sys.stderr if self._aside else sys.stdout
        capable = stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"
        colour = not os.environ.get("NO_COLOR") and (capable or bool(os.environ.get("FORCE_COLOR")))
        return {"colour": colour, "width": min(shutil.get_terminal_size((100, 24)).columns, _WIDEST)}


def complain(message: str) -> None:
    with contextlib.suppress(OSError):
        _echo("".join(f"{printable(line)}\n" for line in f"Error: {message}".split("\n")), aside=True)


def _echo(text: str, *, aside: bool) -> None:
    """Always UTF-8. A reader that leaves early, such as `head`, does not change the exit code."""
    try:
        click.echo(text.encode(errors="backslashreplace"), nl=False, err=aside)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if aside else sys.stdout).fileno())
