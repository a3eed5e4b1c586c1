"""Declarations drafted from a table, for an expert or a learner to write rules over."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hes.cases.cells import MOST_LISTED, CaseFault, CaseFaults, Cells
from hes.cases.columns import marks_in
from hes.cases.extra_rows import skip_extra_rows
from hes.cases.headings import copies_column, find_column
from hes.cases.numerals import looks_like_number, round_number
from hes.cases.roles import Roles
from hes.cases.special_codes import find_special_codes
from hes.cases.spelling import Spellings, natural_key, normalise, quote, trim
from hes.cases.survey import MOST_NON_NUMBERS, ColumnProfile
from hes.cases.tables import CaseSource, open_table
from hes.counting import listed
from hes.errors import CaseError
from hes.language.conditions import Constant
from hes.language.faults import MAX_INPUTS
from hes.language.lexer import is_plain, print_number, tidy_name
from hes.language.source import fold
from hes.language.tree import Input, Output, RuleBase, Term, Title, Value, Variable

Codes = tuple[tuple[str, Value], ...]
InputKind = Literal["number", "whole number", "yes/no", "category", "list", "date"]

MOST_VALUES = 50  # A category lists its commonest values; the rest fall under `...`.
_MOST_TO_CHOOSE_FROM, _LEAST_CASES = 2000, 3  # Of the values that a learner chooses from, and of each in a long list.
_EXPECTED_TWOS = 4  # If a count would have shown so many values above 1, a column of 0 and 1 is none.
_MOST_ONES = 0.25  # In a smaller table, more ones than this share speak for a fact.
_MANY_FLAGS = 5
_LONGEST_LABEL = 60
_MOST_CLASSES = 100
_MOST_NUMBERED_CLASSES = 30
_SEEN_ENOUGH = 5  # With a value rarer than this, the table may well have missed another.
_TERM_QUANTILES = (0.15, 0.5, 0.85)  # Where low, medium and high reach their full degree.
_ESTIMATE_QUANTILES = (0.05, 0.5, 0.95)  # No estimate lies beyond its output's terms.


@dataclass(frozen=True)
class DraftBase:
    base: RuleBase  # A title, the inputs and the output.
    left_out: Mapping[str, str]  # For each heading with no declaration, why: "it holds running numbers".
    notes: tuple[str, ...] = ()  # Choices that the user should know of, as sentences.


class _Style(NamedTuple):
    terms: bool
    every_value: bool
    allow_number: bool = False


def draft_base(
    source: Any,
    target: str,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    protected: Collection[str] = (),
    ignore: Collection[str] = (),
    terms: bool = True,
    every_value: bool = False,
    allow_number: bool = False,
    skip_bad: bool = False,
    **columns: str | None,
) -> DraftBase:
    """`source` is anything that `read_cases` takes. To read standard input again, pass both its `open_table`.

    With `skip_bad`, short and long rows are passed over in silence, and left for `read_cases` to report.
    With `every_value`, a category lists all that recur, for a learner to choose from.
    With `allow_number`, a target that holds a quantity becomes a numeric output.
    `columns` may name the `group`, the `weight` and the `time`.
    """
    roles = Roles(**columns)
    table = skip_extra_rows(open_table(source, sheet=sheet, encoding=encoding))
    try:
        batches = list(table.batches([target, *roles.headings, *ignore]))
        headings = batches[0].headings
        outcome = find_column(headings, target, "to take as the target")
        excluded = {find_column(headings, name, "to ignore"): "it was to be ignored" for name in ignore}
        if (copies := copies_column(headings)) is not None:
            excluded[copies] = "it says which images belong together, and those stay in one fold"
        excluded |= {at: f"it holds the {role}s" for role, at in roles.locate(headings).items()}
        guarded = {trim(headings[find_column(headings, name, "to protect")]) for name in protected}
        if trim(headings[outcome]) in guarded:
            raise CaseError(f"the column {quote(trim(headings[outcome]))} is the target, so it cannot be protected.")
        draft = _draft(
            table,
            profile_columns(batches, skip_bad),
            outcome,
            excluded,
            guarded,
            _Style(terms, every_value, allow_number),
        )
        return replace(draft, notes=(*(note for cells in batches for note in cells.notes), *draft.notes))
    except CaseError as error:
        raise table.fault(error) from error


def _whole_rows(batches: Sequence[Cells], skip_bad: bool) -> list[Cells]:
    broken = [CaseFault(int(cells.rows[at]), None, why) for cells in batches for at, why in cells.broken.items()]
    if broken and not skip_bad:
        raise CaseError(CaseFaults(tuple(broken[:MOST_LISTED]), len(broken), len(broken)).describe())
    whole = [cells.without(list(cells.broken)) if cells.broken else cells for cells in batches]
    if not any(map(len, whole)):
        raise CaseError("there are no cases below the headings.")
    return whole


def profile_columns(batches: Sequence[Cells], skip_bad: bool) -> list[ColumnProfile]:
    batches = _whole_rows(batches, skip_bad)
    first = batches[0]
    marks = marks_in(first, range(len(first.headings)))
    return [
        ColumnProfile(trim(heading), [cells.columns[at] for cells in batches], marks[at])
        for at, heading in enumerate(first.headings)
    ]


def _draft(
    table: CaseSource,
    profiles: Sequence[ColumnProfile],
    outcome: int,
    excluded: Mapping[int, str],
    protected: Collection[str],
    style: _Style,
) -> DraftBase:
    output = draft_output(profiles[outcome], as_number=style.allow_number and holds_quantity(profiles[outcome]))
    left_out: dict[str, str] = {}
    kept, uses = [profiles[outcome]], Counter(profile.heading for profile in profiles)
    for position, profile in enumerate(profiles):
        if position == outcome:
            continue
        if not profile.heading:
            left_out[f"column {position + 1}"] = "it has no heading"
        elif uses[profile.heading] > 1:
            left_out[profile.heading] = "several columns have this heading"
        elif why := excluded.get(position) or profile.why_useless():
            left_out[profile.heading] = why
        else:
            kept.append(profile)
    if len(kept) > MAX_INPUTS + 1:
        raise CaseError(f"there are {len(kept) - 1:,} columns to use, past the limit of {MAX_INPUTS:,} inputs.")
    if len(kept) == 1:
        reasons = listed(f"{quote(heading)} ({why})" for heading, why in left_out.items())
        raise CaseError(f"no column can serve as an input{f': {reasons}' if reasons else ' beside the target'}.")
    (name, column), *names = _names([profile.heading for profile in kept], [profile.heading for profile in profiles])
    output = replace(output, name=name, column=column, label=draft_label(column))
    counts = _find_counts(kept[1:])
    inputs = [
        replace(
            _input(profile, style, profile in counts),
            name=own,
            column=heading,
            label=draft_label(heading),
            protected=profile.heading in protected,
        )
        for profile, (own, heading) in zip(kept[1:], names, strict=True)
    ]
    title = f"{profiles[outcome].heading} from {Path(table.name).name}" if table.is_file else profiles[outcome].heading
    notes = tuple(note for pair in zip((output, *inputs), kept, strict=True) for note in _notes(*pair))
    doubtful = (
        each.name for each, own in zip(inputs, kept[1:], strict=True) if own in counts and not own.is_named_count
    )
    if named := listed(doubtful):
        notes += (f"Only 0 and 1 occur in {named}, but a count may reach 2. Make it yes/no where it cannot.",)
    return DraftBase(RuleBase((Title(" ".join(title.split())), *inputs, output)), left_out, notes)


def draft_label(heading: str | None) -> str | None:
    """A name drops the signs of "Loan / value" or "Age (years)", so explanations use the heading itself."""
    words = " ".join((heading or "").split()).rstrip("?:* ")
    if len(words) > _LONGEST_LABEL or not words.isprintable() or not re.search(r"[^\w .]", words):
        return None
    return words[0].lower() + words[1:] if words[1:2].islower() else words


def _names(headings: Sequence[str], every_heading: Sequence[str]) -> list[tuple[str, str | None]]:
    """For each heading a name, and its `COLUMN` unless the name alone finds it."""
    alike = Counter(map(normalise, every_heading))
    own = {fold(heading): heading for heading in reversed(headings) if is_plain(heading)}
    taken = set(own)
    names = []
    for heading in headings:
        name = heading
        if own.get(fold(heading)) != heading and fold(name := tidy_name(heading)) in taken:
            name = tidy_name(heading, taken)
        taken.add(fold(name))
        found = normalise(name) == normalise(heading) and alike[normalise(heading)] == 1
        names.append((name, None if found else heading))
    return names


def _find_counts(profiles: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """The columns of 0 and 1 that may be counts, of which a 2 has not yet been seen. A fact would refuse that."""
    named, doubtful = [], {}
    for profile in profiles:
        if profile.ones and profile.is_named_count:
            named.append(profile)
        elif profile.ones and not profile.is_named_flag:
            share = profile.ones / profile.texts.total()
            if share < _MOST_ONES and (twos := profile.ones * share / 2) < _EXPECTED_TWOS:  # As Poisson has it.
                doubtful[profile] = twos
    # Were all of many such columns counts, some column would have shown it.
    if (
        len(doubtful) >= _MANY_FLAGS
        and sum(doubtful.values()) >= _EXPECTED_TWOS
        and not any(map(_is_small_count, profiles))
    ):
        return named
    return [*named, *doubtful]


def _is_small_count(profile: ColumnProfile) -> bool:
    cells = profile.sample
    return {"1", "2"} <= cells.keys() and cells["0"] > cells.total() / 2 and all(map(str.isdigit, cells))


def draft_input(profile: ColumnProfile, kind: InputKind | None = None) -> Input:
    """One column's declaration, without a name. With a `kind`, some cells may not fit it."""
    style = _Style(terms=True, every_value=False)
    match kind:
        case None:
            return _input(profile, style, bool(_find_counts([profile])))
        case "number" | "whole number":
            return _number(profile, style, is_whole=kind == "whole number")
        case "yes/no":
            return _fact(profile)
        case "date":
            return _date(profile)
        case "list":
            return _list(profile, profile.count_items()[0])
    return _category(profile, style)


