"""Which row holds the headings, and which heading belongs to which declaration."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from hes.cases.spelling import normalise, quote, trim
from hes.counting import listed
from hes.errors import CaseError, did_you_mean
from hes.language.tree import Variable

HEADER_WITHIN = 100  # The headings are looked for in this many rows.


def names_of(variables: Iterable[Variable]) -> list[str]:
    """The headings under which these may appear."""
    return [name for variable in variables for name in (variable.column, variable.name) if name is not None]


class Header(NamedTuple):
    row: int  # Counted from 0.
    matches: int  # How many of the wanted names it holds.
    width: int  # How many of its cells are filled.


def find_header(rows: Sequence[Sequence[str]], names: Collection[str]) -> Header:
    """The first row that holds the most of the names. A title is narrower than its table."""
    wanted = {normalise(name) for name in names} - {""}
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    best, best_merit = Header(0, 0, 0), (0, False, False)
    for position, cells in enumerate(filled):
        matches, is_wide = len(wanted.intersection(map(normalise, cells))), 2 * len(cells) > widest
        if (merit := (matches, is_wide, bool(cells))) > best_merit:
            best, best_merit = Header(position, matches, len(cells)), merit
        if matches == len(wanted) and is_wide:
            break
    return best


def match_headings(headings: Sequence[str], variables: Collection[Variable]) -> dict[str, int]:
    """The position of each variable's column, where it has one. `COLUMN` comes before the name."""
    alike: dict[str, list[int]] = {}
    for position, heading in enumerate(headings):
        alike.setdefault(normalise(heading), []).append(position)
    spoken_for = {trim(each.name if each.column is None else each.column) for each in variables}
    found: dict[str, int] = {}
    for variable in variables:
        own = trim(variable.name if variable.column is None else variable.column)
        for name in names_of([variable]):
            candidates = alike.get(normalise(name), [])
            exact = [at for at in candidates if trim(headings[at]) == own]
            free = [at for at in candidates if trim(headings[at]) not in spoken_for]
            if positions := exact if exact and variable.column is not None else sorted(exact + free):
                if len(positions) > 1:
                    raise _repeat_error(headings, positions)
                found[variable.name] = positions[0]
                break
    return found


def find_column(headings: Sequence[str], name: str, purpose: str) -> int:
    """The position of a column that the user named."""
    found = match_headings(headings, [Variable(name, column=name)])
    if not found:
        advice = did_you_mean(name, headings) or f" {describe_headings(headings)}"
        raise CaseError(f"there is no column {quote(name)} {purpose}.{advice}")
    return found[name]


def copies_column(headings: Sequence[str]) -> int | None:
    """The position of the `group` column in a table from `hes features`, which ties an image to its copies.

    In any other table, a column of that name is as ordinary as a treatment group.
    """
    names = [trim(heading).lower() for heading in headings]
    is_of_images = "group" in names and "image" in names and any(re.fullmatch(r"f\d+", name) for name in names)
    return names.index("group") if is_of_images else None


def describe_headings(headings: Sequence[str]) -> str:
    return f"The headings are: {listed(map(quote, headings))}." if headings else "There are no headings."


def _repeat_error(headings: Sequence[str], positions: Sequence[int]) -> CaseError:
    columns = listed(str(position + 1) for position in positions)
    return CaseError(
        f"the heading {quote(trim(headings[positions[0]]))} is repeated, in columns {columns}. "
        "Rename or remove all but one."
    )
