"""The AND/OR graph: from inputs, through conditions and concepts, to the votes and the answer of each output."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple

from hes.language.conditions import (
    Compare,
    Condition,
    Fact,
    Formula,
    HasTerm,
    Holds,
    IsUnknown,
    OneOf,
    Proved,
    Quantity,
    parts,
)
from hes.language.linear import linear_in_inputs
from hes.language.tree import Conclusion, Output, Rule, RuleBase

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class Given:
    """An input as the case gives it."""

    name: str


@dataclass(frozen=True)
class Computed:
    """A value that is worked out: a derived number, an input after `ONLY IF` and `CLAMPED`, or an output's answer."""

    name: str


@dataclass(frozen=True)
class Aggregation:
    """The votes for and against the classes of an output, or the strengths of a numeric output's rules."""

    name: str


Part = Condition | Formula | Given | Computed | Aggregation


class RuleLink(NamedTuple):
    """One conclusion of a rule, or a default."""

    rule: Rule | None
    position: int  # Among the rule's conclusions, or among the defaults.
    conclusion: Conclusion


class AndOrGraph:
    """Each distinct part of a base is one numbered node, however many rules use it. Edges lead to the outputs."""

    def __init__(self, base: RuleBase, watched: Iterable[Condition] = ()) -> None:
        self.base = base
        self.votes: dict[str, list[RuleLink]] = defaultdict(list)  # For each concept and output.
        self.decisive: dict[str, list[RuleLink]] = defaultdict(list)
        for rule in base.rules.values():
            links = self.decisive if rule.standing == "decisive" else self.votes
            for position, conclusion in enumerate(rule.conclusions):
                links[conclusion.name].append(RuleLink(rule, position, conclusion))

        self.parts: list[Part] = []
        self.nodes: dict[Part, int] = {}
        self.operands: list[list[int]] = []  # In the order written, which the edges do not keep.
        conditional = [name for name, each in base.inputs.items() if each.only_if]
        for name in (*base.outputs, *base.derived, *conditional):
            self._node(Computed(name))
        for part in (*map(Holds, base.concepts), *watched):
            self._node(part)
        for waiting in self.parts:  # The list grows as new parts are met, so no chain is too long.
            self.operands.append([self._node(operand) for operand in self._made_of(waiting)])

    @cached_property
    def edges(self) -> "nx.DiGraph":
        """Built for the first query, since loading networkx takes longer than answering a case."""
        import networkx as nx

        edges = nx.DiGraph()
        edges.add_nodes_from(range(len(self.parts)))
        edges.add_edges_from((operand, node) for node, each in enumerate(self.operands) for operand in each)
        return edges

    @cached_property
    def used(self) -> frozenset[int]:
        """The nodes that another node needs."""
        return frozenset().union(*self.operands)

    def layers(self) -> list[list[int]]:
        """The nodes, grouped so that each needs only those of earlier groups."""
        sorter, layers = TopologicalSorter(dict(enumerate(self.operands))), []
        sorter.prepare()
        while ready := sorter.get_ready():
            layers.append(sorted(ready))
            sorter.done(*ready)
        return layers

    def links(self, output: str) -> list[RuleLink]:
        """The conclusions about an output that are not decisive: those of rules, and then its defaults."""
        defaults = (RuleLink(None, position, default.conclusion) for position, default in enumerate(self.base.defaults))
        return self.votes[output] + [link for link in defaults if link.conclusion.name == output]

    def value_of(self, name: str) -> Given | Computed:
        """The part that holds the value which tests of this name see."""
        as_given = name in self.base.inputs and not (self.base.inputs[name].only_if or self.base.inputs[name].clamped)
        return Given(name) if as_given else Computed(name)

    def _node(self, part: Part) -> int:
        node = self.nodes.setdefault(part, len(self.parts))
        if node == len(self.parts):
            self.parts.append(part)
        return node

    def _made_of(self, part: Part) -> Iterable[Part]:
        match part:
            case HasTerm(hedges=(_, *inner)):
                return [replace(part, hedges=tuple(inner))]
            case HasTerm(name=name) if name in self.base.outputs:
                return [Aggregation(name)]
            case OneOf(values=values) | Proved(values=values) if len(values) > 1:
                return [replace(part, values=(value,)) for value in values]
            case HasTerm() | OneOf() | Proved() | Compare() | Fact() | Quantity():
                return [self.value_of(part.name)]
            case IsUnknown(name=name):
                return [Given(name), self.value_of(name)]
            case Holds(name=name) | Aggregation(name=name):
                return _conditions(self.votes[name])
            case Computed(name=name):
                return self._sources(name)
            case Given():
                return []
        return parts(part)

    def _sources(self, name: str) -> list[Part]:
        if name in self.base.derived:
            return [self.base.derived[name].formula]
        if name in self.base.inputs:
            only_if = self.base.inputs[name].only_if
            return [Given(name), only_if.condition] if only_if else [Given(name)]
        inputs, formulas = formula_sources(self.base, self.base.outputs[name])
        return [Aggregation(name), *_conditions(self.decisive[name]), *map(self.value_of, inputs), *formulas]


def formula_sources(base: RuleBase, output: Output) -> tuple[list[str], list[Formula]]:
    """The inputs that an output's linear terms read, and its other formulas, which become nodes."""
    forms = {term.formula: linear_in_inputs(base, term.formula) for term in output.terms if term.formula}
    inputs = dict.fromkeys(name for form in forms.values() if form for name in form.factors)
    return list(inputs), [formula for formula, form in forms.items() if not form]


def _conditions(links: list[RuleLink]) -> list[Condition]:
    return [link.rule.condition for link in links if link.rule]
