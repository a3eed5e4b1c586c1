"""The network that the rules are translated from. It starts from the expert's rules, with room to depart from them."""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hes.arrays import TINY, Floats, Ints
from hes.engine.answers import Answers, softmax
from hes.engine.cases import Cases
from hes.engine.graph import Link
from hes.engine.program import Program
from hes.language.conditions import And, Condition, HasTerm, leaves, names_in, negated
from hes.language.tree import LogicChoice, Rule, RuleBase
from hes.network.candidates import Candidates
from hes.network.freedom import Freedom
from hes.network.network import scores_of
from hes.network.targets import Targets
from hes.network.training import HAND_SET
from hes.network.wiring import Wiring

# At first, on new connections: from the tests that the rules use, other plain tests, bends, and spare units.
PULLS = (2.0, 3.0, 12.0, 12.0)
FEW_CASES = 80  # With fewer, those pulls are firmer in proportion.
FIRMNESS = 8.0  # How many well-determined weights those first pulls are worth.
SPARE_UNITS = 200
ROUNDS = (15, 15, 15, 35)  # Steps of the optimiser. Between rounds the pulls are set anew from the evidence.
CONCEPT_PULL = 0.2
_REHEARSAL_STEPS = 22
_SPECTRUM_CASES = 1000
_UNIT_CASES = 2000  # From which spare units are drawn,
_UNITS_PER_CASE = 3  # and at most so many for each.
_LEAST_VARIANCE = 0.05  # Without it, a test that hardly ever holds would seem the most telling.


class _Group(NamedTuple):
    """New connections of one kind, which share a pull."""

    dials: Ints
    spectrum: Floats
    first_pull: float


class Teacher:
    def __init__(
        self,
        found: Candidates,
        freedom: Freedom,
        cases: Cases,
        answers: Mapping[str, Answers],
        rng: np.random.Generator,
        invented: Sequence[Condition] = (),
    ) -> None:
        (self.output,) = freedom.outputs
        self.cases, self.targets = cases, Targets.of(answers[self.output], cases.labels[self.output])
        wiring = _wiring(found, freedom, invented)
        spare = _spare_units(found, freedom.base, cases, self.targets, rng)
        pulls = [pull * max(FEW_CASES / len(cases), 1) for pull in PULLS]
        kinds = zip([*_used_and_unused(found.plain, wiring), found.bends, spare], pulls, strict=True)
        connected = [(wiring.connect(tests, pull), pull) for tests, pull in kinds]
        self.tuner = wiring.tuner(cases, answers)
        self.setting = self.tuner.start()
        self._train([_Group(self._dials(rules), self._spectrum(rules), pull) for rules, pull in connected if rules])

    def _train(self, groups: list[_Group]) -> None:
        for number, steps in enumerate(ROUNDS):
            if number:
                self._weigh_evidence(groups)
            self.setting = self.tuner.fit({self.output: self.targets}, self.setting, steps)

    def chances(self, cases: Cases, answers: Mapping[str, Answers]) -> Floats:
        """Each class's probability, for any cases. `answers` are the rules' own."""
        trained = copy(self.tuner.program)
        trained.parameters = self.tuner.parameters(self.setting)
        logits = self.tuner.scale(self.setting, self.output) * scores_of(trained, cases, answers)[self.output]
        return softmax(logits, answers[self.output].ruled_out)

    def unseen_logits(self, folds: Sequence[Ints]) -> Floats:
        """For the cases of each fold, the logits of a network that is trained anew without them."""
        logits = np.zeros_like(self.targets.shares)
        for unseen in folds:
            taught = self.targets.scaled(~np.isin(np.arange(len(self.cases)), unseen))
            setting = self.tuner.fit({self.output: taught}, self.tuner.start(), _REHEARSAL_STEPS)
            logits[:, unseen] = self.tuner.logits(setting, [self.output])[self.output][:, unseen]
        return logits

    def _dials(self, rules: list[Rule]) -> Ints:
        names = {rule.name for rule in rules}
        keys = enumerate(self.tuner.keys)
        return np.array([dial for dial, key in keys if isinstance(key, Link) and key.rule and key.rule.name in names])

    def _spectrum(self, rules: list[Rule]) -> Floats:
        """How much the degrees of these connections vary over the cases, along each independent direction."""
        rows = [self.tuner.program.row(rule.condition) for rule in rules]
        degrees = self.tuner.sheet.table[rows, 0, :_SPECTRUM_CASES]
        degrees -= degrees.mean(axis=1, keepdims=True)
        square = degrees @ degrees.T if len(degrees) < degrees.shape[1] else degrees.T @ degrees
        spectrum: Floats = np.linalg.eigvalsh(square).clip(0) * len(self.cases) / degrees.shape[1]
        return spectrum

    def _weigh_evidence(self, groups: list[_Group]) -> None:
        """MacKay's rule: a group's pull is the number of weights that the cases determine, over their squared size."""
        chances = self.targets.loss(self.tuner.logits(self.setting, [self.output])[self.output])[1]
        rivals = len(chances) - 1
        curvature = float((chances * (1 - chances) * self.targets.weights).mean(axis=1).sum()) / rivals
        for dials, spectrum, first_pull in groups:
            determined = rivals * (1 - 1 / (1 + spectrum * curvature / self.tuner.pulls[dials[0]])).sum()
            squared_size = (self.setting[dials] ** 2).sum()
            self.tuner.pulls[dials] = (determined + FIRMNESS) / (squared_size + FIRMNESS / first_pull)


