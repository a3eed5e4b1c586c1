"""Which changes between two rule bases cannot be made without each other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hes.language.conditions import Condition, Formula, HasTerm, Holds, names_in, walk
from hes.language.meaning import reachable
from hes.language.source import fold
from hes.language.tree import Concept, Default, Derived, Input, Output, Rule, RuleBase, Statement, Test, Value, Variable

Tie = tuple[str, ...]  # Changes that share one go together. Its names are folded.


class ChangedPart(NamedTuple):
    versions: tuple[Statement, ...]  # The statement before and after, where it is there.
    term: tuple[str, str] | None = None  # For a change of one term instead: its variable and name, folded.


def tied_groups(old: RuleBase, new: RuleBase, changes: Sequence[ChangedPart]) -> list[list[int]]:
    """The changes' positions, in groups: the components of the graph that joins each change to its ties."""
    import networkx as nx

    fragile, circling = _fragile(old, new), _in_mixed_cycles(old, new)
    graph = nx.Graph()
    graph.add_nodes_from(range(len(changes)))
    graph.add_edges_from((at, tie) for at, each in enumerate(changes) for tie in _binding_ties(each, fragile, circling))
    return [sorted(at for at in group if isinstance(at, int)) for group in nx.connected_components(graph)]


def _binding_ties(change: ChangedPart, fragile: set[Tie], circling: set[str]) -> set[Tie]:
    ties = {tie for version in change.versions for tie in _ties(version)}
    if change.term:
        ties.add(("term", *change.term))
    may_close_cycle = any(kind == "edge" and set(names) <= circling for kind, *names in ties)
    return (ties & fragile) | ({("cycle",)} if may_close_cycle else set())


def _ties(statement: Statement) -> Iterator[Tie]:
    """All that the statement declares, concludes or relies on."""
    if isinstance(statement, Variable | Concept):
        yield "name", fold(statement.name)
    if isinstance(statement, Output):
        yield ("some output",)
        yield from (tie for term in statement.terms if term.formula for tie in _uses(term.formula, [statement.name]))
    elif isinstance(statement, Derived):
        yield from _uses(statement.formula, [statement.name])
    elif isinstance(statement, Input):
        if statement.only_if:
            yield from _uses(statement.only_if.condition, [statement.name])
        yield from (tie for value in statement.stand_ins for tie in _gives(statement.name, value))
    elif isinstance(statement, Rule):
        targets = [conclusion.name for conclusion in statement.conclusions]
        yield from _uses(statement.condition, targets)
        yield from ((kind, fold(name)) for name in targets for kind in ("name", "concluded"))
        yield from (tie for each in statement.conclusions for tie in _gives(each.name, each.value))
    elif isinstance(statement, Default):
        yield from _gives(statement.conclusion.name, statement.conclusion.value)
    elif isinstance(statement, Test):
        yield from (tie for name, value in statement.given for tie in _gives(name, value))
        yield from (("name", fold(expectation.name)) for expectation in statement.expectations)


def _uses(source: Condition | Formula, users: list[str]) -> Iterator[Tie]:
    for name in names_in(source):
        yield "name", fold(name)
        yield from (("edge", fold(user), fold(name)) for user in users)
    yield from (("term", fold(part.name), fold(part.term)) for part in walk(source) if isinstance(part, HasTerm))


def _gives(name: str, value: Value) -> Iterator[Tie]:
    yield "name", fold(name)
    if isinstance(value, str):
        yield "term", fold(name), fold(value)


def _offers(base: RuleBase) -> dict[Tie, object]:
    """What statements may rely on. Where this differs between two bases, they cannot be mixed freely."""
    concluded = {conclusion.name for conclusion in base.conclusions}
    offers: dict[Tie, object] = {("name", fold(name)): (Holds, name in concluded) for name in base.concepts}
    for name, each in base.variables.items():
        others = getattr(each, "allows_others", False)
        offers["name", fold(name)] = type(each), each.kind, set(map(fold, each.values)), each.range, others
        if isinstance(each, Output) and each.terms:
            kept = {fold(term.name) for term in each.terms}  # It must keep at least one.
            offers["name", fold(name)] = offers["name", fold(name)], each.settings.style, min(kept)
        offers.update({("term", fold(name), fold(term.name)): bool(term.plateau) for term in each.terms})
    return offers


def _fragile(old: RuleBase, new: RuleBase) -> set[Tie]:
    before, after = _offers(old), _offers(new)
    fragile = {tie for tie in before.keys() | after.keys() if before.get(tie) != after.get(tie)}
    # A concept that keeps none of its rules could be left with no rule at all.
    kept = {name for _, name in _conclusions(old) & _conclusions(new)}
    fragile |= {("concluded", name) for name in map(fold, old.concepts) if name not in kept}
    if not set(map(fold, old.outputs)) & set(map(fold, new.outputs)):
        fragile.add(("some output",))
    return fragile


def _conclusions(base: RuleBase) -> set[tuple[str, str]]:
    return {(fold(rule.name), fold(each.name)) for rule in base.rules.values() for each in rule.conclusions}


def _in_mixed_cycles(old: RuleBase, new: RuleBase) -> set[str]:
    """The names on or between cycles, were the dependencies of both bases to hold at once."""
    import networkx as nx

    graph = nx.DiGraph()
    for name, used in (*old.dependencies.items(), *new.dependencies.items()):
        graph.add_edges_from((fold(name), fold(each)) for each in used)
    on_cycles = [name for names in nx.strongly_connected_components(graph) if len(names) > 1 for name in names]
    return reachable(graph.succ, on_cycles) & reachable(graph.pred, on_cycles)
