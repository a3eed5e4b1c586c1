"""The steps that count an output's votes and reach its verdict."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import ClassVar, NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import TOLERANCE, DecisiveRules, decide, fires
from hes.engine.step import Activations, Gradients, Group, Reduction, Step

# Counting many rules' votes over long rows in few NumPy calls, by taking out the conditions that they share.
# `(a AND b) OR (a AND c)` is worked out as `a AND (b OR c)`. That holds for products and sums as it does for minima
# and maxima, and no other operator comes as a `Reduction`.


_LEVELS = 4  # Of brackets within brackets.
_FEW_CELLS = 4


class _WeightedVote(NamedTuple):
    box: int
    weight: float
    degree: Reduction


class _Register(NamedTuple):
    kind: str  # A "row" of the sheet, a "box", a "spare" row or a "weight".
    number: float


class FactoredVotes:
    """A list of calls, each of which reads two places and writes a third."""

    def __init__(self, votes: Iterable[_WeightedVote], box_count: int, gather: np.ufunc) -> None:
        """`gather` is how a box takes in one more vote."""
        self._box_count, self._gather = box_count, gather
        self._places: dict[_Register, int] = {}
        self._calls: list[tuple[np.ufunc, int, int, int]] = []
        alike = defaultdict(list)
        for box, weight, (join, rows) in votes:
            factors = [_Register("row", row) for row in rows]
            if join is np.multiply and weight != 1:  # Just one more factor, so that unequal votes can share.
                factors, weight = [*factors, _Register("weight", weight)], 1
            alike[box, weight, join].append(factors)
        for (box, weight, join), terms in alike.items():
            total = self._gathered(_commonest_first(terms), join, 0)
            if weight != 1:
                total = self._call(np.multiply, total, _Register("weight", weight), _Register("spare", 0))
            self._call(gather, _Register("box", box), total, _Register("box", box))

    def count(self, rows: Sequence[Floats]) -> Floats:
        """A row for each box."""
        boxes, spares = np.zeros((self._box_count, len(rows[0]))), np.empty((_LEVELS + 2, len(rows[0])))
        tables: dict[str, Sequence[Floats]] = {"row": rows, "box": list(boxes), "spare": list(spares)}
        held = [np.array(at) if kind == "weight" else tables[kind][int(at)] for kind, at in self._places]
        for function, left, right, out in self._calls:
            function(held[left], held[right], out=held[out])
        return boxes

    def _gathered(self, terms: list[list[_Register]], join: np.ufunc, level: int) -> _Register:
        """Where the gathered terms will be. Those that begin alike are neighbours."""
        total, own = None, _Register("spare", level)
        for alike in _beginning_alike(terms) if level < _LEVELS else ([term] for term in terms):
            first, *others = alike[0]
            if len(alike) > 1:
                others = [self._gathered([term[1:] for term in alike], join, level + 1)]
            for factor in others:
                first = self._call(join, first, factor, _Register("spare", level + 1) if total else own)
            total = self._call(self._gather, total, first, own) if total else first
        assert total
        return total

    def _call(self, function: np.ufunc, left: _Register, right: _Register, out: _Register) -> _Register:
        one, other, result = (self._places.setdefault(place, len(self._places)) for place in (left, right, out))
        self._calls.append((function, one, other, result))
        return out


def _beginning_alike(terms: list[list[_Register]]) -> Iterator[list[list[_Register]]]:
    """Runs of terms with the same first factor. A term with no other factor stands alone."""
    for _, run in groupby(terms, key=lambda term: term[0] if len(term) > 1 else object()):
        yield list(run)


def _commonest_first(terms: list[list[_Register]]) -> list[list[_Register]]:
    """The terms, each with its factors in that order, sorted so that those which begin alike are neighbours."""
    counts = Counter(factor for term in terms for factor in term)
    return sorted(sorted(term, key=lambda factor: (-counts[factor], factor)) for term in terms)


class VoteStep(Step):
    """Puts each vote in a box: one for each class, and then one against each. Its own row is their total."""

    is_differentiable = True
    pairwise: ClassVar[np.ufunc]  # How a box takes in one more vote.

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.name = group.parts[0].name
        base = group.graph.base
        classes = {value: position for position, value in enumerate(base.outputs[self.name].values)}
        links = group.graph.links(self.name)
        self.box_count = 2 * len(classes)
        boxes = [classes[link.conclusion.value or ""] + len(classes) * link.conclusion.against for link in links]
        self.voters = self.operands[:, 0]
        self.slots = group.parameters.add((link, link.conclusion.weight) for link in links)
        self.rule_slots, self.default_slots = np.split(self.slots, [len(self.voters)])
        self.rule_boxes, self.default_boxes = np.split(np.array(boxes, dtype=np.intp), [len(self.voters)])
        self.defaults = list(zip(self.default_boxes.tolist(), self.default_slots.tolist(), strict=True))
        self._factored: tuple[list[float], FactoredVotes] | None = None  # With the weights that it was made for.

    def forward(self, activations: Activations) -> None:
        boxes = self._count_in_passing(activations) if activations.passing else self.count(activations)
        for box, slot in self.defaults:
            self.pairwise(boxes[box], activations.parameters[slot], out=boxes[box])
        activations.votes[self.name] = boxes.reshape(2, self.box_count // 2, *boxes.shape[1:])
        np.add.reduce(boxes, out=activations.table[self.rows.start])

    def count(self, activations: Activations) -> Floats:
        """The rules' votes, shaped (box, bound, case)."""
        raise NotImplementedError

    def _count_in_passing(self, activations: Activations) -> Floats:
        weights, factored = activations.parameters[self.rule_slots].tolist(), self._factored
        if factored is None or factored[0] != weights:
            degrees = (activations.passing.get(row) or Reduction(np.multiply, [row]) for row in self.voters.tolist())
            votes = map(_WeightedVote, self.rule_boxes.tolist(), weights, degrees)
            factored = self._factored = weights, FactoredVotes(votes, self.box_count, self.pairwise)
        return factored[1].count(activations.rows).reshape(self.box_count, *activations.table.shape[1:])

    def by_box(self, gradients: Gradients) -> Floats | None:
        """The slopes by each box's lower bound, which is all that a score uses."""
        by_score = gradients.scores.get(self.name)
        return None if by_score is None else np.concatenate([by_score, -by_score])

    def pass_back(self, activations: Activations, gradients: Gradients, rows: Ints, by_lower_bound: Floats) -> None:
        by_bound = np.zeros((len(rows), *activations.table.shape[1:]))
        by_bound[:, 0] = by_lower_bound
        gradients.add(rows, by_bound)


