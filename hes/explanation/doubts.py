"""What is still open in a case, traced down to the inputs that could close it."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import TOLERANCE, DecisiveRules, fires
from hes.engine.graph import Reading, formula_sources
from hes.explanation.trace import Run, Shares, Situation, Voter, Working
from hes.language.conditions import HasTerm, Holds, Junction

_MOST_OPEN = 10  # Every way of settling so many conditions is tried. Of more, all are taken to matter.


def contenders(run: Run, output: str, *, network: bool = False) -> Flags:
    """The classes that may yet win, or keep another from winning."""
    safe, possible = run.standing(output)
    if network:
        return possible & ~(safe & (run.network_leads(output) < -TOLERANCE)).any(axis=1)
    (lowest, highest), margin = run.reach(output), run.answers[output].output.margin or 0.0
    in_reach: Flags = highest + margin + TOLERANCE >= np.where(safe, lowest, -np.inf).max(axis=0)
    return possible & in_reach


def doubt(run: Run, output: str) -> Floats:
    """It is 0 for a case that is there."""
    if output in run.rules.firings:
        return _estimate_doubt(run, output)
    answers, (safe, possible) = run.answers[output], run.standing(output)
    lowest, highest = run.reach(output)
    left = ((highest - lowest) * contenders(run, output) + (possible & ~safe)).sum(axis=0)
    total: Floats = np.where(answers.proved, 0.0, left)
    if run.network:
        lowest, highest = run.reach(output, network=True)
        rivals = contenders(run, output, network=True)
        total += np.where(rivals.sum(axis=0) > 1, ((highest - lowest) * rivals).sum(axis=0), 0.0)
    return total


def _estimate_doubt(run: Run, output: str) -> Floats:
    """The width of the interval. Open strengths count a little, since an interval often narrows only at the end."""
    estimates, total = run.estimates(output), np.zeros(len(run.cases))
    extent = estimates.output.extent
    for sheet, is_open in ((run.rules, ~estimates.proved), (run.network, may_dispute(run, output))):
        if sheet:
            low, high = run.estimates(output, network=sheet is run.network).bounds
            gap, strengths = np.nan_to_num(high - low), sheet.firings[output].strengths
            share = gap / np.maximum(gap, extent[1] - extent[0]) if extent else gap / (gap + 1)
            total += is_open * (share + 0.1 * (strengths[:, -1] - strengths[:, 0]).sum(axis=0) / (len(strengths) or 1))
    return total


def may_dispute(run: Run, output: str) -> Flags:
    """Where what is unknown could still decide whether the network disputes the rules."""
    if run.network is None:
        return np.zeros(len(run.cases), dtype=bool)
    if output not in run.rules.firings:
        return np.asarray(contenders(run, output, network=True).sum(axis=0) > 1)
    ours, (low, high) = run.rules.answers[output], run.estimates(output, network=True).bounds
    at_low, at_high = (ours.checked_by(end[None]).verdict != ours.verdict for end in (low, high))
    return np.asarray((low < high) & (at_low | at_high | ~ours.proved))


class OpenRulings(NamedTuple):
    nodes: list[int]  # The open conditions that can change which classes are left.
    contested: Flags  # The classes that may be left together with another, so that their votes count.


def open_rulings(working: Working, output: str) -> OpenRulings:
    circuit, declared = working.circuit, working.circuit.base.outputs[output]
    nodes = [voter.node for voter in circuit.deciders[output] if voter.node is not None]
    surely, maybe = (fires(np.array([bound[at] for at in nodes])) for bound in (working.low, working.high))
    unsure = list(dict.fromkeys(at for at, is_open in zip(nodes, surely != maybe, strict=True) if is_open))
    if not 0 < len(unsure) <= _MOST_OPEN:
        return OpenRulings(unsure, np.ones(len(declared.values), dtype=bool))
    # Each way of settling them is a number, with a bit for each condition that fires.
    ways, bits = np.arange(2 ** len(unsure)), {at: 1 << position for position, at in enumerate(unsure)}
    fired = surely[:, None] | (ways & np.array([[bits.get(at, 0)] for at in nodes]) > 0)
    left = ~DecisiveRules(declared, circuit.graph.decisive[output]).standing(fired[:, None].astype(float)).ruled_out
    telling = [at for at in unsure if (left != left[:, ways ^ bits[at]]).any()]
    return OpenRulings(telling, (left & (left.sum(axis=0) > 1)).any(axis=1))


class Doubts:
    """What an output's verdict hangs on. Each node and input comes with its share of the doubt.

    `inputs` are those to find out now, and `at_stake` adds those that the network would want after a proof.
    """

    def __init__(self, situation: Situation, output: str) -> None:
        self._situation, self._output = situation, output
        run, verdict = situation.run, situation.verdict(output)
        is_proved = verdict in ("concluded", "disputed")
        network = situation.network if may_dispute(run, output)[0] else None
        self._rulings = open_rulings(situation.rules, output)
        seeds = {} if is_proved else self._open_votes(situation.rules)
        if network or not is_proved:
            seeds |= dict.fromkeys(self._rulings.nodes, 1.0)
        self.nodes = open_below(situation, situation.rules, seeds)
        self.inputs: dict[str, float] = {}
        self.at_stake: set[str] = set()
        self.is_futile = False  # No class can win any more, but the verdict stays open until the inputs are known.
        if verdict == "undecided":
            return
        self.inputs = self._findable(situation.rules, self.nodes)
        if not self.inputs and not is_proved:
            self.is_futile = output not in run.rules.firings
            self.nodes = self._all_open()
            self.inputs = self._findable(situation.rules, self.nodes)
        wanted = {}
        if network:
            wanted = self._findable(network, open_below(situation, network, self._open_votes(network)))
        self.at_stake = {*self.inputs, *wanted}
        if is_proved:
            self.inputs = wanted | self.inputs

    def _findable(self, working: Working, nodes: dict[int, float]) -> dict[str, float]:
        inputs = working.circuit.inputs_among(nodes)
        return {name: share for name, share in inputs.items() if self._situation.applies(name) is not False}

    def _open_votes(self, working: Working) -> dict[int, float]:
        if self._output in working.sheet.firings:
            return _open_estimate(working, self._output)
        classes = contenders(self._situation.run, self._output, network=working is not self._situation.rules)[:, 0]
        counted = working.sheet.votes[self._output][:, :, 0, 0]
        seeds: dict[int, float] = defaultdict(float)
        for _, conclusion, choice, node in working.circuit.voters[self._output]:
            if node is not None and classes[choice] and self._rulings.contested[choice]:
                least = conclusion.weight * working.low[node]
                if working.circuit.base.logic == "minmax":
                    least = counted[int(conclusion.against), choice]
                if (gain := conclusion.weight * working.high[node] - least) > TOLERANCE:
                    seeds[node] += gain
        return seeds

    def _all_open(self) -> dict[int, float]:
        working = self._situation.rules
        graph = working.circuit.graph
        return working.circuit.spread(
            {graph.nodes[Reading(self._output)]: 1.0},
            lambda node: [(each, share) for each, share in working.circuit.evenly(node) if width(working, each)],
        )


def _open_estimate(working: Working, output: str) -> dict[int, float]:
    """The conditions that could still move an estimate, and what the formulas of terms that may fire still lack."""
    circuit, (inference, strengths, pooled) = working.circuit, working.sheet.firings[output]
    seeds: dict[int, float] = defaultdict(float)
    for members, pool in zip(inference.members, pooled, strict=True):
        for link in members:
            least = pool[0, 0] if inference.settings.aggregation == "max" else strengths[link, 0, 0]
            if (node := circuit.voters[output][link].node) is not None and strengths[link, -1, 0] > least:
                seeds[node] += float(strengths[link, -1, 0] - least)
    live = tuple(term for term, pool in zip(inference.terms, pooled, strict=True) if pool[-1, 0] > 0)
    inputs, formulas = formula_sources(circuit.base, replace(inference.output, terms=live))
    for node in (circuit.graph.nodes[part] for part in (*map(circuit.graph.value_of, inputs), *formulas)):
        if width(working, node):
            seeds[node] += 1.0
    return seeds


def open_below(situation: Situation, working: Working, seeds: dict[int, float]) -> dict[int, float]:
    """These open nodes, and those below that keep them open."""
    return working.circuit.spread(seeds, partial(_open_operands, situation, working))


def width(working: Working, node: int) -> float:
    """How open a node is, from 0 to 1."""
    gap = working.high[node] - working.low[node]
    return 1.0 if math.isnan(gap) else min(gap, 1.0)


def _open_operands(situation: Situation, working: Working, node: int) -> Shares:
    graph = working.circuit.graph
    part, operands = graph.parts[node], graph.operands[node]
    if isinstance(part, HasTerm) and part.name in graph.base.outputs:
        voters = [each for each in working.circuit.voters[part.name] if each.conclusion.value == part.term]
        return _open_among(working, voters)
    if isinstance(part, Reading) and part.name in working.sheet.firings:
        seeds = _open_estimate(working, part.name)
        return [(each, 1 / len(seeds)) for each in seeds]
    if isinstance(part, Reading) and part.name in graph.base.outputs:
        voters = [*working.circuit.voters[part.name], *working.circuit.deciders[part.name]]
        # A network is only handed what the rules prove.
        return _open_among(working, voters) if working is situation.rules else []
    if isinstance(part, Reading) and part.name in graph.base.inputs:
        is_missing = math.isnan(working.low[operands[0]])
        operands = operands if is_missing and situation.applies(part.name) is None else operands[:1]
    weights = [1.0] * len(operands)
    if isinstance(part, Holds):
        weights = [link.conclusion.weight for link in graph.votes[part.name]]
    elif isinstance(part, Junction) and part.importances:
        weights = list(part.importances)
    widths = [weight * width(working, each) for each, weight in zip(operands, weights, strict=True)]
    is_extreme = isinstance(part, Holds) or (isinstance(part, Junction) and not part.importances)
    if graph.base.logic == "minmax" and is_extreme:
        for at, (each, weight) in enumerate(zip(operands, weights, strict=True)):
            if weight * working.low[each] >= working.high[node] or weight * working.high[each] <= working.low[node]:
                widths[at] = 0.0  # It lies wholly above or below the result, and so cannot move it.
    total = sum(widths)
    return [(each, gap / total) for each, gap in zip(operands, widths, strict=True) if gap > 0]


def _open_among(working: Working, voters: list[Voter]) -> Shares:
    """The open conditions among the rules for another output, which a test of it waits for."""
    nodes = dict.fromkeys(voter.node for voter in voters if voter.node is not None and width(working, voter.node))
    return [(node, 1 / len(nodes)) for node in nodes]