def draft_output(profile: ColumnProfile, *, as_number: bool = False) -> Output:
    """The same for an outcome. A number gets constant terms, between which its rules average."""
    if not as_number:
        classes, codes = _classes(profile)
        return Output("", values=classes, codes=codes)
    if not profile.is_numeric or len(profile.sample) < 2:
        raise CaseError(f"the column {quote(profile.heading)} does not hold numbers that vary.")
    drafted, numbers = _number(profile, _Style(terms=False, every_value=False)), profile.numbers[0]
    numbers = numbers[~np.isin(numbers, list(Spellings(drafted).coded_numbers))]
    shapes = draft_terms(numbers, shares=_ESTIMATE_QUANTILES)
    points = sorted({point for term in shapes for point in term.points})
    terms = (Term(term.name, "formula", (), formula=Constant(at)) for term, at in zip(shapes, points, strict=True))
    return Output("", "number", unit=drafted.unit, terms=tuple(terms), codes=drafted.codes)


def holds_quantity(profile: ColumnProfile) -> bool:
    """Whether it has too many different numbers for them to be classes."""
    if not profile.is_numeric:
        return False
    seen = _count_classes(profile)
    return _are_scattered(seen) or len(seen) > (_MOST_NUMBERED_CLASSES if all(map(str.isdigit, seen)) else 10)


