"""Jobs that fit to cases: refine, learn, train, prune, compare and the demo. Only the demo writes files."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from hes import files
from hes.api.job import Job, Options, Result, Rules, as_texts, open_for_refitting
from hes.api.knowledge_base import KnowledgeBase
from hes.api.writing import guard_output, guard_page, write_page
from hes.cases.headings import find_column
from hes.cases.roles import Roles
from hes.counting import counted, listed
from hes.engine.answers import Verdict
from hes.errors import ArgumentError, CaseError, FileError
from hes.language.meaning import mark_stale
from hes.language.tree import Input, RuleBase
from hes.network.promise import choose_promises, describe_promises, warn_of_promises
from hes.refinement.settings import FitSettings
from hes.render.fit_summaries import describe_methods, describe_pruning, describe_refinement
from hes.render.text import Blocks, Paragraph, as_paragraphs

if TYPE_CHECKING:
    from hes.cases.reader import CaseTable
    from hes.cases.tables import CaseSource
    from hes.engine.cases import Cases
    from hes.explanation.structure import Explanation
    from hes.learners.compare import MethodComparison
    from hes.learners.methods import DraftedTable
    from hes.learners.pruning import Pruning
    from hes.network.network import Hybrid
    from hes.refinement.result import Refinement

_DEMO_PAGES = ("refinement.html", "concluded.html", "not_concluded.html")


def refine(
    base: Rules,
    cases: Any,
    *,
    seed: int = 0,
    jobs: int = 1,
    max_rules: int | None = None,
    concepts: tuple[int, int] | str | None = None,
    generations: int | None = None,
    max_error: float | None = None,
    size: str = "default",
    weights_only: bool = False,
    estimate: bool = True,
    scheduler: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    time: str | None = None,
    **options: Unpack[Options],
) -> Result[Refinement]:
    """Improve the rules from cases whose true outcomes are known. The result's `base` has the new ones."""
    settings = FitSettings.of(
        seed=seed,
        jobs=jobs,
        max_rules=max_rules,
        concepts=concepts,
        generations=generations,
        max_error=max_error,
        size=size,
        weights_only=weights_only,
        estimate=estimate,
        scheduler=scheduler,
    )
    job = Job(**options)
    start = job.open_for_editing(base)
    table = job.open_cases(cases, start.rules, labels=True, group=group, weight=weight, time=time)
    from hes.evaluation.leaks import PROTECT_IT, describe_leaks
    from hes.refinement.refine import refine

    given = _withhold(start, table, weight, time)
    refinement = refine(given, table.cases, settings, job.progress)
    if caution := warn_of_few_cases(start, refinement.cases):
        job.note(caution)
    refinement = replace(refinement, notes=[*describe_leaks(given.rules, table.cases, PROTECT_IT), *refinement.notes])
    return _refinement_result(job, refinement, start.rules, table)


