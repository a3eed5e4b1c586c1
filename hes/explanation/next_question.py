"""What is still open in a case, and which input to find out next."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import TOLERANCE, DecisiveRules, Verdict, fires
from hes.engine.cases import Cases
from hes.engine.graph import Computed, formula_sources
from hes.explanation.trace import BatchTrace, CaseTrace, ModelTrace, Shares, Voter
from hes.explanation.trial_values import ValueGrids
from hes.language.conditions import HasTerm, Holds, Junction

_MOST_OPEN = 10  # Every way of settling so many conditions is tried. Of more, all are taken to matter.
_BUDGET = 1_200_000  # Nodes times trial answers, for one choice. Past it only the likeliest inputs are tried.
_LEAST_TRIED = 4
_PROOF_BUDGET = 2_000_000  # Nodes times combinations of answers.
_MOST_COMBINATIONS = 4096
_STRETCHES = 64  # Of a number, if the combinations allow so many.


def find_possible_winners(run: BatchTrace, output: str) -> Flags:
    """The classes that may yet win, or keep another from winning."""
    safe, possible = run.eligible(output)
    (lowest, highest), margin = run.score_bounds(output), run.rules.answers[output].output.margin or 0.0
    in_reach: Flags = highest + margin + TOLERANCE >= np.where(safe, lowest, -np.inf).max(axis=0)
    return possible & in_reach


def measure_uncertainty(run: BatchTrace, output: str) -> Floats:
    """How far each case is from a proof by the rules, as the width of the bounds that still count. 0 is certain."""
    if output in run.rules.firings:
        return _measure_estimate_uncertainty(run, output)
    answers, (safe, possible) = run.rules.answers[output], run.eligible(output)
    lowest, highest = run.score_bounds(output)
    left = ((highest - lowest) * find_possible_winners(run, output) + (possible & ~safe)).sum(axis=0)
    return np.where(answers.proved, 0.0, left)


def _measure_estimate_uncertainty(run: BatchTrace, output: str) -> Floats:
    """The width of the interval. Open strengths count a little, since an interval often narrows only at the end."""
    estimates, strengths = run.estimates(output), run.rules.firings[output].strengths
    gap, extent = np.nan_to_num(estimates.bounds[1] - estimates.bounds[0]), estimates.output.extent
    share = gap / np.maximum(gap, extent[1] - extent[0]) if extent else gap / (gap + 1)
    open_strength = (strengths[:, -1] - strengths[:, 0]).sum(axis=0) / (len(strengths) or 1)
    return np.where(estimates.proved, 0.0, share + 0.1 * open_strength)


class OpenRulings(NamedTuple):
    nodes: list[int]  # The open conditions that can change which classes are left.
    contested: Flags  # The classes that may be left together with another, so that their votes count.


def _find_open_rulings(model: ModelTrace, output: str) -> OpenRulings:
    index, declared = model.index, model.index.base.outputs[output]
    nodes = [voter.node for voter in index.deciders[output] if voter.node is not None]
    surely, maybe = (fires(np.array([bound[at] for at in nodes])) for bound in (model.low, model.high))
    unsure = list(dict.fromkeys(at for at, is_open in zip(nodes, surely != maybe, strict=True) if is_open))
    if not 0 < len(unsure) <= _MOST_OPEN:
        return OpenRulings(unsure, np.ones(len(declared.values), dtype=bool))
    # Each way of settling them is a number, with a bit for each condition that fires.
    ways, bits = np.arange(2 ** len(unsure)), {at: 1 << position for position, at in enumerate(unsure)}
    fired = surely[:, None] | (ways & np.array([[bits.get(at, 0)] for at in nodes]) > 0)
    left = ~DecisiveRules(declared, index.graph.decisive[output]).eligibility(fired[:, None].astype(float)).ruled_out
    telling = [at for at in unsure if (left != left[:, ways ^ bits[at]]).any()]
    return OpenRulings(telling, (left & (left.sum(axis=0) > 1)).any(axis=1))


class Uncertainty:
    """What the rules' proof for an output hangs on. Each node and input comes with its share of the uncertainty."""

    def __init__(self, trace: CaseTrace, output: str) -> None:
        self._trace, self._output = trace, output
        self.nodes: dict[int, float] = {}
        self.inputs: dict[str, float] = {}
        self.is_futile = False  # No class can win any more, but the verdict stays open until the inputs are known.
        answers = trace.run.rules.answers[output]
        if answers.proved[0]:
            return
        self._rulings = _find_open_rulings(trace.rules, output)
        self.nodes = _trace_open(trace, self._open_votes(trace.rules) | dict.fromkeys(self._rulings.nodes, 1.0))
        if answers.verdict[0] == Verdict.UNDECIDED:
            return
        self.inputs = self._findable()
        if not self.inputs:
            self.is_futile = output not in trace.run.rules.firings
            self.nodes = self._all_open()
            self.inputs = self._findable()

    def _findable(self) -> dict[str, float]:
        inputs = self._trace.models.rules.inputs_among(self.nodes)
        return {name: share for name, share in inputs.items() if self._trace.applies(name) is not False}

    def _open_votes(self, model: ModelTrace) -> dict[int, float]:
        if self._output in model.activations.firings:
            return _open_estimate(model, self._output)
        classes = find_possible_winners(self._trace.run, self._output)[:, 0]
        counted = model.activations.votes[self._output][:, :, 0, 0]
        seeds: dict[int, float] = defaultdict(float)
        for _, conclusion, choice, node in model.index.voters[self._output]:
            if node is not None and classes[choice] and self._rulings.contested[choice]:
                least = conclusion.weight * model.low[node]
                if model.index.base.logic == "minmax":
                    least = counted[int(conclusion.against), choice]
                if (gain := conclusion.weight * model.high[node] - least) > TOLERANCE:
                    seeds[node] += gain
        return seeds

    def _all_open(self) -> dict[int, float]:
        model = self._trace.rules
        graph = model.index.graph
        return model.index.spread(
            {graph.nodes[Computed(self._output)]: 1.0},
            lambda node: [(each, share) for each, share in model.index.evenly(node) if gap_width(model, each)],
        )


