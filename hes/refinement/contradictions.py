"""Where the cases speak against the expert. Refinement never turns a vote round, so it says so instead."""

from collections.abc import Iterator

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Flags
from hes.cases.values import cases_of_tests
from hes.engine.answers import fires
from hes.fitting.support import measure_support_for
from hes.language.lexer import print_number
from hes.language.tree import RuleBase
from hes.network.candidates import Candidates
from hes.refinement.naming import count_cases
from hes.refinement.result import Contradiction


def find_contradictions(candidates: Candidates, after: RuleBase) -> Iterator[Contradiction]:
    """Of the given votes, and of `RAISES` and `LOWERS`.

    It takes less to doubt a vote that the fit has halved, or has lowered although a test may hold it up.
    """
    training = candidates.training
    output, table, counts = training.output, training.table, count_cases(training.table)
    truth = (np.arange(len(output.values))[:, None] == table.labels[output.name]) * counts

    def examine(
        subject: str, claim: str, where: str, holds: Flags, value: str, sign: int, doubt: float, fate: str
    ) -> Iterator[Contradiction]:
        choice, found = output.values.index(value), truth @ holds
        if sign * measure_support_for(found, truth.sum(axis=1))[choice] <= -doubt:
            figures = (round(each) for each in (found[choice], found.sum(), truth[choice].sum(), truth.sum()))
            yield Contradiction(subject, output.name, value, claim, where, tuple(figures), fate)

    votes = [(rule, vote) for rule, vote in training.base.concluding[output.name] if rule.standing != "decisive"]
    degrees = training.program.bounds(table, [rule.condition for rule, _ in votes])[:, 0] if votes else ()
    tested = cases_of_tests(training.base, training.base.tests) if training.base.tests else None
    for (rule, vote), row in zip(votes, degrees, strict=True):
        left = [
            x
            for x in (after.rules[rule.name].conclusions if rule.name in after.rules else ())
            if (x.name, x.value) == (vote.name, vote.value)
        ]
        fate = (
            "The vote is kept."
            if left and left[0] == vote
            else f"Its weight is now {left[0].weight:g}."
            if left
            else "The vote is removed."
        )
        claim = f"The rule {rule.name} votes {'against' if vote.against else 'for'} {vote.value}"
        is_tested = tested is not None and fires(training.program.bounds(tested, [rule.condition])[0, 0]).any()
        is_cut = not left or left[0].weight <= vote.weight / 2 or (is_tested and left[0].weight < vote.weight)
        doubt = hp.Sense.doubt if is_cut else hp.Sense.least_support
        yield from examine(
            rule.name, claim, "it holds", fires(row), vote.value or "", -1 if vote.against else 1, doubt, fate
        )
    stated = [
        (x, each) for x in training.base.variables.values() for each in x.directions if each.output == output.name
    ]
    for variable, direction in stated:
        column = candidates.read_values(table, [variable.name])[variable.name][0]
        if len(known := column[np.isfinite(column)]) and known.min() < known.max():
            middle = min(float(np.quantile(known, 0.5, method="lower")), known[known < known.max()].max())
            where = "it holds" if variable.kind == "fact" else f"it is above {print_number(float(f'{middle:.6g}'))}"
            claim = f"{variable.name} is said to {'raise' if direction.raises else 'lower'} {direction.value}"
            sign, fate = 1 if direction.raises else -1, "No rule uses it the other way."
            yield from examine(
                variable.name, claim, where, column > middle, direction.value, sign, hp.Sense.least_support, fate
            )
