"""Votes that go against a `RAISES` or `LOWERS`."""

from collections.abc import Iterator
from dataclasses import replace

from hes.checks.findings import Diagnostic, place_of
from hes.language.lexer import print_name
from hes.language.printer import print_conclusion, print_direction
from hes.language.tree import RuleBase


def find_wrong_directions(base: RuleBase) -> Iterator[Diagnostic]:
    """At most one finding for each rule and name."""
    outputs = {each.output: None for variable in base.variables.values() for each in variable.directions}
    if not outputs:
        return
    from hes.engine.directions import Directions, Trend, TrendFinder  # The usual check gets by without NumPy.

    finder, told = TrendFinder(base), set()
    for output in outputs:
        for rule, vote, name, direction, trend in Directions(finder, output).find_breaches():
            if (rule.name, name) in told:
                continue
            told.add((rule.name, name))
            said, number = print_conclusion(replace(vote, weight=1.0)), print_name(name)
            clause = f"{number} {print_direction(direction)} (line {place_of(direction).line})"
            if trend == Trend.EITHER:
                how = f"may go against {clause}: its vote {said} can move either way with {number}"
            else:
                is_for = (vote.value == direction.value) != vote.against
                change = "grows" if (trend == Trend.RISES) == is_for else "fades"
                when = f"when {number} is yes" if base.variables[name].kind == "fact" else f"as {number} rises"
                how = f"goes against {clause}: its vote {said} {change} {when}"
            remedy = "Change its condition or its conclusion. If the rule is right, take out that clause."
            message = f"Rule {print_name(rule.name)} {how}."
            yield Diagnostic("wrong direction", "warning", rule.name, place_of(rule), message, remedy)
