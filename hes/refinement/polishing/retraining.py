"""Refitting the weights of a base whose structure stays."""

from hes.checks.tests import passing
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.tree import RuleBase
from hes.network.freedom import Freedom
from hes.network.targets import Targets
from hes.network.training import labelled, one_thread
from hes.refinement.polishing.calibration import with_calibration
from hes.refinement.polishing.polishing import Polishing

_FIRST_SCALE = 4.0  # Where the fit starts for an output with no calibration.


def retrained(rules: RuleBase, cases: Cases) -> RuleBase:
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
