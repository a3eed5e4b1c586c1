"""What learning may change in a base, and what it may newly use."""

from collections import defaultdict
from collections.abc import Collection

from hes.language.conditions import Condition, HasTerm, names_in, walk
from hes.language.meaning import dependencies, locked_parts, needed_by, sources
from hes.language.tree import RuleBase


class Freedom:
    """Seen from the outputs that are being fitted. What another output rests on stays as it is."""

    def __init__(self, base: RuleBase, outputs: Collection[str], resting: Collection[str] = ()) -> None:
        """`resting` rules stay as they are this time, with the concepts that they use."""
        self.base, self.outputs = base, tuple(outputs)
        locked, made_from = locked_parts(base), sources(base)
        self.in_play = needed_by(base, outputs)
        # No slope passes through a formula, an ONLY IF or an unused concept, so what they rest on is fixed as well.
        names = (base.variables.keys() - outputs) | (base.concepts.keys() - self.in_play)
        waiting, terms = list(names), set(locked.terms)
        while waiting:
            for source in made_from[waiting.pop()]:
                terms.update((part.name, part.term) for part in walk(source) if isinstance(part, HasTerm))
                waiting += (found := [name for name in names_in(source) if name not in names and name not in outputs])
                names.update(found)
        for name, variable in base.inputs.items():
            terms.update((name, word) for word in variable.stand_ins if isinstance(word, str))
        self.fixed_terms = frozenset(terms)
        names |= needed_by(base, [base.rules[name].condition for name in resting]) & base.concepts.keys()
        self.fixed_concepts = locked.concepts | (names & base.concepts.keys())
        fixed = names | self.fixed_concepts
        self.fixed_rules = locked.rules.union(resting) | {
            name for name, rule in base.rules.items() if any(each.name in fixed for each in rule.conclusions)
        }
        self._protected = _resting_on(base, [name for name, each in base.inputs.items() if each.protected])
        self._circular = {name: _resting_on(base, [name]) for name in outputs}

    def may_use(self, condition: Condition, output: str) -> bool:
        """Whether the condition may get a new say in this output."""
        return not any(name in self._protected or name in self._circular[output] for name in names_in(condition))


def _resting_on(base: RuleBase, names: list[str]) -> set[str]:
    """These names, and all that depends on them."""
    users = defaultdict(list)
    for user, used in dependencies(base).items():
        for name in used:
            users[name].append(user)
    found, waiting = set(names), list(names)
    while waiting:
        waiting += (more := [user for user in users[waiting.pop()] if user not in found])
        found.update(more)
    return found
