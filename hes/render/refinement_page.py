"""The page of a refinement: what each class gains or loses, each change with its cases, and how to accept them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hes.evaluation.changes import group_changes
from hes.explanation.phrases import word_term
from hes.explanation.wording import capitalise, word_name, word_value
from hes.files import PathLike
from hes.language.tree import Output, RuleBase, Variable
from hes.refinement.result import Generation, Refinement
from hes.render.fit_summaries import ON_MEASURES, SIZE_HEADINGS, band_rows, error_rows, estimate_rows, size_rows
from hes.render.pages import fill_template, page_facts
from hes.render.plots import Plot, Span, series_plot, term_plot, window
from hes.render.rule_summaries import ON_EVIDENCE, describe_evidence


class ClassGain(NamedTuple):
    value: str
    cases: int
    before: float | None  # The share that is found.
    after: float | None
    more: int  # Cases found.

    @property
    def words(self) -> str:
        return f"{abs(self.more):,} {'more' if self.more > 0 else 'fewer'}" if self.more else "as many"


class TermChange(NamedTuple):
    variable: Variable
    before: Plot | None  # None where it had no terms,
    after: Plot | None  # or has none left.


class FitnessPlot(NamedTuple):
    output: str
    generations: Sequence[Generation]
    plot: Plot


def refinement_page(refinement: Refinement, suffix: str = ".html", rules_file: PathLike = "", review: str = "") -> str:
    """`review` is the command that goes through the changes, if there is one."""
    after = refinement.base.rules
    return fill_template(
        f"refinement{suffix}",
        refinement=refinement,
        review=review,
        gains=list(_list_gains(refinement)),
        error_rows=error_rows,
        estimate_rows=estimate_rows,
        size_rows=size_rows,
        size_headings=SIZE_HEADINGS,
        band_rows=band_rows,
        describe_evidence=describe_evidence,
        on_measures=ON_MEASURES,
        on_evidence=ON_EVIDENCE,
        sizes=[(len(each.rules), each.condition_count, len(each.concepts)) for each in (refinement.before, after)],
        groups=group_changes(refinement.changes),
        terms=list(list_term_changes(refinement.before, after)),
        searches=list(_searches(refinement.generations)),
        **page_facts(refinement.base, rules_file),
    )


def _list_gains(refinement: Refinement) -> Iterator[tuple[str, list[ClassGain]]]:
    """By output. The class that loses most comes first."""
    for name, estimate in (refinement.estimate.outputs if refinement.estimate else {}).items():
        output = refinement.base.rules.outputs[name]
        before, after = (estimate.measures[each].classes for each in ("before", "after"))
        gains = (
            ClassGain(
                word_value(output, value), now.cases, before[value].found, now.found, before[value].missed - now.missed
            )
            for value, now in after.items()
            if now.cases
        )
        yield capitalise(word_name(output)), sorted(gains, key=lambda gain: gain.more / gain.cases)


def list_term_changes(before: RuleBase, after: RuleBase) -> Iterator[TermChange]:
    """Both plots of a number have the same scale."""
    for name, variable in {**before.variables, **after.variables}.items():
        sides = [base.variables.get(name) for base in (before, after)]
        old, new = (each.terms if each else () for each in sides)
        if old != new and not any(term.formula for term in old + new):  # The changes show a formula in full.
            across = window(old + new, variable.extent if isinstance(variable, Output) else variable.range)
            yield TermChange(variable, *(_plot_terms(each, across) if each and each.terms else None for each in sides))


def _plot_terms(variable: Variable, across: Span) -> Plot:
    return term_plot(tuple(replace(each, name=word_term(variable, each.name)) for each in variable.terms), across)


def _searches(generations: Sequence[Generation]) -> Iterator[FitnessPlot]:
    for output in dict.fromkeys(each.output for each in generations):
        own = [each for each in generations if each.output == output]
        fitness = {"best": [each.best for each in own], "mean": [each.mean for each in own]}
        yield FitnessPlot(output, own, series_plot(fitness))
