"""From the strengths of a numeric output's rules to its estimate, and the weighted methods of Sugeno and Tsukamoto."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hes.arrays import Floats
from hes.engine.graph import RuleLink, formula_sources
from hes.engine.operators import AGGREGATIONS, ratio
from hes.engine.shapes import INVERSES
from hes.language.linear import linear_in_inputs
from hes.language.tree import Output, RuleBase

if TYPE_CHECKING:
    from hes.engine.graph import RuleLink


_STEP, _LEAST_SIZE = 1e-5, 1e-4  # A difference steps by the first times a strength, or times the second if larger.


class Inference:
    """Links with the same key form a pool, whose strengths are aggregated before anything else is done."""

    def __init__(self, output: Output, links: Sequence["RuleLink"], keys: Sequence[Hashable]) -> None:
        self.output, self.links, self.settings = output, links, output.settings
        self.aggregation = AGGREGATIONS[self.settings.aggregation]
        pools: dict[Hashable, list[int]] = {}
        for position, key in enumerate(keys):
            pools.setdefault(key, []).append(position)
        self.members = list(pools.values())
        self.conclusions = [links[members[0]].conclusion for members in self.members]  # One of each pool.
        self.terms = [output.term(conclusion.value or "") for conclusion in self.conclusions]

    def pooled(self, strengths: Floats) -> Floats:
        """From a row for each link to a row for each pool."""
        if len(self.members) == len(strengths):
            return strengths
        return np.stack([self.aggregation.reduce(strengths[members]) for members in self.members])

    def values(self, pooled: Floats, numbers: Floats) -> Floats:
        """The value of each pool's term, if terms have values. `numbers` are the rows that the formulas read."""
        return np.empty((0, *pooled.shape[1:]))

    def estimate(self, pooled: Floats, values: Floats) -> Floats:
        """From tables shaped (pool, case). NaN where there is none."""
        raise NotImplementedError

    def bounds(self, pooled: Floats, values: Floats) -> Floats:
        """From tables shaped (pool, bound, case) to an interval that holds every possible estimate."""
        raise NotImplementedError

    def gradients(self, pooled: Floats, numbers: Floats) -> Floats:
        """Of the estimate by each pool's strength, as central differences."""
        gradients = np.empty_like(pooled[:, 0])
        for pool, strength in enumerate(pooled):
            step = _STEP * np.maximum(strength, _LEAST_SIZE)
            low, high = np.maximum(strength - step, 0), np.minimum(strength + step, np.maximum(strength, 1))
            below, above = (self._estimate_with(pooled, pool, end, numbers) for end in (low, high))
            gradients[pool] = (above - below) / (high - low)[0]
        return gradients

    def _estimate_with(self, pooled: Floats, pool: int, strength: Floats, numbers: Floats) -> Floats:
        moved = pooled.copy()
        moved[pool] = strength
        return self.estimate(moved[:, 0], self.values(moved, numbers)[:, 0])


def links_by_term(output: Output, links: Sequence["RuleLink"]) -> dict[str, list[int]]:
    """The positions of those that conclude each term. Where hedges act on the term, `IS NOT` concludes another."""
    members: dict[str, list[int]] = {term.name: [] for term in output.terms}
    for position, (_, _, said) in enumerate(links):
        if output.settings.hedging == "strength" or not said.against:
            members[said.value or ""].append(position)
    return members


class Firing(NamedTuple):
    """How strongly the rules of a numeric output fired on a block of cases."""

    inference: Inference
    strengths: Floats  # Shaped (link, bound, case), in the order of `inference.links`: weight × degree.
    pooled: Floats  # Shaped (pool, bound, case), in the order of `inference.terms`.


class Weighted(Inference):
    def __init__(self, output: Output, links: Sequence[RuleLink]) -> None:
        # A sum of strengths is no degree, so it cannot be looked up in a shape: each rule has its own value.
        stay_apart = (output.settings.style, output.settings.aggregation) == ("tsukamoto", "sum")
        super().__init__(output, links, range(len(links)) if stay_apart else [link.conclusion.value for link in links])
        self.averages = self.settings.method == "weighted_average"

    def estimate(self, pooled: Floats, values: Floats) -> Floats:
        total, weight = np.einsum("pc,pc->c", pooled, np.broadcast_to(values, pooled.shape)), pooled.sum(axis=0)
        if not np.isfinite(total).all():
            total = _weigh(pooled, values).sum(axis=0)
        return ratio(total, weight, np.nan) if self.averages else np.where(weight > 0, total, np.nan)

    def bounds(self, pooled: Floats, values: Floats) -> Floats:
        values = np.broadcast_to(values, pooled.shape)
        least = _least_average if self.averages else _least_sum
        lows, highs = np.where(np.isnan(values), [[-np.inf], [np.inf]], values).swapaxes(0, 1)
        return np.where(pooled[:, 1].any(axis=0), [least(pooled, lows), -least(pooled, -highs)], np.nan)


