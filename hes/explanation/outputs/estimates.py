"""The explanation of a numeric output."""

from hes.explanation.counterfactuals.shifts import shifts
from hes.explanation.outputs.explainer import OutputExplainer
from hes.explanation.outputs.gauge import Gauge
from hes.explanation.outputs.inquiry import Inquiry
from hes.explanation.outputs.pulls import Pulls
from hes.explanation.structure import EstimateExplanation, Finding
from hes.explanation.wording import degree_text, finite
from hes.explanation.working.situation import Situation


class NumericOutput(OutputExplainer):
    def explain(
        self, situation: Situation, found: dict[str, Finding], rival: int | None, *, search: bool
    ) -> EstimateExplanation:
        inquiry = Inquiry(self, situation, found)
        pulls, gauge = Pulls(situation, self.name), Gauge(situation, self.name)
        verdict, reasons = inquiry.verdict, pulls.reasons(inquiry.chain)
        deadlock = (inquiry.dead_end() or gauge.cause(reasons)) if verdict == "undecided" else None
        moves = shifts(self.levers, situation, found) if search and verdict != "unsettled" else []
        return EstimateExplanation(
            output=self.name,
            verdict=verdict,
            conclusion=gauge.value if verdict == "concluded" else None,
            rules_answer=gauge.value,
            network_answer=gauge.network,
            headline=gauge.headline(deadlock),
            summary=tuple(gauge.summary(reasons)),
            advice=None,
            cause=deadlock.cause if deadlock else None,
            scores={term: low for term, (low, _) in gauge.strengths.items()},
            shown_scores={term: degree_text(*bounds) for term, bounds in gauge.strengths.items()},
            score_bounds=gauge.strengths,
            probabilities=None,
            network_scores=None,
            ruled_out=(),
            reasons=tuple(reasons),
            decisive=(),
            agreement=gauge.agreement(),
            partings=inquiry.partings,
            findings=inquiry.findings,
            gaps=inquiry.gaps,
            ask_next=inquiry.ask_next,
            suggestions=inquiry.suggestions([], deadlock),
            closest=() if reasons else inquiry.closest(),
            counterfactuals=tuple(moves),
            why_not=None if rival is None else gauge.why_not(rival, inquiry.chain),
            similar=None,
            chain=inquiry.chain.nodes,
            unit=gauge.output.unit,
            method=gauge.output.settings.method,
            interval=(finite(gauge.low), finite(gauge.high)) if verdict == "unsettled" else None,
            shown=gauge.shown,
            shown_network=gauge.text(gauge.network),
            outline=pulls.outline(),
        )
