"""Numbers as people write and see them.

Only a lone mark before three digits, as in `1,234`, needs the rest of the table to be read. Binary numbers count as the
decimals that their owners see: a float32 of 38.1 must not be 38.099998 to a threshold.
"""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats

Meaning = Literal["decimal", "thousands", "unclear"]
DateOrder = Literal["day first", "month first", "unclear"]
_PLAIN = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_SURELY_DECIMAL = re.compile(r"-?\d+\.(?:\d\d?|\d{4,})")  # The commonest cell by far.
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SPACES = " '’\u00a0\u2009\u202f"
CURRENCIES = "$€£¥₹₩₽₺₪"
_LIMIT = re.compile(r"([<>]=?|[≤≥])\s*")
_BLOCK = 2**15  # Numbers that stay in the processor's cache.
_POWERS = 10.0 ** np.arange(20)
_TYPED_DIGITS = 10  # A double with no more digits than this was meant as it is.


class Marks(NamedTuple):
    """What `1.234` and `1,234`, or `03/04/2024`, mean in one column."""

    point: Meaning = "decimal"
    comma: Meaning = "unclear"
    is_assumed: bool = False  # No cell has shown the table's decimal mark.
    dates: DateOrder = "unclear"


USUAL_MARKS = Marks()


class UnclearNumberError(ValueError):
    """A number with two readings."""


def _compile_groups(marks: str, decimal: str) -> re.Pattern[str]:
    """Digits in groups of three, or of two and then three as in India, with or without decimals."""
    groups = rf"\d{{0,2}}(?:[{marks}]\d{{3}})+|\d?(?:[{marks}]\d\d)+[{marks}]\d{{3}}"
    return re.compile(rf"[+-]?[1-9](?:{groups})(?:[{decimal}]\d+)?")


_MONEY = re.compile(rf"(?:(?P<sign>[-+\u2212])|\((?=.*\)$))? ?(?P<unit>[A-Z]{{0,2}}[{CURRENCIES}])(?P<amount>.+)")
_WITH_UNIT = re.compile(rf"(.{{0,40}}?\d)\s*((?:[%‰°{CURRENCIES}]|[^\W\d_])[\w/%°]{{0,11}})")
_GROUPED = {",": _compile_groups(",", "."), ".": _compile_groups(".", ","), _SPACES: _compile_groups(_SPACES, ".,")}


def read_number(text: str, marks: Marks = USUAL_MARKS) -> float | None:
    """The number that the text spells, or None if it spells none."""
    text = text.replace("\u2212", "-")
    if two_ways := _TWO_WAYS.fullmatch(text):
        mark = two_ways[1]
        meaning = marks.point if mark == "." else marks.comma
        if meaning == "unclear":
            raise UnclearNumberError(
                f"is ambiguous: the {'point' if mark == '.' else 'comma'} could mark thousands or decimals. "
                f"Write {text.replace(mark, '')} for the one, or {text}0 for the other."
            )
        return float(text.replace(mark, "." if meaning == "decimal" else ""))
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    for separators, pattern in _GROUPED.items():
        if pattern.fullmatch(text):
            return float(re.sub(f"[{separators}]", "", text).replace(",", "."))
    return None


def split_limit(text: str) -> tuple[str, str]:
    """`≤ 5` as `<=` and `5`. The first is empty for a text that sets no limit."""
    found = _LIMIT.match(text)
    return (found[1].replace("≤", "<=").replace("≥", ">="), text[found.end() :]) if found else ("", text)


def split_unit(text: str) -> tuple[str, str]:
    """`45%` as `45` and `%`, and `-$5` or an accountant's `($5)` as `-5` and `$`. The unit may be empty."""
    if money := _MONEY.fullmatch(text):
        amount = money["amount"].strip()
        is_bracketed = "(" in text and text.endswith(")")
        sign = "-" if is_bracketed else money["sign"] or ""
        return "0" if amount == "-" else sign + (amount.strip("() ") if is_bracketed else amount), money["unit"]
    found = None if _PLAIN.fullmatch(text) else _WITH_UNIT.fullmatch(text)
    return (found[1], found[2]) if found else (text, "")


def looks_like_number(text: str) -> bool:
    return read_number(text, Marks("decimal", "decimal")) is not None


def find_marks(columns: Sequence[Iterable[str]], *, doubtful: bool = False) -> list[Marks]:
    """Settle the marks of each column of numbers by the cells that have only one reading.

    A decimal mark anywhere speaks for the whole table, but thousands need evidence in their own column.
    Where the table is `doubtful`, a point needs evidence too.
    """
    shown = [_marks_shown(texts) for texts in columns]
    decimals = {mark for column in shown for mark, meaning in column if meaning == "decimal"}
    point: Meaning = "unclear" if "," in decimals or (doubtful and not decimals) else "decimal"
    comma: Meaning = "decimal" if decimals == {","} else "unclear"
    return [Marks(_meaning(".", column, point), _meaning(",", column, comma), not decimals) for column in shown]


