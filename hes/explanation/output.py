"""What explaining an output takes, whether it has classes or is a number: what is missing, and what to do about it."""

import math
from dataclasses import replace
from functools import cached_property

from hes.counting import listed
from hes.engine.graph import Computed
from hes.explanation.chain import Chain, ChainPlan
from hes.explanation.compare import partings, review_suggestion
from hes.explanation.counterfactuals import SearchSpace
from hes.explanation.findings import gap_sentences
from hes.explanation.next_question import Uncertainty, in_asking_order, proves_nothing, rank_inputs
from hes.explanation.structure import Counterfactual, Finding, Obstacle, OutputExplanation, Undecided
from hes.explanation.trace import CaseTrace, ModelPair
from hes.explanation.trial_values import ValueGrids
from hes.explanation.why_not import obstacles
from hes.language.conditions import IsUnknown

_MOST_CLOSEST = 3


class OutputExplainer:
    """It is worked out once for all cases."""

    def __init__(self, models: ModelPair, grids: ValueGrids, name: str) -> None:
        self.name, self._models, self.grids = name, models, grids
        self.plan = ChainPlan(models.rules, name)
        below = [(index, index.below([name])) for index in models.indexes]
        self.needs = set().union(*(index.names_of(nodes) for index, nodes in below))
        parts = (index.graph.parts[node] for index, nodes in below for node in nodes)
        self.tested_for_absence = {part.name for part in parts if isinstance(part, IsUnknown)}

    @cached_property
    def own_models(self) -> ModelPair:
        """For trying variants of a case."""
        return self._models.part_for(self.name)

    @cached_property
    def space(self) -> SearchSpace:
        return SearchSpace(self.own_models, self.grids, self.name, self.needs)

    def explain(
        self, trace: CaseTrace, found: dict[str, Finding], rival: int | None, *, search: bool
    ) -> OutputExplanation:
        """`rival` is the class or term to ask "why not?" about. Without `search` no changes to the case are tried."""
        raise NotImplementedError


class OutputAnalysis:
    """Into one output in one case: its chain, and what is missing from it."""

    def __init__(self, output: OutputExplainer, trace: CaseTrace, found: dict[str, Finding]) -> None:
        self._name, self._trace, self._found = output.name, trace, found
        self.verdict = trace.verdict(output.name)
        self.chain, self._uncertainty = Chain(output.plan, trace, found), Uncertainty(trace, output.name)
        self.ask_next: tuple[str, ...] = ()
        if self.verdict in ("unsettled", "disputed"):
            telling = rank_inputs(trace.on(output.own_models), output.grids, self._uncertainty.inputs, [output.name])
            self.ask_next = tuple(in_asking_order(trace, telling))
        # `IS UNKNOWN` is closed, so it is among no doubts, and yet a value would turn it.
        absent = {name for name in output.tested_for_absence if found[name].status == "unknown"}
        self.is_futile = not absent and (self._uncertainty.is_futile or self._proves_nothing(output))
        matter = set() if self.is_futile else {*self.ask_next, *self._uncertainty.at_stake}
        absent -= matter
        matter |= absent
        self.findings = tuple(
            replace(each, matters=True) if key in matter else each for key, each in found.items() if key in output.needs
        )
        self.gaps = (*_disputed_premises(trace, output), *gap_sentences(self.findings, self.verdict, absent))
        self.partings = tuple(partings(trace, output.name)) if self.verdict == "disputed" else ()

    def _proves_nothing(self, output: OutputExplainer) -> bool:
        if self.verdict != "unsettled" or not self._trace.base.outputs[self._name].values:
            return False
        return proves_nothing(self._trace.on(output.own_models), output.grids, self._name, self.ask_next)

    def dead_end(self) -> Undecided | None:
        """A formula, or another output, that keeps a rule open although nothing is left to ask."""
        parts, found = self._trace.models.rules.graph.parts, self._found
        readings = [part.name for node in self._uncertainty.nodes if isinstance(part := parts[node], Computed)]
        derived = (name for name in readings if name in self._trace.base.derived)
        if names := listed(name for name in derived if math.isnan(self._trace.rules.bounds(Computed(name))[0])):
            clause = f"the formula for {names} is undefined or out of range"
            return Undecided("formula", clause, f"Check the values that go into {names}.")
        if names := listed(name for name in readings if name not in found):
            clause = f"it waits for {names}, for which nothing is proved"
            return Undecided("other output", clause, f"Settle {names} first.")
        return None

    def closest(self) -> tuple[Obstacle, ...]:
        return tuple(obstacles(self._trace, self._name, self.chain)[:_MOST_CLOSEST])

    def suggestions(self, nearby: list[Counterfactual], undecided: Undecided | None) -> tuple[str, ...]:
        """What to do about this case, and then about the rules."""
        steps = [self._asking()] if self.ask_next else []
        steps += [f"Check {listed(each.changes)} again, as it is near a boundary. {each.text}" for each in nearby]
        if self.verdict == "disputed" and not steps:
            steps.append("Judge this case yourself.")
        remedies = review_suggestion(self.partings), undecided.remedy if undecided else None
        return (*steps, *filter(None, remedies))

    def _asking(self) -> str:
        lacking = (self._found[name] for name in self.ask_next)
        first, *later = (f"the exact {each.name}" if each.status == "in words" else each.name for each in lacking)
        if self.is_futile:
            return f"Judge this case yourself: finding out {listed([first, *later], most=4)} would prove no class."
        return f"Find out {first} first, then if need be {listed(later, most=4)}." if later else f"Find out {first}."


def _disputed_premises(trace: CaseTrace, output: OutputExplainer) -> list[str]:
    """Rules that test another output take what the rules prove for it, whatever the network says."""
    return [
        f"This takes the rules' answer for {name} as true, although the network disputes it."
        for name in trace.base.outputs
        if name != output.name and name in output.needs and trace.verdict(name) == "disputed"
    ]
