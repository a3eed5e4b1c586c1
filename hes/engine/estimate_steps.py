"""The steps that estimate a numeric output. Each serves one output."""

from collections.abc import Sequence

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import TOLERANCE, Estimates, Verdict
from hes.engine.graph import RuleLink
from hes.engine.inference import Firing, Inference, Sugeno, Tsukamoto, links_by_term
from hes.engine.mamdani import Mamdani
from hes.engine.operators import HEDGES, apply_hedges
from hes.engine.step import Activations, Gradients, Group, Step
from hes.language.tree import Output, RuleBase


def inference_for(base: RuleBase, output: Output, links: Sequence[RuleLink], *, for_one_use: bool = False) -> Inference:
    if output.settings.style == "sugeno" or not links:
        return Sugeno(base, output, links)
    if output.settings.style == "mamdani":
        return Mamdani(output, links, for_one_use=for_one_use)
    return Tsukamoto(output, links)


class Strengths(Step):
    """How strongly each rule and default concludes its term. Its own row is their total."""

    is_differentiable = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.name = group.parts[0].name
        base = group.graph.base
        self.inference = inference_for(base, base.outputs[self.name], group.graph.links(self.name))
        links, self.voters = self.inference.links, self.operands[:, 0]
        self.slots = group.parameters.add((link, link.conclusion.weight) for link in links)
        said = enumerate(link.conclusion for link in links) if self.inference.settings.hedging == "strength" else ()
        self.hedged = {at: each for at, each in said if each.hedges or each.against}

    def forward(self, activations: Activations) -> None:
        strengths = self._degrees(activations)
        strengths *= activations.parameters[self.slots, None, None]
        for at, each in self.hedged.items():
            strengths[at] = apply_hedges(strengths[at], each.hedges, each.against)[:: -1 if each.against else 1]
        activations.firings[self.name] = Firing(self.inference, strengths, self.inference.pooled(strengths))
        np.add.reduce(strengths, out=activations.table[self.rows.start])

    def backward(self, activations: Activations, gradients: Gradients) -> None:
        if (by_strength := gradients.strengths.get(self.name)) is None:
            return
        degrees, weights = self._degrees(activations), activations.parameters[self.slots, None, None]
        for at, each in self.hedged.items():
            strength = degrees[at] * weights[at]
            by_strength[at] = -by_strength[at, ::-1] if each.against else by_strength[at]
            for hedge in reversed(each.hedges):
                by_strength[at] *= HEDGES[hedge].gradient(strength)
                strength = HEDGES[hedge].degree(strength)
        gradients.parameters[self.slots] += (by_strength * degrees).sum(axis=(1, 2))
        gradients.add(self.voters, (by_strength * weights)[: len(self.voters)])

    def _degrees(self, activations: Activations) -> Floats:
        degrees = activations.table.take(self.voters, axis=0)
        if defaults := len(self.inference.links) - len(self.voters):
            return np.concatenate([degrees, np.ones((defaults, *degrees.shape[1:]))])
        return degrees


def _pass_to_links(firing: Firing, members: list[int], by_pool: Floats, gradients: Gradients) -> None:
    by_strength = gradients.strengths.setdefault(firing.inference.output.name, np.zeros_like(firing.strengths))
    by_strength[members] += firing.inference.aggregation.gradients(firing.strengths[members]) * by_pool


class TermStrengths(Step):
    """`y IS term` in a condition: how strongly the rules conclude that term."""

    is_differentiable = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        graph, names = group.graph, {part.name for part in group.parts}
        members = {name: links_by_term(graph.base.outputs[name], graph.links(name)) for name in names}
        self.tests: list[tuple[str, list[int]]] = [(part.name, members[part.name][part.term]) for part in group.parts]

    def forward(self, activations: Activations) -> None:
        for row, (name, members) in enumerate(self.tests, self.rows.start):
            inference, strengths, _ = activations.firings[name]
            activations.table[row] = np.minimum(inference.aggregation.reduce(strengths[members]), 1) if members else 0.0

    def backward(self, activations: Activations, gradients: Gradients) -> None:
        by_rows = gradients.of(self.rows, activations) * (activations.table[self.rows] < 1)
        for (name, members), by_row in zip(self.tests, by_rows, strict=True):
            if members:
                _pass_to_links(activations.firings[name], members, by_row, gradients)


