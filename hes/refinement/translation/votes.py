"""Refitting the weights of a draft by Newton's method, and forecasting what an edit would gain."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from hes.arrays import Floats, Ints
from hes.language.conditions import Condition
from hes.network.targets import Targets
from hes.network.wiring import USUAL_SCALE
from hes.refinement.translation.draft import Degrees, Draft, Edit, Vote

EXPERT_PULL = 1.0  # On a weight in logits: toward the expert's,
NEW_PULL = 0.1  # or toward 0 for a new vote.
_FIXED_PULL = 1e4
_SCALE_PULL = 0.05
_LARGEST_STEP = 4.0


@dataclass(frozen=True)
class Ballot:
    """All that stays the same while an output's drafts are compared."""

    degrees: Degrees
    targets: Targets
    written: Mapping[Vote, float]  # The expert's weights.
    fixed: Collection[str]  # The rules whose weights must stay.

    def fit(self, draft: Draft, steps: int, hopeless_above: float = np.inf) -> "Fit":
        """The draft with better weights. It gives up once the loss cannot come below `hopeless_above`."""
        fit = Fit(self, draft)
        for _ in range(steps):
            step, fall = fit.newton_step()
            if fall < 0.02 or fit.loss - 2 * fall - 0.5 > hopeless_above:
                break
            for stride in (1.0, 0.4, 0.1):
                if (tried := fit.at(fit.position + stride * step)).loss < fit.loss:
                    fit = tried
                    break
            else:
                break
        return fit