def _count_classes(profile: ColumnProfile) -> Counter[str]:
    return profile.sample if len(profile.sample) > 10 * _MOST_CLASSES else profile.values


def _are_scattered(seen: Counter[str]) -> bool:
    return len(seen) > max(10, seen.total() / 2)


def _input(profile: ColumnProfile, style: _Style, is_count: bool) -> Input:
    if profile.is_yes_no and not is_count:
        return _fact(profile)
    if profile.is_numeric:
        return _number(profile, style, is_whole=is_count or None)
    if profile.is_date:
        return _date(profile)
    return _list(profile, profile.items) if profile.items else _category(profile, style)


def _fact(profile: ColumnProfile) -> Input:
    return Input("", "fact", blank=0.0 if profile.is_tick_box else None, codes=_as_unknown(profile.errors))


def _number(profile: ColumnProfile, style: _Style, *, is_whole: bool | None = None) -> Input:
    numbers, non_numbers = profile.numbers
    special = find_special_codes(numbers, is_count=profile.is_named_count)
    strays = non_numbers if profile.is_numeric and len(non_numbers) <= MOST_NON_NUMBERS else ()
    codes = _as_unknown([*{fold(text): text for text in strays}.values(), *map(print_number, special)])
    numbers = numbers[~np.isin(numbers, special)]
    is_whole = profile.counts(numbers) if is_whole is None else is_whole
    terms = draft_terms(numbers, is_whole=is_whole) if style.terms else ()
    return Input("", "number", unit=profile.unit, terms=terms, codes=codes, is_whole=is_whole)


