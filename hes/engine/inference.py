"""What the ways of estimating a number share: from each rule's strength to the strength of each thing concluded."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hes.arrays import Floats
from hes.engine.norms import AGGREGATIONS, folded
from hes.language.tree import Output

if TYPE_CHECKING:
    from hes.engine.graph import Link

_STEP, _LEAST_SIZE = 1e-5, 1e-4  # A difference steps by the first times a strength, or times the second if larger.


class Inference:
    """Links with the same key form a pool, whose strengths are aggregated before anything else is done."""

    def __init__(self, output: Output, links: Sequence["Link"], keys: Sequence[Hashable]) -> None:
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
        return np.stack([folded(self.aggregation, strengths[members]) for members in self.members])

    def values(self, pooled: Floats, numbers: Floats) -> Floats:
        """The value of each pool's term, if terms have values. `numbers` are the rows that the formulas read."""
        return np.empty((0, *pooled.shape[1:]))

    def estimate(self, pooled: Floats, values: Floats) -> Floats:
        """From tables shaped (pool, case). NaN where there is none."""
        raise NotImplementedError

    def bounds(self, pooled: Floats, values: Floats) -> Floats:
        """From tables shaped (pool, bound, case) to an interval that holds every possible estimate."""
        raise NotImplementedError

    def slopes(self, pooled: Floats, numbers: Floats) -> Floats:
        """Of the estimate by each pool's strength, as central differences."""
        slopes = np.empty_like(pooled[:, 0])
        for pool, strength in enumerate(pooled):
            step = _STEP * np.maximum(strength, _LEAST_SIZE)
            low, high = np.maximum(strength - step, 0), np.minimum(strength + step, np.maximum(strength, 1))
            below, above = (self._estimate_with(pooled, pool, end, numbers) for end in (low, high))
            slopes[pool] = (above - below) / (high - low)[0]
        return slopes

    def _estimate_with(self, pooled: Floats, pool: int, strength: Floats, numbers: Floats) -> Floats:
        moved = pooled.copy()
        moved[pool] = strength
        return self.estimate(moved[:, 0], self.values(moved, numbers)[:, 0])


def links_by_term(output: Output, links: Sequence["Link"]) -> dict[str, list[int]]:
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