def _wiring(found: Candidates, freedom: Freedom, invented: Sequence[Condition]) -> Wiring:
    """The expert's rules, and the invented concepts: alone, in pairs and in threes."""
    # Votes that add up train far better than ones that compete, so the teacher's logic is always additive.
    base = found.base.with_statements(each for each in found.base.statements if not isinstance(each, LogicChoice))
    wiring = Wiring(base, freedom, HAND_SET)
    wiring.connect(invented, CONCEPT_PULL)
    wiring.connect((And(parts) for size in (2, 3) for parts in combinations(invented, size)), 2 * CONCEPT_PULL)
    return wiring


def _used_and_unused(tests: list[Condition], wiring: Wiring) -> tuple[list[Condition], list[Condition]]:
    used = {leaf for rule in wiring.units for leaf in leaves(rule.condition)}
    return [test for test in tests if test in used], [test for test in tests if test not in used]


def _spare_units(
    found: Candidates, declared: RuleBase, cases: Cases, targets: Targets, rng: np.random.Generator
) -> list[Condition]:
    """Conjunctions of two to four tests that some case meets, favouring tests that tell the classes apart."""
    # The expert's terms move in training. Units without them need working out only once.
    moving = {HasTerm(name, term.name) for name, each in declared.variables.items() for term in each.terms}
    tests = [*(each for each in found.plain if each not in moving), *found.bends, *map(negated, found.bends)]
    if not tests:
        return []
    degrees = Program(found.base, watched=tests).bounds(cases.take(slice(_UNIT_CASES)), tests)[:, 0]
    telling = _telling(degrees, targets.shares[:, :_UNIT_CASES])
    about = [names_in(test)[0] for test in tests]
    units: dict[Condition, None] = {}
    for case in rng.integers(degrees.shape[1], size=min(SPARE_UNITS, _UNITS_PER_CASE * len(cases))):
        # The largest keys are a draw without replacement, weighted by `telling`, from the tests that the case meets.
        keys = (degrees[:, case] > 0.5) * telling / rng.exponential(size=len(tests))
        chosen = {about[test]: test for test in np.argsort(-keys)[: rng.integers(2, 5)] if keys[test] > 0}
        if len(chosen) > 1:
            units[And(tuple(tests[test] for test in sorted(chosen.values())))] = None
    return list(units)


def _telling(degrees: Floats, shares: Floats) -> Floats:
    """How strongly each test goes with some class. Always above 0."""
    leaning = shares - shares.sum(axis=0) * shares.sum(axis=1, keepdims=True) / max(shares.sum(), TINY)
    return np.asarray(
        np.sqrt(((degrees @ leaning.T) ** 2).sum(axis=1) / (degrees.var(axis=1) + _LEAST_VARIANCE)) + TINY
    )
