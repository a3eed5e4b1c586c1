"""Inputs that give the outcome away, as one does that is filled in afterwards."""

from collections.abc import Iterator
from math import sqrt

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.cases import Cases
from hes.evaluation.likelihood import sample_by_class
from hes.evaluation.scoring import Truth, labelled_class_outputs
from hes.fitting.folds import find_copies
from hes.language.tree import RuleBase, Variable

IGNORE_IT = "leave it out with --ignore {}"
PROTECT_IT = "take it out of the rules, or write PROTECTED under its INPUT so that it gets no new use"
_MOST_CASES = 20_000
_LEAST_CASES = 20  # Outside the commonest class.
_ERRORS_LEFT = 0.06  # Of those of always answering the commonest class. The best honest tests leave about twice that.
_MARKED, _LEAST_MARKED = 0.5, 40  # The share of a class, and the cases, that a column must single out without fault.


def describe_leaks(base: RuleBase, cases: Cases, remedy: str) -> Iterator[str]:
    """A note on each input that nearly decides an outcome alone. `remedy` may hold `{}` for its column."""
    for name, output, how in find_leaks(base, cases):
        heading = (declared := base.declaration_of(name)).column or declared.name
        advice = remedy.format(heading if heading.isidentifier() else f'"{heading}"')
        yield f"{name} may give away {output}: {how}. If it is known only afterwards, {advice}."


def find_leaks(base: RuleBase, cases: Cases) -> Iterator[tuple[str, str, str]]:
    """Each such input, the output, and how it shows."""
    if not (outputs := labelled_class_outputs(base, cases)):
        return
    cases = cases.take(np.unique(find_copies(cases), return_index=True)[1])  # A copy would vouch for its original.
    for output in outputs:
        classes = Truth(output, cases).classes
        labels = classes[rows := sample_by_class(classes, _MOST_CASES)[0]]
        if len(labels) - np.bincount(labels).max() < _LEAST_CASES:
            continue
        for variable, values in zip(base.inputs.values(), cases.values, strict=True):
            if not variable.protected and (how := _describe_leak(variable, values[rows], labels, output.values)):
                yield variable.name, output.name, how


def _describe_leak(variable: Variable, values: Floats, labels: Ints, classes: tuple[str, ...]) -> str | None:
    sizes, errors = np.bincount(labels), _count_errors(values, labels, is_ordered=variable.kind == "number")
    doubt = errors + 0.5 * (len(np.unique(values)) > 2 * len(sizes))  # Many values may be in order by luck.
    if doubt + 2 * sqrt(doubt) <= _ERRORS_LEFT * (len(labels) - sizes.max()):
        return f"alone it tells the outcome in {'nearly ' * bool(errors)}every case"
    if len(present := np.flatnonzero(sizes).tolist()) != 2:
        return None
    held = "yes" if variable.kind == "fact" else "other than 0"
    for is_set, word in ((~np.isnan(values), "filled in"), (np.nan_to_num(values) != 0, held)):
        marked = np.bincount(labels[is_set], minlength=len(sizes))
        for own, other in (present, present[::-1]):
            is_faultless = marked[other] <= marked[own] / 200 and sizes[other] >= _LEAST_MARKED
            if is_faultless and marked[own] >= max(_MARKED * sizes[own], _LEAST_MARKED):
                return f"it is {word} {'almost ' * bool(marked[other])}only where that is {classes[own]}"
        if variable.kind == "category":
            break
    return None


def _count_errors(values: Floats, labels: Ints, *, is_ordered: bool) -> int:
    """The cases whose class is not the commonest among the others with their value. Unknown is a value too.

    Where no other case has a number, it is enough to agree with the next smaller or the next larger.
    """
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    tallies = np.zeros((len(counts), labels.max() + 1), dtype=np.intp)
    np.add.at(tallies, (levels, labels), 1)
    winners = tallies.argmax(axis=1)
    is_alone, most = counts == 1, tallies.max(axis=1)
    if is_ordered:
        beside = np.pad(winners, 1, constant_values=-1)
        # Each change of class along the numbers counts too, or chance would fit them.
        is_wrong = (winners != beside[:-2]) & (winners != beside[2:])
        changes = max(np.count_nonzero(np.diff(winners)) // 2 - tallies.shape[1], 0)
        return int((counts - most).sum() + max((is_alone & is_wrong).sum(), changes))
    return int((counts - most).sum() + (is_alone & (winners != tallies.sum(axis=0).argmax())).sum())
