"""An expert's decisions on proposed changes, and the rule base that they add up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hes.analysis.changes import Change, changed_statement, changes_between, grouped, is_new_calibration
from hes.analysis.comparison import SharedRows
from hes.analysis.effects import Results, Side, cases_for, results_of
from hes.engine.cases import Cases
from hes.errors import HesError
from hes.language.diff import Difference, applied, differences
from hes.language.edits import replaced, with_network_file
from hes.language.parser import parse_rules, parse_statements
from hes.language.printer import print_rules, print_statement
from hes.language.source import fold
from hes.language.tree import Derived, Input, Output, Rule, RuleBase, Statement, Variable
from hes.network.network import Hybrid
from hes.network.seen import SeenCases

_TYPED = "your edit"


class ReviewError(HesError):
    """A decision that cannot be carried out."""


@dataclass(frozen=True)
class Decision:
    accepted: bool
    edits: Mapping[int, str] = field(default_factory=dict)  # What is to stand instead, by position in the group.

    @property
    def word(self) -> str:
        return "edited" if self.edits else "accepted" if self.accepted else "rejected"


class Review:
    """Groups are numbered from 1. Until it is decided, a group counts as accepted."""

    def __init__(self, old: RuleBase, new: RuleBase, rows: SharedRows) -> None:
        self.old, self.new = old, new
        self._sides = Side(new, rows.new), Side(old, rows.old)
        proposed = grouped(changes_between(old, new, rows.new, rows.old))
        # A proposed calibration is no question for the expert: it is fitted afresh to what is accepted.
        asked = [group for group in proposed if not is_new_calibration(group[0])]
        self.groups = dict(enumerate(asked, 1))
        self.decisions: dict[int, Decision] = {}

    @property
    def undecided(self) -> list[int]:
        return [number for number in self.groups if number not in self.decisions]

    @property
    def keeps_old_rules(self) -> bool:
        return bool(self.groups) and not self.undecided and not any(each.accepted for each in self.decisions.values())

    def decide(self, decisions: Mapping[int, Decision]) -> None:
        """Raises, and changes nothing, if the rules would no longer be valid."""
        if any(decision.edits for decision in (*self.decisions.values(), *decisions.values())):
            self._rules({**self.decisions, **decisions})
        self.decisions.update(decisions)

    def rules(self) -> RuleBase:
        return self.old if self.keeps_old_rules else self._rules(self.decisions)

    def results(self, rules: RuleBase) -> Results:
        return results_of(rules, cases_for(rules, *self._sides))

    def _rules(self, decisions: Mapping[int, Decision]) -> RuleBase:
        revised, rejected = self.new, set[Difference]()
        for number, decision in sorted(decisions.items()):
            for position, text in sorted(decision.edits.items()):
                revised = self._edited(revised, self.groups[number][position], text)
            if not decision.accepted:
                rejected.update(change.difference for change in self.groups[number])
        if revised is not self.new:
            revised = parse_rules(print_rules(revised, keep_layout=True), f"the rules with {_TYPED}")
        return applied(self.old, revised, [each for each in differences(self.old, revised) if each not in rejected])

    def _edited(self, base: RuleBase, change: Change, text: str) -> RuleBase:
        if offered_text(change) is None:
            raise ReviewError(f"{change.subject}: this kind of change can only be accepted or rejected.")
        _, part, term = change.difference.address
        current = changed_statement(self.old, base, change)
        if part == "term":
            assert isinstance(current, Variable)
            return replaced(base, current, [_with_term(current, term, text, base)])
        typed = parse_statements(text, base, _TYPED)
        if not typed:
            raise ReviewError("An edit needs a whole statement, such as RULE name: IF … THEN ….")
        if current is not None:
            return replaced(base, current, typed)
        after_rules = [at + 1 for at, each in enumerate(base.statements) if isinstance(each, Rule)]
        end = max(after_rules, default=len(base.statements))
        return base.with_statements([*base.statements[:end], *typed, *base.statements[end:]])


def offered_text(change: Change) -> str | None:
    """What an edit starts from, on one line. None for a change to a setting or to a declaration's clauses."""
    if change.difference.address.part not in ("whole", "term"):
        return None
    return " ".join(line.strip() for line in (change.after or change.before or "").split("\n"))


def _with_term(variable: Input | Derived | Output, folded: str, text: str, base: RuleBase) -> Statement:
    others = [term for term in variable.terms if fold(term.name) != folded]
    heading = print_statement(replace(variable, terms=tuple(others)))
    read, *more = parse_statements(f"{heading}\n{text}", base, _TYPED)
    typed = read.terms[len(others) :] if isinstance(read, Variable) else ()
    if more or not typed:
        raise ReviewError("An edit of a term reads like this: high = rising(140, 180)")
    at = next((at for at, term in enumerate(variable.terms) if fold(term.name) == folded), len(others))
    return replace(variable, terms=(*others[:at], *typed, *others[at:]))


def fitted(rules: RuleBase, cases: Cases, seen: Sequence[SeenCases], *, calibrate: bool) -> Hybrid:
    """The reviewed rules with a network of their own, so that nothing of a rejected change lives on in it."""
    from hes.network.training import train
    from hes.refinement.polishing.calibration import calibrated

    hybrid = Hybrid(with_network_file(rules, None), seen=SeenCases.pooled(seen))
    if not any(cases.labelled(name).any() for name in rules.outputs):
        return hybrid
    return train(replace(hybrid, rules=calibrated(hybrid.rules, cases)) if calibrate else hybrid, cases)
