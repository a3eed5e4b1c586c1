"""The last fit of a base's numbers. The expert's own are put back where they do as well, and the rest are rounded."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

import numpy as np

from hes.arrays import Floats, Ints
from hes.cases.cases import Cases
from hes.cases.terms import round_number
from hes.engine.answers import TOLERANCE, Answers
from hes.engine.graph import Link
from hes.engine.step import Importance
from hes.language.edits import without
from hes.language.tree import RuleBase
from hes.network.freedom import Freedom
from hes.network.knots import Knot, knots
from hes.network.targets import Targets
from hes.network.tuner import Dial, Tuner
from hes.refinement.polishing.calibration import with_calibration

WEIGHT_PRICE = 0.5  # The loss that a change must save: to one of the expert's weights,
TERM_PRICE = 2.0  # and to the terms of one number.
ROUNDING_PRICE = 0.3
TERM_PULLS = (10.0, 3.0)  # On the expert's terms, and on new ones.
_MOST_TRIALS = 25
_AUDITS = 3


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
        scale = base.outputs[self.output].calibration or 1.0

        def dial(key: Importance | Link) -> Dial | None:
            assert isinstance(key, Link)
            if key.rule and (key.rule.name in freedom.fixed_rules or key.rule.name in kept):
                return None
            if key.conclusion.value is None:
                return Dial(3.0, 0.3, 0.05, 1.0)
            return Dial(0.1, 1 / scale, 0.0, 1.0) if key.conclusion.name == self.output else None

        moving = _moving(base, freedom, kept) if tune_terms else {}
        self.tuner = Tuner(base, cases, answers, dial, moving, Dial(1.0, least=-2.0, most=2.0))
        self.held = np.zeros(len(self.tuner.pulls), dtype=bool)
        self.originals, self.groups = self._originals()

    def polished(self, price: float = 1.0, truth: Targets | None = None) -> RuleBase:
        """`truth` holds the true outcomes of the first cases, where the targets are something else."""
        tuner = self.tuner
        setting = self._restored(tuner.fit(self.targets, tuner.start(), 30), price)
        values = tuner.values(setting)
        for dial, key in enumerate(tuner.keys):
            if isinstance(key, Knot) and not self.held[dial]:
                place = round_number(values[dial], 3 * key.gap)
                values[dial], self.held[dial] = place if key.least <= place <= key.most else key.value, True
        for _ in range(_AUDITS):
            setting = tuner.fit(self.targets, self._with(setting, values), 10, self.held)
            coarse, fine = (self._rounded(setting, values, step) for step in (0.05, 0.01))
            is_as_good = self._loss(coarse[0]) < self._loss(fine[0]) + ROUNDING_PRICE * price
            setting, fitted = coarse if is_as_good else fine
            values = self._audited(setting, fitted, truth) if truth else fitted
            if (values == fitted).all():
                break
            self.held[:-1] |= values != fitted
        return self._tidy(tuner.written(values), float(f"{tuner.scale(setting, self.output):.2g}"))

    def _loss(self, setting: Floats) -> float:
        return self.targets[self.output].loss(self.tuner.logits(setting, [self.output])[self.output])[0]

    def _with(self, setting: Floats, values: Floats) -> Floats:
        return np.append(self.tuner.turns(values), setting[-1])

    def _restored(self, setting: Floats, price: float) -> Floats:
        """With each of the expert's numbers back where the change does not earn its price."""
        tuner = self.tuner
        turns = np.append(tuner.turns(self.originals), 0.0)
        loss, trials = self._loss(setting), 0
        for dials, worth in sorted(self.groups, key=lambda each: np.abs(turns - setting)[each[0]].max()):
            tried, held = setting.copy(), self.held.copy()
            tried[dials], held[dials] = turns[dials], True
            tried_loss = self._loss(tried)
            if worth * price < tried_loss - loss < 12 * worth * price and (trials := trials + 1) <= _MOST_TRIALS:
                tried_loss = self._loss(tried := tuner.fit(self.targets, tried, 5, held))
            if tried_loss - loss <= worth * price:
                setting, self.held, loss = tried, held, tried_loss
        return setting

    def _originals(self) -> tuple[Floats, list[tuple[Ints, float]]]:
        """What the expert wrote for each dial, and the groups of dials that are put back together, with prices."""
        expert, values = self.expert, self.tuner.starts.copy()
        links = [(name, each) for name, rule in expert.rules.items() for each in rule.conclusions]
        weights = {(name, replace(each, weight=1.0)): each.weight for name, each in links}
        weights |= {("", replace(each.conclusion, weight=1.0)): each.conclusion.weight for each in expert.defaults}
        groups: dict[tuple[Hashable, float], list[int]] = defaultdict(list)
        for dial, key in enumerate(self.tuner.keys):
            if isinstance(key, Knot) and any(key.points[0][0] == t.name for t in expert.variables[key.variable].terms):
                groups[key.variable, TERM_PRICE].append(dial)
            elif isinstance(key, Link):
                vote = key.rule.name if key.rule else "", replace(key.conclusion, weight=1.0)
                if vote in weights or not key.rule:
                    values[dial] = weights.get(vote, 0.0)
                    groups[dial, WEIGHT_PRICE if key.conclusion.value else TERM_PRICE].append(dial)
        return values, [(np.array(dials), worth) for (_, worth), dials in groups.items()]

    def _rounded(self, setting: Floats, exact: Floats, step: float) -> tuple[Floats, Floats]:
        """The rules' weights are rounded first, so that the defaults can make up for it."""
        tuner, held = self.tuner, self.held.copy()
        values = np.where(held[:-1], exact, tuner.values(setting))
        values = np.where(np.isclose(values, self.originals, rtol=1e-12, atol=1e-12), self.originals, values)
        loose = [(dial, key) for dial, key in enumerate(tuner.keys) if isinstance(key, Link) and not held[dial]]
        for dial, key in loose:
            if key.rule:
                values[dial], held[dial] = round_number(values[dial], 10 * step) or 0.01, True
        setting = tuner.fit(self.targets, self._with(setting, values), 5, held)
        defaults = [dial for dial, key in loose if not key.rule]
        values[defaults] = tuner.values(setting)[defaults].round(2)
        # Round weights make ties, and a tie is no answer.
        best_two = np.sort(tuner.logits(self._with(setting, values), [self.output])[self.output], axis=0)[-2:]
        if (best_two[1] - best_two[0] < TOLERANCE).any():
            for dial in [dial for dial in defaults if values[dial] > 0.01][:1]:
                values[dial] = round(values[dial] - 0.01, 2)
        return self._with(setting, values), values

    def _audited(self, setting: Floats, values: Floats, truth: Targets) -> Floats:
        """Without the new rules and new numbers that break more real cases than they fix, the worst first."""
        new_rules = defaultdict(list)
        for dial, key in enumerate(self.tuner.keys):
            if isinstance(key, Link) and key.rule and key.rule.name not in self.expert.rules:
                new_rules[key.rule.name].append(dial)
        undoings = [(np.array(dials), np.zeros(len(dials))) for dials in new_rules.values()]
        undoings += [(dials, self.originals[dials]) for dials, _ in self.groups]

        def errors(tried: Floats) -> float:
            logits = self.tuner.logits(self._with(setting, tried), [self.output])[self.output]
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


def _moving(base: RuleBase, freedom: Freedom, kept: Collection[str]) -> dict[Knot, float]:
    """The expert's terms of a number move as a family, and each new term on its own."""
    moving: dict[Knot, float] = {}
    for name, variable in {**base.inputs, **base.derived}.items():
        declared = freedom.base.variables[name].terms
        moving |= dict.fromkeys(knots(variable, declared, freedom.fixed_terms), TERM_PULLS[0])
        for term in variable.terms[len(declared) :]:
            moving |= dict.fromkeys(knots(variable, [term], ()), TERM_PULLS[1])
    return moving