def learn(
    cases: Any,
    target: str,
    *,
    method: str = "hes",
    group: str | None = None,
    weight: str | None = None,
    time: str | None = None,
    ignore: Collection[str] = (),
    protected: Collection[str] = (),
    prior: Rules | None = None,
    **keywords: Any,
) -> Result[Refinement]:
    """Learn rules with none to start from. The other keywords are those of `refine`, and NEFCLASS's settings."""
    from hes.learners.methods import DraftedTable, learn_rules
    from hes.learners.nefclass.settings import NefclassSettings

    job = Job(**_take(keywords, Options.__annotations__))
    own = _take(keywords, (each.name for each in fields(NefclassSettings) if each.name not in ("seed", "max_rules")))
    settings, method, ignore = FitSettings.of(**keywords), str(method), as_texts("ignore", ignore)
    if method != "nefclass" and (given := [*["prior"] * (prior is not None), *own]):
        raise ArgumentError(f"--{given[0].replace('_', '-')} goes with --method nefclass.")
    if settings.weights_only:
        raise ArgumentError("--weights-only is for refine. There are no weights to start from.")
    if method != "hes" and settings.size != "default":
        raise ArgumentError("--size goes with --method hes.")
    protected, columns = as_texts("protected", protected), {"group": group, "weight": weight, "time": time}
    if prior is not None and (ignore or protected):
        flag = "--ignore" if ignore else "--protected"
        raise ArgumentError(f"{flag} cannot go with --prior. The inputs are those that the prior rules declare.")
    if prior is None and (own.get("relearn") or own.get("only") == "sets"):
        raise ArgumentError("--relearn and --only sets need rules to start from. Name their file with --prior.")
    nefclass = NefclassSettings(max_rules=settings.max_rules, seed=settings.seed, **own)
    if prior is None:
        table = _draft_table(job, cases, str(target), ignore, protected, columns)
        declared = table.start.rules
    else:
        start = job.open_for_editing(prior)
        read = job.read(cases, start.rules, labels=True, **columns)
        column = find_column(read.headings, str(target), "to take as the target")
        if all(read.positions.get(name) != column for name in start.rules.outputs):
            raise CaseError(f"{read.name}: the prior rules do not conclude the column {target}.")
        job.note_skipped(read.name, read.faults)
        table, declared = DraftedTable(_withhold(start, read, weight, time), read, read.notes, False), start.rules
    return _refinement_result(job, learn_rules(table, method, settings, job.progress, nefclass), declared, table.read)


def learn_declared(
    base: KnowledgeBase, cases: Any, method: str, columns: Mapping[str, str], settings: FitSettings, job: Job
) -> Result[Refinement]:
    """As `learn`, for declarations that have no rules yet. The result's `before` has them as the fit began.

    Terms that are still as they were drafted from these cases are set aside, so that each fit draws its own.
    """
    from hes.evaluation.leaks import PROTECT_IT, describe_leaks
    from hes.learners.methods import DraftedTable, learn_rules, without_drafted_terms

    start, source = job.open_for_editing(base), job.open_table(cases)
    rules = without_drafted_terms(start.rules, job.read(source, start.rules).cases)
    table = job.open_cases(source, rules, labels=True, **columns)
    given = _withhold(replace(start, rules=rules, network=None), table, columns.get("weight"), columns.get("time"))
    leaks = list(describe_leaks(given.rules, table.cases, PROTECT_IT))
    learned = learn_rules(DraftedTable(given, table, leaks, False), method, settings, job.progress)
    return _refinement_result(job, replace(learned, before=rules), rules, table)


def fit_network(
    rules: RuleBase, earlier: Sequence[Hybrid], cases: Any, columns: Mapping[str, str], job: Job
) -> KnowledgeBase:
    """For reviewed rules. They take over the promises of the `earlier` bases, and the cases that those have seen."""
    from hes.fitting.calibration import recalibrate
    from hes.refinement.refine import fit_reviewed

    table = job.read(cases, rules, labels=True, **columns)
    if any(each.is_stale for each in mark_stale(rules).outputs.values()):
        rules = recalibrate(rules, table.cases)
    given = _withhold(KnowledgeBase(rules), table, columns.get("weight"), columns.get("time"))
    return _release(fit_reviewed(given.rules, table.cases, earlier), rules)


