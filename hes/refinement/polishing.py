"""The last fit of a base's numbers. The expert's own are put back where they do as well, and the rest are rounded."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from hes.arrays import Floats, Ints
from hes.cases.terms import round_number
from hes.checks.tests import passing
from hes.engine.answers import TOLERANCE, Answers
from hes.engine.cases import Cases
from hes.engine.graph import RuleLink
from hes.engine.program import Program
from hes.engine.step import Importance
from hes.language.edits import without
from hes.language.tree import Conclusion, Output, RuleBase
from hes.network.editable import Freedom
from hes.network.loss import Targets
from hes.network.parameters import Dial, Knot, Tuner, knots
from hes.network.train import labelled, one_thread

_LOG_SCALES = (-4, 5)  # A calibration lies between about 0.02 and 150.
WEIGHT_PRICE = 0.5  # The loss that a change must save: to one of the expert's weights,
TERM_PRICE = 2.0  # and to the terms of one number.
ROUNDING_PRICE = 0.3
_EXPERT_TERM_PULL, _NEW_TERM_PULL = 10.0, 3.0
_VOTE_PULL = 0.1
_CONCEPT_DIAL = Dial(pull=3.0, unit=0.3, least=0.05, most=1.0)
_SCALE_DIAL = Dial(pull=1.0, least=-2.0, most=2.0)
_COARSE, _FINE = 0.05, 0.01  # The steps to which weights are rounded.
_KNOT_SPREAD = 3  # A knot is rounded as if its number spread over this many of its gaps.
_HOPELESS = 12  # No refit makes up for a loss of so many times the price.
_MOST_REFITS = 25
_AUDITS = 3
_FIRST_SCALE = 4.0  # Where the fit starts for an output with no calibration.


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
    """`base` has a calibration for the output. `kept` rules stay as they are, like those that `freedom` fixes."""

    def __init__(
        self,
        base: RuleBase,
        freedom: Freedom,
        cases: Cases,
        answers: Mapping[str, Answers],
        targets: Targets,
        kept: Collection[str],
        tune_terms: bool = True,
    ) -> None:
        (self.output,) = freedom.outputs
        self.expert, self.targets = freedom.base, {self.output: targets}
        dial_of = partial(_dial, base.outputs[self.output], freedom.fixed_rules.union(kept))
        self.tuner = Tuner(base, cases, answers, dial_of, _moving(base, freedom) if tune_terms else {}, _SCALE_DIAL)
        self.held = np.zeros(len(self.tuner.pulls), dtype=bool)
        self.originals, self.groups = self._originals()

    def polished(self, price: float = 1.0, truth: Targets | None = None) -> RuleBase:
        """`truth` holds the true outcomes of the first cases, where the targets are something else."""
        tuner = self.tuner
        setting = self._restored(tuner.fit(self.targets, tuner.start(), steps=30), price)
        values = self._with_round_knots(tuner.values(setting))
        for _ in range(_AUDITS):
            setting = tuner.fit(self.targets, self._with(setting, values), steps=10, held=self.held)
            setting, fitted = self._with_round_weights(setting, values, price)
            values = self._audited(setting, fitted, truth) if truth else fitted
            if (values == fitted).all():
                break
            self.held[:-1] |= values != fitted
        return self._tidy(tuner.written(values), rounded_scale(tuner.scale(setting, self.output)))

    def _logits(self, setting: Floats) -> Floats:
        return self.tuner.logits(setting, [self.output])[self.output]

    def _loss(self, setting: Floats) -> float:
        return self.targets[self.output].loss(self._logits(setting))[0]

    def _with(self, setting: Floats, values: Floats) -> Floats:
        """The setting for these values, at the same scale."""
        return np.append(self.tuner.turns(values), setting[-1])

    def _restored(self, setting: Floats, price: float) -> Floats:
        """With each of the expert's numbers back where the change does not earn its price."""
        tuner = self.tuner
        turns = np.append(tuner.turns(self.originals), 0.0)
        loss, refits = self._loss(setting), 0
        for dials, worth in sorted(self.groups, key=lambda each: np.abs(turns - setting)[each[0]].max()):
            tried, held = setting.copy(), self.held.copy()
            tried[dials], held[dials] = turns[dials], True
            tried_loss = self._loss(tried)
            if worth * price < tried_loss - loss < _HOPELESS * worth * price and refits < _MOST_REFITS:
                refits += 1
                tried = tuner.fit(self.targets, tried, steps=5, held=held)
                tried_loss = self._loss(tried)
            if tried_loss - loss <= worth * price:
                setting, self.held, loss = tried, held, tried_loss
        return setting

    def _originals(self) -> tuple[Floats, list[tuple[Ints, float]]]:
        """What the expert wrote for each dial, and the groups of dials that are put back together, with prices."""
        values, weights = self.tuner.starts.copy(), _written_weights(self.expert)
        groups: dict[tuple[Hashable, float], list[int]] = defaultdict(list)
        for dial, key in enumerate(self.tuner.keys):
            if isinstance(key, Knot) and _is_declared(key, self.expert):
                groups[key.variable, TERM_PRICE].append(dial)
            elif isinstance(key, RuleLink):
                vote = key.rule.name if key.rule else "", replace(key.conclusion, weight=1.0)
                if vote in weights or not key.rule:
                    values[dial] = weights.get(vote, 0.0)
                    groups[dial, WEIGHT_PRICE if key.conclusion.value else TERM_PRICE].append(dial)
        return values, [(np.array(dials), worth) for (_, worth), dials in groups.items()]

    def _with_round_knots(self, values: Floats) -> Floats:
        """They are held from then on. One that rounding would take too far goes back to its start."""
        for dial, key in enumerate(self.tuner.keys):
            if isinstance(key, Knot) and not self.held[dial]:
                place = round_number(values[dial], _KNOT_SPREAD * key.gap)
                values[dial] = place if key.least <= place <= key.most else key.value
                self.held[dial] = True
        return values

    def _with_round_weights(self, setting: Floats, values: Floats, price: float) -> tuple[Floats, Floats]:
        """The setting and values, rounded coarsely unless finely earns its price."""
        coarse, fine = self._rounded(setting, values, _COARSE), self._rounded(setting, values, _FINE)
        return coarse if self._loss(coarse[0]) < self._loss(fine[0]) + ROUNDING_PRICE * price else fine

    def _rounded(self, setting: Floats, exact: Floats, step: float) -> tuple[Floats, Floats]:
        """The rules' weights are rounded first, so that the defaults can make up for it."""
        tuner, held = self.tuner, self.held.copy()
        values = np.where(held[:-1], exact, tuner.values(setting))
        values = np.where(np.isclose(values, self.originals, rtol=1e-12, atol=1e-12), self.originals, values)
        loose = [(dial, key) for dial, key in enumerate(tuner.keys) if isinstance(key, RuleLink) and not held[dial]]
        for dial, key in loose:
            if key.rule:
                values[dial], held[dial] = round_number(values[dial], 10 * step) or _FINE, True
        setting = tuner.fit(self.targets, self._with(setting, values), steps=5, held=held)
        defaults = [dial for dial, key in loose if not key.rule]
        values[defaults] = tuner.values(setting)[defaults].round(2)
        lowerable = [dial for dial in defaults if values[dial] > _FINE]
        if self._has_ties(self._with(setting, values)) and lowerable:  # Round weights make ties, which are no answer.
            values[lowerable[0]] = round(values[lowerable[0]] - _FINE, 2)
        return self._with(setting, values), values

    def _has_ties(self, setting: Floats) -> bool:
        second, best = np.sort(self._logits(setting), axis=0)[-2:]
        return bool((best - second < TOLERANCE).any())

    def _undoings(self) -> list[tuple[Ints, Floats]]:
        """For each new rule and each group of the expert's numbers: the dials, and the values that take it back."""
        new_rules = defaultdict(list)
        for dial, key in enumerate(self.tuner.keys):
            if isinstance(key, RuleLink) and key.rule and key.rule.name not in self.expert.rules:
                new_rules[key.rule.name].append(dial)
        silencings = [(np.array(dials), np.zeros(len(dials))) for dials in new_rules.values()]
        return silencings + [(dials, self.originals[dials]) for dials, _ in self.groups]

    def _audited(self, setting: Floats, values: Floats, truth: Targets) -> Floats:
        """Without the new rules and new numbers that break more real cases than they fix, the worst first."""
        undoings = self._undoings()

        def errors(tried: Floats) -> float:
            logits = self._logits(self._with(setting, tried))
            return float(truth.errors(logits[:, : len(truth.weights)]).sum())

        def undone(dials: Ints, olds: Floats) -> Floats:
            tried = values.copy()
            tried[dials] = olds
            return tried

        while undoings := [(dials, olds) for dials, olds in undoings if (values[dials] != olds).any()]:
            best = min((undone(*each) for each in undoings), key=errors)
            if errors(best) > errors(values) - TOLERANCE:
                break
            values = best
        return values

    def _tidy(self, base: RuleBase, calibration: float) -> RuleBase:
        idle = [rule for rule in base.rules.values() if not any(each.weight for each in rule.conclusions)]
        base = without(base, [*idle, *(each for each in base.defaults if not each.conclusion.weight)])
        return with_calibration(base, {self.output: calibration})


