"""The single edits that are worth weighing for a draft."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hes import hyperparameters as hp
from hes.arrays import TINY, Floats
from hes.language.conditions import (
    And,
    Condition,
    Holds,
    Junction,
    Not,
    OneOf,
    at_least,
    count_needed,
    leaves,
    names_in,
    negate,
)
from hes.language.tree import RuleBase
from hes.refinement.translation.draft import Degrees, DraftVote, Edit, RuleDraft
from hes.refinement.translation.weights import WeightFit

_NEW = count()  # Only to tell new rules apart. They get their names once they are settled.


def variations(condition: Condition, base: RuleBase, sealed: frozenset[Condition]) -> Iterator[Condition]:
    """With one part dropped, one count raised or lowered, or one value added to or taken from a category's."""
    if isinstance(condition, Not):
        yield from map(negate, variations(condition.operand, base, sealed))
    elif isinstance(condition, OneOf) and len(values := base.variables[condition.name].values) <= hp.Editing.few_values:
        yield from _with_a_value_toggled(condition, values)
    elif isinstance(condition, Junction) and len(condition.operands) <= hp.Editing.widest and condition not in sealed:
        operands, count = condition.operands, count_needed(condition)
        for other in (count - 2, count - 1, count + 1):
            if 0 < other <= len(operands):
                yield at_least(other, operands)
        for position, operand in enumerate(operands):
            rest = operands[:position] + operands[position + 1 :]
            yield from (at_least(each, rest) for each in (count - 1, count) if 0 < each <= len(rest))
            for varied in variations(operand, base, sealed):
                yield replace(condition, operands=(*operands[:position], varied, *operands[position + 1 :]))


def _with_a_value_toggled(test: OneOf, values: tuple[str, ...]) -> Iterator[Condition]:
    """Never a list of all values but one, which `IS NOT` says more plainly."""
    for toggled in values:
        chosen = tuple(value for value in values if (value in test.values) != (value == toggled))
        if len(chosen) == 1 < len(values) or 1 < len(chosen) < len(values) - 1:
            yield replace(test, values=chosen)


def loosenings(condition: Condition) -> list[Condition]:
    """Itself, and with ever fewer of its parts needed."""
    if not isinstance(condition, Junction) or len(condition.operands) > hp.Editing.widest:
        return []
    return [at_least(count, condition.operands) for count in range(1, len(condition.operands) + 1)]


def conjuncts(condition: Condition, sealed: frozenset[Condition]) -> tuple[Condition, ...]:
    return condition.operands if isinstance(condition, And) and condition not in sealed else (condition,)


def without_leaf(condition: Condition, leaf: Condition) -> Condition | None:
    """What is left, if anything."""
    if isinstance(condition, Not):
        return (left := without_leaf(condition.operand, leaf)) and negate(left)
    if not isinstance(condition, Junction):
        return None if condition == leaf else condition
    rest = tuple(filter(None, (without_leaf(operand, leaf) for operand in condition.operands)))
    return at_least(min(count_needed(condition), len(rest)), rest) if rest else None


def new_vote(fit: WeightFit, rule: str | None, value: int, degrees: Floats, condition: Condition | None) -> Edit:
    """A vote for a rule that is there, or with no `rule` for a new one with this condition."""
    name = rule or f" {next(_NEW)}"
    return Edit(
        np.eye(len(fit.probabilities))[value], degrees, {name: condition} if condition else {}, DraftVote(name, value)
    )


class EditPreview:
    """Works out what rewording or removing one rule would do to the logits, at the present weights."""

    def __init__(self, degrees: Degrees, fit: WeightFit) -> None:
        conditions = fit.draft.conditions
        directions: dict[str, Floats] = {}  # What each voting rule adds to the logits where it holds.
        for vote, weight in fit.draft.weights.items():
            if vote.rule:
                direction = directions.setdefault(vote.rule, np.zeros(len(fit.probabilities)))
                direction[vote.value] += -weight if vote.against else weight
        self.degrees, self.conditions, self.directions = degrees, conditions, directions
        self._nothing = np.zeros(len(fit.probabilities)), np.zeros(fit.probabilities.shape[1])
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


@dataclass(frozen=True, eq=False)
class _Stem:
    """A conjunction that one more test could complete: as a new rule, or in the place of `rule`."""

    parts: tuple[Condition, ...]
    degrees: Floats
    direction: Floats
    rule: str | None = None
    exchanged: Condition | None = None  # The part of the rule that the test is to replace.


