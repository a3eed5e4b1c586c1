"""The explanation of an output that has classes."""

from hes.explanation.compare import agreement
from hes.explanation.counterfactuals import Search
from hes.explanation.output import Inquiry, OutputExplainer
from hes.explanation.structure import Finding, OutputExplanation
from hes.explanation.trace import Situation
from hes.explanation.votes import Scoreboard, reasons_for, rulings_on
from hes.explanation.why_not import obstacles, why_not

_MOST_TARGETS = 4


class ClassOutput(OutputExplainer):
    def explain(
        self, situation: Situation, found: dict[str, Finding], rival: int | None, *, search: bool
    ) -> OutputExplanation:
        name, board, inquiry = self.name, Scoreboard(situation, self.name), Inquiry(self, situation, found)
        verdict, chain = board.verdict, inquiry.chain
        reasons = reasons_for(situation, name, chain, board.ranking, board.places)
        rulings = rulings_on(situation, name, chain)
        deadlock = board.cause(inquiry.dead_end()) if verdict == "undecided" else None
        changes = Search(self.levers, situation, found) if search else None
        nearby = changes.remeasured() if changes and verdict in ("disputed", "undecided") else []
        others = [at for at in board.ranking if board.classes[at] != board.answer]
        counterfactuals = changes.toward(others[:_MOST_TARGETS]) if changes else []
        refusal = None
        if rival is not None:
            way = changes.toward([rival]) if changes and board.classes[rival] != board.conclusion else []
            short = obstacles(situation, name, chain, rival)
            refusal = why_not(board, rival, short, [*rulings, *reasons], way[0] if way else None)
        return OutputExplanation(
            output=name,
            verdict=verdict,
            conclusion=board.conclusion,
            rules_answer=board.answer,
            network_answer=board.network_answer,
            headline=board.headline(deadlock.clause if deadlock else "", is_futile=inquiry.is_futile),
            summary=tuple(board.summary(reasons, rulings)),
            advice=dict(board.output.advice).get(board.conclusion) if board.conclusion else None,
            cause=deadlock.cause if deadlock else None,
            scores=dict(zip(board.classes, board.scores, strict=True)),
            shown_scores=board.shown,
            score_bounds=dict(zip(board.classes, zip(board.lowest, board.highest, strict=True), strict=True)),
            probabilities=board.probabilities(),
            network_scores=board.network_scores(),
            ruled_out=board.ruled_out,
            reasons=tuple(reasons),
            decisive=tuple(rulings),
            agreement=agreement(board),
            partings=inquiry.partings,
            findings=inquiry.findings,
            gaps=inquiry.gaps,
            ask_next=inquiry.ask_next,
            suggestions=inquiry.suggestions(nearby, deadlock),
            closest=inquiry.closest() if deadlock and deadlock.cause != "conflict" else (),
            counterfactuals=tuple(counterfactuals),
            why_not=refusal,
            similar=None,
            chain=chain.nodes,
        )
