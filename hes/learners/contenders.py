"""The methods that `hes compare` knows, each as a function from training cases to a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hes.arrays import Ints
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.tree import RuleBase
from hes.learners.box_rules import learn_boxes
from hes.learners.minmax.classifier import FuzzyBoxes
from hes.learners.nefclass import NefclassSettings, learn_nefclass
from hes.learners.neighbours import FuzzyNeighbours, NeighbourSettings
from hes.network.network import Hybrid
from hes.refinement.refine import refine
from hes.refinement.settings import Settings


@dataclass(frozen=True)
class Question:
    base: RuleBase  # An expert's rules, or declarations only.
    target: str
    seed: int

    @property
    def declarations(self) -> RuleBase:
        """The inputs and the target alone. The cases have been read, so nothing that names a term is needed."""
        inputs = (replace(each, terms=(), only_if=None, codes=(), blank=None) for each in self.base.inputs.values())
        output = self.base.outputs[self.target]
        return RuleBase((*inputs, replace(output, needs=None, margin=None, calibration=None)))


class Model(NamedTuple):
    predict: Callable[[Cases], Ints]
    size: Mapping[str, int]  # By what is counted.


def _of_rules(rules: RuleBase, question: Question) -> Model:
    program = Program(rules)
    size = {"rules": len(rules.rules), "conditions": rules.condition_count}
    return Model(lambda cases: program.run(cases)[question.target].answer, size)


def _hes(question: Question, cases: Cases) -> Model:
    refinement = refine(Hybrid(question.base), cases, Settings(seed=question.seed, estimate=False))
    return _of_rules(refinement.base.rules, question)


def _expert(question: Question, cases: Cases) -> Model:
    return _of_rules(question.base, question)


def _nefclass(question: Question, cases: Cases) -> Model:
    return _of_rules(learn_nefclass(question.declarations, cases, NefclassSettings(seed=question.seed)), question)


def _boxes(question: Question, cases: Cases) -> Model:
    return _of_rules(learn_boxes(question.declarations, cases, seed=question.seed), question)


def _minmax(question: Question, cases: Cases) -> Model:
    network = FuzzyBoxes(question.declarations, cases, seed=question.seed)
    return Model(network.predict, {"boxes": network.size})


def _neighbours(variant: str, question: Question, cases: Cases) -> Model:
    neighbours = FuzzyNeighbours(question.declarations, cases, NeighbourSettings(variant=variant))
    return Model(neighbours.predict, {"cases": neighbours.size})


def _majority(question: Question, cases: Cases) -> Model:
    commonest = np.bincount(cases.labels[question.target].astype(np.intp)).argmax()
    return Model(lambda asked: np.full(len(asked), commonest), {})


METHODS: dict[str, Callable[[Question, Cases], Model]] = {
    "hes": _hes,
    "expert": _expert,
    "nefclass": _nefclass,
    "boxes": _boxes,
    "minmax": _minmax,
    "knn": partial(_neighbours, "per_feature"),
    "keller": partial(_neighbours, "keller"),
    "majority": _majority,
}
