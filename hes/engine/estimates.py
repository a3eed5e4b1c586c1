"""The answers of a numeric output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.answers import NO_CLASS, Answers, Verdict
from hes.language.tree import Output

_USUAL_MARGIN = 0.1  # As a share of the output's range.


@dataclass(frozen=True, eq=False)
class Estimates(Answers):
    """One numeric output over many cases. It has no classes, and its only row of `scores` is the estimate."""

    # Shaped (bound, case): whatever the unknowns are, any estimate lies within. NaN where there can be none.
    # None where nothing was left open, so that both bounds are the estimate.
    intervals: Floats | None = None

    @classmethod
    def of(cls, output: Output, value: Floats, verdict: Ints, intervals: Floats | None) -> Self:
        return cls(output, value[None], np.broadcast_to(np.intp(NO_CLASS), verdict.shape), verdict, intervals=intervals)

    def joined(self, later: Sequence[Any]) -> Self:
        """These estimates, followed by those of later blocks of cases."""
        blocks = [self, *later]
        is_exact = all(each.intervals is None for each in blocks)
        intervals = None if is_exact else np.concatenate([each.bounds for each in blocks], axis=1)
        value, verdict = np.concatenate([b.value for b in blocks]), np.concatenate([b.verdict for b in blocks])
        return self.of(self.output, value, verdict, intervals)

    @property
    def bounds(self) -> Floats:
        return np.broadcast_to(self.value, (2, len(self.value))) if self.intervals is None else self.intervals

    @property
    def value(self) -> Floats:
        """The rules' estimate. NaN where no rule fires, a formula is undefined or unknown inputs leave it open."""
        value: Floats = self.scores[0]
        return value

    @property
    def network_value(self) -> Floats | None:
        return None if self.network_scores is None else self.network_scores[0]

    def checked_by(self, network_scores: Floats) -> Self:
        """These estimates beside a network's, which disputes one by differing by more than the output's `MARGIN`."""
        extent, margin = self.output.extent, self.output.margin
        usual = _USUAL_MARGIN * (extent[1] - extent[0] if extent else np.abs(self.value))
        differs = np.abs(network_scores[0] - self.value) > (usual if margin is None else margin)
        verdict = np.where(self.proved & differs, Verdict.DISPUTED.value, self.verdict)
        return replace(self, verdict=verdict, network_scores=network_scores)
