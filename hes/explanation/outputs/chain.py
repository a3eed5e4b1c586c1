"""The chain from findings, through concepts and rules, to an output's votes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from hes.engine.answers import TOLERANCE
from hes.explanation.outputs.findings import label_of, statement_of
from hes.explanation.structure import Finding, Node
from hes.explanation.wording import degree_strength, tidy
from hes.explanation.working.circuit import Circuit, Voter
from hes.explanation.working.situation import Situation
from hes.language.conditions import And, AtLeast, HasTerm, Holds, Junction, Leaf, Not
from hes.language.tree import Rule

_MOST_GROUNDS = 6  # For one concept, so that a long chain does not repeat all its findings at every link.


class _Link(NamedTuple):
    blank: Node
    source: int  # The graph's node that has its degree.
    test: tuple[Leaf, int] | None = None  # With its own node, which under a NOT is another.


class ChainPlan:
    """The shape of one output's chain, which is the same for every case."""

    def __init__(self, circuit: Circuit, output: str) -> None:
        self._graph = circuit.graph
        self.links: list[_Link] = []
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

    def _test(self, node: int) -> tuple[Leaf, int] | None:
        if isinstance(self._graph.parts[node], Not):
            node = self._graph.operands[node][0]
        part = self._graph.parts[node]
        return (part, node) if isinstance(part, Leaf) and not isinstance(part, Holds) else None

    def _operands(self, node: int) -> list[int]:
        return [] if self._test(node) else self._graph.operands[node]

    def _add(self, link: _Link) -> int:
        self.links.append(link)
        return len(self.links) - 1

    def _rule(self, rule: Rule, weight: float, node: int) -> int:
        blank = Node("rule", rule.name, 0, 0, "", (self._placed[node],), rule.name, rule.because, weight)
        return self._add(_Link(blank, node))

    def _link(self, node: int) -> _Link:
        part, operands, base = self._graph.parts[node], self._operands(node), self._graph.base
        if tested := self._test(node):
            test, negated = tested[0], isinstance(part, Not)
            blank = Node("test", label_of(test, negated=negated), 0, 0, "", name=test.name, negated=negated)
            if isinstance(test, HasTerm):
                blank = replace(blank, term=base.variables[test.name].term(test.term), hedges=test.hedges)
            return _Link(blank, node, tested)
        if isinstance(part, Holds):
            links = zip(self._graph.votes[part.name], operands, strict=True)
            rules = tuple(self._rule(link.rule, link.conclusion.weight, each) for link, each in links if link.rule)
            return _Link(
                Node("concept", part.name, 0, 0, "", rules, part.name, base.concepts[part.name].description), node
            )
        parts = tuple(self._placed[each] for each in operands)
        if not isinstance(part, Junction):
            return _Link(Node("not", "not", 0, 0, "", parts), node)
        if isinstance(part, AtLeast):
            return _Link(Node("at least", f"at least {part.count} of", 0, 0, "", parts), node)
        return _Link(
            Node("all", "all of", 0, 0, "", parts) if isinstance(part, And) else Node("any", "any of", 0, 0, "", parts),
            node,
        )


class Chain:
    """A plan, filled in for one case."""

    def __init__(self, plan: ChainPlan, situation: Situation, found: Mapping[str, Finding]) -> None:
        self.plan = plan
        lows, highs, nodes = situation.rules.low, situation.rules.high, []
        for blank, source, test in plan.links:
            low, high = tidy(lows[source]), tidy(highs[source])
            said = statement_of(test[0], lows[test[1]], highs[test[1]], situation, found) if test else ""
            nodes.append(replace(blank, low=low, high=high, strength=degree_strength(low, high), statement=said))
        self.nodes = tuple(nodes)

    def grounds(self, position: int) -> tuple[str, ...]:
        """The findings that make a node hold, as far as it does."""
        return self._findings[position][0]

    def obstacles(self, position: int) -> tuple[str, ...]:
        """The findings, and the gaps in them, that keep a node from holding fully."""
        return self._findings[position][1]

    @cached_property
    def _findings(self) -> list[tuple[tuple[str, ...], ...]]:
        """For each node, the tests behind four states: it holds, it may fail, it may hold, it fails.

        A NOT turns each state into its mirror image in that list.
        """
        table: list[tuple[tuple[str, ...], ...]] = []
        for node in self.nodes:
            states = (node.low, 1 - node.low, node.high, 1 - node.high)
            if node.kind == "not":
                table.append(table[node.parts[0]][::-1])
                continue
            parts = node.parts
            if node.kind == "concept":
                parts = tuple(sorted(parts, key=lambda at: -self.nodes[at].low * self.nodes[at].weight))
            most = _MOST_GROUNDS if node.kind == "concept" else None
            lists = (
                [said for at in parts for said in table[at][state]] if parts else [node.statement] for state in range(4)
            )
            table.append(
                tuple(
                    tuple(dict.fromkeys(filter(None, each)))[:most] if state > TOLERANCE else ()
                    for state, each in zip(states, lists, strict=True)
                )
            )
        return table