def _open_estimate(model: ModelTrace, output: str) -> dict[int, float]:
    """The conditions that could still move an estimate, and what the formulas of terms that may fire still lack."""
    index, (inference, strengths, pooled) = model.index, model.activations.firings[output]
    seeds: dict[int, float] = defaultdict(float)
    for members, pool in zip(inference.members, pooled, strict=True):
        for link in members:
            least = pool[0, 0] if inference.settings.aggregation == "max" else strengths[link, 0, 0]
            if (node := index.voters[output][link].node) is not None and strengths[link, -1, 0] > least:
                seeds[node] += float(strengths[link, -1, 0] - least)
    live = tuple(term for term, pool in zip(inference.terms, pooled, strict=True) if pool[-1, 0] > 0)
    inputs, formulas = formula_sources(index.base, replace(inference.output, terms=live))
    for node in (index.graph.nodes[part] for part in (*map(index.graph.value_of, inputs), *formulas)):
        if gap_width(model, node):
            seeds[node] += 1.0
    return seeds


def _trace_open(trace: CaseTrace, seeds: dict[int, float]) -> dict[int, float]:
    """These open nodes, and those below that keep them open."""
    return trace.models.rules.spread(seeds, partial(_open_operands, trace))


def gap_width(model: ModelTrace, node: int) -> float:
    """How open a node is, from 0 to 1."""
    gap = model.high[node] - model.low[node]
    return 1.0 if math.isnan(gap) else min(gap, 1.0)


def _open_operands(trace: CaseTrace, node: int) -> Shares:
    model, graph = trace.rules, trace.models.rules.graph
    part, operands = graph.parts[node], graph.operands[node]
    if isinstance(part, HasTerm) and part.name in graph.base.outputs:
        voters = [each for each in model.index.voters[part.name] if each.conclusion.value == part.term]
        return _open_among(model, voters)
    if isinstance(part, Computed) and part.name in model.activations.firings:
        seeds = _open_estimate(model, part.name)
        return [(each, 1 / len(seeds)) for each in seeds]
    if isinstance(part, Computed) and part.name in graph.base.outputs:
        return _open_among(model, [*model.index.voters[part.name], *model.index.deciders[part.name]])
    if isinstance(part, Computed) and part.name in graph.base.inputs:
        is_missing = math.isnan(model.low[operands[0]])
        operands = operands if is_missing and trace.applies(part.name) is None else operands[:1]
    weights = [1.0] * len(operands)
    if isinstance(part, Holds):
        weights = [link.conclusion.weight for link in graph.votes[part.name]]
    widths = [weight * gap_width(model, each) for each, weight in zip(operands, weights, strict=True)]
    if graph.base.logic == "minmax" and isinstance(part, Holds | Junction):
        for at, (each, weight) in enumerate(zip(operands, weights, strict=True)):
            if weight * model.low[each] >= model.high[node] or weight * model.high[each] <= model.low[node]:
                widths[at] = 0.0  # It lies wholly above or below the result, and so cannot move it.
    total = sum(widths)
    return [(each, gap / total) for each, gap in zip(operands, widths, strict=True) if gap > 0]


