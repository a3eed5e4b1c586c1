"""Names, values, numbers and strengths as people read them."""

import math
from collections.abc import Callable, Iterable, Sequence

from hes.arrays import Floats
from hes.cases.values import OTHER
from hes.counting import listed
from hes.engine.answers import TOLERANCE
from hes.explanation.structure import ChainNode, Finding, Plain
from hes.language.lexer import print_number
from hes.language.tree import Concept, Rule, RuleBase, Value, Variable
from hes.language.values import Day, Item, split_items

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MOST_DIGITS, _DIGITS_IF_CUT = 10, 5  # A number with more was not typed, but worked out.
_COUNTED_UNITS = ("points", "years", "months", "weeks", "days", "hours", "minutes", "seconds")
STRONG = 0.6  # Of a vote.


def word_name(declared: Variable | Concept | Rule) -> str:
    """Its label, or else its name with spaces for the underscores, which can still be typed back."""
    return declared.label or _spaced(declared.name)


def word_names(base: RuleBase, names: Iterable[str]) -> list[str]:
    """Of inputs, derived numbers, outputs and concepts."""
    return word_inputs(base.variables.get(name) or base.concepts[name] for name in names)


def word_inputs(inputs: Iterable[Variable | Concept | Finding]) -> list[str]:
    """A list is named once for all its values, since it is found out as a whole."""
    words = ((split_item(each) or [each.label or _spaced(each.name)])[0] for each in inputs)
    return list(dict.fromkeys(words))


def split_item(fact: Variable | Concept | Finding) -> tuple[str, str] | None:
    """For the fact that a value of a list stands for: the words for the list, and for that value."""
    if not isinstance(fact.name, Item):
        return None
    whole, _, value = (fact.label or "").partition(": ")
    return whole, value


def format_number(number: float) -> str:
    """A date as 1 March 2026, in English whatever the locale."""
    if not isinstance(number, Day):
        return print_number(number)
    year, month, day = map(int, number.isoformat().split("-"))
    return f"{day} {_MONTHS[month - 1]} {year}"


def word_value(variable: Variable, value: str) -> str:
    """The same for a category's value, a class or a term."""
    if variable.kind == "list" and len(items := split_items(value)) > 1:
        return listed((word_value(variable, each) for each in items), most=len(items))
    return next((label for each, label in variable.value_labels if each == value), None) or _spaced(value)


def _spaced(name: str) -> str:
    return name.replace("_", " ").strip() or name


def capitalise(text: str) -> str:
    """For the start of a sentence. A word such as pH or eGFR keeps its case."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() and text[0].isascii() else text


def tidy(number: float) -> float:
    """Rounded as `hes run` rounds scores, so that the order of a sum never shows."""
    return round(number, 12) + 0.0


def by_class(output: Variable, table: Floats) -> dict[str, float]:
    """One case's figures, from a table with a row for each class."""
    return dict(zip(output.values, map(tidy, table[:, 0].tolist()), strict=True))


def four_digits(number: float) -> float:
    """Or whole, if it has more."""
    return float(f"{number:.4g}") if abs(number) < 1000 else round(number)


def to_plain(variable: Variable, value: Value) -> Plain:
    """A value in the form in which a case would give it."""
    if value is None or isinstance(value, str):
        return value
    if variable.is_date:
        return print_number(variable.as_value(value))
    if variable.kind == "fact" and value in (0, 1):
        return "yes" if value else "no"
    return int(value) if value % 1 == 0 and abs(value) < 2**53 else float(value)


def format_value(variable: Variable, value: Value) -> str:
    if variable.is_date and isinstance(value, float | int):
        return format_number(Day(value))
    shown = to_plain(variable, value)
    if shown == OTHER:
        return "an unlisted value"
    if shown is None or isinstance(shown, str):
        return "unknown" if shown is None else word_value(variable, shown)
    if variable.kind == "fact":
        return f"yes to degree {print_number(shown)}"
    unit = variable.unit[:-1] if shown == 1 and variable.unit in _COUNTED_UNITS else variable.unit
    return f"{cut_short(print_number(shown))} {unit}".rstrip()


def cut_short(number: str) -> str:
    """A spreadsheet's 0.888111888111888 as 0.88811…. Rounding it could put it on the other side of a limit."""
    whole, _, decimals = number.partition(".")
    digits = len((whole + decimals).lstrip("-0"))
    if not decimals.isdecimal() or not whole.lstrip("-").isdecimal() or digits <= _MOST_DIGITS:
        return number
    kept = max(len(decimals) - digits + _DIGITS_IF_CUT, 2)
    return f"{whole}.{decimals[:kept]}…" if kept < len(decimals) else number


