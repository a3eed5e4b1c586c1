"""Numbers as people write them. Only a lone mark before three digits, as in `1,234`, needs the rest of the table."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Meaning = Literal["decimal", "thousands", "unclear"]


class Marks(NamedTuple):
    """What `1.234` and `1,234` mean in one column."""

    point: Meaning = "decimal"
    comma: Meaning = "unclear"
    is_assumed: bool = False  # No cell has shown the table's decimal mark.


USUAL_MARKS = Marks()


class UnclearNumberError(ValueError):
    """A number with two readings."""


def _grouped(marks: str, decimal: str) -> re.Pattern[str]:
    """Digits in groups of three, or of two and then three as in India, with or without decimals."""
    groups = rf"\d{{0,2}}(?:[{marks}]\d{{3}})+|\d?(?:[{marks}]\d\d)+[{marks}]\d{{3}}"
    return re.compile(rf"[+-]?[1-9](?:{groups})(?:[{decimal}]\d+)?")


_PLAIN = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SPACES = " '’\u00a0\u2009\u202f"
CURRENCIES = "$€£¥₹₩₽₺₪"
_LIMIT = re.compile(r"([<>]=?|[≤≥])\s*")
_MONEY = re.compile(rf"(?:(?P<sign>[-+\u2212])|\((?=.*\)$))? ?(?P<unit>[A-Z]{{0,2}}[{CURRENCIES}])(?P<amount>.+)")
_WITH_UNIT = re.compile(rf"(.{{0,40}}?\d)\s*((?:[%‰°{CURRENCIES}]|[^\W\d_])[\w/%°]{{0,11}})")
_GROUPED = {",": _grouped(",", "."), ".": _grouped(".", ","), _SPACES: _grouped(_SPACES, ".,")}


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

    A decimal mark anywhere speaks for the whole table, but thousands need a witness in their own column.
    Where the table is `doubtful`, a point needs a witness too.
    """
    shown = [_marks_shown(texts) for texts in columns]
    decimals = {mark for column in shown for mark, meaning in column if meaning == "decimal"}
    point: Meaning = "unclear" if "," in decimals or (doubtful and not decimals) else "decimal"
    comma: Meaning = "decimal" if decimals == {","} else "unclear"
    return [Marks(_meaning(".", column, point), _meaning(",", column, comma), not decimals) for column in shown]


def shows_decimals(columns: Iterable[Iterable[str]]) -> bool:
    return any(meaning == "decimal" for texts in columns for text in texts for _, meaning in _marks_shown([text]))


def _marks_shown(texts: Iterable[str]) -> set[tuple[str, Meaning]]:
    shown: set[tuple[str, Meaning]] = set()
    for text in texts:
        if "." not in text and "," not in text:
            continue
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
