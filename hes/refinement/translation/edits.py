"""The single edits that are worth weighing for a draft."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from hes.arrays import Floats
from hes.language.conditions import Condition, Holds, Not, names_in
from hes.language.tree import RuleBase
from hes.refinement.translation.degrees import Degrees
from hes.refinement.translation.draft import Draft, Edit
from hes.refinement.translation.screening import Screen
from hes.refinement.translation.trial import Trial, new_vote
from hes.refinement.translation.variations import variations, without_leaf
from hes.refinement.translation.votes import Fit


@dataclass(frozen=True)
class Editor:
    base: RuleBase
    degrees: Degrees
    screen: Screen
    invented: frozenset[Condition]
    closed: Collection[str]  # The rules whose condition and conclusions must stay.
    fixed: Collection[str]  # Those that may not even be removed.
    _varied: dict[int, tuple[Condition, list[Condition]]] = field(default_factory=dict)  # By identity.

    def edits(self, fit: Fit, concepts: Collection[str]) -> list[Edit]:
        """`concepts` are the open ones that may be given a vote."""
        draft = fit.draft
        trial = Trial(self.degrees, fit)
        edits = [*self._reworded(trial), *self._revoted(fit, trial)]
        for concept in self.degrees.feeders:
            if len(dropped := self.dropping(concept, draft)) > 1:  # In a single rule, that is one of its variations.
                edits.append(trial.edit(dropped))
        holds: list[Condition] = [each for name in concepts for each in (Holds(name), Not(Holds(name)))]
        for condition, degrees in zip(holds, self.degrees.table(draft.conditions, holds), strict=True):
            edits += self._best_votes(fit, None, degrees, condition)
        return edits + self.screen.edits(fit, trial)

    def dropping(self, concept: str, draft: Draft) -> dict[str, Condition | None]:
        """The rules that use a concept, without it. None of them if one may not change."""
        users = [name for name, condition in draft.conditions.items() if concept in names_in(condition)]
        reworded = {name: without_leaf(draft.conditions[name], Holds(concept)) for name in users}
        return {} if any(name in (self.closed if left else self.fixed) for name, left in reworded.items()) else reworded

    def _reworded(self, trial: Trial) -> Iterator[Edit]:
        for name, condition in trial.conditions.items():
            if name not in self.fixed:
                yield trial.edit({name: None})
            if name not in self.closed:
                for varied in self._variations(condition):
                    yield trial.edit({name: varied})
                if (original := self.degrees.conditions.get(name, condition)) is not condition:
                    yield trial.edit({name: original})

    def _variations(self, condition: Condition) -> list[Condition]:
        if id(condition) not in self._varied:
            found = variations(condition, self.base, self.invented)
            self._varied[id(condition)] = condition, [each for each in found if self.degrees.can_work_out(each)]
        return self._varied[id(condition)][1]

    def _revoted(self, fit: Fit, trial: Trial) -> Iterator[Edit]:
        """A further vote for a rule that is there, or one fewer."""
        classes, weights = np.eye(len(fit.chances)), fit.draft.weights
        for name, condition in trial.conditions.items():
            votes = [vote for vote in weights if vote.rule == name]
            if name in self.closed or not votes:
                continue
            degrees = trial.degrees_of(condition)
            if len(votes) < len(classes) - 1:
                taken = {vote.value for vote in votes}
                yield from self._best_votes(fit, name, degrees, None, taken)
            for vote in votes if len(votes) > 1 else ():
                yield Edit(classes[vote.value] * weights[vote] * (1 if vote.against else -1), degrees, removed=vote)

    def _best_votes(
        self, fit: Fit, name: str | None, degrees: Floats, condition: Condition | None, taken: Collection[int] = ()
    ) -> list[Edit]:
        """For the two classes that the degrees say most about. Where there are only two, one says it all."""
        promise = np.abs(fit.residuals @ degrees)
        values = [value for value in np.argsort(-promise, kind="stable").tolist() if value not in taken]
        return [new_vote(fit, name, value, degrees, condition) for value in values[: 2 if len(promise) > 2 else 1]]
