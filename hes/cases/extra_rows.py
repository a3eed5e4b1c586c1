"""Rows of a sheet that are no cases: units under the headings, the headings again, and totals.

One that proves what it is, as a total does by its sums, is passed over. One that only looks so is a bad row.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.cases.cells import Cells, Coded, Column, as_list, pick
from hes.cases.columns import convert, marks_in
from hes.cases.headings import match_headings
from hes.cases.numerals import looks_like_number, split_limit, split_unit
from hes.cases.spelling import ERROR, UNKNOWN, Spellings, cell_text, loosely, quoted
from hes.cases.tables import CaseSource
from hes.counting import listed
from hes.errors import CaseError
from hes.language.source import fold
from hes.language.tree import Input, RuleBase, Variable

_HEAD, _TAIL, _LABEL_COLUMNS = 50, 8, 2
_TOTAL = r"(?:sub|grand )?-?totals?|totale|totaal|sums?|summe|gesamt(?:summe|ergebnis)?|somme|suma"
_TOTAL_STEMS = ["total", "totaal", "summe", "gesamt"]
_STATISTIC = r"mean|average|avg|mittelwert|moyenne|median|min(?:imum)?|max(?:imum)?|count|n|sd|std|stdev|all|overall"
_LABEL = re.compile(rf"(?:.* )?(?:{_TOTAL})(?:[ :(].*)?|(?:{_STATISTIC})[.:]?", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,8}[%°$€£].{0,8}|[^\W\d]{0,5}\d?/\w{1,6}|1/\w+|[kmµμndc]?(?:g|m|l|s|mol|pa|v|w|hz|j|bar)|mm ?hg"
    r"|(?:year|yr|month|week|day|hour|minute|second|degree|unit|lb)s?|min|sec|h|bpm|rpm|ppm|psi|usd|eur|gbp|percent",
    re.IGNORECASE,
)


def only_cases(table: CaseSource) -> CaseSource:
    """The table without such rows, where there are no declarations to go by."""
    if table.is_sifted:
        return table

    def batches(names: Collection[str]) -> Iterator[Cells]:
        return (without_extra_rows(cells, is_first=not at) for at, cells in enumerate(table.batches(names)))

    return replace(table, batches=batches, is_sifted=True)


def without_extra_rows(cells: Cells, base: RuleBase | None = None, *, is_first: bool) -> Cells:
    """A word that `base` declares, such as a value `total`, marks no row."""
    if not len(cells) or not cells.headings:
        return cells
    variables: list[Variable] = [*base.inputs.values(), *base.outputs.values()] if base else []
    declared = {loosely(word) for each in variables for word in (*each.members, *dict(each.codes))}
    marked = _marked_rows(cells)
    again = [at for at in marked if list(map(loosely, _row(cells, at))) == list(map(loosely, cells.headings))]
    cells = _passed_over(cells, again, "the headings again")
    if is_first:
        cells = _without_units(cells, variables, declared)
    return _without_totals(cells, _marked_rows(cells) if cells.notes else marked, declared, is_first)


def _passed_over(cells: Cells, positions: Sequence[int], what: str) -> Cells:
    if not positions:
        return cells
    rows = listed(str(cells.rows[at]) for at in positions)
    note = (
        f"Rows {rows} hold {what}, so they are no cases."
        if positions[1:]
        else f"Row {rows} holds {what}, so it is no case."
    )
    return replace(cells.without(positions), notes=(*cells.notes, note))


def _row(cells: Cells, at: int) -> list[str]:
    return [cell_text(as_list(pick(column, np.array([at])))[0]) for column in cells.columns]


def _is_number(text: str) -> bool:
    return looks_like_number(split_unit(split_limit(text)[1])[0])


def _is_word(text: str) -> bool:
    return bool(text) and fold(text) not in UNKNOWN and not ERROR.fullmatch(text) and not _is_number(text)


def _marked_rows(cells: Cells) -> list[int]:
    """Those that start like a total or like the headings. A quick search, which finds too many."""
    found: set[int] = set()
    for heading, column in zip(cells.headings[:_LABEL_COLUMNS], cells.columns, strict=False):
        found.update(_search(column, heading))
    return sorted(found)


def _search(column: Column, heading: str) -> list[int]:
    if not isinstance(column, Sequence | np.ndarray | Coded):
        if column.dtype.to_python() is not str:
            return []
        texts = column.cast(str)
        hits = texts.str.contains_any(_TOTAL_STEMS, ascii_case_insensitive=True) | (texts == heading)
        return hits.arg_true().to_list()
    pattern = re.compile("|".join(_TOTAL_STEMS), re.IGNORECASE)
    return [
        at for at, cell in enumerate(as_list(column)) if type(cell) is str and (cell == heading or pattern.search(cell))
    ]


def _without_units(cells: Cells, variables: Sequence[Variable], declared: Collection[str]) -> Cells:
    """A second row of headings has no number, but words above columns of numbers."""
    if len(cells) < 2 or any(map(_is_number, first := _row(cells, 0))):
        return cells
    filled = {at: text for at, text in enumerate(first) if text.strip("-–") and fold(text) not in UNKNOWN}
    if not filled and "-" not in declared and sum(text.startswith(("-", "–")) for text in first) > 1:
        return _passed_over(cells, [0], "only dashes")
    above_numbers = []
    for at, text in filled.items():
        below = list(filter(None, map(cell_text, as_list(cells.columns[at], _HEAD)[1:])))
        if loosely(text) in declared or ERROR.fullmatch(text) or text in below:
            return cells
        if sum(map(_is_number, below)) > sum(map(_is_word, below)):
            above_numbers.append(text)
    units = [text for text in filled.values() if _UNIT.fullmatch(text) or text in {each.unit for each in variables}]
    if not set(units) & set(above_numbers) or 2 * len(units) <= len(filled):
        shown = listed(map(quoted, above_numbers[:3]))
        why = f"this looks like a second row of headings, with {shown} above numbers. Remove it."
        return replace(cells, broken={0: why, **cells.broken}) if len(set(above_numbers)) > 1 else cells
    positions = match_headings(cells.headings, variables)
    for variable in variables:
        text = filled.get(positions.get(variable.name, -1), variable.unit)
        if variable.unit and _bare(text) != _bare(variable.unit):
            raise CaseError(
                f"row {cells.rows[0]} gives {variable.name} the unit {quoted(text)}, but the rules declare "
                f"{quoted(variable.unit)}. If these are the same, remove the row. If not, convert the numbers."
            )
    return _without_units(_passed_over(cells, [0], "units"), variables, declared)


def _bare(unit: str) -> str:
    return fold(unit).strip("()[] ").replace(" ", "").removesuffix("s")


def _without_totals(cells: Cells, marked: Sequence[int], declared: Collection[str], is_whole: bool) -> Cells:
    @cache
    def numbers(position: int) -> Floats:
        column = cells.columns[position]
        unit = next(filter(None, (split_unit(cell_text(cell))[1] for cell in as_list(column, _HEAD))), "")
        return convert(column, Spellings(Input("", unit=unit)), marks_in(cells, [position])[position]).lows

    def label_of(at: int) -> tuple[int, str] | None:
        """The column and the text of a row's label, if that is all that it has but numbers."""
        row = _row(cells, at)
        words = [(column, text) for column, text in enumerate(row) if _is_word(text) and text.strip("-–")]
        if len({text for _, text in words}) != 1 or any(row[: words[0][0]]) or not any(map(_is_number, row)):
            return None
        return words[0] if _LABEL.fullmatch(words[0][1]) and loosely(words[0][1]) not in declared else None

    end = len(cells)
    while end > max(len(cells) - _TAIL, 2) and label_of(end - 1):
        end -= 1
    closing = list(range(end, len(cells)))
    is_case = np.arange(len(cells)) < end
    inner = _subtotals(cells, (at for at in marked if at < end and label_of(at)), is_case, numbers)
    is_case[inner] = False
    every = np.flatnonzero(is_case)
    if (
        closing
        and (label := label_of(end))
        and label[1] in map(cell_text, as_list(pick(cells.columns[label[0]], every)))
    ):
        return _passed_over(cells, inner, "totals")  # Cases have that label too, as in poor, average and good.
    groups = [every, every[every > inner[-1]]] if inner else [every]
    if any(_sums_up(cells, at, rows, numbers) > (0 if inner else 1) for at in closing for rows in groups):
        return _passed_over(cells, inner + closing, "totals")
    if is_whole and not closing and _is_bare_total(cells, every[:-1], numbers):
        return _passed_over(cells, [*inner, end - 1], "totals")
    doubts = {}
    for at in closing:
        column, text = label_of(at) or (0, "")
        above = [each for each in map(cell_text, as_list(cells.columns[column], min(end, _HEAD))) if each]
        if all(map(_is_number, above)) or len(set(above)) == len(above) > 5:  # Among categories, it may be one more.
            doubts[at] = f"{quoted(text)} looks like a row of totals, but its sums are not those of the rows above."
    return _passed_over(replace(cells, broken={**cells.broken, **doubts}), inner, "totals")