class _Sums(NamedTuple):
    """The loss along a stem's direction: by case, shaped (stem, case), and summed over tests, shaped (stem, test)."""

    gradients: NDArray[np.float32]
    curvatures: NDArray[np.float32]
    test_gradients: NDArray[np.float32]
    test_curvatures: NDArray[np.float32]
    overlaps: NDArray[np.float32]  # The curvature that a test shares with its stem.

    def promise(self) -> NDArray[np.float32]:
        """The score test of each test, apart from what its stem does as a whole. Below 0 if it works against it."""
        mean = self.overlaps / (self.curvatures.sum(axis=1, keepdims=True) + hp.Editing.new_penalty)
        apart = self.test_gradients - mean * self.gradients.sum(axis=1, keepdims=True)
        curvature = np.maximum(self.test_curvatures - mean * self.overlaps, 0) + hp.Editing.new_penalty
        return np.asarray(apart * np.abs(apart) / curvature)


class Screen:
    """Tries every test on every stem at once, by matrix products in single precision.

    `tests` may be parts of a rule, and `wholes` only a whole one. `closed` rules must stay as they are.
    """

    def __init__(
        self,
        degrees: Degrees,
        tests: list[Condition],
        wholes: list[Condition],
        invented: frozenset[Condition],
        closed: Collection[str],
    ) -> None:
        self._conditions, self._test_count = [*tests, *wholes], len(tests)
        self._invented, self._closed, self._written = invented, closed, degrees.conditions
        self._table = degrees.table(degrees.conditions, self._conditions).astype(np.float32)
        self._squares = self._table**2

    def edits(self, fit: WeightFit, preview: EditPreview) -> list[Edit]:
        if not self._test_count:
            return []
        stems = list(self._stems(fit, preview))
        sums = self._sums(fit, stems)
        chosen = [*self._exchanges(preview, stems, sums), *self._shortlist(stems, sums)]
        pairs = ((stems[row], self._conditions[test]) for row, test in chosen)
        return [_grown(fit, preview, stem, added) for stem, added in pairs if added not in stem.parts]

    def _sums(self, fit: WeightFit, stems: list[_Stem]) -> _Sums:
        directions, degrees = np.array([stem.direction for stem in stems]), np.array([stem.degrees for stem in stems])
        gradients = ((directions @ fit.residuals) * degrees).astype(np.float32)
        curvatures = (fit.spread_along(directions)[1] * degrees**2).astype(np.float32)
        tests, squares = self._table.T, self._squares.T
        return _Sums(gradients, curvatures, gradients @ tests, curvatures @ squares, curvatures @ tests)

    def _shortlist(self, stems: list[_Stem], sums: _Sums) -> list[tuple[int, int]]:
        """The stems and tests that promise most together. Only a bare stem may take a whole condition."""
        hopefuls = []
        for row, (stem, promise) in enumerate(zip(stems, sums.promise(), strict=True)):
            if stem.parts or stem.rule:
                best = np.argsort(-promise[: self._test_count], kind="stable")[: hp.Editing.per_stem]
            else:
                best = np.argsort(-promise, kind="stable")[: hp.Editing.per_bare_stem]
            hopefuls += [(-promise[test], row, test) for test in best.tolist()]
        return [(row, test) for _, row, test in sorted(hopefuls)[: hp.Editing.shortlist]]

    def _exchanges(self, preview: EditPreview, stems: list[_Stem], sums: _Sums) -> Iterator[tuple[int, int]]:
        """For each stem that lacks a part of its rule, the best other test for that place, at the rule's weight."""
        for row, stem in enumerate(stems):
            if stem.rule and stem.exchanged:
                weight = np.abs(preview.directions[stem.rule]).max()
                overlap = self._table @ (sums.curvatures[row] * preview.degrees_of(stem.exchanged)).astype(np.float32)
                gains = sums.test_gradients[row] + weight * (overlap - sums.test_curvatures[row] / 2)
                best_two = np.argsort(-gains[: self._test_count], kind="stable")[:2].tolist()
                yield from [(row, test) for test in best_two if self._conditions[test] != stem.exchanged][:1]

    def _stems(self, fit: WeightFit, preview: EditPreview) -> Iterator[_Stem]:
        """Bare ones for each class, and for each open rule: itself, a new rule like it, and itself less a part."""
        classes, always = np.eye(len(fit.probabilities)), np.ones(fit.probabilities.shape[1])
        # With two classes, a vote against one is a vote for the other.
        for direction in classes if len(classes) == 2 else [*classes, *-classes]:
            yield _Stem((), always, direction)
        for name, direction in preview.directions.items():
            if name in self._closed or not direction.any():
                continue
            parts, degrees = (
                conjuncts(preview.conditions[name], self._invented),
                preview.degrees_of(preview.conditions[name]),
            )
            unit, is_new = direction / np.abs(direction).max(), name not in self._written
            if len(parts) < hp.Editing.longest or not is_new:
                yield _Stem(parts, degrees, unit, name)
            if len(parts) < hp.Editing.longest:
                yield from (_Stem(parts, degrees, unit), _Stem(parts, degrees, -unit))
            for position, part in enumerate(parts):
                if is_new and len(leaves(part)) == 1:
                    rest = parts[:position] + parts[position + 1 :]
                    yield _Stem(
                        rest, preview.degrees_of(at_least(len(rest), rest)) if rest else always, unit, name, part
                    )


