"""One case's page: an explanation, with what its pictures need. Every sentence about the case is the explanation's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np
from markupsafe import Markup

from hes.counting import counted, listed
from hes.engine.answers import TOLERANCE
from hes.engine.shapes import membership
from hes.explanation.structure import (
    ChainNode,
    EstimateExplanation,
    EstimateReason,
    Explanation,
    Finding,
    OutputExplanation,
    Reason,
    Ruling,
    descend,
)
from hes.explanation.text import (
    DIFFERENTIAL,
    RANKED,
    TELL_APART,
    changes_heading,
    find_scores,
    gather_findings,
    legend,
    reasons_heading,
    sketch,
    word_other_scores,
)
from hes.explanation.wording import capitalise, format_degree, percent, word_value
from hes.files import PathLike
from hes.language.tree import RuleBase, Variable
from hes.network.network import Hybrid
from hes.render.pages import fill_template, page_facts
from hes.render.plots import EstimateFigure, Plot, estimate_figure, term_plot, window

_DEEPEST_INDENT = 7  # Deeper levels are numbered: a phone has no room, and Markdown viewers give up.
_MOST_ROWS, _MOST_BRANCHES, _MOST_CONCEPTS = 20, 6, 2


@dataclass(frozen=True)
class CaseOrigin:
    """Where a case came from."""

    number: int  # Counted from 1.
    row: int
    file: str
    id_heading: str = ""
    id: str = ""
    page: str = ""  # The name of its page among those of a folder, if it has one.


class RecordFacts(NamedTuple):
    """What the casebook adds to a case's page, in sentences."""

    origin: str
    remarks: Sequence[str]
    decisions: Sequence[str]
    signature: str  # Empty if it is not signed.


class VoteBar(NamedTuple):
    reason: Reason
    size: float  # Its bar, as a share of the longest.
    is_repeat: bool  # Its rule has voted on a class further up.


class MarkedPlot(NamedTuple):
    finding: Finding
    plot: Plot
    mark: tuple[float, float] | None  # Where the case lies, from left to right. A number in words has a width.
    dots: list[float]  # The height of each curve there.
    degrees: list[float]


class ChainRow(NamedTuple):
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
        return f"{node.strength} ({format_degree(node.low, node.high)}){weight}{found}{again}"


@dataclass
class Branch:
    kind: str  # "finding", "concept", "rule", "class", "answer" or "more".
    label: str
    detail: str = ""
    strength: float = 0.0
    against: bool = False
    sources: list["Branch"] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.sources) or 1

    @property
    def columns(self) -> int:
        """How many it needs. The first is kept for findings."""
        return 1 if self.kind in ("finding", "more") else 1 + max((each.columns for each in self.sources), default=1)


class ChainPicture(NamedTuple):
    classes: list[Branch]
    left_out: int  # Votes for which there was no room.

    @property
    def columns(self) -> int:
        return max(each.columns for each in self.classes)


@dataclass(frozen=True)
class OutputSection:
    """What a page shows of any output."""

    why: OutputExplanation
    is_estimate: ClassVar[bool] = False

    @property
    def changes_heading(self) -> str:
        return changes_heading(self.why)

    @property
    def reasons_heading(self) -> str:
        return reasons_heading(self.why)

    @property
    def title(self) -> str:
        return capitalise(self.why.label)

    @property
    def is_proved(self) -> bool:
        """Otherwise the rules' `answer` is a mere leaning, or the first class of a tie."""
        return self.why.verdict in ("concluded", "disputed") or self.why.cause in ("unfamiliar", "promise")

    def _word_outcome(self, outcome: str | None) -> str:
        return self.why.labels.get(outcome, outcome) if outcome else "not recorded"

    def past_outcomes(self) -> str:
        """Only counts, and in an order that does not tell which case is nearest: these are other people's cases."""
        cases = self.why.similar or ()
        counts = sorted(
            Counter(self._word_outcome(each.outcome) for each in cases).items(), key=lambda c: (-c[1], c[0])
        )
        outcomes = listed(f"{outcome} in {count}" for outcome, count in counts)
        return f"Of the {counted(len(cases), 'most similar case')}, {self.why.label} was {outcomes}."

    def past_cases(self) -> Iterator[str]:
        for each in self.why.similar or ():
            differences = listed(each.differences, most=6) or "none of the findings compared"
            outcome = self._word_outcome(each.outcome)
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

    def picture(self) -> ChainPicture | None:
        return chain_picture(self.why)

    def steps(self) -> Iterator[ChainRow]:
        """Each rule that voted or ruled, down to the findings."""
        seen: set[int] = set()
        starts: dict[str | None, int | None] = {}
        said: list[Ruling | Reason] = [*self.why.decisive, *self.why.reasons]
        for each in said:
            starts.setdefault(each.rule, each.node)
        for start in starts.values():
            if start is not None:
                yield from map(ChainRow._make, descend(self.why.chain, start, seen))


