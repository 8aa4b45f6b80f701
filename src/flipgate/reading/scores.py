"""Scores as people and spreadsheets spell them."""

import contextlib
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from flipgate.reading.limits import SCORE_SIZE
from flipgate.reading.values import ABSENT
from flipgate.results import Bools, Floats

_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "pass", "passed", "correct", "success", "ok", "wahr", "vrai"), 1.0),
    **dict.fromkeys(("false", "no", "n", "fail", "failed", "incorrect", "wrong", "failure", "falsch", "faux"), 0.0),
    **dict.fromkeys(("", "null", "none", "nan", "na", "n/a", "#n/a", "<na>", "-", "error", "errored"), math.nan),
    **dict.fromkeys(("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"), math.nan),
}
SKIPPED = frozenset(("skip", "skipped"))

_PLAIN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_COMMA = re.compile(r"[+-]?([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+),[0-9]+(e[+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_SPACED = re.compile(r"[+-]?[1-9][0-9]{0,2}([\s'’][0-9]{3})+([.,][0-9]+)?")
_EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
"""One and a bit, or more than a thousand."""


class UnreadableScore(Exception):
    """The value at `index` of a column is no score."""

    def __init__(self, index: int, value: object, ambiguous: bool = False) -> None:
        self.index = index
        if ambiguous:
            self.problem = f"is {value}, which could have a decimal mark or a thousands separator"
            self.fix = "Save the numbers with a decimal point and no thousands separators."
        else:
            self.problem = f"is {_describe(value)}, which is not a score"
            self.fix = "Write a number, true/false or pass/fail, or leave it empty if the case was not scored."


def _describe(value: object) -> str:
    """Name a value without giving away model text, which may have landed in the wrong column."""
    if isinstance(value, str):
        harmless = re.fullmatch(r"[A-Za-z]{1,12}|#[A-Z/0]{1,7}[!?]|[-+0-9.,/%e ]{1,24}", value)
        return f'"{value}"' if harmless else "text"
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return f"a number beyond {SCORE_SIZE:g}"


def to_score(value: object, decimal_comma: bool = False) -> float | None:
    """A finite score, NaN for a value that says "not scored", or None for one that cannot be read."""
    if value is None or value is ABSENT:
        return math.nan
    if isinstance(value, str):
        value = _from_text(value, decimal_comma)
    if isinstance(value, float) and not math.isfinite(value):
        return math.nan
    return float(value) if isinstance(value, int | float) and abs(value) <= SCORE_SIZE else None


def _tidy(text: str) -> str:
    text = text.strip().lower().replace("−", "-")
    return re.sub(r"[^0-9.,+-]", "", text) if _SPACED.fullmatch(text) else text


def _from_text(text: str, decimal_comma: bool) -> float | None:
    text = _tidy(text)
    if text in _WORDS:
        return _WORDS[text]
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if _PLAIN.fullmatch(text):
        return float(text) / scale
    if _GROUPED.fullmatch(text) and not (decimal_comma and _EITHER.fullmatch(text)):
        return float(text.replace(",", "")) / scale
    if _COMMA.fullmatch(text):
        return float(text.replace(".", "").replace(",", ".")) / scale
    return None


def shows_decimal_commas(cells: Sequence[Any]) -> bool:
    """Whether a column starts with numbers such as 0,25, which say how to read those of other columns."""
    return any(isinstance(c, str) and _COMMA.fullmatch(c) and not _GROUPED.fullmatch(c) for c in cells[:200])


def to_scores(cells: Sequence[Any], comma_hint: bool = False) -> tuple[Floats, Bools]:
    """A column's values, and where the metric applies. `comma_hint` says that decimal commas are likely."""
    kinds = set(map(type, cells))
    if kinds <= {int, float, bool, type(None)} or (kinds == {str} and not comma_hint and _many_numbers(cells)):
        with contextlib.suppress(ValueError, OverflowError):
            values = np.fromiter(cells, np.float64, len(cells))
            values[np.isinf(values)] = np.nan
            if not (np.abs(values) > SCORE_SIZE).any():
                return values, np.ones(len(cells), dtype=np.bool_)
    if kinds & {dict, list}:
        index = next(i for i, cell in enumerate(cells) if isinstance(cell, dict | list))
        raise UnreadableScore(index, cells[index])
    return _by_distinct_value(cells, comma_hint)


def _many_numbers(cells: Sequence[str]) -> bool:
    """Whether to let NumPy parse the text. Python's syntax for numbers also has underscores, which we do not take."""
    return len(set(cells[:200])) > 20 and "_" not in "".join(cells)


def _by_distinct_value(cells: Sequence[Any], comma_hint: bool) -> tuple[Floats, Bools]:
    distinct = dict.fromkeys(cells)
    texts = {cell: _tidy(cell) for cell in distinct if isinstance(cell, str)}
    decimal_comma = _has_decimal_commas(cells, texts, comma_hint)
    absent = {ABSENT, *(cell for cell, text in texts.items() if text in SKIPPED)}
    table = {cell: math.nan if cell in absent else to_score(cell, decimal_comma) for cell in distinct}
    for cell, score in table.items():
        if score is None:
            raise UnreadableScore(cells.index(cell), cell)
    values = np.fromiter(map(table.__getitem__, cells), np.float64, len(cells))
    if absent.isdisjoint(distinct):
        return values, np.ones(len(cells), dtype=np.bool_)
    return values, ~np.fromiter(map(absent.__contains__, cells), np.bool_, len(cells))


def _has_decimal_commas(cells: Sequence[Any], texts: dict[str, str], comma_hint: bool) -> bool:
    """Settle what `1,234` and `1.234` mean by the column's other numbers, or refuse them."""
    doubtful = [cell for cell, text in texts.items() if _EITHER.fullmatch(text.rstrip("% "))]
    if not doubtful:
        return False
    clear = [text.rstrip("% ") for text in texts.values() if not _EITHER.fullmatch(text.rstrip("% "))]
    commas = any(_COMMA.fullmatch(text) for text in clear)
    points = any("." in text and (_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text)) for text in clear)
    for cell in doubtful:
        settled = commas != points if "," in cell else not commas and (points or not comma_hint)
        if not settled:
            raise UnreadableScore(cells.index(cell), cell.strip(), ambiguous=True)
    return commas
