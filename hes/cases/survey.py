"""What a column holds, where no declaration says."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np

from hes.arrays import Floats
from hes.cases.cells import Column, as_coded, as_list, as_numbers, pick
from hes.cases.columns import SAMPLE_ROWS, convert
from hes.cases.dates import BadDateError, find_order, read_day
from hes.cases.lists import split_cell
from hes.cases.numerals import (
    CURRENCIES,
    Marks,
    UnclearNumberError,
    looks_like_number,
    read_number,
    split_limit,
    split_unit,
)
from hes.cases.spelling import (
    ENCODING_ADVICE,
    ERROR,
    NO,
    UNCALCULATED,
    UNREADABLE,
    YES,
    Spellings,
    are_genotypes,
    cell_text,
    is_container,
    is_garbled,
    is_known,
    normalise,
    possible_genotypes,
    quote,
    strip_markup,
)
from hes.counting import listed
from hes.engine.cases import limits_as_numbers
from hes.errors import CaseError
from hes.language.lexer import print_number
from hes.language.source import fold
from hes.language.tree import Input
from hes.language.values import NONE

MOST_NON_NUMBERS = 10  # Distinct words in a column of numbers.
_NO_NUMBER = frozenset({"-", "--", "–", "—", ".", "none", "missing", "unknown", "n.a.", "nd", "n.d."})
_WORLD_REGIONS = frozenset({"EMEA", "APAC", "LATAM"})
_PADDED = re.compile(r"0\d+")
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}|\d\d?\.?[- ][^\W\d]{3,9}\.?[- ](\d\d){1,2}"
    r"|[^\W\d]{3,9}\.? \d\d?, \d{4}|\d\d?:\d\d:\d\d)([ T.].*)?"
)
_WORD_STARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|[^\w#]+|_|(?=#)")
_ID_WORDS = frozenset({"id", "identifier", "uuid", "guid", "mrn", "ssn", "patientid", "userid", "customerid"})
_NUMBER_WORDS = frozenset({"no", "nr", "num", "number", "#", "code", "key", "ref", "index", "idx", "row", "serial"})
_SUBJECTS = frozenset(
    {"patient", "case", "record", "customer", "client", "subject", "sample", "account", "participant", "serial", "row"}
)
# Quantities and units. Under such a heading, whole numbers that never repeat are still measurements.
_MEASURE = re.compile(
    "age|weight|height|length|width|depth|size|temp(erature)?|pressure|bp|pulse|rate|speed|dose|score|level|income"
    "|salary|price|cost|amount|duration|distance|bmi|percent|(year|month|week|day|hour|minute)s|kg|cm|mm|mmhg|mg|bpm"
)
_COUNT_WORD = re.compile(r"n|nb|nbr|num|number|count|counts|cnt|#|qty|quantity|times|total|anzahl")
_FLAG_STARTS = frozenset({"is", "has", "had", "was", "on", "any", "ever", "uses", "owns", "does", "did"})
_FLAG_WORDS = frozenset({"flag", "indicator", "history", "yn", "sex", "gender", "male", "female"})
_LARGEST_COUNT, _LONGEST_ITEM = 50, 60
_MOST_SCATTERED = 100  # More numbers than this, close together and with no repeat, were handed out.
# Short codes whose capitals do not matter: sexes, answers and sides.
_FAMILIAR_CODES = ({"m", "f", "w", "d", "u", "x", "o", "male", "female"}, YES | NO | {"u"}, {"l", "r"})
_ID_HEADING, _RUNNING_NUMBERS = "its heading marks it as an identifier", "it holds running numbers"
_ID_NUMBERS, _ID_TEXTS = "its numbers look like identifiers", "its texts seldom repeat, like identifiers or notes"
IDENTIFIER_REASONS = ((_ID_HEADING,), (_RUNNING_NUMBERS,), (_ID_NUMBERS, _ID_TEXTS))  # The surest first.


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    heading: str
    parts: Sequence[Column]  # One from each batch.
    marks: Marks

    @cached_property
    def sample(self) -> Counter[str]:
        """The first known cells, which say what kind of column this is without a look at millions."""
        cells = chain.from_iterable(as_list(part, SAMPLE_ROWS) for part in self.parts)
        first = _drop_unknown(Counter(map(cell_text, islice(cells, SAMPLE_ROWS))))
        return first if len(first) > 1 else self.texts

    @cached_property
    def texts(self) -> Counter[str]:
        """How often each known cell occurs."""
        return _drop_unknown(self._every_cell)

    @cached_property
    def _every_cell(self) -> Counter[str]:
        return count_texts(self.parts)

    @property
    def unknown_words(self) -> list[str]:
        """The cells that are read as unknown but might be a value, as `NA` is a region and `null` a genotype."""
        return [text for text in self._every_cell if text.isalpha() and text not in self.texts]

    def only_one_value(self) -> str:
        words = listed(map(quote, self.unknown_words), "or")
        return f"only one value, since {words} is read as unknown" if words else "only one value"

    @property
    def errors(self) -> list[str]:
        """The cells such as `#DIV/0!`."""
        return list(filter(ERROR.fullmatch, self._every_cell))

    @cached_property
    def values(self) -> Counter[str]:
        """As `texts`, with the spellings of one category counted under the commonest of them."""
        names: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for text, count in self.texts.most_common():
            if re.fullmatch(r"-?\d{1,15}[.,]0{1,2}", text):
                text = print_number(read_number(text) or 0)
            counts[names.setdefault(self._category_key(text), text)] += count
        return counts

    def _category_key(self, text: str) -> str:
        if self.is_yes_no:
            return str(fold(text) in YES)
        return text if text in self.genotypes else normalise(strip_markup(text) or text)

    @cached_property
    def _alike(self) -> list[list[str]]:
        """The texts that differ only in capitals, commonest first."""
        groups: dict[str, list[str]] = {}
        for text, _ in self.texts.most_common():
            groups.setdefault(fold(text), []).append(text)
        return [group for group in groups.values() if len({unicodedata.normalize("NFC", each) for each in group}) > 1]

    @cached_property
    def genotypes(self) -> set[str]:
        """The texts that must be kept apart though only their capitals differ, like AA, Aa and aa."""
        if not any(map(are_genotypes, self._alike)):
            return set()
        paired = {each for text in self.texts for each in possible_genotypes([text])}
        return {text for group in self._alike for text in group if text in paired}

    def check_spellings(self) -> None:
        """Refuse to list values that are garbled, or of which it cannot be told whether they are the same."""
        if garbled := next(filter(is_garbled, self.texts), None):
            raise CaseError(
                f"column {self.heading}: {quote(garbled)} looks like text in the wrong encoding. {ENCODING_ADVICE}"
            )
        words, doubtful = {fold(text) for text in self.texts}, possible_genotypes(self.texts)
        is_familiar = any(words <= familiar for familiar in _FAMILIAR_CODES) or "iii" in words
        for usual, *others in self._alike:
            if usual in self.genotypes or is_familiar or fold(usual) in ("no", "ok"):
                continue
            are_typos = sum(self.texts[text] for text in others) <= self.texts[usual] / 10
            if usual in doubtful or (len(usual) <= 2 and not are_typos):
                raise CaseError(
                    f"column {self.heading}: {listed(map(quote, [usual, *others]))} differ only in capitals, which "
                    "may or may not matter. Spell them alike if they mean the same, and otherwise with other letters."
                )

    @cached_property
    def is_yes_no(self) -> bool:
        def fits(texts: Iterable[str]) -> bool:
            words = {re.sub(r"^([01])[.,]0{1,2}$", r"\1", fold(text)) for text in texts}
            return words <= YES | NO and words not in ({"t", "n"}, {"y", "f"})

        return fits(self.sample) and fits(self.texts)

    @cached_property
    def words(self) -> list[str]:
        """Those of its heading."""
        return [word.lower() for word in _WORD_STARTS.split(self.heading) if word] or [""]

    @property
    def is_named_count(self) -> bool:
        return not self.is_named_flag and any(_COUNT_WORD.fullmatch(word) for word in self.words)

    @property
    def is_named_flag(self) -> bool:
        return self.words[0] in _FLAG_STARTS or not _FLAG_WORDS.isdisjoint(self.words) or self.heading.endswith("?")

    @cached_property
    def ones(self) -> int | None:
        """How often it has a 1, if it has that digit, 0, and nothing else."""
        if not self.is_yes_no or {text[0] for text in self.texts} != {"0", "1"}:
            return None
        return sum(count for text, count in self.texts.items() if text.startswith("1"))

    @cached_property
    def is_tick_box(self) -> bool:
        """Yes in some rows and empty in the rest, as forms write it."""
        return bool(self.texts) and {fold(text) for text in self.texts} <= YES and "" in self._every_cell

    @cached_property
    def unit(self) -> str:
        """The percent or currency sign that its numbers have, or the unit that most of them have."""
        units: Counter[str] = Counter()
        for text, count in self.sample.items():
            digits, unit = split_unit(split_limit(text)[1])
            units[unit] += count * looks_like_number(digits)
        unit = max(filter(None, +units), key=units.__getitem__, default="")
        return unit if _is_sign(unit) or 2 * units[unit] > units.total() else ""

    @cached_property
    def is_numeric(self) -> bool:
        """Numbers, but for a few stray words. Codes such as `007`, and short scales such as 1, 2, 3+, are not."""
        cells = {text: count for text, count in self.sample.items() if fold(text) not in _NO_NUMBER}
        digits = {text: self._digits(text) for text in cells}
        words = [text for text in cells if not looks_like_number(digits[text])]
        if all(split_limit(text)[0] for text in cells.keys() - words) or any(map(_PADDED.fullmatch, digits.values())):
            return False
        if len(cells) - len(words) <= 5 and (words or (self.unit and not _is_sign(self.unit))):
            return False
        return sum(cells[text] for text in words) <= 0.2 * sum(cells.values())

    def _digits(self, text: str) -> str:
        digits, unit = split_unit(split_limit(strip_markup(text))[1])
        return digits if unit in ("", self.unit) else text

    @cached_property
    def numbers(self) -> tuple[Floats, Counter[str]]:
        """The known numbers in order, with 5 for `<5`, and the cells that are none. An ambiguous number is an error."""
        spellings = Spellings(Input("number", unit=self.unit))
        converted = [convert(part, spellings, self.marks) for part in self.parts]
        pairs = zip(self.parts, converted, strict=True)
        non_numbers = count_texts(pick(part, np.flatnonzero(each.bad)) for part, each in pairs if each.bad is not None)
        for text in non_numbers:
            try:
                read_number(self._digits(text), self.marks)
            except UnclearNumberError as error:
                raise CaseError(f"column {self.heading}: {quote(text)} {error}") from None
        numbers = np.concatenate([limits_as_numbers(each.lows, each.highs) for each in converted])
        return numbers[~np.isnan(numbers)], non_numbers

    def counts(self, numbers: Floats) -> bool:
        """Whether its numbers are counts or grades. A measurement that happens to be whole may yet have a fraction."""
        if not len(numbers) or self.unit or (numbers % 1).any() or numbers.min() < 0:
            return False
        is_small = numbers.min() <= 1 and numbers.max() <= _LARGEST_COUNT and len(numbers) >= 2 * numbers.max()
        return self.is_named_count or bool(is_small and not any(map(_MEASURE.fullmatch, self.words)))

    @property
    def has_blanks(self) -> bool:
        return "" in self._every_cell

    @cached_property
    def is_date(self) -> bool:
        return not self.is_numeric and self._looks_like_dates and not self._date_fault

    @cached_property
    def _looks_like_dates(self) -> bool:
        return sum(count for text, count in self.sample.items() if _DATE.fullmatch(text)) > self.sample.total() / 2

    @cached_property
    def _date_fault(self) -> str | None:
        order = find_order(self.texts)
        for text in self.texts:
            try:
                read_day(text, order)
            except BadDateError as error:
                return f"{quote(text)} {error}".partition(". ")[0]
        return None

    @cached_property
    def _holds_containers(self) -> bool:
        return any(map(is_container, {type(cell): cell for cell in as_list(self.parts[0], SAMPLE_ROWS)}.values()))

    @cached_property
    def items(self) -> Counter[str]:
        """How often each value occurs, if it holds lists. In `Leeds, UK` no part stands alone or changes its place."""
        if not any(len(split_cell(text)) > 1 for text in self.sample):
            return Counter()
        counts, places = self.count_items()
        is_mixed = 2 * sum(len(each) > 1 for each in places.values()) >= len(places)
        are_words = not any(len(text) > _LONGEST_ITEM or looks_like_number(text) or ":" in text for text in counts)
        recur = len(counts) > 1 and (len(counts) <= 10 or 3 * len(counts) <= counts.total())
        return counts if recur and are_words and (is_mixed or self._holds_containers) else Counter()

    def count_items(self) -> tuple[Counter[str], dict[str, set[int]]]:
        """With each cell taken for a list: how often each value occurs, and in which places. Alone is -1."""
        names, counts, places = dict[str, str](), Counter[str](), dict[str, set[int]]()
        for text, count in self.texts.most_common():
            parts = [part for part in split_cell(text) if is_known(part) and fold(part) not in (NONE, "unknown")]
            for place, part in enumerate(parts):
                counts[name := names.setdefault(normalise(part), part)] += count
                places.setdefault(name, set()).add(place if len(parts) > 1 else -1)
        return counts, places

    def why_unreadable(self) -> str | None:
        """Why its cells give no values, if so."""
        if self._holds_containers:
            return "it holds lists"
        has_texts = any(as_numbers(part) is None for part in self.parts)
        texts = (self.numbers[1] if self.is_numeric else self._every_cell) if has_texts else ()
        if UNCALCULATED in texts:
            return "it has formulas whose results were not saved. Recalculate the workbook in Excel, and save it"
        return "its type cannot be read" if UNREADABLE in texts else None

    def _mixes_shares(self) -> bool:
        """Whether it has both 45% and 0.45, as when only some cells are formatted."""
        bare = [self._digits(text) for text in self.sample if "%" not in text]
        numbers = [number for text in bare if (number := read_number(text, Marks("decimal", "decimal")))]
        return self.unit == "%" and bool(numbers) and max(map(abs, numbers)) <= 1

    def why_useless(self) -> str | None:
        """Why rules should not rest on this column, if they should not."""
        if self.sample and not self.is_yes_no and _named_as_identifier(self.words):
            return _ID_HEADING
        if not self.is_numeric and not self._looks_like_dates and self.items:
            return None
        if why := self.why_unreadable():
            return why
        if not self.sample:
            return "it is empty"
        if self.is_numeric and not self.is_yes_no:
            numbers, non_numbers = self.numbers
            if len(non_numbers) > MOST_NON_NUMBERS:
                return f"it mixes numbers with texts, such as {listed(map(quote, list(non_numbers)[:3]))}"
            if self._mixes_shares():
                return "it mixes percentages with plain numbers up to 1, which could be shares or percentages"
            is_measured = self.unit and len(np.unique(numbers)) > 1
            return None if is_measured else _why_numbers_are_useless(numbers, self.words)
        cells, distinct = self.sample.total(), len(self.sample)
        if self._looks_like_dates:
            return self._date_fault and f"it holds dates or times, and {self._date_fault}"
        if distinct > 10 and sum(map(len, self.sample)) > 50 * distinct:
            return "it holds free text"
        if (distinct == cells > 4 or distinct > max(10, cells / 2)) and not self.is_yes_no:
            return _ID_TEXTS
        self.check_spellings()
        return f"it has {self.only_one_value()}" if len(self.values) == 1 and not self.is_tick_box else None


def _is_sign(unit: str) -> bool:
    return unit.endswith(("%", *CURRENCIES))


def _named_as_identifier(words: list[str]) -> bool:
    numbered = len(words) > 1 and words[-1] in _NUMBER_WORDS and words[-2] in _SUBJECTS
    return numbered or words[0] in _ID_WORDS or words[-1] in _ID_WORDS or words == ["unnamed", "0"]


def _why_numbers_are_useless(numbers: Floats, words: Sequence[str]) -> str | None:
    """Being all distinct is not enough: so are incomes and precise measurements."""
    distinct = np.unique(numbers)
    if len(distinct) < 2:
        return "it has only one value"
    if len(distinct) < 0.9 * len(numbers) or (distinct != np.round(distinct)).any():
        return None
    count, numbered = len(distinct), words[-1] in _NUMBER_WORDS
    if not numbered and any(map(_MEASURE.fullmatch, words)):
        return None
    if count == len(numbers) and _are_running(numbers, numbered=numbered):
        return _RUNNING_NUMBERS
    if count >= 10 and (numbered or (distinct[0] >= 1e8 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}"))):
        return _ID_NUMBERS
    return None


def _are_running(numbers: Floats, *, numbered: bool) -> bool:
    """Whether distinct whole numbers count the rows. In a small table, lying close together is not proof enough."""
    count, least = len(numbers), float(numbers.min())
    span, in_order = float(numbers.max()) - least + 1, bool((numbers[1:] > numbers[:-1]).all())
    if in_order and span == count:
        return count >= 5
    starts_a_count = least >= 1000 or (least >= 0 and least % 100 <= 3)  # From 1, 101 or 5832, but not from 35.
    is_dense = count >= 20 and span <= (2 if in_order else 1.5) * count
    return is_dense and (numbered or starts_a_count or count > _MOST_SCATTERED)


def count_texts(parts: Iterable[Column]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for coded in map(as_coded, parts):
        for cell, count in zip(coded.distinct, np.bincount(coded.codes).tolist(), strict=False):
            if count:
                counts[cell_text(cell)] += count
    return counts


def _drop_unknown(counts: Counter[str]) -> Counter[str]:
    """Without the unknown cells. Among other abbreviations, such as EU and AS, `NA` is one too."""
    known = Counter({text: count for text, count in counts.items() if is_known(text)})
    are_codes = all(re.fullmatch("[A-Z]{2,5}", text) and fold(text) not in YES | NO for text in known)
    if "NA" in counts and are_codes and any(len(text) == 2 or text in _WORLD_REGIONS for text in known):
        known["NA"] = counts["NA"]
    return known
