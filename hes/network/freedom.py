"""What learning may change in a base, and what it may newly use."""

from collections.abc import Collection

from hes.language.conditions import Condition, names_in
from hes.language.meaning import locked_parts, needed_by, resting_on, terms_behind
from hes.language.tree import RuleBase


class Freedom:
    """Seen from the outputs that are being fitted. What another output rests on stays as it is."""

    def __init__(self, base: RuleBase, outputs: Collection[str], resting: Collection[str] = ()) -> None:
        """`resting` rules stay as they are this time, with the concepts that they use."""
        self.base, self.outputs = base, tuple(outputs)
        locked = locked_parts(base)
        self.in_play = needed_by(base, outputs)
        # No slope passes through a formula, an ONLY IF or an unused concept, so what they rest on is fixed as well.
        names = (base.variables.keys() - outputs) | (base.concepts.keys() - self.in_play)
        names = needed_by(base, names, short_of=outputs)
        terms = terms_behind(base, names) | locked.terms
        for name, variable in base.inputs.items():
            terms.update((name, word) for word in variable.stand_ins if isinstance(word, str))
        self.fixed_terms = frozenset(terms)
        names |= needed_by(base, [base.rules[name].condition for name in resting]) & base.concepts.keys()
        self.fixed_concepts = locked.concepts | (names & base.concepts.keys())
        fixed = names | self.fixed_concepts
        self.fixed_rules = locked.rules.union(resting) | {
            name for name, rule in base.rules.items() if any(each.name in fixed for each in rule.conclusions)
        }
        self._protected = resting_on(base, [name for name, each in base.inputs.items() if each.protected])
        self._circular = {name: resting_on(base, [name]) for name in outputs}

    def may_use(self, condition: Condition, output: str) -> bool:
        """Whether the condition may get a new say in this output."""
        return not any(name in self._protected or name in self._circular[output] for name in names_in(condition))