class ClassSection(OutputSection):
    @property
    def has_probabilities(self) -> bool:
        """They leave decisive rules aside, so beside one that applies they would read as a contradiction."""
        return bool(self.why.shown_probabilities) and not self.why.ruled_out

    @property
    def other_scores(self) -> str:
        return word_other_scores(self.why)

    @property
    def votes_heading(self) -> str:
        is_overruled = self.is_proved and len(self.why.ruled_out) == len(self.why.scores) - 1 > 0
        return "The votes, which a decisive rule sets aside" if is_overruled else "The votes"

    @property
    def has_votes(self) -> bool:
        """A guideline of decisive rules has none, and a table of zeros would say nothing."""
        return bool(self.why.reasons) or not self.why.decisive

    def votes(self) -> dict[str, list[VoteBar]]:
        """By class, the best first."""
        longest = max([1.0, *(abs(each.contribution) for each in self.why.reasons)])
        ranked = sorted(self.why.scores, key=lambda name: (name != self.why.rules_answer, -self.why.scores[name]))
        votes: dict[str, list[VoteBar]] = {name: [] for name in ranked}
        told = set()
        for reason in sorted(self.why.reasons, key=lambda each: ranked.index(each.class_)):
            is_repeat = reason.rule is not None and reason.rule in told
            votes[reason.class_].append(VoteBar(reason, abs(reason.contribution) / longest, is_repeat))
            told.add(reason.rule)
        return votes


@dataclass(frozen=True)
class EstimateSection(OutputSection):
    why: EstimateExplanation
    output: Variable
    is_estimate: ClassVar[bool] = True

    def figure(self) -> EstimateFigure | None:
        return estimate_figure(self.why, self.output)

    def sketch(self) -> list[str]:
        return sketch(self.why)

    def legend(self) -> str:
        return legend(self.why)


class CasePages:
    """Writes the pages of one base."""

    def __init__(self, hybrid: Hybrid, suffix: str, rules_file: PathLike = "", shows_past_cases: bool = False) -> None:
        self.base, self.suffix, self.facts = hybrid.rules, suffix, page_facts(hybrid, rules_file)
        self.shows_past_cases = shows_past_cases

    def render(
        self,
        explanation: Explanation,
        origin: CaseOrigin | None = None,
        *,
        case_id: str = "",
        held_on: str = "",
        record: RecordFacts | None = None,
    ) -> str:
        """A case comes from a table, and has an `origin`, from a consultation `held_on` a day, or from a `record`."""
        facts = {"origin": origin, "case_id": case_id, "held_on": held_on, "record": record}
        return self._fill(f"case{self.suffix}", explanation, **facts)

    def render_details(self, explanation: Explanation) -> Markup:
        """What follows `render_verdicts`, for another page that has its styles."""
        return Markup(self._fill("case_details.html", explanation))

    def _fill(self, template: str, explanation: Explanation, **values: object) -> str:
        return fill_template(
            template,
            explanation=explanation,
            shows_past_cases=self.shows_past_cases,
            sections=[
                EstimateSection(each, self.base.outputs[each.output])
                if isinstance(each, EstimateExplanation)
                else ClassSection(each)
                for each in explanation.in_reading_order
            ],
            findings=list(gather_findings(explanation.findings)),
            scores=find_scores(explanation.values()),
            headings={"differential": DIFFERENTIAL, "tell_apart": TELL_APART, "ranked": RANKED},
            plots=list(_plots(self.base, explanation)),
            **self.facts,
            **values,
        )


def render_verdicts(explanation: Explanation) -> Markup:
    """The top of a case's page, for another page that has its styles. Point scores are folded away."""
    sections = [OutputSection(each) for each in explanation.in_reading_order]
    values = {"sections": sections, "scores": find_scores(explanation.values()), "headings": {"ranked": RANKED}}
    return Markup(fill_template("case_verdicts.html", explanation=explanation, folds_scores=True, **values))


def _plots(base: RuleBase, explanation: Explanation) -> Iterator[MarkedPlot]:
    """One for each number with terms that some output depends on."""
    used = {finding.name for output in explanation.values() for finding in output.findings}
    for finding in explanation.findings:
        variable = base.variables[finding.name]
        if variable.terms and finding.name in used and finding.status not in ("unknown", "not asked", "undefined"):
            yield _mark_plot(variable, finding)


def _mark_plot(variable: Variable, finding: Finding) -> MarkedPlot:
    ends = [end for end in (finding.low, finding.high) if end is not None]
    is_exact = len(ends) == 2 and ends[0] == ends[1]
    labelled = tuple(replace(term, name=word_value(variable, term.name)) for term in variable.terms)
    plot = term_plot(labelled, window(variable.terms, variable.range, ends if is_exact else ()))
    low, high = (-np.inf if finding.low is None else finding.low), (np.inf if finding.high is None else finding.high)
    degrees = [float(membership(term, np.clip(low, *variable.possible))) for term in variable.terms] if is_exact else []
    mark = (plot.axes.x(low), plot.axes.x(high)) if ends else None
    return MarkedPlot(finding, plot, mark, [plot.axes.y(each) for each in degrees], degrees)


