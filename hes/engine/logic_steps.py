"""The steps that combine degrees: hedges, `NOT`, `AND`, `OR`, `AT LEAST` and concepts."""

from functools import cached_property

import numpy as np

from hes.arrays import Floats
from hes.engine.operators import HEDGES, chosen_operator
from hes.engine.step import LONG_ROW, Fold, Group, Importance, Parameter, Sheet, Slopes, Step
from hes.language.conditions import Holds, Junction


class Hedges(Step):
    passes_slopes = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.hedge = HEDGES[group.variant]

    def forward(self, sheet: Sheet) -> None:
        sheet.table[self.rows] = self.hedge.degree(sheet.table[self.operands[0]])

    def backward(self, sheet: Sheet, slopes: Slopes) -> None:
        steepness = self.hedge.slope(sheet.table[self.operands[0]])
        slopes.add(self.operands[0], slopes.of(self.rows, sheet) * steepness)


class Negations(Step):
    """`NOT` swaps the bounds."""

    passes_slopes = True

    def forward(self, sheet: Sheet) -> None:
        np.subtract(1, sheet.table[self.operands[0], ::-1], out=sheet.table[self.rows])

    def backward(self, sheet: Sheet, slopes: Slopes) -> None:
        slopes.add(self.operands[0], -slopes.of(self.rows, sheet)[:, ::-1])


class Junctions(Step):
    """At least so many of the operands. A concept is at least one of its rules, each weighed by its weight."""

    passes_slopes = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        count, weighted = group.variant
        self.operator = chosen_operator(group.graph.base, count, len(self.operands))
        if weighted:
            weights = (entry for part in group.parts for entry in _weights(group, part))
            self.slots = group.parameters.add(weights).reshape(len(group.parts), -1).T

    @cached_property
    def folds(self) -> dict[int, Fold]:
        if not (pairwise := self.operator.pairwise) or self.slots is not None or len(self.operands) < 2:
            return {}
        return {row: Fold(pairwise, each) for row, each in enumerate(self.operands.T.tolist(), self.rows.start)}

    def forward(self, sheet: Sheet) -> None:
        if sheet.row_cells >= LONG_ROW and self.folds:
            for row in self.folds.keys() - sheet.passing.keys():
                self.folds[row].into(sheet.rows[row], sheet.rows)
            return
        rows = sheet.table[self.rows]
        for nodes in self.pieces(sheet, len(self.operands)):
            stack = sheet.table.take(self.operands[:, nodes], axis=0)
            if self.slots is not None:
                stack = self.operator.weighing.weighed(stack, self._importances(sheet)[:, nodes])
            rows[nodes] = self.operator.degree(stack)

    def backward(self, sheet: Sheet, slopes: Slopes) -> None:
        stack, by_result = sheet.table.take(self.operands, axis=0), slopes.of(self.rows, sheet)
        if self.slots is None:
            slopes.add(self.operands, self.operator.slopes(stack) * by_result)
            return
        importances, weighing = self._importances(sheet), self.operator.weighing
        by_weighed = self.operator.slopes(weighing.weighed(stack, importances)) * by_result
        by_degree, by_importance = weighing.slopes(stack, importances)
        slopes.parameters[self.slots] += np.einsum("onbc,onbc->on", by_weighed, by_importance)
        if slopes.live[self.operands].any():
            slopes.add(self.operands, by_weighed * by_degree)

    def _importances(self, sheet: Sheet) -> Floats:
        return sheet.parameters[self.slots, None, None]


def _weights(group: Group, part: Holds | Junction) -> list[tuple[Parameter, float]]:
    if isinstance(part, Holds):
        return [(link, link.conclusion.weight) for link in group.graph.votes[part.name]]
    return [(Importance(part, position), importance) for position, importance in enumerate(part.importances)]


class EmptyConcepts(Step):
    """Concepts that are declared but have no rule yet."""

    def forward(self, sheet: Sheet) -> None:
        sheet.table[self.rows] = 0.0
