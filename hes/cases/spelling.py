"""What one cell means, by its column's declaration. Typed answers and whole tables are read by the same code."""

import math
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cached_property
from itertools import product
from numbers import Real
from typing import TypeVar

import numpy as np

from hes.cases.dates import BadDateError, read_day
from hes.cases.numerals import (
    USUAL_MARKS,
    Marks,
    UnclearNumberError,
    as_decimals,
    looks_like_number,
    may_be_widened,
    read_number,
    split_limit,
    split_unit,
)
from hes.counting import listed
from hes.engine.cases import Encoding
from hes.errors import did_you_mean
from hes.files import USUAL_ENCODINGS
from hes.language.lexer import print_number
from hes.language.source import fold, straighten
from hes.language.tree import Input, Output, Value, Variable
from hes.language.values import Day

YES = frozenset({"yes", "y", "true", "t", "1"})
NO = frozenset({"no", "n", "false", "f", "0"})
UNKNOWN = frozenset({"?", "na", "n/a", "nan", "null", "#n/a", "<na>"})
ABSENT = object()  # The cell of a record that lacks the key: unknown, whatever `BLANK` says.
# In the place of a cell whose value the file does not give.
UNCALCULATED, UNREADABLE = "#UNCALCULATED!", "#UNREADABLE!"
ERROR = re.compile(r"#¡?[^\W\d][\w/]*[!?]|#GETTING_DATA|Err:\d{3}|#{3,}")  # As #DIV/0!, in any language.

Key = TypeVar("Key", str, float)
_LARGEST = sys.float_info.max
_GAPS = re.compile(r"[\s_]+")
_PERCENT = re.compile(r"%|\b(per ?cent(age)?|pct)\b", re.IGNORECASE)
_LITRE = re.compile(r"L\b")
_CURRENCY_NAMES = {"$": ("usd", "dollar"), "€": ("eur", "euro"), "£": ("gbp", "pound"), "₹": ("inr", "rupee")}
_ERRORS = {
    UNCALCULATED: "stands for a formula whose result was not saved. Recalculate the workbook in Excel, and save it.",
    UNREADABLE: "stands for a value of a type that cannot be read. Save this column as numbers or text.",
}
_FOR_LISTS = "Declare the input with any of, or give each a yes/no column."
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_DECORATION = re.compile(r"</?[a-z]+ ?/?>|&nbsp;|\*\*|\x1b\[[\d;]*m|(?<=\w)\.$")
_INVISIBLE = "\0\u200b\u200e\u200f\u2060\ufeff"
ENCODING_ADVICE = f"Save the file as CSV (UTF-8), or name its encoding with --encoding, such as {USUAL_ENCODINGS}."
_WRITTEN_IN = (
    *("utf-8", "mac-roman", "mac-latin2", "mac-cyrillic", "iso8859-2", "iso8859-15", "koi8-r"),
    *(f"cp{page}" for page in (437, 850, 852, 857, 866, 874, 932, 936, 949, 950, *range(1250, 1259))),
)
_READ_AS = ("cp1252", "latin-1", "mac-roman", "cp850", "cp437", "cp1250", "cp1251", "utf-8")
_NEVER_TYPED = re.compile("[\x80-\x9f\ufffd]")
_BETWEEN_VALUES = re.compile(r"""[,;|/+&\n\[\]{}"]|(?<!\w)'|'(?!\w)|\band\b""")
_ALLELES = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)


class BadCellError(ValueError):
    """A cell that its declaration does not allow. The message goes on from the cell's value."""


def trim(text: str) -> str:
    """The text without the padding that nobody can see."""
    return text.strip().strip(_INVISIBLE).strip()


def normalise(text: str) -> str:
    """The form in which a space is as good as an underscore, and a curly apostrophe as a straight one."""
    return _GAPS.sub("_", fold(straighten(trim(text))))


def strip_markup(text: str) -> str:
    """The text without a final full stop or leftover markup, and with `ｍａｌｅ` as `male`."""
    return trim(_DECORATION.sub("", text if text.isascii() else text.translate(_FULL_WIDTH)))


def natural_key(text: str) -> list[tuple[int, str]]:
    """A key for alphabetical order, but with 2 before 10."""
    return [(len(part) if at % 2 else 0, part) for at, part in enumerate(re.split(r"(\d+)", fold(text)))]