class SummedVotes(VoteStep):
    """Additive logic: one matrix product."""

    pairwise = np.add

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.voting = np.array(sorted(set(self.voters.tolist())), dtype=np.intp)
        self.selection: Ints | slice = self.voting
        if len(self.voting) and np.ptp(self.voting) < 2 * len(self.voting):
            # Multiplying a few idle rows by zero costs less than copying the others out.
            self.selection = slice(self.voting[0], self.voting[-1] + 1)
            self.voting = np.arange(self.voting[0], self.voting[-1] + 1)
        self.cells = self.rule_boxes * len(self.voting) + np.searchsorted(self.voting, self.voters)

    def count(self, activations: Activations) -> Floats:
        _, bounds, cases = activations.table.shape
        boxes = self._matrix(activations) @ activations.table[self.selection].reshape(len(self.voting), bounds * cases)
        return boxes.reshape(self.box_count, bounds, cases)

    def backward(self, activations: Activations, gradients: Gradients) -> None:
        if (by_box := self.by_box(gradients)) is None:
            return
        gradients.parameters[self.rule_slots] += (by_box @ activations.table[self.selection, 0].T).ravel()[self.cells]
        gradients.parameters[self.default_slots] += by_box.sum(axis=1)[self.default_boxes]
        live = gradients.live[self.voting]
        self.pass_back(activations, gradients, self.voting[live], self._matrix(activations)[:, live].T @ by_box)

    def _matrix(self, activations: Activations) -> Floats:
        cells = np.bincount(self.cells, activations.parameters[self.rule_slots], self.box_count * len(self.voting))
        return np.asarray(cells, dtype=float).reshape(self.box_count, len(self.voting))


