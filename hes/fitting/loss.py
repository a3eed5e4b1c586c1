"""What an output should answer, and the loss of answering otherwise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import Answers, best_class

_IMPOSSIBLE = -1e4  # As a logit. Minus infinity times a share of 0 would be NaN.


@dataclass(frozen=True, eq=False)
class Targets:
    """`shares` is shaped (class, case): how much each case counts for each class."""

    shares: Floats
    ruled_out: Flags | None = None

    @classmethod
    def of(cls, answers: Answers, labels: Floats) -> Self:
        """True outcomes, weighed by their `COST`. A case whose outcome a decisive rule excludes can teach nothing."""
        output = answers.output
        costs = np.array([[output.cost(value)] for value in output.values])
        shares = (np.arange(len(output.values))[:, None] == labels) * costs
        if answers.ruled_out is not None:
            shares *= ~answers.ruled_out
        # The costs say how errors compare. They do not make the cases more numerous.
        return cls(shares * (np.count_nonzero(shares) / (shares.sum() or 1)), answers.ruled_out)

    @cached_property
    def weights(self) -> Floats:
        weights: Floats = self.shares.sum(axis=0)
        return weights

    def scaled(self, factors: Floats | Flags | float) -> Self:
        return replace(self, shares=self.shares * factors)

    def losses(self, logits: Floats) -> tuple[Floats, Floats]:
        """Each case's cross-entropy, and the probabilities."""
        if self.ruled_out is not None:
            logits = np.where(self.ruled_out, _IMPOSSIBLE, logits)
        shifted = logits - logits.max(axis=0)
        probabilities = np.exp(shifted)
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        return self.weights * np.log(totals) - np.einsum("kn,kn->n", self.shares, shifted), probabilities

    def loss(self, logits: Floats) -> tuple[float, Floats]:
        """The summed cross-entropy, and the probabilities. Being a sum, it says little when cases are few."""
        losses, probabilities = self.losses(logits)
        return float(losses.sum()), probabilities

    def residuals(self, probabilities: Floats) -> Floats:
        """How fast the loss falls as each logit rises."""
        return self.shares - probabilities * self.weights

    def errors(self, scores: Floats) -> Floats:
        """What each case's answer costs."""
        answers = best_class(scores, self.ruled_out)
        errors: Floats = self.weights - self.shares[answers, np.arange(len(answers))]
        return errors
