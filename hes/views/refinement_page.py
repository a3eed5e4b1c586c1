"""The page of a refinement: its accuracy, its changes with their evidence, its terms and its search."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hes.evaluation.changes import group_changes
from hes.files import PathLike
from hes.language.tree import Output, RuleBase, Variable
from hes.refinement.result import Generation, Refinement
from hes.views.own_files import write_own
from hes.views.pages import about, format_of, render
from hes.views.plots import Plot, series_plot, term_plot, window
from hes.views.refinement import error_rows


class TermChange(NamedTuple):
    variable: Variable
    before: Plot | None  # None where it had no terms,
    after: Plot | None  # or has none left.


class Search(NamedTuple):
    output: str
    generations: Sequence[Generation]
    plot: Plot


def write_refinement_page(
    refinement: Refinement, path: PathLike, rules_file: PathLike = "", *, force: bool = False
) -> None:
    """As HTML or Markdown, by the suffix of `path`."""
    after = refinement.base.rules
    text = render(
        f"refinement{format_of(path)}",
        refinement=refinement,
        error_rows=error_rows,
        sizes=[(len(each.rules), each.condition_count, len(each.concepts)) for each in (refinement.before, after)],
        groups=group_changes(refinement.changes),
        terms=list(_term_changes(refinement.before, after)),
        searches=list(_searches(refinement.generations)),
        **about(refinement.base, rules_file),
    )
    write_own(path, text, force=force)


def _term_changes(before: RuleBase, after: RuleBase) -> Iterator[TermChange]:
    """Both plots of a number have the same scale."""
    for name, variable in {**before.variables, **after.variables}.items():
        old, new = (base.variables[name].terms if name in base.variables else () for base in (before, after))
        if old != new and not any(term.formula for term in old + new):  # The changes show a formula in full.
            across = window(old + new, variable.extent if isinstance(variable, Output) else variable.range)
            yield TermChange(variable, *(term_plot(terms, across) if terms else None for terms in (old, new)))


def _searches(generations: Sequence[Generation]) -> Iterator[Search]:
    for output in dict.fromkeys(each.output for each in generations):
        own = [each for each in generations if each.output == output]
        fitness = {"best": [each.best for each in own], "mean": [each.mean for each in own]}
        yield Search(output, own, series_plot(fitness))
