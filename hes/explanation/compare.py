"""The comparison of the two answers. Every case is answered twice: by the expert's rules, and by the trained network.

    the rules          the network              verdict
    prove an answer    agrees, or is absent     concluded
    prove an answer    answers otherwise        disputed: nothing is concluded
    prove nothing      whatever it answers      unsettled if an unknown input could help, or else undecided

So the network can only withhold a conclusion. `Answers.checked_by` applies this table to whole arrays of cases.
`compare_answers` takes one case, says what the two answers mean together and, in a dispute, finds where they part.
Only classes are disputed: for a numeric output the network holds the same rules, and repeats their estimate.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hes.arrays import Floats, Ints
from hes.engine.answers import NO_CLASS, TOLERANCE, Answers, Estimates
from hes.engine.graph import Computed
from hes.explanation.chain import word_test
from hes.explanation.structure import Disagreement
from hes.explanation.trace import CaseTrace, ModelTrace
from hes.explanation.wording import by_class, decimals_for, finite, fixed, format_degree, format_estimate, tidy
from hes.language.conditions import HasTerm, Holds, Leaf, Not
from hes.language.printer import print_condition

_MOST_OF_A_KIND = 4
_NOTICEABLE = 0.05  # The least difference in degree worth a sentence.
_DEFAULT = "DEFAULT"  # A keyword, which no rule can be called unless it is put in quotes.

NO_NETWORK = "There is no network to check the rules, so they answer alone."
NO_SECOND_OPINION = "It grew from these rules, so this shows consistency, and is not an independent opinion."
_DISPUTE = "The network, which was fitted to past cases, {}. Either it or the rules may be wrong."


class AnswerComparison(NamedTuple):
    """The two answers for one output in one case. Each is a class, an estimate or None."""

    verdict: str
    rules: str | float | None
    network: str | float | None
    network_scores: dict[str, float] | None  # By class.
    agreement: str  # What the network says, and what that means.
    disagreements: tuple[Disagreement, ...]  # In a dispute: the votes that differ, then the concepts and terms.

    @property
    def conclusion(self) -> str | float | None:
        return self.rules if self.verdict == "concluded" else None


def compare_answers(trace: CaseTrace, output: str) -> AnswerComparison:
    answers, verdict, network = trace.run.answers[output], trace.verdict(output), trace.network
    ours = _read_answer(answers, answers.answer, answers.scores)
    if network is None or answers.network_scores is None:
        return AnswerComparison(verdict, ours, None, None, NO_NETWORK, ())
    theirs = _read_answer(answers, answers.network, answers.network_scores)
    if isinstance(answers, Estimates):
        return AnswerComparison(verdict, ours, theirs, None, _word_estimate(answers, verdict, theirs), ())
    found = []
    if verdict == "disputed":
        found += _compare_votes(trace, network, output)[:_MOST_OF_A_KIND]
        found += _compare_degrees(trace, network, output)[:_MOST_OF_A_KIND]
    scores = by_class(answers.output, answers.network_scores)
    sentence = _word_class(answers, verdict, str(ours), str(theirs), scores)
    return AnswerComparison(verdict, ours, theirs, scores, sentence, tuple(found))


def _read_answer(answers: Answers, classes: Ints | None, scores: Floats) -> str | float | None:
    if isinstance(answers, Estimates):
        return finite(float(f"{scores[0, 0]:.12g}"))
    return None if classes is None or classes[0] == NO_CLASS else answers.output.values[classes[0]]


def _word_class(answers: Answers, verdict: str, ours: str, theirs: str, scores: dict[str, float]) -> str:
    eligible = answers.eligible_scores()[:, 0]
    if answers.ruled_out is not None and answers.ruled_out.any() and (~answers.ruled_out).sum() < 2:
        return "Decisive rules bind the network too, so it has no say here."
    if verdict == "concluded":
        return f"The network gives the same answer. {NO_SECOND_OPINION}"
    if verdict == "disputed":
        higher, lower = (fixed(scores[each], decimals_for([scores[theirs], scores[ours]])) for each in (theirs, ours))
        return _DISPUTE.format(f"scores {theirs} {higher} against {lower} for {ours}")
    leans_alike = ours == theirs and (eligible >= eligible[answers.answer[0]] - TOLERANCE).sum() == 1
    return f"The network {'also ' if leans_alike else ''}leans to {theirs}, which proves nothing."


def _word_estimate(answers: Answers, verdict: str, theirs: str | float | None) -> str:
    if theirs is None:
        return "The network gives no estimate on what is known, so it cannot check the rules."
    gives = f"gives {format_estimate(answers.output, float(theirs))}"
    if verdict == "concluded":
        return f"The network {gives}, within the margin. {NO_SECOND_OPINION}"
    return f"The network {gives}, which proves nothing."


def _compare_votes(trace: CaseTrace, network: ModelTrace, output: str) -> list[Disagreement]:
    """The votes that move the network away from the rules' answer, the largest difference first."""
    answers = trace.run.answers[output]
    assert answers.network is not None
    sides = {int(answers.network[0]): 1.0, int(answers.answer[0]): -1.0}
    theirs, ours = (answers.output.values[choice] for choice in sides)
    votes = [_sum_votes(model, output, sides) for model in (trace.rules, network)]

    def word_vote(size: float) -> str:
        return f"{fixed(abs(size))} toward {theirs if size > 0 else ours}" if round(size, 2) else "nothing"

    found = []
    for name in dict.fromkeys([*votes[0], *votes[1]]):
        by_rules, by_network = (tidy(each.get(name, 0.0)) for each in votes)
        if by_network <= by_rules:
            continue
        if name in trace.base.rules or name == _DEFAULT:
            subject = "The default" if name == _DEFAULT else f"The rule {name}"
            text = f"{subject} counts {word_vote(by_rules)} in the rules, but {word_vote(by_network)} in the network."
            found.append(Disagreement("vote", name, by_rules, by_network, text))
        else:
            label = _word_connection(network, name)
            text = f'The network adds {word_vote(by_network)} for "{label}", by a connection of its own.'
            found.append(Disagreement("connection", label, by_rules, by_network, text))
    found.sort(key=lambda each: each.rules - each.network)
    return found[:1] + [each for each in found[1:] if each.network - each.rules >= 0.01]


