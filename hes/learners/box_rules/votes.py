"""Choosing a few boxes, each cut down to its telling edges, and how much each one's vote weighs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from hes.arrays import Flags, Floats, Ints
from hes.learners.box_rules.edges import Degrees, Split

_MOST_EDGES = 4
_RIDGE = 0.5
_PRICE = 0.15  # What a condition must gain in log-likelihood, times the log of the number of cases.


@dataclass(frozen=True)
class BoxRule:
    label: int
    edges: tuple[int, ...]  # Rows of the table of degrees.


@dataclass(frozen=True)
class WeightFit:
    """Votes with the weights that suit the training cases best."""

    votes: tuple[BoxRule, ...]
    weights: Floats
    defaults: Floats  # One for each class.
    chances: Floats  # Classes × cases.
    loss: float


@dataclass(frozen=True)
class CandidateBoxes:
    """Boxes from which a vote may be made."""

    labels: Ints
    allowed: Flags  # Boxes × edges: the edges that the box lies within.
    first_edges: Ints  # The edge to begin with, or -1 for any.


class GreedySelection:
    """Adds the vote that best mends the errors so far, for as long as one is worth its conditions."""

    def __init__(self, cuts: Sequence[Split], degrees: Degrees, truth: Floats, most_cuts: int) -> None:
        """`truth` is classes × cases: each case's cost in the row of its class, and 0 in the others."""
        self.degrees, self.truth, self._costs = degrees, truth, truth.sum(axis=0)
        self._most_cuts = most_cuts
        self._price = _PRICE * math.log(degrees.shape[1])
        self._inputs = np.repeat(np.unique([cut.input for cut in cuts], return_inverse=True)[1], 2)
        self._is_ramp = np.repeat([bool(cut.ramp) for cut in cuts], 2)

    def hold(self, candidates: CandidateBoxes, most: int) -> WeightFit:
        """At most so many votes from these boxes."""
        tally = self.weigh(())
        for _ in range(2 * most):
            if (vote := self._best_vote(candidates, tally)) is None:
                break
            trial = self._thinned(self.weigh((*tally.votes, vote), np.append(tally.weights, 0)), most)
            if self._merit(trial) <= self._merit(tally) + 1e-6:
                break
            tally = trial
        return tally

    def cover(self, vote: BoxRule) -> Floats:
        """The degree of its condition in each case."""
        cover: Floats = self.degrees[list(vote.edges)].prod(axis=0, dtype=float)
        return cover

    def weigh(self, votes: Sequence[BoxRule], start: Floats | None = None) -> WeightFit:
        """Softmax regression on the votes, with no negative weight."""
        covers = np.array([self.cover(vote) for vote in votes]).reshape(len(votes), self.truth.shape[1])
        whose = np.eye(len(self.truth))[:, [vote.label for vote in votes]]

        def logs(values: Floats) -> Floats:
            scores = (whose * values[: len(votes)]) @ covers + values[len(votes) :, None]
            return np.asarray(log_softmax(scores, axis=0))

        def loss(values: Floats) -> tuple[float, Floats]:
            chances = logs(values)
            errors = np.exp(chances) * self._costs - self.truth
            slopes = np.concatenate([(errors @ covers.T * whose).sum(axis=0), errors.sum(axis=1)])
            return ridge @ values**2 / 2 - (self.truth * chances).sum(), slopes + ridge * values

        ridge = np.repeat([_RIDGE, 0.01], [len(votes), len(self.truth)])
        first = np.concatenate([np.zeros(len(votes)) if start is None else start, np.zeros(len(self.truth))])
        bounds = [(0, None)] * len(votes) + [(None, None)] * len(self.truth)
        found = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
        return WeightFit(tuple(votes), found.x[: len(votes)], found.x[len(votes) :], np.exp(logs(found.x)), found.fun)

    def _merit(self, tally: WeightFit) -> float:
        return -tally.loss - self._price * sum(len(vote.edges) for vote in tally.votes)

    def _thinned(self, tally: WeightFit, most: int) -> WeightFit:
        """Without the earlier votes that the newest has made needless, and with at most `most`."""
        while len(tally.votes) > 1:
            spread = tally.chances * (1 - tally.chances) * self._costs
            worth = [
                weight**2 * np.cov(self.cover(vote), aweights=spread[vote.label] + 1e-12) * spread[vote.label].sum()
                for vote, weight in zip(tally.votes, tally.weights, strict=True)
            ]
            weakest = int(np.argmin(np.divide(worth, [len(vote.edges) for vote in tally.votes])))
            trial = self.weigh(tally.votes[:weakest] + tally.votes[weakest + 1 :], np.delete(tally.weights, weakest))
            if len(tally.votes) <= most and self._merit(trial) < self._merit(tally):
                break
            tally = trial
        return tally

    def _best_vote(self, candidates: CandidateBoxes, tally: WeightFit) -> BoxRule | None:
        """Give every box its edges one by one, each time the one of most gain, and return the best on the way."""
        usable, surcharge = self._vocabulary(tally)
        allowed, prices = candidates.allowed & usable, np.zeros((len(candidates.labels), 1))
        drafts = candidates.labels[:, None]  # A row for each box: its class, and then its edges so far.
        best, best_gain = None, 0.0
        for depth in range(_MOST_EDGES):
            gains = np.where(allowed, self._gains(drafts, tally) - prices - self._price - surcharge, -np.inf)
            edges = gains.argmax(axis=1)
            if depth == 0:
                edges = np.where(candidates.first_edges < 0, edges, candidates.first_edges)
            drafts = np.column_stack([drafts, edges])
            reached = gains[np.arange(len(edges)), edges]
            if reached.max() > best_gain:
                label, *chosen = drafts[reached.argmax()].tolist()
                best, best_gain = BoxRule(label, tuple(chosen)), reached.max()
            prices += self._price + surcharge[edges, None]
            allowed &= self._compatible(edges) & np.isfinite(reached)[:, None]
        return best

    def _gains(self, drafts: Ints, tally: WeightFit) -> Floats:
        """Drafts × edges: the loss that a vote with that further edge would save, by one Newton step."""
        different, places = np.unique(drafts, axis=0, return_inverse=True)  # Many boxes begin alike.
        labels, *edges = different.T
        errors = (self.truth - tally.chances * self._costs).astype(np.float32)[labels]
        spread = (tally.chances * (1 - tally.chances) * self._costs).astype(np.float32)[labels]
        totals = spread.sum(axis=1, keepdims=True) + 1e-6
        for each in edges:
            errors, spread = errors * self.degrees[each], spread * self.degrees[each]
        pull, mass = errors @ self.degrees.T, spread @ self.degrees.T
        gains: Floats = pull * np.abs(pull) / (2 * (np.maximum(mass - mass**2 / totals, 0) + _RIDGE + 1))
        return gains[places.ravel()]

    def _vocabulary(self, tally: WeightFit) -> tuple[Flags, Floats]:
        """The edges that leave no input with too many cuts, even two at once, and what each costs for adding one."""
        used = {edge // 2 for vote in tally.votes for edge in vote.edges}
        new = self._is_ramp & ~np.isin(np.arange(len(self._inputs)) // 2, list(used))
        cuts_by_input = np.bincount(self._inputs[[2 * cut for cut in used]], minlength=self._inputs.max() + 1)
        counts = cuts_by_input[self._inputs]
        return ~new | (counts < self._most_cuts - 1), new * (counts > 0) * self._price / 2

    def _compatible(self, edges: Ints) -> Flags:
        """For each of these edges, those that may join it: a number has one edge each way, a category many."""
        every = np.arange(len(self._inputs))
        same_way = self._is_ramp & (self._inputs == self._inputs[edges, None]) & (every % 2 == edges[:, None] % 2)
        compatible: Flags = ~same_way & (every // 2 != edges[:, None] // 2)
        return compatible
