"""The single edits that are worth weighing for a draft."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats
from hes.language.conditions import Condition, Holds, Not, at_least, leaves, names_in
from hes.language.tree import RuleBase
from hes.refinement.draft import Degrees, Draft, Edit, Vote
from hes.refinement.variations import conjuncts, variations, without_leaf
from hes.refinement.votes import NEW_PULL, Fit

LONGEST = 4  # Parts of a new conjunction.
SHORTLIST = 40  # Of the rules that single tests could make.
_NEW = count()  # Only to tell new rules apart. They get their names once they are settled.


@dataclass(frozen=True)
class Editor:
    base: RuleBase
    degrees: Degrees
    tests: list[Condition]  # What a rule may be made of or narrowed by,
    wholes: list[Condition]  # and what may only be a whole rule.
    invented: frozenset[Condition]
    closed: Collection[str]  # The rules whose condition and conclusions must stay.
    fixed: Collection[str]  # Those that may not even be removed.

    @cached_property
    def _table(self) -> NDArray[np.float32]:
        return self.degrees.table(self.degrees.conditions, self.tests + self.wholes).astype(np.float32)

    @cached_property
    def _squares(self) -> NDArray[np.float32]:
        return self._table**2

    def edits(self, fit: Fit, concepts: Collection[str]) -> list[Edit]:
        """`concepts` are the open ones that may be given a vote."""
        draft = fit.draft
        directions: dict[str, Floats] = {}
        for vote, weight in draft.weights.items():
            if vote.rule:
                direction = directions.setdefault(vote.rule, np.zeros(len(fit.chances)))
                direction[vote.value] += -weight if vote.against else weight
        trial = _Trial(self.degrees, draft.conditions, directions)
        edits = [*self._reworded(trial), *self._revoted(fit, trial)]
        edits += (
            trial.edit(dropped) for name in self.degrees.feeders if len(dropped := self.dropping(name, draft)) > 1
        )
        holds: list[Condition] = [each for name in concepts for each in (Holds(name), Not(Holds(name)))]
        for condition, degrees in zip(holds, self.degrees.table(draft.conditions, holds), strict=True):
            edits += self._best_votes(fit, f" {next(_NEW)}", degrees, condition)
        return edits + self._with_tests(fit, trial)

    def dropping(self, concept: str, draft: Draft) -> dict[str, Condition | None]:
        """The rules that use a concept, without it. None of them if one may not change."""
        users = [name for name, condition in draft.conditions.items() if concept in names_in(condition)]
        reworded = {name: without_leaf(draft.conditions[name], Holds(concept)) for name in users}
        return {} if any(name in (self.closed if left else self.fixed) for name, left in reworded.items()) else reworded

    def _reworded(self, trial: "_Trial") -> Iterator[Edit]:
        for name, condition in trial.conditions.items():
            if name not in self.fixed:
                yield trial.edit({name: None})
            if name not in self.closed:
                for varied in self._variations(condition):
                    yield trial.edit({name: varied})
                if (original := self.degrees.conditions.get(name, condition)) is not condition:
                    yield trial.edit({name: original})

    @cached_property
    def _varied(self) -> dict[int, tuple[Condition, list[Condition]]]:
        return {}

    def _variations(self, condition: Condition) -> list[Condition]:
        if id(condition) not in self._varied:
            found = variations(condition, self.base, self.invented)
            self._varied[id(condition)] = condition, [each for each in found if self.degrees.can_work_out(each)]
        return self._varied[id(condition)][1]

    def _revoted(self, fit: Fit, trial: "_Trial") -> Iterator[Edit]:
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
        self, fit: Fit, name: str, degrees: Floats, condition: Condition | None, taken: Collection[int] = ()
    ) -> list[Edit]:
        promise = np.abs(fit.residuals @ degrees)
        values = [value for value in np.argsort(-promise, kind="stable").tolist() if value not in taken]
        return [_vote(fit, name, value, degrees, condition) for value in values[: 2 if len(promise) > 2 else 1]]

    def _with_tests(self, fit: Fit, trial: "_Trial") -> list[Edit]:
        """New rules, and rules with a test added or exchanged. All tests are screened at once, for every stem."""
        if not len(self._table):
            return []
        stems = list(self._stems(fit, trial))
        directions = np.array([stem.direction for stem in stems])
        degrees = np.array([stem.degrees for stem in stems])
        slopes = ((directions @ fit.residuals) * degrees).astype(np.float32)
        curvatures = (fit.spread_along(directions)[1] * degrees**2).astype(np.float32)
        by_test, shared, own = slopes @ self._table.T, curvatures @ self._table.T, curvatures @ self._squares.T
        # Each test is judged apart from what its stem does as a whole.
        mean = shared / (curvatures.sum(axis=1, keepdims=True) + NEW_PULL)
        by_test -= mean * slopes.sum(axis=1, keepdims=True)
        promise = by_test * np.abs(by_test) / (np.maximum(own - mean * shared, 0) + NEW_PULL)
        edits = []
        for stem, scores in zip(stems, promise, strict=True):
            usable = scores[: len(self.tests)] if stem.parts or stem.rule else scores
            best = np.argsort(-usable, kind="stable")[: 2 if stem.parts or stem.rule else 6]
            edits += [(usable[test], stem, test) for test in best.tolist()]
            if stem.exchanged is not None:
                edits += [
                    (np.inf, stem, test) for test in self._rivals(fit, stem, trial, curvatures[stems.index(stem)])
                ]
        edits.sort(key=lambda each: -each[0])
        forced = sum(score == np.inf for score, _, _ in edits)
        made = (self._grown(fit, trial, stem, test) for _, stem, test in edits[: forced + SHORTLIST])
        return [edit for edit in made if edit]

    def _rivals(self, fit: Fit, stem: "_Stem", trial: "_Trial", curvatures: NDArray[np.float32]) -> list[int]:
        """The test that would best take the place of the stem's missing part, at the rule's present weight."""
        assert stem.rule and stem.exchanged is not None
        size, present = float(np.abs(trial.directions[stem.rule]).max()), trial.degrees_of(stem.exchanged)
        slopes = (stem.direction @ fit.residuals) * stem.degrees + size * curvatures * present
        table, squares = self._table[: len(self.tests)], self._squares[: len(self.tests)]
        gains = table @ slopes.astype(np.float32) - 0.5 * size * (squares @ curvatures)
        return [test for test in np.argsort(-gains, kind="stable")[:2].tolist() if self.tests[test] != stem.exchanged][
            :1
        ]

    def _stems(self, fit: Fit, trial: "_Trial") -> Iterator["_Stem"]:
        classes, always = np.eye(len(fit.chances)), np.ones(fit.chances.shape[1])
        for direction in classes:
            yield _Stem((), always, direction)
            if len(classes) > 2:
                yield _Stem((), always, -direction)
        for name, direction in trial.directions.items():
            parts = conjuncts(trial.conditions[name], self.invented)
            if name in self.closed or not direction.any():
                continue
            unit = direction / np.abs(direction).max()
            if len(parts) < LONGEST or name in self.degrees.conditions:
                yield _Stem(parts, trial.degrees_of(trial.conditions[name]), unit, name)
            if len(parts) < LONGEST:
                yield _Stem(parts, trial.degrees_of(trial.conditions[name]), unit)
                yield _Stem(parts, trial.degrees_of(trial.conditions[name]), -unit)
            for position, part in enumerate(parts if name not in self.degrees.conditions else ()):
                if len(leaves(part)) == 1:
                    rest = parts[:position] + parts[position + 1 :]
                    degrees = trial.degrees_of(at_least(len(rest), rest)) if rest else always
                    yield _Stem(rest, degrees, unit, name, part)

    def _grown(self, fit: Fit, trial: "_Trial", stem: "_Stem", test: int) -> Edit | None:
        added = self.tests[test] if test < len(self.tests) else self.wholes[test - len(self.tests)]
        if added in stem.parts:
            return None
        condition = at_least(len(stem.parts) + 1, (*stem.parts, added))
        if stem.rule:
            return trial.edit({stem.rule: condition})
        return _vote(
            fit, f" {next(_NEW)}", int(np.abs(stem.direction).argmax()), trial.degrees_of(condition), condition
        )


@dataclass(frozen=True, eq=False)
class _Stem:
    """A conjunction that one more test could complete: as a new rule, or in the place of `rule`."""

    parts: tuple[Condition, ...]
    degrees: Floats
    direction: Floats
    rule: str | None = None
    exchanged: Condition | None = None


def _vote(fit: Fit, name: str, value: int, degrees: Floats, condition: Condition | None) -> Edit:
    conditions = {name: condition} if condition else {}
    return Edit(np.eye(len(fit.chances))[value], degrees, conditions, added=Vote(name, value))


class _Trial:
    """Works out what rewording or removing one rule would do to the logits, at the present weights."""

    def __init__(self, degrees: Degrees, conditions: Mapping[str, Condition], directions: dict[str, Floats]) -> None:
        self.degrees, self.conditions, self.directions = degrees, conditions, directions
        self._feeding = {rule for links in degrees.feeders.values() for rule, _ in links}
        self._nodes = dict(zip(directions, degrees.nodes(conditions, [conditions[n] for n in directions]), strict=True))

    def degrees_of(self, condition: Condition) -> Floats:
        return self.degrees.of(self.degrees.nodes(self.conditions, [condition])[0])

    def edit(self, reworded: Mapping[str, Condition | None]) -> Edit:
        degrees, conditions, voters = self.degrees, self.conditions, reworded
        if not self._feeding.isdisjoint(reworded):
            conditions = {key: each for key, each in {**conditions, **reworded}.items() if each}
            voters = {voter: conditions.get(voter) for voter in self.directions}
        changes, moved = [], []
        for voter, now in voters.items():
            node = degrees.nodes(conditions, [now])[0] if now else None
            if node != self._nodes[voter]:
                before = degrees.of(self._nodes[voter])
                moved.append(voter)
                changes.append((self.directions[voter], -before if node is None else degrees.of(node) - before))
        if len(changes) == 1:
            return Edit(*changes[0], reworded, voters=tuple(moved))
        # Several votes move. Their effect is taken along the direction of the one that moves most.
        nothing = np.zeros(len(next(iter(self.directions.values())))), degrees.of(0) * 0
        main = max(changes, key=lambda each: np.abs(each[0]).max() * np.abs(each[1]).sum(), default=nothing)[0]
        main = main - main.mean()
        shift = sum((shift * (direction @ main) for direction, shift in changes), nothing[1]) / max(main @ main, 1e-9)
        return Edit(main, shift, reworded, voters=tuple(moved))
