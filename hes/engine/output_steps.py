"""The steps that count an output's votes and reach its verdict. Each serves one output."""

import itertools
from typing import ClassVar

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import TOLERANCE, decide
from hes.engine.decisive import DecisiveRules, fires
from hes.engine.factoring import FactoredVotes, Vote
from hes.engine.step import Fold, Group, Sheet, Slopes, Step

_FEW_CELLS = 4


class Votes(Step):
    """Puts each vote in a box: one for each class, and then one against each. Its own row is their total."""

    passes_slopes = True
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

    def forward(self, sheet: Sheet) -> None:
        boxes = self._count_in_passing(sheet) if sheet.passing else self.count(sheet)
        for box, slot in self.defaults:
            self.pairwise(boxes[box], sheet.parameters[slot], out=boxes[box])
        sheet.votes[self.name] = boxes.reshape(2, self.box_count // 2, *boxes.shape[1:])
        np.add.reduce(boxes, out=sheet.table[self.rows.start])

    def count(self, sheet: Sheet) -> Floats:
        """The rules' votes, shaped (box, bound, case)."""
        raise NotImplementedError

    def _count_in_passing(self, sheet: Sheet) -> Floats:
        weights, factored = sheet.parameters[self.rule_slots].tolist(), self._factored
        if factored is None or factored[0] != weights:
            degrees = (sheet.passing.get(row) or Fold(np.multiply, [row]) for row in self.voters.tolist())
            votes = map(Vote, self.rule_boxes.tolist(), weights, degrees)
            factored = self._factored = weights, FactoredVotes(votes, self.box_count, self.pairwise)
        return factored[1].count(sheet.rows).reshape(self.box_count, *sheet.table.shape[1:])

    def by_box(self, slopes: Slopes) -> Floats | None:
        """The slopes by each box's lower bound, which is all that a score uses."""
        by_score = slopes.scores.get(self.name)
        return None if by_score is None else np.concatenate([by_score, -by_score])

    def pass_back(self, sheet: Sheet, slopes: Slopes, rows: Ints, by_lower_bound: Floats) -> None:
        by_bound = np.zeros((len(rows), *sheet.table.shape[1:]))
        by_bound[:, 0] = by_lower_bound
        slopes.add(rows, by_bound)


class SummedVotes(Votes):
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

    def count(self, sheet: Sheet) -> Floats:
        _, bounds, cases = sheet.table.shape
        boxes = self._matrix(sheet) @ sheet.table[self.selection].reshape(len(self.voting), bounds * cases)
        return boxes.reshape(self.box_count, bounds, cases)

    def backward(self, sheet: Sheet, slopes: Slopes) -> None:
        if (by_box := self.by_box(slopes)) is None:
            return
        slopes.parameters[self.rule_slots] += (by_box @ sheet.table[self.selection, 0].T).ravel()[self.cells]
        slopes.parameters[self.default_slots] += by_box.sum(axis=1)[self.default_boxes]
        live = slopes.live[self.voting]
        self.pass_back(sheet, slopes, self.voting[live], self._matrix(sheet)[:, live].T @ by_box)

    def _matrix(self, sheet: Sheet) -> Floats:
        cells = np.bincount(self.cells, sheet.parameters[self.rule_slots], self.box_count * len(self.voting))
        return np.asarray(cells, dtype=float).reshape(self.box_count, len(self.voting))


class StrongestVotes(Votes):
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

    def count(self, sheet: Sheet) -> Floats:
        boxes = np.zeros((self.box_count, *sheet.table.shape[1:]))
        votes = sheet.table.take(self.boxed_voters, axis=0)
        votes *= sheet.parameters.take(self.boxed_slots)
        if sheet.row_cells <= _FEW_CELLS and self.spans:  # NumPy reduces a few cells quickest column by column.
            boxes[list(self.spans)] = np.maximum.reduceat(votes, [span.start for span in self.spans.values()])
            return boxes
        for box, span in self.spans.items():
            np.maximum.reduce(votes[span], out=boxes[box])
        return boxes

    def backward(self, sheet: Sheet, slopes: Slopes) -> None:
        if (by_box := self.by_box(slopes)) is None:
            return
        degrees = np.concatenate([sheet.table[self.voters, 0], np.ones((len(self.default_slots), by_box.shape[1]))])
        boxes, weights = np.concatenate([self.rule_boxes, self.default_boxes]), sheet.parameters[self.slots, None]
        wins = degrees * weights == sheet.votes[self.name][:, :, 0].reshape(by_box.shape)[boxes]
        winners = (np.arange(self.box_count)[:, None] == boxes).astype(float) @ wins
        by_vote = wins * (by_box / np.maximum(winners, 1))[boxes]
        slopes.parameters[self.slots] += (by_vote * degrees).sum(axis=1)
        self.pass_back(sheet, slopes, self.voters, (by_vote * weights)[: len(self.voters)])


class Verdicts(Step):
    """Its row holds the class that is proved, for the rules that test this output."""

    holds_numbers = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.output = group.graph.base.outputs[group.parts[0].name]
        self.is_tested = group.variant
        links = group.graph.decisive[self.output.name]
        self.decisive = DecisiveRules(self.output, links) if links else None

    def forward(self, sheet: Sheet) -> None:
        name = self.output.name
        if sheet.proved is not None:
            sheet.table[self.rows] = sheet.proved.get(name, np.nan)
            return
        if self.decisive:
            sheet.standings[name] = self.decisive.standing(sheet.table[self.operands[1:, 0]])
        answers = decide(self.output, sheet.votes[name], sheet.standings.get(name), self._left_to_ask(sheet))
        sheet.answers[name] = answers
        sheet.table[self.rows] = answers.proved_class() if self.is_tested else np.nan

    def _left_to_ask(self, sheet: Sheet) -> Flags | bool:
        if sheet.table.shape[1] == 1:
            return False
        bounds = sheet.table.take(self.operands[:, 0], axis=0)
        low, high = bounds[:, 0], bounds[:, 1]
        is_open = high - low > TOLERANCE
        if self.decisive:
            is_open[1:] = fires(high[1:]) & ~fires(low[1:])
        if sheet.askable is not None:
            is_open &= sheet.askable[self.operands[:, 0]]
        left: Flags = np.logical_or.reduce(is_open)
        return left
