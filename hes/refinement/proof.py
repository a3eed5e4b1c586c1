"""The burden of proof. A network must do better on cases that it never saw before any rule is changed."""

import math

import numpy as np

from hes.arrays import Floats
from hes.engine.answers import Answers
from hes.refinement.teacher import Teacher

PROOF = 1.0  # Standard errors by which it must do better.
_SCALES = (0.5, 1, 2, 3, 5, 8, 15)


class Rehearsal:
    def __init__(self, teacher: Teacher, expert: Answers, seed: int) -> None:
        self.targets, self.expert = teacher.targets, expert
        self.rows, self.logits = teacher.rehearsal(seed)
        self.losses = self._losses(self.logits)
        self.loss = float(self.losses.mean()) if len(self.rows) else math.inf

    def beats_the_rules(self) -> bool:
        errors = (self.targets.errors(self.expert.scores) - self.targets.errors(self.logits))[self.rows]
        # The rules get the calibration that suits them best.
        losses = min((self._losses(scale * self.expert.scores) for scale in _SCALES), key=np.sum) - self.losses
        self.strengths = _strength(errors), _strength(losses)
        return self.strengths[0] > 0 and sum(self.strengths) / 2 > PROOF

    def beats_guessing(self) -> bool:
        shares = np.log(self.targets.shares.sum(axis=1, keepdims=True) + 1) + np.zeros_like(self.logits)
        return _strength(self._losses(shares) - self.losses) > PROOF

    def _losses(self, logits: Floats) -> Floats:
        return self.targets.losses(logits)[0][self.rows]


def _strength(gains: Floats) -> float:
    """Their sum, in standard errors."""
    return float(gains.sum() / (math.sqrt(gains @ gains) + 1e-9))
