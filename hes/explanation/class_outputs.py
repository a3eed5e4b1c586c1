"""The explanation of an output that has classes."""

from dataclasses import replace
from functools import cached_property

from hes.engine.graph import Reading
from hes.explanation import dispute
from hes.explanation.chain import Chain, ChainPlan
from hes.explanation.counterfactuals import Levers, Search
from hes.explanation.dials import Dials
from hes.explanation.doubts import Doubts
from hes.explanation.findings import gap_sentences
from hes.explanation.questions import in_asking_order, ranked
from hes.explanation.scoreboard import Scoreboard
from hes.explanation.structure import Counterfactual, Finding, OutputExplanation, Parting
from hes.explanation.votes import reasons_for, rulings_on
from hes.explanation.why_not import obstacles, why_not
from hes.explanation.wording import series
from hes.explanation.working import Machine, Situation
from hes.language.meaning import needed_by

_MOST_CLOSEST = 3
_MOST_TARGETS = 4


class ClassOutput:
    """What explaining an output takes, worked out once for all cases."""

    def __init__(self, machine: Machine, dials: Dials, name: str) -> None:
        self.name, self._machine, self._dials = name, machine, dials
        self.plan = ChainPlan(machine.rules, name)
        self.needs = set().union(*(needed_by(circuit.base, [name]) for circuit in machine.circuits))

    @cached_property
    def _levers(self) -> Levers:
        return Levers(self._machine, self._dials, self.name)

    def explain(
        self, situation: Situation, found: dict[str, Finding], rival: int | None, *, search: bool
    ) -> OutputExplanation:
        """`rival` is the class to ask "why not?" about. Without `search` no changes to the case are tried."""
        name, board = self.name, Scoreboard(situation, self.name)
        verdict, answers = board.verdict, board.answers
        chain, doubts = Chain(self.plan, situation, found), Doubts(situation, name)
        reasons = reasons_for(situation, name, chain, board.ranking, board.places)
        rulings = rulings_on(situation, name, chain)
        ask_next = []
        if verdict in ("unsettled", "disputed"):
            ask_next = in_asking_order(situation, ranked(situation, self._dials, doubts.inputs, [name]))
        matter = {*ask_next, *doubts.at_stake}
        findings = [
            replace(each, matters=True) if key in matter else each for key, each in found.items() if key in self.needs
        ]
        cause, clause, remedy = (
            board.cause(*self._dead_ends(doubts, found)) if verdict == "undecided" else (None, "", "")
        )
        partings = dispute.partings(situation, name) if verdict == "disputed" else []
        changes = Search(self._levers, situation, found) if search else None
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
            headline=board.headline(clause),
            summary=tuple(board.summary(reasons, rulings)),
            advice=dict(board.output.advice).get(board.conclusion) if board.conclusion else None,
            cause=cause,
            scores=dict(zip(board.classes, board.scores, strict=True)),
            shown_scores=board.shown,
            score_bounds=dict(zip(board.classes, zip(board.lowest, board.highest, strict=True), strict=True)),
            probabilities=board.probabilities(),
            network_scores=None
            if answers.network_scores is None
            else board.by_class(answers.network_scores[:, 0].tolist()),
            ruled_out=board.ruled_out,
            reasons=tuple(reasons),
            decisive=tuple(rulings),
            agreement=dispute.agreement(board),
            partings=tuple(partings),
            findings=tuple(findings),
            gaps=tuple(gap_sentences(findings, verdict)),
            ask_next=tuple(ask_next),
            suggestions=tuple(
                filter(None, [*_suggestions([found[each] for each in ask_next], nearby, partings), remedy])
            ),
            closest=tuple(obstacles(situation, name, chain)[:_MOST_CLOSEST]) if cause not in (None, "conflict") else (),
            counterfactuals=tuple(counterfactuals),
            why_not=refusal,
            similar=None,
            chain=chain.nodes,
        )

    def _dead_ends(self, doubts: Doubts, found: dict[str, Finding]) -> tuple[list[str], list[str]]:
        """The formulas, and the other outputs, that keep votes open although nothing is left to ask."""
        parts = self._machine.rules.graph.parts
        names = [part.name for node in doubts.nodes if isinstance(part := parts[node], Reading)]
        undefined = [name for name in names if name in found and found[name].status == "undefined"]
        return undefined, [name for name in names if name not in found]


def _suggestions(lacking: list[Finding], nearby: list[Counterfactual], partings: list[Parting]) -> list[str | None]:
    wanted = [f"the exact {each.name}" if each.status == "in words" else each.name for each in lacking]
    asking = (
        f"Find out {wanted[0]}" + (f" first, then if need be {series(wanted[1:], most=4)}." if wanted[1:] else ".")
        if wanted
        else None
    )
    measuring = [f"Check {series(each.changes)} again, as it is near a boundary. {each.text}" for each in nearby]
    return [asking, *measuring, dispute.review_suggestion(partings)]