def _round_estimate(output: Variable, number: float, rounding: Callable[[float], int] = round) -> str:
    """To about a thousandth of the output's range, with more digits for a number that is small beside it."""
    span = output.extent[1] - output.extent[0] if output.extent else abs(number)
    if math.isfinite(number) and abs(number) <= span * 1e-12:
        return "0"
    if not 1e-12 < abs(number) < 1e15 or not 1e-100 < span < math.inf:
        return f"{number:.4g}"
    usual, own = (3 - math.floor(math.log10(size)) for size in (span, abs(number)))
    places = max(usual, min(own - 1, usual + 3), 0)
    return print_number(rounding(round(number * 10**places, 6)) / 10**places)


def format_estimate(output: Variable, number: float) -> str:
    return f"{_round_estimate(output, number)} {output.unit}".rstrip()


def word_outcome(output: Variable, value: Value, absent: str = "–") -> str:
    """A class or an estimate."""
    if value is None:
        return absent
    return word_value(output, value) if isinstance(value, str) else format_estimate(output, value)


def format_interval(output: Variable, low: float, high: float) -> str:
    """Rounded outward, so that it still holds whatever the exact interval does."""
    first, last = _round_estimate(output, low, math.floor), _round_estimate(output, high, math.ceil)
    return format_span(first if math.isfinite(low) else None, last if math.isfinite(high) else None, output.unit)


def format_span(first: str | None, last: str | None, unit: str) -> str:
    if first and last:
        return f"{first if first == last else f'{first} to {last}'} {unit}".rstrip()
    if first or last:
        return f"{first or last} {unit}".rstrip() + (" or more" if first else " or less")
    return "unknown"


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def degree_word(degree: float) -> str:
    if degree <= TOLERANCE:
        return "not at all"
    if degree >= 1 - TOLERANCE:
        return "fully"
    return "largely" if degree >= 0.7 else "partly" if degree >= 0.3 else "slightly"


def degree_strength(low: float, high: float) -> str:
    if high - low <= TOLERANCE or degree_word(low) == degree_word(high):
        return degree_word(low)
    return "not known" if low <= TOLERANCE else f"at least {degree_word(low)}"


def degree_reply(low: float, high: float) -> str:
    """To the question whether something holds."""
    strength = degree_strength(low, high)
    return {"fully": "yes", "not at all": "no"}.get(strength, strength)


def format_degree(low: float, high: float) -> str:
    """Two decimals, which never pass a degree between 0 and 1 off as either."""
    ends = [f"{min(max(end, 0.01), 0.99) if TOLERANCE < end < 1 - TOLERANCE else abs(end):.2f}" for end in (low, high)]
    return " to ".join(dict.fromkeys(ends))


def format_concept(concept: ChainNode) -> str:
    return f"{concept.label} ({_spaced(concept.note)})" if concept.note else concept.label


def vote_strength(size: float) -> str:
    size = round(size, 2)  # As it is shown, so that equal figures get the same word.
    return "strong" if size >= STRONG else "moderate" if size >= 0.3 else "weak" if size >= 0.1 else "very weak"


def decimals_for(figures: Sequence[float]) -> int:
    """Two decimals, or as many as it takes to tell these figures apart."""
    distinct = {round(figure, 8) for figure in figures}
    return next(places for places in range(2, 9) if len({round(each, places) for each in distinct}) == len(distinct))


def fixed(number: float, places: int = 2) -> str:
    return f"{round(number, places) + 0.0:.{places}f}"


def apportion(shares: Sequence[float], total: float, places: int) -> list[float]:
    """The shares rounded so that they add up to the rounded total: the largest remainders are rounded up."""
    scaled = [round(share * 10**places, 6) for share in shares]
    units = [math.floor(each) for each in scaled]
    missing = round(round(total, places) * 10**places) - sum(units)
    for position in sorted(range(len(units)), key=lambda at: units[at] - scaled[at])[: max(missing, 0)]:
        units[position] += 1
    return [each / 10**places for each in units]


def percent(share: float) -> str:
    """Never 0% or 100% for what is merely near."""
    if share in (0, 1) or 0.01 <= share <= 0.99:
        return f"{share:.0%}"
    return "under 1%" if share < 0.01 else "over 99%"
