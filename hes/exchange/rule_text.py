"""Rules as FLL and FCL write them: `if a is low and b is not very high then y is small with 0.5`."""

from collections.abc import Sequence
from dataclasses import replace

from hes.exchange.system import ANY, Unfit, on_line, shown
from hes.exchange.tokens import Tokens
from hes.language.conditions import And, Condition, HasTerm, Junction, Not, Or
from hes.language.faults import MAX_NESTING, TOO_DEEP
from hes.language.printer import print_number
from hes.language.tree import Conclusion, Rule

HEDGES = ("very", "somewhat", "extremely", "seldom")
_AFTER_TERMS = ("", "AND", "OR", "THEN", "WITH", ")", ",", ";", "RULE", "END_RULEBLOCK")


class RuleReader:
    def __init__(self, tokens: Tokens, *, left_to_right: bool = False) -> None:
        """With `left_to_right`, AND binds no tighter than OR."""
        self.tokens, self.left_to_right = tokens, left_to_right
        self.ambiguous_lines: list[int] = []  # Where that makes a difference.

    def rule(self, name: str) -> Rule:
        tokens, line = self.tokens, self.tokens.line
        tokens.expect("IF")
        condition = self._condition()
        tokens.expect("THEN")
        said = [self._conclusion()]
        while tokens.takes("AND", ","):
            said.append(self._conclusion())
        # A single weight at the end is the whole rule's. The standard also lets each conclusion have its own.
        shared = said[-1][1] if all(weight is None for _, weight in said[:-1]) else None
        weights = [next(each for each in (weight, shared, 1.0) if each is not None) for _, weight in said]
        conclusions = [replace(each, weight=weight) for (each, _), weight in zip(said, weights, strict=True)]
        return Rule(name, condition, with_carried_hedges(conclusions, line), place=on_line(line))

    def _condition(self) -> Condition:
        groups, turns = [[self._part()]], 0  # Conditions joined by AND, which OR joins in turn.
        while self.tokens.peek() in ("AND", "OR"):
            if self.tokens.takes("OR"):
                groups.append([self._part()])
                continue
            if len(groups) > 1:
                self.ambiguous_lines.append(self.tokens.line)
                if self.left_to_right:
                    groups, turns = [[_either(groups)]], turns + 1
            if turns > MAX_NESTING // 2:
                raise Unfit(self.tokens.line, TOO_DEEP)
            self.tokens.expect("AND")
            groups[-1].append(self._part())
        return _either(groups)

    def _part(self) -> Condition:
        tokens = self.tokens
        with tokens.nested():
            if tokens.peek(1) != "IS" and tokens.takes("NOT"):
                return Not(self._part())
            if tokens.takes("("):
                inner = self._condition()
                tokens.expect(")")
                return inner
        place = on_line(tokens.line)
        name, term, hedges, negated = self._statement()
        test = HasTerm(name, ANY if term == "any" else term, hedges, place=place)
        return Not(test) if negated else test

    def _conclusion(self) -> tuple[Conclusion, float | None]:
        bracketed = self.tokens.takes("(")
        name, term, hedges, negated = self._statement()
        if bracketed:
            self.tokens.expect(")")
        return Conclusion(name, term, 1.0, negated, hedges), self.tokens.number() if self.tokens.takes("WITH") else None

    def _statement(self) -> tuple[str, str, tuple[str, ...], bool]:
        tokens = self.tokens
        line, name, words = tokens.line, tokens.name("the name of a variable"), []
        tokens.expect("IS")
        while tokens.peek().lower() in (*HEDGES, "not") and tokens.peek(1) not in _AFTER_TERMS:
            words.append(tokens.name().lower())
        return name, tokens.name("the name of a term"), *_negation_outermost(words, line)


def _either(groups: list[list[Condition]]) -> Condition:
    options = [group[0] if len(group) == 1 else And(tuple(group)) for group in groups]
    return options[0] if len(options) == 1 else Or(tuple(options))


def _negation_outermost(words: Sequence[str], line: int) -> tuple[tuple[str, ...], bool]:
    """The hedges, and whether they are negated. `extremely` and `seldom` are symmetric, so `not` may pass them."""
    if len(words) > MAX_NESTING:
        raise Unfit(line, TOO_DEEP)
    hedges, negated = list[str](), False
    for word in reversed(words):
        if negated and word in ("very", "somewhat"):
            raise Unfit(line, f"{shown(' '.join(words))} cannot be carried over: here NOT comes before any hedge.")
        if word == "not":
            negated = not negated
        else:
            hedges.insert(0, word)
    return tuple(hedges), negated


def with_carried_hedges(conclusions: Sequence[Conclusion], line: int) -> tuple[Conclusion, ...]:
    """In fuzzylite, a hedge in one conclusion also acts on all the rule's later ones. This spells that out."""
    carried, found = list[str](), []
    for each in conclusions:
        carried = [*_modifiers(each.hedges, each.against), *carried]
        hedges, against = _negation_outermost(carried, line)
        found.append(replace(each, hedges=hedges, against=against))
    return tuple(found)


def rule_text(rule: Rule, *, standard: bool = False) -> str:
    """In fuzzylite's spelling or the standard's. All of the rule's conclusions must have the same weight."""
    said = (_statement(each.name, each.value or "", each.hedges, each.against, standard) for each in rule.conclusions)
    weight, cased = rule.conclusions[0].weight, str.upper if standard else str.lower
    joint = ", " if standard else " and "
    text = f"{cased('if')} {_condition_text(rule.condition, standard)} {cased('then')} {joint.join(said)}"
    return text if weight == 1 else f"{text} {cased('with')} {print_number(weight)}"


def _modifiers(hedges: Sequence[str], negated: bool) -> list[str]:
    return ["not", *hedges] if negated else list(hedges)


def _statement(name: str, term: str, hedges: Sequence[str], negated: bool, standard: bool) -> str:
    words = " ".join(["is", *_modifiers(hedges, negated)])
    return f"{name} {words.upper() if standard else words} {term}"


def _condition_text(condition: Condition, standard: bool) -> str:
    match condition:
        case HasTerm(name, term, hedges) | Not(HasTerm(name, term, hedges)):
            return _statement(name, term, hedges, isinstance(condition, Not), standard)
        case Not(operand):
            return f"NOT ({_condition_text(operand, standard)})"
    assert isinstance(condition, Junction)
    texts = ((_condition_text(each, standard), isinstance(each, Junction)) for each in condition.operands)
    joint = " and " if isinstance(condition, And) else " or "
    return (joint.upper() if standard else joint).join(f"({text})" if nested else text for text, nested in texts)
