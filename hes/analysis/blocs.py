"""A small stand-in for a large base, in which some statements can be exchanged and the answers found quickly."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hes.analysis.effects import Side, cases_for
from hes.arrays import Floats
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import Fact, names_in
from hes.language.meaning import dependencies, needed_by, resting_on
from hes.language.tree import Concept, Conclusion, Input, LogicChoice, Rule, RuleBase, Statement, Variable

WORTH_CONDENSING = 24  # Fewer rules than this are run sooner than they are condensed.


def condensed(side: Side, versions: Sequence[RuleBase]) -> Side:
    """It answers as `side` does, also with any version of these statements. Each of `versions` lists some of them.

    The rules that those cannot affect are run once, and their votes become a bloc for or against each class: one rule
    that passes on a made-up input. What nothing needs any more is left out.
    """
    base, steady = side.base, _steady_rules(side.base, versions)
    if len(steady) < WORTH_CONDENSING:
        return side
    names = {rule.name for rule in steady}
    rest = base.with_statements(each for each in base.statements if not (isinstance(each, Rule) and each.name in names))
    mentioned = {name for each in versions for user, used in dependencies(each).items() for name in (user, *used)}
    rest = _only_for(rest, mentioned.intersection((*base.variables, *base.concepts)).union(base.outputs))
    blocs = dict(_blocs(side, steady))
    inputs = [Input(f"\n{vote}", kind="fact") for vote in blocs]  # No name in a file has a line break.
    rules = [Rule(each.name, Fact(each.name), (vote,)) for each, vote in zip(inputs, blocs, strict=True)]
    smaller = rest.with_statements((*rest.statements, *inputs, *rules))
    return Side(smaller, _with_inputs(cases_for(rest, side), tuple(smaller.inputs), list(blocs.values())))


def _steady_rules(base: RuleBase, versions: Sequence[RuleBase]) -> list[Rule]:
    """The rules that only vote on classes, and vote alike in every version."""
    if any(each.every(LogicChoice) for each in versions):
        return []
    changed = {name for each in versions for name in each.rules}
    declared = {name for each in versions for name in (*each.variables, *each.concepts)}
    concluded = {vote.name for each in versions for vote in each.conclusions} & base.concepts.keys()
    # A bloc cannot say whether a question could settle it, which only an output or a formula may put in doubt.
    unsteady = resting_on(base, {*declared, *concluded, *base.outputs, *base.derived})
    ballots = {name for name, each in base.outputs.items() if each.kind != "number"} - declared
    return [
        rule
        for rule in base.rules.values()
        if rule.standing != "decisive"
        and rule.name not in changed
        and all(vote.name in ballots for vote in rule.conclusions)
        and unsteady.isdisjoint(names_in(rule.condition))
    ]


def _only_for(base: RuleBase, names: set[str]) -> RuleBase:
    """Without the declarations and rules that these names do not rest on."""
    needed = needed_by(base, names)

    def is_needed(statement: Statement) -> bool:
        if isinstance(statement, Rule):
            return any(vote.name in needed for vote in statement.conclusions)
        return not isinstance(statement, Variable | Concept) or statement.name in needed

    return base.with_statements(filter(is_needed, base.statements))


def _blocs(side: Side, steady: list[Rule]) -> Iterator[tuple[Conclusion, Floats]]:
    """Each vote that these rules cast, and its strength from them all, shaped (bound, case)."""
    base = side.base
    declarations = [each for each in base.statements if isinstance(each, Variable | Concept | LogicChoice)]
    # A rule for a concept may vote as well, but that vote is not the bloc's.
    for_concepts = [
        replace(rule, conclusions=concepts)
        for rule in base.rules.values()
        if (concepts := tuple(each for each in rule.conclusions if each.name in base.concepts))
    ]
    cast = dict.fromkeys(replace(vote, weight=1.0) for rule in steady for vote in rule.conclusions)
    voters = _only_for(base.with_statements((*declarations, *for_concepts, *steady)), {vote.name for vote in cast})
    program = Program(voters)
    sheets = [program.trace(block).votes for _, block in program.blocks(cases_for(voters, side))]
    for vote in cast:
        box = int(vote.against), base.outputs[vote.name].values.index(vote.value or "")
        yield vote, np.hstack([votes[vote.name][box][[0, -1]] for votes in sheets])


def _with_inputs(cases: Cases, names: tuple[str, ...], bounds: list[Floats]) -> Cases:
    values = np.vstack([cases.values, *(low for low, _ in bounds)])
    if cases.highs is None and all((low == high).all() for low, high in bounds):
        return replace(cases, inputs=names, values=values)
    highs = np.vstack([cases.upper_ends, *(high for _, high in bounds)])
    return replace(cases, inputs=names, values=values, highs=highs)
