"""Why a question is being asked: the rules that wait for it, with what they know and what they still lack."""

from collections.abc import Iterator

import networkx as nx

from hes.consultation.session import Consultation, Question
from hes.counting import counted, listed
from hes.engine.graph import Given
from hes.explanation.chain import Chain, ChainPlan
from hes.explanation.doubts import Doubts
from hes.explanation.findings import findings_in
from hes.explanation.structure import Node
from hes.explanation.text import Line
from hes.explanation.trace import Situation
from hes.language.printer import print_conclusion, print_condition
from hes.language.tree import Rule

_MOST_RULES = 4


def purpose_lines(state: Consultation, question: Question) -> Iterator[Line]:
    name = question.gate_of or question.name
    if question.gate_of and (only_if := state.base.inputs[name].only_if):
        condition = print_condition(only_if.condition)
        yield Line(f"{question.name} shows whether to ask for {name}, which applies only if {condition}.")
    if question.motive == "first":
        yield Line(f"The base asks for {name} at the start of every consultation.")
    if question.motive == "wish":
        yield Line(f"You asked to change {name}.")
    for output in state.explainer.outputs:
        doubts = Doubts(state.situation, output.name)
        if name not in doubts.inputs:
            continue
        if state.situation.verdict(output.name) == "unsettled":
            yield Line(f"{name} helps to settle {output.name}.")
        else:
            yield Line(f"The rules have proved an answer for {output.name}, but the network may yet answer otherwise.")
            yield Line(f"Its answer depends on {name}.")
        yield from _waiting_rules(state.situation, output.plan, doubts, name)


def _waiting_rules(situation: Situation, plan: ChainPlan, doubts: Doubts, name: str) -> Iterator[Line]:
    """The open rules above an input that could count for most, from the input up."""
    graph = situation.machine.rules.graph
    if Given(name) not in graph.nodes:
        return
    waiting = nx.descendants(graph.edges, graph.nodes[Given(name)]) & doubts.nodes.keys()
    chain = Chain(plan, situation, findings_in(situation))
    links = zip(chain.nodes, plan.links, strict=True)
    rules = {node.name: node for node, link in links if node.kind == "rule" and link.source in waiting}
    likeliest = set(sorted(rules, key=lambda rule: -rules[rule].high * rules[rule].weight)[:_MOST_RULES])
    for node in (node for rule, node in rules.items() if rule in likeliest):
        yield from _rule_lines(situation.base.rules[node.name], node, chain)
    if len(rules) > _MOST_RULES:
        yield Line(f"It bears on {counted(len(rules) - _MOST_RULES, 'more rule')}.", "aside", "  ")


def _rule_lines(rule: Rule, node: Node, chain: Chain) -> Iterator[Line]:
    conclusions = ", ".join(map(print_conclusion, rule.conclusions))
    noun = "Decisive rule" if rule.standing == "decisive" else "Rule"
    yield Line(f"{noun} {rule.name}: IF {print_condition(rule.condition)} THEN {conclusions}", lead="  - ")
    if rule.because:
        yield Line(f"“{rule.because}”", "aside", "    ")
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
        yield Line(listed(known), "aside", "    Known: ")
    if pending:
        yield Line(listed(pending), "aside", "    Open:  ")
