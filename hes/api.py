"""The functions that `import hes` offers."""

import os
import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hes.cases.reader import read_cases
from hes.errors import check_flags, check_type
from hes.files import PathLike
from hes.knowledge_base import KnowledgeBase
from hes.language.parser import parse_rules

if TYPE_CHECKING:
    from hes.refinement.result import Refinement

__all__ = ["KnowledgeBase", "learn", "load", "parse", "refine"]


def load(path: PathLike) -> KnowledgeBase:
    """Open a `.rules` file with the network that it names."""
    base = KnowledgeBase.open(path)
    if notice := base.staleness(path):
        warnings.warn(notice, stacklevel=2)
    return base


def parse(text: str) -> KnowledgeBase:
    """Read rules from text. Text has no folder, so a `NETWORK` line in it is not followed."""
    check_type("The rules to parse", text, str, "text")
    return KnowledgeBase(parse_rules(text))


def refine(
    base: KnowledgeBase | PathLike,
    cases: Any,
    *,
    seed: int = 0,
    jobs: int = 1,
    max_rules: int | None = None,
    concepts: tuple[int, int] | str | None = None,
    generations: int | None = None,
    estimate: bool = True,
    scheduler: str | None = None,
    group: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    allow_missing: bool = False,
) -> "Refinement":
    """Improve the rules from cases, as `hes refine` does. `cases` is anything that `KnowledgeBase.run` takes."""
    from hes.refinement import refine as refinement
    from hes.refinement.settings import FitSettings

    check_type("base", base, KnowledgeBase | str | os.PathLike, "a KnowledgeBase or the path of a .rules file")
    settings = FitSettings.of(
        seed=seed,
        jobs=jobs,
        max_rules=max_rules,
        concepts=concepts,
        generations=generations,
        estimate=estimate,
        scheduler=scheduler,
    )
    start = base if isinstance(base, KnowledgeBase) else load(base)
    table = read_cases(
        cases,
        start.rules,
        labels=True,
        group=group,
        sheet=sheet,
        encoding=encoding,
        skip_bad=skip_bad,
        allow_missing=allow_missing,
    )
    return _for_python(refinement.refine(start, table.cases, settings), table.faults.rows)


def learn(
    cases: Any,
    target: str,
    *,
    method: str = "hes",
    group: str | None = None,
    ignore: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    **settings: Any,
) -> "Refinement":
    """Learn rules with none to start from, as `hes learn` does. The other keywords are those of `refine`."""
    from hes.learners.methods import DraftedTable, learn_rules
    from hes.refinement.settings import FitSettings

    chosen = FitSettings.of(**settings)
    check_flags(skip_bad=skip_bad)
    check_type("ignore", ignore, Iterable, "a list of headings")
    # A frame's headings need not be text, and are compared as text.
    ignored = [ignore] if isinstance(ignore, str) else [str(heading) for heading in ignore]
    group = None if group is None else str(group)
    table = DraftedTable.drafted(
        cases, str(target), group=group, ignore=ignored, sheet=sheet, encoding=encoding, skip_bad=skip_bad
    )
    return _for_python(learn_rules(table, str(method), chosen), table.read.faults.rows)


def _for_python(result: "Refinement", skipped: int) -> "Refinement":
    notes = [f"Bad rows, which were skipped: {skipped:,}."] if skipped else []
    return replace(result, base=KnowledgeBase.of(result.base), notes=[*notes, *result.notes])
