"""What edits would gain, by a score test: near a fit the loss is a parabola, so no edit needs a fit of its own."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from hes.arrays import TINY, Floats, Ints
from hes.refinement.translation.draft import Edit, Vote
from hes.refinement.translation.votes import NEW_PULL, Fit

_LARGEST_NEW_WEIGHT = 4.0  # In logits. Further out, the parabola is no guide.
_LEAST_FACTOR, _LARGEST_FACTOR = 0.2, 3.0  # On the weights of a rule that is reworded.


class _Tied(NamedTuple):
    """The votes of an edited rule. They cannot give way as they please: they go with it, times the edit's size."""

    votes: Ints
    weights: Floats
    stiffness: Floats  # The curvature of the loss in these weights, when the others are refitted.


def forecast(fit: Fit, edits: Sequence[Edit], shifts: Floats) -> tuple[Floats, Floats]:
    """How far each edit should lower the loss once all weights are refitted, and at what size.

    `shifts` are those of the edits, stacked. A size is a new vote's weight, or else a factor on the edited rule's.
    """
    slopes, curvatures, yielding = _parabolas(fit, np.array([edit.direction for edit in edits]), shifts)
    costs, sizes = np.zeros(len(edits)), np.ones(len(edits))
    tied_to = cache(partial(_tied, fit))
    for at, edit in enumerate(edits):
        if edit.added:
            curvatures[at] += NEW_PULL
            sizes[at] = min(max(slopes[at] / curvatures[at], -_LARGEST_NEW_WEIGHT), _LARGEST_NEW_WEIGHT)
        elif tied := tied_to(edit.removed or edit.voters):
            votes, weights, stiffness = tied
            moved = weights + yielding[at, votes]
            pushed = moved @ stiffness
            slopes[at] += pushed @ weights
            curvatures[at] += pushed @ moved
            costs[at] = 0.5 * weights @ stiffness @ weights
            if edit.only_rewords:
                sizes[at] = min(max(slopes[at] / curvatures[at], _LEAST_FACTOR), _LARGEST_FACTOR)
            elif edit.removes_its_voter:
                costs[at] -= fit.design.pull_at_zero[votes].sum()  # A vote that is gone is pulled no more.
    return sizes * slopes - 0.5 * curvatures * sizes**2 - costs, sizes


def _parabolas(fit: Fit, directions: Floats, shifts: Floats) -> tuple[Floats, Floats, Floats]:
    """For each edit: how fast the loss falls along it, how it curves, and how far each weight gives way to it."""
    means, by_case = fit.spread_along(directions)
    slopes = ((shifts @ fit.residuals.T) * directions).sum(axis=1)
    overlaps = (shifts @ fit.weighted_sway.T) * directions[:, fit.design.classes]
    overlaps -= (shifts * means) @ fit.weighted_sway.T
    yielding = overlaps @ fit.inverse_curvature[:-1, :-1]
    alone = np.einsum("en,en,en->e", shifts, shifts, by_case)
    return slopes, np.maximum(alone - (yielding * overlaps).sum(axis=1), TINY), yielding


def _tied(fit: Fit, which: Vote | tuple[str, ...]) -> _Tied | None:
    """One vote, or all those of some rules."""
    chosen = [vote == which if isinstance(which, Vote) else vote.rule in which for vote in fit.design.votes]
    if not len(votes := np.flatnonzero(chosen)):
        return None
    return _Tied(votes, fit.position[votes], np.asarray(np.linalg.inv(fit.inverse_curvature[votes[:, None], votes])))
