"""Readable names for new terms, concepts and rules, and a `BECAUSE` with the support of each new rule."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import numpy as np

from hes.cases.numerals import round_number
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language import conditions as tree
from hes.language.conditions import AtLeast, Condition, HasTerm, Holds, Junction, Not, walk
from hes.language.edits import remove_statements
from hes.language.lexer import tidy_name
from hes.language.printer import print_condition, print_number
from hes.language.tree import Concept, Conclusion, Output, Rule, RuleBase, Statement, Term, Variable

_LONGEST_NAME = 40
_PLAIN_SUPPORT = 0.05  # How much commoner its class must be where a rule holds, for that to speak for itself.
_COUNTS = {1: "any", 2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}
_DEGREES = {1: [""], 2: ["", "very_"], 3: ["fairly_", "", "very_"], 4: ["fairly_", "", "very_", "extremely_"]}


def with_named_terms(base: RuleBase, declared: RuleBase) -> RuleBase:
    """New terms are `low`, `high` and so on. Beside terms of the expert's they say where they are half true."""
    names: dict[tuple[str, str], str] = {}

    def rename(statement: Statement) -> Statement:
        if not isinstance(statement, Variable):
            return statement
        old = statement.terms[: len(declared.variables[statement.name].terms)]
        new = sorted(statement.terms[len(old) :], key=lambda term: (term.shape == "rising", sum(term.points)))
        taken = [term.name for term in old]
        for term in new:
            taken.append(tidy_name(_term_words(term, new, beside_others=bool(old)), taken))
            names[statement.name, term.name] = taken[-1]
        return replace(statement, terms=(*old, *(replace(term, name=names[statement.name, term.name]) for term in new)))

    def follow(part: Condition) -> Condition:
        return replace(part, term=names.get((part.name, part.term), part.term)) if isinstance(part, HasTerm) else part

    return _rewriting(base.with_statements(list(map(rename, base.statements))), base.rules, follow)


def _term_words(term: Term, family: list[Term], beside_others: bool) -> str:
    rises = term.shape == "rising"
    alike = [each for each in family if each.shape == term.shape][:: 1 if rises else -1]
    if not beside_others and len(alike) in _DEGREES:
        return _DEGREES[len(alike)][alike.index(term)] + ("high" if rises else "low")
    middle = _middle(term)
    if sum(_middle(each) == middle for each in alike) > 1:
        words = f"{term.shape} {' to '.join(map(print_number, term.points))}"
    else:
        words = f"{'above' if rises else 'below'} {print_number(middle)}"
    return words.replace("-", "minus ")


def _middle(ramp: Term) -> float:
    """A round number at which it is about half true."""
    start, end = ramp.points
    return round_number((start + end) / 2, 2 * (end - start))


def concept_candidates(
    base: RuleBase, rules: Collection[str], proven: Collection[Condition]
) -> tuple[list[Condition], int]:
    """Parts of these rules that could be concepts, and how many of the first deserve to be.

    A part does if it is used twice and has three tests or more, or if the genetic search has `proven` it.
    """
    wholes = [base.rules[name].condition for name in rules]
    uses = Counter(part for whole in wholes for part in walk(whole) if isinstance(part, Junction))
    deserving: list[Condition] = [
        part for part, count in uses.most_common() if part in proven or (count > 1 and len(tree.leaves(part)) > 2)
    ]
    others = [part for part in (*uses, *wholes) if not isinstance(part, Holds)]
    return list(dict.fromkeys([*deserving, *others])), len(deserving)


def with_concept(base: RuleBase, rules: Collection[str], part: Condition) -> RuleBase:
    """The part becomes a concept, named and described after its members."""
    taken = [*base.variables, *base.concepts]
    concept = Concept(tidy_name(_concept_words(part), taken), _description(part))
    definition = Rule(tidy_name(f"define {concept.name}", base.rules), part, (Conclusion(concept.name),))
    statements = list(_rewriting(base, rules, lambda each: Holds(concept.name) if each == part else each).statements)
    first_use = next(at for at, (a, b) in enumerate(zip(statements, base.statements, strict=True)) if a != b)
    statements.insert(first_use, definition)
    concepts = [at + 1 for at, each in enumerate(statements) if isinstance(each, Concept)]
    outputs = [at for at, each in enumerate(statements) if isinstance(each, Output)]
    statements.insert(concepts[-1] if concepts else outputs[0], concept)
    return base.with_statements(statements)