def _dial(output: Output, fixed_rules: Collection[str], key: Importance | RuleLink) -> Dial | None:
    assert isinstance(key, RuleLink)  # Only a network has importances.
    if key.rule and key.rule.name in fixed_rules:
        return None
    if key.conclusion.value is None:
        return _CONCEPT_DIAL
    if key.conclusion.name != output.name:
        return None
    return Dial(_VOTE_PULL, unit=1 / (output.calibration or 1.0), least=0.0, most=1.0)


def _written_weights(base: RuleBase) -> dict[tuple[str, Conclusion], float]:
    """By the rule's name, which is empty for a default, and the conclusion at weight 1."""
    links = [(name, each) for name, rule in base.rules.items() for each in rule.conclusions]
    links += [("", default.conclusion) for default in base.defaults]
    return {(name, replace(each, weight=1.0)): each.weight for name, each in links}


def _is_declared(knot: Knot, base: RuleBase) -> bool:
    name, _ = knot.points[0]
    return any(term.name == name for term in base.variables[knot.variable].terms)


def _moving(base: RuleBase, freedom: Freedom) -> dict[Knot, float]:
    """The expert's terms of a number move as a family, and each new term on its own."""
    moving: dict[Knot, float] = {}
    for name, variable in {**base.inputs, **base.derived}.items():
        declared = freedom.base.variables[name].terms
        moving |= dict.fromkeys(knots(variable, declared, freedom.fixed_terms), _EXPERT_TERM_PULL)
        for term in variable.terms[len(declared) :]:
            moving |= dict.fromkeys(knots(variable, [term], ()), _NEW_TERM_PULL)
    return moving


def retrain_weights(rules: RuleBase, cases: Cases) -> RuleBase:
    """With round weights that fit the classes better. Locks and tests hold, and no calibration is added or lost."""
    outputs, cases = labelled(rules, cases, "category")
    with one_thread():
        for name in outputs:
            program = Program(rules)
            answers = program.run(cases)
            targets = Targets.of(answers[name], cases.labels[name])
            start = with_calibration(rules, {name: rules.outputs[name].calibration or _FIRST_SCALE})
            fitted = Polishing(start, Freedom(rules, [name]), cases, answers, targets, (), tune_terms=False).polished()
            if rules.outputs[name].calibration is None:
                fitted = with_calibration(fitted, {name: None})
            if passing(program) <= passing(Program(fitted)):
                rules = fitted
    return rules
