"""Why a question is being asked: the rules that wait for it, with what they know and what they still lack."""

from collections.abc import Iterator

from hes.consultation.session import Consultation, Question
from hes.counting import counted, listed
from hes.engine.graph import Given
from hes.explanation.chain import Chain, ChainPlan
from hes.explanation.findings import collect_findings
from hes.explanation.next_question import Uncertainty
from hes.explanation.structure import ChainNode
from hes.explanation.text import TextLine
from hes.explanation.trace import CaseTrace
from hes.language.printer import print_conclusion, print_condition
from hes.language.tree import Rule

_MOST_RULES = 4


def purpose_lines(state: Consultation, question: Question) -> Iterator[TextLine]:
    name = question.gate_of or question.name
    if question.gate_of and (only_if := state.base.inputs[name].only_if):
        condition = print_condition(only_if.condition)
        yield TextLine(f"{question.name} shows whether to ask for {name}, which applies only if {condition}.")
    if question.motive == "first":
        yield TextLine(f"The base asks for {name} at the start of every consultation.")
    if question.motive == "wish":
        yield TextLine(f"You asked to change {name}.")
    for output in state.explainer.outputs:
        uncertainty = Uncertainty(state.trace, output.name)
        if name not in uncertainty.inputs:
            continue
        if state.trace.verdict(output.name) == "unsettled":
            yield TextLine(f"{name} helps to settle {output.name}.")
        else:
            yield TextLine(
                f"The rules have proved an answer for {output.name}, but the network may yet answer otherwise."
            )
            yield TextLine(f"Its answer depends on {name}.")
        yield from _waiting_rules(state.trace, output.plan, uncertainty, name)


def _waiting_rules(trace: CaseTrace, plan: ChainPlan, uncertainty: Uncertainty, name: str) -> Iterator[TextLine]:
    """The open rules above an input that could count for most, from the input up."""
    graph = trace.models.rules.graph
    if Given(name) not in graph.nodes:
        return
    waiting = graph.descendants([graph.nodes[Given(name)]]) & uncertainty.nodes.keys()
    chain = Chain(plan, trace, collect_findings(trace))
    links = zip(chain.nodes, plan.links, strict=True)
    rules = {node.name: node for node, link in links if node.kind == "rule" and link.source in waiting}
    likeliest = set(sorted(rules, key=lambda rule: -rules[rule].high * rules[rule].weight)[:_MOST_RULES])
    for node in (node for rule, node in rules.items() if rule in likeliest):
        yield from _rule_lines(trace.base.rules[node.name], node, chain)
    if len(rules) > _MOST_RULES:
        yield TextLine(f"It bears on {counted(len(rules) - _MOST_RULES, 'more rule')}.", "aside", "  ")


def _rule_lines(rule: Rule, node: ChainNode, chain: Chain) -> Iterator[TextLine]:
    conclusions = ", ".join(map(print_conclusion, rule.conclusions))
    noun = "Decisive rule" if rule.standing == "decisive" else "Rule"
    yield TextLine(f"{noun} {rule.name}: IF {print_condition(rule.condition)} THEN {conclusions}", lead="  - ")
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
            known.append(part.statement or f"{part.name} holds {part.strength}")
    if known:
        yield TextLine(listed(known), "aside", "    Known: ")
    if pending:
        yield TextLine(listed(pending), "aside", "    Open:  ")
