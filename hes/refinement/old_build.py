"""From rules to an untrained network: each node becomes a unit, and each edge a weighted connection."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hes import hyperparameters as hp
from hes.engine.answers import Answers
from hes.engine.cases import Cases
from hes.engine.graph import RuleLink
from hes.engine.step import Importance
from hes.fitting.editable import EditableParts
from hes.fitting.parameters import Optimiser, Tunable, bound_breakpoints
from hes.language.conditions import And, Condition, HasTerm, Holds, Junction, leaves, rewrite
from hes.language.tree import Concept, Conclusion, Default, LogicChoice, Output, Rule, RuleBase, Statement, Variable

_LEAST_CONCEPT_WEIGHT = 1e-6


class NetworkBuilder:
    """A network in the making, for the outputs that `editable` names. Other outputs keep their rules as they are."""

    def __init__(self, base: RuleBase, editable: EditableParts, regularisation: hp.Regularisation) -> None:
        self.base, self.editable, self.regularisation = base, editable, regularisation
        self.scales = {
            name: each.calibration or hp.Backprop.usual_scale for name, each in base.outputs.items() if each.values
        }
        self.penalties: dict[str, float] = {}  # For each direct connection.
        self._taken = {name.casefold() for name in base.rules}
        self._direct: list[Rule] = []
        self.units = [self._unit(rule) for rule in base.rules.values() if rule.standing != "decisive"]
        self.connect(self._hidden_units(), regularisation.unit_penalty)

    def _hidden_units(self) -> list[Condition]:
        """The concepts, and the junctions of the open rules that conclude only concepts."""
        concepts = dict.fromkeys(each.name for rule in self.units for each in rule.conclusions if each.value is None)
        junctions = [
            rule.condition
            for rule in self.units
            if isinstance(rule.condition, Junction)
            and rule.name not in self.editable.fixed_rules
            and all(each.value is None for each in rule.conclusions)
        ]
        return [*map(Holds, concepts), *junctions]

    def connect(self, conditions: Iterable[Condition], penalty: float) -> list[Rule]:
        """Let each condition vote directly for every class, from weight 0."""
        start = len(self._direct)
        for condition in conditions:
            votes = tuple(self._votes(name for name in self.editable.outputs if self.editable.may_use(condition, name)))
            if votes:
                name = f"direct_{len(self._direct) + 1}"
                while name in self._taken:
                    name += "_"
                self._direct.append(Rule(name, condition, votes))
                self.penalties[name] = penalty
        return self._direct[start:]

    def optimiser(self, cases: Cases, answers: Mapping[str, Answers]) -> Optimiser:
        declared, fixed = self.editable.base, self.editable.fixed_terms
        numbers = [*declared.inputs.values(), *declared.derived.values()]
        moving = [
            x for each in numbers for x in bound_breakpoints(each, each.terms, fixed, self.regularisation.term_penalty)
        ]
        return Optimiser(self._statements(), cases, answers, self._choose, moving)

    def _unit(self, rule: Rule) -> Rule:
        if rule.name in self.editable.fixed_rules or self.regularisation.importance == 1:
            return Rule(rule.name, rule.condition, rule.conclusions)

        def weigh(part: Condition) -> Condition:
            if not isinstance(part, Junction):
                return part
            start = (
                self.regularisation.importance
                if isinstance(part, And)
                else max(self.regularisation.importance, hp.Backprop.least_or_importance)
            )
            return replace(part, importances=(start,) * len(part.operands))

        conclusions = (
            each if each.value else replace(each, weight=min(each.weight, hp.Backprop.most_concept_weight))
            for each in rule.conclusions
        )
        return Rule(rule.name, rewrite(rule.condition, weigh), tuple(conclusions))

    def _votes(self, outputs: Iterable[str]) -> Iterator[Conclusion]:
        for name in outputs:
            # Under min-max only the strongest vote gets a gradient, so a vote of 0 could never grow.
            start = (
                0.0
                if self.base.logic == "additive" or self.regularisation.importance == 1
                else hp.Backprop.faint / self.scales[name]
            )
            yield from (Conclusion(name, value, start) for value in self.base.outputs[name].values)

    def _statements(self) -> RuleBase:
        declarations = (
            replace(each, calibration=self.scales.get(each.name)) if isinstance(each, Output) else each
            for each in self.base.statements
            if isinstance(each, LogicChoice | Variable | Concept | Default)
        )
        biases = map(Default, self._votes(self.editable.outputs))
        return RuleBase((*declarations, *self.units, *self._direct, *biases))

    def _choose(self, key: Importance | RuleLink) -> Tunable | None:
        regularisation = self.regularisation
        share = replace(Tunable.of(key), penalty=regularisation.importance_penalty, as_logit=True)
        if isinstance(key, Importance):
            return share
        rule, conclusion = key.rule, key.conclusion
        if rule and rule.name in self.editable.fixed_rules:
            return None
        if conclusion.value is None:
            return share if conclusion.weight < 1 else None
        if conclusion.name not in self.editable.outputs:
            return None
        penalty = (
            self.penalties.get(rule.name, regularisation.weight_penalty) if rule else regularisation.weight_penalty
        )
        least = -math.inf if self.base.logic == "additive" else 0.0
        return replace(Tunable.of(key), unit=1 / self.scales[conclusion.name], least=least, penalty=penalty)


def tidy(wiring: RuleBase, declared: RuleBase) -> RuleBase:
    """A trained wiring as the language can write it: weights from 0 to 1, and no faint connection or idle new term."""
    largest = _largest_weights(wiring)

    def kept(each: Conclusion, is_new: bool) -> Sequence[Conclusion]:
        if each.value is None:
            return [replace(each, weight=max(each.weight, _LEAST_CONCEPT_WEIGHT))]
        if abs(each.weight) * (wiring.outputs[each.name].calibration or 1) <= (hp.Backprop.faint if is_new else 0):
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