def _date(profile: ColumnProfile) -> Input:
    return Input("", "number", codes=_as_unknown(profile.errors), is_whole=True, is_date=True)


def _list(profile: ColumnProfile, items: Counter[str]) -> Input:
    values = tuple(sorted((_without_spaces(text) for text, _ in items.most_common(MOST_VALUES)), key=natural_key))
    is_open = len(items) > len(values) or min(items.values(), default=0) < _SEEN_ENOUGH
    return Input("", "list", values, allows_others=is_open, codes=_as_unknown(profile.errors))


def _category(profile: ColumnProfile, style: _Style) -> Input:
    counts = profile.values
    commonest = counts.most_common(_MOST_TO_CHOOSE_FROM if style.every_value else MOST_VALUES)
    recurring = [text for text, count in commonest if count >= _LEAST_CASES or len(counts) <= MOST_VALUES]
    chosen = {*recurring, *(text for text, _ in commonest[:_SEEN_ENOUGH]), *profile.genotypes}
    while True:
        values, codes = _name_values(profile, chosen, _without_spaces)
        is_open = len(counts) > len(values) or min(counts.values()) < _SEEN_ENOUGH
        variable = Input("", "category", values, allows_others=is_open, codes=codes)
        # A rare text that looks like a listed one cannot pass as some other value, so it is listed too.
        spellings = Spellings(variable)
        if not (refused := {text for text in counts.keys() - chosen if not spellings.accepts(text)}):
            return variable
        chosen |= refused


def _as_unknown(texts: Iterable[str]) -> Codes:
    return tuple((text, None) for text in texts)


def _name_values(
    profile: ColumnProfile, texts: Collection[str], spell: Callable[[str], str] = str
) -> tuple[tuple[str, ...], Codes]:
    """The values and codes for these texts. Capitals do not count in a name, so `Aa` becomes `Aa_mixed`."""
    names = {text: spell(text) for text in texts if text not in profile.genotypes}
    for text in sorted(profile.genotypes):
        stem = f"{text}_{'upper' if text.isupper() else 'lower' if text.islower() else 'mixed'}"
        taken = set(map(fold, names.values()))
        names[text] = next(name for name in chain([stem], (f"{stem}_{n}" for n in count(2))) if fold(name) not in taken)
    codes = tuple((text, names[text]) for text in sorted(profile.genotypes))
    return tuple(sorted(names.values(), key=lambda name: (natural_key(name), name))), (
        *codes,
        *_as_unknown(profile.errors),
    )


def _classes(profile: ColumnProfile) -> tuple[tuple[str, ...], Codes]:
    """Spelled as in the table, since the answers will stand beside it."""
    heading = quote(profile.heading)
    if why := profile.why_unreadable():
        raise CaseError(f"the column {heading} cannot be the target: {why}.")
    if not (seen := _count_classes(profile)):
        raise CaseError(f"the column {heading} is empty, so there is no outcome to learn.")
    if len(seen) == 1:
        raise CaseError(
            f"the column {heading} has {profile.only_one_value()}: {quote(*seen)}. A target needs two or more."
        )
    if holds_quantity(profile):
        raise CaseError(
            f"the column {heading} holds a quantity, with {len(seen):,} or more different numbers, but a target "
            "must hold classes. Add a column that sorts the numbers into a few, such as low and high."
        )
    if _are_scattered(seen) or len(seen) > _MOST_CLASSES:
        raise CaseError(
            f"the column {heading} has {len(seen):,} or more different values in {seen.total():,} cases. "
            f"A target needs classes that recur, and at most {_MOST_CLASSES}."
        )
    profile.check_spellings()
    return _name_values(profile, seen)


