"""The steps that count an output's votes and reach its verdict. Each serves one output."""

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import TOLERANCE, decide
from hes.engine.decisive import DecisiveRules, fires
from hes.engine.step import Group, Sheet, Slopes, Step


class Votes(Step):
    """Puts each vote in a box: one for each class, and then one against each. Its own row is their total."""

    passes_slopes = True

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

    def forward(self, sheet: Sheet) -> None:
        boxes = self.count(sheet)
        sheet.votes[self.name] = boxes.reshape(2, self.box_count // 2, *boxes.shape[1:])
        np.add.reduce(boxes, out=sheet.table[self.rows.start])

    def count(self, sheet: Sheet) -> Floats:
        """The votes, shaped (box, bound, case)."""
        raise NotImplementedError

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

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.voting = np.unique(self.voters)
        self.selection: Ints | slice = self.voting
        if len(self.voting) and np.ptp(self.voting) < 2 * len(self.voting):
            # Multiplying a few idle rows by zero costs less than copying the others out.
            self.selection = slice(self.voting[0], self.voting[-1] + 1)
            self.voting = np.arange(self.voting[0], self.voting[-1] + 1)
        self.cells = self.rule_boxes * len(self.voting) + np.searchsorted(self.voting, self.voters)

    def count(self, sheet: Sheet) -> Floats:
        _, bounds, cases = sheet.table.shape
        boxes = self._matrix(sheet) @ sheet.table[self.selection].reshape(len(self.voting), bounds * cases)
        boxes += np.bincount(self.default_boxes, sheet.parameters[self.default_slots], self.box_count)[:, None]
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

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        members = [(box, self.rule_boxes == box) for box in np.unique(self.rule_boxes)]
        self.boxes = [(box, self.voters[each], self.rule_slots[each]) for box, each in members]

    def count(self, sheet: Sheet) -> Floats:
        boxes = np.zeros((self.box_count, *sheet.table.shape[1:]))
        for box, voters, slots in self.boxes:
            votes = sheet.table.take(voters, axis=0)
            votes *= sheet.parameters[slots, None, None]
            np.maximum.reduce(votes, out=boxes[box])
        for box, slot in zip(self.default_boxes, self.default_slots, strict=True):
            np.maximum(boxes[box], sheet.parameters[slot], out=boxes[box])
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
        low, high = sheet.table[self.operands[:, 0]].swapaxes(0, 1)
        is_open = np.concatenate([high[:1] - low[:1] > TOLERANCE, fires(high[1:]) & ~fires(low[1:])])
        if sheet.askable is not None:
            is_open &= sheet.askable[self.operands[:, 0]]
        return np.asarray(is_open.any(axis=0))
