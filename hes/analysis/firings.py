"""Reading the engine's working on a numeric output."""

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.graph import Reading
from hes.engine.inference import Firing, links_by_term
from hes.engine.operators import folded
from hes.engine.program import Program
from hes.engine.step import Sheet


def term_strengths(firing: Firing) -> dict[str, Floats]:
    """How strongly the rules conclude each term, shaped (bound, case)."""
    inference, strengths, _ = firing
    members = links_by_term(inference.output, inference.links)
    return {
        term: folded(inference.aggregation, strengths[each]) if each else np.zeros(strengths.shape[1:])
        for term, each in members.items()
    }


def formula_numbers(program: Program, sheet: Sheet, output: str) -> Floats:
    """The rows that the formulas of an output's terms read."""
    graph = program.graph
    _, *sources = graph.operands[graph.nodes[Reading(output)]]
    return sheet.table[[program.row(graph.parts[node]) for node in sources]]


def estimates_without(firing: Firing, numbers: Floats, link: int, cases: Ints) -> Floats:
    """What some cases would be estimated at if one rule did not fire."""
    inference, output = firing.inference, firing.inference.output
    pool, members = next((at, each) for at, each in enumerate(inference.members) if link in each)
    others, pooled = [each for each in members if each != link], firing.pooled[..., cases]
    with np.errstate(all="ignore"):
        pooled[pool] = folded(inference.aggregation, firing.strengths[others][..., cases]) if others else 0.0
        value = inference.estimate(pooled[:, 0], inference.values(pooled, numbers[..., cases])[:, 0])
    if output.otherwise is not None:
        value[~pooled[:, 0].any(axis=0)] = output.otherwise
    return value.clip(*output.possible) if output.clamped else value