def plain_cell(raw: object) -> str | float:
    """Any Python, NumPy or pandas value as trimmed text or a number. A missing one is empty text."""
    if isinstance(raw, str):
        return trim(raw)
    if isinstance(raw, Day):
        return raw.isoformat()
    if isinstance(raw, bool | np.bool_):
        return "true" if raw else "false"
    if raw is None or type(raw).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(raw, Real | Decimal) and not isinstance(raw, np.timedelta64):
        with suppress(OverflowError, ValueError):
            number = float(raw)
            if isinstance(raw, np.float16 | np.float32) or (isinstance(raw, float) and may_be_widened(number)):
                number = float(as_decimals(np.array([raw]))[0])
            return "" if math.isnan(number) else number
        return math.inf
    if isinstance(raw, Enum):
        return plain_cell(raw.value if isinstance(raw.value, str) else raw.name)
    if isinstance(raw, np.ndarray) and not raw.ndim:
        return "" if raw is np.ma.masked else plain_cell(raw[()])
    return "?" if raw is ABSENT else trim(raw.decode(errors="replace") if isinstance(raw, bytes) else str(raw))


def is_known(text: str) -> bool:
    """Whether a cell's text is neither empty, nor a usual word for unknown, nor a spreadsheet's error."""
    return bool(text) and fold(text) not in UNKNOWN and not ERROR.fullmatch(text)


def is_container(raw: object) -> bool:
    """Whether it is a list, a dict or the like, where one value belongs."""
    return isinstance(raw, Iterable) and not isinstance(raw, str | bytes | Enum) and getattr(raw, "ndim", 1) != 0


def cell_text(raw: object) -> str:
    """A cell as a person would read it."""
    if type(raw) is int and raw.bit_length() < 1000:
        return str(raw)  # A long identifier would lose digits as a float.
    cell = plain_cell(raw)
    return cell if isinstance(cell, str) else print_number(cell)


def quote(text: str) -> str:
    """Users' text on one line of a message."""
    text = text.replace("\n", " ")
    return f'"{text if len(text) <= 60 else text[:59] + "…"}"'


