"""Refitting the weights of a draft by Newton's method, and forecasting an edit's gain by a score test."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import TINY, Floats, Ints
from hes.fitting.loss import Targets
from hes.language.conditions import Condition, negate
from hes.refinement.translation.draft import Degrees, DraftVote, Edit, RuleDraft

_FIXED_PENALTY = 1e4
_LONGEST_STEP = 6  # In logits, for any one weight. Newton's method overshoots where the loss is nearly flat.
_STRIDES = (1.0, 0.4, 0.1)  # Shares of a step, which are tried in turn.
_LEAST_FALL = 0.02  # In the loss, for a step to be worth taking.
_HOPE_FACTOR, _HOPE_MARGIN = 2, 0.5  # How far the loss may yet fall beyond what one step promises.


@dataclass(frozen=True)
class WeightFitter:
    """All that stays the same while an output's drafts are compared."""

    degrees: Degrees
    targets: Targets
    written: Mapping[DraftVote, float]  # The expert's weights.
    fixed: Collection[str]  # The rules whose weights must stay.

    def fit(self, draft: RuleDraft, steps: int, hopeless_above: float = np.inf) -> "WeightFit":
        """The draft with better weights. It gives up once the loss cannot come below `hopeless_above`."""
        fit = WeightFit(Design(self, draft), np.array([*draft.weights.values(), draft.scale]))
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

    def __init__(self, fitter: WeightFitter, draft: RuleDraft) -> None:
        self.fitter, self.draft, self.votes = fitter, draft, list(draft.weights)
        self.degrees = self._degrees()  # Shaped (vote, case).
        self.classes = np.array([vote.value for vote in self.votes])
        self.signs = np.array([-1.0 if vote.against else 1.0 for vote in self.votes])
        self.directions = (np.arange(len(fitter.targets.shares))[:, None] == self.classes) * self.signs  # (class, vote)
        written = np.array([fitter.written.get(vote, 0.0) for vote in self.votes])
        penalties = np.where(written > 0, hp.Editing.expert_penalty, hp.Editing.new_penalty)
        penalties[[vote.rule in fitter.fixed for vote in self.votes]] = _FIXED_PENALTY
        self.penalties = _penalty_matrix(penalties, written)
        self.rest = np.append(written, 1.0) * hp.Backprop.usual_scale  # The position at which there is no penalty.
        self.penalty_at_zero = 0.5 * np.minimum(penalties, hp.Editing.expert_penalty) * (written * draft.scale) ** 2

    def _degrees(self) -> Floats:
        degrees, conditions = self.fitter.degrees, self.draft.conditions
        nodes = iter(degrees.nodes(conditions, [conditions[vote.rule] for vote in self.votes if vote.rule]))
        always = np.ones(self.fitter.targets.shares.shape[1])
        return np.array([degrees.of(next(nodes)) if vote.rule else always for vote in self.votes])

    def strongest(self, weights: Floats) -> Floats:
        """Under min-max, 1 where a vote is the one that counts for or against its class."""
        votes, wins = self.degrees * weights[:, None], np.zeros_like(self.degrees)
        boxes = self.classes * 2 + (self.signs < 0)
        for box in np.unique(boxes):
            members = np.flatnonzero(boxes == box)
            wins[members[votes[members].argmax(axis=0)], np.arange(votes.shape[1])] = 1
        return wins


def _penalty_matrix(penalties: Floats, written: Floats) -> Floats:
    """The penalties are on each weight's distance from the expert's at the current scale, and lightly on that scale."""
    distances = np.hstack([np.eye(len(written)), -written[:, None]])
    matrix: Floats = distances.T @ (penalties[:, None] * distances)
    matrix[-1, -1] += hp.Editing.scale_penalty
    return matrix


