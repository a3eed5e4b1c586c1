"""From the AND/OR graph to steps: nodes of one kind in one layer share a step, and lie in neighbouring rows."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np

from hes.engine import leaf_steps, logic_steps, output_steps, value_steps
from hes.engine.graph import AndOrGraph, Given, Part, Reading, Tally
from hes.engine.step import Group, Parameters, Step
from hes.language import conditions as tree

Kind = tuple[type[Step], Hashable]
TermName = tuple[str, str]  # A variable, and one of its terms.


@dataclass(frozen=True)
class Compiled:
    inputs: list[str]  # Those that are read, in the order of the first rows.
    steps: list[Step]
    rows: dict[int, int]  # Each node's row.
    parameters: Parameters


def compile_graph(graph: AndOrGraph, tuned_terms: Collection[TermName]) -> Compiled:
    given = {name: graph.nodes[Given(name)] for name in graph.base.inputs if Given(name) in graph.nodes}
    groups = [group for layer in graph.layers() for group in _grouped(graph, layer, tuned_terms)]
    # Numbers come first, so that no NaN lies among the degrees that a matrix product sweeps over.
    by_row = sorted(groups, key=lambda group: not group[0][0].holds_numbers)
    order = [*given.values(), *(node for _, nodes in by_row for node in nodes)]
    rows = {node: row for row, node in enumerate(order)}

    parameters, steps = Parameters(), []
    for (step, variant), nodes in groups:
        operands = np.array([[rows[each] for each in graph.operands[node]] for node in nodes], dtype=np.intp)
        span = slice(rows[nodes[0]], rows[nodes[-1]] + 1)
        parts = [graph.parts[node] for node in nodes]
        steps.append(step(Group(graph, variant, parts, span, np.ascontiguousarray(operands.T), parameters)))
    return Compiled(list(given), steps, rows, parameters)


def _grouped(graph: AndOrGraph, layer: list[int], tuned_terms: Collection[TermName]) -> list[tuple[Kind, list[int]]]:
    """Nodes share a step if they are of one kind and have as many operands. An output has steps of its own."""
    groups: dict[tuple[Kind, int, int | None], list[int]] = defaultdict(list)
    for node in layer:
        part = graph.parts[node]
        if not isinstance(part, Given):
            alone = isinstance(part, Tally | Reading) and part.name in graph.base.outputs
            kind = _kind(graph, node, part, tuned_terms)
            groups[kind, len(graph.operands[node]), node if alone else None].append(node)
    return [(kind, nodes) for (kind, _, _), nodes in groups.items()]


def _kind(graph: AndOrGraph, node: int, part: Part, tuned_terms: Collection[TermName]) -> Kind:
    """The class of step that works out this part, and its variant."""
    base = graph.base
    if isinstance(part, tree.HasTerm | Tally | Reading) and (kind := _numeric_kind(graph, node, part)):
        return kind
    match part:
        case tree.And() | tree.Or() | tree.AtLeast():
            return logic_steps.Junctions, (tree.needed(part), bool(part.importances))
        case tree.Holds() if graph.operands[node]:
            return logic_steps.Junctions, (1, True)
        case tree.Holds():
            return logic_steps.EmptyConcepts, None
        case tree.Not():
            return logic_steps.Negations, None
        case tree.HasTerm(hedges=(outermost, *_)):
            return logic_steps.Hedges, outermost
        case tree.HasTerm(name=name, term=term):
            declared = base.variables[name].term(term)
            return leaf_steps.Memberships, (declared.shape, len(declared.points), (name, term) in tuned_terms)
        case tree.OneOf() | tree.Proved() if len(part.values) > 1:
            return logic_steps.Junctions, (1, False)
        case tree.OneOf() | tree.Proved() | tree.Compare():
            return leaf_steps.Comparisons, None
        case tree.Fact():
            return leaf_steps.Facts, None
        case tree.IsUnknown():
            return leaf_steps.Absences, None
        case tree.Constant():
            return value_steps.Constants, None
        case tree.Quantity(name=name) if name in base.inputs:
            return value_steps.Widenings, None
        case tree.Quantity() | tree.DegreeOf():
            return value_steps.Copies, None
        case tree.Operation(operator=operator):
            return value_steps.Calculations, operator
        case Tally():
            return output_steps.SummedVotes if base.logic == "additive" else output_steps.StrongestVotes, None
    if part.name in base.outputs:
        return output_steps.Verdicts, node in graph.used
    if part.name in base.derived:
        return value_steps.Derivations, None
    return value_steps.Assumptions if base.inputs[part.name].only_if else value_steps.Clamps, None


def _numeric_kind(graph: AndOrGraph, node: int, part: tree.HasTerm | Tally | Reading) -> Kind | None:
    """The same, if the part belongs to a numeric output. Only a base with one waits for their steps to load."""
    output = graph.base.outputs.get(part.name)
    if output is None or output.kind != "number":
        return None
    from hes.engine import estimate_steps

    if isinstance(part, tree.HasTerm):
        return None if part.hedges else (estimate_steps.Activations, None)
    if isinstance(part, Tally):
        return estimate_steps.Strengths, None
    return estimate_steps.Estimations, node in graph.used
