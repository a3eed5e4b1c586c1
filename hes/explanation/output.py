"""What explaining an output takes, whether it has classes or is a number: what is missing, and what to do about it."""

import math
from dataclasses import replace
from functools import cached_property

from hes.counting import listed
from hes.engine.graph import Reading
from hes.explanation.chain import Chain, ChainPlan
from hes.explanation.compare import partings, review_suggestion
from hes.explanation.counterfactuals import Levers
from hes.explanation.doubts import Doubts
from hes.explanation.findings import gap_sentences
from hes.explanation.next_question import in_asking_order, proves_nothing, ranked
from hes.explanation.structure import Counterfactual, Deadlock, Finding, Obstacle, OutputExplanation
from hes.explanation.trace import Machine, Situation
from hes.explanation.trial_values import Dials
from hes.explanation.why_not import obstacles
from hes.language.conditions import IsUnknown

_MOST_CLOSEST = 3


class OutputExplainer:
    """It is worked out once for all cases."""

    def __init__(self, machine: Machine, dials: Dials, name: str) -> None:
        self.name, self._machine, self.dials = name, machine, dials
        self.plan = ChainPlan(machine.rules, name)
        below = [(circuit, circuit.below([name])) for circuit in machine.circuits]
        self.needs = set().union(*(circuit.names_of(nodes) for circuit, nodes in below))
        parts = (circuit.graph.parts[node] for circuit, nodes in below for node in nodes)
        self.tested_for_absence = {part.name for part in parts if isinstance(part, IsUnknown)}

    @cached_property
    def own_machine(self) -> Machine:
        """For trying variants of a case."""
        return self._machine.part_for(self.name)

    @cached_property
    def levers(self) -> Levers:
        return Levers(self.own_machine, self.dials, self.name, self.needs)

    def explain(
        self, situation: Situation, found: dict[str, Finding], rival: int | None, *, search: bool
    ) -> OutputExplanation:
        """`rival` is the class or term to ask "why not?" about. Without `search` no changes to the case are tried."""
        raise NotImplementedError


class Inquiry:
    """Into one output in one case: its chain, and what is missing from it."""

    def __init__(self, output: OutputExplainer, situation: Situation, found: dict[str, Finding]) -> None:
        self._name, self._situation, self._found = output.name, situation, found
        self.verdict = situation.verdict(output.name)
        self.chain, self._doubts = Chain(output.plan, situation, found), Doubts(situation, output.name)
        self.ask_next: tuple[str, ...] = ()
        if self.verdict in ("unsettled", "disputed"):
            telling = ranked(situation.on(output.own_machine), output.dials, self._doubts.inputs, [output.name])
            self.ask_next = tuple(in_asking_order(situation, telling))
        # `IS UNKNOWN` is closed, so it is among no doubts, and yet a value would turn it.
        absent = {name for name in output.tested_for_absence if found[name].status == "unknown"}
        self.is_futile = not absent and (self._doubts.is_futile or self._proves_nothing(output))
        matter = set() if self.is_futile else {*self.ask_next, *self._doubts.at_stake}
        absent -= matter
        matter |= absent
        self.findings = tuple(
            replace(each, matters=True) if key in matter else each for key, each in found.items() if key in output.needs
        )
        self.gaps = (*_disputed_premises(situation, output), *gap_sentences(self.findings, self.verdict, absent))
        self.partings = tuple(partings(situation, output.name)) if self.verdict == "disputed" else ()

    def _proves_nothing(self, output: OutputExplainer) -> bool:
        if self.verdict != "unsettled" or not self._situation.base.outputs[self._name].values:
            return False
        return proves_nothing(self._situation.on(output.own_machine), output.dials, self._name, self.ask_next)

    def dead_end(self) -> Deadlock | None:
        """A formula, or another output, that keeps a rule open although nothing is left to ask."""
        parts, found = self._situation.machine.rules.graph.parts, self._found
        readings = [part.name for node in self._doubts.nodes if isinstance(part := parts[node], Reading)]
        derived = (name for name in readings if name in self._situation.base.derived)
        if names := listed(name for name in derived if math.isnan(self._situation.rules.bounds(Reading(name))[0])):
            clause = f"the formula for {names} is undefined or out of range"
            return Deadlock("formula", clause, f"Check the values that go into {names}.")
        if names := listed(name for name in readings if name not in found):
            clause = f"it waits for {names}, for which nothing is proved"
            return Deadlock("other output", clause, f"Settle {names} first.")
        return None

    def closest(self) -> tuple[Obstacle, ...]:
        return tuple(obstacles(self._situation, self._name, self.chain)[:_MOST_CLOSEST])

    def suggestions(self, nearby: list[Counterfactual], deadlock: Deadlock | None) -> tuple[str, ...]:
        """What to do about this case, and then about the rules."""
        steps = [self._asking()] if self.ask_next else []
        steps += [f"Check {listed(each.changes)} again, as it is near a boundary. {each.text}" for each in nearby]
        if self.verdict == "disputed" and not steps:
            steps.append("Judge this case yourself.")
        remedies = review_suggestion(self.partings), deadlock.remedy if deadlock else None
        return (*steps, *filter(None, remedies))

    def _asking(self) -> str:
        lacking = (self._found[name] for name in self.ask_next)
        first, *later = (f"the exact {each.name}" if each.status == "in words" else each.name for each in lacking)
        if self.is_futile:
            return f"Judge this case yourself: finding out {listed([first, *later], most=4)} would prove no class."
        return f"Find out {first} first, then if need be {listed(later, most=4)}." if later else f"Find out {first}."


def _disputed_premises(situation: Situation, output: OutputExplainer) -> list[str]:
    """Rules that test another output take what the rules prove for it, whatever the network says."""
    return [
        f"This takes the rules' answer for {name} as true, although the network disputes it."
        for name in situation.base.outputs
        if name != output.name and name in output.needs and situation.verdict(name) == "disputed"
    ]
