"""How an estimate stands in one case, and the sentences that say so."""

import math
from collections.abc import Sequence

from hes.counting import listed
from hes.evaluation.rule_records import term_strengths
from hes.explanation.outputs import dispute
from hes.explanation.outputs.chain import Chain
from hes.explanation.outputs.why_not import obstacles
from hes.explanation.structure import Deadlock, Pull, WhyNot
from hes.explanation.wording import degree_text, estimate_text, finite, interval_text, tidy
from hes.explanation.working.situation import Situation

_METHODS = {
    "centroid": "the centre of gravity of the shape that the rules give",
    "bisector": "the value that halves the area of the shape that the rules give",
    "mean_of_maxima": "the mean of the values where the shape that the rules give is highest",
    "smallest_of_maxima": "the smallest value where the shape that the rules give is highest",
    "largest_of_maxima": "the largest value where the shape that the rules give is highest",
    "weighted_average": "the average of the rules' values, weighted by their strengths",
    "weighted_sum": "the sum of the rules' values, each times its strength",
}


class Gauge:
    def __init__(self, situation: Situation, name: str) -> None:
        self._situation, estimates = situation, situation.run.estimates(name)
        self.output, self.verdict = estimates.output, situation.verdict(name)
        self.value = self._tidied(estimates.value[0])
        self.network = None if estimates.network_value is None else self._tidied(estimates.network_value[0])
        self.low, self.high = estimates.bounds[:, 0].tolist()
        is_open = self.verdict == "unsettled"
        self.shown = interval_text(self.output, self.low, self.high) if is_open else self.text(self.value)
        strengths = term_strengths(situation.run.rules.firings[name]).items()
        self.strengths = {term: (tidy(float(each[0, 0])), tidy(float(each[-1, 0]))) for term, each in strengths}

    def _tidied(self, number: float) -> float | None:
        return finite(float(f"{number:.12g}"))

    def text(self, number: float | None) -> str:
        return "" if number is None else estimate_text(self.output, number)

    def cause(self, reasons: Sequence[Pull]) -> Deadlock:
        if self.value is not None:
            limits = interval_text(self.output, *self.output.possible)
            clause = f"the rules come to {self.shown}, outside its range of {limits}"
            return Deadlock("range", clause, "Check the findings. If they are right, review the formulas or the range.")
        if not reasons:
            return Deadlock("no rule", "no rule fires", "Judge this case yourself, and consider a rule to cover it.")
        terms = listed(dict.fromkeys(each.class_ for each in reasons), "or")
        if self.output.settings.style == "mamdani":
            clause = f"the rules that fire give {terms} no area within its range"
            return Deadlock("range", clause, "Review those terms, and the output's range.")
        return Deadlock("formula", f"the value of {terms} is undefined", "Check the values that go into its formula.")

    def headline(self, deadlock: Deadlock | None) -> str:
        name = self.output.name
        if deadlock:
            return f"Undecided: there is no estimate of {name}, because {deadlock.clause}."
        if self.verdict == "concluded":
            return f"Concluded: {name} is {self.shown}."
        if self.verdict == "disputed":
            both = f"the rules give {self.shown}, but the network gives {self.text(self.network)}"
            return f"Disputed: the system cannot conclude on {name}, since {both}."
        is_bounded = math.isfinite(self.low) or math.isfinite(self.high)
        reach = f"So far it could be {self.shown}." if is_bounded else "So far it has no bounds."
        return f"Unsettled: {name} depends on what is not known yet. {reach}"

    def summary(self, reasons: Sequence[Pull]) -> list[str]:
        if self.verdict == "unsettled":
            caution = "Any estimate will lie within those bounds, which may be wider than necessary."
            return [] if self.shown == "unknown" else [caution]
        if self.verdict == "undecided":
            return []
        if not any(each.share for each in reasons):
            return ["No rule gives an estimate, so this is the output's OTHERWISE."]
        sentences = [f"This is {_METHODS[self.output.settings.method]}."]
        if self.output.clamped and self.value in self.output.possible:
            sentences.append("It is held at the end of its CLAMPED range.")
        if not any(each.rule for each in reasons):
            sentences.append("Only a default counts: no rule fires.")
        return sentences

    def agreement(self) -> str:
        if self._situation.network is None:
            return dispute.NO_NETWORK
        if self.network is None:
            return "The network gives no estimate on what is known, so it cannot check the rules."
        if self.verdict == "disputed":
            return dispute.disagreement(f"gives {self.text(self.network)}")
        if self.verdict == "concluded":
            return f"The network gives {self.text(self.network)}, within the margin. {dispute.NO_SECOND_OPINION}"
        return f"The network gives {self.text(self.network)}, which proves nothing."

    def why_not(self, choice: int, chain: Chain) -> WhyNot:
        term = self.output.terms[choice].name
        short, (low, high) = obstacles(self._situation, self.output.name, chain, choice), self.strengths[term]
        summary = f"The rules conclude {term} with strength {degree_text(low, high)}."
        if not high:
            summary = f"No rule for {term} fires." if short else f"No rule concludes {term}."
        return WhyNot(term, summary, tuple(short), (), None)
