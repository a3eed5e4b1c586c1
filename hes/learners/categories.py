"""Which of a drafted category's many values a learner is given. The rest fall under `...`."""

from dataclasses import replace

import numpy as np

from hes.arrays import Floats, Ints
from hes.cases.drafting import MOST_VALUES
from hes.cases.spelling import Spellings
from hes.engine.cases import Cases
from hes.evaluation.effects import BaseCases, adapt_cases
from hes.language.tree import Input, RuleBase
from hes.learners.checks import labelled_cases, sole_output

_COMMON = 0.02  # A value with this share of the cases is kept whatever they show,
_LEAST_KEPT = 5  # and so are the commonest few.
_SURPRISE = 0.02  # Any other must have more of a class than it would by chance, but for this probability.
_MOST_TELLING = 100


def narrow_categories(base: RuleBase, cases: Cases) -> tuple[RuleBase, Cases]:
    """With only the common and the telling values of each long list. Each fit chooses from its own cases."""
    if all(len(each.values) <= MOST_VALUES for each in base.inputs.values()):
        return base, cases
    known, labels = labelled_cases(sole_output(base), cases)
    narrow = base.with_each(
        Input, lambda each: each if len(each.values) <= MOST_VALUES else _narrow(each, known.column(each.name), labels)
    )
    return narrow, adapt_cases(narrow, BaseCases(base, cases))


def _narrow(variable: Input, codes: Floats, labels: Ints) -> Input:
    from scipy.special import bdtrc

    is_listed, shares = codes < len(variable.values), np.bincount(labels) / len(labels)
    tallies = np.zeros((len(variable.values), len(shares)), dtype=np.intp)
    np.add.at(tallies, (codes[is_listed].astype(np.intp), labels[is_listed]), 1)
    counts = tallies.sum(axis=1)
    # The values that go with the commonest class stay together among the others.
    chances = np.delete(bdtrc(tallies - 1, counts[:, None], shares), shares.argmax(), axis=1).min(axis=1, initial=1)
    telling = [at for at in np.argsort(chances, kind="stable")[:_MOST_TELLING] if chances[at] < _SURPRISE]
    common = [*np.argsort(-counts, kind="stable")[:_LEAST_KEPT], *np.flatnonzero(counts >= _COMMON * len(codes))]
    kept = {variable.values[at] for at in (*common, *telling)} | {value for _, value in variable.codes}
    while True:
        narrow = replace(variable, values=tuple(each for each in variable.values if each in kept), allows_others=True)
        # A value that looks like a listed one cannot pass as some other value.
        accepts = Spellings(narrow).accepts
        others = (each for each in variable.values if each not in kept)
        if not (refused := {each for each in others if not (accepts(each) and accepts(each.replace("_", " ")))}):
            return narrow
        kept |= refused
