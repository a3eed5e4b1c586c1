"""The steps that work out numbers: formulas, derived numbers and inputs with an `ONLY IF`."""

import numpy as np

from hes.cases.values import cases_from_values
from hes.engine.answers import TOLERANCE
from hes.engine.decisive import fires
from hes.engine.intervals import calculate
from hes.engine.step import Group, Sheet, Step, column


class NumberStep(Step):
    holds_numbers = True
    needs_bounds = True


class Constants(NumberStep):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.values = column(part.value for part in group.parts)

    def forward(self, sheet: Sheet) -> None:
        sheet.table[self.rows] = self.values


class Copies(NumberStep):
    """A degree or a derived number, as it enters a formula."""

    def forward(self, sheet: Sheet) -> None:
        sheet.table[self.rows] = sheet.table[self.operands[0]]


class RangedStep(NumberStep):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        variables = group.graph.base.variables
        self.ranges = np.array([variables[part.name].possible for part in group.parts])[:, :, None]


class Widenings(RangedStep):
    """An input as it enters a formula: if unknown, it could be anywhere in its range."""

    def forward(self, sheet: Sheet) -> None:
        values = sheet.table[self.operands[0]]
        sheet.table[self.rows] = np.where(np.isnan(values), self.ranges, values)


class Derivations(RangedStep):
    """A derived number is unknown wherever its formula may leave its range."""

    def forward(self, sheet: Sheet) -> None:
        values = sheet.table[self.operands[0]]
        within = np.clip(values, self.ranges[:, :1], self.ranges[:, 1:])
        fits = ((within == values) | (np.abs(within - values) <= TOLERANCE)).all(axis=1, keepdims=True)
        sheet.table[self.rows] = np.where(fits, within, np.nan)


class Clamps(RangedStep):
    needs_bounds = False

    def forward(self, sheet: Sheet) -> None:
        sheet.table[self.rows] = np.clip(sheet.table[self.operands[0]], self.ranges[:, :1], self.ranges[:, 1:])


class Calculations(NumberStep):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.operator = group.variant

    def forward(self, sheet: Sheet) -> None:
        operands = sheet.table[self.operands].swapaxes(1, 2)
        sheet.table[self.rows] = calculate(self.operator, operands).swapaxes(0, 1)


class Assumptions(NumberStep):
    """A missing input takes its `ELSE` value where its `ONLY IF` surely fails."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        base = group.graph.base
        inputs = [base.inputs[part.name] for part in group.parts]
        case = cases_from_values(base, [{each.name: each.only_if.otherwise for each in inputs if each.only_if}])
        ends = np.stack([case.values, case.upper_ends], axis=1)
        self.otherwise = ends[[case.inputs.index(each.name) for each in inputs]]
        self.clamps = [(at, each.possible) for at, each in enumerate(inputs, self.rows.start) if each.clamped]

    def forward(self, sheet: Sheet) -> None:
        given, condition = sheet.table[self.operands]
        sheet.table[self.rows] = np.where(np.isnan(given) & ~fires(condition[:, -1:]), self.otherwise, given)
        for row, limits in self.clamps:
            sheet.table[row] = sheet.table[row].clip(*limits)
