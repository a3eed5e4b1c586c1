"""The screens of an explanation: the whole of it, or what one command of a consultation asks for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from hes.cases.spelling import loosely, quoted
from hes.counting import listed
from hes.errors import SettingError, did_you_mean
from hes.explanation.layout.evidence import Evidence
from hes.explanation.layout.lines import Line, Role, bullets, section
from hes.explanation.outputs.dispute import NO_NETWORK, NO_SECOND_OPINION
from hes.explanation.structure import (
    EstimateExplanation,
    Explanation,
    OutputExplanation,
    WhyNot,
)
from hes.explanation.wording import percent

WHOLE = 10**6  # A depth that no chain reaches.
_MOST_OBSTACLES = 10


def explanation_lines(explanation: Explanation, depth: int = 0) -> Iterator[Line]:
    """At depth 0, the first screen. Otherwise every vote, traced through so many levels of its chain."""
    outputs = list(explanation.values())
    if len(outputs) > 1:
        yield from map(headline, outputs)
    said: list[str] = []  # What is true of the whole base needs saying only once.
    for output in outputs:
        if len(outputs) > 1:
            yield from (Line(), Line(f"--- {output.output} ---", "heading"))
        agreement = output.agreement
        for sentence in said:
            agreement = agreement.removesuffix(sentence).strip()
        said += [each for each in (NO_NETWORK, NO_SECOND_OPINION) if each in agreement]
        yield from _output_lines(replace(output, agreement=agreement), depth)
    if explanation.in_training:
        yield from (Line(), Line("This case was among those that the base was fitted to.", "aside"))


def headline(output: OutputExplanation) -> Line:
    return Line(output.headline, cast(Role, output.verdict))


def _output_lines(output: OutputExplanation, depth: int) -> Iterator[Line]:
    yield headline(output)
    if output.advice:
        yield Line(output.advice, "heading", "Advice: ")
    yield from map(Line, output.summary)
    if output.agreement:
        yield Line(output.agreement, "aside")
    yield from section("Where rules and network part", bullets(each.text for each in output.partings))
    yield from section("What would help", bullets(output.suggestions))
    if output.why_not:
        yield from why_not_lines(output.why_not, depth)
    yield from Evidence(output, depth).lines()
    yield from section("Rules that came closest", bullets(each.text for each in output.closest))
    yield from section("Unknown or assumed", bullets(output.gaps))
    told = output.why_not.counterfactual if output.why_not else None
    yield from section(changes_heading(output), bullets(each.text for each in output.counterfactuals if each != told))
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
        if position:
            yield Line()
        yield from (headline(output), *map(Line, output.summary), *Evidence(output, WHOLE).lines())


def part_lines(explanation: Explanation, name: str) -> Iterator[Line]:
    """How one rule, concept or output comes by its degree or its verdict."""
    known = []
    for output in explanation.values():
        if loosely(name) == loosely(output.output):
            return how_lines(replace(explanation, outputs={output.output: output}))
        for position, node in enumerate(output.chain):
            if node.kind in ("rule", "concept"):
                if loosely(node.name) == loosely(name):
                    return Evidence(output, WHOLE).tree(position, "  ")
                known.append(node.name)
    raise SettingError(f"No output rests on a rule or concept called {quoted(name)}.{did_you_mean(name, known)}")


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
        outcome = f"{output.output} was {each.outcome}" if each.outcome else "no outcome is recorded"
        differences = f"It differs in {listed(each.differences, most=4) or 'none of the findings compared'}."
        yield Line(f"Case {each.case}, {percent(each.similarity)} alike: {outcome}. {differences}", lead="  - ")


def _finding_lines(output: OutputExplanation) -> Iterator[Line]:
    for each in output.findings:
        source = "assumed" if each.status == "assumed" else each.note if each.status in ("derived", "unknown") else ""
        yield Line(f"{each.name}: {each.text} ({source})" if source else f"{each.name}: {each.text}", lead="  ")
