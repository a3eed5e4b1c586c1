"""The explanation of an output that has classes."""

from hes.explanation.compare import agreement
from hes.explanation.counterfactuals import CounterfactualSearch
from hes.explanation.output import OutputAnalysis, OutputExplainer
from hes.explanation.structure import Finding, OutputExplanation
from hes.explanation.trace import CaseTrace
from hes.explanation.votes import ClassSummary, reasons_for, rulings_on
from hes.explanation.why_not import obstacles, why_not

_MOST_TARGETS = 4


class ClassExplainer(OutputExplainer):
    def explain(
        self, trace: CaseTrace, found: dict[str, Finding], rival: int | None, *, search: bool
    ) -> OutputExplanation:
        name, board, analysis = self.name, ClassSummary(trace, self.name), OutputAnalysis(self, trace, found)
        verdict, chain = board.verdict, analysis.chain
        reasons = reasons_for(trace, name, chain, board.ranking, board.places)
        rulings = rulings_on(trace, name, chain)
        undecided = board.cause(analysis.dead_end()) if verdict == "undecided" else None
        changes = CounterfactualSearch(self.space, trace, found) if search else None
        nearby = changes.remeasured() if changes and verdict in ("disputed", "undecided") else []
        others = [at for at in board.ranking if board.classes[at] != board.answer]
        counterfactuals = changes.toward(others[:_MOST_TARGETS]) if changes else []
        refusal = None
        if rival is not None:
            way = changes.toward([rival]) if changes and board.classes[rival] != board.conclusion else []
            short = obstacles(trace, name, chain, rival)
            refusal = why_not(board, rival, short, [*rulings, *reasons], way[0] if way else None)
        return OutputExplanation(
            output=name,
            verdict=verdict,
            conclusion=board.conclusion,
            rules_answer=board.answer,
            network_answer=board.network_answer,
            headline=board.headline(undecided.clause if undecided else "", is_futile=analysis.is_futile),
            summary=tuple(board.summary(reasons, rulings)),
            advice=dict(board.output.advice).get(board.conclusion) if board.conclusion else None,
            cause=undecided.cause if undecided else None,
            scores=dict(zip(board.classes, board.scores, strict=True)),
            shown_scores=board.shown,
            score_bounds=dict(zip(board.classes, zip(board.lowest, board.highest, strict=True), strict=True)),
            probabilities=board.probabilities(),
            network_scores=board.network_scores(),
            ruled_out=board.ruled_out,
            reasons=tuple(reasons),
            decisive=tuple(rulings),
            agreement=agreement(board),
            partings=analysis.partings,
            findings=analysis.findings,
            gaps=analysis.gaps,
            ask_next=analysis.ask_next,
            suggestions=analysis.suggestions(nearby, undecided),
            closest=analysis.closest() if undecided and undecided.cause != "conflict" else (),
            counterfactuals=tuple(counterfactuals),
            why_not=refusal,
            similar=None,
            chain=chain.nodes,
        )
