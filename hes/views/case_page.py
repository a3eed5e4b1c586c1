"""One case's page: an explanation, with what its pictures need. Every sentence about the case is the explanation's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from hes.counting import counted, listed
from hes.engine.shapes import membership
from hes.explanation.structure import (
    ChainNode,
    EstimateExplanation,
    Explanation,
    Finding,
    OutputExplanation,
    Reason,
    Ruling,
    descend,
)
from hes.explanation.text import changes_heading, legend, sketch
from hes.explanation.wording import degree_text, percent
from hes.files import PathLike
from hes.language.tree import RuleBase, Variable
from hes.network.network import Hybrid
from hes.views.chain_picture import Picture, chain_picture
from hes.views.estimate_figure import Figure, estimate_figure
from hes.views.pages import about, render
from hes.views.plots import Plot, term_plot, window

_DEEPEST_INDENT = 7  # Deeper levels are numbered: a phone has no room, and Markdown viewers give up.


@dataclass(frozen=True)
class Origin:
    """Where a case came from."""

    number: int  # Counted from 1.
    row: int
    file: str
    id_heading: str = ""
    id: str = ""
    page: str = ""  # The name of its page among those of a folder, if it has one.


class Vote(NamedTuple):
    reason: Reason
    size: float  # Its bar, as a share of the longest.
    is_repeat: bool  # Its rule has voted on a class further up.


class MarkedPlot(NamedTuple):
    finding: Finding
    plot: Plot
    mark: tuple[float, float] | None  # Where the case lies, from left to right. A number in words has a width.
    dots: list[float]  # The height of each curve there.
    degrees: list[float]


class Step(NamedTuple):
    level: int
    node: ChainNode
    repeated: bool  # Its parts stand further up.

    @property
    def indent(self) -> int:
        return min(self.level, _DEEPEST_INDENT)

    @property
    def lead(self) -> str:
        """What stands before the node's label."""
        kind = f"{self.node.kind} " if self.node.kind in ("rule", "concept") else ""
        return f"[{self.level}] {kind}" if self.level > _DEEPEST_INDENT else kind

    @property
    def outcome(self) -> str:
        node = self.node
        weight = "" if node.weight == 1 else f", weight {node.weight:g}"
        found = "" if node.statement in ("", node.label) else f"; {node.statement}"
        again = ", as above" if self.repeated else ""
        return f"{node.strength} ({degree_text(node.low, node.high)}){weight}{found}{again}"


@dataclass(frozen=True)
class Section:
    """What a page shows of any output."""

    why: OutputExplanation
    is_estimate: ClassVar[bool] = False

    @property
    def changes_heading(self) -> str:
        return changes_heading(self.why)

    @property
    def is_proved(self) -> bool:
        """Otherwise the rules' `answer` is a mere leaning, or the first class of a tie."""
        return self.why.verdict in ("concluded", "disputed")

    def past_outcomes(self) -> str:
        """Only counts, and in an order that does not tell which case is nearest: these are other people's cases."""
        cases = self.why.similar or ()
        counts = sorted(Counter(each.outcome or "not recorded" for each in cases).items(), key=lambda c: (-c[1], c[0]))
        outcomes = listed(f"{outcome} in {count}" for outcome, count in counts)
        return f"Of the {counted(len(cases), 'most similar case')}, {self.why.output} was {outcomes}."

    def past_cases(self) -> Iterator[str]:
        for each in self.why.similar or ():
            differences = listed(each.differences, most=6) or "none of the findings compared"
            outcome = each.outcome or "not recorded"
            yield f"Case {each.case}, {percent(each.similarity)} alike: {outcome}. It differs in {differences}."

    def why_not(self) -> list[str]:
        """The sentences on the class that the user asked about."""
        if (rival := self.why.why_not) is None:
            return []
        remedy = [rival.counterfactual] if rival.counterfactual else []
        return [
            rival.summary,
            *rival.opposed_by,
            *(each.text for each in rival.obstacles),
            *(each.text for each in remedy),
        ]

    def picture(self) -> Picture | None:
        return chain_picture(self.why)

    def steps(self) -> Iterator[Step]:
        """Each rule that voted or ruled, down to the findings."""
        seen: set[int] = set()
        starts: dict[str | None, int | None] = {}
        said: list[Ruling | Reason] = [*self.why.decisive, *self.why.reasons]
        for each in said:
            starts.setdefault(each.rule, each.node)
        for start in starts.values():
            if start is not None:
                yield from map(Step._make, descend(self.why.chain, start, seen))


