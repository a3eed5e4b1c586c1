"""The last fit of a base's numbers. The expert's own are put back where they do as well, and the rest are rounded."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Floats, Ints
from hes.cases.numerals import round_number
from hes.checks.tests import passing_expectations
from hes.engine.answers import TOLERANCE, Answers
from hes.engine.cases import Cases
from hes.engine.graph import RuleLink
from hes.engine.program import Program
from hes.engine.step import Importance, Point
from hes.fitting.editable import EditableParts
from hes.fitting.loss import Targets
from hes.fitting.parameters import Optimiser, Tunable, bound_breakpoints
from hes.language.edits import remove_statements
from hes.language.tree import Conclusion, Output, RuleBase
from hes.network.train import one_thread, select_labelled

_LOG_SCALES = (-4, 5)  # A calibration lies between about 0.02 and 150.
_SCALE = Tunable((), 0.0, least=-2.0, most=2.0, penalty=hp.Polish.scale_penalty)


def recalibrate(rules: RuleBase, cases: Cases) -> RuleBase:
    """With each `CALIBRATION` fitted again. An output that has none gets none, since that would change its `NEEDS`."""
    answers = Program(rules).run(cases)
    names = [name for name, output in rules.outputs.items() if output.calibration and cases.labelled(name).any()]
    return with_calibration(rules, {name: _best_scale(answers[name], cases) for name in names})


def with_calibration(rules: RuleBase, scales: Mapping[str, float | None]) -> RuleBase:
    return rules.with_each(Output, lambda each: replace(each, calibration=scales.get(each.name, each.calibration)))


def _best_scale(answers: Answers, cases: Cases) -> float:
    from scipy.optimize import minimize_scalar

    targets = Targets.of(answers, cases.labels[answers.output.name])
    # As if two more cases had each class by chance: no table, however clean, proves certainty.
    doubt = 2 / (targets.weights.sum() + 2)
    left = 1 if answers.ruled_out is None else ~answers.ruled_out
    shares = (1 - doubt) * targets.shares + doubt * targets.weights * left / len(targets.shares)
    doubtful = replace(targets, shares=shares)

    def loss(log_scale: float) -> float:
        return doubtful.loss(math.exp(log_scale) * answers.scores)[0]

    return rounded_scale(math.exp(minimize_scalar(loss, bounds=_LOG_SCALES, method="bounded").x))


def rounded_scale(scale: float) -> float:
    """A calibration is written with two significant digits."""
    return float(f"{scale:.2g}")


class Polishing:
    """`base` has a calibration for the output. `kept` rules stay as they are, like those that `editable` fixes."""

    def __init__(
        self,
        base: RuleBase,
        editable: EditableParts,
        cases: Cases,
        answers: Mapping[str, Answers],
        targets: Targets,
        kept: Collection[str],
        tune_terms: bool = True,
    ) -> None:
        (self.output,) = editable.outputs
        self.expert, self.targets = editable.base, {self.output: targets}
        choose = partial(_choose, base.outputs[self.output], editable.fixed_rules.union(kept))
        self.optimiser = Optimiser(base, cases, answers, choose, _moving(base, editable) if tune_terms else [], _SCALE)
        self.held = np.zeros(len(self.optimiser.penalties), dtype=bool)
        self.originals, self.groups = self._originals()

    def polish(self, penalty: float = 1.0, truth: Targets | None = None) -> RuleBase:
        """`truth` holds the true outcomes of the first cases, where the targets are something else."""
        optimiser = self.optimiser
        vector = self._restored(optimiser.fit(self.targets, optimiser.start(), steps=30), penalty)
        values = self._round_breakpoints(optimiser.values(vector))
        for _ in range(hp.Polish.audits):
            vector = optimiser.fit(self.targets, self._with(vector, values), steps=10, held=self.held)
            vector, fitted = self._with_round_weights(vector, values, penalty)
            values = self._audited(vector, fitted, truth) if truth else fitted
            if (values == fitted).all():
                break
            self.held[:-1] |= values != fitted
        return self._tidy(optimiser.write(values), rounded_scale(optimiser.scale(vector, self.output)))

    def _logits(self, vector: Floats) -> Floats:
        return self.optimiser.logits(vector, [self.output])[self.output]

    def _loss(self, vector: Floats) -> float:
        return self.targets[self.output].loss(self._logits(vector))[0]

    def _with(self, vector: Floats, values: Floats) -> Floats:
        """The vector for these values, at the same scale."""
        return np.append(self.optimiser.distances(values), vector[-1])

    def _restored(self, vector: Floats, penalty: float) -> Floats:
        """With each of the expert's numbers back where the change does not outweigh its penalty."""
        optimiser = self.optimiser
        distances = np.append(optimiser.distances(self.originals), 0.0)
        loss, refits = self._loss(vector), 0
        for indices, worth in sorted(self.groups, key=lambda each: np.abs(distances - vector)[each[0]].max()):
            tried, held = vector.copy(), self.held.copy()
            tried[indices], held[indices] = distances[indices], True
            tried_loss = self._loss(tried)
            if (
                worth * penalty < tried_loss - loss < hp.Polish.hopeless * worth * penalty
                and refits < hp.Polish.most_refits
            ):
                refits += 1
                tried = optimiser.fit(self.targets, tried, steps=5, held=held)
                tried_loss = self._loss(tried)
            if tried_loss - loss <= worth * penalty:
                vector, self.held, loss = tried, held, tried_loss
        return vector

    def _originals(self) -> tuple[Floats, list[tuple[Ints, float]]]:
        """What the expert wrote for each parameter, and the groups that are put back together, with penalties."""
        values, weights = self.optimiser.starts.copy(), _written_weights(self.expert)
        groups: dict[tuple[Hashable, float], list[int]] = defaultdict(list)
        for index, key in enumerate(self.optimiser.keys):
            if isinstance(key, Point) and _is_declared(key, self.expert):
                groups[key.variable, hp.Polish.term_change].append(index)
            elif isinstance(key, RuleLink):
                vote = key.rule.name if key.rule else "", replace(key.conclusion, weight=1.0)
                if vote in weights or not key.rule:
                    values[index] = weights.get(vote, 0.0)
                    groups[index, hp.Polish.weight_change if key.conclusion.value else hp.Polish.term_change].append(
                        index
                    )
        return values, [(np.array(indices), worth) for (_, worth), indices in groups.items()]

    def _round_breakpoints(self, values: Floats) -> Floats:
        """They are held from then on. One that rounding would take too far goes back to its start."""
        for index, key in enumerate(self.optimiser.keys):
            if isinstance(key, Point) and not self.held[index]:
                each = self.optimiser.tunables[index]
                place = round_number(values[index], hp.Polish.breakpoint_spread * each.unit)
                values[index] = place if each.least <= place <= each.most else each.start
                self.held[index] = True
        return values

    def _with_round_weights(self, vector: Floats, values: Floats, penalty: float) -> tuple[Floats, Floats]:
        """The vector and values, rounded coarsely unless finely outweighs its penalty."""
        coarse, fine = self._rounded(vector, values, hp.Polish.coarse), self._rounded(vector, values, hp.Polish.fine)
        return coarse if self._loss(coarse[0]) < self._loss(fine[0]) + hp.Polish.finer_rounding * penalty else fine

    def _rounded(self, vector: Floats, exact: Floats, step: float) -> tuple[Floats, Floats]:
        """The rules' weights are rounded first, so that the defaults can make up for it."""
        optimiser, held = self.optimiser, self.held.copy()
        values = np.where(held[:-1], exact, optimiser.values(vector))
        values = np.where(np.isclose(values, self.originals, rtol=1e-12, atol=1e-12), self.originals, values)
        loose = [
            (index, key) for index, key in enumerate(optimiser.keys) if isinstance(key, RuleLink) and not held[index]
        ]
        for index, key in loose:
            if key.rule:
                values[index], held[index] = round_number(values[index], 10 * step) or hp.Polish.fine, True
        vector = optimiser.fit(self.targets, self._with(vector, values), steps=5, held=held)
        defaults = [index for index, key in loose if not key.rule]
        values[defaults] = optimiser.values(vector)[defaults].round(2)
        lowerable = [index for index in defaults if values[index] > hp.Polish.fine]
        if self._has_ties(self._with(vector, values)) and lowerable:  # Round weights make ties, which are no answer.
            values[lowerable[0]] = round(values[lowerable[0]] - hp.Polish.fine, 2)
        return self._with(vector, values), values

    def _has_ties(self, vector: Floats) -> bool:
        second, best = np.sort(self._logits(vector), axis=0)[-2:]
        return bool((best - second < TOLERANCE).any())

    def _undoings(self) -> list[tuple[Ints, Floats]]:
        """For each new rule and each group of the expert's numbers: its parameters, and the values that undo it."""
        new_rules = defaultdict(list)
        for index, key in enumerate(self.optimiser.keys):
            if isinstance(key, RuleLink) and key.rule and key.rule.name not in self.expert.rules:
                new_rules[key.rule.name].append(index)
        silencings = [(np.array(indices), np.zeros(len(indices))) for indices in new_rules.values()]
        return silencings + [(indices, self.originals[indices]) for indices, _ in self.groups]

    def _audited(self, vector: Floats, values: Floats, truth: Targets) -> Floats:
        """Without the new rules and new numbers that break more real cases than they fix, the worst first."""
        undoings = self._undoings()

        def errors(tried: Floats) -> float:
            logits = self._logits(self._with(vector, tried))
            return float(truth.errors(logits[:, : len(truth.weights)]).sum())

        def undone(indices: Ints, olds: Floats) -> Floats:
            tried = values.copy()
            tried[indices] = olds
            return tried

        while undoings := [(indices, olds) for indices, olds in undoings if (values[indices] != olds).any()]:
            best = min((undone(*each) for each in undoings), key=errors)
            if errors(best) > errors(values) - TOLERANCE:
                break
            values = best
        return values

    def _tidy(self, base: RuleBase, calibration: float) -> RuleBase:
        idle = [rule for rule in base.rules.values() if not any(each.weight for each in rule.conclusions)]
        base = remove_statements(base, [*idle, *(each for each in base.defaults if not each.conclusion.weight)])
        return with_calibration(base, {self.output: calibration})


