"""The loss of a base as a function of its dials."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.program import Program
from hes.engine.step import Point
from hes.language.tree import RuleBase
from hes.refinement.numeric.dials import Dials, Stage, Vote, written
from hes.refinement.numeric.lessons import Lessons
from hes.refinement.numeric.response import Response, jumps

POINTING_PRICE = 20.0  # The loss that a rule must save by concluding another term.


@dataclass(frozen=True, eq=False)
class Problem:
    base: RuleBase  # The expert's.
    dials: Dials
    lessons: Sequence[Lessons]  # For each output that is being tuned.

    @cached_property
    def jumping(self) -> list[str]:
        return [each.name for each in self.lessons if jumps(self.base.outputs[each.name])]

    @cached_property
    def of_output(self) -> Flags:
        return self.dials.of_stage(Stage.FACTOR, Stage.OUTPUT)

    def at(self, values: Floats, pointing: Mapping[Vote, str]) -> "Surface":
        terms = {(each.variable, each.term) for each in self.dials.positions if isinstance(each, Point)}
        program = Program(written(self.base, self.dials.changes(values), pointing), tuned_terms=terms)
        return Surface(self, values, pointing, program.base, [Response(program, each) for each in self.lessons])


@dataclass(frozen=True, eq=False)
class Surface:
    """One setting of the dials and of the rules' terms, worked out on the lessons."""

    problem: Problem
    values: Floats
    pointing: Mapping[Vote, str]  # Only where it is not the expert's.
    rules: RuleBase
    responses: Sequence[Response]

    @cached_property
    def loss(self) -> float:
        """With the price of having left the expert's base."""
        return self._loss((each.misses for each in self.responses), self.values)

    def turned(self, values: Floats) -> "Surface":
        return self.problem.at(values, self.pointing)

    def loss_with(self, values: Floats, dial: int) -> float:
        """For values that differ from its own only in one weight, or one point of an input."""
        turned = self.problem.dials.each[dial]
        return self._loss((each.misses_with(turned, values[dial]) for each in self.responses), values)

    def curvature(self, free: Flags) -> tuple[Floats, Floats]:
        """H and g: turning the free dials by d, in their units, adds about d H d + 2 g d to the loss."""
        dials = self.problem.dials
        turning = [dial for dial, is_free in zip(dials.each, free, strict=True) if is_free]
        slopes, misses = [dials.strain[:, free]], [dials.strain @ (self.values - dials.starts)]
        for each in self.responses:
            weights = each.lessons.weights(each.misses)
            slopes.append(each.slopes(turning, self.values[free]) * weights[:, None])
            misses.append(each.misses * weights)
        stacked = np.vstack(slopes) * dials.units[free]
        matrix = stacked.T @ stacked
        return matrix + np.diag(1e-12 * matrix.diagonal()), stacked.T @ np.concatenate(misses)

    def _loss(self, misses: Iterable[Floats], values: Floats) -> float:
        dials = self.problem.dials
        strain = dials.strain @ (values - dials.starts)
        fit = sum(float(lessons.loss(each)) for lessons, each in zip(self.problem.lessons, misses, strict=True))
        return fit + float(strain @ strain) + POINTING_PRICE * len(self.pointing)
