"""The learners whose model is a rule base, as scikit-learn classifiers."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import fields
from numbers import Integral
from typing import Any, Self, TypeVar, cast

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.utils import gen_even_slices

from hes import api
from hes.api import KnowledgeBase
from hes.arrays import Floats, Ints
from hes.engine.answers import NO_CLASS, Answers, best_class, softmax
from hes.engine.cases import Cases
from hes.errors import SettingError, check_type
from hes.estimators.base import CaseClassifier, Labels, seed_of
from hes.estimators.declared import DeclaredTable
from hes.files import PathLike
from hes.language.tree import RuleBase
from hes.learners.checks import UnfitCasesError, check_choice, check_two_classes, labelled_cases
from hes.learners.nefclass import NefclassSettings, learn_nefclass
from hes.learners.pruning import PruneSettings, prune
from hes.learners.space import with_winners
from hes.network.network import Hybrid
from hes.refinement.refine import refine
from hes.refinement.settings import FitSettings

Rules = PathLike | KnowledgeBase | None
_Rows = TypeVar("_Rows", Floats, Ints)
_FEWEST_ROWS = 20_000  # That are worth a thread.


class _RuleClassifier(CaseClassifier):
    """Without rules, the columns of X declare the inputs. With rules, their declarations read X and y."""

    rules: Rules
    classes: Any
    model_: KnowledgeBase

    @property
    def base_(self) -> KnowledgeBase:
        """The fitted rules, to save, print and explain."""
        self._check_fitted()
        return self.model_

    def predict(self, X: Any) -> Labels:
        """The rules' answer, whatever the verdict. Where decisive rules conflict, the class with the highest score."""
        winners = self._by_rows(lambda part: _winners(self._answers(part)), X)
        for row in np.flatnonzero(~np.isin(winners, list(self._spellings)))[:1].tolist():
            value = self.declarations_.outputs[self._target].values[winners[row]]
            raise UnfitCasesError(f"X, row {row + 1}: the rules answer {value}, which has no label in y or in CODES.")
        spellings = [self._spellings.get(at, self.classes_[0]) for at in range(max(self._spellings) + 1)]
        labels: Labels = np.array(spellings, dtype=None if self.classes_.dtype.kind == "U" else self.classes_.dtype)
        return labels[winners]

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities where the rules have a CALIBRATION. Otherwise only the scores, as shares that sum to 1.

        They are those of `classes_`, given that the case has one of them.
        """
        return self._by_rows(self._shares, X)

    def _shares(self, X: Any) -> Floats:
        answers = self._answers(X)
        ruled_out = None if answers.ruled_out is None else answers.ruled_out & (answers.answer != NO_CLASS)
        if answers.output.calibration is not None:
            shares = softmax(answers.output.calibration * answers.scores, ruled_out)
        else:
            lifted = answers.scores - answers.scores.min(axis=0).clip(max=0) + 1e-12
            shares = lifted if ruled_out is None else lifted * ~ruled_out
        is_in_y = self._places >= 0
        table = np.zeros((shares.shape[1], len(self.classes_)))
        table[:, self._places[is_in_y]] = shares[is_in_y].T
        table[np.ix_(~table.any(axis=1), self._places[is_in_y])] = 1
        table /= table.sum(axis=1, keepdims=True)
        winners = self._places[_winners(answers)]
        return with_winners(table, np.where(winners >= 0, winners, table.argmax(axis=1)))

    def _by_rows(self, work: Callable[[Any], _Rows], X: Any) -> _Rows:
        """A long table is shared among `n_jobs` threads."""
        self._check_fitted()
        rows = X.shape[0] if len(getattr(X, "shape", ())) == 2 and not hasattr(X, "compute") else 0
        if (count := min(_threads(getattr(self, "n_jobs", 1)), rows // _FEWEST_ROWS)) > 1:
            parts = (delayed(work)(X[part]) for part in gen_even_slices(rows, count))
            with suppress(UnfitCasesError):  # The whole table is read again, to name the right row.
                return cast(_Rows, np.concatenate(Parallel(count, require="sharedmem")(parts)))
        return work(X)

    def _start(self, X: Any, y: Any, target: str | None = None) -> tuple[Hybrid, Cases]:
        self.__dict__.pop("model_", None)
        if self.rules is None:
            self._declared, cases = None, self._training_cases(X, y)
            start, self._places = Hybrid(self.declarations_), np.arange(len(self.classes_))
            self._spellings = dict(enumerate(self.classes_.tolist()))
        else:
            start = _opened(self.rules)
            self._declared = DeclaredTable(start.rules, target)
            cases, labelling = self._declared.training_cases(self, X, y, self.classes)
            self.classes_, self._spellings, self.declarations_ = labelling.labels, labelling.spellings, start.rules
            # Where among `classes_` each class of the output is, or -1.
            meanings, count = labelling.meanings, len(labelling.output.values)
            self._places = np.array([meanings.index(at) if at in meanings else -1 for at in range(count)])
        (self._target,) = cases.labels
        output = start.rules.outputs[self._target]
        check_two_classes(output, labelled_cases(output, cases)[1])
        return start, cases

    def _answers(self, X: Any) -> Answers:
        program = self.base_.program
        cases = self._declared.new_cases(self, X, program.base) if self._declared else self._new_cases(X)
        return program.run(cases)[self._target]


def _winners(answers: Answers) -> Ints:
    return np.where(answers.answer == NO_CLASS, best_class(answers.scores), answers.answer)


def _opened(rules: object) -> Hybrid:
    if isinstance(rules, Hybrid):
        return rules
    if isinstance(rules, RuleBase):
        return Hybrid(rules)
    if isinstance(rules, str) and re.search(r"\n|\bOUTPUT\s.*:", rules, re.IGNORECASE):
        return api.parse(rules)
    if isinstance(rules, str | os.PathLike):
        return api.load(rules)
    raise SettingError(f"rules must be a path, the text of a rules file or a KnowledgeBase, not {rules!r}.")


def _threads(n_jobs: object) -> int:
    """As in scikit-learn, -1 is every core and -2 all but one."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise SettingError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}.")
    return int(effective_n_jobs(n_jobs))


