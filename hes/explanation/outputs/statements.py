"""What a test asks, and what it found in a case, in plain words."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hes.counting import listed
from hes.engine.answers import TOLERANCE
from hes.explanation.structure import Finding
from hes.explanation.wording import degree_text, degree_word, estimate_text, four_digits
from hes.explanation.working.situation import Situation
from hes.language.conditions import Compare, Fact, HasTerm, IsUnknown, Leaf, OneOf, Proved
from hes.language.lexer import print_number

_RELATIONS = {"<": "below", "<=": "at most", "=": "exactly", ">=": "at least", ">": "above"}
_OPPOSITES = {"<": "not below", "<=": "above", "=": "not", ">=": "below", ">": "not above"}


class Statement(NamedTuple):
    fact: str  # "age is 63 years".
    remark: str = ""  # What the test makes of it: "largely older, 0.90".

    def __str__(self) -> str:
        return f"{self.fact} ({self.remark})" if self.remark else self.fact


def merged(statements: Iterable[Statement]) -> tuple[str, ...]:
    """Each fact once, with all the remarks on it."""
    remarks: dict[str, dict[str, None]] = {}
    for fact, remark in statements:
        remarks.setdefault(fact, {})[remark] = None
    return tuple(str(Statement(fact, "; ".join(filter(None, each)))) for fact, each in remarks.items())


def label_of(test: Leaf, *, negated: bool = False) -> str:
    """A test in plain words: "age is not very old"."""
    if isinstance(test, Fact):
        return f"{test.name} is {'no' if negated else 'yes'}"
    if isinstance(test, Compare):
        return f"{test.name} is {(_OPPOSITES if negated else _RELATIONS)[test.operator]} {print_number(test.threshold)}"
    return f"{test.name} is {'not ' if negated else ''}{_predicate(test)}"


def _predicate(test: Leaf) -> str:
    if isinstance(test, HasTerm):
        return " ".join([*test.hedges, test.term])
    return listed(test.values, "or") if isinstance(test, OneOf | Proved) else "unknown"


def statement_of(test: Leaf, situation: Situation, found: Mapping[str, Finding], *, negated: bool) -> Statement:
    """What is so in this case. `negated` says that a NOT stands before the test."""
    low, high = situation.rules.bounds(test)
    holds, fails = low >= 1 - TOLERANCE, high <= TOLERANCE
    if isinstance(test, Proved):
        answers = situation.run.answers[test.name]
        proved = answers.output.values[answers.answer[0]] if answers.proved[0] else "no class"
        return Statement(f"the rules prove {proved} for {test.name}")
    if isinstance(test, HasTerm) and test.name in situation.base.outputs:
        return Statement(f"the rules conclude that {label_of(test)} to degree {degree_text(low, high)}")
    if isinstance(test, IsUnknown):
        return Statement(f"{test.name} {'was given' if fails else 'was not given' if holds else 'has not been asked'}")
    finding = found.get(test.name) or _estimated(situation, test.name)
    fact = f"{test.name} is {'taken as ' if finding.status == 'assumed' else ''}{finding.text}"
    if isinstance(test, Fact) or (finding.value is None and finding.low is None and finding.high is None):
        return Statement(fact)
    if isinstance(test, Compare):
        if finding.status == "derived" and finding.low and four_digits(finding.low) == four_digits(test.threshold):
            fact = f"{test.name} is {finding.low:.10g} {finding.unit}".rstrip()  # Rounding would hide the side.
        relation = f"{(_OPPOSITES if fails else _RELATIONS)[test.operator]} {print_number(test.threshold)}"
        return Statement(fact, relation if holds or fails else f"perhaps {relation}")
    if holds and (isinstance(test, OneOf) or finding.text == _predicate(test)):
        return Statement(fact)
    return Statement(fact, _membership(_predicate(test), low, high, negated=negated))


def _membership(term: str, low: float, high: float, *, negated: bool) -> str:
    """The degree that it gives is the one that the rule works with."""
    if low >= 1 - TOLERANCE:
        return term
    if high <= TOLERANCE:
        return f"not {term}"
    word = degree_word(low) if high - low <= TOLERANCE else "perhaps"
    if negated:
        return f"{word} {term}, so not {term} to degree {degree_text(1 - high, 1 - low)}"
    return f"{word} {term}, {degree_text(low, high)}"


def _estimated(situation: Situation, name: str) -> Finding:
    """A numeric output, as the conditions that test it see it."""
    answers = situation.run.answers[name]
    output, value = answers.output, float(answers.scores[0, 0])
    if not answers.proved[0]:
        return Finding(name, "unknown", None, output.unit, "not concluded")
    return Finding(name, "derived", value, output.unit, f"estimated at {estimate_text(output, value)}", value, value)
