"""The votes and the decisive rules, or the rules behind an estimate, with what each rests on."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from hes.counting import listed
from hes.explanation.layout.lines import Line, Role, bullets, section
from hes.explanation.layout.sketch import legend, sketch
from hes.explanation.structure import (
    EstimateExplanation,
    Node,
    OutputExplanation,
    Reason,
    Ruling,
    descend,
)
from hes.explanation.wording import concept_text, degree_text, percent

_MOST_VOTES = 5  # For each class, on the first screen.
_MOST_CLASSES = 4
_DEEPEST_INDENT = 16  # Levels below this are numbered instead, so that a long chain stays on the screen.
_Vote = TypeVar("_Vote", bound=Reason)


class Evidence:
    """At depth 0 the largest votes with their grounds, and otherwise all, traced through so many levels.

    A rule that votes on several classes, and a concept that several rules use, are opened once.
    """

    def __init__(self, output: OutputExplanation, depth: int) -> None:
        self._output, self._depth = output, depth
        self._opened: set[int] = set()
        self._told: set[str | None] = set()

    def lines(self) -> Iterator[Line]:
        if isinstance(self._output, EstimateExplanation):
            yield from _drawing(self._output)
            still = " or still may" if self._output.verdict == "unsettled" else ""
            yield from section(f"Rules that fire{still}, with their strengths", self._pulls(self._output))
        else:
            yield from section("Decisive rules", self._rulings())
            yield from self._classes()

    def tree(self, start: int, margin: str) -> Iterator[Line]:
        """The degrees in a column, and beside them the tree."""
        rows = list(descend(self._output.chain, start, self._opened, self._depth - 1))
        degrees = [degree_text(node.low, node.high) for _, node, _ in rows]
        width = max(map(len, degrees))
        for (level, node, repeated), degree in zip(rows, degrees, strict=True):
            indent = "  " * level if level <= _DEEPEST_INDENT else f"{'  ' * _DEEPEST_INDENT}[{level}] "
            text = _node_text(self._output, node) + (" (as above)" if repeated else "")
            yield Line(text, "text" if node.high else "aside", f"{margin}{degree:{width}}  {indent}")

    def _rulings(self) -> Iterator[Line]:
        for ruling in self._output.decisive:
            if self._depth or ruling.status != "open" or self._output.verdict == "unsettled":
                yield from bullets([ruling.text])
                yield from self._basis(ruling, 4)

    def _classes(self) -> Iterator[Line]:
        output = self._output
        voted: dict[str, list[Reason]] = {}
        for reason in output.reasons:
            voted.setdefault(reason.class_, []).append(reason)
        is_overruled = output.verdict == "concluded" and len(output.ruled_out) == len(output.scores) - 1 > 0
        most = len(voted) if self._depth else 0 if is_overruled else _MOST_CLASSES
        for value in list(voted)[:most]:
            ruled_out = ", but ruled out" if value in output.ruled_out else ""
            heading = f"Votes on {value}: score {output.shown_scores[value]}{ruled_out}"
            yield from section(heading, self._votes(voted[value]))
        if others := [f"{value} {output.shown_scores[value]}" for value in voted][most:]:
            opening = "Other scores" if most else "The scores, which do not count"
            yield from (Line(), Line(f"{opening}: {listed(others)}.", "aside"))

    def _largest(self, votes: Sequence[_Vote]) -> Sequence[_Vote]:
        return votes if self._depth or len(votes) <= _MOST_VOTES + 1 else votes[:_MOST_VOTES]

    def _votes(self, reasons: list[Reason]) -> Iterator[Line]:
        shown = self._largest(reasons)
        for reason in shown:
            strength = f"{reason.strength}, against" if reason.against else reason.strength
            if reason.outshone:
                strength = f"outshone: only the strongest vote {'against' if reason.against else 'for'} a class counts"
            elif self._depth and reason.rule:
                strength += f": {_product(reason)}"
            role: Role = "aside" if reason.outshone else "against" if reason.against else "for"
            again = ", as above" if reason.rule in self._told else ""
            yield Line(f"{reason.rule or 'the default'} ({strength}){again}", role, f"  {reason.shown}  ")
            yield from self._basis(reason, len(reason.shown) + 4)
        if rest := reasons[len(shown) :]:
            total, places = sum(float(each.shown) for each in rest), len(rest[0].shown.partition(".")[2])
            yield Line(f"{len(rest):,} smaller votes together", "aside", f"  {total:+z.{places}f}  ")

    def _pulls(self, output: EstimateExplanation) -> Iterator[Line]:
        shown = self._largest(output.reasons)
        width = max((len(each.shown) for each in shown), default=0)
        for pull in shown:
            notes = "; ".join(filter(None, [pull.text, _product(pull) if self._depth and pull.rule else ""]))
            text = f"{pull.rule or 'the default'}: {pull.concludes}" + (f" ({notes})" if notes else "")
            yield Line(text, "aside" if pull.outshone else "for", f"  {pull.shown:{width}}  ")
            yield from self._basis(pull, width + 4)
        if rest := output.reasons[len(shown) :]:
            share = percent(sum(each.share or 0 for each in rest))
            together = "" if rest[0].share is None else f", with {share} between them"
            yield Line(f"{len(rest):,} more rules{together}.", "aside", "  ")

    def _basis(self, said: Reason | Ruling, indent: int) -> Iterator[Line]:
        """What a rule rests on, and its author's reason."""
        if said.node is None or said.rule in self._told:
            return
        self._told.add(said.rule)
        margin = " " * indent
        if self._depth:
            yield from self.tree(self._output.chain[said.node].parts[0], margin)
        else:
            yield from (Line(phrase, lead=margin) for phrase in said.basis)
        if said.because:
            yield Line(f"“{said.because}”", "aside", margin)


def _drawing(output: EstimateExplanation) -> list[Line]:
    if output.outline is None:
        return []
    lines = [Line("", "for", row) for row in sketch(output)]
    if key := legend(output):
        lines.append(Line(key, "aside", "  "))
    return section("The terms' values and strengths" if output.outline.stems else "The rules' shape", lines)


def _product(reason: Reason) -> str:
    return f"weight {reason.weight:g} × degree {degree_text(reason.degree, reason.degree)}"


def _node_text(output: OutputExplanation, node: Node) -> str:
    if node.kind == "test":
        return _test_text(output, node)
    if node.kind == "rule":
        weight = "" if node.weight == 1 else f", weight {node.weight:g}"
        return f"rule {node.name}{weight} “{node.note}”" if node.note else f"rule {node.name}{weight}"
    if node.kind == "concept":
        return f"{concept_text(node)}: {node.strength}"
    return f"{node.label}:"


def _test_text(output: OutputExplanation, test: Node) -> str:
    """As a question with its reply, unless it only says what the case says."""
    if test.statement == test.label:
        return test.label
    question = f"{test.label}? " + {"fully": "yes", "not at all": "no"}.get(test.strength, test.strength)
    finding = output.finding(test.name)
    if finding is None:
        return f"{question} ({test.statement})"
    if finding.text == "unknown":
        return question
    return f"{question} (it is {finding.text})" if isinstance(finding.value, str) else f"{question} ({finding.text})"