class ClassSection(Section):
    @property
    def has_probabilities(self) -> bool:
        """Those of an unsettled case would count every unknown as absent."""
        return bool(self.why.probabilities) and self.why.verdict != "unsettled"

    def votes(self) -> dict[str, list[Vote]]:
        """By class, the best first."""
        longest = max([1.0, *(abs(each.contribution) for each in self.why.reasons)])
        ranked = sorted(self.why.scores, key=lambda name: (name != self.why.rules_answer, -self.why.scores[name]))
        votes: dict[str, list[Vote]] = {name: [] for name in ranked}
        told = set()
        for reason in sorted(self.why.reasons, key=lambda each: ranked.index(each.class_)):
            is_repeat = reason.rule is not None and reason.rule in told
            votes[reason.class_].append(Vote(reason, abs(reason.contribution) / longest, is_repeat))
            told.add(reason.rule)
        return votes


@dataclass(frozen=True)
class EstimateSection(Section):
    why: EstimateExplanation
    output: Variable
    is_estimate: ClassVar[bool] = True

    def figure(self) -> Figure | None:
        return estimate_figure(self.why, self.output)

    def sketch(self) -> list[str]:
        return sketch(self.why)

    def legend(self) -> str:
        return legend(self.why)


class CasePages:
    """Writes the pages of one base."""

    def __init__(self, hybrid: Hybrid, suffix: str, rules_file: PathLike = "", shows_past_cases: bool = False) -> None:
        self.base, self.suffix, self.about = hybrid.rules, suffix, about(hybrid, rules_file)
        self.shows_past_cases = shows_past_cases

    def text(self, explanation: Explanation, origin: Origin | None = None) -> str:
        return render(
            f"case{self.suffix}",
            explanation=explanation,
            origin=origin,
            shows_past_cases=self.shows_past_cases,
            sections=[
                EstimateSection(each, self.base.outputs[name])
                if isinstance(each, EstimateExplanation)
                else ClassSection(each)
                for name, each in explanation.items()
            ],
            plots=list(_plots(self.base, explanation)),
            **self.about,
        )


def _plots(base: RuleBase, explanation: Explanation) -> Iterator[MarkedPlot]:
    """One for each number with terms that some output depends on."""
    used = {finding.name for output in explanation.values() for finding in output.findings}
    for finding in explanation.findings:
        variable = base.variables[finding.name]
        if variable.terms and finding.name in used and finding.status not in ("unknown", "not asked", "undefined"):
            yield _marked(variable, finding)


def _marked(variable: Variable, finding: Finding) -> MarkedPlot:
    ends = [end for end in (finding.low, finding.high) if end is not None]
    is_exact = len(ends) == 2 and ends[0] == ends[1]
    plot = term_plot(variable.terms, window(variable.terms, variable.range, ends if is_exact else ()))
    low, high = (-np.inf if finding.low is None else finding.low), (np.inf if finding.high is None else finding.high)
    degrees = [float(membership(term, np.clip(low, *variable.possible))) for term in variable.terms] if is_exact else []
    mark = (plot.axes.x(low), plot.axes.x(high)) if ends else None
    return MarkedPlot(finding, plot, mark, [plot.axes.y(each) for each in degrees], degrees)
