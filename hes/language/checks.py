"""Faults that show only in the rule base as a whole."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from hes.counting import listed
from hes.language.conditions import Holds, walk
from hes.language.faults import FILE_START, MAX_CHAIN, Fault
from hes.language.lexer import print_name
from hes.language.source import Place
from hes.language.tree import LogicChoice, NetworkLink, RuleBase, Title


def structural_faults(base: RuleBase) -> Iterator[Fault]:
    """What is wrong even if some statements could not be read."""
    for kind, keyword in ((Title, "TITLE"), (LogicChoice, "LOGIC"), (NetworkLink, "NETWORK")):
        for statement in base.every(kind)[1:]:
            yield Fault(statement.place or FILE_START, f"{keyword} is repeated: a file can have only one.")
    needs = {name: list(used) for name, used in base.dependencies.items()}
    while True:
        try:
            order = list(TopologicalSorter(needs).static_order())
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            path = listed(map(print_name, cycle[1:]), "then", most=20)
            message = f"This makes a cycle: {print_name(cycle[0])} depends on {path}. Nothing may depend on itself."
            yield Fault(_place_of_use(base, cycle[0], cycle[1]), message)
            needs[cycle[0]].remove(cycle[1])
    yield from _long_chain(base, needs, order)


def _place_of_use(base: RuleBase, user: str, used: str) -> Place:
    parts = (part for source in base.sources[user] for part in walk(source))
    return next(part.place for part in parts if getattr(part, "name", None) == used) or FILE_START


def _long_chain(base: RuleBase, needs: dict[str, list[str]], order: list[str]) -> Iterator[Fault]:
    others = {name for name in base.variables if needs.get(name)}
    for links, noun in ((base.concepts.keys(), "concepts"), (others, "inputs, derived numbers and outputs")):
        length: dict[str, int] = {}
        for name in order:
            length[name] = (name in links) + max((length[used] for used in needs.get(name, ())), default=0)
            if length[name] > MAX_CHAIN:
                declared = base.concepts.get(name) or base.variables[name]
                message = f"{print_name(name)} ends a chain of {noun} that is longer than the limit of {MAX_CHAIN}."
                yield Fault(declared.place or FILE_START, message)
                break


def omissions(base: RuleBase, concluded: set[str]) -> Iterator[Fault]:
    """What is missing, given the names that rules conclude. The base must have all of the file's declarations."""
    if not base.statements:
        yield Fault(FILE_START, "There is nothing in this file yet. It needs at least an INPUT, an OUTPUT and a RULE.")
    elif not base.outputs:
        yield Fault(FILE_START, "There is no OUTPUT. Declare the question to answer, as in OUTPUT risk: low, high.")
    if ruleless := base.concepts.keys() - concluded:
        for part in (part for each in base.sources.values() for source in each for part in walk(source)):
            if isinstance(part, Holds) and part.name in ruleless:
                ruleless.remove(part.name)
                name = print_name(part.name)
                message = f"The concept {name} is used, but no rule concludes it. Add a rule that ends in THEN {name}."
                yield Fault(part.place or FILE_START, message)
