"""Why a class is not the answer."""

from collections.abc import Sequence

from hes.cases.spelling import loosely, quoted
from hes.counting import listed
from hes.engine.answers import TOLERANCE
from hes.errors import SettingError, did_you_mean
from hes.explanation.chain import Chain
from hes.explanation.structure import Counterfactual, Obstacle, Reason, Ruling, WhyNot
from hes.explanation.trace import CaseTrace
from hes.explanation.votes import ClassSummary
from hes.explanation.wording import degree_text
from hes.language.tree import RuleBase


def classes_named(base: RuleBase, text: str) -> dict[str, int]:
    """The class's position in each output that has it. `output=class` picks one output."""
    spellings = {
        (name, position): {
            loosely(each) for each in (value, f"{name}={value}", f"{name} = {value}", f"{name} is {value}")
        }
        for name, output in base.outputs.items()
        for position, value in enumerate(output.members)
    }
    if found := dict(key for key, each in spellings.items() if loosely(text) in each):
        return found
    classes = list(dict.fromkeys(value for output in base.outputs.values() for value in output.members))
    advice = did_you_mean(text, classes) or f" The classes are: {listed(classes)}."
    raise SettingError(f"There is no class {quoted(text)}.{advice}")


def obstacles(trace: CaseTrace, output: str, chain: Chain, choice: int | None = None) -> list[Obstacle]:
    """The rules for a class, or for any, that fall short of holding fully. Those that came closest are first."""
    index, found = trace.models.rules, []
    voters = zip(
        (*index.voters[output], *index.deciders[output]), (*chain.plan.votes, *chain.plan.rulings), strict=True
    )
    for voter, position in voters:
        if position is None or voter.conclusion.against or choice not in (None, voter.choice):
            continue
        node, stops = chain.nodes[position], chain.obstacles(position)
        if node.low >= 1 - TOLERANCE:
            continue
        if node.low > TOLERANCE:
            state = f"holds only to {degree_text(node.low, node.low)}"
        else:
            state = "may still fire" if node.high > TOLERANCE else "does not fire"
        subject = node.name if choice is not None else f"{node.name}, for {voter.conclusion.value},"
        cause = f": {listed(stops)}" if stops else ", as the rules below it are weighted"
        text = f"{subject} {state}{cause}."
        found.append(Obstacle(node.name, node.weight, node.low, stops, text, position))
    return sorted(found, key=lambda each: (-each.degree * each.weight, len(each.stopped_by), -each.weight))


def why_not(
    board: ClassSummary,
    choice: int,
    short: Sequence[Obstacle],
    said: Sequence[Reason | Ruling],
    counterfactual: Counterfactual | None,
) -> WhyNot:
    value = board.classes[choice]
    opposed = []
    for each in said:
        grounds = f" It rests on this: {listed(each.grounds)}." if each.grounds else ""
        if isinstance(each, Reason):
            if each.against and each.class_ == value and not each.outshone:
                subject = f"The rule {each.rule}" if each.rule else "A default"
                opposed.append(f"{subject} votes against it ({each.shown}).{grounds}")
        elif each.status in ("applies", "conflicts") and each.excludes(value):
            opposed.append(each.text + grounds)
    has_votes = any(each.class_ == value and not each.against for each in said)
    summary = _summary(board, choice) + ("" if short or has_votes else " No rule votes for it.")
    return WhyNot(value, summary, tuple(short), tuple(opposed), counterfactual)


def _summary(board: ClassSummary, choice: int) -> str:
    value = board.classes[choice]
    if value == board.conclusion:
        return f"{value} is the conclusion."
    if value in board.ruled_out:
        return f"{value} is ruled out by a decisive rule, whatever the votes."
    if value == board.answer:
        if board.verdict == "disputed":
            return f"The rules do prove {value}, but the network answers {board.network_answer}."
        return f"No class scores more than {value}, but it is not proved."
    leader = board.classes[board.ranking[0]]
    sentence = f"{value} scores {board.shown[value]}, and {leader} scores {board.shown[leader]}."
    if board.highest[choice] > board.scores[choice] + TOLERANCE:
        sentence += f" With what is unknown, {value} could reach {board.figure(board.highest[choice])} at most."
    return sentence
