"""What only hes has, put exactly in terms of numbers and their terms, or else refused."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from math import comb

from hes.counting import listed
from hes.exchange.exporting import Plain
from hes.exchange.sampling import refuse_singletons
from hes.exchange.system import Unfit, distinct, shown
from hes.exchange.terms import ALWAYS
from hes.language import conditions as tree
from hes.language.conditions import And, Condition, Constant, HasTerm, Not, Or, at_least, walk
from hes.language.faults import MAX_NESTING
from hes.language.printer import print_condition, print_number
from hes.language.source import SyntaxNode
from hes.language.tree import Conclusion, Input, LogicChoice, Output, Rule, RuleBase, Term, Title

_MOST_TESTS = 500  # In one rule, once its concepts are written out.
_MOST_COMBINATIONS = 98  # That an AT LEAST may be written out as.
_SCORE_TERMS = tuple(
    Term(name, "formula", (), formula=Constant(value))
    for name, value in (("vote_for", 1.0), ("vote_against", -1.0), ("no_vote", 0.0))
)
# What has no place in the other formats, and changes no estimate or score.
_LEFT_OUT = {
    "question": "ASK",
    "unit": "units",
    "column": "COLUMN",
    "codes": "CODES",
    "blank": "BLANK",
    "protected": "PROTECTED",
    "costs": "COST",
    "advice": "ADVICE",
    "needs": "NEEDS",
    "margin": "MARGIN",
    "calibration": "CALIBRATION",
    "because": "BECAUSE",
    "tests": "TEST",
    "network_file": "the network",
}


def lowered(base: RuleBase) -> Plain:
    refuse_singletons(base)
    return _Lowering(base).plain()


class _Lowering:
    def __init__(self, base: RuleBase) -> None:
        self.base, self.notes = base, list[str]()
        self.inputs = {name: self._input(each) for name, each in base.inputs.items()}
        pairs = [(name, value) for name, output in base.outputs.items() for value in output.values]
        names = distinct([*base.variables, *(f"{name}_score_{value}" for name, value in pairs)], "score")
        self.scores = dict(zip(pairs, names[len(base.variables) :], strict=True))
        self.concluders: dict[str, list[tuple[Rule, Conclusion]]] = {}
        for rule in base.rules.values():
            for each in rule.conclusions:
                self.concluders.setdefault(each.name, []).append((rule, each))
        self.tests_left = _MOST_TESTS

    def plain(self) -> Plain:
        base = self.base
        outputs = [each for output in base.outputs.values() for each in self._outputs(output)]
        rules = [self._rule(rule) for rule in base.rules.values() if any(each.value for each in rule.conclusions)]
        always = [(self._conclusion(each.conclusion), each.place) for each in base.defaults]
        always += [(Conclusion(name, "no_vote"), base.outputs[of].place) for (of, _), name in self.scores.items()]
        rules += (Rule("default", self._always(), (said,), place=place) for said, place in always)
        rules = [replace(r, name=name) for r, name in zip(rules, distinct((r.name for r in rules), "r"), strict=True)]
        _check_sums(rules, {output.name: output for output in outputs})
        owners: list[object] = [base, *base.variables.values(), *base.rules.values()]
        if left_out := [word for field, word in _LEFT_OUT.items() if any(_has(each, field) for each in owners)]:
            self.notes.append(f"This format has no place for {listed(left_out, 'or', most=20)}.")
        return Plain(
            RuleBase((*base.every(Title), *base.every(LogicChoice), *self.inputs.values(), *outputs, *rules)),
            self.notes,
        )

    def _input(self, variable: Input) -> Input:
        name = variable.name
        if variable.only_if:
            raise Unfit(variable.only_if, f"ONLY IF, under {shown(name)}, has no counterpart in this format.")
        if variable.kind == "number":
            return variable
        if variable.kind == "fact":
            self.notes.append(f"{shown(name)} is 1 for yes and 0 for no.")
            return Input(name, range=(0, 1), terms=(Term("yes", "rising", (0, 1)),), place=variable.place)
        codes = ", ".join(f"{at} for {shown(value)}" for at, value in enumerate(variable.values))
        self.notes.append(f"{shown(name)} is {codes}.")
        terms = tuple(Term(value, "triangle", (at - 1, at, at + 1)) for at, value in enumerate(variable.values))
        return Input(
            name, range=(0, max(len(terms) - 1 + variable.allows_others, 1)), terms=terms, place=variable.place
        )

    def _outputs(self, output: Output) -> Iterator[Output]:
        for term in output.terms:
            if term.formula and not self._uses_inputs_alone(term.formula):
                message = f"The formula of {shown(term.name)} can be carried over only if it uses inputs alone."
                raise Unfit(term, message)
        if output.kind == "number":
            yield output
            return
        self.notes.append(f"{shown(output.name)} becomes a score for each class. The highest is the rules' answer.")
        score = Output("", "number", terms=_SCORE_TERMS, method="weighted_sum", aggregation=self.base.aggregation)
        yield from (replace(score, name=self.scores[output.name, value], place=output.place) for value in output.values)

    def _uses_inputs_alone(self, formula: tree.Formula) -> bool:
        has_condition = any(isinstance(part, tree.DegreeOf) for part in walk(formula))
        return not has_condition and all(name in self.base.inputs for name in tree.names_in(formula))

    def _rule(self, rule: Rule) -> Rule:
        if rule.standing == "decisive":
            raise Unfit(rule, f"DECISIVE, in rule {shown(rule.name)}, has no counterpart in this format.")
        self.tests_left = _MOST_TESTS + len(tree.leaves(rule.condition))
        conclusions = tuple(self._conclusion(each) for each in rule.conclusions if each.value is not None)
        return replace(rule, condition=self._condition(rule.condition, rule, 0), conclusions=conclusions)

    def _conclusion(self, said: Conclusion) -> Conclusion:
        if (score := self.scores.get((said.name, said.value or ""))) is None:
            return said
        return Conclusion(score, "vote_against" if said.against else "vote_for", said.weight)

    def _condition(self, part: Condition, rule: Rule, depth: int) -> Condition:
        self.tests_left -= isinstance(part, tree.Leaf)
        if self.tests_left < 0 or depth > MAX_NESTING:
            raise Unfit(rule, f"Rule {shown(rule.name)} grows too long when its concepts are written out.")
        is_minmax = self.base.operators == ("min", "max")
        match part:
            case HasTerm(name) if name not in self.base.derived:
                return part
            case tree.Fact(name):
                return HasTerm(name, "yes")
            case tree.OneOf(name, values):
                return at_least(1, tuple(HasTerm(name, value) for value in values))
            case tree.Compare(name) if name in self.inputs:
                return self._comparison(part)
            case Not(operand):
                return tree.negated(self._condition(operand, rule, depth + 1))
            case tree.Holds(name):
                return self._condition(self._concept(name), rule, depth + 1)
            case And() | Or() | tree.AtLeast() if tree.needed(part) in (1, len(part.operands)):
                return at_least(tree.needed(part), tuple(self._condition(p, rule, depth + 1) for p in part.operands))
            case tree.AtLeast(operands, count) if is_minmax and comb(len(operands), count) <= _MOST_COMBINATIONS:
                return self._condition(Or(tuple(map(And, combinations(operands, count)))), rule, depth)
        is_derived = isinstance(part, tree.Leaf) and part.name in self.base.derived
        raise _lacking(part, rule, ", since it rests on a DERIVED number" if is_derived else "")

    def _concept(self, name: str) -> Condition:
        for rule, each in self.concluders[name]:
            if each.weight != 1:
                raise Unfit(rule, f"The concept {shown(name)} has a weight here, which this format cannot hold.")
        return at_least(1, tuple(rule.condition for rule, _ in self.concluders[name]))

    def _comparison(self, test: tree.Compare) -> Condition:
        at = test.threshold
        if test.operator == "=":
            return self._test(test.name, Term(f"at_{print_number(at)}", "triangle", (at, at, at)))
        shape, word = ("rising", "from") if test.operator in (">=", "<") else ("falling", "up_to")
        holds = self._test(test.name, Term(f"{word}_{print_number(at)}", shape, (at, at)))
        return holds if "=" in test.operator else Not(holds)

    def _always(self) -> Condition:
        if not self.inputs:
            raise Unfit(1, "A system needs at least one input in this format.")
        return self._test(next(iter(self.inputs)), Term("any_value", *ALWAYS))

    def _test(self, name: str, term: Term) -> HasTerm:
        """A test of a new term, which the input gets unless it has it already."""
        variable = self.inputs[name]
        if term not in variable.terms:
            term = replace(term, name=distinct([*(each.name for each in variable.terms), term.name], "term")[-1])
            self.inputs[name] = replace(variable, terms=(*variable.terms, replace(term, place=variable.place)))
        return HasTerm(name, term.name)


def _has(owner: object, field: str) -> bool:
    """A number that is stated counts, even if it is 0."""
    value = getattr(owner, field, None)
    return isinstance(value, float) or bool(value)


def _lacking(part: Condition, rule: SyntaxNode, why: str = "") -> Unfit:
    message = f"{shown(print_condition(part))} has no counterpart in this format{why}."
    return Unfit(part if part.place else rule, message)


def _check_sums(rules: list[Rule], outputs: dict[str, Output]) -> None:
    """Our test of an output's term stops at 1, and fuzzylite's does not."""
    counts = Counter((each.name, each.value) for rule in rules for each in rule.conclusions)
    for rule in rules:
        for test in tree.leaves(rule.condition):
            is_sum = test.name in outputs and outputs[test.name].settings.aggregation == "sum"
            if isinstance(test, HasTerm) and is_sum and counts[test.name, test.term] > 1:
                raise _lacking(test, rule)
