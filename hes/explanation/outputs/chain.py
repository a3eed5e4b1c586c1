"""The chain of one output in one case, and the findings behind each of its links."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import IntEnum

from hes.counting import listed
from hes.engine.answers import TOLERANCE
from hes.explanation.outputs.chain_plan import ChainPlan
from hes.explanation.outputs.statements import Statement, merged, statement_of
from hes.explanation.structure import Finding, Node
from hes.explanation.wording import concept_text, degree_strength, degree_text, tidy
from hes.explanation.working.situation import Situation

_MOST_GROUNDS = 6  # For one concept, so that a long chain does not repeat all its findings at every link.
_MOST_CONCEPTS = 4  # That get a line of their own under one rule.


class _State(IntEnum):
    """What can be said of a node, to some degree."""

    HOLDS = 0
    MAY_FAIL = 1
    MAY_HOLD = 2
    FAILS = 3

    def degree(self, node: Node) -> float:
        return (node.low, 1 - node.low, node.high, 1 - node.high)[self]

    @property
    def mirrored(self) -> "_State":
        """What a NOT makes of it."""
        return _State(_State.FAILS - self)


_Aspect = tuple[int, _State]  # A position in the chain, and the state that is to be accounted for.


class Chain:
    """A plan, filled in for one case."""

    def __init__(self, plan: ChainPlan, situation: Situation, found: Mapping[str, Finding]) -> None:
        self.plan = plan
        self._behind: dict[_Aspect, tuple[Statement, ...]] = {}
        self._statements: dict[int, Statement] = {}
        nodes = []
        for position, (node, source, test) in enumerate(plan.links):
            low, high, said = situation.rules.low[source], situation.rules.high[source], ""
            if test:
                self._statements[position] = statement_of(test, situation, found, negated=node.negated)
                said = str(self._statements[position])
            if high or said:
                low, high = tidy(low), tidy(high)
                node = replace(node, low=low, high=high, strength=degree_strength(low, high), statement=said)
            nodes.append(node)
        self.nodes = tuple(nodes)

    def obstacles(self, position: int) -> tuple[str, ...]:
        """The findings that keep a node from holding fully. Gaps count too, unless it fails whatever they hide."""
        state = _State.MAY_FAIL if self.nodes[position].high > TOLERANCE else _State.FAILS
        return merged(self._findings((position, state)))

    def account(self, position: int | None, *, fires: bool = True) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The `grounds` and `basis` of a vote. For a rule that only may fire, they are what it waits for."""
        if position is None:
            return (), ()
        if fires:
            return merged(self._findings((position, _State.HOLDS))), self._basis(position)
        obstacles = self.obstacles(position)
        return obstacles, (listed(obstacles),) if obstacles else ()

    def _basis(self, position: int) -> tuple[str, ...]:
        """A rule's grounds as phrases: one for each concept in its condition, and one for its own tests."""
        phrases: list[str] = []
        own: list[Statement] = []
        for at, state in self._operands(position):
            node, findings = self.nodes[at], self._findings((at, state))
            if node.kind == "concept" and len(phrases) < _MOST_CONCEPTS:
                phrases.append(f"{concept_text(node)} {_extent(node, state)}{_after_colon(merged(findings))}")
            else:
                own += findings
        return (*phrases, listed(merged(own))) if own else tuple(phrases)

    def _operands(self, position: int) -> Iterator[_Aspect]:
        """The tests and concepts that a rule holds by, looking through its junctions."""
        waiting, seen = [(position, _State.HOLDS)], set()
        while waiting:
            if (aspect := waiting.pop()) not in seen:
                seen.add(aspect)
                if self.nodes[aspect[0]].kind in ("test", "concept"):
                    yield aspect
                else:
                    waiting += reversed(self._parts(aspect))

    def _parts(self, aspect: _Aspect) -> list[_Aspect]:
        """Those that have a share in it. Of a concept's rules, the strongest come first."""
        position, state = aspect
        node = self.nodes[position]
        parts, state = list(node.parts), state.mirrored if node.kind == "not" else state
        if node.kind == "concept":
            parts.sort(key=lambda at: -self.nodes[at].low * self.nodes[at].weight)
        if state is _State.FAILS and node.high <= TOLERANCE:  # Parts that only weaken it did not stop it.
            parts = [at for at in parts if self.nodes[at].high <= TOLERANCE] or parts
        return [(at, state) for at in parts if state.degree(self.nodes[at]) > TOLERANCE]

    def _findings(self, wanted: _Aspect) -> tuple[Statement, ...]:
        if wanted[1].degree(self.nodes[wanted[0]]) <= TOLERANCE:
            return ()
        waiting = [wanted]
        while waiting:  # No recursion: a chain of concepts may be longer than Python's stack.
            if (aspect := waiting.pop()) in self._behind:
                continue
            position, parts = aspect[0], self._parts(aspect)
            if position in self._statements:
                self._behind[aspect] = (self._statements[position],)
            elif missing := [each for each in parts if each not in self._behind]:
                waiting += [aspect, *missing]
            else:
                gathered = tuple(dict.fromkeys(said for each in parts for said in self._behind[each]))
                self._behind[aspect] = gathered[:_MOST_GROUNDS] if self.nodes[position].kind == "concept" else gathered
        return self._behind[wanted]


def _extent(concept: Node, state: _State) -> str:
    """A concept serves a rule by holding or, under a NOT, by failing."""
    if state is _State.HOLDS:
        return f"{concept.strength} holds"
    if concept.high <= TOLERANCE:
        return "does not hold"
    return f"holds to no more than {degree_text(concept.high, concept.high)}"


def _after_colon(findings: tuple[str, ...]) -> str:
    return f": {listed(findings)}" if findings else ""