def _subtotals(cells: Cells, labelled: Iterator[int], is_case: Flags, numbers: Callable[[int], Floats]) -> list[int]:
    """All of these rows or none, since among many cases that are labelled `total`, some add up by chance."""
    found: list[int] = []
    is_case, most = is_case.copy(), 0
    for at in labelled:
        above = np.flatnonzero(is_case[:at])
        group = above[above > found[-1]] if found else above
        if not (count := _sums_up(cells, at, group, numbers) or _sums_up(cells, at, above, numbers)):
            return []
        found.append(at)
        is_case[at], most = False, max(most, count)
    return found if most > 1 else []


def _sums_up(cells: Cells, at: int, rows: Ints, numbers: Callable[[int], Floats]) -> int:
    """If at least half of a row's numbers are sums or means of these rows, the most that went into one. Else 0."""
    filled = [(position, text) for position, text in enumerate(_row(cells, at)) if _is_number(text)]
    counts = []
    for position, text in filled:
        own, parts = numbers(position)[at], numbers(position)[rows]
        parts = parts[np.isfinite(parts)]
        decimals = re.search(r"[.,](\d+)", text)
        slack = 0.51 * 10.0 ** -(len(decimals[1]) if decimals else 0) + 1e-12 * abs(own)  # It is shown rounded.
        is_mean = len(parts) and (decimals or own > 10) and abs(parts.mean() - own) <= slack
        if is_mean or (len(parts) and abs(parts.sum() - own) <= slack):
            counts.append(max(int(np.count_nonzero(parts)), 1))
    return max(counts) if counts and 2 * len(counts) >= len(filled) else 0


def _is_bare_total(cells: Cells, rows: Ints, numbers: Callable[[int], Floats]) -> bool:
    """Whether the last row has no label, but nothing else than the exact sums of the columns above it."""
    row = _row(cells, len(cells) - 1)
    filled = [position for position, text in enumerate(row) if text]
    if len(rows) < 3 or not filled or len(row) == 1 or not all(_is_number(row[position]) for position in filled):
        return False
    if not all(np.isclose(np.nansum(numbers(at)[rows]), numbers(at)[-1], rtol=1e-9, atol=0) for at in filled):
        return False
    return any(np.count_nonzero(numbers(at)[rows] > 0) >= 3 for at in filled)
