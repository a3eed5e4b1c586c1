"""A question: its wording, its choices, and why it is asked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

from hes.cases.spelling import normalise, quote
from hes.counting import counted, listed, shorten
from hes.engine.graph import Given
from hes.errors import CaseError
from hes.explanation.chain import Chain, ChainPlan
from hes.explanation.disputes import find_turning_inputs
from hes.explanation.findings import collect_findings
from hes.explanation.next_question import Uncertainty
from hes.explanation.phrases import word_conclusion, word_condition
from hes.explanation.structure import ChainNode
from hes.explanation.text import TextLine
from hes.explanation.trace import CaseTrace
from hes.explanation.typed import TODAY, as_typed, is_numbered, parse_typed, word_choices
from hes.explanation.wording import capitalise, degree_reply, word_name
from hes.language.lexer import print_number
from hes.language.tree import Input, Rule, RuleBase, Value
from hes.language.values import BETWEEN_ITEMS, NONE

if TYPE_CHECKING:
    from hes.consultation.state import ConsultationState

_MOST_RULES, _MOST_HINTED = 4, 12
_COSTLIER = 5  # Times the effort: worth saying that such a question is being put off.
_STANCES = {"disputed": "answers otherwise so far", "undecided": "is not yet sure enough of it"}


@dataclass(frozen=True, repr=False)
class Question:
    declaration: Input
    is_crisp: bool  # A fact that takes only yes or no.
    motive: Literal["first", "evidence", "request"] = "evidence"
    gate_of: str | None = None  # The input that is really wanted, if this one only shows whether it applies.

    @property
    def input(self) -> str:
        return self.declaration.name

    @property
    def kind(self) -> str:
        """One of number, date, fact, category and list."""
        return "date" if self.declaration.is_date else self.declaration.kind

    @property
    def label(self) -> str:
        return word_name(self.declaration)

    @property
    def text(self) -> str:
        return self.declaration.question or f"{capitalise(self.label).rstrip('?')}?"

    @property
    def choices(self) -> list[str]:
        """The words that answer it. The last is for not knowing."""
        return self._list_words(list(self.declaration.members))

    @property
    def labels(self) -> list[str]:
        """The `choices` as people see them. These answer it too."""
        return self._list_words(word_choices(self.declaration))

    @property
    def options(self) -> list[str]:
        """For a list, a line for each value."""
        words = word_choices(self.declaration) if self.kind == "list" else []
        is_counted = is_numbered(self.declaration)
        return [f"{f'{number})' if is_counted else '-'} {word}" for number, word in enumerate(words, 1)]

    @property
    def offer(self) -> str | None:
        """The answer that will nearly always do. The rules never read the clock: to them, today is an input."""
        is_today = self.kind == "date" and TODAY in normalise(self.input).split("_")
        return date.today().isoformat() if is_today else None

    @property
    def hint(self) -> str:
        """All that may be answered, as a phrase."""
        variable, (*words, unknown) = self.declaration, self.labels
        if self.kind == "list":
            words = [f"all that apply, {'by number or name, ' * is_numbered(variable)}with commas between them", NONE]
        elif self.kind == "date":
            words = [f"Enter for {self.offer}", "another date"] if self.offer else ["a date like 2024-01-31"]
        elif self.kind == "number":
            span = (
                f"from {' to '.join(map(print_number, variable.range))}"
                if variable.range
                else "in" * bool(variable.unit)
            )
            words.insert(0, " ".join(filter(None, ["a", "whole" * variable.is_whole, "number", span, variable.unit])))
        words = shorten(words, _MOST_HINTED)
        if self.kind == "fact" and not self.is_crisp:
            words.append("a degree such as 0.7")
        if variable.allows_others:
            words.append("another value")
        if any("," in each for each in words):
            return f"{'; '.join(words)}; or {unknown}"
        return listed([*words, unknown], "or", most=len(words) + 1)

    def parse(self, text: object) -> Value:
        """What an answer means. A fault is told in the words of the question."""
        try:
            return parse_typed(self.declaration, text, today=date.today())
        except CaseError as error:
            raise CaseError(self._word_fault(text) or str(error)) from None

    def to_dict(self) -> dict[str, Any]:
        """What `hes consult --json` prints to ask it."""
        limits = self.declaration.range if self.kind == "number" else None
        return {
            "ask": self.input,
            "question": self.text,
            "kind": self.kind,
            "choices": self.choices,
            "range": limits and [end if abs(end) < float("inf") else None for end in limits],
            "unit": self.declaration.unit,
            "label": self.label,
            "labels": self.labels,
            "whole": self.kind == "number" and self.declaration.is_whole,
            "offer": self.offer,
        }

    def _word_fault(self, text: object) -> str | None:
        variable, label = self.declaration, capitalise(self.label)
        if self.kind == "list":
            bad = [part for part in BETWEEN_ITEMS.split(str(text)) if part.strip() and _find_fault(variable, part)]
            return f"{label}: {quote(bad[0].strip())} is not on the list. Give {self.hint}." if bad else None
        if self.kind == "fact" and self.is_crisp:
            return f"{label}: {quote(str(text))} is neither yes nor no. Expected {self.hint}."
        words = dict(zip(variable.members, word_choices(variable), strict=True))
        terms = tuple(replace(term, name=words[term.name]) for term in variable.terms)
        values = tuple(words[value] for value in variable.values)
        shown = replace(variable, name=label, values=values, terms=terms, codes=(), blank=None, value_labels=())
        return _find_fault(shown, text)

    def _list_words(self, members: list[str]) -> list[str]:
        if self.kind == "fact":
            members = ["yes", "no", *([] if self.is_crisp else ["probably", "maybe", "unlikely"])]
        more = [NONE] if self.kind == "list" else [TODAY] if self.offer else []
        return [*members, *more, as_typed(self.declaration, None)]

    def __repr__(self) -> str:
        return f"<Question {self.input}: {self}>"

    def __str__(self) -> str:
        return "\n  ".join([f"{self.text} ({self.hint})", *self.options])


def _find_fault(variable: Input, text: object) -> str | None:
    try:
        parse_typed(variable, text)
    except CaseError as error:
        return str(error)
    return None


def explain_question(state: "ConsultationState", question: Question) -> Iterator[TextLine]:
    """The rules that wait for its answer, with what they know and what they still lack."""
    base, wanted = state.base, state.base.declaration_of(question.gate_of or question.input)
    names, label = list(wanted.spread(None)), word_name(wanted)
    if question.gate_of and wanted.only_if:
        condition = word_condition(base, wanted.only_if.condition)
        yield TextLine(f"This shows whether to ask for {label}, which applies only if {condition}.")
    if question.motive == "first":
        yield TextLine(f"The base asks for {label} at the start of every consultation.")
    if question.motive == "request":
        yield TextLine(f"You asked to change {label}.")
    waiting: list[str] = []
    for output in state.explainer.outputs:
        uncertainty, verdict = Uncertainty(state.trace, output.name), state.trace.verdict(output.name)
        subject = word_name(base.outputs[output.name])
        if uncertainty.inputs.keys() & names:
            yield TextLine(f"The answer helps to settle “{subject}”.")
            yield from _waiting_rules(state.trace, output.plan, uncertainty, names)
            waiting += filter(state.trace.is_unasked, uncertainty.inputs)
            continue
        turning = find_turning_inputs(state.trace.on(output.own_models), output.grids, output.name, unasked=True)
        if turning.keys() & names:
            stance = _STANCES.get(verdict, "may yet answer otherwise")
            yield TextLine(f"The rules have proved an answer for “{subject}”, but the network {stance}.")
            yield TextLine(f"Its answer depends on {label}.")
    costlier = {each: each.effort or 1.0 for each in map(base.declaration_of, waiting)}
    words = [word_name(each) for each in base.every(Input) if costlier.get(each, 0) >= _COSTLIER * (wanted.effort or 1)]
    if words and question.motive == "evidence":
        yield TextLine(f"It comes before what takes more effort: {listed(words, most=_MOST_RULES + 1)}.")


def _waiting_rules(trace: CaseTrace, plan: ChainPlan, uncertainty: Uncertainty, names: list[str]) -> Iterator[TextLine]:
    """The open rules above an input, or the facts of a list, that could count for most, from the input up."""
    graph = trace.models.rules.graph
    given = [graph.nodes[Given(name)] for name in names if Given(name) in graph.nodes]
    waiting = graph.descendants(given) & uncertainty.nodes.keys()
    chain = Chain(plan, trace, collect_findings(trace))
    links = zip(chain.nodes, plan.links, strict=True)
    rules = {node.name: node for node, link in links if node.kind == "rule" and link.source in waiting}
    sizes = {name: (trace.base.rules[name].priority, node.high * node.weight) for name, node in rules.items()}
    likeliest = set(sorted(rules, key=sizes.__getitem__, reverse=True)[:_MOST_RULES])
    for node in (node for rule, node in rules.items() if rule in likeliest):
        yield from _rule_lines(trace.base, trace.base.rules[node.name], node, chain)
    if len(rules) > _MOST_RULES:
        yield TextLine(f"It bears on {counted(len(rules) - _MOST_RULES, 'more rule')}.", "aside", "  ")


def _rule_lines(base: RuleBase, rule: Rule, node: ChainNode, chain: Chain) -> Iterator[TextLine]:
    conclusions = listed(word_conclusion(base, rule, each) for each in rule.conclusions)
    noun = "Decisive rule" if rule.standing == "decisive" else "Rule"
    yield TextLine(f"{noun} {word_name(rule)}: if {word_condition(base, rule.condition)}, {conclusions}.", lead="  - ")
    if rule.because:
        yield TextLine(f"“{rule.because}”", "aside", "    ")
    known, pending, waiting = [], [], list(node.parts)
    while waiting:
        part = chain.nodes[waiting.pop()]
        if part.kind not in ("test", "concept"):
            waiting += reversed(part.parts)
        elif part.low < part.high:
            pending.append(part.label)
        else:
            known.append(part.statement or f"{part.label}: {degree_reply(part.low, part.high)}")
    if known:  # Otherwise all that the rule tests is open, and has just been said.
        yield TextLine("; ".join(shorten(known, _MOST_HINTED)), "aside", "    Known: ")
        yield TextLine("; ".join(shorten(pending, _MOST_HINTED)), "aside", "    Open:  ")
