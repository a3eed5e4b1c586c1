"""The chain from findings, through concepts and rules, to an output, with each link in plain words."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple

from hes.counting import listed
from hes.engine.answers import TOLERANCE
from hes.explanation.structure import ChainNode, Finding, NodeKind
from hes.explanation.trace import CaseTrace, GraphIndex, Voter
from hes.explanation.wording import (
    degree_strength,
    degree_word,
    format_concept,
    format_degree,
    format_estimate,
    four_digits,
    tidy,
)
from hes.language.conditions import (
    And,
    AtLeast,
    Compare,
    Fact,
    HasTerm,
    Holds,
    IsUnknown,
    Junction,
    Leaf,
    Not,
    OneOf,
    Proved,
)
from hes.language.lexer import print_number
from hes.language.tree import Rule

_RELATIONS = {"<": "below", "<=": "at most", "=": "exactly", ">=": "at least", ">": "above"}
_OPPOSITES = {"<": "not below", "<=": "above", "=": "not", ">=": "below", ">": "not above"}
_MOST_GROUNDS = 6  # For one concept, so that a long chain does not repeat all its findings at every link.
_MOST_CONCEPTS = 4  # That get a line of their own under one rule.


class Observation(NamedTuple):
    fact: str  # "age is 63 years".
    remark: str = ""  # What the test makes of it: "largely older, 0.90".

    def __str__(self) -> str:
        return f"{self.fact} ({self.remark})" if self.remark else self.fact


def _merge(statements: Iterable[Observation]) -> tuple[str, ...]:
    """Each fact once, with all the remarks on it."""
    remarks: dict[str, dict[str, None]] = {}
    for fact, remark in statements:
        remarks.setdefault(fact, {})[remark] = None
    return tuple(str(Observation(fact, "; ".join(filter(None, each)))) for fact, each in remarks.items())


def word_test(test: Leaf, *, negated: bool = False) -> str:
    """A test in plain words: "age is not very old"."""
    if isinstance(test, Fact):
        return f"{test.name} is {'no' if negated else 'yes'}"
    if isinstance(test, Compare):
        return f"{test.name} is {(_OPPOSITES if negated else _RELATIONS)[test.operator]} {print_number(test.threshold)}"
    return f"{test.name} is {'not ' if negated else ''}{_predicate(test)}"


def _predicate(test: Leaf) -> str:
    if isinstance(test, HasTerm):
        return " ".join([*test.hedges, test.term])
    return listed(test.values, "or") if isinstance(test, OneOf | Proved) else "unknown"


def observe(test: Leaf, trace: CaseTrace, found: Mapping[str, Finding], *, negated: bool) -> Observation:
    """What is so in this case. `negated` says that a NOT stands before the test."""
    low, high = trace.rules.bounds(test)
    holds, fails = low >= 1 - TOLERANCE, high <= TOLERANCE
    if isinstance(test, Proved):
        answers = trace.run.answers[test.name]
        proved = answers.output.values[answers.answer[0]] if answers.proved[0] else "no class"
        return Observation(f"the rules prove {proved} for {test.name}")
    if isinstance(test, HasTerm) and test.name in trace.base.outputs:
        return Observation(f"the rules conclude that {word_test(test)} to degree {format_degree(low, high)}")
    if isinstance(test, IsUnknown):
        return Observation(
            f"{test.name} {'was given' if fails else 'was not given' if holds else 'has not been asked'}"
        )
    finding = found.get(test.name) or _estimate_as_finding(trace, test.name)
    fact = f"{test.name} is {'taken as ' if finding.status == 'assumed' else ''}{finding.text}"
    if isinstance(test, Fact) or (finding.value is None and finding.low is None and finding.high is None):
        return Observation(fact)
    if isinstance(test, Compare):
        if finding.status == "derived" and finding.low and four_digits(finding.low) == four_digits(test.threshold):
            fact = f"{test.name} is {finding.low:.10g} {finding.unit}".rstrip()  # Rounding would hide the side.
        relation = f"{(_OPPOSITES if fails else _RELATIONS)[test.operator]} {print_number(test.threshold)}"
        return Observation(fact, relation if holds or fails else f"perhaps {relation}")
    if holds and (isinstance(test, OneOf) or finding.text == _predicate(test)):
        return Observation(fact)
    return Observation(fact, _membership(_predicate(test), low, high, negated=negated))


def _membership(term: str, low: float, high: float, *, negated: bool) -> str:
    """The degree that it gives is the one that the rule works with."""
    if low >= 1 - TOLERANCE:
        return term
    if high <= TOLERANCE:
        return f"not {term}"
    word = degree_word(low) if high - low <= TOLERANCE else "perhaps"
    if negated:
        return f"{word} {term}, so not {term} to degree {format_degree(1 - high, 1 - low)}"
    return f"{word} {term}, {format_degree(low, high)}"


def _estimate_as_finding(trace: CaseTrace, name: str) -> Finding:
    """A numeric output, as the conditions that test it see it."""
    answers = trace.run.answers[name]
    output, value = answers.output, float(answers.scores[0, 0])
    if not answers.proved[0]:
        return Finding(name, "unknown", None, output.unit, "not concluded")
    return Finding(name, "derived", value, output.unit, f"estimated at {format_estimate(output, value)}", value, value)


class ChainLink(NamedTuple):
    blank: ChainNode  # As it stands where it does not hold at all.
    source: int  # The graph's node that has its degree.
    test: Leaf | None = None


class ChainPlan:
    """The links below an output, which are the same for every case.

    `votes` and `rulings` give each voter's position among the links.
    """

    def __init__(self, index: GraphIndex, output: str) -> None:
        self._graph = index.graph
        self.links: list[ChainLink] = []
        self._placed: dict[int, int] = {}
        self.votes = [self._root(voter) for voter in index.voters[output]]
        self.rulings = [self._root(voter) for voter in index.deciders[output]]

    def _root(self, voter: Voter) -> int | None:
        if voter.rule is None or voter.node is None:
            return None
        waiting = [voter.node]
        while waiting:  # No recursion: a chain of concepts may be longer than Python's stack.
            node = waiting[-1]
            if unplaced := [each for each in self._operands(node) if each not in self._placed]:
                waiting += reversed(unplaced)
            elif waiting.pop() not in self._placed:
                self._placed[node] = self._add(self._link(node))
        return self._rule(voter.rule, voter.conclusion.weight, voter.node)

    def _test(self, node: int) -> Leaf | None:
        """A test and its NOT make one link."""
        part = self._graph.parts[node]
        part = part.operand if isinstance(part, Not) else part
        return part if isinstance(part, Leaf) and not isinstance(part, Holds) else None

    def _operands(self, node: int) -> list[int]:
        return [] if self._test(node) else self._graph.operands[node]

    def _add(self, link: ChainLink) -> int:
        self.links.append(link)
        return len(self.links) - 1

    def _rule(self, rule: Rule, weight: float, node: int) -> int:
        parts = (self._placed[node],)
        return self._add(
            ChainLink(_blank("rule", rule.name, parts, name=rule.name, note=rule.because, weight=weight), node)
        )

    def _link(self, node: int) -> ChainLink:
        part, operands, base = self._graph.parts[node], self._operands(node), self._graph.base
        if test := self._test(node):
            negated = isinstance(part, Not)
            blank = _blank("test", word_test(test, negated=negated), name=test.name, negated=negated)
            if isinstance(test, HasTerm):
                blank = replace(blank, term=base.variables[test.name].term(test.term), hedges=test.hedges)
            return ChainLink(blank, node, test)
        if isinstance(part, Holds):
            links = zip(self._graph.votes[part.name], operands, strict=True)
            rules = tuple(self._rule(link.rule, link.conclusion.weight, each) for link, each in links if link.rule)
            description = base.concepts[part.name].description
            return ChainLink(_blank("concept", part.name, rules, name=part.name, note=description), node)
        parts = tuple(self._placed[each] for each in operands)
        if isinstance(part, AtLeast):
            return ChainLink(_blank("at least", f"at least {part.count} of", parts), node)
        if isinstance(part, And):
            return ChainLink(_blank("all", "all of", parts), node)
        return ChainLink(
            _blank("any", "any of", parts) if isinstance(part, Junction) else _blank("not", "not", parts), node
        )


def _blank(kind: NodeKind, label: str, parts: tuple[int, ...] = (), **details: Any) -> ChainNode:
    return ChainNode(kind, label, 0.0, 0.0, degree_strength(0.0, 0.0), parts, **details)


class _State(IntEnum):
    """What can be said of a node, to some degree."""

    HOLDS = 0
    MAY_FAIL = 1
    MAY_HOLD = 2
    FAILS = 3

    def degree(self, node: ChainNode) -> float:
        return (node.low, 1 - node.low, node.high, 1 - node.high)[self]

    @property
    def mirrored(self) -> "_State":
        """What a NOT makes of it."""
        return _State(_State.FAILS - self)


_Aspect = tuple[int, _State]  # A position in the chain, and the state that is to be accounted for.


class Chain:
    """A plan, filled in for one case."""

    def __init__(self, plan: ChainPlan, trace: CaseTrace, found: Mapping[str, Finding]) -> None:
        self.plan = plan
        self._behind: dict[_Aspect, tuple[Observation, ...]] = {}
        self._statements: dict[int, Observation] = {}
        nodes = []
        for position, (node, source, test) in enumerate(plan.links):
            low, high, said = trace.rules.low[source], trace.rules.high[source], ""
            if test:
                self._statements[position] = observe(test, trace, found, negated=node.negated)
                said = str(self._statements[position])
            if high or said:
                low, high = tidy(low), tidy(high)
                node = replace(node, low=low, high=high, strength=degree_strength(low, high), statement=said)
            nodes.append(node)
        self.nodes = tuple(nodes)

    def obstacles(self, position: int) -> tuple[str, ...]:
        """The findings that keep a node from holding fully. Gaps count too, unless it fails whatever they hide."""
        state = _State.MAY_FAIL if self.nodes[position].high > TOLERANCE else _State.FAILS
        return _merge(self._findings((position, state)))

    def account(self, position: int | None, *, fires: bool = True) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The `grounds` and `basis` of a vote. For a rule that only may fire, they are what it waits for."""
        if position is None:
            return (), ()
        if fires:
            return _merge(self._findings((position, _State.HOLDS))), self._basis(position)
        obstacles = self.obstacles(position)
        return obstacles, (listed(obstacles),) if obstacles else ()

    def _basis(self, position: int) -> tuple[str, ...]:
        """A rule's grounds as phrases: one for each concept in its condition, and one for its own tests."""
        phrases: list[str] = []
        own: list[Observation] = []
        for at, state in self._operands(position):
            node, findings = self.nodes[at], self._findings((at, state))
            if node.kind == "concept" and len(phrases) < _MOST_CONCEPTS:
                phrases.append(f"{format_concept(node)} {_extent(node, state)}{_after_colon(_merge(findings))}")
            else:
                own += findings
        return (*phrases, listed(_merge(own))) if own else tuple(phrases)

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

    def _findings(self, wanted: _Aspect) -> tuple[Observation, ...]:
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


def _extent(concept: ChainNode, state: _State) -> str:
    """A concept serves a rule by holding or, under a NOT, by failing."""
    if state is _State.HOLDS:
        return f"{concept.strength} holds"
    if concept.high <= TOLERANCE:
        return "does not hold"
    return f"holds to no more than {format_degree(concept.high, concept.high)}"


def _after_colon(findings: tuple[str, ...]) -> str:
    return f": {listed(findings)}" if findings else ""
