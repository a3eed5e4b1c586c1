"""Conditions, formulas and answers in plain words, apart from any case."""

import re

from hes.counting import listed
from hes.explanation.wording import format_number, split_item, word_name, word_value
from hes.language.conditions import (
    And,
    AtLeast,
    Compare,
    Condition,
    Fact,
    Formula,
    HasTerm,
    Holds,
    IsUnknown,
    Junction,
    Leaf,
    Not,
    OneOf,
    Operation,
    Proved,
    Quantity,
    Relation,
)
from hes.language.lexer import print_number
from hes.language.printer import find_unknown_list, print_formula
from hes.language.tree import Concept, Conclusion, Output, Rule, RuleBase, Variable

RELATIONS = {"<": "below", "<=": "at most", "=": "exactly", ">=": "at least", ">": "above"}
OPPOSITES = {"<": "not below", "<=": "above", "=": "not", ">=": "below", ">": "not above"}
_IN_TIME = {"below": "before", "at most": "on or before", "exactly": "on", "at least": "on or after", "above": "after"}
_YES_AND_NO = (("yes", "no"), ("true", "false"), ("present", "absent"), ("positive", "negative"))
_NAMED_AFTER_A_LIMIT = re.compile(r"(above|below|over|under|rising|falling)_(minus_)?\d[\d_]*(to_\w+)?", re.IGNORECASE)
_RESTATES_TESTS = re.compile(r"[_<>=]| of: | is .* (and|or) | (and|or) .* is ")
_COUNTS_CASES = ("Learned from cases", "The class is ")  # How the BECAUSE of a learned rule starts.
_PLURAL = re.compile(r"((?! (of|in|on|at|for|from|with) ).)*((?<![isu])s\b| and )", re.IGNORECASE)
_WORD = re.compile(r'"[^"]*"|[^\W\d]\w*')


def word_concept(concept: Concept) -> str:
    """Its description will do for a label, unless that only restates its tests, as that of a learned concept does."""
    is_prose = concept.description and not _RESTATES_TESTS.search(concept.description)
    return concept.description.rstrip(".") if is_prose and not concept.label else word_name(concept)


def is_learned(because: str) -> bool:
    return because.startswith(_COUNTS_CASES)


def find_yes(output: Output) -> str | None:
    """Of two classes such as `present` and `absent`, the one that says yes."""
    spelled = {value.casefold(): value for value in output.values}
    return next((spelled[yes] for yes, no in _YES_AND_NO if spelled.keys() == {yes, no}), None)


def word_answer(output: Output, value: str) -> str:
    """As a clause: "heart disease is present"."""
    words = word_value(output, value)
    subject = f"the answer on {word_name(output)}" if words.casefold() in ("yes", "no") else word_name(output)
    return f"{subject} is {words}"


def word_side(output: Output, value: str) -> str:
    """What follows "speaks": "for heart disease" says more than "for present"."""
    if (yes := find_yes(output)) and not output.value_labels:
        return f"{'for' if value == yes else 'against'} {word_name(output)}"
    return f"for “{word_value(output, value)}”"


def with_article(words: str) -> str:
    return words if re.match(r"(the|an?|his|her|their|its) ", words, re.IGNORECASE) else f"the {words}"


def find_compared(base: RuleBase, test: Leaf) -> tuple[str, str] | None:
    """The two numbers that a test compares, as one does that sets their difference against 0."""
    if isinstance(test, Relation):
        return test.name, test.other
    if isinstance(test, Compare) and test.threshold == 0 and test.name in base.derived:
        match base.derived[test.name].formula:
            case Operation(operator="-", operands=(Quantity(name=left), Quantity(name=right))):
                return left, right
    return None


def word_relation(variable: Variable, operator: str, *, negated: bool) -> str:
    words = (OPPOSITES if negated else RELATIONS)[operator]
    bare = words.removeprefix("not ")
    return words.replace(bare, _IN_TIME.get(bare, bare)) if variable.is_date else words


def word_limits(variable: Variable, test: HasTerm) -> tuple[str, str] | None:
    """For a ramp with a name such as `above_260`: what is so wherever it holds at all, and wherever it falls short."""
    term = variable.term(test.term)
    if test.hedges or term.shape not in ("rising", "falling") or not _NAMED_AFTER_A_LIMIT.fullmatch(term.name):
        return None
    if term.height != 1 or term.name in dict(variable.value_labels):
        return None
    above, below = f"above {print_number(term.points[0])}", f"below {print_number(term.points[1])}"
    return (above, below) if term.shape == "rising" else (below, above)


