"""Walks over the AND/OR graph."""

from hes.engine.graph import AndOrGraph, Computed, Given
from hes.language.conditions import Holds
from hes.language.parser import parse_rules

BASE = parse_rules("""
INPUT a: yes/no
INPUT b: yes/no
INPUT c: yes/no
CONCEPT both
OUTPUT first: p, q
OUTPUT second: p, q
OUTPUT apart: p, q
RULE r1: IF a AND b THEN both
RULE r2: IF both THEN first IS p
RULE r3: IF first IS p AND b THEN second IS q
RULE r4: IF c THEN apart IS q
""")


def names(graph, nodes):
    parts = (graph.parts[node] for node in nodes)
    return {part.name for part in parts if isinstance(part, Given | Holds | Computed)}


def test_an_output_rests_on_the_outputs_that_it_tests():
    graph = AndOrGraph(BASE)
    assert names(graph, graph.nodes_behind(["second"])) == {"a", "b", "both", "first", "second"}
    assert names(graph, graph.nodes_behind(["apart"])) == {"c", "apart"}


def test_an_input_reaches_what_is_worked_out_from_it():
    graph = AndOrGraph(BASE)
    assert names(graph, graph.descendants([graph.nodes[Given("a")]])) == {"a", "both", "first", "second"}


def test_each_node_lies_in_a_later_layer_than_its_operands():
    graph = AndOrGraph(BASE)
    depth = {node: at for at, layer in enumerate(graph.layers()) for node in layer}
    assert len(depth) == len(graph.parts)
    assert all(depth[operand] < depth[node] for node, each in enumerate(graph.operands) for operand in each)
