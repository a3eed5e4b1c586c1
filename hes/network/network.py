"""A trained network, and a rule base together with its network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from hes.arrays import Floats
from hes.engine.answers import Answers, softmax
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.engine.step import Activations
from hes.language.tree import RuleBase
from hes.network.seen import SeenCases


@dataclass(frozen=True, eq=False)
class _PicklesFields:
    """A cached program is left out, and compiled again where it is needed."""

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True, eq=False)
class Network(_PicklesFields):
    """A neuro-fuzzy network. Its `wiring` is a rule base whose junctions carry importances, so `Program` runs it.

    It has the declarations of its rules, with tuned terms and maybe more of them. A unit that stands for a rule or
    concept has that name. It holds no decisive rule: what the rules rule out, they rule out for the network too.
    An output's `CALIBRATION` is the scale on which the network was trained. A numeric output's units are its rules
    as they stand: refinement fits those directly, so there is no second network for it.
    """

    wiring: RuleBase
    cutoffs: Mapping[str, Sequence[float]] = field(default_factory=dict)  # By output, where `hes cutoff` has set one.

    def cutoff(self, output: str) -> Floats:
        """What its scores hold beside the evidence, in log-odds. Training weighs each class by its cost."""
        declared = self.wiring.outputs[output]
        return np.array(self.cutoffs.get(output) or np.log([declared.cost(value) for value in declared.values]))

    def check(self, answers: Answers, scores: Floats) -> Answers:
        """The rules' answers beside its own."""
        checked, name = answers.checked_by(scores), answers.output.name
        if (scale := self.wiring.outputs[name].calibration) is None:
            return checked
        return replace(checked, network_probabilities=softmax(scale * scores - self.cutoff(name)[:, None]))

    @cached_property
    def program(self) -> Program:
        return Program(self.wiring)

    def trace(self, cases: Cases, answers: Mapping[str, Answers]) -> Activations:
        """Every unit's degree. `answers` are the rules' own, for tests of an output."""
        return self.program.trace(cases, {name: answers[name].proved_class() for name in self.program.tested_outputs})

    def scores(self, cases: Cases, answers: Mapping[str, Answers]) -> dict[str, Floats]:
        return score_network(self.program, cases, answers)


def score_network(program: Program, cases: Cases, answers: Mapping[str, Answers]) -> dict[str, Floats]:
    """A network's scores for each output. `answers` are the rules' own, for tests of an output."""
    proved = {name: answers[name].proved_class() for name in program.tested_outputs}
    scores = {name: np.empty_like(answers[name].scores) for name in program.base.outputs}
    for which, block in program.blocks(cases):
        activations = program.trace(block, {name: classes[which] for name, classes in proved.items()})
        for name, table in scores.items():
            table[:, which] = activations.scores(name)
    return scores


@dataclass(frozen=True, eq=False)
class Hybrid(_PicklesFields):
    """Rules, the network that checks them if there is one, and a record of the cases that they were fitted to."""

    rules: RuleBase
    network: Network | None = None
    seen: SeenCases = field(default_factory=SeenCases)

    @cached_property
    def program(self) -> Program:
        return Program(self.rules)

    def answer(self, cases: Cases) -> dict[str, Answers]:
        """For each output, both answers to every case and the verdict."""
        answers = self.program.run(cases)
        if self.network is None:
            return answers
        scores = self.network.scores(cases, answers)
        return {name: self.network.check(each, scores[name]) for name, each in answers.items()}
