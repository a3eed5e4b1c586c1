"""Learning rules from a table alone, by any of the methods that write rules."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

from hes.cases.cases import Cases
from hes.cases.drafting import draft_base
from hes.cases.reader import CaseTable, read_cases
from hes.cases.tables import open_table
from hes.errors import SettingError, did_you_mean
from hes.language.tree import Input, RuleBase
from hes.learners.box_rules import learn_boxes
from hes.learners.nefclass import NefclassSettings, learn_nefclass
from hes.network.network import Hybrid
from hes.network.training import FITTED, train
from hes.refinement.fitting import Fitted, Fitter, fit
from hes.refinement.refine import Report, refine
from hes.refinement.result import Refinement
from hes.refinement.settings import Settings

Learner = Callable[[RuleBase, Cases], RuleBase]


class Table(NamedTuple):
    """A table with the declarations that it is read by."""

    start: Hybrid
    read: CaseTable
    notes: list[str]

    @classmethod
    def drafted(
        cls, source: Any, target: str, *, group: str | None, ignore: Collection[str], sheet: str | None, skip_bad: bool
    ) -> Self:
        """The draft has no terms: each fit draws its own from the rows that it is given."""
        table = open_table(source, sheet=sheet)
        draft = draft_base(table, target, group=group, ignore=ignore, terms=False, skip_bad=skip_bad)
        base = draft.base.with_each(Input, _open_to_others)
        notes = [f'The column "{heading}" was left out: {why}.' for heading, why in draft.left_out.items()]
        read = read_cases(table, base, labels=True, group=group, skip_bad=skip_bad)
        return cls(Hybrid(base), read, [*notes, *draft.notes])


def learn_rules(
    table: Table,
    method: str,
    settings: Settings,
    report: Report = lambda *_: None,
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
    if method != "hes" and settings.concepts and settings.concepts[0]:
        raise SettingError(f"The method {method} makes no concepts.")
    result = refine(table.start, table.read.cases, settings, report, fitters[method])
    return replace(result, notes=[*table.notes, *result.notes])


def _fit_by(learner: Learner, start: Hybrid, cases: Cases, *_: object) -> Fitted:
    return Fitted(train(Hybrid(learner(start.rules, cases), seen=start.seen), cases, FITTED), [], [])


def _open_to_others(variable: Input) -> Input:
    """A sample cannot show that a list of values is complete, and nobody completes it before the rules are used."""
    return replace(variable, allows_others=True) if len(variable.values) > 2 else variable