def _without_spaces(text: str) -> str:
    """`chest pain` as `chest_pain`, which needs no quotes and reads the same cells."""
    joined = "_".join(text.split())
    return joined if is_plain(joined) else text


def _notes(variable: Variable, profile: ColumnProfile) -> Iterator[str]:
    name = variable.name
    if variable.is_date:
        yield f"{name} is a date. Rules can use the time from it to another, as in DERIVED wait: number = days(a, b)."
    if variable.kind == "list":
        if profile.has_blanks:
            yield f"{name} is a list, and an empty cell is read as unknown. If it means none, add BLANK none."
        return
    if variable.blank is not None:
        yield f"{name} is only ever yes or empty, so empty is read as no. If not, remove its BLANK line."
    is_code = [variable.kind == "number" and looks_like_number(code) for code, _ in variable.codes]
    if special := listed((code for code, _ in compress(variable.codes, is_code)), "or"):
        yield (
            f"In {name}, {special} lies far from the other numbers, so it is read as a code for unknown. "
            "If it is a real value, remove it from the CODES line."
        )
    texts = (code for (code, value), skip in zip(variable.codes, is_code, strict=True) if value is None and not skip)
    if unknown := listed(map(quote, texts), "or"):
        yield (
            f"{name} is a number, so {unknown} is read as unknown."
            if variable.kind == "number"
            else f"In {name}, {unknown} is read as unknown."
        )
    if len(variable.values) <= MOST_VALUES < len(profile.values if variable.values else ()) and isinstance(
        variable, Input
    ):
        yield f"{name} has {len(profile.values):,} values. The commonest are listed, and the rest count as others."
    if apart := [(code, value) for code, value in variable.codes if isinstance(value, str)]:
        yield f"In {name}, capitals tell values apart: {listed(f'{quote(code)} is {value}' for code, value in apart)}."
    if "NA" in variable.values:
        yield f'{name} has "NA" as one of its values. If it means unknown, remove it from the list.'
    elif variable.values and profile.unknown_words:
        words = listed(map(quote, profile.unknown_words), "or")
        yield f"In {name}, {words} is read as unknown. If it is a value, add it to the list or respell it in the table."


def draft_terms(
    values: ArrayLike, *, is_whole: bool = False, shares: Sequence[float] = _TERM_QUANTILES
) -> tuple[Term, ...]:
    """Low, medium and high, whose degrees add up to 1. Two distinct values get two terms, and one gets none."""
    numbers = np.asarray(values, dtype=np.float64)
    numbers = numbers[np.abs(numbers) < 1e300]
    distinct = np.unique(numbers)
    if len(distinct) < 2:
        return ()
    # Where most cases share one value, such as zero, the distinct values show the spread better.
    for sample, quantiles in ((numbers, shares), (distinct, shares), (distinct, (0, 0.5, 1))):
        points = np.quantile(sample, quantiles, method="nearest").tolist()
        if (gap := min(points[1] - points[0], points[2] - points[1])) > 0:
            low, medium, high = (round_number(point, min(points[2] - points[0], 4 * gap) * 1.5) for point in points)
            if is_whole:
                low, medium, high = (float(round(point)) for point in (low, medium, high))
            return (
                Term("low", "falling", (low, medium)),
                Term("medium", "triangle", (low, medium, high)),
                Term("high", "rising", (medium, high)),
            )
    least, most = distinct[[0, -1]].tolist()
    ends = round_number(least, most - least), round_number(most, most - least)
    return Term("low", "falling", ends), Term("high", "rising", ends)