def word_term(variable: Variable, name: str) -> str:
    """Such as "high", or "above 0.28" for `above_0_28`."""
    limits = word_limits(variable, HasTerm(variable.name, name))
    return limits[0] if limits else word_value(variable, name)


def word_predicate(variable: Variable, test: Leaf) -> str:
    """What follows the "is"."""
    if isinstance(test, HasTerm):
        return " ".join([*test.hedges, word_value(variable, test.term)])
    if isinstance(test, OneOf | Proved):
        return listed((word_value(variable, value) for value in test.values), "or")
    return "unknown"


def word_inclusion(whole: str, *, negated: bool) -> str:
    """Of a list, up to its value: "signs include", but "history includes"."""
    if _PLURAL.match(whole):
        return f"{whole} {'do not ' * negated}include"
    return f"{whole} {'does not include' if negated else 'includes'}"


def word_test(base: RuleBase, test: Leaf, *, negated: bool = False) -> str:
    """Such as "age is not very old"."""
    if isinstance(test, Holds):
        return word_concept(base.concepts[test.name]) + ": no" * negated
    variable = base.variables[test.name]
    name = word_name(variable)
    if item := split_item(variable):
        if isinstance(test, IsUnknown):
            return f"{item[0]}: {'given' if negated else 'not given'}"
        return f"{word_inclusion(item[0], negated=negated)} {item[1]}"
    if isinstance(test, Fact):
        return f"{name}: {'no' if negated else 'yes'}"
    if isinstance(test, Compare | Relation):
        limit = f"{format_number(test.threshold)} {variable.unit}".rstrip() if isinstance(test, Compare) else ""
        if pair := find_compared(base, test):
            name, limit = word_name(base.variables[pair[0]]), with_article(word_name(base.variables[pair[1]]))
        return f"{name} is {word_relation(variable, test.operator, negated=negated)} {limit}"
    if isinstance(test, HasTerm) and (limits := word_limits(variable, test)):
        return f"{name} is {limits[negated]} {variable.unit}".rstrip()
    return f"{name} is {'not ' if negated else ''}{word_predicate(variable, test)}"


def word_condition(base: RuleBase, condition: Condition) -> str:
    """As a clause that can follow "if"."""

    def word_part(part: Condition) -> str:
        return f"({word_condition(base, part)})" if isinstance(part, Junction) else word_condition(base, part)

    match condition:
        case AtLeast(count=count, operands=operands):
            return f"at least {count} of these hold: {'; '.join(map(word_part, operands))}"
        case Junction(operands=(IsUnknown() as first, *_)) if find_unknown_list(condition):
            return word_test(base, first)
        case Junction(operands=operands):
            return (" and " if isinstance(condition, And) else " or ").join(map(word_part, operands))
        case Not(operand=operand) if not isinstance(operand, Leaf):
            return f"not ({word_condition(base, operand)})"
    test = condition.operand if isinstance(condition, Not) else condition
    assert isinstance(test, Leaf)
    if isinstance(test, Fact) and not split_item(base.variables[test.name]):
        return f"{word_name(base.variables[test.name])} is {'yes' if test is condition else 'no'}"
    return word_test(base, test, negated=test is not condition)


def word_conclusion(base: RuleBase, rule: Rule, conclusion: Conclusion) -> str:
    if conclusion.value is None:
        return f"that shows {word_concept(base.concepts[conclusion.name])}"
    output = base.outputs[conclusion.name]
    if rule.standing == "decisive" and not conclusion.against:
        return word_answer(output, conclusion.value)
    verb = "rules out" if rule.standing == "decisive" else "speaks against" if conclusion.against else "speaks for"
    return f"that {verb} “{word_name(output)}: {' '.join([*conclusion.hedges, word_value(output, conclusion.value)])}”"


def word_formula(base: RuleBase, formula: Formula) -> str:
    """With labels for its names, and the signs of a printed page."""

    def word(found: re.Match[str]) -> str:
        name = found[0].strip('"')
        if name in ("IS", "HAS", "NOT", "AND", "OR"):
            return name.lower()
        return word_name(base.variables[name]) if name in base.variables else name.replace("_", " ")

    return _WORD.sub(word, print_formula(formula).replace(" * ", " × ").replace(" - ", " − "))