class Fit:
    """A draft on the lessons. Its position holds the weight of each vote, and last the scale."""

    def __init__(self, ballot: Ballot, draft: Draft) -> None:
        self.ballot, self._draft, self.votes = ballot, draft, list(draft.weights)
        conditions, class_count = draft.conditions, len(ballot.targets.shares)
        nodes = iter(ballot.degrees.nodes(conditions, [conditions[vote.rule] for vote in self.votes if vote.rule]))
        always = np.ones(ballot.targets.shares.shape[1])
        self.degrees = np.array([ballot.degrees.of(next(nodes)) if vote.rule else always for vote in self.votes])
        self.classes = np.array([vote.value for vote in self.votes])
        self.signs = np.array([-1.0 if vote.against else 1.0 for vote in self.votes])
        self._spread = (np.arange(class_count)[:, None] == self.classes) * self.signs
        written = np.array([ballot.written.get(vote, 0.0) for vote in self.votes])
        pulls = np.where(written > 0, EXPERT_PULL, NEW_PULL)
        pulls[[vote.rule in ballot.fixed for vote in self.votes]] = _FIXED_PULL
        # The pulls are on each weight's distance from the expert's, at the current scale.
        distances = np.hstack([np.eye(len(written)), -written[:, None]])
        self._pulls = distances.T @ (pulls[:, None] * distances)
        self._pulls[-1, -1] += _SCALE_PULL
        self._pull_at_zero = 0.5 * np.minimum(pulls, EXPERT_PULL) * (written * draft.scale) ** 2
        self._rest = np.append(written, 1.0) * USUAL_SCALE
        self._place(np.array([*draft.weights.values(), draft.scale]))

    def at(self, position: Floats) -> "Fit":
        moved = object.__new__(Fit)
        moved.__dict__ = {name: value for name, value in vars(self).items() if not hasattr(Fit, name)}
        moved._place(position)
        return moved

    def _place(self, position: Floats) -> None:
        self.position, self.counted = position, self.degrees
        position[-1] = max(position[-1], 0.5)
        if self.ballot.degrees.logic == "minmax":
            np.maximum(position, 0, out=position)
            self.counted = self.degrees * self._strongest()
        self.logits = (self._spread * position[:-1]) @ self.counted
        loss, self.chances = self.ballot.targets.loss(self.logits)
        away = position - self._rest
        self.loss = loss + 0.5 * float(away @ self._pulls @ away)

    def _strongest(self) -> Floats:
        """Under min-max, 1 where a vote is the one that counts for its class."""
        votes, wins = self.degrees * self.position[:-1, None], np.zeros_like(self.degrees)
        boxes = self.classes * 2 + (self.signs < 0)
        for box in np.unique(boxes):
            members = np.flatnonzero(boxes == box)
            wins[members[votes[members].argmax(axis=0)], np.arange(votes.shape[1])] = 1
        return wins

    @cached_property
    def draft(self) -> Draft:
        *weights, scale = self.position.tolist()
        return replace(self._draft, weights=dict(zip(self.votes, weights, strict=True)), scale=scale)

    @cached_property
    def open_rules(self) -> dict[Condition, str]:
        """The new rules, by their conditions."""
        return {
            each: name for name, each in self._draft.conditions.items() if name not in self.ballot.degrees.conditions
        }

    @cached_property
    def residuals(self) -> Floats:
        return self.ballot.targets.residuals(self.chances)

    @cached_property
    def _sway(self) -> Floats:
        """How far each vote's weight moves the mean logit of each case."""
        sway: Floats = self.counted * self.chances[self.classes] * self.signs[:, None]
        return sway

    @cached_property
    def _weighted_sway(self) -> Floats:
        return self._sway * self.ballot.targets.weights

    @cached_property
    def _inverse_curvature(self) -> Floats:
        curvature = self._pulls.copy()
        curvature[:-1, :-1] -= self._weighted_sway @ self._sway.T
        for value in range(len(self.chances)):
            same = np.flatnonzero(self.classes == value)
            curvature[same[:, None], same] += self._weighted_sway[same] @ self.counted[same].T * self.signs[same]
        return np.asarray(np.linalg.inv(curvature))

    def newton_step(self) -> tuple[Floats, float]:
        """The step to the least loss, and how far the loss should fall."""
        slope = self._pulls @ (self.position - self._rest)
        slope[:-1] -= ((self.counted @ self.residuals.T) * self._spread.T).sum(axis=1)
        step = -self._inverse_curvature @ slope
        return step * min(1.0, 6 / max(np.abs(step).max(), 1e-9)), -0.5 * float(step @ slope)

    def spread_along(self, directions: Floats) -> tuple[Floats, Floats]:
        """For directions among the classes: each case's mean along it, and the curvature of its loss."""
        means = directions @ self.chances
        return means, (directions**2 @ self.chances - means**2) * self.ballot.targets.weights

    def forecast(self, edits: Sequence[Edit], shifts: Floats) -> tuple[Floats, Floats]:
        """A score test: how far each edit should lower the loss once all weights are refitted, and at what size."""
        directions = np.array([edit.direction for edit in edits])
        means, curvatures = self.spread_along(directions)
        slopes = ((shifts @ self.residuals.T) * directions).sum(axis=1)
        overlaps = (shifts @ self._weighted_sway.T) * directions[:, self.classes]
        overlaps -= (shifts * means) @ self._weighted_sway.T
        own = np.einsum("en,en,en->e", shifts, shifts, curvatures)
        yielding = overlaps @ self._inverse_curvature[:-1, :-1]  # How far each weight gives way to the edit.
        own = np.maximum(own - (yielding * overlaps).sum(axis=1), 1e-9)
        costs, sizes = np.zeros(len(edits)), np.ones(len(edits))
        for index, edit in enumerate(edits):
            if edit.added:
                own[index] += NEW_PULL
                sizes[index] = min(max(slopes[index] / own[index], -_LARGEST_STEP), _LARGEST_STEP)
            elif tied := self._tied(edit.removed or edit.voters):
                # These votes cannot give way as they please: they go with the edited rule, times the edit's size.
                votes, stiffness, weights = tied
                moved = weights + yielding[index, votes]
                pushed = moved @ stiffness
                slopes[index] += pushed @ weights
                own[index] += pushed @ moved
                costs[index] = 0.5 * weights @ stiffness @ weights
                if not edit.removed and all(edit.conditions.values()):
                    sizes[index] = min(max(slopes[index] / own[index], 0.2), 3.0)
                elif len(edit.voters) == 1 and edit.conditions.get(edit.voters[0], True) is None:
                    costs[index] -= self._pull_at_zero[votes].sum()  # A vote that is gone is pulled no more.
        return sizes * slopes - 0.5 * own * sizes**2 - costs, sizes

    @cached_property
    def _tied(self) -> Callable[[Vote | tuple[str, ...]], tuple[Ints, Floats, Floats] | None]:
        @cache
        def tied(which: Vote | tuple[str, ...]) -> tuple[Ints, Floats, Floats] | None:
            chosen = [vote == which if isinstance(which, Vote) else vote.rule in which for vote in votes]
            if not len(found := np.flatnonzero(chosen)):
                return None
            return found, np.asarray(np.linalg.inv(inverse[found[:, None], found])), position[found]

        votes, inverse, position = self.votes, self._inverse_curvature, self.position
        return tied
