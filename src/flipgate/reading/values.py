"""Single values: as names, as text, as digests, and at the end of a dotted path."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any
from unicodedata import normalize

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from flipgate.results import Hashes

ABSENT = msgspec.UNSET
"""A key that a row does not have, as opposed to one that is null."""

INPUT_NAMES = ("input", "inputs", "question", "query")
EXPECTED_NAMES = ("expected", "expectedoutput", "expectedanswer", "target", "reference", "groundtruth", "gold")
OUTPUT_NAMES = (
    *("output", "outputs", "actualoutput", "modeloutput", "response", "completion", "prediction", "actual"),
    *("modelanswer", "answer"),
)
TEXT_NAMES = frozenset((*INPUT_NAMES, *EXPECTED_NAMES, *OUTPUT_NAMES))
LENGTH_STOPS = frozenset(("length", "max_tokens", "model_length", "max_output_tokens"))
FIELD_CHARACTERS = 100

_encode = msgspec.json.Encoder(order="sorted").encode
_EMPTY = xxh3_64_intdigest(b"")


@lru_cache(maxsize=4096)
def squash(name: str) -> str:
    """`Case ID`, `case_id` and `caseId` are one name, unlike `pass@1` and `pass^1`, or `c` and `c#`."""
    return re.sub(r"[^\w.@^+#<=>]|_|\B#", "", name.lower()) or name


def encodable(text: str) -> str:
    """Spell out lone surrogates, which no UTF-8 encoder takes."""
    return text.encode(errors="backslashreplace").decode()


def label(value: object) -> str | None:
    """A scalar as a name: 7, 7.0 and "7" are all `7`. None for a blank, or for what is not a scalar."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and math.isfinite(value):
        return str(int(value)) if value.is_integer() else repr(value)
    return None


def as_text(value: object) -> str:
    """Any value as text, the same whatever the order of its keys."""
    return _encode(value).decode() if isinstance(value, dict | list | tuple) else label(value) or ""


def digest(*values: object) -> int:
    """A hash that is the same in every process, and zero if every value is blank."""
    texts = [as_text(value) for value in values]
    return xxh3_64_intdigest("\0".join(texts).encode()) if any(texts) else 0


def digests(values: Sequence[Any]) -> Hashes:
    """The `digest` of each value."""
    try:
        texts = list(map(str.strip, values))
    except TypeError:
        texts = list(map(as_text, values))
    hashes = np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))
    hashes[hashes == _EMPTY] = 0
    return hashes


def combine(first: Hashes, second: Hashes) -> Hashes:
    """One hash from two, in which their order counts."""
    return first * np.uint64(0x9E3779B97F4A7C15) + second


def dig(value: object, path: str) -> Any:
    """What is at a dotted path, or ABSENT. Keys may hold dots themselves, and be in any letter case."""
    if isinstance(value, list):
        head, _, rest = path.partition(".")
        if not (head.isdecimal() and len(head) < 10 and int(head) < len(value)):
            return ABSENT
        return dig(value[int(head)], rest) if rest else value[int(head)]
    if not isinstance(value, dict):
        return ABSENT
    if path in value:
        return value[path]
    lower = path.lower()
    for key, inner in value.items():
        if key.lower() == lower:
            return inner
        if lower.startswith(key.lower() + ".") and (found := dig(inner, path[len(key) + 1 :])) is not ABSENT:
            return found
    return ABSENT


def field_value(value: object) -> object:
    """Metadata as `Results.fields` has it: a scalar, a list of tags, or None."""
    if isinstance(value, list):
        return [normalize("NFC", tag) for item in value if (tag := label(item))] or None
    if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 1 << 63):
        return normalize("NFC", label(value) or "") or None
    return value if label(value) else None


def is_plausible_field(value: object) -> bool:
    """Short enough to name a slice."""
    items = value if isinstance(value, list) else [value]
    return len(items) <= 32 and all(
        len(item) <= FIELD_CHARACTERS if isinstance(item, str) else not isinstance(item, dict | list) for item in items
    )


def natural(text: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts `run2` before `run10`."""
    pieces = re.split(r"0*([0-9]+)", text)
    return [(len(piece) if i % 2 else 0, piece) for i, piece in enumerate(pieces)], text


def counts_up(names: Iterable[str]) -> bool:
    """Whether the names are just the numbers from 0, or from 1."""
    found = set(names)
    start = 0 if "0" in found else 1
    return all(str(number) in found for number in range(start, start + len(found)))
