"""The network that the rules are translated from, its cross-validation, and the cases that it labels for them."""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import TINY, Floats, Ints
from hes.cases.values import cases_of_tests
from hes.engine.answers import Answers, softmax
from hes.engine.cases import Cases, join_inputs
from hes.engine.graph import RuleLink
from hes.engine.program import Program
from hes.fitting.editable import EditableParts
from hes.fitting.folds import folds
from hes.fitting.loss import Targets
from hes.language.conditions import And, Condition, HasTerm, leaves, names_in, negate
from hes.language.tree import LogicChoice, Rule, RuleBase
from hes.refinement.old_build import NetworkBuilder
from hes.refinement.old_candidates import CandidateTests


class _Group(NamedTuple):
    """New connections of one kind, which share a penalty."""

    indices: Ints
    spectrum: Floats
    first_penalty: float


class Teacher:
    def __init__(
        self,
        candidates: CandidateTests,
        editable: EditableParts,
        cases: Cases,
        answers: Mapping[str, Answers],
        rng: np.random.Generator,
        invented: Sequence[Condition] = (),
    ) -> None:
        (self.output,) = editable.outputs
        self.cases, self.targets = cases, Targets.of(answers[self.output], cases.labels[self.output])
        builder = _build_network(candidates, editable, invented)
        spare = _spare_units(candidates, editable.base, cases, self.targets, rng)
        penalties = [penalty * max(hp.Teaching.few_cases / len(cases), 1) for penalty in hp.Teaching.penalties]
        kinds = zip([*_used_and_unused(candidates.plain, builder), candidates.bends, spare], penalties, strict=True)
        connected = [(builder.connect(tests, penalty), penalty) for tests, penalty in kinds]
        self.optimiser = builder.optimiser(cases, answers)
        self.vector = self.optimiser.start()
        self._train(
            [_Group(self._indices(rules), self._spectrum(rules), penalty) for rules, penalty in connected if rules]
        )

    def _train(self, groups: list[_Group]) -> None:
        for number, steps in enumerate(hp.Teaching.rounds):
            if number:
                self._weigh_evidence(groups)
            self.vector = self.optimiser.fit({self.output: self.targets}, self.vector, steps)

    def probabilities(self, cases: Cases, answers: Mapping[str, Answers]) -> Floats:
        """Each class's probability, for any cases. `answers` are the rules' own."""
        trained = copy(self.optimiser.program)
        trained.parameters = self.optimiser.parameters(self.vector)
        logits = self.optimiser.scale(self.vector, self.output) * score_network(trained, cases, answers)[self.output]
        return softmax(logits, answers[self.output].ruled_out)

    def unseen_logits(self, folds: Sequence[Ints]) -> Floats:
        """For the cases of each fold, the logits of a network that is trained anew without them."""
        logits = np.zeros_like(self.targets.shares)
        for unseen in folds:
            training = self.targets.scaled(~np.isin(np.arange(len(self.cases)), unseen))
            vector = self.optimiser.fit({self.output: training}, self.optimiser.start(), hp.Validation.steps)
            logits[:, unseen] = self.optimiser.logits(vector, [self.output])[self.output][:, unseen]
        return logits

    def _indices(self, rules: list[Rule]) -> Ints:
        names = {rule.name for rule in rules}
        keys = enumerate(self.optimiser.keys)
        return np.array(
            [index for index, key in keys if isinstance(key, RuleLink) and key.rule and key.rule.name in names]
        )

    def _spectrum(self, rules: list[Rule]) -> Floats:
        """How much the degrees of these connections vary over the cases, along each independent direction."""
        rows = [self.optimiser.program.row(rule.condition) for rule in rules]
        degrees = self.optimiser.activations.table[rows, 0, : hp.Teaching.spectrum_cases]
        degrees -= degrees.mean(axis=1, keepdims=True)
        square = degrees @ degrees.T if len(degrees) < degrees.shape[1] else degrees.T @ degrees
        spectrum: Floats = np.linalg.eigvalsh(square).clip(0) * len(self.cases) / degrees.shape[1]
        return spectrum

    def _weigh_evidence(self, groups: list[_Group]) -> None:
        """MacKay's rule: a group's penalty is the number of its well-determined weights, over their squared size."""
        probabilities = self.targets.loss(self.optimiser.logits(self.vector, [self.output])[self.output])[1]
        rivals = len(probabilities) - 1
        curvature = float((probabilities * (1 - probabilities) * self.targets.weights).mean(axis=1).sum()) / rivals
        for indices, spectrum, first_penalty in groups:
            determined = rivals * (1 - 1 / (1 + spectrum * curvature / self.optimiser.penalties[indices[0]])).sum()
            squared_size = (self.vector[indices] ** 2).sum()
            self.optimiser.penalties[indices] = (determined + hp.Teaching.prior_weights) / (
                squared_size + hp.Teaching.prior_weights / first_penalty
            )


