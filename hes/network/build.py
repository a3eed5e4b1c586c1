"""From rules to an untrained network: each node becomes a unit, and each edge a weighted connection."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hes.engine.answers import Answers
from hes.engine.cases import Cases
from hes.engine.graph import RuleLink
from hes.engine.step import Importance
from hes.language.conditions import And, Condition, HasTerm, Holds, Junction, leaves, rewritten
from hes.language.tree import Concept, Conclusion, Default, LogicChoice, Output, Rule, RuleBase, Statement, Variable
from hes.network.editable import Freedom
from hes.network.parameters import Dial, Tuner, knots

USUAL_SCALE = 2.5  # Logits for a score of 1, where the rules have no calibration.
_LEAST_OR_IMPORTANCE = 0.9  # An OR or AT LEAST passes a slope as it is, so it starts near its rule.
_HIGHEST_CONCEPT_WEIGHT = 0.98  # A concept's weights are turned through their logits, which 1 does not have.
_LEAST_CONCEPT_WEIGHT = 1e-6
_FAINT = 0.02  # In logits. A connection this weak is removed, and under min-max a new one starts here.


@dataclass(frozen=True)
class Trust:
    """How far a network starts from its rules, and how hard it is pulled back to its start."""

    importance: float  # Of each operand of an AND. Below 1, a rule that narrowly misses still passes a slope.
    importance_pull: float
    weight_pull: float
    term_pull: float
    unit_pull: float  # On the direct votes of concepts and of their rules.


class Wiring:
    """A network in the making, for the outputs that `freedom` names. Other outputs keep their rules as they are."""

    def __init__(self, base: RuleBase, freedom: Freedom, trust: Trust) -> None:
        self.base, self.freedom, self.trust = base, freedom, trust
        self.scales = {name: each.calibration or USUAL_SCALE for name, each in base.outputs.items() if each.values}
        self.pulls: dict[str, float] = {}  # For each direct connection.
        self._taken = {name.casefold() for name in base.rules}
        self._direct: list[Rule] = []
        self.units = [self._unit(rule) for rule in base.rules.values() if rule.standing != "decisive"]
        self.connect(self._hidden_units(), trust.unit_pull)

    def _hidden_units(self) -> list[Condition]:
        """The concepts, and the junctions of the open rules that conclude only concepts."""
        concepts = dict.fromkeys(each.name for rule in self.units for each in rule.conclusions if each.value is None)
        junctions = [
            rule.condition
            for rule in self.units
            if isinstance(rule.condition, Junction)
            and rule.name not in self.freedom.fixed_rules
            and all(each.value is None for each in rule.conclusions)
        ]
        return [*map(Holds, concepts), *junctions]

    def connect(self, conditions: Iterable[Condition], pull: float) -> list[Rule]:
        """Let each condition vote directly for every class, from weight 0."""
        start = len(self._direct)
        for condition in conditions:
            votes = tuple(self._votes(name for name in self.freedom.outputs if self.freedom.may_use(condition, name)))
            if votes:
                name = f"direct_{len(self._direct) + 1}"
                while name in self._taken:
                    name += "_"
                self._direct.append(Rule(name, condition, votes))
                self.pulls[name] = pull
        return self._direct[start:]

    def tuner(self, cases: Cases, answers: Mapping[str, Answers]) -> Tuner:
        declared, fixed = self.freedom.base, self.freedom.fixed_terms
        numbers = [*declared.inputs.values(), *declared.derived.values()]
        moving = {knot: self.trust.term_pull for each in numbers for knot in knots(each, each.terms, fixed)}
        return Tuner(self._statements(), cases, answers, self._dial, moving)

    def _unit(self, rule: Rule) -> Rule:
        if rule.name in self.freedom.fixed_rules or self.trust.importance == 1:
            return Rule(rule.name, rule.condition, rule.conclusions)

        def weigh(part: Condition) -> Condition:
            if not isinstance(part, Junction):
                return part
            start = self.trust.importance if isinstance(part, And) else max(self.trust.importance, _LEAST_OR_IMPORTANCE)
            return replace(part, importances=(start,) * len(part.operands))

        conclusions = (
            each if each.value else replace(each, weight=min(each.weight, _HIGHEST_CONCEPT_WEIGHT))
            for each in rule.conclusions
        )
        return Rule(rule.name, rewritten(rule.condition, weigh), tuple(conclusions))

    def _votes(self, outputs: Iterable[str]) -> Iterator[Conclusion]:
        for name in outputs:
            # Under min-max only the strongest vote gets a slope, so a vote of 0 could never grow.
            start = 0.0 if self.base.logic == "additive" or self.trust.importance == 1 else _FAINT / self.scales[name]
            yield from (Conclusion(name, value, start) for value in self.base.outputs[name].values)

    def _statements(self) -> RuleBase:
        declarations = (
            replace(each, calibration=self.scales.get(each.name)) if isinstance(each, Output) else each
            for each in self.base.statements
            if isinstance(each, LogicChoice | Variable | Concept | Default)
        )
        biases = map(Default, self._votes(self.freedom.outputs))
        return RuleBase((*declarations, *self.units, *self._direct, *biases))

    def _dial(self, key: Importance | RuleLink) -> Dial | None:
        trust = self.trust
        if isinstance(key, Importance):
            return Dial(trust.importance_pull, squashed=True)
        rule, conclusion = key.rule, key.conclusion
        if rule and rule.name in self.freedom.fixed_rules:
            return None
        if conclusion.value is None:
            return Dial(trust.importance_pull, squashed=True) if conclusion.weight < 1 else None
        if conclusion.name not in self.freedom.outputs:
            return None
        pull = self.pulls.get(rule.name, trust.weight_pull) if rule else trust.weight_pull
        return Dial(pull, 1 / self.scales[conclusion.name], least=-math.inf if self.base.logic == "additive" else 0.0)


def tidied(wiring: RuleBase, declared: RuleBase) -> RuleBase:
    """A trained wiring as the language can write it: weights from 0 to 1, and no faint connection or idle new term."""
    largest = _largest_weights(wiring)

    def kept(each: Conclusion, is_new: bool) -> Sequence[Conclusion]:
        if each.value is None:
            return [replace(each, weight=max(each.weight, _LEAST_CONCEPT_WEIGHT))]
        if abs(each.weight) * (wiring.outputs[each.name].calibration or 1) <= (_FAINT if is_new else 0):
            return []
        return [replace(each, weight=abs(each.weight) / largest[each.name], against=each.against != (each.weight < 0))]

    statements: list[Statement] = []
    for statement in wiring.statements:
        if isinstance(statement, Rule):
            is_new = statement.name not in declared.rules
            if left := tuple(vote for each in statement.conclusions for vote in kept(each, is_new)):
                statements.append(replace(statement, conclusions=left))
        elif isinstance(statement, Default):
            statements += map(Default, kept(statement.conclusion, is_new=False))
        elif isinstance(statement, Output) and statement.values:
            statements.append(replace(statement, calibration=(statement.calibration or 1) * largest[statement.name]))
        else:
            statements.append(statement)
    return without_idle_terms(wiring.with_statements(statements), declared)


def _largest_weights(wiring: RuleBase) -> dict[str, float]:
    """For each output, what its weights must be divided by to be at most 1."""
    largest = dict.fromkeys(wiring.outputs, 1.0)
    for each in (*wiring.conclusions, *(default.conclusion for default in wiring.defaults)):
        if each.value is not None:
            largest[each.name] = max(largest[each.name], abs(each.weight))
    return largest


def without_idle_terms(base: RuleBase, declared: RuleBase) -> RuleBase:
    """The base less the terms that were added to `declared` and that no rule uses."""
    tests = (leaf for rule in base.rules.values() for leaf in leaves(rule.condition) if isinstance(leaf, HasTerm))
    wanted = {(leaf.name, leaf.term) for leaf in tests}
    wanted |= {(name, term.name) for name, variable in declared.variables.items() for term in variable.terms}
    return base.with_statements(
        replace(each, terms=tuple(term for term in each.terms if (each.name, term.name) in wanted))
        if isinstance(each, Variable)
        else each
        for each in base.statements
    )
