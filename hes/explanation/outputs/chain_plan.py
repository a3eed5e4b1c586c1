"""The shape of the chain from findings, through concepts and rules, to an output's votes."""

from dataclasses import replace
from typing import Any, NamedTuple

from hes.explanation.outputs.statements import label_of
from hes.explanation.structure import Node, NodeKind
from hes.explanation.wording import degree_strength
from hes.explanation.working.circuit import Circuit, Voter
from hes.language.conditions import And, AtLeast, HasTerm, Holds, Junction, Leaf, Not
from hes.language.tree import Rule


class Link(NamedTuple):
    blank: Node  # As it stands where it does not hold at all.
    source: int  # The graph's node that has its degree.
    test: Leaf | None = None


class ChainPlan:
    """It is the same for every case. `votes` and `rulings` give each voter's position among the links."""

    def __init__(self, circuit: Circuit, output: str) -> None:
        self._graph = circuit.graph
        self.links: list[Link] = []
        self._placed: dict[int, int] = {}
        self.votes = [self._root(voter) for voter in circuit.voters[output]]
        self.rulings = [self._root(voter) for voter in circuit.deciders[output]]

    def _root(self, voter: Voter) -> int | None:
        if voter.rule is None or voter.node is None:
            return None
        waiting = [voter.node]
        while waiting:  # No recursion: a chain of concepts may be longer than Python's stack.
            node = waiting[-1]
            if unplaced := [each for each in self._operands(node) if each not in self._placed]:
                waiting += reversed(unplaced)
            elif waiting.pop() not in self._placed:
                self._placed[node] = self._add(self._link(node))
        return self._rule(voter.rule, voter.conclusion.weight, voter.node)

    def _test(self, node: int) -> Leaf | None:
        """A test and its NOT make one link."""
        part = self._graph.parts[node]
        part = part.operand if isinstance(part, Not) else part
        return part if isinstance(part, Leaf) and not isinstance(part, Holds) else None

    def _operands(self, node: int) -> list[int]:
        return [] if self._test(node) else self._graph.operands[node]

    def _add(self, link: Link) -> int:
        self.links.append(link)
        return len(self.links) - 1

    def _rule(self, rule: Rule, weight: float, node: int) -> int:
        parts = (self._placed[node],)
        return self._add(Link(_blank("rule", rule.name, parts, name=rule.name, note=rule.because, weight=weight), node))

    def _link(self, node: int) -> Link:
        part, operands, base = self._graph.parts[node], self._operands(node), self._graph.base
        if test := self._test(node):
            negated = isinstance(part, Not)
            blank = _blank("test", label_of(test, negated=negated), name=test.name, negated=negated)
            if isinstance(test, HasTerm):
                blank = replace(blank, term=base.variables[test.name].term(test.term), hedges=test.hedges)
            return Link(blank, node, test)
        if isinstance(part, Holds):
            links = zip(self._graph.votes[part.name], operands, strict=True)
            rules = tuple(self._rule(link.rule, link.conclusion.weight, each) for link, each in links if link.rule)
            description = base.concepts[part.name].description
            return Link(_blank("concept", part.name, rules, name=part.name, note=description), node)
        parts = tuple(self._placed[each] for each in operands)
        if isinstance(part, AtLeast):
            return Link(_blank("at least", f"at least {part.count} of", parts), node)
        if isinstance(part, And):
            return Link(_blank("all", "all of", parts), node)
        return Link(_blank("any", "any of", parts) if isinstance(part, Junction) else _blank("not", "not", parts), node)


def _blank(kind: NodeKind, label: str, parts: tuple[int, ...] = (), **details: Any) -> Node:
    return Node(kind, label, 0.0, 0.0, degree_strength(0.0, 0.0), parts, **details)
