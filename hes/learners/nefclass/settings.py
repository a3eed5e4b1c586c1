"""What the user may choose about NEFCLASS."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real

from hes.errors import SettingError, check_count, check_flags
from hes.learners.checks import check_choice, check_number

CONSTRAINTS = ("keep_order", "must_overlap", "symmetric", "sum_to_one")
USUAL_SETS, MOST_SETS = 3, 25


@dataclass(frozen=True)
class SetTraining:
    """How fuzzy sets are trained. Pruning retrains with these too."""

    constraints: Collection[str] = ("keep_order", "must_overlap")
    learning_rate: float = 0.1
    epochs: int = 100
    patience: int = 10  # Epochs without improvement.
    batch_size: int | None = None  # Cases between two moves of the sets. None is a share of the table.
    validation: float = 0.0  # The share of the cases that only judges.
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.constraints, str) or not isinstance(self.constraints, Collection):
            raise SettingError(f"constraints must be a list of names, not {self.constraints!r}.")
        for constraint in self.constraints:
            check_choice("Each constraint", constraint, CONSTRAINTS)
        if {"symmetric", "sum_to_one"} <= set(self.constraints):
            raise SettingError("Sets cannot move if they must both be symmetric and sum to one. Choose one of the two.")
        check_number("learning_rate", self.learning_rate, above=0, at_most=1)
        check_count("epochs", self.epochs)
        check_count("patience", self.patience)
        check_count("seed", self.seed, least=0)
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size)
        if not (isinstance(self.validation, Real) and self.validation == 0):
            check_number("validation", self.validation, above=0, at_most=0.5)


@dataclass(frozen=True)
class NefclassSettings(SetTraining):
    sets: int | None = None  # For each number that has no terms yet.
    max_rules: int | None = None
    max_inputs: int | None = None
    full_rules: bool = False  # As published: every rule tests every input.
    selection: str = "best_per_class"
    relearn: bool = False  # Whether prior rules must compete for their places.
    only: str | None = None  # "rules" or "sets", for one half of the method.
    pass_unknown: str = "seen"  # The inputs whose conditions an unknown value meets.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sets is not None:
            check_count("sets", self.sets, least=2)
            if self.sets > MOST_SETS:
                raise SettingError(f"sets must be at most {MOST_SETS}, not {self.sets}.")
        for name, limit in (("max_rules", self.max_rules), ("max_inputs", self.max_inputs)):
            if limit is not None:
                check_count(name, limit)
        check_choice("selection", self.selection, ("best_per_class", "best"))
        check_flags(full_rules=self.full_rules, relearn=self.relearn)
        check_choice("pass_unknown", self.pass_unknown, ("seen", "all", "none"))
        if self.only is not None:
            check_choice("only", self.only, ("rules", "sets"))