def chain_picture(output: OutputExplanation) -> ChainPicture | None:
    """The chain from findings through concepts and rules to classes, as a tree for each class. None if no rule fired.

    It shows what carried weight in the case. The page lists every step as well, so the picture may leave some out.
    The browser lays it out, as only the browser knows how much room a label takes.
    """
    votes = sorted(_votes(output), key=lambda vote: -vote[1].strength)
    if all(node is None for _, _, node in votes):
        return None
    classes = {name: _class_branch(output, name) for name in sorted(output.scores, key=lambda c: -output.scores[c])}
    opened: set[int] = set()
    room, drawn = _MOST_ROWS, 0
    for name, branch, node in votes:
        if room <= 0:
            break
        if node is not None:
            branch.sources = _fit_sources(output, node, room, opened)
        classes[name].sources.append(branch)
        room, drawn = room - branch.rows, drawn + 1
    return ChainPicture([each for each in classes.values() if each.sources], len(votes) - drawn)


def _votes(output: OutputExplanation) -> Iterator[tuple[str, Branch, int | None]]:
    for ruling in output.decisive:
        if ruling.status in ("applies", "conflicts"):
            effect = "rules out" if ruling.against else "decides"
            yield ruling.class_, Branch("rule", ruling.label, effect, 1.5, ruling.against), ruling.node
    for reason in output.reasons:
        size = reason.low if isinstance(reason, EstimateReason) else abs(reason.contribution)
        if size > TOLERANCE:
            branch = Branch(
                "rule", reason.label if reason.rule else "head start (the default)", reason.shown, size, reason.against
            )
            yield reason.class_, branch, reason.node


def _class_branch(output: OutputExplanation, name: str) -> Branch:
    if isinstance(output, EstimateExplanation):
        return Branch("class", output.labels[name], f"strength {output.shown_scores[name]}")
    kind = "answer" if name == output.conclusion else "class"
    score = (
        "the only one left" if len(output.ruled_out) == len(output.scores) - 1 else f"score {output.shown_scores[name]}"
    )
    return Branch(kind, output.labels[name], "ruled out" if name in output.ruled_out else score)


def _fit_sources(output: OutputExplanation, node: int, room: int, opened: set[int]) -> list[Branch]:
    """What a rule rests on, through as many layers of concepts as there is room for."""
    for layers in range(_MOST_CONCEPTS, -1, -1):
        trial = set(opened)
        sources = _sources(output, node, layers, trial)
        if sum(each.rows for each in sources) <= room:
            break
    opened |= trial
    return sources


def _sources(output: OutputExplanation, node: int, layers: int, opened: set[int]) -> list[Branch]:
    found = sorted(_grounds(output.chain, node), key=lambda at: -output.chain[at].low)
    kept = found if len(found) <= _MOST_BRANCHES else found[: _MOST_BRANCHES - 1]
    branches = [_branch(output, at, layers, opened) for at in kept]
    if len(kept) < len(found):
        branches.append(Branch("more", f"and {len(found) - len(kept)} more"))
    return branches


def _branch(output: OutputExplanation, at: int, layers: int, opened: set[int]) -> Branch:
    node = output.chain[at]
    if node.kind == "concept":
        branch = Branch(
            "concept" if layers else "finding", node.label, f"degree {format_degree(node.low, node.low)}", node.low
        )
        if layers and at not in opened:
            opened.add(at)
            branch.sources = _sources(output, at, layers - 1, opened)
        return branch
    finding = output.finding(node.name) if node.kind == "test" else None
    detail = f"{finding.text} · " if finding and not node.label.endswith(f" {finding.text}") else ""
    return Branch(
        "finding", _label(output.chain, node), f"{detail}degree {format_degree(node.low, node.low)}", node.low
    )


def _label(chain: Sequence[ChainNode], node: ChainNode) -> str:
    if node.kind != "not":
        return node.label
    inner = chain[node.parts[0]]
    return f"{node.label} {inner.label} {', '.join(chain[at].label for at in inner.parts if inner.kind != 'concept')}"


def _grounds(chain: Sequence[ChainNode], start: int) -> list[int]:
    """The tests, negations and concepts that hold below a node, looking through its rules and junctions."""
    found: dict[int, None] = {}
    waiting = list(reversed(chain[start].parts))
    while waiting:
        node = chain[at := waiting.pop()]
        if node.low > TOLERANCE and node.kind in ("test", "not", "concept"):
            found[at] = None
        elif node.low > TOLERANCE:
            waiting += reversed(node.parts)
    return list(found)