class WeightFit:
    """A draft on the distillation set. Its position holds the weight of each vote, and last the scale."""

    def __init__(self, design: Design, position: Floats) -> None:
        self.design, self.fitter, self.position = design, design.fitter, position
        position[-1] = max(position[-1], hp.Editing.least_scale)
        self._counted = design.degrees
        if self.fitter.degrees.logic == "minmax":
            np.maximum(position, 0, out=position)
            self._counted = design.degrees * design.strongest(position[:-1])
        self.logits = (design.directions * position[:-1]) @ self._counted
        loss, self.probabilities = self.fitter.targets.loss(self.logits)
        away = position - design.rest
        self.loss = loss + 0.5 * float(away @ design.penalties @ away)

    def moved(self, step: Floats) -> "WeightFit | None":
        """By the longest share of the step that lowers the loss, if any does."""
        for stride in _STRIDES:
            if (tried := WeightFit(self.design, self.position + stride * step)).loss < self.loss:
                return tried
        return None

    @cached_property
    def draft(self) -> RuleDraft:
        *weights, scale = self.position.tolist()
        return RuleDraft(self.design.draft.conditions, dict(zip(self.design.votes, weights, strict=True)), scale)

    @cached_property
    def new_rules(self) -> dict[Condition, str]:
        """Their names, by their conditions."""
        written = self.fitter.degrees.conditions
        return {each: name for name, each in self.design.draft.conditions.items() if name not in written}

    @cached_property
    def residuals(self) -> Floats:
        return self.fitter.targets.residuals(self.probabilities)

    @cached_property
    def _sway(self) -> Floats:
        """How far each vote's weight moves the mean logit of each case."""
        sway: Floats = self._counted * self.probabilities[self.design.classes] * self.design.signs[:, None]
        return sway

    @cached_property
    def weighted_sway(self) -> Floats:
        return self._sway * self.fitter.targets.weights

    @cached_property
    def inverse_hessian(self) -> Floats:
        design = self.design
        hessian = design.penalties.copy()
        hessian[:-1, :-1] -= self.weighted_sway @ self._sway.T
        for value in range(len(self.probabilities)):
            same = np.flatnonzero(design.classes == value)
            hessian[same[:, None], same] += self.weighted_sway[same] @ self._counted[same].T * design.signs[same]
        return np.asarray(np.linalg.inv(hessian))

    def newton_step(self) -> tuple[Floats, float]:
        """The step to the least loss, and how far the loss should fall."""
        design = self.design
        gradient = design.penalties @ (self.position - design.rest)
        gradient[:-1] -= ((self._counted @ self.residuals.T) * design.directions.T).sum(axis=1)
        step = -self.inverse_hessian @ gradient
        shortening = min(1.0, _LONGEST_STEP / max(np.abs(step).max(), TINY))
        return step * shortening, -0.5 * float(step @ gradient)

    def spread_along(self, directions: Floats) -> tuple[Floats, Floats]:
        """For directions among the classes: each case's mean along it, and the curvature of its loss."""
        means = directions @ self.probabilities
        return means, (directions**2 @ self.probabilities - means**2) * self.fitter.targets.weights


class _Tied(NamedTuple):
    """The votes of an edited rule. They cannot give way as they please: they go with it, times the edit's size."""

    votes: Ints
    weights: Floats
    stiffness: Floats  # The curvature of the loss in these weights, when the others are refitted.


