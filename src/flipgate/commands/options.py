"""Options that several commands share."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def pairs(*names: str, help: str) -> Callable[[Command], Command]:
    """A `K=V` option that may be given several times, and arrives as a dict."""
    return click.option(*names, metavar="K=V", multiple=True, callback=_as_dict, help=help)


def _as_dict(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in given:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{pair!r} is not of the form K=V, such as model=small.")
        if values.setdefault(key, value) != value:
            raise click.BadParameter(f"{key!r} is given two values.")
    return values


def named(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    """An unset shell variable must not switch an option off, or stand for the working directory."""
    if value == "":
        raise click.BadParameter("it is empty.")
    return value


def finite(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number.")
    return value


def file(*names: str, help: str, metavar: str = "FILE") -> Callable[[Command], Command]:
    return click.option(*names, metavar=metavar, callback=named, help=help)


config = file("--config", help="The config. By default flipgate.yml, if it is there.")
id_field = click.option("--id-field", metavar="NAME", help="The field, or dotted path, that names a case.")
select = pairs("--select", help="Keep only the rows with this value, such as one provider of a matrix.")
floor = file("--floor", help="The noise floor. By default the config's, or flipgate-floor.json if it is there.")
history = file("--history", help="Main's history. By default flipgate-history.json, if it is there.")