def _build_network(
    candidates: CandidateTests, editable: EditableParts, invented: Sequence[Condition]
) -> NetworkBuilder:
    """The expert's rules, and the invented concepts: alone, in pairs and in threes."""
    # Votes that add up train far better than ones that compete, so the teacher's logic is always additive.
    base = candidates.base.with_statements(
        each for each in candidates.base.statements if not isinstance(each, LogicChoice)
    )
    builder = NetworkBuilder(base, editable, hp.HAND_SET)
    builder.connect(invented, hp.Teaching.concept_penalty)
    builder.connect(
        (And(parts) for size in (2, 3) for parts in combinations(invented, size)), 2 * hp.Teaching.concept_penalty
    )
    return builder


def _used_and_unused(tests: list[Condition], builder: NetworkBuilder) -> tuple[list[Condition], list[Condition]]:
    used = {leaf for rule in builder.units for leaf in leaves(rule.condition)}
    return [test for test in tests if test in used], [test for test in tests if test not in used]


def _spare_units(
    candidates: CandidateTests, declared: RuleBase, cases: Cases, targets: Targets, rng: np.random.Generator
) -> list[Condition]:
    """Conjunctions of two to four tests that some case meets, favouring tests that tell the classes apart."""
    # The expert's terms move in training. Units without them need working out only once.
    moving = {HasTerm(name, term.name) for name, each in declared.variables.items() for term in each.terms}
    tests = [
        *(each for each in candidates.plain if each not in moving),
        *candidates.bends,
        *map(negate, candidates.bends),
    ]
    if not tests:
        return []
    degrees = Program(candidates.base, watched=tests).bounds(cases.take(slice(hp.Teaching.unit_cases)), tests)[:, 0]
    telling = _telling(degrees, targets.shares[:, : hp.Teaching.unit_cases])
    about = [names_in(test)[0] for test in tests]
    units: dict[Condition, None] = {}
    for case in rng.integers(
        degrees.shape[1], size=min(hp.Teaching.spare_units, hp.Teaching.units_per_case * len(cases))
    ):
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
        np.sqrt(((degrees @ leaning.T) ** 2).sum(axis=1) / (degrees.var(axis=1) + hp.Teaching.least_variance)) + TINY
    )


class CrossValidation:
    """A cross-validation of the network. `logits` holds those of each case in `rows`, from a fit without it."""

    def __init__(self, teacher: Teacher, expert: Answers, seed: int) -> None:
        self.teacher, self.targets, self.expert, self.seed = teacher, teacher.targets, expert, seed
        size = len(teacher.cases)
        held_out = self._folds(5 if size <= hp.Validation.few_cases else 3, seed)
        if size > hp.Validation.many_cases:
            held_out = held_out[:1]
        self.rows = np.sort(np.concatenate([np.arange(0), *held_out]))
        self.logits = teacher.unseen_logits(held_out)
        self.loss = float(self._losses(self.logits).mean()) if len(self.rows) else math.inf
        # It is heavier with few cases, where a change made in error does more harm.
        self.margin = min(
            max((hp.Validation.unit_margin_cases / size) ** 2, hp.Validation.least_margin), hp.Validation.most_margin
        )

    def beats_the_rules(self) -> bool:
        """In errors, and on average in errors and loss."""
        gains = self._gains(self.logits)
        if abs(_strength(gains).mean() - self.margin) < 1 and len(self.teacher.cases) <= hp.Validation.many_cases:
            # A close call must not hang on one way of dealing the folds. Twice the folds count twice.
            again = self.teacher.unseen_logits(self._folds(10, self.seed + 1))
            gains = (gains + 2 * self._gains(again)) / 3
        in_errors, in_loss = _strength(gains)
        return bool(in_errors > 0 and (in_errors + in_loss) / 2 > self.margin)

    def beats_guessing(self) -> bool:
        """In loss, against giving each class its share of the cases, and by at least one standard error."""
        shares = np.log(self.targets.shares.sum(axis=1, keepdims=True) + 1) + np.zeros_like(self.logits)
        return bool(_strength(self._losses(shares) - self._losses(self.logits)) > max(self.margin, 1))

    def sharpness(self) -> float:
        """The factor on the network's logits that suits unseen cases best. Its penalties tend to make it too modest."""
        return min(hp.Validation.sharpnesses, key=lambda factor: self._losses(factor * self.logits).sum())

    def _folds(self, count: int, seed: int) -> list[Ints]:
        return [rows for _, rows in folds(self.teacher.cases, count, seed)]

    def _gains(self, logits: Floats) -> Floats:
        """Over the rules, for each case: in errors, and in loss. The rules get the calibration that suits them best."""
        errors = (self.targets.errors(self.expert.scores) - self.targets.errors(logits))[self.rows]
        losses = min((self._losses(scale * self.expert.scores) for scale in hp.Validation.scales), key=np.sum)
        return np.array([errors, losses - self._losses(logits)])

    def _losses(self, logits: Floats) -> Floats:
        return self.targets.losses(logits)[0][self.rows]


