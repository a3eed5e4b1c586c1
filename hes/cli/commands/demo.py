"""`hes demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from hes import files
from hes.cli.options import guard_output

if TYPE_CHECKING:
    from hes.engine.cases import Cases
    from hes.explanation.explanation import Explanation
    from hes.network.network import Hybrid
    from hes.refinement.result import Refinement

_PAGES = ("refinement.html", "concluded.html", "not_concluded.html")


@click.command("demo")
@click.option("-o", "--output", "folder", metavar="DIR", type=click.Path(path_type=Path), help="Keep the files here.")
@click.option("--force", is_flag=True, help="Replace the files of the same names in that folder.")
def command(folder: Path | None, force: bool) -> None:
    """Refine the bundled heart rules on real cases, and explain two of the cases."""
    from hes.cases.reader import read_cases
    from hes.explanation.text import explanation_lines
    from hes.files import KNOWLEDGE
    from hes.knowledge_base import KnowledgeBase
    from hes.refinement.refine import refine
    from hes.refinement.settings import FitSettings
    from hes.views.explanation import show_lines
    from hes.views.refinement import show_refinement
    from hes.views.terminal import console, progress_bar

    sources = [KNOWLEDGE / "heart" / "heart.rules", KNOWLEDGE / "heart" / "cases.csv"]
    if folder:
        _prepare(folder, sources, force)
    base, screen = KnowledgeBase.open(sources[0]), console()
    cases = read_cases(sources[1], base.rules, labels=True).cases
    screen.rule("Refining rules for coronary artery disease")
    screen.print(
        f"The {len(base.rules.rules)} rules are model-written, and not for clinical use. The {len(cases)} cases are "
        "from the Cleveland Clinic (Janosi, Steinbrunn, Pfisterer and Detrano, 1988; CC BY 4.0).\n"
    )
    with progress_bar() as report:
        result = refine(base, cases, FitSettings(), report)
    show_refinement(screen, result)
    explanations = _two_cases(result.base, cases)
    for title, explanation in explanations.items():
        screen.rule(title)
        show_lines(explanation_lines(explanation, 0))
    if folder:
        _keep(folder, sources, result, list(explanations.values()), force)
        console(stderr=True).print(f"The rules, the cases and the reports are in {folder}.", soft_wrap=True)


def _two_cases(base: "Hybrid", cases: "Cases") -> "dict[str, Explanation]":
    """The first concluded case, and one that is not: a disputed one if there is any."""
    import numpy as np

    from hes.engine.answers import Verdict
    from hes.explanation.explanation import Explainer

    (answers,) = base.answer(cases).values()
    explainer, found = Explainer(base), {}
    for wanted in ([Verdict.CONCLUDED], [Verdict.DISPUTED, Verdict.UNSETTLED, Verdict.UNDECIDED]):
        for index in np.concatenate([np.flatnonzero(answers.verdict == verdict) for verdict in wanted])[:1].tolist():
            found[f"Case {index + 1}: {Verdict(answers.verdict[index]).word}"] = explainer.explain(cases, index)
    if len(found) < 2:
        early = cases.take(np.array([0]))
        early.values[len(early.inputs) // 2 :] = np.nan
        found["Case 1, before its test results are in"] = explainer.explain(early)
    return found


def _prepare(folder: Path, sources: list[Path], force: bool) -> None:
    from hes.errors import FileError
    from hes.views.own_files import check_own

    with files.file_faults("write", folder):
        folder.mkdir(parents=True, exist_ok=True)
    guard_output(folder / "refined.rules", force=force)
    for page in _PAGES:
        check_own(folder / page, force=force)
    for source in sources:
        copy = folder / source.name
        if not force and copy.exists() and files.read_bytes(copy) != source.read_bytes():
            raise FileError(f"{copy}: this file already exists. Choose another folder, or replace it with --force.")


def _keep(
    folder: Path, sources: list[Path], result: "Refinement", explanations: "list[Explanation]", force: bool
) -> None:
    from hes.network.file import save_pair
    from hes.views.refinement_page import write_refinement_page
    from hes.views.report import write_case_report

    for source in sources:
        files.write_text(folder / source.name, source.read_bytes().decode())
    save_pair(result.base, rules := folder / "refined.rules")
    write_refinement_page(result, folder / _PAGES[0], rules, force=force)
    for page, explanation in zip(_PAGES[1:], explanations, strict=True):
        write_case_report(result.base, explanation, folder / page, rules, force=force)
