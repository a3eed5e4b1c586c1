"""The learners whose model is a rule base, as scikit-learn classifiers."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.utils import gen_even_slices
from sklearn.utils.validation import validate_data

from hes.api import KnowledgeBase, arrays, models
from hes.api.arrays import Cases, Labels, UnfitCasesError
from hes.api.models import Answers, FitSettings, NefclassSettings
from hes.arrays import Floats, Ints
from hes.counting import listed
from hes.errors import SettingError, check_type
from hes.estimators.base import (
    CaseClassifier,
    as_case_faults,
    check_in_memory,
    check_lengths,
    draw_seed,
    read_labels,
    read_weights,
)
from hes.files import PathLike

if TYPE_CHECKING:
    from hes.language.tree import RuleBase
    from hes.network.network import Hybrid

Rules = PathLike | KnowledgeBase | None
_Rows = TypeVar("_Rows", Floats, Ints)
_FEWEST_ROWS = 20_000  # That are worth a thread.


class _RuleClassifier(CaseClassifier):
    """Without rules, the columns of X declare the inputs. With rules, their declarations read X and y."""

    rules: Rules
    classes: Any
    class_weight: Any
    model_: KnowledgeBase

    @property
    def base_(self) -> KnowledgeBase:
        """The fitted rules, to save, print and explain."""
        self._check_fitted()
        return self.model_

    def predict(self, X: Any) -> Labels:
        """The rules' answer, whatever the verdict. Where decisive rules conflict, the class with the highest score."""
        winners = self._by_rows(lambda part: models.pick_winners(self._answers(part)), X)
        for row in np.flatnonzero(~np.isin(winners, list(self._spellings)))[:1].tolist():
            value = self.declarations_.outputs[self._target].values[winners[row]]
            raise UnfitCasesError(f"X, row {row + 1}: the rules answer {value}, which has no label in y or in CODES.")
        spellings = [self._spellings.get(at, self.classes_[0]) for at in range(max(self._spellings) + 1)]
        labels: Labels = np.array(spellings, dtype=None if self.classes_.dtype.kind == "U" else self.classes_.dtype)
        return labels[winners]

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities where the rules have a CALIBRATION. Otherwise only the scores, as shares that sum to 1.

        They are those of `classes_`, given that the case has one of them. Costs, cut-offs and decisive rules do not
        bend them, so `predict` need not give the likeliest class.
        """
        return self._by_rows(
            lambda part: models.share_classes(self._answers(part), self._places, len(self.classes_)), X
        )

    def _by_rows(self, work: Callable[[Any], _Rows], X: Any) -> _Rows:
        """A long table is shared among `n_jobs` threads."""
        self._check_fitted()
        rows = X.shape[0] if len(getattr(X, "shape", ())) == 2 and not hasattr(X, "compute") else 0
        if (count := min(_threads(getattr(self, "n_jobs", 1)), rows // _FEWEST_ROWS)) > 1:
            parts = (delayed(work)(X[part]) for part in gen_even_slices(rows, count))
            with suppress(UnfitCasesError):  # The whole table is read again, to name the right row.
                return cast(_Rows, np.concatenate(Parallel(count, require="sharedmem")(parts)))
        return work(X)

    def _start(self, X: Any, y: Any, sample_weight: Any, target: str | None = None) -> tuple["Hybrid", Cases]:
        self.__dict__.pop("model_", None)
        self._has_rules = self.rules is not None
        if not self._has_rules:
            cases = self._training_cases(X, y)
            start, self._places = models.open_start(self.declarations_), np.arange(len(self.classes_))
            self._spellings = dict(enumerate(self.classes_.tolist()))
        else:
            start = models.open_start(self.rules)
            output = arrays.choose_output(start.rules, target, y)
            cases, labels = self._read_declared(X, start.rules, reset=True), read_labels(y, self)
            check_lengths(cases, labels)
            with as_case_faults():
                stated = None if self.classes is None else np.unique(np.asarray(list(self.classes)))
            labelling = arrays.Labelling(start.rules, output, cases, y, labels, stated)
            self.classes_, self._spellings, self.declarations_ = labelling.labels, labelling.spellings, start.rules
            # Where among `classes_` each class of the output is, or -1.
            cases, meanings = labelling.cases, labelling.meanings
            self._places = np.array([meanings.index(at) if at in meanings else -1 for at in range(len(output.values))])
        (self._target,) = cases.labels
        cases = cases.weighted(read_weights(sample_weight, len(cases)))
        if self.class_weight is not None:
            start = arrays.with_costs(start, self._target, self._read_class_weights(cases))
        return start, cases

    def _read_class_weights(self, cases: Cases) -> dict[int, float]:
        """By the position of each class in the output."""
        positions = {self.classes_[place]: at for at, place in enumerate(self._places.tolist()) if place >= 0}
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            truth = cases.labels[self._target]
            totals = {at: cases.relative_weights()[truth == at].sum() for at in positions.values()}
            return {at: float(f"{max(totals.values()) / each:.3g}") for at, each in totals.items() if each}
        if not isinstance(self.class_weight, Mapping):
            raise SettingError(f'class_weight must be "balanced" or a dict of labels, not {self.class_weight!r}.')
        # A fold may lack a class. But then, as in scikit-learn, all that it has must be named.
        strange = [repr(each) for each in self.class_weight if each not in positions]
        if strange and not positions.keys() <= self.class_weight.keys():
            raise SettingError(f"class_weight names {listed(strange)}, which y does not have.")
        for label, weight in self.class_weight.items():
            arrays.check_number(f"The class_weight of {label!r}", weight, above=0)
        return {positions[label]: float(each) for label, each in self.class_weight.items() if label in positions}

    def _answers(self, X: Any) -> Answers:
        program = self.base_.program
        cases = self._read_declared(X, program.base, reset=False) if self._has_rules else self._new_cases(X)
        return program.run(cases)[self._target]

    def _read_declared(self, X: Any, base: "RuleBase", *, reset: bool) -> Cases:
        """Named columns go by name, as in a case file. Others are the inputs in the order declared."""
        check_in_memory(X)
        by_name = hasattr(X, "columns") and all(isinstance(each, str) for each in X.columns)
        with as_case_faults():
            if not by_name:
                X = X if hasattr(X, "shape") else np.array(X, dtype=object)
                if len(X.shape) != 2:
                    raise ValueError("X must be a table, with a row for each case.")
            if reset or not by_name:
                validate_data(self, X, reset=reset, skip_check_array=True)
        if not by_name:
            names = getattr(self, "feature_names_in_", [each.column or each.name for each in base.inputs.values()])
            if X.shape[1] != len(names):
                raise UnfitCasesError(
                    f"X has {X.shape[1]} unnamed columns, but the rules have {len(names)} inputs: {listed(names)}."
                )
            X = dict(zip(names, np.asarray(X).T, strict=True))
        return arrays.read_named(base, X)


def _threads(n_jobs: object) -> int:
    """As in scikit-learn, -1 is every core and -2 all but one."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise SettingError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}.")
    return int(effective_n_jobs(n_jobs))


