"""An explanation as lines of text, which `str()` joins and the terminal colours and wraps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple, cast

from hes.cases.spelling import loosely, quoted
from hes.counting import listed
from hes.errors import SettingError, did_you_mean
from hes.explanation.layout.sketch import legend, sketch
from hes.explanation.outputs.dispute import NO_NETWORK
from hes.explanation.structure import (
    EstimateExplanation,
    Explanation,
    Node,
    OutputExplanation,
    Reason,
    Ruling,
    WhyNot,
    descend,
)
from hes.explanation.wording import degree_text, percent

WHOLE = 10**6  # A depth that no chain reaches.
_MOST_VOTES = 5  # For each class, on the first screen.
_MOST_CLASSES = 4
_MOST_OBSTACLES = 10
_DEEPEST_INDENT = 16  # Levels below this are numbered instead, so that a long chain stays on the screen.

Role = Literal["concluded", "disputed", "unsettled", "undecided", "heading", "text", "aside", "for", "against"]


class Line(NamedTuple):
    text: str = ""
    role: Role = "text"
    lead: str = ""  # What stands to the left. Wrapped text stays clear of it.

    def __str__(self) -> str:
        return self.lead + self.text


def explanation_lines(explanation: Explanation, depth: int = 0) -> Iterator[Line]:
    """At depth 0, the first screen. Otherwise every vote, traced through so many levels of its chain."""
    outputs = list(explanation.values())
    if len(outputs) > 1:
        yield from map(headline, outputs)
    said: set[str] = set()
    for output in outputs:
        if len(outputs) > 1:
            yield from (Line(), Line(f"--- {output.output} ---", "heading"))
        yield from (line for line in output_lines(output, depth) if line.text not in said)
        if output.agreement == NO_NETWORK:
            said.add(output.agreement)  # That there is no network needs saying only once.
    if explanation.in_training:
        yield from (Line(), Line("This case was among those that the base was fitted to.", "aside"))


def headline(output: OutputExplanation) -> Line:
    return Line(output.headline, cast(Role, output.verdict))


def output_lines(output: OutputExplanation, depth: int) -> Iterator[Line]:
    yield headline(output)
    if output.advice:
        yield Line(output.advice, "heading", "Advice: ")
    yield from map(Line, output.summary)
    yield Line(output.agreement, "aside")
    yield from section("Where rules and network part", bullets(each.text for each in output.partings))
    yield from section("What would help", bullets(output.suggestions))
    if output.why_not:
        yield from why_not_lines(output.why_not, depth)
    yield from evidence_lines(output, depth)
    yield from section("Rules that came closest", bullets(each.text for each in output.closest))
    yield from section("Unknown or assumed", bullets(output.gaps))
    yield from section(changes_heading(output), bullets(each.text for each in output.counterfactuals))
    if output.similar is not None:
        yield from section("Most similar past cases", _similar_lines(output))
    if depth >= WHOLE:
        yield from section("Findings", _finding_lines(output))


def changes_heading(output: OutputExplanation) -> str:
    if isinstance(output, EstimateExplanation):
        return "What would give an estimate" if output.verdict == "undecided" else "What would move the estimate"
    return "What would change the answer"


def standing_lines(explanation: Explanation) -> Iterator[Line]:
    """The verdicts as they stand, without the votes."""
    for output in explanation.values():
        yield from (Line(), headline(output), *map(Line, (*output.summary, *output.gaps)))


def how_lines(explanation: Explanation) -> Iterator[Line]:
    """The verdicts, with every vote traced to its findings."""
    for position, output in enumerate(explanation.values()):
        yield from [Line()] * bool(position)
        yield from (headline(output), *map(Line, output.summary), *evidence_lines(output, WHOLE))


def part_lines(explanation: Explanation, name: str) -> Iterator[Line]:
    """How one rule, concept or output comes by its degree or its verdict."""
    known = []
    for output in explanation.values():
        if loosely(name) == loosely(output.output):
            return how_lines(replace(explanation, outputs={output.output: output}))
        for position, node in enumerate(output.chain):
            if node.kind in ("rule", "concept"):
                if loosely(node.name) == loosely(name):
                    return tree_lines(output, position, set(), WHOLE, "  ")
                known.append(node.name)
    raise SettingError(f"No output rests on a rule or concept called {quoted(name)}.{did_you_mean(name, known)}")


def section(heading: str, lines: Iterable[Line]) -> list[Line]:
    """Nothing, if there are no lines."""
    lines = list(lines)
    return [Line(), Line(heading, "heading"), *lines] if lines else []


def bullets(texts: Iterable[str]) -> Iterator[Line]:
    return (Line(text, lead="  - ") for text in texts)


def evidence_lines(output: OutputExplanation, depth: int) -> Iterator[Line]:
    """The decisive rules and the votes, or the rules behind an estimate."""
    if isinstance(output, EstimateExplanation):
        yield from _estimate_lines(output, depth)
        return
    seen: set[int] = set()
    decisive = [each for each in output.decisive if depth or each.status != "open" or output.verdict == "unsettled"]
    rulings = [line for each in decisive for line in (*bullets([each.text]), *_basis(output, each, 4, depth, seen))]
    yield from section("Decisive rules", rulings)
    voted: dict[str, list[Reason]] = {}
    for reason in output.reasons:
        voted.setdefault(reason.class_, []).append(reason)
    for value in list(voted)[: None if depth else _MOST_CLASSES]:
        heading = (
            f"Votes on {value}: score {output.shown_scores[value]}{', but ruled out' * (value in output.ruled_out)}"
        )
        yield from section(heading, _vote_lines(output, voted[value], depth, seen))
    if not depth and (others := [f"{value} {output.shown_scores[value]}" for value in voted][_MOST_CLASSES:]):
        yield from (Line(), Line(f"Other scores: {listed(others)}.", "aside"))


def _estimate_lines(output: EstimateExplanation, depth: int) -> Iterator[Line]:
    if output.outline:
        drawing = [Line("", "for", row) for row in sketch(output)]
        drawing += [Line(text, "aside", "  ") for text in [legend(output)] if text]
        yield from section("The terms' values and strengths" if output.outline.stems else "The rules' shape", drawing)
    pulls, lines, seen = output.reasons, [], set[int]()
    shown = pulls if depth or len(pulls) <= _MOST_VOTES + 1 else pulls[:_MOST_VOTES]
    width = max((len(each.shown) for each in shown), default=0)
    for pull in shown:
        notes = [pull.text] if pull.text else []
        if depth and pull.rule:
            notes.append(f"weight {pull.weight:g} × degree {degree_text(pull.degree, pull.degree)}")
        text = f"{pull.rule or 'the default'}: {pull.concludes}" + f" ({'; '.join(notes)})" * bool(notes)
        lines.append(Line(text, "aside" if pull.outshone else "for", f"  {pull.shown:{width}}  "))
        lines += _basis(output, pull, width + 4, depth, seen)
    if rest := pulls[len(shown) :]:
        share = "" if rest[0].share is None else f", with {percent(sum(each.share or 0 for each in rest))} between them"
        lines.append(Line(f"{len(rest):,} more rules{share}.", "aside", "  "))
    yield from section(
        f"Rules that fire{' or still may' * (output.verdict == 'unsettled')}, with their strengths", lines
    )


def _vote_lines(output: OutputExplanation, reasons: list[Reason], depth: int, seen: set[int]) -> Iterator[Line]:
    shown = reasons if depth or len(reasons) <= _MOST_VOTES + 1 else reasons[:_MOST_VOTES]
    for reason in shown:
        strength = f"{reason.strength}{', against' * reason.against}"
        if reason.outshone:
            strength = f"outshone: only the strongest vote {'against' if reason.against else 'for'} a class counts"
        elif depth and reason.rule:
            strength += f": weight {reason.weight:g} × degree {degree_text(reason.degree, reason.degree)}"
        role: Role = "aside" if reason.outshone else "against" if reason.against else "for"
        yield Line(f"{reason.rule or 'the default'} ({strength})", role, f"  {reason.shown}  ")
        yield from _basis(output, reason, len(reason.shown) + 4, depth, seen)
    if rest := reasons[len(shown) :]:
        total = f"{sum(float(each.shown) for each in rest):+.{len(rest[0].shown.partition('.')[2])}f}"
        yield Line(f"{len(rest):,} smaller votes together", "aside", f"  {total}  ")


def _basis(output: OutputExplanation, said: Reason | Ruling, indent: int, depth: int, seen: set[int]) -> Iterator[Line]:
    """What a rule rests on."""
    if said.node is None:
        return
    margin, condition = " " * indent, output.chain[said.node].parts[0]
    if said.because:
        yield Line(f"“{said.because}”", "aside", margin)
    if depth:
        yield from tree_lines(output, condition, seen, depth, margin)
    elif said.grounds:
        node = output.chain[condition]
        through = f"{node.name}{f' ({node.note})' * bool(node.note)} {node.strength} holds: " * (node.kind == "concept")
        yield Line(through + listed(said.grounds, most=6), lead=margin)


def tree_lines(output: OutputExplanation, start: int, seen: set[int], depth: int, margin: str) -> Iterator[Line]:
    """The degrees in a column, and beside them the tree."""
    rows = list(descend(output.chain, start, seen, depth - 1))
    degrees = [degree_text(node.low, node.high) for _, node, _ in rows]
    width = max(map(len, degrees))
    for (level, node, repeated), degree in zip(rows, degrees, strict=True):
        indent = "  " * min(level, _DEEPEST_INDENT) + f"[{level}] " * (level > _DEEPEST_INDENT)
        text = _node_text(output, node) + " (as above)" * repeated
        yield Line(text, "text" if node.high else "aside", f"{margin}{degree:{width}}  {indent}")


def _node_text(output: OutputExplanation, node: Node) -> str:
    if node.kind == "test":
        finding = output.finding(node.name)
        reply = {"fully": "yes", "not at all": "no"}.get(node.strength, node.strength)
        value = finding.text if finding else node.statement
        return f"{node.label}? {reply}" + f" ({value})" * (value not in (reply, "unknown"))
    if node.kind == "rule":
        return (
            f"rule {node.name}" + f", weight {node.weight:g}" * (node.weight != 1) + f" “{node.note}”" * bool(node.note)
        )
    if node.kind == "concept":
        return f"{node.name}{f' ({node.note})' * bool(node.note)}: {node.strength}"
    return f"{node.label}:"


def why_not_lines(why_not: WhyNot, depth: int = 0) -> list[Line]:
    texts = [each.text for each in why_not.obstacles]
    if not depth and len(texts) > _MOST_OBSTACLES + 1:
        texts[_MOST_OBSTACLES:] = [f"{len(texts) - _MOST_OBSTACLES:,} more rules fall short."]
    lines = [Line(why_not.summary, lead="  "), *bullets([*why_not.opposed_by, *texts])]
    if why_not.counterfactual:
        lines.append(Line(why_not.counterfactual.text, lead="  "))
    return section(f"Why not {why_not.class_}?", lines)


def _similar_lines(output: OutputExplanation) -> Iterator[Line]:
    if not output.similar:
        yield Line("There is none to compare with.", "aside", "  ")
    for each in output.similar or ():
        outcome = f"was {each.outcome}" if each.outcome else "has no recorded outcome"
        differences = f"It differs in {listed(each.differences, most=4) or 'none of the findings compared'}."
        yield Line(f"Case {each.case}, {percent(each.similarity)} alike, {outcome}. {differences}", lead="  - ")


def _finding_lines(output: OutputExplanation) -> Iterator[Line]:
    for each in output.findings:
        source = f" ({each.note})" if each.note and each.status in ("derived", "unknown") else ""
        yield Line(f"{each.name}: {each.text}{source}{' (assumed)' * (each.status == 'assumed')}", lead="  ")
