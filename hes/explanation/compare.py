"""The comparison of the rules' answer with the network's: where they part, and what their agreement is worth."""

from collections import defaultdict
from collections.abc import Sequence

from hes.engine.graph import Computed
from hes.explanation.chain import label_of
from hes.explanation.structure import Disagreement
from hes.explanation.trace import CaseTrace, ModelTrace
from hes.explanation.votes import ClassSummary, contributions
from hes.explanation.wording import decimals_for, degree_text, fixed, tidy
from hes.language.conditions import HasTerm, Holds, Leaf, Not
from hes.language.printer import print_condition

_MOST_PARTINGS = 4
_NOTICEABLE = 0.05  # The least difference in degree worth a sentence.
_DEFAULT = "DEFAULT"  # A keyword, which no rule can be called unless it is put in quotes.

NO_NETWORK = "There is no network to check the rules, so they answer alone."
NO_SECOND_OPINION = "It grew from these rules, so this shows consistency, and is not an independent opinion."


def disagreement(finding: str) -> str:
    return f"The network, which was fitted to past cases, {finding}. Either it or the rules may be wrong."


def agreement(board: ClassSummary) -> str:
    verdict, rules, network = board.verdict, board.answer, board.network_answer
    if (scores := board.network_scores()) is None:
        return NO_NETWORK
    if board.ruled_out and len(board.classes) - len(board.ruled_out) < 2:
        return "Decisive rules bind the network too, so it has no say here."
    if verdict == "concluded":
        return f"The network gives the same answer. {NO_SECOND_OPINION}"
    if verdict == "disputed" and rules and network:
        theirs, ours = (
            fixed(scores[each], decimals_for([scores[network], scores[rules]])) for each in (network, rules)
        )
        return disagreement(f"scores {network} {theirs} against {ours} for {rules}")
    return f"The network {'also ' if board.leaders == [network] else ''}leans to {network}, which proves nothing."


def partings(trace: CaseTrace, output: str) -> list[Disagreement]:
    """The votes that pull the network away from the rules' answer, then the concepts and terms that differ."""
    network = trace.network
    if network is None:
        return []
    votes = (_strengths if output in network.activations.firings else _votes)(trace, network, output)
    return votes[:_MOST_PARTINGS] + _degrees(trace, network, output)[:_MOST_PARTINGS]


def _strengths(trace: CaseTrace, network: ModelTrace, output: str) -> list[Disagreement]:
    """The rules of a numeric output that fire otherwise in the network, the largest difference first."""
    strengths: dict[tuple[str, str | None], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for side, model in enumerate((trace.rules, network)):
        fired = model.activations.firings[output].strengths[:, 0, 0].tolist()
        for (rule, conclusion, _, _), strength in zip(model.index.voters[output], fired, strict=True):
            strengths[rule.name if rule else _DEFAULT, conclusion.value][side] = tidy(strength)
    found = []
    for (name, term), (ours, theirs) in strengths.items():
        if abs(ours - theirs) >= 0.01:
            figures = f"concludes {term} with strength {fixed(ours)} in the rules, but {fixed(theirs)} in the network."
            if name in trace.base.rules or name == _DEFAULT:
                found.append(Disagreement("vote", name, ours, theirs, f"{_subject(name)} {figures}"))
            else:
                label = _connection(network, name)
                found.append(Disagreement("connection", label, ours, theirs, f'"{label}" {figures}'))
    return sorted(found, key=lambda each: -abs(each.rules - each.network))


def _subject(name: str) -> str:
    return "The default" if name == _DEFAULT else f"The rule {name}"


def _votes(trace: CaseTrace, network: ModelTrace, output: str) -> list[Disagreement]:
    answers = trace.run.answers[output]
    assert answers.network is not None
    sides = {int(answers.network[0]): 1.0, int(answers.answer[0]): -1.0}
    theirs, ours = (answers.output.values[choice] for choice in sides)
    pulls = [_pulls(model, output, sides) for model in (trace.rules, network)]

    def pull_text(pull: float) -> str:
        return f"{fixed(abs(pull))} toward {theirs if pull > 0 else ours}" if round(pull, 2) else "nothing"

    found = []
    for name in dict.fromkeys([*pulls[0], *pulls[1]]):
        by_rules, by_network = (tidy(each.get(name, 0.0)) for each in pulls)
        if by_network <= by_rules:
            continue
        if name in trace.base.rules or name == _DEFAULT:
            subject = _subject(name)
            text = f"{subject} counts {pull_text(by_rules)} in the rules, but {pull_text(by_network)} in the network."
            found.append(Disagreement("vote", name, by_rules, by_network, text))
        else:
            label = _connection(network, name)
            text = f'The network adds {pull_text(by_network)} for "{label}", by a connection of its own.'
            found.append(Disagreement("connection", label, by_rules, by_network, text))
    found.sort(key=lambda each: each.rules - each.network)
    return found[:1] + [each for each in found[1:] if each.network - each.rules >= 0.01]


def _pulls(model: ModelTrace, output: str, sides: dict[int, float]) -> dict[str, float]:
    pulls: dict[str, float] = defaultdict(float)
    for voter, amount in zip(model.index.voters[output], contributions(model, output), strict=True):
        pulls[voter.rule.name if voter.rule else _DEFAULT] += amount * sides.get(voter.choice, 0.0)
    return pulls


def _connection(network: ModelTrace, name: str) -> str:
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
    return label_of(test, negated=test is not condition)


def _degrees(trace: CaseTrace, network: ModelTrace, output: str) -> list[Disagreement]:
    index, found = trace.models.rules, []
    for node in index.spread({index.graph.nodes[Computed(output)]: 1.0}, index.evenly):
        part = index.graph.parts[node]
        if isinstance(part, Holds | HasTerm) and part in network.index.graph.nodes:
            ours, theirs = tidy(trace.rules.low[node]), tidy(network.bounds(part)[0])
            if abs(ours - theirs) >= _NOTICEABLE:
                here, there = degree_text(ours, ours), degree_text(theirs, theirs)
                degrees = f"holds to {here} in the rules, but {there} in the network."
                if isinstance(part, Holds):
                    found.append(Disagreement("concept", part.name, ours, theirs, f"The concept {part.name} {degrees}"))
                else:
                    found.append(Disagreement("term", label_of(part), ours, theirs, f'"{label_of(part)}" {degrees}'))
    return sorted(found, key=lambda each: -abs(each.rules - each.network))


def review_suggestion(found: Sequence[Disagreement]) -> str | None:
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