class HESClassifier(_RuleClassifier):
    """Refines rules from cases, or learns them from nothing.

    Parameters
    ----------
    rules : a path, the text of a rules file or a KnowledgeBase to start from.
    target : the output that y holds, where the rules have several and y has no name.
    classes : the labels of the whole y, for the tools that hand over only their positions.
    max_rules, concepts, generations : as for `hes refine`.
    n_jobs : how many threads answer a long table; -1 is every core. A fit uses one.
    random_state : the seed.
    """

    def __init__(
        self,
        rules: Rules = None,
        *,
        target: str | None = None,
        classes: Any = None,
        max_rules: int | None = None,
        concepts: tuple[int, int] | None = None,
        generations: int | None = FitSettings.generations,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.rules = rules
        self.target = target
        self.classes = classes
        self.max_rules = max_rules
        self.concepts = concepts
        self.generations = generations
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_type("target", self.target, str | None, "the name of an output")
        _threads(self.n_jobs)
        settings = FitSettings(
            seed=seed_of(self.random_state),
            max_rules=self.max_rules,
            concepts=self.concepts,
            generations=self.generations,
            estimate=False,
        )
        refinement = refine(*self._start(X, y, self.target), settings)
        self.changes_ = refinement.changes
        self.model_ = KnowledgeBase.of(refinement.base)
        return self


class NefclassClassifier(_RuleClassifier):
    """Learns a few unweighted min-max rules, and trains their fuzzy sets.

    Parameters
    ----------
    rules : prior rules, as a path, the text of a rules file or a KnowledgeBase.
    classes : the labels of the whole y, for the tools that hand over only their positions.
    prune : whether the learned rules are then pruned. Prior rules take part only with `relearn`.
    random_state : the seed.
    patience : the epochs without a gain after which training ends.

    The others are the flags of `hes learn --method nefclass`, with underscores for hyphens, in values too.
    """

    def __init__(
        self,
        rules: Rules = None,
        *,
        classes: Any = None,
        max_rules: int | None = None,
        max_inputs: int | None = None,
        full_rules: bool = False,
        sets: int | None = NefclassSettings.sets,
        selection: str = NefclassSettings.selection,
        relearn: bool = False,
        only: str | None = None,
        pass_unknown: str = NefclassSettings.pass_unknown,
        constraints: Collection[str] = NefclassSettings.constraints,
        learning_rate: float = NefclassSettings.learning_rate,
        epochs: int = NefclassSettings.epochs,
        patience: int = NefclassSettings.patience,
        batch_size: int | None = None,
        validation: float = 0.0,
        prune: bool = False,
        random_state: Any = None,
    ) -> None:
        self.rules = rules
        self.classes = classes
        self.max_rules = max_rules
        self.max_inputs = max_inputs
        self.full_rules = full_rules
        self.sets = sets
        self.selection = selection
        self.relearn = relearn
        self.only = only
        self.pass_unknown = pass_unknown
        self.constraints = constraints
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.validation = validation
        self.prune = prune
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_choice("prune", self.prune, (True, False))
        chosen = {each.name: getattr(self, each.name) for each in fields(NefclassSettings) if each.name != "seed"}
        settings = NefclassSettings(**chosen, seed=seed_of(self.random_state))
        start, cases = self._start(X, y)
        rules = learn_nefclass(start.rules, cases, settings)
        learned = Hybrid(rules, seen=start.seen.with_table(rules, cases))
        if self.prune:
            kept = () if self.relearn else start.rules.rules
            learned = prune(learned, cases, PruneSettings(keep_rules=kept, training=settings)).base
        self.model_ = KnowledgeBase.of(learned)
        return self