class StrongestVotes(VoteStep):
    """Min-max logic: the strongest vote in each box."""

    pairwise = np.maximum

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        order = np.argsort(self.rule_boxes, kind="stable")
        self.boxed_voters, self.boxed_slots = self.voters[order], self.rule_slots[order, None, None]
        starts = np.searchsorted(self.rule_boxes[order], np.arange(self.box_count + 1)).tolist()
        self.spans = {
            box: slice(start, end) for box, (start, end) in enumerate(itertools.pairwise(starts)) if start < end
        }

    def count(self, activations: Activations) -> Floats:
        boxes = np.zeros((self.box_count, *activations.table.shape[1:]))
        votes = activations.table.take(self.boxed_voters, axis=0)
        votes *= activations.parameters.take(self.boxed_slots)
        if activations.row_cells <= _FEW_CELLS and self.spans:  # NumPy reduces a few cells quickest column by column.
            boxes[list(self.spans)] = np.maximum.reduceat(votes, [span.start for span in self.spans.values()])
            return boxes
        for box, span in self.spans.items():
            np.maximum.reduce(votes[span], out=boxes[box])
        return boxes

    def backward(self, activations: Activations, gradients: Gradients) -> None:
        if (by_box := self.by_box(gradients)) is None:
            return
        degrees = np.concatenate(
            [activations.table[self.voters, 0], np.ones((len(self.default_slots), by_box.shape[1]))]
        )
        boxes, weights = np.concatenate([self.rule_boxes, self.default_boxes]), activations.parameters[self.slots, None]
        wins = degrees * weights == activations.votes[self.name][:, :, 0].reshape(by_box.shape)[boxes]
        winners = (np.arange(self.box_count)[:, None] == boxes).astype(float) @ wins
        by_vote = wins * (by_box / np.maximum(winners, 1))[boxes]
        gradients.parameters[self.slots] += (by_vote * degrees).sum(axis=1)
        self.pass_back(activations, gradients, self.voters, (by_vote * weights)[: len(self.voters)])


class Verdicts(Step):
    """Its row holds the class that is proved, for the rules that test this output."""

    holds_numbers = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.output = group.graph.base.outputs[group.parts[0].name]
        self.is_tested = group.variant
        links = group.graph.decisive[self.output.name]
        self.decisive = DecisiveRules(self.output, links) if links else None

    def forward(self, activations: Activations) -> None:
        name = self.output.name
        if activations.proved is not None:
            activations.table[self.rows] = activations.proved.get(name, np.nan)
            return
        if self.decisive:
            activations.eligibility[name] = self.decisive.eligibility(activations.table[self.operands[1:, 0]])
        answers = decide(
            self.output, activations.votes[name], activations.eligibility.get(name), self._left_to_ask(activations)
        )
        activations.answers[name] = answers
        activations.table[self.rows] = answers.proved_class() if self.is_tested else np.nan

    def _left_to_ask(self, activations: Activations) -> Flags | bool:
        if activations.table.shape[1] == 1:
            return False
        bounds = activations.table.take(self.operands[:, 0], axis=0)
        low, high = bounds[:, 0], bounds[:, 1]
        is_open = high - low > TOLERANCE
        if self.decisive:
            is_open[1:] = fires(high[1:]) & ~fires(low[1:])
        if activations.askable is not None:
            is_open &= activations.askable[self.operands[:, 0]]
        left: Flags = np.logical_or.reduce(is_open)
        return left
