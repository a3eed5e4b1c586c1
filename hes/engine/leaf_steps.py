"""The steps that test a value, and so turn numbers into degrees."""

import math

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import TOLERANCE
from hes.engine.shapes import SHAPES
from hes.engine.step import Group, Point, Sheet, Slopes, Step, column
from hes.language.conditions import Compare, OneOf, Proved
from hes.language.tree import RuleBase

_OPEN = np.array([[0.0], [1.0]])  # The bounds of a test of an unknown value.
_ALL = slice(None)
_FORMULA_ROUNDING = 1e-13


class LeafStep(Step):
    def write(self, sheet: Sheet, degrees: Floats | Flags, values: Floats, nodes: slice = _ALL) -> None:
        """Write these degrees, but leave them open where the value tested is unknown."""
        rows = sheet.table[self.rows][nodes]
        rows[...] = degrees
        if rows.shape[1] == 2:
            np.copyto(rows, _OPEN, where=np.isnan(values[:, :1]))

    def values(self, sheet: Sheet, nodes: slice = _ALL) -> Floats:
        """The values tested, with one bound unless they can be intervals."""
        rows = self.operands[0, nodes]
        return (
            sheet.table.take(rows, axis=0)
            if sheet.has_intervals or sheet.table.shape[1] == 1
            else sheet.table[rows, :1]
        )


class Facts(LeafStep):
    def forward(self, sheet: Sheet) -> None:
        values = self.values(sheet)
        self.write(sheet, values, values)


class Comparisons(LeafStep):
    """Crisp tests of a number, a category or a proved class. Each asks whether a value lies in a closed interval."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        least, most = zip(*(_passing(group.graph.base, part) for part in group.parts), strict=True)
        self.least, self.most = column(least), column(most)

    def forward(self, sheet: Sheet) -> None:
        values = self.values(sheet)
        # The lower bound asks whether the whole interval passes, and the upper bound whether any of it does.
        self.write(sheet, (values >= self.least) & (values[:, ::-1] <= self.most), values)


def _passing(base: RuleBase, test: Compare | OneOf | Proved) -> tuple[float, float]:
    if not isinstance(test, Compare):
        code = base.variables[test.name].values.index(test.values[0])
        return code, code
    # Formulas keep decimals exact, but an estimate or a term's degree is rounded. That must not decide a test.
    share = 0.0 if test.name in base.inputs else TOLERANCE if test.name in base.outputs else _FORMULA_ROUNDING
    slack = min(share * abs(test.threshold), TOLERANCE)
    below, above = test.threshold - slack, test.threshold + slack
    return {
        "<": (-math.inf, math.nextafter(below, -math.inf)),
        "<=": (-math.inf, above),
        "=": (below, above),
        ">=": (below, math.inf),
        ">": (math.nextafter(above, math.inf), math.inf),
    }[test.operator]


class Absences(Step):
    """`x IS UNKNOWN`, which in a consultation is open until `x` has been asked or passed over."""

    def forward(self, sheet: Sheet) -> None:
        lacking, still_lacking = np.isnan(sheet.table[self.operands, 0])
        sheet.table[self.rows] = lacking[:, None]
        if sheet.unasked is not None:
            sheet.table[self.rows, 0] *= ~(sheet.unasked[self.operands[0]] & still_lacking)


class Memberships(LeafStep):
    passes_slopes = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        shape, _, tuned = group.variant
        self.shape = SHAPES[shape]
        terms = [(part.name, group.graph.base.variables[part.name].term(part.term)) for part in group.parts]
        self.fixed_points = tuple(map(column, zip(*(term.points for _, term in terms), strict=True)))
        self.heights = column(term.height for _, term in terms) if any(term.height != 1 for _, term in terms) else None
        if tuned:
            points = ((Point(name, term.name, at), x) for name, term in terms for at, x in enumerate(term.points))
            self.slots = group.parameters.add(points).reshape(len(terms), -1).T

    def forward(self, sheet: Sheet) -> None:
        every_point = self._points(sheet)
        for nodes in self.pieces(sheet, 2):
            values, points = self.values(sheet, nodes), tuple(each[nodes] for each in every_point)
            degrees = self.shape.degree(self._extremes(values, points), *points)
            if self._is_unbounded(values):
                degrees = np.where(values[:, :1] < values[:, 1:], _OPEN, degrees)
            self.write(sheet, degrees if self.heights is None else degrees * self.heights[nodes], values, nodes)

    def backward(self, sheet: Sheet, slopes: Slopes) -> None:
        assert self.slots is not None
        every_point = self._points(sheet)
        for nodes in self.pieces(sheet, len(every_point)):
            values, points = self.values(sheet, nodes), tuple(each[nodes] for each in every_point)
            rows = range(self.rows.start, self.rows.stop)[nodes]
            by_degree = slopes.of(slice(rows.start, rows.stop), sheet)
            if self.heights is not None:
                by_degree *= self.heights[nodes]
            if self._is_unbounded(values):
                by_degree *= values[:, :1] == values[:, 1:]
            steepness = self.shape.slopes(self._extremes(values, points), *points)
            by_points = np.where(np.isnan(values[:, :1]), 0.0, steepness)
            slopes.parameters[self.slots[:, nodes]] += (by_points * by_degree).sum(axis=(2, 3))

    def _is_unbounded(self, values: Floats) -> bool:
        """A shape with several peaks may have any degree over an interval."""
        return self.shape.peak is None and values.shape[1] == 2

    def _points(self, sheet: Sheet) -> tuple[Floats, ...]:
        return self.fixed_points if self.slots is None else tuple(sheet.parameters[self.slots, None, None])

    def _extremes(self, values: Floats, points: tuple[Floats, ...]) -> Floats:
        """Where in each interval the degree is lowest, and where it is highest."""
        if values.shape[1] == 1 or self.shape.peak is None:
            return values
        low, high = values[:, :1], values[:, 1:]
        at_ends = self.shape.degree(values, *points)
        lowest = np.where(at_ends[:, :1] <= at_ends[:, 1:], low, high)
        return np.concatenate([lowest, np.clip(self.shape.peak(*points), low, high)], axis=1)
