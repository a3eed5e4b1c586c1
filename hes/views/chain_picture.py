"""The chain from findings through concepts and rules to classes, as a tree for each class.

It shows what carried weight in the case. The page lists every step as well, so the picture may leave some out.
The browser lays it out, as only the browser knows how much room a label takes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hes.engine.answers import TOLERANCE
from hes.explanation.structure import ChainNode, EstimateExplanation, EstimateReason, OutputExplanation
from hes.explanation.wording import degree_text

_MOST_ROWS, _MOST_BRANCHES, _MOST_CONCEPTS = 20, 6, 2


@dataclass
class Branch:
    kind: str  # "finding", "concept", "rule", "class", "answer" or "more".
    label: str
    detail: str = ""
    strength: float = 0.0
    against: bool = False
    sources: list["Branch"] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.sources) or 1

    @property
    def columns(self) -> int:
        """How many it needs. The first is kept for findings."""
        return 1 if self.kind in ("finding", "more") else 1 + max((each.columns for each in self.sources), default=1)


class Picture(NamedTuple):
    classes: list[Branch]
    left_out: int  # Votes for which there was no room.

    @property
    def columns(self) -> int:
        return max(each.columns for each in self.classes)


def chain_picture(output: OutputExplanation) -> Picture | None:
    """None where no rule fired."""
    votes = sorted(_votes(output), key=lambda vote: -vote[1].strength)
    if all(node is None for _, _, node in votes):
        return None
    classes = {name: _class_branch(output, name) for name in sorted(output.scores, key=lambda c: -output.scores[c])}
    opened: set[int] = set()
    room, drawn = _MOST_ROWS, 0
    for name, branch, node in votes:
        if room <= 0:
            break
        if node is not None:
            branch.sources = _fitted(output, node, room, opened)
        classes[name].sources.append(branch)
        room, drawn = room - branch.rows, drawn + 1
    return Picture([each for each in classes.values() if each.sources], len(votes) - drawn)


def _votes(output: OutputExplanation) -> Iterator[tuple[str, Branch, int | None]]:
    for ruling in output.decisive:
        if ruling.status in ("applies", "conflicts"):
            effect = "rules out" if ruling.against else "decides"
            yield ruling.class_, Branch("rule", ruling.rule, effect, 1.5, ruling.against), ruling.node
    for reason in output.reasons:
        size = reason.low if isinstance(reason, EstimateReason) else abs(reason.contribution)
        if size > TOLERANCE:
            branch = Branch("rule", reason.rule or "default", reason.shown, size, reason.against)
            yield reason.class_, branch, reason.node


def _class_branch(output: OutputExplanation, name: str) -> Branch:
    if isinstance(output, EstimateExplanation):
        return Branch("class", name, f"strength {output.shown_scores[name]}")
    kind = "answer" if name == output.conclusion else "class"
    return Branch(kind, name, "ruled out" if name in output.ruled_out else f"score {output.shown_scores[name]}")


def _fitted(output: OutputExplanation, node: int, room: int, opened: set[int]) -> list[Branch]:
    """What a rule rests on, through as many layers of concepts as there is room for."""
    for layers in range(_MOST_CONCEPTS, -1, -1):
        trial = set(opened)
        sources = _sources(output, node, layers, trial)
        if sum(each.rows for each in sources) <= room:
            break
    opened |= trial
    return sources


def _sources(output: OutputExplanation, node: int, layers: int, opened: set[int]) -> list[Branch]:
    found = sorted(_grounds(output.chain, node), key=lambda at: -output.chain[at].low)
    kept = found if len(found) <= _MOST_BRANCHES else found[: _MOST_BRANCHES - 1]
    branches = [_branch(output, at, layers, opened) for at in kept]
    if len(kept) < len(found):
        branches.append(Branch("more", f"and {len(found) - len(kept)} more"))
    return branches


def _branch(output: OutputExplanation, at: int, layers: int, opened: set[int]) -> Branch:
    node = output.chain[at]
    if node.kind == "concept":
        branch = Branch(
            "concept" if layers else "finding", node.label, f"degree {degree_text(node.low, node.low)}", node.low
        )
        if layers and at not in opened:
            opened.add(at)
            branch.sources = _sources(output, at, layers - 1, opened)
        return branch
    finding = output.finding(node.name) if node.kind == "test" else None
    detail = f"{finding.text} · " if finding and not node.label.endswith(f" is {finding.text}") else ""
    return Branch("finding", _label(output.chain, node), f"{detail}degree {degree_text(node.low, node.low)}", node.low)


def _label(chain: Sequence[ChainNode], node: ChainNode) -> str:
    if node.kind != "not":
        return node.label
    inner = chain[node.parts[0]]
    return f"{node.label} {inner.label} {', '.join(chain[at].label for at in inner.parts if inner.kind != 'concept')}"


def _grounds(chain: Sequence[ChainNode], start: int) -> list[int]:
    """The tests, negations and concepts that hold below a node, looking through its rules and junctions."""
    found: dict[int, None] = {}
    waiting = list(reversed(chain[start].parts))
    while waiting:
        node = chain[at := waiting.pop()]
        if node.low > TOLERANCE and node.kind in ("test", "not", "concept"):
            found[at] = None
        elif node.low > TOLERANCE:
            waiting += reversed(node.parts)
    return list(found)
