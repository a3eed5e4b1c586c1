"""A min-max network over the cases of a rule base."""

from collections.abc import Iterator

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.cases import Cases
from hes.language.tree import RuleBase
from hes.learners.checks import check_two_classes, labelled_cases, sole_output
from hes.learners.minmax.network import BoxSettings, MinMaxNetwork
from hes.learners.space import Space, blocks, spread

_BLOCK_CELLS = 2**20


class FuzzyBoxes:
    """Covers the classes of a base's one output with boxes.

    The cases are shuffled by `seed`, or taken in order if that is None. Unless `more_to_come`, they must hold at
    least two classes.
    """

    def __init__(
        self,
        base: RuleBase,
        cases: Cases,
        settings: BoxSettings | None = None,
        *,
        seed: int | None = 0,
        more_to_come: bool = False,
    ) -> None:
        self._output = sole_output(base)
        cases, labels = labelled_cases(self._output, cases)
        if not more_to_come:
            check_two_classes(self._output, labels)
        self.space = Space(base, cases)
        points = self._points(cases)
        order = slice(None) if seed is None else np.random.default_rng(seed).permutation(len(cases))
        self.network = MinMaxNetwork(points.shape[1], len(self._output.values), settings or BoxSettings())
        self.network.learn(points[order], labels[order])

    @property
    def size(self) -> int:
        """The number of boxes."""
        return self.network.size

    def learn(self, cases: Cases) -> None:
        """Learn further cases, in order, without the earlier ones."""
        cases, labels = labelled_cases(self._output, cases)
        self.network.learn(self._points(cases), labels)

    def predict(self, cases: Cases) -> Ints:
        """The position of each case's class among the output's."""
        return np.concatenate([self.network.memberships(points)[1] for points in self._blocks(cases)])

    def scores(self, cases: Cases) -> Floats:
        """Cases × classes, each row summing to 1."""
        return np.concatenate([self.network.shares(points) for points in self._blocks(cases)])

    def memberships(self, cases: Cases) -> Floats:
        """Cases × classes: the highest membership among the class's boxes."""
        return np.concatenate([self.network.memberships(points)[0] for points in self._blocks(cases)])

    def _blocks(self, cases: Cases) -> Iterator[Floats]:
        for part in blocks(len(cases) or 1, self.network.boxes.axes, _BLOCK_CELLS):
            yield self._points(cases.take(part))

    def _points(self, cases: Cases) -> Floats:
        return spread(self.space.points(cases), self.space.categories)