def _choose(output: Output, fixed_rules: Collection[str], key: Importance | RuleLink) -> Tunable | None:
    assert isinstance(key, RuleLink)  # Only a network has importances.
    if key.rule and key.rule.name in fixed_rules:
        return None
    if key.conclusion.value is None:
        return replace(Tunable.of(key), unit=0.3, least=0.05, most=1.0, penalty=hp.Polish.concept_penalty)
    if key.conclusion.name != output.name:
        return None
    unit = 1 / (output.calibration or 1.0)
    return replace(Tunable.of(key), unit=unit, least=0.0, most=1.0, penalty=hp.Polish.vote_penalty)


def _written_weights(base: RuleBase) -> dict[tuple[str, Conclusion], float]:
    """By the rule's name, which is empty for a default, and the conclusion at weight 1."""
    links = [(name, each) for name, rule in base.rules.items() for each in rule.conclusions]
    links += [("", default.conclusion) for default in base.defaults]
    return {(name, replace(each, weight=1.0)): each.weight for name, each in links}


def _is_declared(point: Point, base: RuleBase) -> bool:
    return any(term.name == point.term for term in base.variables[point.variable].terms)


def _moving(base: RuleBase, editable: EditableParts) -> list[Tunable]:
    """The expert's terms of a number move as a family, and each new term on its own."""
    moving = []
    for name, variable in {**base.inputs, **base.derived}.items():
        declared = editable.base.variables[name].terms
        moving += bound_breakpoints(variable, declared, editable.fixed_terms, hp.Polish.expert_term_penalty)
        for term in variable.terms[len(declared) :]:
            moving += bound_breakpoints(variable, [term], (), hp.Polish.new_term_penalty)
    return moving


def retrain_weights(rules: RuleBase, cases: Cases) -> RuleBase:
    """With round weights that fit the classes better. Locks and tests hold, and no calibration is added or lost."""
    outputs, cases = select_labelled(rules, cases, "category")
    with one_thread():
        for name in outputs:
            program = Program(rules)
            answers = program.run(cases)
            targets = Targets.of(answers[name], cases.labels[name])
            start = with_calibration(rules, {name: rules.outputs[name].calibration or hp.Polish.first_scale})
            fitted = Polishing(
                start, EditableParts(rules, [name]), cases, answers, targets, (), tune_terms=False
            ).polish()
            if rules.outputs[name].calibration is None:
                fitted = with_calibration(fitted, {name: None})
            if passing_expectations(program) <= passing_expectations(Program(fitted)):
                rules = fitted
    return rules
