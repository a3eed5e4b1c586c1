"""A fuzzy min-max network, over points of plain numbers and over the cases of a rule base."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.cases import Cases
from hes.language.tree import RuleBase
from hes.learners.checks import check_choice, check_number, check_two_classes, labelled_cases, sole_output
from hes.learners.minmax.boxes import Boxes, as_sides, from_centres, mean_gap, sort_keys, worst_gap
from hes.learners.minmax.fmmn import learn_bounded
from hes.learners.minmax.urfmn import learn_offline, learn_online
from hes.learners.space import TIE, Space, blocks, encode_categories, extent, rescale_points, with_winners

_BOX_CELLS = 2**19
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class BoxSettings:
    variant: str = "urfmn"
    theta: float = 0.3  # How wide FMMN and EFMMN let a box grow, as a share of the training range.
    gamma: float = 1.0  # How fast membership falls outside a box.
    membership: str = "mean"  # Whether a box is judged by the mean gap or the worst.

    def __post_init__(self) -> None:
        check_choice("variant", self.variant, ("urfmn", "fmmn", "efmmn"))
        check_number("theta", self.theta, above=0, at_most=1)
        check_number("gamma", self.gamma, above=0)
        check_choice("membership", self.membership, ("mean", "worst"))


class MinMaxNetwork:
    """Points are rows, NaN is unknown, and a class is a position. Each axis is scaled to its range in training."""

    def __init__(self, axes: int, class_count: int, settings: BoxSettings) -> None:
        self.settings, self.class_count = settings, class_count
        self.boxes = Boxes(axes, class_count)
        self.extent = np.full((2, axes), np.nan)
        self._origin, self._unit = np.zeros(axes), np.ones(axes)
        self._discrete: dict[bytes, int] = {}  # URFMN's single points within other classes' boxes, by `_keys`.

    @property
    def size(self) -> int:
        return self.boxes.count + len(self._discrete)

    def corners(self) -> tuple[Floats, Floats, Ints]:
        """Every box's lower corner, upper corner and class, in the points' own units. Discrete boxes come last."""
        lows, highs = (corner * self._unit + self._origin for corner in self._corners())
        points, labels = self._discrete_boxes()
        return np.vstack([lows, points]), np.vstack([highs, points]), np.concatenate([self.boxes.classes, labels])

    def restore(self, limits: Floats, lows: Floats, highs: Floats, classes: Ints) -> None:
        """Give a new network the `extent` and ordinary boxes of an earlier one."""
        self._widen(limits)
        self.boxes.extend(np.hstack([-self._scaled(lows), self._scaled(highs)]), classes)

    def learn(self, points: Floats, labels: Ints) -> None:
        """Learn the points in this order. URFMN learns its first points offline, and any later ones online."""
        telling = ~np.isnan(points).all(axis=1)
        if not telling.all():
            points, labels = points[telling], labels[telling]
        if not len(points):
            return
        self._widen(points)
        sides, settings = as_sides(self._scaled(points)), self.settings
        self.boxes.note(sides, labels)
        if settings.variant != "urfmn":
            learn_bounded(self.boxes, sides, labels, settings.theta, settings.gamma, settings.variant == "efmmn")
        elif self.boxes.count:
            self._learn_online(points, sides, labels)
        else:
            learn_offline(self.boxes, sides, labels)

    def _widen(self, points: Floats) -> None:
        """Extend the scale to these points. Boxes keep their place in the points' own units."""
        seen = ~np.isnan(self.extent[0])
        low, high = self.extent = np.array(extent(np.concatenate([self.extent, points])))
        origin, unit = np.where(np.isnan(low), 0, low), np.where(high > low, high - low, 1)
        if seen.any():
            self.boxes.rescale(np.where(seen, self._unit / unit, 1), np.where(seen, (self._origin - origin) / unit, 0))
        self._origin, self._unit = origin, unit

    def memberships(self, points: Floats) -> tuple[Floats, Ints]:
        """Points × classes: the highest membership among each class's boxes. And the class that wins."""
        order = self.boxes.classes.argsort(kind="stable")
        lows, highs = self._corners()
        by_class = lows[order], highs[order], self.boxes.classes[order]
        memberships, winners = np.zeros((len(points), self.class_count)), np.empty(len(points), dtype=np.intp)
        for part in blocks(len(points), max(len(order), points.shape[1]), _BOX_CELLS):
            memberships[part], winners[part] = self._block_memberships(points[part], *by_class)
        winners[np.isnan(points).all(axis=1)] = self.boxes.commonest_class
        return memberships, winners

    def _block_memberships(self, points: Floats, lows: Floats, highs: Floats, classes: Ints) -> tuple[Floats, Ints]:
        """The same for a few points, given the boxes sorted by class. A tie goes to the box with the nearest centre."""
        block, exact = self._scaled(points), self._discrete_classes(points)
        gap = mean_gap if self.settings.membership == "mean" else worst_gap
        losses = gap(block, lows, highs, self.settings.gamma)
        for row, label in exact.items():  # The boxes that a discrete box lies in give way to it.
            hosts = (losses[row] <= TIE) & (classes != label)
            losses[row, hosts] = np.minimum(from_centres(block[row], lows[hosts], highs[hosts]), 1)
        present = np.bincount(classes).nonzero()[0]
        least = np.minimum.reduceat(losses, classes.searchsorted(present), axis=1)
        memberships, winners = np.zeros((len(points), self.class_count)), present[least.argmin(axis=1)]
        memberships[:, present] = 1 - np.maximum(least, 0)
        bar = least.min(axis=1, keepdims=True) + TIE
        if len(tied := np.flatnonzero((least <= bar).sum(axis=1) > 1)):
            winners[tied] = classes[_nearest_centres(block[tied], lows, highs, losses[tied] <= bar[tied])]
        for row, label in exact.items():
            memberships[row, label], winners[row] = 1, label
        return memberships, winners

    def shares(self, points: Floats) -> Floats:
        """The memberships rescaled to sum to 1, with the winner's the highest."""
        memberships, winners = self.memberships(points)
        memberships[~memberships.any(axis=1)] = 1
        return with_winners(memberships / memberships.sum(axis=1, keepdims=True), winners)

    def nearest_boxes(self, points: Floats, labels: Ints) -> Ints:
        """For each point, the box of its own class that it belongs to most, or -1 if that class has none."""
        if not self.boxes.count:
            return np.full(len(points), -1)
        losses = mean_gap(self._scaled(points), *self._corners(), self.settings.gamma)
        losses[labels[:, None] != self.boxes.classes] = np.inf
        return np.where(np.isfinite(losses).any(axis=1), losses.argmin(axis=1), -1)

    def _scaled(self, points: Floats) -> Floats:
        return rescale_points(points, self._origin, self._unit)

    def _corners(self) -> tuple[Floats, Floats]:
        return -self.boxes.sides[:, : self.boxes.axes], self.boxes.sides[:, self.boxes.axes :]

    def _learn_online(self, points: Floats, sides: Floats, labels: Ints) -> None:
        discrete, classes = self._discrete_boxes()
        exceptions = Boxes(self.boxes.axes, self.class_count)
        exceptions.extend(as_sides(self._scaled(discrete)), classes)
        places = {key: place for place, key in enumerate(self._discrete)}
        for key, point, label in zip(_keys(points), sides, labels.tolist(), strict=True):
            if key in places:
                self._discrete[key] = exceptions.classes[places[key]] = label
            elif not learn_online(self.boxes, point, label, exceptions):
                self._discrete[key], places[key] = label, exceptions.count
                exceptions.add(point, label)

    def _discrete_boxes(self) -> tuple[Floats, Ints]:
        points = np.frombuffer(b"".join(self._discrete)).reshape(-1, self.boxes.axes)
        return np.where(np.isinf(points), np.nan, points), np.fromiter(self._discrete.values(), dtype=np.intp)

    def _discrete_classes(self, points: Floats) -> dict[int, int]:
        """The rows that equal a discrete box, and its class."""
        keys = _keys(points) if self._discrete else []
        return {row: self._discrete[key] for row, key in enumerate(keys) if key in self._discrete}


def _keys(points: Floats) -> list[bytes]:
    """Bytes that are the same just where points have the same values and the same unknowns."""
    return [point.tobytes() for point in np.where(np.isnan(points), np.inf, points + 0.0)]


def _nearest_centres(points: Floats, lows: Floats, highs: Floats, among: Flags) -> Ints:
    """For each point, the box with the nearest centre of those marked in its row."""
    rows, boxes = among.nonzero()
    distances = np.full(among.shape, np.inf)
    for part in blocks(len(rows), points.shape[1]):
        distances[rows[part], boxes[part]] = from_centres(points[rows[part]], lows[boxes[part]], highs[boxes[part]])
    return np.asarray(sort_keys(distances).argmin(axis=1))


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
        return encode_categories(self.space.points(cases), self.space.categories)
