"""The network that the rules are translated from, its cross-validation, and the cases that it labels for them."""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hes.arrays import TINY, Floats, Ints
from hes.cases.values import cases_of_tests
from hes.engine.answers import Answers, softmax
from hes.engine.cases import Cases, joined_inputs
from hes.engine.graph import RuleLink
from hes.engine.program import Program
from hes.evaluation.folds import folds
from hes.language.conditions import And, Condition, HasTerm, leaves, names_in, negated
from hes.language.tree import LogicChoice, Rule, RuleBase
from hes.network.build import Wiring
from hes.network.candidates import Candidates
from hes.network.editable import Freedom
from hes.network.loss import Targets
from hes.network.network import scores_of
from hes.network.train import HAND_SET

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
_SCALES = (0.5, 1, 2, 3, 5, 8, 15)  # The calibrations that are tried for the rules.
_SHARPNESSES = (1.1, 1.25, 1.5, 2.0, 2.5)
_FEW = 400  # Up to so many cases there are five folds, and then three.
_MANY = 1500  # Of more cases than this, holding out one fold is enough.
_LEAST_BURDEN, _MOST_BURDEN = 0.4, 1.4  # In standard errors.
_UNIT_BURDEN_CASES = 160  # So many cases bear a burden of 1.
ROWS = 1500  # Blends make the real cases up to so many.
TRUTH = 0.2  # In a real case's target, the share of its true outcome. The rest is the network's opinion.
MIXTURE = 0.3  # The share of its inputs that a blend takes from a second case,
STRAY = 0.2  # and from any case at all.
BLEND_WEIGHT = 0.7
TEST_WEIGHT = 5.0
_STRESS = 8  # The factor on that, each time that the new rules break the test.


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
        return np.array(
            [dial for dial, key in keys if isinstance(key, RuleLink) and key.rule and key.rule.name in names]
        )

    def _spectrum(self, rules: list[Rule]) -> Floats:
        """How much the degrees of these connections vary over the cases, along each independent direction."""
        rows = [self.tuner.program.row(rule.condition) for rule in rules]
        degrees = self.tuner.activations.table[rows, 0, :_SPECTRUM_CASES]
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


class Rehearsal:
    """A cross-validation of the network. `logits` holds those of each case in `rows`, from a fit without it."""

    def __init__(self, teacher: Teacher, expert: Answers, seed: int) -> None:
        self.teacher, self.targets, self.expert, self.seed = teacher, teacher.targets, expert, seed
        size = len(teacher.cases)
        held_out = self._folds(5 if size <= _FEW else 3, seed)
        if size > _MANY:
            held_out = held_out[:1]
        self.rows = np.sort(np.concatenate([np.arange(0), *held_out]))
        self.logits = teacher.unseen_logits(held_out)
        self.loss = float(self._losses(self.logits).mean()) if len(self.rows) else math.inf
        # It is heavier with few cases, where a change made in error does more harm.
        self.burden = min(max((_UNIT_BURDEN_CASES / size) ** 2, _LEAST_BURDEN), _MOST_BURDEN)

    def beats_the_rules(self) -> bool:
        """In errors, and on average in errors and loss."""
        gains = self._gains(self.logits)
        if abs(_strength(gains).mean() - self.burden) < 1 and len(self.teacher.cases) <= _MANY:
            # A close call must not hang on one way of dealing the folds. Twice the folds count twice.
            again = self.teacher.unseen_logits(self._folds(10, self.seed + 1))
            gains = (gains + 2 * self._gains(again)) / 3
        in_errors, in_loss = _strength(gains)
        return bool(in_errors > 0 and (in_errors + in_loss) / 2 > self.burden)

    def beats_guessing(self) -> bool:
        """In loss, against giving each class its share of the cases, and by at least one standard error."""
        shares = np.log(self.targets.shares.sum(axis=1, keepdims=True) + 1) + np.zeros_like(self.logits)
        return bool(_strength(self._losses(shares) - self._losses(self.logits)) > max(self.burden, 1))

    def sharpness(self) -> float:
        """The factor on the network's logits that suits unseen cases best. Its pulls tend to make it too modest."""
        return min(_SHARPNESSES, key=lambda factor: self._losses(factor * self.logits).sum())

    def _folds(self, count: int, seed: int) -> list[Ints]:
        return [rows for _, rows in folds(self.teacher.cases, count, seed)]

    def _gains(self, logits: Floats) -> Floats:
        """Over the rules, for each case: in errors, and in loss. The rules get the calibration that suits them best."""
        errors = (self.targets.errors(self.expert.scores) - self.targets.errors(logits))[self.rows]
        losses = min((self._losses(scale * self.expert.scores) for scale in _SCALES), key=np.sum)
        return np.array([errors, losses - self._losses(logits)])

    def _losses(self, logits: Floats) -> Floats:
        return self.targets.losses(logits)[0][self.rows]


