"""Putting an edit in the form that its gain is forecast from."""

from collections.abc import Mapping
from itertools import count

import numpy as np

from hes.arrays import TINY, Floats
from hes.language.conditions import Condition
from hes.refinement.translation.degrees import Degrees
from hes.refinement.translation.draft import Edit, Vote
from hes.refinement.translation.votes import Fit

_NEW = count()  # Only to tell new rules apart. They get their names once they are settled.


def new_vote(fit: Fit, rule: str | None, value: int, degrees: Floats, condition: Condition | None) -> Edit:
    """A vote for a rule that is there, or with no `rule` for a new one with this condition."""
    name = rule or f" {next(_NEW)}"
    return Edit(np.eye(len(fit.chances))[value], degrees, {name: condition} if condition else {}, Vote(name, value))


class Trial:
    """Works out what rewording or removing one rule would do to the logits, at the present weights."""

    def __init__(self, degrees: Degrees, fit: Fit) -> None:
        conditions = fit.draft.conditions
        directions: dict[str, Floats] = {}  # What each voting rule adds to the logits where it holds.
        for vote, weight in fit.draft.weights.items():
            if vote.rule:
                direction = directions.setdefault(vote.rule, np.zeros(len(fit.chances)))
                direction[vote.value] += -weight if vote.against else weight
        self.degrees, self.conditions, self.directions = degrees, conditions, directions
        self._nothing = np.zeros(len(fit.chances)), np.zeros(fit.chances.shape[1])
        self._feeding = {rule for links in degrees.feeders.values() for rule, _ in links}
        self._nodes = dict(zip(directions, degrees.nodes(conditions, [conditions[n] for n in directions]), strict=True))

    def degrees_of(self, condition: Condition) -> Floats:
        return self.degrees.of(self.degrees.nodes(self.conditions, [condition])[0])

    def edit(self, reworded: Mapping[str, Condition | None]) -> Edit:
        degrees, conditions, voters = self.degrees, self.conditions, reworded
        if not self._feeding.isdisjoint(reworded):  # A concept changes, so any voter may.
            conditions = {key: each for key, each in {**conditions, **reworded}.items() if each}
            voters = {voter: conditions.get(voter) for voter in self.directions}
        changes, moved = [], []
        for voter, now in voters.items():
            node = degrees.nodes(conditions, [now])[0] if now else None
            if node != self._nodes[voter]:
                before = degrees.of(self._nodes[voter])
                moved.append(voter)
                changes.append((self.directions[voter], -before if node is None else degrees.of(node) - before))
        return Edit(*self._as_one(changes), reworded, voters=tuple(moved))

    def _as_one(self, changes: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """One direction and shift for several votes that move. The direction is that of the one that moves most."""
        if len(changes) == 1:
            return changes[0]
        main, _ = max(changes, key=lambda each: np.abs(each[0]).max() * np.abs(each[1]).sum(), default=self._nothing)
        main = main - main.mean()
        total = sum((shift * (direction @ main) for direction, shift in changes), self._nothing[1])
        return main, total / max(main @ main, TINY)