def _sum_votes(model: ModelTrace, output: str, sides: dict[int, float]) -> dict[str, float]:
    votes: dict[str, float] = defaultdict(float)
    for voter, amount in zip(model.index.voters[output], model.contributions(output), strict=True):
        votes[voter.rule.name if voter.rule else _DEFAULT] += amount * sides.get(voter.choice, 0.0)
    return votes


def _word_connection(network: ModelTrace, name: str) -> str:
    """What a unit of the network tests. A term that only the network has is told by its points."""
    condition = network.index.base.rules[name].condition
    test = condition.operand if isinstance(condition, Not) else condition
    if isinstance(test, Holds) or not isinstance(test, Leaf):
        return print_condition(condition)
    if isinstance(test, HasTerm):
        term = network.index.base.variables[test.name].term(test.term)
        if term.shape in ("rising", "falling") and not test.hedges:
            side = "above" if (term.shape == "rising") == (test is condition) else "below"
            return f"{test.name} is {side} about {float(f'{sum(term.points) / 2:.3g}'):g}"
    return word_test(test, negated=test is not condition)


def _compare_degrees(trace: CaseTrace, network: ModelTrace, output: str) -> list[Disagreement]:
    """The concepts and terms that hold to another degree in the network."""
    index, found = trace.models.rules, []
    for node in index.spread({index.graph.nodes[Computed(output)]: 1.0}, index.evenly):
        part = index.graph.parts[node]
        if isinstance(part, Holds | HasTerm) and part in network.index.graph.nodes:
            ours, theirs = tidy(trace.rules.low[node]), tidy(network.bounds(part)[0])
            if abs(ours - theirs) >= _NOTICEABLE:
                here, there = format_degree(ours, ours), format_degree(theirs, theirs)
                degrees = f"holds to {here} in the rules, but {there} in the network."
                if isinstance(part, Holds):
                    found.append(Disagreement("concept", part.name, ours, theirs, f"The concept {part.name} {degrees}"))
                else:
                    found.append(Disagreement("term", word_test(part), ours, theirs, f'"{word_test(part)}" {degrees}'))
    return sorted(found, key=lambda each: -abs(each.rules - each.network))


def suggest_review(found: Sequence[Disagreement]) -> str | None:
    """What the expert should look at: a rule if any differs, since that says more than the default does."""
    votes = [each for each in found if each.kind in ("vote", "connection")]
    first = next((each for each in votes if each.name != _DEFAULT), None)
    if first is None:
        return "Review the weight of the default, which the network sets otherwise." if votes else None
    if first.kind == "vote":
        return f"Review the rule {first.name}: of all the rules, it differs most from the network here."
    rule = next((each.name for each in votes if each.kind == "vote" and each.name != _DEFAULT), None)
    also = f", and review the rule {rule}" if rule else ""
    return f'Review whether a rule should use "{first.name}"{also}.'