class Sugeno(Weighted):
    """Linear formulas are one matrix product. Any other is a node of the graph, and is only copied here."""

    def __init__(self, base: RuleBase, output: Output, links: Sequence[RuleLink]) -> None:
        super().__init__(output, links)
        inputs, others = formula_sources(base, output)
        forms = [linear_in_inputs(base, term.formula) if term.formula else None for term in self.terms]
        factors = [[form.factors.get(name, 0.0) if form else 0.0 for name in inputs] for form in forms]
        self.factors = np.array(factors).reshape(len(forms), len(inputs))
        self.constants = np.array([form.constant if form else 0.0 for form in forms])[:, None, None]
        self.copies = {
            pool: len(inputs) + others.index(term.formula)
            for pool, term in enumerate(self.terms)
            if term.formula and not forms[pool]
        }
        ranges = [base.inputs[name].possible for name in inputs]
        self.ranges = np.array(ranges).reshape(len(inputs), 2, 1)

    def values(self, pooled: Floats, numbers: Floats) -> Floats:
        if not len(numbers):
            return self.constants
        inputs = numbers[: len(self.ranges)]
        if inputs.shape[1] == 1:
            values: Floats = (self.factors @ inputs[:, 0])[:, None]
        else:
            values = np.zeros(pooled.shape)
            for factors, ends in zip(self.factors.T, np.where(np.isnan(inputs), self.ranges, inputs), strict=True):
                values[factors > 0] += factors[factors > 0, None, None] * ends
                values[factors < 0] += factors[factors < 0, None, None] * ends[::-1]
        values += self.constants
        values[list(self.copies)] = numbers[list(self.copies.values())]
        return values

    def gradients(self, pooled: Floats, numbers: Floats) -> Floats:
        weights, values = pooled[:, 0], self.values(pooled, numbers)[:, 0]
        if not self.averages:
            return np.broadcast_to(values, weights.shape)
        gradients: Floats = (values - self.estimate(weights, values)) / weights.sum(axis=0)
        return gradients


class Tsukamoto(Weighted):
    """A term's value is where its degree equals its strength, or is as high as it gets."""

    def values(self, pooled: Floats, numbers: Floats) -> Floats:
        values = [
            INVERSES[term.shape](np.minimum(strength / term.height, 1), *term.points)
            for term, strength in zip(self.terms, pooled, strict=True)
        ]
        ends = np.array(values).reshape(pooled.shape)
        return np.where(np.isnan(ends).any(axis=1, keepdims=True), np.nan, np.sort(ends, axis=1))


def _weigh(weights: Floats, values: Floats) -> Floats:
    """The value of a term that does not fire may be infinite or undefined."""
    return np.where(weights > 0, weights * values, 0.0)


def _least_sum(pooled: Floats, values: Floats) -> Floats:
    least: Floats = np.minimum(_weigh(pooled[:, 0], values), _weigh(pooled[:, 1], values)).sum(axis=0)
    return least


def _least_average(pooled: Floats, values: Floats) -> Floats:
    order = np.argsort(values, axis=0)
    least, most = np.take_along_axis(pooled, order[:, None], axis=0).swapaxes(0, 1)
    return least_mean(least, most, np.take_along_axis(values, order, axis=0))


def least_mean(least: Floats, most: Floats, values: Floats) -> Floats:
    """The lowest weighted mean of rising values, when each weight lies between two bounds.

    It gives the most weight to the values up to some point, and the least to the rest (Karnik and Mendel).
    """
    spare, least_total, least_weight = most - least, _weigh(least, values).sum(axis=0), least.sum(axis=0)
    means = ratio(least_total + _weigh(spare, values).cumsum(axis=0), least_weight + spare.cumsum(axis=0), np.inf)
    lowest: Floats = np.minimum(means.min(axis=0), ratio(least_total, least_weight, np.inf))
    return lowest