def with_named_rules(base: RuleBase, before: RuleBase, cases: Cases) -> RuleBase:
    """A new rule never takes the name of one that was removed."""
    new = [rule for name, rule in base.rules.items() if name not in before.rules]
    degrees = Program(base).bounds(cases, [rule.condition for rule in new])[:, 0]
    taken, renamed = [*before.rules, *base.rules], {}
    for rule, row in zip(new, degrees, strict=True):
        name = rule.name if rule.conclusions[0].value is None else tidy_name(_shortened(_words(rule.condition)), taken)
        taken.append(name)
        renamed[rule.name] = replace(rule, name=name, because=_support(base, rule, row > 0.5, cases))
    return base.with_each(Rule, lambda rule: renamed.get(rule.name, rule))


def _support(base: RuleBase, rule: Rule, holds: np.typing.NDArray[np.bool_], cases: Cases) -> str:
    conclusion = max(rule.conclusions, key=lambda each: (not each.against, each.weight))
    if conclusion.value is None:
        return f"Learned from cases: it holds in {holds.sum():,} of {len(cases):,}."
    known, code = cases.labelled(conclusion.name), base.outputs[conclusion.name].values.index(conclusion.value)
    is_class, holds = cases.labels[conclusion.name] == code, holds & known
    met, found = int(holds.sum()), int((holds & is_class).sum())
    support = (
        f"Learned from cases: {found:,} of the {met:,} where it holds were {conclusion.value}, "
        f"against {is_class.sum():,} of all {known.sum():,}."
    )
    direction = -1 if conclusion.against else 1
    if not met or direction * (found / met - is_class.sum() / known.sum()) > _PLAIN_SUPPORT:
        return support
    # Such a rule looks groundless by itself. It is there because of what the others make of its cases.
    said = int((Program(remove_statements(base, [rule])).run(cases.take(holds))[conclusion.name].answer == code).sum())
    corrects = f" It corrects the other rules, which alone say {conclusion.value} in {said:,} of the {met:,}."
    return support + corrects if direction * (found - said) > 0 else support


def _rewriting(base: RuleBase, rules: Collection[str], change: Callable[[Condition], Condition]) -> RuleBase:
    def change_rule(rule: Rule) -> Rule:
        condition = tree.rewrite(rule.condition, change)
        return rule if condition == rule.condition else replace(rule, condition=condition)

    return base.with_each(Rule, lambda rule: change_rule(rule) if rule.name in rules else rule)


def _words(condition: Condition) -> Iterator[str]:
    """A phrase for each part."""
    match condition:
        case AtLeast():
            yield _concept_words(condition)
        case Junction():
            yield from (phrase for part in condition.operands for phrase in _words(part))
        case Not(operand=HasTerm() | tree.OneOf() as test):
            yield f"{test.name} not {_predicate(test)}"
        case Not():
            yield "not " + _shortened(_words(condition.operand))
        case HasTerm() | tree.OneOf():
            yield f"{condition.name} {_predicate(condition)}"
        case _:
            yield condition.name


def _predicate(test: HasTerm | tree.OneOf) -> str:
    return test.term if isinstance(test, HasTerm) else " or ".join(test.values)


def _concept_words(part: Condition) -> str:
    if not isinstance(part, Junction):
        return _shortened(_words(part)) + " sign"
    count, size = tree.count_needed(part), len(part.operands)
    share = "all" if count == size else _COUNTS.get(count, "most")
    return _shortened(iter([f"{share} of", *tree.names_in(part)]), least=2)


def _shortened(phrases: Iterator[str], least: int = 1) -> str:
    words = list(phrases)
    while len(words) > least and len(" ".join(words)) > _LONGEST_NAME:
        words.pop()
    return " ".join(words)


def _description(part: Condition) -> str:
    if not isinstance(part, Junction):
        return print_condition(part)
    count, size = tree.count_needed(part), len(part.operands)
    members = ", ".join(print_condition(each) for each in part.operands)
    words = members.replace(" IS NOT ", " is not ").replace(" IS ", " is ").replace("NOT ", "not ")
    return f"{'all' if count == size else 'any' if count == 1 else f'at least {count}'} of: {words}"