def shows_decimals(columns: Iterable[Iterable[str]]) -> bool:
    return any(meaning == "decimal" for texts in columns for text in texts for _, meaning in _marks_shown([text]))


def _marks_shown(texts: Iterable[str]) -> set[tuple[str, Meaning]]:
    marked = [text for text in texts if "." in text or "," in text]
    others = list(filterfalse(_SURELY_DECIMAL.fullmatch, marked))
    shown: set[tuple[str, Meaning]] = {(".", "decimal")} if len(others) < len(marked) else set()
    for text in others:
        text, unit = split_unit(split_limit(text.strip())[1])
        if two_ways := _TWO_WAYS.fullmatch(text):
            if unit in ("$", "£") and two_ways[1] == ",":
                shown.add((",", "thousands"))
            continue
        if _PLAIN.fullmatch(text) or _GROUPED[_SPACES].fullmatch(text):
            shown.add(("." if "." in text else ",", "decimal"))
            continue
        for thousands, decimal in (",.", ".,"):
            if _GROUPED[thousands].fullmatch(text):
                shown |= {(thousands, "thousands"), (decimal, "decimal")}
    return shown


def _meaning(mark: str, shown: set[tuple[str, Meaning]], otherwise: Meaning) -> Meaning:
    meanings = [meaning for each, meaning in shown if each == mark]
    if not meanings:
        return otherwise
    return meanings[0] if len(meanings) == 1 else "unclear"


def as_decimals(numbers: NDArray[Any]) -> Floats:
    """Doubles, which may be the same array. A float32 or float16 becomes the shortest decimal that gives it.

    So does a double that was plainly a float32, since taking a row or a dict from a frame widens it.
    """
    with np.errstate(all="ignore"):
        if numbers.dtype in (np.float16, np.float32):
            return _shortest(numbers)
        wide = numbers.astype(np.float64, copy=False)
        blocks = (wide[start : start + _BLOCK] for start in range(0, len(wide), _BLOCK))
        if numbers.dtype.kind != "f" or not any(_fits_float32(block).any() for block in blocks):
            return wide
        at = np.flatnonzero(_fits_float32(wide))
        at = at[to_digits(wide[at], _TYPED_DIGITS) != wide[at]]
        restored = wide.copy()
        restored[at] = _shortest(wide[at].astype(np.float32))
        return restored


def may_be_widened(number: float) -> bool:
    """False for nearly every number that `as_decimals` leaves alone. Veltkamp's split keeps the first 24 bits."""
    return (split := number * 536870913.0) - (split - number) == number and number % 0.125 != 0


def to_digits(numbers: Floats, digits: int) -> Floats:
    """Rounded to so many significant digits, where a power of ten is exact enough for that."""
    with np.errstate(all="ignore"):
        places = digits - 1 - np.floor(np.log10(np.abs(numbers)))
        scale = 10.0 ** np.abs(places)
        rounded = np.where(places < 0, np.rint(numbers / scale) * scale, np.rint(numbers * scale) / scale)
        return np.where(np.abs(places) <= 22, rounded, numbers)


def _fits_float32(wide: Floats) -> NDArray[np.bool_]:
    fits: NDArray[np.bool_] = (wide.astype(np.float32) == wide) & (np.rint(wide) != wide)
    return fits


def _shortest(narrow: NDArray[Any]) -> Floats:
    """Whole numbers stay as they are, and so do those too small for a power of ten to be exact."""
    decimals: Floats = narrow.astype(np.float64)
    fewest = np.finfo(narrow.dtype).precision
    for start in range(0, len(narrow), _BLOCK):
        block, wide = narrow[start : start + _BLOCK], decimals[start : start + _BLOCK]
        places = fewest - 1 - np.floor(np.log10(np.abs(wide)))
        scale, left = _POWERS.take(places.astype(np.intp), mode="clip"), (np.rint(wide) != wide) & (places < 20)
        for _ in range(4):
            if not left.any():
                break
            rounded = np.rint(wide * scale) / scale
            fits = left & (rounded.astype(narrow.dtype) == block)
            wide[:] = np.where(fits, rounded, wide)
            left, scale = left ^ fits, scale * 10
    return decimals


def round_number(value: float, scale: float) -> float:
    """The nearest multiple of a round step (1 or 5 times a power of ten) that is at most a tenth of `scale`.

    `scale` is a distance that matters for this quantity, such as the spread of its values.
    """
    if not (math.isfinite(value) and 1e-300 < scale < math.inf):
        return float(value)
    leading, _, exponent = f"{scale / 10:e}".partition("e")
    step = 5 if float(leading) >= 5 else 1
    steps = float(value) / (step * 10.0 ** int(exponent))
    rounded = float(f"{round(steps) * step}e{exponent}") if abs(steps) < 2**53 else math.inf
    return rounded if math.isfinite(rounded) else float(value)
