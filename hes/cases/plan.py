"""How a table's headings meet a base's declarations. It is worked out once, as single cases come in their millions."""

from collections.abc import Sequence
from difflib import get_close_matches
from weakref import finalize

import numpy as np

from hes.arrays import Floats
from hes.cases.cells import Cells, as_list, as_numbers
from hes.cases.faults import MOST_LISTED
from hes.cases.headings import copies_column, describe_headings, match_headings, names_of
from hes.cases.lookalikes import ENCODING_ADVICE, garblings
from hes.cases.only_if import OnlyIfs
from hes.cases.precision import may_be_widened
from hes.cases.spelling import cell_text, loosely, quoted
from hes.cases.values import spellings_of
from hes.counting import listed
from hes.errors import CaseError
from hes.language.meaning import used_inputs
from hes.language.tree import RuleBase, Variable

_MOST_PLANS = 256
_plans: dict[int, dict[tuple[str, ...], "Plan"]] = {}  # By the base's identity, then by headings.


class Plan:
    """The converted table has a row for each input, then one for each output that has a column."""

    def __init__(self, base: RuleBase, headings: tuple[str, ...]) -> None:
        spellings = spellings_of(base)
        self.headings = headings
        self.only_ifs = OnlyIfs(base) if any(each.only_if for each in base.inputs.values()) else None
        self.positions = match_headings(headings, [each.variable for each in spellings.values()])
        self.inputs = tuple(base.inputs)
        self.outputs = tuple(name for name in base.outputs if name in self.positions)
        names = self.inputs + self.outputs
        self.height = len(names)
        self.rows = [row for row, name in enumerate(names) if name in self.positions]
        self.absent_rows = [row for row, name in enumerate(names) if name not in self.positions]
        self.columns = [(self.positions[names[row]], spellings[names[row]]) for row in self.rows]
        copies = copies_column(headings)
        self.group_position = None if copies in self.positions.values() else copies  # Unless the user names one.

        self._spare = sorted(set(headings) - {headings[position] for position in self.positions.values()})
        used = set(used_inputs(base)) if self.absent_rows else set()
        self._missing = [each for name, each in base.inputs.items() if name in used and name not in self.positions]
        self._misspelt = [each for each in self._missing if self._look_alike(each, 0.85)]
        self._garbled = _garbled_heading(self._spare, self._missing)
        self._declared_outputs = list(base.outputs.values())
        # A number that may be a code takes the long way, so its bounds here let none through.
        self._shortcuts: list[tuple[int, dict[str, float], float, float]] = [
            (at, each.common, each.low if each.takes_numbers and not each.coded_numbers else np.inf, each.high)
            for at, each in self.columns
        ]

    def check_columns(self, *, allow_missing: bool, records: bool, labels: bool) -> None:
        """Records may leave out any key, unless what they give instead looks like a slip."""
        if self._garbled:
            raise CaseError(self._garbled)
        unmatched = self.headings and not self.positions
        missing = self._misspelt if records and not unmatched else self._missing
        if missing and not allow_missing:
            raise CaseError(self._describe_missing(missing))
        if labels and not self.outputs:
            wanted = listed((quoted(each.column or each.name) for each in self._declared_outputs), "or")
            hints = "".join(self._hint(each) for each in self._declared_outputs)
            raise CaseError(f"there is no column {wanted} with the true outcome of each case.{hints}")

    def common_cells(self, cells: Cells) -> Floats | None:
        """The converted table, if it holds only plain numbers and declared spellings."""
        found: list[float] = []
        for position, common, low, high in self._shortcuts:
            column = cells.columns[position]
            if type(column) is not tuple and type(column) is not list:
                column = as_list(column) if (numbers := as_numbers(column)) is None else numbers.tolist()
            for cell in column:
                if (isinstance(cell, float) or type(cell) is int) and low <= cell <= high:
                    if type(cell) is not int and may_be_widened(cell):
                        return None
                    found.append(cell)
                elif (text := cell if type(cell) is str else cell_text(cell)) in common:
                    found.append(common[text])
                else:
                    return None
        values = np.array(found, dtype=np.float64).reshape(len(self.rows), len(cells))
        if not self.absent_rows:
            return values
        padded = np.full((self.height, len(cells)), np.nan)
        padded[self.rows] = values
        return padded

    def _describe_missing(self, missing: Sequence[Variable]) -> str:
        if not self.positions:
            wanted = listed(each.column or each.name for each in missing)
            return f"no row holds the headings that the rules need: {wanted}. {describe_headings(self.headings)}"
        lines = [
            f"there is no column {quoted(each.column or each.name)}, which the rules need.{self._hint(each)}"
            for each in missing[:MOST_LISTED]
        ]
        if len(missing) > MOST_LISTED:
            lines.append(f"and {len(missing) - MOST_LISTED:,} more columns are missing.")
        lines.append("Add or rename columns, name them with COLUMN, or use --allow-missing to treat them as unknown.")
        return "\n".join(lines)

    def _look_alike(self, variable: Variable, cutoff: float) -> str | None:
        spare = {loosely(heading): heading for heading in self._spare[:200]}
        close = get_close_matches(loosely(variable.column or variable.name), spare, n=1, cutoff=cutoff)
        return spare[close[0]] if close else None

    def _hint(self, variable: Variable) -> str:
        heading = self._look_alike(variable, 0.6)
        return f" Is it {quoted(heading)}?" if heading else ""


def _garbled_heading(headings: Sequence[str], missing: Sequence[Variable]) -> str | None:
    """The complaint, if a column that seems to be missing is there under a garbled heading."""
    spare = {loosely(heading): heading for heading in headings}
    for name in names_of(missing):
        for garbled in () if name.isascii() else (*garblings(name), *garblings(name.replace("_", " "))):
            if heading := spare.get(loosely(garbled)):
                return (
                    f"the heading {quoted(heading)} looks like {quoted(name)} in the wrong encoding. {ENCODING_ADVICE}"
                )
    return None


def plan_for(base: RuleBase, headings: tuple[str, ...]) -> Plan:
    if (plans := _plans.get(id(base))) is None:
        plans = _plans[id(base)] = {}
        finalize(base, _plans.pop, id(base), None)
    if (plan := plans.get(headings)) is None:
        if len(plans) >= _MOST_PLANS:
            plans.clear()
        plan = plans[headings] = Plan(base, headings)
    return plan