def _strength(gains: Floats) -> Floats:
    """Their sum, in standard errors. One imagined case of doubt keeps a single lucky case from counting as proof."""
    return np.asarray(gains.sum(axis=-1) / np.sqrt((gains**2).sum(axis=-1) + 1))


@dataclass(frozen=True, eq=False)
class DistillationSet:
    output: str
    cases: Cases  # The real ones come first, and those of the tests last.
    real: int
    answers: dict[str, Answers]  # The expert's.
    targets: Targets
    tests: Ints  # For each of the last cases, the position of its test among the base's.

    def boost_tests(self, tests: Collection[int]) -> "DistillationSet":
        """With more weight on the cases of these tests."""
        factors = np.ones(len(self.cases))
        factors[len(factors) - len(self.tests) :][np.isin(self.tests, list(tests))] = hp.Distillation.test_boost
        return replace(self, targets=self.targets.scaled(factors))


def build_distillation_set(program: Program, validation: CrossValidation, rng: np.random.Generator) -> DistillationSet:
    teacher = validation.teacher
    base, output, real = program.base, teacher.output, teacher.cases
    positions, expected = _expected_classes(base, output)
    tests = cases_of_tests(base, [base.tests[position] for position in positions])
    cases = join_inputs([real, synthesise_cases(base, real, max(hp.Distillation.rows - len(real), 0), rng), tests])
    answers = program.run(cases)
    shares = _opinions(validation, cases, answers)
    truth = teacher.targets
    shares[:, : len(real)] = (
        hp.Distillation.truth * truth.shares + (1 - hp.Distillation.truth) * shares[:, : len(real)] * truth.weights
    )
    shares[:, len(real) :] *= hp.Distillation.synthetic_weight
    shares[:, len(cases) - len(tests) :] = hp.Distillation.test_weight * (np.arange(len(shares))[:, None] == expected)
    ruled_out = answers[output].ruled_out
    targets = Targets(shares if ruled_out is None else shares * ~ruled_out, ruled_out)
    return DistillationSet(output, cases, len(real), answers, targets, np.array(positions, dtype=np.intp))


def _expected_classes(base: RuleBase, output: str) -> tuple[list[int], list[int]]:
    """The positions of the tests that expect a class of this output, and those classes."""
    found = [
        (position, base.outputs[output].values.index(each.value))
        for position, test in enumerate(base.tests)
        for each in test.expectations
        if each.name == output and each.value is not None
    ]
    return [position for position, _ in found], [value for _, value in found]


def _opinions(validation: CrossValidation, cases: Cases, answers: dict[str, Answers]) -> Floats:
    """The network's probabilities, sharpened. All are 0 where decisive rules conflict."""
    shares: Floats = validation.teacher.probabilities(cases, answers) ** validation.sharpness()
    shares /= np.maximum(shares.sum(axis=0), np.finfo(float).tiny)
    return shares


def synthesise_cases(base: RuleBase, cases: Cases, count: int, rng: np.random.Generator) -> Cases:
    """Synthetic cases near real ones. They show the rules how the network answers where no case happens to lie."""
    is_number = np.array([each.kind == "number" for each in base.inputs.values()], dtype=bool)[:, None]
    values = cases.values if cases.highs is None else np.where(cases.values == cases.highs, cases.values, np.nan)
    first, second = values[:, np.arange(count) % len(cases)], values[:, rng.integers(len(cases), size=count)]
    between = first + (second - first) * rng.random(first.shape) * 2 * hp.Distillation.mixture
    swapped = np.where(rng.random(first.shape) < hp.Distillation.mixture, second, first)
    mixed = np.where(is_number & ~np.isnan(between), between, swapped)
    strays = np.take_along_axis(values, rng.integers(len(cases), size=first.shape), axis=1)
    return Cases(cases.inputs, np.where(rng.random(first.shape) < hp.Distillation.stray, strays, mixed))


def score_network(program: Program, cases: Cases, answers: Mapping[str, Answers]) -> dict[str, Floats]:
    proved = {name: answers[name].proved_class() for name in program.tested_outputs}
    activations = program.trace(cases, proved)
    return {name: activations.scores(name) for name in program.base.outputs}
