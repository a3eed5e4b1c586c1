"""The loss of a base as a function of its dials."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.program import Program
from hes.engine.step import Point
from hes.language.tree import RuleBase
from hes.refinement.numeric.dials import Dials, Stage, Vote, written
from hes.refinement.numeric.lessons import Lessons
from hes.refinement.numeric.response import Response, jumps

_POINTING_PRICES = (6.0, 20.0)


class Outlook(NamedTuple):
    """Turning the free dials by d, in their units, adds about `d @ curvature @ d + 2 * slope @ d` to the loss."""

    curvature: Floats
    slope: Floats
    walls: Floats  # It is allowed while `walls @ d >= -room`.
    room: Floats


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

    @cached_property
    def pointing_price(self) -> float:
        """The loss that a rule must save by concluding another term. One of many rules has less to save."""
        return float(np.clip(150 * len(self.lessons) / max(len(self.dials.pointable), 1), *_POINTING_PRICES))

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

    def outlook(self, free: Flags) -> Outlook:
        dials = self.problem.dials
        turning = [dial for dial, is_free in zip(dials.each, free, strict=True) if is_free]
        slopes, misses = [dials.strain[:, free]], [dials.strain @ (self.values - dials.starts)]
        limits, floors = dials.limits
        walls, rooms = [limits[:, free]], [np.maximum(limits @ self.values - floors, 0)]
        for each in self.responses:
            weights, own = each.lessons.weights(each.misses), each.slopes(turning, self.values[free])
            slopes.append(own * weights[:, None])
            misses.append(each.misses * weights)
            inside, room = each.lessons.room(each.value)
            walls += [own[inside], -own[inside]]
            rooms += list(room)
        stacked = np.vstack(slopes) * dials.units[free]
        matrix = stacked.T @ stacked
        matrix += np.diag(1e-12 * matrix.diagonal())
        return Outlook(
            matrix, stacked.T @ np.concatenate(misses), np.vstack(walls) * dials.units[free], np.concatenate(rooms)
        )

    def _loss(self, misses: Iterable[Floats], values: Floats) -> float:
        dials = self.problem.dials
        strain = dials.strain @ (values - dials.starts)
        fit = sum(float(lessons.loss(each)) for lessons, each in zip(self.problem.lessons, misses, strict=True))
        return fit + float(strain @ strain) + self.problem.pointing_price * len(self.pointing)
