"""Votes that exclude each other, such as those on the values of one category.

Plain bounds let all of them fire at once. A network has many, and would seem open long after its answer is certain.
"""

from collections.abc import Container, Sequence

import numpy as np

from hes.arrays import Floats
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import Condition, Fact, Not, OneOf
from hes.language.tree import Conclusion, Input


class Exclusions:
    """For one output of an additive base."""

    def __init__(self, program: Program, output: str) -> None:
        base, classes = program.base, program.base.outputs[output].values
        votes: dict[str, list[tuple[Condition, Conclusion]]] = {}
        for link in program.graph.votes[output] if base.logic == "additive" else ():
            if link.rule and (name := _only_input(link.rule.condition)) and not base.inputs[name].only_if:
                votes.setdefault(name, []).append((link.rule.condition, link.conclusion))
        votes = {name: each for name, each in votes.items() if len(each) > 1}
        self._rows = [row for row, name in enumerate(base.inputs) if name in votes]
        self._excess = np.zeros((len(classes), len(classes), len(votes)))
        if votes:
            table = program.trace(_every_value(list(base.inputs.values()), votes)).table
            for at, name in enumerate(name for name in base.inputs if name in votes):
                degrees = table[[program.row(condition) for condition, _ in votes[name]], 0]
                self._excess[..., at] = _excess(classes, [conclusion for _, conclusion in votes[name]], degrees)

    def excess(self, cases: Cases) -> Floats:
        """By how much plain bounds overstate the lead that one class could get over another: (class, class, case)."""
        return self._excess @ np.isnan(cases.values[self._rows])


def _only_input(condition: Condition) -> str | None:
    test = condition.operand if isinstance(condition, Not) else condition
    return test.name if isinstance(test, Fact | OneOf) else None


def _every_value(inputs: Sequence[Input], wanted: Container[str]) -> Cases:
    """Cases that take each wanted input through all its values. A fact's votes are extreme at no and at yes."""
    counts = [(len(each.values) + each.allows_others or 2) if each.name in wanted else np.nan for each in inputs]
    lasts = np.array(counts) - 1
    return Cases(tuple(each.name for each in inputs), np.minimum(lasts[:, None], np.arange(np.nanmax(lasts) + 1)))


def _excess(classes: Sequence[str], conclusions: Sequence[Conclusion], degrees: Floats) -> Floats:
    """`degrees` is shaped (vote, value). The input may also stay unknown, and then none of them fires."""
    weights = np.array([[each.weight * (each.value == value) for each in conclusions] for value in classes])
    against = np.array([each.against for each in conclusions])
    plain = (weights @ ~against)[:, None] + weights @ against
    scores = (weights * np.where(against, -1, 1)) @ degrees
    excess: Floats = plain - (scores[:, None] - scores).max(axis=2, initial=0)
    return excess * (1 - np.eye(len(classes)))
