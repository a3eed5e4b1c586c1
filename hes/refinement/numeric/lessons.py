"""What one output is fitted to, and how its misses are counted."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.cases import Cases

_MOST_EVIDENCE = 400  # More cases count as this many, so that a change has to matter, and not only be measurable.
_CLOSE_ENOUGH = 0.01  # An error of this share of the outcomes' spread is as good as none.
_FIRST_DOUBT = 0.03  # A squared miss that is added to those of the cases.


@dataclass(frozen=True, eq=False)
class Lessons:
    """Cases with a true outcome, followed by any at which the estimate has to stay between two ends."""

    name: str  # Of the output.
    cases: Cases
    truth: Floats
    ends: Floats  # Shaped (low/high, case).
    firmness: float  # What leaving those ends by the whole spread of the outcomes costs, squared.

    @cached_property
    def spread(self) -> float:
        return float(self.truth.std()) or 1.0

    @cached_property
    def evidence(self) -> int:
        return min(len(self.truth), _MOST_EVIDENCE)

    @cached_property
    def _wanted(self) -> Floats:
        return np.hstack([[self.truth, self.truth], self.ends])

    def misses(self, estimates: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """In spreads. Having no estimate is a large miss."""
        misses = (estimates - estimates.clip(*self._wanted[:, rows])) / self.spread
        return np.where(np.isfinite(misses), misses, 1.0)

    def noise(self, misses: Floats) -> Floats:
        """The variance of the errors. Few cases cannot show that it is small."""
        count = len(self.truth)
        variance: Floats = (np.square(misses[..., :count]).sum(axis=-1) + _FIRST_DOUBT) / count + _CLOSE_ENOUGH**2
        return variance

    def loss(self, misses: Floats) -> Floats:
        """Twice the negative log-likelihood under normal errors, and the cost of leaving the ends."""
        strays = np.square(self.firmness * misses[..., len(self.truth) :]).sum(axis=-1)
        loss: Floats = self.evidence * np.log(self.noise(misses)) + strays
        return loss

    def weights(self, misses: Floats) -> Floats:
        """Near these misses, the loss changes as the sum of their weighted squares does."""
        count = len(self.truth)
        return np.append(
            np.full(count, math.sqrt(self.evidence / count / self.noise(misses))), self.firmness * (misses[count:] != 0)
        )

    def room(self, estimates: Floats) -> tuple[Ints, Floats]:
        """The cases whose estimate lies between its two ends, and how far it may fall and rise, in spreads."""
        count = len(self.truth)
        room = np.array([estimates[count:] - self.ends[0], self.ends[1] - estimates[count:]]) / self.spread
        inside = np.flatnonzero((room >= 0).all(axis=0))
        return count + inside, room[:, inside]