def forecast(fit: WeightFit, edits: Sequence[Edit], shifts: Floats) -> tuple[Floats, Floats]:
    """How far each edit should lower the loss once all weights are refitted, and at what size.

    `shifts` are those of the edits, stacked. A size is a new vote's weight, or else a factor on the edited rule's.
    """
    gradients, curvatures, yielding = _parabolas(fit, np.array([edit.direction for edit in edits]), shifts)
    costs, sizes = np.zeros(len(edits)), np.ones(len(edits))
    tied_to = cache(partial(_tied, fit))
    for at, edit in enumerate(edits):
        if edit.added:
            curvatures[at] += hp.Editing.new_penalty
            sizes[at] = min(
                max(gradients[at] / curvatures[at], -hp.Editing.largest_new_weight), hp.Editing.largest_new_weight
            )
        elif tied := tied_to(edit.removed or edit.voters):
            votes, weights, stiffness = tied
            moved = weights + yielding[at, votes]
            pushed = moved @ stiffness
            gradients[at] += pushed @ weights
            curvatures[at] += pushed @ moved
            costs[at] = 0.5 * weights @ stiffness @ weights
            if edit.only_rewords:
                sizes[at] = min(max(gradients[at] / curvatures[at], hp.Editing.least_factor), hp.Editing.largest_factor)
            elif edit.removes_its_voter:
                costs[at] -= fit.design.penalty_at_zero[votes].sum()  # A vote that is gone is penalised no more.
    return sizes * gradients - 0.5 * curvatures * sizes**2 - costs, sizes


def _parabolas(fit: WeightFit, directions: Floats, shifts: Floats) -> tuple[Floats, Floats, Floats]:
    """For each edit: how fast the loss falls along it, how it curves, and how far each weight gives way to it."""
    means, by_case = fit.spread_along(directions)
    gradients = ((shifts @ fit.residuals.T) * directions).sum(axis=1)
    overlaps = (shifts @ fit.weighted_sway.T) * directions[:, fit.design.classes]
    overlaps -= (shifts * means) @ fit.weighted_sway.T
    yielding = overlaps @ fit.inverse_hessian[:-1, :-1]
    alone = np.einsum("en,en,en->e", shifts, shifts, by_case)
    return gradients, np.maximum(alone - (yielding * overlaps).sum(axis=1), TINY), yielding


def _tied(fit: WeightFit, which: DraftVote | tuple[str, ...]) -> _Tied | None:
    """One vote, or all those of some rules."""
    chosen = [vote == which if isinstance(which, DraftVote) else vote.rule in which for vote in fit.design.votes]
    if not len(votes := np.flatnonzero(chosen)):
        return None
    return _Tied(votes, fit.position[votes], np.asarray(np.linalg.inv(fit.inverse_hessian[votes[:, None], votes])))


def apply_edit(fit: WeightFit, edit: Edit, size: float) -> RuleDraft:
    """The fit's draft after the edit. `size` is the one that was forecast."""
    draft = fit.draft.reworded(edit.conditions)
    conditions = draft.conditions
    weights = {vote: weight for vote, weight in draft.weights.items() if vote != edit.removed}
    if edit.voters:
        weights.update({vote: weight * size for vote, weight in weights.items() if vote.rule in edit.voters})
    elif edit.added:
        cast = _additive_vote if fit.fitter.degrees.logic == "additive" else _competing_vote
        vote, weight = cast(fit, edit, edit.added, size)
        weights[vote] = weights.get(vote, 0.0) + weight
        if vote.rule != edit.added.rule:  # Another rule carries the vote, so the new one is not needed.
            conditions = fit.draft.conditions
    return RuleDraft(conditions, weights, draft.scale)


def _additive_vote(fit: WeightFit, edit: Edit, vote: DraftVote, size: float) -> tuple[DraftVote, float]:
    """A new rule that is there already, or its opposite, can carry the vote."""
    for condition in filter(None, edit.conditions.values()):
        for twin, sign in ((condition, 1), (negate(condition), -1)):
            if twin in fit.new_rules:
                return vote._replace(rule=fit.new_rules[twin]), sign * size
    return vote, size


def _competing_vote(fit: WeightFit, edit: Edit, vote: DraftVote, size: float) -> tuple[DraftVote, float]:
    """Under min-max no weight is negative, and only the strongest counts, so a new one must start above its rivals."""
    if size < 0:
        vote = DraftVote(vote.rule, 1 - vote.value) if len(fit.logits) == 2 else vote._replace(against=True)
    rivals = 0.0 if vote.against else float(fit.logits[vote.value] @ edit.shift / (edit.shift.sum() + TINY))
    return vote, abs(size) + max(rivals, 0.0)
