"""The boxes from which rules may be made."""

from collections.abc import Iterator, Sequence

import numpy as np

from hes.arrays import Floats, Ints
from hes.learners.box_rules.edges import Degrees
from hes.learners.box_rules.votes import Candidates
from hes.learners.minmax.network import BoxSettings, MinMaxNetwork

_SAMPLES = (30, 60, 120, 240, 480, 960)  # A network learns from each. Few cases give broad boxes, many give exact ones.
_MOST_JUDGED = 2000  # Further cases that show what a box holds.
_MOST_BOXES = 90
_HELD = 0.7  # The share of a box's cases that an edge must hold, as a few strays widen every box.


def network_boxes(points: Floats, labels: Ints, settings: BoxSettings, random: np.random.Generator) -> Iterator[Ints]:
    """For each box of several networks, the cases of its class that belong to it more than to any other of them."""
    for size in _SAMPLES:
        # Each class has an equal say, so that a rare one gets boxes too.
        chances = 1 / np.bincount(labels)[labels]
        sample = random.choice(len(labels), min(size, len(labels)), replace=False, p=chances / chances.sum())
        network = MinMaxNetwork(points.shape[1], labels.max() + 1, settings)
        network.learn(points[sample], labels[sample])
        judged = np.union1d(sample, random.permutation(len(labels))[:_MOST_JUDGED])
        nearest = network.nearest_boxes(points[judged], labels[judged])
        yield from (judged[nearest == box] for box in np.unique(nearest[nearest >= 0]))


def candidates_from(boxes: Sequence[Ints], labels: Ints, degrees: Degrees) -> Candidates:
    """Each class's fullest boxes, twice: free to begin with any edge, and held to the one that best sets it apart."""
    classes = np.unique(labels).tolist()
    fullest = sorted(boxes, key=len, reverse=True)
    share = max(3, _MOST_BOXES // len(classes))
    kept = [box for label in classes for box in [each for each in fullest if labels[each[0]] == label][:share]]
    within = np.array([degrees[:, box].mean(axis=1) for box in kept])
    opposites = np.arange(len(degrees)).reshape(-1, 2)[:, ::-1].ravel()  # The two edges of a cut are neighbours.
    known = within + within[:, opposites]
    allowed = within > _HELD * known
    owners = labels[[box[0] for box in kept]]
    rivals = {label: degrees[:, labels != label].mean(axis=1) for label in classes}
    telling = np.where(allowed, within - [rivals[label] for label in owners], -1).argmax(axis=1)
    return Candidates(np.tile(owners, 2), np.tile(allowed, (2, 1)), np.concatenate([np.full(len(kept), -1), telling]))
