"""Fitting the number that turns an output's scores into probabilities."""

import math
from collections.abc import Mapping
from dataclasses import replace

from hes.engine.answers import Answers
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.tree import Output, RuleBase
from hes.network.targets import Targets

_LOG_SCALES = (-4, 5)  # A calibration lies between about 0.02 and 150.


def calibrated(rules: RuleBase, cases: Cases) -> RuleBase:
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
