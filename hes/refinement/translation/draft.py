"""One output's rules while they are being edited."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hes.arrays import Floats
from hes.language.conditions import Condition


class Vote(NamedTuple):
    rule: str | None  # None for a default.
    value: int
    against: bool = False


@dataclass(frozen=True, eq=False)
class Draft:
    conditions: Mapping[str, Condition]  # Of the rules for the output and for its open concepts, by name.
    weights: Mapping[Vote, float]  # In logits. Under additive logic a weight may turn negative.
    scale: float  # Logits for a weight of 1.

    def reworded(self, changes: Mapping[str, Condition | None]) -> "Draft":
        """None removes a rule, and its votes with it."""
        conditions = {name: each for name, each in {**self.conditions, **changes}.items() if each}
        weights = {vote: w for vote, w in self.weights.items() if vote.rule is None or vote.rule in conditions}
        return Draft(conditions, weights, self.scale)


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to a draft, with the change in logits that it is expected to make: `direction` times `shift`."""

    direction: Floats  # By class.
    shift: Floats  # By case.
    conditions: Mapping[str, Condition | None] = field(default_factory=dict)  # None removes a rule.
    added: Vote | None = None
    removed: Vote | None = None
    voters: tuple[str, ...] = ()  # The rules whose degrees it changes.

    @property
    def rules(self) -> set[str | None]:
        """Those whose condition or votes it changes."""
        return {*self.conditions, *(vote.rule for vote in (self.added, self.removed) if vote)}

    @property
    def only_rewords(self) -> bool:
        return not self.removed and all(self.conditions.values())

    @property
    def removes_its_voter(self) -> bool:
        """Whether it changes the degrees of just one voting rule, by removing that."""
        return len(self.voters) == 1 and self.voters[0] in self.conditions and not self.conditions[self.voters[0]]