def _open_among(model: ModelTrace, voters: list[Voter]) -> Shares:
    """The open conditions among the rules for another output, which a test of it waits for."""
    nodes = dict.fromkeys(voter.node for voter in voters if voter.node is not None and gap_width(model, voter.node))
    return [(node, 1 / len(nodes)) for node in nodes]


def rank_inputs(
    trace: CaseTrace, grids: ValueGrids, shares: Mapping[str, float], outputs: Collection[str]
) -> list[str]:
    """The inputs in `shares`, the most telling first. Their shares choose which to try, and break ties."""
    positions, case = trace.models.positions, trace.case
    names = sorted(shares, key=lambda name: (-round(shares[name], 9), positions[name]))
    if len(names) < 2:
        return names
    trials = []
    allowance = _BUDGET // len(trace.models.rules.rows)
    for name in names:
        trials.append(grids.of(name, np.nan).samples)
        if (allowance := allowance - len(trials[-1])) <= 0 and len(trials) >= _LEAST_TRIED:
            break
    counts = [len(each) for each in trials]
    owners = np.repeat(np.arange(len(trials)), counts)
    values = np.repeat(case.values, len(owners), axis=1)
    values[np.array([positions[name] for name in names])[owners], np.arange(len(owners))] = np.concatenate(trials)
    runs = trace.variants(values)
    left = np.concatenate([np.sum([measure_uncertainty(run, output) for output in outputs], axis=0) for run in runs])
    expected = (np.bincount(owners, left) / counts).round(9)
    return [names[at] for at in np.argsort(expected, kind="stable")] + names[len(trials) :]


def _find_prerequisites(trace: CaseTrace, name: str) -> list[str]:
    """The inputs that would show whether this one's `ONLY IF` holds, the most telling first."""
    only_if, rules = trace.base.inputs[name].only_if, trace.models.rules
    if only_if is None or trace.applies(name) is not None:
        return []
    shares = rules.inputs_among(_trace_open(trace, {rules.graph.nodes[only_if.condition]: 1.0}))
    return sorted((each for each in shares if trace.applies(each) is not False), key=lambda each: -shares[each])


def order_for_asking(trace: CaseTrace, names: list[str]) -> list[str]:
    """These inputs, each after those that show whether it applies."""
    ordered: dict[str, None] = {}
    waiting, opened = names[::-1], set()
    while waiting:
        if waiting[-1] in opened:
            ordered[waiting.pop()] = None
        else:
            opened.add(waiting[-1])
            waiting += [each for each in reversed(_find_prerequisites(trace, waiting[-1])) if each not in ordered]
    return list(ordered)


def proves_nothing(trace: CaseTrace, grids: ValueGrids, output: str, missing: Collection[str]) -> bool:
    """True only if every way of answering has been tried: yes and no, each value, and each stretch of a number."""
    most = min(_MOST_COMBINATIONS, _PROOF_BUDGET // len(trace.models.rules.rows))
    if not missing or 2 ** len(missing) > most:
        return False
    stretches = min(_STRETCHES, int(most ** (1 / len(missing))))
    answers = [_answers(trace, grids, name, stretches) for name in missing]
    if math.prod(map(len, answers)) > most:
        return False
    case, ends = trace.case, np.array(list(product(*answers))).T  # Shaped (end, input, combination).
    tables = [np.repeat(each, ends.shape[2], axis=1) for each in (case.values, case.upper_ends)]
    for table, end in zip(tables, ends, strict=True):
        table[[trace.models.positions[name] for name in missing]] = end
    verdicts = trace.models.rules.program.run(Cases(case.inputs, tables[0], tables[1]))[output].verdict
    return bool((verdicts == Verdict.UNDECIDED.value).all())


def _answers(trace: CaseTrace, grids: ValueGrids, name: str, stretches: int) -> list[tuple[float, float]]:
    """Intervals that hold every answer between them. A number is cut at the points where its tests turn."""
    variable, row = trace.base.inputs[name], trace.models.positions[name]
    if variable.kind != "number":
        return [(code, code) for code in range(len(variable.values) + variable.allows_others or 2)]
    low, high = trace.case.values[row, 0], trace.case.upper_ends[row, 0]
    low, high = (variable.range or (-math.inf, math.inf)) if math.isnan(low) else (low, high)
    cuts = [each for each in grids.of(name, math.nan).points.tolist() if low < each < high][: stretches // 2]
    between = [(math.nextafter(a, math.inf), math.nextafter(b, -math.inf)) for a, b in pairwise([low, *cuts, high])]
    return [*between, *((each, each) for each in (low, *cuts, high) if math.isfinite(each))]