def _take(keywords: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Remove these keywords, and return those that are given. None stands for the default."""
    wanted = set(names)
    return {name: value for name in list(keywords) if name in wanted and (value := keywords.pop(name)) is not None}


def _draft_table(
    job: Job, cases: Any, target: str, ignore: list[str], protected: Collection[str], columns: dict[str, str | None]
) -> DraftedTable:
    from hes.learners.methods import DraftedTable

    source = job.open_table(cases)
    table = DraftedTable.drafted(source, target, Roles(**columns), ignore, protected, skip_bad=job.skip_bad)
    job.note_skipped(table.read.name, table.read.faults)
    return table


def _withhold(base: Hybrid, table: CaseTable, *headings: str | None) -> Hybrid:
    """An input whose column holds the weights or times gets no new use. So it is protected, for this fit alone."""
    positions = {find_column(table.headings, str(each), "to use") for each in headings if each is not None}
    if not (names := {name for name in base.rules.inputs if table.positions.get(name) in positions}):
        return base
    rules = base.rules.with_each(Input, lambda each: replace(each, protected=each.protected or each.name in names))
    return replace(base, rules=rules)


def _release(base: Hybrid, declared: RuleBase, file: str = "") -> KnowledgeBase:
    """Undo `_withhold`."""
    rules = base.rules.with_each(
        Input, lambda each: replace(each, protected=declared.declaration_of(each.name).protected)
    )
    return KnowledgeBase(rules, base.network, base.seen, file, max_errors=base.max_errors)


def _refinement_result(job: Job, refinement: Refinement, declared: RuleBase, table: CaseTable) -> Result[Refinement]:
    sizes = [replace(x, rule_base=_release(KnowledgeBase(x.rule_base), declared).rules) for x in refinement.sizes]
    refinement = _with_samples(replace(refinement, base=_release(refinement.base, declared), sizes=sizes), table)
    return Result(refinement, [*job.notes, *refinement.notes], describe_refinement)


def _with_samples(refinement: Refinement, table: CaseTable) -> Refinement:
    from hes.evaluation.samples import sample_cases

    return replace(
        refinement, samples=sample_cases(refinement.before, refinement.base.rules, refinement.changes, table)
    )


@dataclass
class TrainedBase:
    base: KnowledgeBase
    labelled: dict[str, int]  # For each output that has any, the cases with a true outcome,
    agreeing: dict[str, int]  # and for one with classes, on how many of those rules and network agree.

    def to_dict(self) -> dict[str, Any]:
        return {"labelled": self.labelled, "agreeing": self.agreeing}

    def describe(self) -> Blocks:
        done = "Trained a network" if self.agreeing else "Recorded the cases"
        yield Paragraph(f"{done} for {self.base.file or 'the rules'}.", wrap=False)
        for name, count in self.labelled.items():
            if name in self.agreeing:
                yield f"{name}: it agrees with the rules on {self.agreeing[name]:,} of the {counted(count, 'case')}."
            else:
                yield f"{name} is a number, so it needs no second network. To tune its rules, run hes refine."
        yield from (*describe_promises(self.base), *warn_of_promises(self.base))
        yield "To measure its accuracy, run hes evaluate on other cases."


def train(
    base: Rules, cases: Any, *, weight: str | None = None, max_error: float | None = None, **options: Unpack[Options]
) -> Result[TrainedBase]:
    """Fit a new network to the rules as they stand, and any calibration again. The result's `base` has both."""
    from hes.fitting.calibration import recalibrate
    from hes.network.train import train

    job, old = Job(**options), open_for_refitting(base)
    table = job.open_cases(cases, old.rules, labels=True, weight=weight)
    job.progress("Training the network", 0, 1)
    read = table.cases
    promises = choose_promises(old, [name for name in old.rules.outputs if read.labelled(name).any()], max_error)
    calibrated = replace(old, rules=recalibrate(old.rules, read), max_errors=promises)
    trained = train(_withhold(calibrated, table, weight), read, shaped_rules=False)
    training = TrainedBase(_release(trained, old.rules, old.file), {}, {})
    for name, answers in training.base.answer(read).items():
        if (known := read.labelled(name)).any():
            training.labelled[name] = int(known.sum())
            if answers.output.values:
                training.agreeing[name] = int((answers.answer == answers.network)[known].sum())
    if caution := warn_of_few_cases(old, max(training.labelled.values(), default=0)):
        job.note(caution)
    return Result(training, job.notes, TrainedBase.describe)


def warn_of_few_cases(base: Hybrid, cases: int) -> str:
    """Empty unless a network from so many cases would take the place of one from far more."""
    if not base.network or not base.seen.far_outnumbers(cases):
        return ""
    return (
        f"This base has learned from {len(base.seen):,} cases, and a new network knows only these {cases:,}. "
        "That gives a weaker second opinion. Use a table with the earlier cases too."
    )


def prune(
    base: Rules,
    cases: Any,
    *,
    steps: Sequence[str] | None = None,
    drop_variables: Sequence[str] = (),
    drop_terms: Sequence[str] = (),
    drop_rules: Sequence[str] = (),
    constraints: Collection[str] | None = None,
    weight: str | None = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> Result[Pruning]:
    """Make a rule base smaller, without making it worse on the cases. All steps run, unless something is dropped."""
    from hes.learners.nefclass.settings import SetTraining
    from hes.learners.pruning import PruneSettings, prune

    variables, terms, rules = (as_texts("What to drop", each) for each in (drop_variables, drop_terms, drop_rules))
    usual = () if variables or terms or rules else PruneSettings.steps
    training = SetTraining(SetTraining.constraints if constraints is None else constraints, seed=seed)
    settings = PruneSettings(
        usual if steps is None else as_texts("steps", steps), variables, terms, rules, training=training
    )
    job = Job(**options)
    start = job.open_for_editing(base)
    table = job.open_cases(cases, start.rules, labels=True, weight=weight)
    job.progress("Starting", 0, 1)
    pruning, notes = prune(_withhold(start, table, weight), table.cases, settings, job.progress), job.notes
    if names := listed(pruning.doubtful_reasons):
        notes.append(f"Check the BECAUSE of {names}: it was written for a longer condition, and is now a comment.")
    if names := listed(pruning.untried):
        notes.append(f"Kept {names}, since the cases do not try every condition there. --drop-rule removes a rule.")
    notes += (*describe_promises(pruning.base), *warn_of_promises(pruning.base))
    return Result(replace(pruning, base=_release(pruning.base, start.rules)), notes, describe_pruning)


def compare(
    cases: Any,
    base: Rules | None = None,
    *,
    target: str | None = None,
    methods: Sequence[str] | None = None,
    folds: int = 5,
    group: str | None = None,
    weight: str | None = None,
    time: str | None = None,
    ignore: Collection[str] = (),
    seed: int = 0,
    jobs: int = 1,
    **options: Unpack[Options],
) -> Result[MethodComparison]:
    """Cross-validate the methods on one table. With a `base`, hes refines it, and it is also scored as it stands."""
    ignore, methods = as_texts("ignore", ignore), None if methods is None else as_texts("methods", methods)
    if jobs == 0:
        raise ArgumentError("--jobs cannot be 0.")
    if methods == []:
        raise ArgumentError("--methods needs at least one method.")
    if base and ignore:
        raise ArgumentError("--ignore is for a table without BASE. With one, only its inputs are used.")
    from hes.learners.compare import compare_methods

    job, settings = Job(**options), FitSettings(seed=seed, jobs=jobs)
    table, target = job.open_table(cases), None if target is None else str(target)
    columns = {"group": group, "weight": weight, "time": time}
    if base:
        given = job.open_base(base)
        read = job.open_cases(table, given.rules, labels=True, **columns)
        start = _withhold(given, read, weight, time)
    else:
        if not target:
            target = _last_column(table, [*columns.values(), *ignore])
            job.note(f"The target is the last column, {target}. Choose another with --target.")
        (start, read, notes, _), target = _draft_table(job, table, target, ignore, (), columns), None
        for note in notes:
            job.note(note)
    job.progress("Starting", 0, 1)
    comparison = compare_methods(
        start,
        read.cases,
        target=target,
        is_drafted=not base,
        methods=methods,
        fold_count=folds,
        seed=settings.seed,
        jobs=settings.jobs,
        report=job.progress,
    )
    return Result(comparison, [*job.notes, *comparison.notes], describe_methods)


def _last_column(table: CaseSource, excluded: list[str | None]) -> str:
    try:
        headings = next(iter(table.batches([]))).headings
        left_out = {find_column(headings, str(name), "to leave out") for name in excluded if name}
        if others := [each for position, each in enumerate(headings) if each and position not in left_out]:
            return others[-1]
        raise CaseError("no column is left to take as the target.")
    except CaseError as error:
        raise table.fault(error) from error


@dataclass
class Demo:
    refinement: Refinement
    explanations: dict[str, Explanation]  # By their titles.

    def to_dict(self) -> dict[str, Any]:
        explanations = {title: each.to_dict() for title, each in self.explanations.items()}
        return {"refinement": self.refinement.to_dict(), "explanations": explanations}

    def describe(self) -> Blocks:
        yield from describe_refinement(self.refinement)
        for title, explanation in self.explanations.items():
            yield from (Paragraph(f"\n{title}", style="bold"), *as_paragraphs(explanation.lines()))


def demo(folder: files.PathLike | None = None, *, force: bool = False, **options: Unpack[Options]) -> Result[Demo]:
    """Refine the bundled heart rules on real cases, and explain two of the cases. The files go into `folder`."""
    from hes.refinement.refine import refine
    from hes.render.refinement_page import refinement_page

    job, sources = Job(**options), [files.KNOWLEDGE / "heart" / name for name in ("heart.rules", "cases.csv")]
    if folder:
        _prepare_demo_folder(Path(folder), sources, force)
    start = job.open_base(sources[0])
    cases = (table := job.open_cases(sources[1], start.rules, labels=True)).cases
    job.note(
        f"The {len(start.rules.rules)} rules are model-written, and not for clinical use. The {len(cases)} cases are "
        "from the Cleveland Clinic (Janosi, Steinbrunn, Pfisterer and Detrano, 1988; CC BY 4.0)."
    )
    refinement = _with_samples(refine(start, cases, FitSettings(), job.progress), table)
    base = KnowledgeBase.of(refinement.base, "refined.rules")
    explanations = _explain_two_cases(base, cases)
    if folder:
        for source in sources:
            files.write_text(Path(folder, source.name), source.read_bytes().decode())
        base.save(Path(folder, base.file))
        review = f"hes review heart.rules {base.file} cases.csv -o final.rules"
        pages = [refinement_page(refinement, ".html", base.file, review), *map(base.report, explanations.values())]
        for name, page in zip(_DEMO_PAGES, pages, strict=True):
            write_page(Path(folder, name), page, force=force)
    return Result(Demo(replace(refinement, base=base), explanations), job.notes, Demo.describe)


def _prepare_demo_folder(folder: Path, sources: list[Path], force: bool) -> None:
    with files.file_faults("write", folder):
        folder.mkdir(parents=True, exist_ok=True)
    guard_output(folder / "refined.rules", force=force)
    for page in _DEMO_PAGES:
        guard_page(folder / page, force=force)
    for source in sources:
        copy = folder / source.name
        if not force and copy.exists() and files.read_bytes(copy) != source.read_bytes():
            raise FileError(f"{copy}: this file already exists. Choose another folder, or replace it with --force.")


def _explain_two_cases(base: KnowledgeBase, cases: Cases) -> dict[str, Explanation]:
    """The first concluded case, and one that is not: a disputed one if there is any."""
    (answers,), found = base.answer(cases).values(), {}
    for wanted in ([Verdict.CONCLUDED], [Verdict.DISPUTED, Verdict.UNSETTLED, Verdict.UNDECIDED]):
        for index in np.concatenate([np.flatnonzero(answers.verdict == verdict) for verdict in wanted])[:1].tolist():
            found[f"Case {index + 1}: {Verdict(answers.verdict[index]).word}"] = base.explainer.explain(cases, index)
    if len(found) < 2:
        early = cases.take(np.array([0]))
        early.values[len(early.inputs) // 2 :] = np.nan
        found["Case 1, before its test results are in"] = base.explainer.explain(early)
    return found
