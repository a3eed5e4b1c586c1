"""Whether a consultation can get any further, once some answers have been "unknown"."""

import numpy as np

from hes.engine.answers import TOLERANCE, decide
from hes.engine.graph import Given
from hes.explanation.working.doubts import width
from hes.explanation.working.situation import Situation


def is_stuck(situation: Situation, output: str) -> bool:
    """Whether the output stays unsettled, and leans the same way, however the remaining questions are answered."""
    working, answers = situation.rules, situation.run.answers[output]
    if situation.verdict(output) != "unsettled" or not answers.output.values:  # An interval can still narrow.
        return False
    movable = _movable(situation)
    if any(voter.node in movable for voter in working.circuit.deciders[output]):
        return False
    # Three outcomes: the best for the leaning, the worst for it, and the one with every vote at its highest.
    votes = np.zeros((2, len(answers.scores), 2, 3))
    gather = np.add if situation.base.logic == "additive" else np.maximum
    for _, conclusion, choice, node in working.circuit.voters[output]:
        low, high = (1.0, 1.0) if node is None else (working.low[node], working.high[node])
        degrees = [[low], [high]]
        if node in movable:
            degrees = [[high, low, high] if (choice == answers.answer[0]) != conclusion.against else [low, high, high]]
        box = votes[int(conclusion.against), choice]
        gather(box, conclusion.weight * np.array(degrees), out=box)
    outcomes = decide(answers.output, votes, situation.run.rules.standings.get(output), True)
    stays_open = (votes[:, :, 1, 2] - votes[:, :, 0, 2]).sum() > TOLERANCE
    return bool(stays_open and not outcomes.proved[0] and outcomes.answer[1] == answers.answer[0])


def _movable(situation: Situation) -> set[int]:
    """The open nodes that an input still to be asked can reach."""
    working, graph = situation.rules, situation.machine.rules.graph
    movable: set[int] = set()
    for node in reversed(working.circuit.downward):
        if isinstance(part := graph.parts[node], Given):
            if situation.is_unasked(part.name):
                movable.add(node)
        elif width(working, node) and not movable.isdisjoint(graph.operands[node]):
            movable.add(node)
    return movable