def _grown(fit: WeightFit, preview: EditPreview, stem: _Stem, added: Condition) -> Edit:
    condition = at_least(len(stem.parts) + 1, (*stem.parts, added))
    if stem.rule:
        return preview.edit({stem.rule: condition})
    return new_vote(fit, None, int(np.abs(stem.direction).argmax()), preview.degrees_of(condition), condition)


@dataclass(frozen=True)
class Editor:
    base: RuleBase
    degrees: Degrees
    screen: Screen
    invented: frozenset[Condition]
    closed: Collection[str]  # The rules whose condition and conclusions must stay.
    fixed: Collection[str]  # Those that may not even be removed.
    _varied: dict[int, tuple[Condition, list[Condition]]] = field(default_factory=dict)  # By identity.

    def edits(self, fit: WeightFit, concepts: Collection[str]) -> list[Edit]:
        """`concepts` are the open ones that may be given a vote."""
        draft = fit.draft
        preview = EditPreview(self.degrees, fit)
        edits = [*self._reworded(preview), *self._revoted(fit, preview)]
        for concept in self.degrees.feeders:
            if len(dropped := self.dropping(concept, draft)) > 1:  # In a single rule, that is one of its variations.
                edits.append(preview.edit(dropped))
        holds: list[Condition] = [each for name in concepts for each in (Holds(name), Not(Holds(name)))]
        for condition, degrees in zip(holds, self.degrees.table(draft.conditions, holds), strict=True):
            edits += self._best_votes(fit, None, degrees, condition)
        return edits + self.screen.edits(fit, preview)

    def dropping(self, concept: str, draft: RuleDraft) -> dict[str, Condition | None]:
        """The rules that use a concept, without it. None of them if one may not change."""
        users = [name for name, condition in draft.conditions.items() if concept in names_in(condition)]
        reworded = {name: without_leaf(draft.conditions[name], Holds(concept)) for name in users}
        return {} if any(name in (self.closed if left else self.fixed) for name, left in reworded.items()) else reworded

    def _reworded(self, preview: EditPreview) -> Iterator[Edit]:
        for name, condition in preview.conditions.items():
            if name not in self.fixed:
                yield preview.edit({name: None})
            if name not in self.closed:
                for varied in self._variations(condition):
                    yield preview.edit({name: varied})
                if (original := self.degrees.conditions.get(name, condition)) is not condition:
                    yield preview.edit({name: original})

    def _variations(self, condition: Condition) -> list[Condition]:
        if id(condition) not in self._varied:
            found = variations(condition, self.base, self.invented)
            self._varied[id(condition)] = condition, [each for each in found if self.degrees.can_work_out(each)]
        return self._varied[id(condition)][1]

    def _revoted(self, fit: WeightFit, preview: EditPreview) -> Iterator[Edit]:
        """A further vote for a rule that is there, or one fewer."""
        classes, weights = np.eye(len(fit.probabilities)), fit.draft.weights
        for name, condition in preview.conditions.items():
            votes = [vote for vote in weights if vote.rule == name]
            if name in self.closed or not votes:
                continue
            degrees = preview.degrees_of(condition)
            if len(votes) < len(classes) - 1:
                taken = {vote.value for vote in votes}
                yield from self._best_votes(fit, name, degrees, None, taken)
            for vote in votes if len(votes) > 1 else ():
                yield Edit(classes[vote.value] * weights[vote] * (1 if vote.against else -1), degrees, removed=vote)

    def _best_votes(
        self,
        fit: WeightFit,
        name: str | None,
        degrees: Floats,
        condition: Condition | None,
        taken: Collection[int] = (),
    ) -> list[Edit]:
        """For the two classes that the degrees say most about. Where there are only two, one says it all."""
        promise = np.abs(fit.residuals @ degrees)
        values = [value for value in np.argsort(-promise, kind="stable").tolist() if value not in taken]
        return [new_vote(fit, name, value, degrees, condition) for value in values[: 2 if len(promise) > 2 else 1]]