@dataclass(eq=False, repr=False)
class HESClassifier(_RuleClassifier):
    """Refines rules from cases, or learns them from nothing.

    Parameters
    ----------
    rules : a path, the text of a rules file or a KnowledgeBase to start from.
    target : the output that y holds, where the rules have several and y has no name.
    classes : the labels of the whole y, for the tools that hand over only their positions.
    class_weight : "balanced", or a weight for each label. It acts as COST does, and takes its place.
    max_rules, concepts, generations : as for `hes refine`.
    n_jobs : how many threads answer a long table; -1 is every core. A fit uses one.
    random_state : the seed.
    """

    rules: Rules = None
    _: KW_ONLY
    target: str | None = None
    classes: Any = None
    class_weight: Any = None
    max_rules: int | None = None
    concepts: tuple[int, int] | None = None
    generations: int | None = FitSettings.generations
    n_jobs: int | None = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_type("target", self.target, str | None, "the name of an output")
        _threads(self.n_jobs)
        settings = FitSettings(
            seed=draw_seed(self.random_state),
            max_rules=self.max_rules,
            concepts=self.concepts,
            generations=self.generations,
            estimate=False,
        )
        self.model_, self.changes_ = models.fit_hes(*self._start(X, y, sample_weight, self.target), settings)
        return self


@dataclass(eq=False, repr=False)
class NefclassClassifier(_RuleClassifier):
    """Learns a few unweighted min-max rules, and trains their fuzzy sets.

    Parameters
    ----------
    rules : prior rules, as a path, the text of a rules file or a KnowledgeBase.
    classes : the labels of the whole y, for the tools that hand over only their positions.
    class_weight : "balanced", or a weight for each label. It acts as COST does, and takes its place.
    prune : whether the learned rules are then pruned. Prior rules take part only with `relearn`.
    random_state : the seed.
    patience : the epochs without a gain after which training ends.

    The others are the flags of `hes learn --method nefclass`, with underscores for hyphens, in values too.
    """

    rules: Rules = None
    _: KW_ONLY
    classes: Any = None
    class_weight: Any = None
    max_rules: int | None = None
    max_inputs: int | None = None
    full_rules: bool = False
    sets: int | None = NefclassSettings.sets
    selection: str = NefclassSettings.selection
    relearn: bool = False
    only: str | None = None
    pass_unknown: str = NefclassSettings.pass_unknown
    constraints: Collection[str] = NefclassSettings.constraints
    learning_rate: float = NefclassSettings.learning_rate
    epochs: int = NefclassSettings.epochs
    patience: int = NefclassSettings.patience
    batch_size: int | None = None
    validation: float = 0.0
    prune: bool = False
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        chosen = {each.name: getattr(self, each.name) for each in fields(NefclassSettings) if each.name != "seed"}
        settings = NefclassSettings(**chosen, seed=draw_seed(self.random_state))
        self.model_ = models.fit_nefclass(*self._start(X, y, sample_weight), settings, then_prune=self.prune)
        return self