class Spellings(Encoding):
    """Every way in which cases may give one input or output."""

    def __init__(self, variable: Variable) -> None:
        super().__init__(variable)
        self.low, self.high = (0.0, 1.0) if variable.kind == "fact" else variable.range or (-_LARGEST, _LARGEST)
        self.others = isinstance(variable, Input) and variable.allows_others
        self._takes_limits = variable.kind == "number" and not (isinstance(variable, Output) or variable.is_date)

        declared = [(word, word) for word in (*variable.values, *self.intervals)]
        spelled: list[tuple[str, Value]] = [*declared, *variable.codes]
        self._exact = {trim(text): value for text, value in spelled}
        self._words = {**self._usual_words(), **{fold(text): value for text, value in self._exact.items()}}
        self._cased: dict[str, list[str]] = {}  # The declared spellings of each folded text.
        for text in self._exact:
            self._cased.setdefault(fold(text), []).append(text)
        self._genotypes = possible_genotypes(self._exact)
        self._loose = _unique((normalise(strip_markup(text) or text), value) for text, value in spelled)
        self._loose |= _unique((normalise(text), value) for text, value in spelled)
        numbers = ((_number_or_none(text), value) for text, value in spelled)
        self.coded_numbers = _unique((number, value) for number, value in numbers if number is not None)

        # Shortcuts for the commonest cells: numbers that stand for themselves, and texts with a single code.
        self.takes_numbers = variable.kind != "category" and not variable.is_date
        texts = ("", *(word for word in self._words if not self._case_matters(word, word)), *self._exact)
        bounds = {text: self.bounds(self.value(text)) for text in texts}
        self.common = {text: low for text, (low, high) in bounds.items() if not low < high}

    def value(self, raw: object, marks: Marks = USUAL_MARKS) -> Value:
        """What the cell means. Raises `BadCellError`."""
        cell = plain_cell(raw)
        if not isinstance(cell, str):
            return self._from_number(cell, print_number(cell))
        if type(raw) is not str and is_container(raw):
            raise BadCellError(f"is a list, or several values, where one belongs. {_FOR_LISTS}")
        if cell in self._exact:
            return self._exact[cell]
        if not cell:
            return self.variable.blank
        if (folded := fold(cell)) in self._words:
            if self._case_matters(cell, folded):
                raise BadCellError(
                    f"differs from {listed(map(quote, self._cased[folded]))} only in capitals, which may matter "
                    f"here. Say what it means, as in CODES {quote(cell)} = VALUE."
                )
            return self._words[folded]
        if self.variable.is_date:
            return self._from_date(cell, marks)
        limit, rest = split_limit(cell) if self._takes_limits else ("", cell)
        number = self._number_in(rest, marks)
        if number is not None and not limit:
            return self._from_number(number, cell)
        if (loose := normalise(cell)) in self._loose:
            return self._loose[loose]
        if number is not None:
            return self._from_limit(limit, number)
        if cell[:2] in ("'=", "'+", "'-", "'@"):  # As `hes run` guards text against spreadsheets.
            return self.value(cell[1:], marks)
        if (bare := strip_markup(cell)) not in ("", cell) and strip_markup(bare) == bare:
            return self.value(bare, marks)
        return self._undeclared(cell)

    def accepts(self, raw: object) -> bool:
        try:
            self.value(raw)
        except BadCellError:
            return False
        return True

    def describe_error(self, raw: object, error: BadCellError) -> str:
        """What is wrong with the cell, as sentences."""
        text = cell_text(raw)
        words = ("yes", "no") if self.variable.kind == "fact" else (*self.variable.values, *self.intervals)
        return f"{quote(text)} {error}{did_you_mean(text[:100], words) if 'Expected' in str(error) else ''}"

    def _from_date(self, text: str, marks: Marks) -> Value:
        try:
            return None if text == "NaT" else read_day(text, marks.dates)
        except BadDateError as error:
            raise BadCellError(error) from None

    def _number_in(self, text: str, marks: Marks) -> float | None:
        own = self.variable.unit
        bare = text.removesuffix(own).removeprefix(own).strip()
        try:
            if (number := read_number(bare, marks if self.takes_numbers else USUAL_MARKS)) is not None:
                return number
            digits, unit = split_unit(text)
            number = read_number(digits, marks) if unit else None
        except UnclearNumberError as error:
            if self.takes_numbers:
                raise BadCellError(error) from None
            return None
        if number is None or _is_same_unit(unit, own) or fold(own).removesuffix("s") in _CURRENCY_NAMES.get(unit, ()):
            return number
        if unit == "%":
            return self._from_percent(number)
        if self.variable.kind == "number" and not own:
            raise BadCellError(f"is not a number. If its unit is meant, declare it: number {quote(unit)}.")
        return None

    def _from_percent(self, number: float) -> float | None:
        """80% is 80 or 0.8, as the declaration shows."""
        own, share = self.variable.unit, float(Decimal(repr(number)).scaleb(-2))
        span = self.variable.extent or (self.low, self.high)
        if not self.takes_numbers:
            return next((each for each in (share, number) if each in self.coded_numbers), None)
        if _PERCENT.search(own) or (not own and span[1] == 100):
            return number
        if span[0] >= -1 and span[1] == 1:
            return share
        raise BadCellError(
            f'could mean {print_number(number)} or {print_number(share)}. Declare the unit "%" for the one, or the '
            "range 0 .. 1 for the other. Or give plain numbers, not formatted as percentages."
        )

    def _from_limit(self, limit: str, number: float) -> Value:
        low, high = self.limit_bounds(limit, number)
        if low > high or math.isinf(number):
            raise BadCellError(f"is out of range. Expected {self._expected()}.")
        return low if low == high else limit + print_number(number)

    def _from_number(self, number: float, text: str) -> Value:
        if number in self.coded_numbers:
            return self.coded_numbers[number]
        if self.variable.is_date:
            return self._from_date(text, USUAL_MARKS)
        if not self.takes_numbers:
            word = print_number(number)
            return self._words[word] if word in self._words else self._undeclared(text)
        if self.low <= number <= self.high:
            if self.variable.is_whole and number % 1:
                raise BadCellError(f"has a fraction. Expected {self._expected()}.")
            return number
        if math.isinf(number):
            raise BadCellError("is infinite. Expected an ordinary number.")
        raise BadCellError(f"is out of range. Expected {self._expected()}.")

    def _undeclared(self, text: str) -> Value:
        if ERROR.fullmatch(text):
            raise BadCellError(_ERRORS.get(text, "is a spreadsheet's error. Correct the formula that gives it."))
        if meant := self._garbled_from(text):
            raise BadCellError(f"looks like {meant} in the wrong encoding. {ENCODING_ADVICE}")
        if self.others:
            self._check_other(text)
            return text
        (digits, unit), own = split_unit(split_limit(text)[1]), self.variable.unit
        if unit and own and looks_like_number(digits):
            raise BadCellError(
                f"is not a number in {own}: its unit is {unit}. hes converts no units, so give it in {own}."
            )
        fault = {"number": "is not a number", "fact": "is neither yes nor no", "category": "is not a declared value"}
        raise BadCellError(f"{fault[self.variable.kind]}. Expected {self._expected()}.")

    def _check_other(self, text: str) -> None:
        """As some other value, these would pass by the rules that test a declared one."""
        remedy = "If it is a value of its own, add it to the declared ones."
        if meant := self._unaccented.get(normalise(text)):
            raise BadCellError(f"is {quote(meant)} without its accents. {remedy} If not, add it to CODES.")
        parts = [normalise(part.strip("() ")) for part in listed_values(text)]
        if any(self._loose.get(part) or self._garbled_from(part) for part in parts) and not looks_like_number(text):
            raise BadCellError(f"lists several values where one belongs. {_FOR_LISTS} {remedy}")

    def _garbled_from(self, text: str) -> str | None:
        """What to call the declared value that the text is, or may be, if it is garbled."""
        if (text.isascii() and "?" not in text) or not self._garbled:
            return None
        meant = self._garbled.get(normalise(text))
        return quote(meant) if meant else "text" if is_garbled(text) else None

    @cached_property
    def _garbled(self) -> dict[str, str]:
        """The declared spelling that each garbled one comes from."""
        texts = [text for text in self._exact if not text.isascii()]
        return {normalise(each): text for text in texts for each in set(garble(text))}

    @cached_property
    def _unaccented(self) -> dict[str, str]:
        return {bare: text for text in self._exact if (bare := normalise(without_accents(text))).isascii()}

    def _case_matters(self, text: str, folded: str) -> bool:
        """Whether a text that matches a declared one in all but capitals might mean something else."""
        declared = self._cased.get(folded)
        return declared is not None and (
            len({self._exact[each] for each in declared}) > 1
            or declared[0] in self._genotypes
            or are_genotypes([text, *declared])
        )

    def _expected(self) -> str:
        variable = self.variable
        if variable.kind == "fact":
            return "yes, no or a degree from 0 to 1"
        if variable.kind == "category":
            return listed(variable.values, "or")
        span = f" from {print_number(self.low)} to {print_number(self.high)}" if variable.range else ""
        unit = f" ({variable.unit})" if variable.unit else ""
        return listed([f"a {'whole ' * variable.is_whole}number{span}{unit}", *self.intervals], "or")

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


