"""What a learner needs of its settings, its output and its training cases."""

import math
from collections.abc import Collection
from numbers import Real

import numpy as np

from hes.arrays import Ints
from hes.engine.cases import Cases
from hes.errors import CaseError, SettingError, did_you_mean
from hes.language.source import fold
from hes.language.tree import Output, RuleBase


class UnfitCasesError(CaseError, ValueError):
    """Cases that a learner cannot use. It is a `ValueError` too, as scikit-learn's tools expect."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise SettingError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_number(name: str, value: object, above: float, at_most: float = math.inf) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and above < number <= at_most):
        limit = f" and at most {at_most:g}" if math.isfinite(at_most) else ""
        raise SettingError(f"{name} must be a number above {above:g}{limit}, not {value!r}.")


def find_class_output(base: RuleBase, target: str | None) -> Output:
    """The output that has this name or heading, or else the only one."""
    outputs = list(base.outputs.values())
    if target is not None:
        outputs = [each for each in outputs if fold(target) in (fold(each.name), fold(each.column or each.name))]
        if not outputs:
            raise SettingError(f"The rules have no output {target!r}.{did_you_mean(target, base.outputs)}")
    if len(outputs) > 1:
        raise SettingError(f"The rules have several outputs: {', '.join(base.outputs)}. Name one as the target.")
    if outputs[0].kind != "category":
        raise SettingError(f"{outputs[0].name} is a number, but this needs an output with classes.")
    return outputs[0]


def sole_output(base: RuleBase) -> Output:
    outputs = list(base.outputs.values())
    if len(outputs) != 1 or outputs[0].kind != "category":
        raise SettingError("This method needs exactly one output, with classes rather than a number.")
    return outputs[0]


def labelled_cases(output: Output, cases: Cases) -> tuple[Cases, Ints]:
    """The cases whose class is known, and the position of each one's class."""
    known = cases.labelled(output.name)
    if not known.any():
        raise UnfitCasesError(f"There are no cases with a known {output.name} to learn from.")
    cases = cases if known.all() else cases.take(known)
    return cases, cases.labels[output.name].astype(np.intp)


def check_training_cases(base: RuleBase, cases: Cases) -> tuple[Output, Cases, Ints]:
    """The one output, the labelled cases and their classes, of which there must be two or more."""
    output = sole_output(base)
    cases, labels = labelled_cases(output, cases)
    check_two_classes(output, labels)
    return output, cases, labels


def check_two_classes(output: Output, labels: Ints) -> None:
    if (labels == labels[0]).all():
        raise UnfitCasesError(
            f"The cases have only one class of {output.name}, {output.values[labels[0]]}. "
            "Learning needs cases of at least two."
        )
