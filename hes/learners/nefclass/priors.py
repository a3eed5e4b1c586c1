"""Making an expert's base, or bare declarations, a starting point for NEFCLASS."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hes.language.edits import replaced, with_network_file, without
from hes.language.meaning import locked_parts
from hes.language.tree import Derived, Input, LogicChoice, Output, Rule, RuleBase, Statement, Title
from hes.learners.nefclass.sets import even_terms
from hes.learners.nefclass.variables import Readings, extent_of


def unweighted(base: RuleBase) -> RuleBase:
    """In min-max logic and without weights, but for locked ones. A default is nothing but a weight, so it goes."""
    locked = locked_parts(base).rules

    def stripped(each: Statement) -> Statement:
        if isinstance(each, Rule) and each.name not in locked:
            return replace(each, conclusions=tuple(replace(vote, weight=1.0) for vote in each.conclusions))
        if isinstance(each, Output):  # Any degree above the other classes' is enough for NEFCLASS.
            return replace(each, calibration=None, needs=each.needs or 0.0)
        return each

    base = without(with_network_file(base, None), base.defaults)
    base = base.with_statements(map(stripped, base.statements))
    if choices := base.every(LogicChoice):
        return replaced(base, choices[0], [LogicChoice("minmax")])
    first, *others = base.statements
    if isinstance(first, Title):
        return base.with_statements([first, LogicChoice("minmax"), *others])
    return replaced(base, first, [LogicChoice("minmax"), replace(first, comments=first.comments._replace(above=("",)))])


def with_even_terms(base: RuleBase, readings: Readings, names: Collection[str], count: int) -> RuleBase:
    """Give terms to those of these numbers that have none, but no more than they have values."""

    def filled(each: Statement) -> Statement:
        if not isinstance(each, Input | Derived) or each.name not in names or each.kind != "number" or each.terms:
            return each
        values = readings[each.name]
        different = len(np.unique(values[~np.isnan(values)]))
        return replace(each, terms=even_terms(*extent_of(values), min(count, different)))

    return base.with_statements(map(filled, base.statements))


def is_plain_vote(rule: Rule) -> bool:
    """Whether the rule is of NEFCLASS's kind: one vote, for a class."""
    vote, *others = rule.conclusions
    return not others and vote.value is not None and not vote.against
