"""The burden of proof. A network must do better on cases that it never saw before any rule is changed."""

import math

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.answers import Answers
from hes.evaluation.folds import folds
from hes.refinement.teaching.teacher import Teacher

_SCALES = (0.5, 1, 2, 3, 5, 8, 15)  # The calibrations that are tried for the rules.
_SHARPNESSES = (1.1, 1.25, 1.5, 2.0, 2.5)
_FEW = 400  # Up to so many cases there are five folds, and then three.
_MANY = 1500  # Of more cases than this, holding out one fold is enough.
_LEAST_BURDEN, _MOST_BURDEN = 0.4, 1.4  # In standard errors.
_UNIT_BURDEN_CASES = 160  # So many cases bear a burden of 1.


class Rehearsal:
    """A cross-validation of the network. `logits` holds those of each case in `rows`, from a fit without it."""

    def __init__(self, teacher: Teacher, expert: Answers, seed: int) -> None:
        self.teacher, self.targets, self.expert, self.seed = teacher, teacher.targets, expert, seed
        size = len(teacher.cases)
        held_out = self._folds(5 if size <= _FEW else 3, seed)
        if size > _MANY:
            held_out = held_out[:1]
        self.rows = np.sort(np.concatenate([np.arange(0), *held_out]))
        self.logits = teacher.unseen_logits(held_out)
        self.loss = float(self._losses(self.logits).mean()) if len(self.rows) else math.inf
        # It is heavier with few cases, where a change made in error does more harm.
        self.burden = min(max((_UNIT_BURDEN_CASES / size) ** 2, _LEAST_BURDEN), _MOST_BURDEN)

    def beats_the_rules(self) -> bool:
        """In errors, and on average in errors and loss."""
        gains = self._gains(self.logits)
        if abs(_strength(gains).mean() - self.burden) < 1 and len(self.teacher.cases) <= _MANY:
            # A close call must not hang on one way of dealing the folds. Twice the folds count twice.
            again = self.teacher.unseen_logits(self._folds(10, self.seed + 1))
            gains = (gains + 2 * self._gains(again)) / 3
        in_errors, in_loss = _strength(gains)
        return bool(in_errors > 0 and (in_errors + in_loss) / 2 > self.burden)

    def beats_guessing(self) -> bool:
        """In loss, against giving each class its share of the cases, and by at least one standard error."""
        shares = np.log(self.targets.shares.sum(axis=1, keepdims=True) + 1) + np.zeros_like(self.logits)
        return bool(_strength(self._losses(shares) - self._losses(self.logits)) > max(self.burden, 1))

    def sharpness(self) -> float:
        """The factor on the network's logits that suits unseen cases best. Its pulls tend to make it too modest."""
        return min(_SHARPNESSES, key=lambda factor: self._losses(factor * self.logits).sum())

    def _folds(self, count: int, seed: int) -> list[Ints]:
        return [rows for _, rows in folds(self.teacher.cases, count, seed)]

    def _gains(self, logits: Floats) -> Floats:
        """Over the rules, for each case: in errors, and in loss. The rules get the calibration that suits them best."""
        errors = (self.targets.errors(self.expert.scores) - self.targets.errors(logits))[self.rows]
        losses = min((self._losses(scale * self.expert.scores) for scale in _SCALES), key=np.sum)
        return np.array([errors, losses - self._losses(logits)])

    def _losses(self, logits: Floats) -> Floats:
        return self.targets.losses(logits)[0][self.rows]


def _strength(gains: Floats) -> Floats:
    """Their sum, in standard errors. One imagined case of doubt keeps a single lucky case from counting as proof."""
    return np.asarray(gains.sum(axis=-1) / np.sqrt((gains**2).sum(axis=-1) + 1))
