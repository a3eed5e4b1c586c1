"""Learning rules from a table alone, by any of the methods that write rules."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from hes.cases.drafting import draft_base, draft_terms
from hes.cases.extra_rows import skip_extra_rows
from hes.cases.reader import CaseTable
from hes.cases.roles import Roles, read_with_roles
from hes.cases.tables import open_table
from hes.counting import listed
from hes.engine.answers import NO_CLASS
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import SettingError, did_you_mean
from hes.evaluation.leaks import IGNORE_IT, describe_leaks
from hes.language.meaning import terms_behind
from hes.language.tree import Conclusion, Default, Input, RuleBase
from hes.learners.box_rules import learn_boxes
from hes.learners.categories import narrow_categories
from hes.learners.checks import check_training_cases, labelled_cases, sole_output
from hes.learners.nefclass import NefclassSettings, learn_nefclass
from hes.network.network import Hybrid
from hes.network.train import train
from hes.progress import Progress, ignore_progress
from hes.refinement.pipeline import Fitted, Fitter, fit
from hes.refinement.refine import refine
from hes.refinement.result import Refinement
from hes.refinement.settings import FitSettings

Learner = Callable[[RuleBase, Cases], RuleBase]


class DraftedTable(NamedTuple):
    """A table with the declarations that it is read by."""

    start: Hybrid
    read: CaseTable
    notes: list[str]
    is_drafted: bool = True  # Otherwise someone wrote the declarations, and they stay as they are.

    @classmethod
    def drafted(
        cls,
        source: Any,
        target: str,
        roles: Roles,
        ignore: Collection[str],
        protected: Collection[str],
        *,
        skip_bad: bool,
    ) -> Self:
        """The draft has no terms: each fit draws its own from the rows that it is given."""
        table = skip_extra_rows(open_table(source))
        draft = draft_base(
            table,
            target,
            ignore=ignore,
            protected=protected,
            terms=False,
            every_value=True,
            skip_bad=skip_bad,
            **roles._asdict(),
        )
        base = draft.base.with_each(Input, _open_to_others)
        notes = [f'The column "{heading}" was left out: {why}.' for heading, why in draft.left_out.items()]
        read = read_with_roles(table, base, roles, labels=True, skip_bad=skip_bad)
        return cls(Hybrid(base), read, [*notes, *draft.notes, *describe_leaks(base, read.cases, IGNORE_IT)])


def learn_rules(
    table: DraftedTable,
    method: str,
    settings: FitSettings,
    report: Progress = ignore_progress,
    nefclass: NefclassSettings | None = None,
) -> Refinement:
    nefclass = nefclass or NefclassSettings(max_rules=settings.max_rules, seed=settings.seed)
    fitters: dict[str, Fitter] = {
        "hes": fit,
        "nefclass": partial(_fit_by, partial(learn_nefclass, settings=nefclass)),
        "boxes": partial(_fit_by, partial(learn_boxes, seed=settings.seed, max_rules=settings.max_rules)),
    }
    if method not in fitters:
        raise SettingError(
            f"method must be hes, nefclass or boxes, not {method!r}.{did_you_mean(str(method), fitters)}"
        )
    if method != "hes":
        if settings.concepts and settings.concepts[0]:
            raise SettingError(f"The method {method} makes no concepts.")
        check_training_cases(table.start.rules, table.read.cases)  # Refuses early what no fold could learn from.
    fitter = partial(_fit_narrowed, fitters[method]) if table.is_drafted else fitters[method]
    result = refine(table.start, table.read.cases, settings, report, fitter)
    return replace(result, notes=[*table.notes, *result.notes])


def without_drafted_terms(base: RuleBase, cases: Cases) -> RuleBase:
    """Without the terms that a draft gives these cases, unless somebody has since used, labelled or annotated them."""
    used = {name for name, _ in terms_behind(base, base.sources)}
    used |= {name for test in base.tests for name, value in test.given if isinstance(value, str)}

    def strip(variable: Input) -> Input:
        is_own = variable.name in used or variable.value_labels or variable.is_included
        if is_own or not variable.terms or any(any(x.comments) or x.name in variable.stand_ins for x in variable.terms):
            return variable
        column = cases.column(variable.name)
        drafted = draft_terms(column[np.isfinite(column)], is_whole=variable.is_whole)
        return replace(variable, terms=()) if variable.terms == drafted else variable

    return base.with_each(Input, strip)


def _fit_narrowed(fitter: Fitter, start: Hybrid, cases: Cases, *arguments: Any) -> Fitted:
    rules, cases = narrow_categories(start.rules, cases)
    return fitter(replace(start, rules=rules), cases, *arguments)


def _fit_by(learner: Learner, start: Hybrid, cases: Cases, *_: object) -> Fitted:
    output = sole_output(start.rules)
    shown = [output.values[label] for label in np.unique(labelled_cases(output, cases)[1])]
    if len(shown) == 1:  # A fold that lacks the few cases of the other class can only answer with this one.
        default = Default(Conclusion(output.name, shown[0]))
        return Fitted(Hybrid(start.rules.with_statements([*start.rules.statements, default])), [], [])
    rules = learner(start.rules, cases)
    return Fitted(train(Hybrid(rules, seen=start.seen), cases), [], _never_answered(rules, cases, shown))


def _never_answered(rules: RuleBase, cases: Cases, shown: Sequence[str]) -> list[str]:
    """A note on the classes that the method found no way to tell from the others."""
    (answers,) = Program(rules).run(cases).values()
    given = {answers.output.values[label] for label in np.unique(answers.answer) if label != NO_CLASS}
    if missed := [value for value in shown if value not in given]:
        return [f"The rules answer {listed(missed, 'or')} in none of the cases. Another method may do better."]
    return []


def _open_to_others(variable: Input) -> Input:
    """A sample cannot show that a list of values is complete, and nobody completes it before the rules are used."""
    return replace(variable, allows_others=True) if len(variable.values) > 2 else variable
