"""What the decisive rules that are still open can come to, and so which of them, and which votes, can matter."""

from typing import NamedTuple

import numpy as np

from hes.arrays import Flags
from hes.engine.answers import DecisiveRules, fires
from hes.explanation.working.circuit import Working

_MOST_OPEN = 10  # Every way of settling so many conditions is tried. Of more, all are taken to matter.


class OpenRulings(NamedTuple):
    nodes: list[int]  # The open conditions that can change which classes are left.
    contested: Flags  # The classes that may be left together with another, so that their votes count.


def open_rulings(working: Working, output: str) -> OpenRulings:
    circuit, declared = working.circuit, working.circuit.base.outputs[output]
    nodes = [voter.node for voter in circuit.deciders[output] if voter.node is not None]
    surely, maybe = (fires(np.array([bound[at] for at in nodes])) for bound in (working.low, working.high))
    unsure = list(dict.fromkeys(at for at, is_open in zip(nodes, surely != maybe, strict=True) if is_open))
    if not 0 < len(unsure) <= _MOST_OPEN:
        return OpenRulings(unsure, np.ones(len(declared.values), dtype=bool))
    # Each way of settling them is a number, with a bit for each condition that fires.
    ways, bits = np.arange(2 ** len(unsure)), {at: 1 << position for position, at in enumerate(unsure)}
    fired = surely[:, None] | (ways & np.array([[bits.get(at, 0)] for at in nodes]) > 0)
    left = ~DecisiveRules(declared, circuit.graph.decisive[output]).standing(fired[:, None].astype(float)).ruled_out
    telling = [at for at in unsure if (left != left[:, ways ^ bits[at]]).any()]
    return OpenRulings(telling, (left & (left.sum(axis=0) > 1)).any(axis=1))
