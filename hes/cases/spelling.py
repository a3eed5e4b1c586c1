"""What one cell means, by its column's declaration. Typed answers and whole tables all come through here."""

import math
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import TypeVar

import numpy as np

from hes.cases.numerals import USUAL_MARKS, Marks, UnclearNumberError, read_number
from hes.counting import listed
from hes.errors import did_you_mean
from hes.language.source import fold
from hes.language.tree import Input, Output, Value, Variable
from hes.language.words import print_number

YES = frozenset({"yes", "y", "true", "t", "1"})
NO = frozenset({"no", "n", "false", "f", "0"})
UNKNOWN = frozenset({"?", "na", "n/a", "nan", "null", "#n/a", "<na>"})
ABSENT = object()  # The cell of a record that lacks the key: unknown, whatever `BLANK` says.

Key = TypeVar("Key", str, float)
_LARGEST = sys.float_info.max
_GAPS = re.compile(r"[\s_]+")
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"


class MisfitError(ValueError):
    """A cell that its declaration does not allow. The message goes on from the cell's value."""


def trimmed(text: str) -> str:
    """The text without the padding that nobody can see."""
    return text.strip().strip(_INVISIBLE).strip()


def loosely(text: str) -> str:
    """The form in which a space is as good as an underscore."""
    return _GAPS.sub("_", fold(trimmed(text)))


def natural(text: str) -> list[tuple[int, str]]:
    """A key for alphabetical order, but with 2 before 10."""
    return [(len(part) if at % 2 else 0, part) for at, part in enumerate(re.split(r"(\d+)", fold(text)))]


def plain_cell(raw: object) -> str | float:
    """Any Python, NumPy or pandas value as trimmed text or a number. A missing one is empty text."""
    if isinstance(raw, str):
        return trimmed(raw)
    if isinstance(raw, bool | np.bool_):
        return "true" if raw else "false"
    if raw is None or type(raw).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(raw, Real | Decimal) and not isinstance(raw, np.timedelta64):
        with suppress(OverflowError, ValueError):
            number = float(str(raw)) if isinstance(raw, np.float32) else float(raw)
            return "" if math.isnan(number) else number
        return math.inf
    return "?" if raw is ABSENT else trimmed(raw.decode(errors="replace") if isinstance(raw, bytes) else str(raw))


def cell_text(raw: object) -> str:
    """A cell as a person would read it."""
    if type(raw) is int and raw.bit_length() < 1000:
        return str(raw)  # A long identifier would lose digits as a float.
    cell = plain_cell(raw)
    return cell if isinstance(cell, str) else print_number(cell)


def quoted(text: str) -> str:
    """Users' text on one line of a message."""
    text = text.replace("\n", " ")
    return f'"{text if len(text) <= 60 else text[:59] + "…"}"'


