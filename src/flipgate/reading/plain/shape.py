"""Rows of JSON Lines nearly always have the same keys. Decoding them as structs, not dicts, halves the time."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec

_SCALAR = str | int | float | bool | None | msgspec.UnsetType
_MOST_KEYS = 100


class Shape:
    """The keys that a file's rows have had so far."""

    def __init__(self) -> None:
        self.nested: set[str] = set()
        """Keys that have held a list or an object."""
        self._fields: dict[str, str] = {}
        self._decoder: msgspec.json.Decoder[Any] | None = None

    def learn(self, columns: dict[str, Sequence[Any]]) -> None:
        nested = {key for key, cells in columns.items() if not {dict, list}.isdisjoint(map(type, cells))}
        if columns.keys() <= self._fields.keys() and nested <= self.nested:
            return
        self.nested |= nested
        self._fields = {key: f"f{n}" for n, key in enumerate(dict.fromkeys([*self._fields, *columns]))}
        self._decoder = None
        # msgspec takes no name that JSON would have to escape.
        if len(self._fields) <= _MOST_KEYS and all(k.isprintable() and not {'"', "\\"} & set(k) for k in self._fields):
            fields: list[Any] = [
                (name, Any if key in self.nested else _SCALAR, msgspec.field(name=key, default=msgspec.UNSET))
                for key, name in self._fields.items()
            ]
            self._decoder = msgspec.json.Decoder(msgspec.defstruct("Row", fields, forbid_unknown_fields=True, gc=False))

    def columns(self, block: str, lines: int) -> dict[str, Sequence[Any]] | None:
        """The values by key, or None unless each of the block's lines is a row of this shape."""
        if self._decoder is None:
            return None
        try:
            rows = self._decoder.decode_lines(block)
        except (msgspec.DecodeError, RecursionError):
            return None
        if len(rows) != lines:
            return None
        return {key: list(map(attrgetter(name), rows)) for key, name in self._fields.items()}
