"""One output's estimates for its lessons, and how they respond to the dials. The engine works out both."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.estimate_steps import Estimations, inference_for
from hes.engine.graph import RuleLink
from hes.engine.inference import Inference
from hes.engine.program import Program
from hes.engine.step import Activations
from hes.evaluation.rule_records import formula_numbers
from hes.language.tree import Output
from hes.refinement.numeric.dials import Coefficient, Dial, Stage, Vote, with_terms
from hes.refinement.numeric.lessons import Lessons

_NUDGE = 1e-4  # In a dial's unit.


def jumps(output: Output) -> bool:
    """Whether its estimate leaps from one term to the next, so that strengths have no useful slope."""
    return output.settings.method.endswith("maxima")


class Response:
    def __init__(self, program: Program, lessons: Lessons) -> None:
        self.program, self.lessons = program, lessons
        self.output = program.base.outputs[lessons.name]
        self.activations = program.trace(lessons.cases)
        self.firing, self.value = self.activations.firings[lessons.name], self.activations.scores(lessons.name)[0]
        self.misses = lessons.misses(self.value)
        self._pooled = self.firing.pooled[:, :1]

    def inference(self, output: Output, links: Sequence[RuleLink]) -> Inference:
        return inference_for(self.program.base, output, links, for_one_use=True)

    def estimates(self, inference: Inference, pooled: Floats, rows: Ints | slice = slice(None)) -> Floats:
        with np.errstate(all="ignore"):
            return inference.estimate(pooled[:, 0], inference.values(pooled, self._numbers[..., rows])[:, 0])

    def misses_with(self, dial: Dial, value: float) -> Floats:
        """For another value of a weight or of an input's point, which needs no new program."""
        pooled, misses = self._pooled_with(dial, value), self.misses.copy()
        if len(rows := np.flatnonzero((pooled != self._pooled).any(axis=(0, 1)))):
            misses[rows] = self.lessons.misses(self.estimates(self.firing.inference, pooled[..., rows], rows), rows)
        return misses

    def slopes(self, dials: Sequence[Dial], values: Floats) -> Floats:
        """Of the misses by these dials, shaped (case, dial)."""
        with np.errstate(all="ignore"):
            slopes = np.array([self._by(dial, value) for dial, value in zip(dials, values, strict=True)])
        is_stuck: Flags = np.isnan(self.value) | (self.output.clamped & np.isin(self.value, self.output.possible))
        return np.where(np.isfinite(slopes) & ~is_stuck, slopes, 0.0).T / self.lessons.spread

    def _by(self, dial: Dial, value: float) -> Floats:
        address, nudge = dial.addresses[0], _NUDGE * dial.unit
        if isinstance(address, Vote) or dial.stage is Stage.INPUT:
            moved = (self._pooled - self._pooled_with(dial, value - nudge))[:, 0]  # Down, as no weight may pass 1.
            return np.asarray(np.where(moved != 0, self._by_pools * moved, 0.0).sum(axis=0) / nudge)
        if address.variable != self.output.name:
            return np.zeros(len(self.value))
        if isinstance(address, Coefficient):
            return self._by_coefficient(address)
        nudged = replace(self.output, terms=with_terms(self.output, dict.fromkeys(dial.addresses, value + 10 * nudge)))
        slopes = self.estimates(self.inference(nudged, self.firing.inference.links), self._pooled) - self._unnudged
        return np.asarray(slopes / (10 * nudge))

    def _by_coefficient(self, address: Coefficient) -> Floats:
        """The estimate is linear in it, so its slope is the estimate with that one at 1 and the rest at 0."""
        named = np.array([[term.name == address.term] for term in self.firing.inference.terms], dtype=float)
        if address.quantity:
            named = named * self.activations.table[self.program.row(self.program.graph.value_of(address.quantity)), 0]
        return self.firing.inference.estimate(self._pooled[:, 0], named)

    def _pooled_with(self, dial: Dial, value: float) -> Floats:
        activations = self._scratch
        activations.parameters = self.program.parameters.copy()
        activations.parameters[[self._slots[each] for each in dial.addresses if each in self._slots]] = value
        with np.errstate(all="ignore"):
            for step in self.program.steps:
                if step.is_differentiable and not isinstance(step, Estimations):
                    step.forward(activations)
        return activations.firings[self.output.name].pooled[:, :1]

    @cached_property
    def _unnudged(self) -> Floats:
        return self.estimates(self.inference(self.output, self.firing.inference.links), self._pooled)

    @cached_property
    def _by_pools(self) -> Floats:
        inference = self.firing.inference
        if jumps(self.output):
            inference = self.inference(replace(self.output, method="centroid"), inference.links)
        return inference.gradients(self._pooled, self._numbers)

    @cached_property
    def _numbers(self) -> Floats:
        return np.nan_to_num(formula_numbers(self.program, self.activations, self.output.name)[:, :1])

    @cached_property
    def _scratch(self) -> Activations:
        return replace(
            self.activations, table=self.activations.table.copy(), votes={}, firings=dict(self.activations.firings)
        )

    @cached_property
    def _slots(self) -> dict[object, int]:
        """Where the program's parameters hold each address."""
        keys = enumerate(self.program.parameter_keys)
        return {Vote.of(key) if isinstance(key, RuleLink) else key: slot for slot, key in keys}
