"""The comparison of the two answers. Every case is answered twice: by the expert's rules, and by the trained network.

    the rules          the network              verdict
    prove an answer    agrees, or is absent     concluded
    prove an answer    answers otherwise        disputed: nothing is concluded
    prove nothing      whatever it answers      unsettled if an unknown input could help, or else undecided

So the network can only withhold a conclusion. `Answers.checked_by` applies this table to whole arrays of cases.
`compare_answers` takes one case and says what the two answers mean together. `disputes.py` finds where they part.
Only classes are disputed: a numeric output has no network.
"""

from typing import NamedTuple

from hes.arrays import Floats, Ints
from hes.engine.answers import NO_CLASS, TOLERANCE, Answers, Estimates
from hes.explanation.trace import CaseTrace
from hes.explanation.wording import by_class, decimals_for, finite, fixed

NO_NETWORK = "There is no network to check the rules, so they answer alone."
NO_SECOND_OPINION = "It grew from these rules, so this shows consistency, and is not an independent opinion."
NOT_CHECKED = "A network checks only classes, so the rules answer alone."
_DISPUTE = "The network, which was fitted to past cases, {}. Either it or the rules may be wrong."


class AnswerComparison(NamedTuple):
    """The two answers for one output in one case. Each is a class, an estimate or None."""

    verdict: str
    rules: str | float | None
    network: str | float | None
    network_scores: dict[str, float] | None  # By class.
    agreement: str  # What the network says, and what that means.

    @property
    def conclusion(self) -> str | float | None:
        return self.rules if self.verdict == "concluded" else None


def compare_answers(trace: CaseTrace, output: str) -> AnswerComparison:
    answers, verdict = trace.run.answers[output], trace.verdict(output)
    ours = _read_answer(answers, answers.answer, answers.scores)
    if answers.network_scores is None:
        return AnswerComparison(verdict, ours, None, None, NO_NETWORK)
    theirs = _read_answer(answers, answers.network, answers.network_scores)
    if isinstance(answers, Estimates):
        return AnswerComparison(verdict, ours, theirs, None, NOT_CHECKED)
    scores = by_class(answers.output, answers.network_scores)
    sentence = _word_class(answers, verdict, str(ours), str(theirs), scores)
    if verdict == "concluded" and sentence.endswith("same answer.") and not trace.models.networks[output].layers:
        sentence += f" {NO_SECOND_OPINION}"
    return AnswerComparison(verdict, ours, theirs, scores, sentence)


def _read_answer(answers: Answers, classes: Ints | None, scores: Floats) -> str | float | None:
    if isinstance(answers, Estimates):
        return finite(float(f"{scores[0, 0]:.12g}"))
    return None if classes is None or classes[0] == NO_CLASS else answers.output.values[classes[0]]


def _word_class(answers: Answers, verdict: str, ours: str, theirs: str, scores: dict[str, float]) -> str:
    eligible = answers.eligible_scores()[:, 0]
    if answers.ruled_out is not None and answers.ruled_out.any() and (~answers.ruled_out).sum() < 2:
        return "Decisive rules bind the network too, so it has no say here."
    if verdict == "concluded":
        return "The network gives the same answer."
    if verdict == "disputed":
        higher, lower = (fixed(scores[each], decimals_for([scores[theirs], scores[ours]])) for each in (theirs, ours))
        return _DISPUTE.format(f"scores {theirs} {higher} against {lower} for {ours}")
    leans_alike = ours == theirs and (eligible >= eligible[answers.answer[0]] - TOLERANCE).sum() == 1
    return f"The network {'also ' if leans_alike else ''}leans to {theirs}, which proves nothing."