def _is_same_unit(one: str, other: str) -> bool:
    """A litre is l or L. Other capitals may matter, as in mU and MU."""
    return len({_LITRE.sub("l", each).replace("μ", "u").replace("µ", "u") for each in (one, other)}) == 1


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


def garble(text: str) -> Iterator[str]:
    """What becomes of the text when it is saved in one encoding and read in another."""
    cased = {text, text.lower(), text.upper(), text.title()}
    for form in {unicodedata.normalize(how, each) for how in ("NFC", "NFD") for each in cased}:
        for saved, read in product({form.encode(written, "replace") for written in _WRITTEN_IN}, _READ_AS):
            yield saved.decode(read, "replace")
        for read in _READ_AS:
            yield form.encode(errors="replace").decode(read, "replace").encode().decode(read, "replace")
        yield form.encode("ascii", "replace").decode()
        yield form.encode(errors="replace").decode("ascii", "replace").replace("\ufffd", "?")


def is_garbled(text: str) -> bool:
    """Whether that shows without knowing what was meant: it has stray control codes, or is UTF-8 read bytewise."""
    with suppress(UnicodeError):
        if text.encode("cp1252").decode() != text:
            return True
    return bool(_NEVER_TYPED.search(text))


def without_accents(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFD", text) if not unicodedata.combining(each))


def listed_values(text: str) -> list[str]:
    """The parts of `rash; fever` or `['rash']`, and none for a text that is no list."""
    parts = [part for part in _BETWEEN_VALUES.split(text) if part.strip()]
    return parts if len(parts) > 1 or text.startswith(("[", "{", "(")) else []


def are_genotypes(spellings: Collection[str]) -> bool:
    """Whether these spellings of one text are like AA, Aa and aa. Ii is more likely a Roman two."""
    return any(
        _ALLELES.fullmatch(each) and not (each.isupper() or each.islower() or each == "Ii") for each in spellings
    )


def possible_genotypes(values: Collection[str]) -> list[str]:
    """Those like AA or aabb, unless other short codes show what they are: II beside III, or mm beside cm."""
    paired = [value for value in values if _ALLELES.fullmatch(value)]
    return [] if any(len(value) <= 3 and value.isalpha() and value not in paired for value in values) else paired
