"""A program arranged by the nodes of its AND/OR graph, so that it can be walked from the outputs down."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from hes.engine.graph import Given, Link, Part, Reading, Tally
from hes.engine.program import Program
from hes.engine.step import Sheet
from hes.language.conditions import Holds
from hes.language.tree import Conclusion, Rule

Shares = list[tuple[int, float]]  # Some operands of a node, each with its share of what the node passes down.


class Voter(NamedTuple):
    """A rule or default that speaks on a class, or on a term of a numeric output."""

    rule: Rule | None
    conclusion: Conclusion
    choice: int  # The position of the class or term.
    node: int | None  # The rule's condition in the graph.


class Circuit:
    """A program, with what it takes to walk its graph from the outputs down. Rules and network each have one."""

    def __init__(self, program: Program) -> None:
        self.program, self.graph, self.base = program, program.graph, program.base
        self.rows = np.array([program.row(part) for part in self.graph.parts], dtype=np.intp)
        self.downward = [node for layer in reversed(self.graph.layers()) for node in layer]
        self.voters = {name: self._voters(Tally(name), self.graph.votes[name], 0) for name in self.base.outputs}
        self.deciders = {name: self._voters(Reading(name), self.graph.decisive[name], 1) for name in self.base.outputs}
        for default in self.base.defaults:
            self.voters[default.conclusion.name].append(self._voter(None, default.conclusion, None))

    def spread(self, seeds: Mapping[int, float], shares: Callable[[int], Shares]) -> dict[int, float]:
        """Pass amounts down the graph, visiting each node once. The result holds every node that is reached."""
        amounts = dict(seeds)
        for node in self.downward if seeds else ():
            if node in amounts:
                for operand, share in shares(node):
                    amounts[operand] = amounts.get(operand, 0.0) + amounts[node] * share
        return amounts

    def below(self, names: Iterable[str]) -> set[int]:
        """The nodes that these outputs, or these inputs with an `ONLY IF`, rest on."""
        nodes, found = self.graph.nodes, set()
        waiting = [nodes[Reading(name)] for name in names]
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting += self.graph.operands[node]
                if isinstance(part := self.graph.parts[node], Tally):
                    waiting.append(nodes[Reading(part.name)])
        return found

    def names_of(self, nodes: Iterable[int]) -> set[str]:
        """The inputs, derived numbers, concepts and outputs among them."""
        parts = (self.graph.parts[node] for node in nodes)
        return {part.name for part in parts if isinstance(part, Given | Reading | Holds)}

    def evenly(self, node: int) -> Shares:
        operands = self.graph.operands[node]
        return [(operand, 1 / len(operands)) for operand in operands]

    def inputs_among(self, amounts: Mapping[int, float]) -> dict[str, float]:
        parts = self.graph.parts
        return {part.name: amount for node, amount in amounts.items() if isinstance(part := parts[node], Given)}

    def _voters(self, part: Part, links: list[Link], skipped: int) -> list[Voter]:
        """Their conditions are the part's operands, after so many others."""
        nodes = self.graph.operands[self.graph.nodes[part]][skipped : skipped + len(links)]
        return [self._voter(link.rule, link.conclusion, node) for link, node in zip(links, nodes, strict=True)]

    def _voter(self, rule: Rule | None, conclusion: Conclusion, node: int | None) -> Voter:
        return Voter(rule, conclusion, self.base.outputs[conclusion.name].members.index(conclusion.value), node)


class Working:
    """The bounds of every node of one circuit, in one case."""

    def __init__(self, circuit: Circuit, sheet: Sheet) -> None:
        self.circuit, self.sheet = circuit, sheet
        self.low: list[float] = sheet.table[circuit.rows, 0, 0].tolist()
        self.high: list[float] = sheet.table[circuit.rows, -1, 0].tolist()

    def bounds(self, part: Part) -> tuple[float, float]:
        node = self.circuit.graph.nodes[part]
        return self.low[node], self.high[node]

    def degree(self, voter: Voter) -> float:
        return 1.0 if voter.node is None else self.low[voter.node]