def _strength(gains: Floats) -> Floats:
    """Their sum, in standard errors. One imagined case of doubt keeps a single lucky case from counting as proof."""
    return np.asarray(gains.sum(axis=-1) / np.sqrt((gains**2).sum(axis=-1) + 1))


@dataclass(frozen=True, eq=False)
class Lessons:
    output: str
    cases: Cases  # The real ones come first, and those of the tests last.
    real: int
    answers: dict[str, Answers]  # The expert's.
    targets: Targets
    tests: Ints  # For each of the last cases, the position of its test among the base's.

    def stressing(self, tests: Collection[int]) -> "Lessons":
        """With more weight on the cases of these tests."""
        factors = np.ones(len(self.cases))
        factors[len(factors) - len(self.tests) :][np.isin(self.tests, list(tests))] = _STRESS
        return replace(self, targets=self.targets.scaled(factors))


def lessons_from(program: Program, rehearsal: Rehearsal, rng: np.random.Generator) -> Lessons:
    teacher = rehearsal.teacher
    base, output, real = program.base, teacher.output, teacher.cases
    positions, expected = _expected_classes(base, output)
    tests = cases_of_tests(base, [base.tests[position] for position in positions])
    cases = joined_inputs([real, blends(base, real, max(ROWS - len(real), 0), rng), tests])
    answers = program.run(cases)
    shares = _opinions(rehearsal, cases, answers)
    truth = teacher.targets
    shares[:, : len(real)] = TRUTH * truth.shares + (1 - TRUTH) * shares[:, : len(real)] * truth.weights
    shares[:, len(real) :] *= BLEND_WEIGHT
    shares[:, len(cases) - len(tests) :] = TEST_WEIGHT * (np.arange(len(shares))[:, None] == expected)
    ruled_out = answers[output].ruled_out
    targets = Targets(shares if ruled_out is None else shares * ~ruled_out, ruled_out)
    return Lessons(output, cases, len(real), answers, targets, np.array(positions, dtype=np.intp))


def _expected_classes(base: RuleBase, output: str) -> tuple[list[int], list[int]]:
    """The positions of the tests that expect a class of this output, and those classes."""
    found = [
        (position, base.outputs[output].values.index(each.value))
        for position, test in enumerate(base.tests)
        for each in test.expectations
        if each.name == output and each.value is not None
    ]
    return [position for position, _ in found], [value for _, value in found]


def _opinions(rehearsal: Rehearsal, cases: Cases, answers: dict[str, Answers]) -> Floats:
    """The network's probabilities, sharpened. All are 0 where decisive rules conflict."""
    shares: Floats = rehearsal.teacher.chances(cases, answers) ** rehearsal.sharpness()
    shares /= np.maximum(shares.sum(axis=0), np.finfo(float).tiny)
    return shares


def blends(base: RuleBase, cases: Cases, count: int, rng: np.random.Generator) -> Cases:
    """Made-up cases near real ones. They show the rules how the network answers where no case happens to lie."""
    is_number = np.array([each.kind == "number" for each in base.inputs.values()], dtype=bool)[:, None]
    values = cases.values if cases.highs is None else np.where(cases.values == cases.highs, cases.values, np.nan)
    first, second = values[:, np.arange(count) % len(cases)], values[:, rng.integers(len(cases), size=count)]
    between = first + (second - first) * rng.random(first.shape) * 2 * MIXTURE
    swapped = np.where(rng.random(first.shape) < MIXTURE, second, first)
    mixed = np.where(is_number & ~np.isnan(between), between, swapped)
    strays = np.take_along_axis(values, rng.integers(len(cases), size=first.shape), axis=1)
    return Cases(cases.inputs, np.where(rng.random(first.shape) < STRAY, strays, mixed))