class Spellings:
    """Every way in which cases may give one input or output."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.low, self.high = (0.0, 1.0) if variable.kind == "fact" else variable.range or (-_LARGEST, _LARGEST)
        self.others = isinstance(variable, Input) and variable.allows_others
        self._positions = {value: float(position) for position, value in enumerate(variable.values)}
        self.intervals = self._intervals()

        declared = [(word, word) for word in (*variable.values, *self.intervals)]
        spelled: list[tuple[str, Value]] = [*declared, *variable.codes]
        self._exact = {trimmed(text): value for text, value in spelled}
        self._words = {**self._usual_words(), **{fold(text): value for text, value in self._exact.items()}}
        self._loose = _unique((loosely(text), value) for text, value in spelled)
        numbers = ((_number_or_none(text), value) for text, value in spelled)
        self.coded_numbers = _unique((number, value) for number, value in numbers if number is not None)

        # Shortcuts for the commonest cells: numbers that stand for themselves, and texts with a single code.
        self.takes_numbers = variable.kind != "category"
        bounds = {text: self.bounds(self.value(text)) for text in ("", *self._words, *self._exact)}
        self.common = {text: low for text, (low, high) in bounds.items() if not low < high}

    def value(self, raw: object, marks: Marks = USUAL_MARKS) -> Value:
        """What the cell means. Raises `MisfitError`."""
        cell = plain_cell(raw)
        if not isinstance(cell, str):
            return self._from_number(cell, print_number(cell))
        if cell in self._exact:
            return self._exact[cell]
        if not cell:
            return self.variable.blank
        if (folded := fold(cell)) in self._words:
            return self._words[folded]
        if (number := self._number_in(cell, marks)) is not None:
            return self._from_number(number, cell)
        if (loose := loosely(cell)) in self._loose:
            return self._loose[loose]
        if cell[:2] in ("'=", "'+", "'-", "'@"):  # As `hes run` guards text against spreadsheets.
            return self.value(cell[1:], marks)
        return self._undeclared(cell)

    def bounds(self, value: Value) -> tuple[float, float]:
        """A value as `Cases` holds it."""
        if value is None:
            return math.nan, math.nan
        if not isinstance(value, str):
            return value, value
        if value in self.intervals:
            return self.intervals[value]
        position = self._positions.get(value, float(len(self._positions)))
        return position, position

    def complaint(self, raw: object, misfit: MisfitError) -> str:
        """What is wrong with the cell, as sentences."""
        text = cell_text(raw)
        words = ("yes", "no") if self.variable.kind == "fact" else (*self.variable.values, *self.intervals)
        return f"{quoted(text)} {misfit}{did_you_mean(text[:100], words)}"

    def _number_in(self, text: str, marks: Marks) -> float | None:
        if not self.takes_numbers:
            return _number_or_none(text)
        if unit := self.variable.unit:
            text = text.removesuffix(unit).removeprefix(unit).strip()
        try:
            return read_number(text, marks)
        except UnclearNumberError as error:
            raise MisfitError(error) from None

    def _from_number(self, number: float, text: str) -> Value:
        if number in self.coded_numbers:
            return self.coded_numbers[number]
        if not self.takes_numbers:
            word = print_number(number)
            return self._words[word] if word in self._words else self._undeclared(text)
        if self.low <= number <= self.high:
            return number
        if math.isinf(number):
            raise MisfitError("is infinite. Expected an ordinary number.")
        raise MisfitError(f"is out of range. Expected {self._expected()}.")

    def _undeclared(self, text: str) -> Value:
        if self.others:
            return text
        fault = {"number": "is not a number", "fact": "is neither yes nor no", "category": "is not a declared value"}
        raise MisfitError(f"{fault[self.variable.kind]}. Expected {self._expected()}.")

    def _expected(self) -> str:
        variable = self.variable
        if variable.kind == "fact":
            return "yes, no or a degree from 0 to 1"
        if variable.kind == "category":
            return listed(variable.values, "or")
        span = f" from {print_number(self.low)} to {print_number(self.high)}" if variable.range else ""
        unit = f" ({variable.unit})" if variable.unit else ""
        return listed([f"a number{span}{unit}", *self.intervals], "or")

    def _intervals(self) -> dict[str, tuple[float, float]]:
        """What each term stands for. A true outcome must be a number."""
        low, high = self.variable.range or (-math.inf, math.inf)
        terms = () if isinstance(self.variable, Output) else self.variable.terms
        tops = {term.name: top for term in terms if (top := term.plateau)}
        return {name: (min(max(a, low), high), min(max(b, low), high)) for name, (a, b) in tops.items()}

    def _usual_words(self) -> dict[str, Value]:
        """The spellings that need no declaring. Two categories that mean yes and no take each other's too."""
        words: dict[str, Value] = dict.fromkeys((*UNKNOWN, "unknown"))
        values = self.variable.values
        if self.variable.kind == "fact":
            return words | dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
        if len(values) == 2 and not self.others:
            for yes, no in (values, values[::-1]):
                if fold(yes) in YES and fold(no) in NO:
                    return words | dict.fromkeys(YES, yes) | dict.fromkeys(NO, no)
        return words


def _number_or_none(text: str) -> float | None:
    with suppress(UnclearNumberError):
        return read_number(text)
    return None


def _unique(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, Value]:
    """The pairs as a mapping, without any key that has two meanings."""
    meanings: dict[Key, set[Value]] = {}
    for key, value in pairs:
        meanings.setdefault(key, set()).add(value)
    return {key: values.pop() for key, values in meanings.items() if len(values) == 1}