class Estimations(Step):
    """Its row holds the estimate, for the conditions and formulas that use it."""

    holds_numbers = True
    is_differentiable = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.output = group.graph.base.outputs[group.parts[0].name]
        self.needs_bounds = group.variant  # Where no rule fires, a test of the estimate is left open.
        self.sources = self.operands[1:, 0]

    def forward(self, activations: Activations) -> None:
        inference, _, pooled = activations.firings[self.output.name]
        values = inference.values(pooled, activations.table[self.sources])
        estimates = self._estimate_known(inference, pooled, values)
        if pooled.shape[1] == 2 and (is_open := _is_open(pooled, values)).any():
            estimates = self._add_intervals(estimates, activations, is_open, values)
        activations.answers[self.output.name] = estimates
        # Short of a conclusion there may be no estimate at all, so a test of it is left wholly open.
        activations.table[self.rows] = (
            np.where(estimates.proved, estimates.value, np.nan) if self.needs_bounds else np.nan
        )

    def backward(self, activations: Activations, gradients: Gradients) -> None:
        if (by_score := gradients.scores.get(self.output.name)) is None:
            return
        firing, value = activations.firings[self.output.name], activations.answers[self.output.name].scores[0]
        by_pooled = firing.inference.gradients(firing.pooled, activations.table[self.sources]) * by_score
        moves = ~np.isnan(value) & ~(self.output.clamped & np.isin(value, self.output.possible))
        by_bound = np.zeros_like(firing.pooled)
        by_bound[:, 0] = np.where(moves & np.isfinite(by_pooled), by_pooled, 0.0)
        for members, by_pool in zip(firing.inference.members, by_bound, strict=True):
            _pass_to_links(firing, members, by_pool, gradients)

    def _estimate_known(self, inference: Inference, pooled: Floats, values: Floats) -> Estimates:
        """From the lower bounds, which is right for the cases where nothing is open."""
        value = inference.estimate(pooled[:, 0], values[:, 0])
        value[np.isinf(value)] = np.nan
        if self.output.otherwise is not None:
            value[_is_silent(inference, pooled, value)] = self.output.otherwise
        low, high = self.output.possible
        if self.output.clamped:
            value = value.clip(low, high)
        verdict = np.full(len(value), Verdict.CONCLUDED.value)
        verdict[~((value >= low - TOLERANCE) & (value <= high + TOLERANCE))] = Verdict.UNDECIDED.value
        return Estimates.of(self.output, value, verdict, None)

    def _add_intervals(self, known: Estimates, activations: Activations, is_open: Flags, values: Floats) -> Estimates:
        """With an interval in the place of each open estimate, unless what is unknown makes no difference."""
        value, verdict, bounds = known.value.copy(), known.verdict.copy(), known.bounds.copy()
        inference, _, pooled = activations.firings[self.output.name]
        pooled, values = pooled[..., is_open], np.broadcast_to(values, (len(values), *pooled.shape[1:]))[..., is_open]
        ends, otherwise = inference.bounds(pooled, values), self.output.otherwise
        if otherwise is not None:
            may_be_silent = _is_silent(inference, pooled, inference.estimate(pooled[:, 0], values[:, 0]))
            ends = np.where(may_be_silent, [np.fmin(ends[0], otherwise), np.fmax(ends[1], otherwise)], ends)
        ends = ends.clip(*self.output.possible) if self.output.clamped else ends
        is_settled = (ends[1] - ends[0] <= TOLERANCE * np.minimum(np.abs(ends[1]), 1)) & ~np.isnan(value[is_open])
        askable = activations.askable is None or activations.askable[self.operands[:, 0]][:, is_open].any(axis=0)
        unproved = np.where(askable & ~np.isnan(ends[0]), Verdict.UNSETTLED.value, Verdict.UNDECIDED.value)
        verdict[is_open] = np.where(is_settled, verdict[is_open], unproved)
        value[is_open] = np.where(is_settled, value[is_open], np.nan)
        bounds[:, is_open] = np.where(verdict[is_open] == Verdict.UNSETTLED.value, ends, value[is_open])
        return Estimates.of(self.output, value, verdict, bounds)


def _is_silent(inference: Inference, pooled: Floats, value: Floats) -> Flags:
    """Where there is no estimate because nothing fired, rather than because a formula is undefined."""
    return np.isnan(value) if isinstance(inference, Mamdani) else np.asarray(pooled[:, 0].sum(axis=0) == 0)


def _is_open(pooled: Floats, values: Floats) -> Flags:
    """Where a strength is not known, or the value of a term that may fire is not."""
    is_open = pooled[:, 0] != pooled[:, 1]
    if len(values):
        is_open |= (pooled[:, 1] > 0) & (values[:, 0] != values[:, -1])
    return np.asarray(is_open.any(axis=0))
