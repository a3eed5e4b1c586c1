"""The burden of proof. A network must do better on cases that it never saw before any rule is changed."""

import math

import numpy as np

from hes.arrays import Floats
from hes.engine.answers import Answers
from hes.refinement.teacher import Teacher

_SCALES = (0.5, 1, 2, 3, 5, 8, 15)


class Rehearsal:
    def __init__(self, teacher: Teacher, expert: Answers, seed: int) -> None:
        self.teacher, self.targets, self.expert = teacher, teacher.targets, expert
        self.rows, self.logits = teacher.rehearsal(seed)
        self.losses = self._losses(self.logits)
        self.loss = float(self.losses.mean()) if len(self.rows) else math.inf
        # In standard errors. It is heavier with few cases, where a change made in error does more harm.
        self.burden = min(0.25 + 90 / max(len(self.rows), 1), 1.4)

    def beats_the_rules(self) -> bool:
        errors = (self.targets.errors(self.expert.scores) - self.targets.errors(self.logits))[self.rows]
        # The rules get the calibration that suits them best.
        losses = min((self._losses(scale * self.expert.scores) for scale in _SCALES), key=np.sum) - self.losses
        return _strength(errors) > 0 and (_strength(errors) + _strength(losses)) / 2 > self.burden

    def beats_guessing(self) -> bool:
        shares = np.log(self.targets.shares.sum(axis=1, keepdims=True) + 1) + np.zeros_like(self.logits)
        return _strength(self._losses(shares) - self.losses) > max(self.burden, 1)

    def sharpness(self) -> float:
        """The factor on the network's logits that suits unseen cases best. Its pulls tend to make it too modest."""
        return min((1.1, 1.25, 1.5, 2.0, 2.5), key=lambda factor: self._losses(factor * self.logits).sum())

    def _losses(self, logits: Floats) -> Floats:
        return self.targets.losses(logits)[0][self.rows]


def _strength(gains: Floats) -> float:
    """Their sum, in standard errors. One imagined case of doubt keeps a single lucky case from counting as proof."""
    return float(gains.sum() / math.sqrt(gains @ gains + 1))
