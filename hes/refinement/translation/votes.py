"""Refitting the weights of a draft by Newton's method."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hes.arrays import TINY, Floats
from hes.language.conditions import Condition
from hes.network.targets import Targets
from hes.network.wiring import USUAL_SCALE
from hes.refinement.translation.degrees import Degrees
from hes.refinement.translation.draft import Draft, Vote

EXPERT_PULL = 1.0  # On a weight in logits: toward the expert's,
NEW_PULL = 0.1  # or toward 0 for a new vote.
_FIXED_PULL = 1e4
_SCALE_PULL = 0.05
_LEAST_SCALE = 0.5
_LONGEST_STEP = 6  # In logits, for any one weight. Newton's method overshoots where the loss is nearly flat.
_STRIDES = (1.0, 0.4, 0.1)  # Shares of a step, which are tried in turn.
_LEAST_FALL = 0.02  # In the loss, for a step to be worth taking.
_HOPE_FACTOR, _HOPE_MARGIN = 2, 0.5  # How far the loss may yet fall beyond what one step promises.


@dataclass(frozen=True)
class Ballot:
    """All that stays the same while an output's drafts are compared."""

    degrees: Degrees
    targets: Targets
    written: Mapping[Vote, float]  # The expert's weights.
    fixed: Collection[str]  # The rules whose weights must stay.

    def fit(self, draft: Draft, steps: int, hopeless_above: float = np.inf) -> "Fit":
        """The draft with better weights. It gives up once the loss cannot come below `hopeless_above`."""
        fit = Fit(Design(self, draft), np.array([*draft.weights.values(), draft.scale]))
        for _ in range(steps):
            step, fall = fit.newton_step()
            if fall < _LEAST_FALL or fit.loss - _HOPE_FACTOR * fall - _HOPE_MARGIN > hopeless_above:
                break
            if (better := fit.moved(step)) is None:
                break
            fit = better
        return fit


class Design:
    """A draft's votes as arrays: all that stays the same while their weights are fitted."""

    def __init__(self, ballot: Ballot, draft: Draft) -> None:
        self.ballot, self.draft, self.votes = ballot, draft, list(draft.weights)
        self.degrees = self._degrees()  # Shaped (vote, case).
        self.classes = np.array([vote.value for vote in self.votes])
        self.signs = np.array([-1.0 if vote.against else 1.0 for vote in self.votes])
        self.directions = (np.arange(len(ballot.targets.shares))[:, None] == self.classes) * self.signs  # (class, vote)
        written = np.array([ballot.written.get(vote, 0.0) for vote in self.votes])
        pulls = np.where(written > 0, EXPERT_PULL, NEW_PULL)
        pulls[[vote.rule in ballot.fixed for vote in self.votes]] = _FIXED_PULL
        self.pulls = _pull_matrix(pulls, written)
        self.rest = np.append(written, 1.0) * USUAL_SCALE  # The position at which nothing pulls.
        self.pull_at_zero = 0.5 * np.minimum(pulls, EXPERT_PULL) * (written * draft.scale) ** 2

    def _degrees(self) -> Floats:
        degrees, conditions = self.ballot.degrees, self.draft.conditions
        nodes = iter(degrees.nodes(conditions, [conditions[vote.rule] for vote in self.votes if vote.rule]))
        always = np.ones(self.ballot.targets.shares.shape[1])
        return np.array([degrees.of(next(nodes)) if vote.rule else always for vote in self.votes])

    def strongest(self, weights: Floats) -> Floats:
        """Under min-max, 1 where a vote is the one that counts for or against its class."""
        votes, wins = self.degrees * weights[:, None], np.zeros_like(self.degrees)
        boxes = self.classes * 2 + (self.signs < 0)
        for box in np.unique(boxes):
            members = np.flatnonzero(boxes == box)
            wins[members[votes[members].argmax(axis=0)], np.arange(votes.shape[1])] = 1
        return wins


def _pull_matrix(pulls: Floats, written: Floats) -> Floats:
    """The pulls are on each weight's distance from the expert's at the current scale, and lightly on that scale."""
    distances = np.hstack([np.eye(len(written)), -written[:, None]])
    matrix: Floats = distances.T @ (pulls[:, None] * distances)
    matrix[-1, -1] += _SCALE_PULL
    return matrix


class Fit:
    """A draft on the lessons. Its position holds the weight of each vote, and last the scale."""

    def __init__(self, design: Design, position: Floats) -> None:
        self.design, self.ballot, self.position = design, design.ballot, position
        position[-1] = max(position[-1], _LEAST_SCALE)
        self._counted = design.degrees
        if self.ballot.degrees.logic == "minmax":
            np.maximum(position, 0, out=position)
            self._counted = design.degrees * design.strongest(position[:-1])
        self.logits = (design.directions * position[:-1]) @ self._counted
        loss, self.chances = self.ballot.targets.loss(self.logits)
        away = position - design.rest
        self.loss = loss + 0.5 * float(away @ design.pulls @ away)

    def moved(self, step: Floats) -> "Fit | None":
        """By the longest share of the step that lowers the loss, if any does."""
        for stride in _STRIDES:
            if (tried := Fit(self.design, self.position + stride * step)).loss < self.loss:
                return tried
        return None

    @cached_property
    def draft(self) -> Draft:
        *weights, scale = self.position.tolist()
        return Draft(self.design.draft.conditions, dict(zip(self.design.votes, weights, strict=True)), scale)

    @cached_property
    def new_rules(self) -> dict[Condition, str]:
        """Their names, by their conditions."""
        written = self.ballot.degrees.conditions
        return {each: name for name, each in self.design.draft.conditions.items() if name not in written}

    @cached_property
    def residuals(self) -> Floats:
        return self.ballot.targets.residuals(self.chances)

    @cached_property
    def _sway(self) -> Floats:
        """How far each vote's weight moves the mean logit of each case."""
        sway: Floats = self._counted * self.chances[self.design.classes] * self.design.signs[:, None]
        return sway

    @cached_property
    def weighted_sway(self) -> Floats:
        return self._sway * self.ballot.targets.weights

    @cached_property
    def inverse_curvature(self) -> Floats:
        design = self.design
        curvature = design.pulls.copy()
        curvature[:-1, :-1] -= self.weighted_sway @ self._sway.T
        for value in range(len(self.chances)):
            same = np.flatnonzero(design.classes == value)
            curvature[same[:, None], same] += self.weighted_sway[same] @ self._counted[same].T * design.signs[same]
        return np.asarray(np.linalg.inv(curvature))

    def newton_step(self) -> tuple[Floats, float]:
        """The step to the least loss, and how far the loss should fall."""
        design = self.design
        slope = design.pulls @ (self.position - design.rest)
        slope[:-1] -= ((self._counted @ self.residuals.T) * design.directions.T).sum(axis=1)
        step = -self.inverse_curvature @ slope
        shortening = min(1.0, _LONGEST_STEP / max(np.abs(step).max(), TINY))
        return step * shortening, -0.5 * float(step @ slope)

    def spread_along(self, directions: Floats) -> tuple[Floats, Floats]:
        """For directions among the classes: each case's mean along it, and the curvature of its loss."""
        means = directions @ self.chances
        return means, (directions**2 @ self.chances - means**2) * self.ballot.targets.weights
