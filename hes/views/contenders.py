"""What `hes compare` shows."""

from hes.counting import counted
from hes.learners.compare import MethodComparison, MethodResult
from hes.views.figures import percent
from hes.views.terminal import console, table

_LEGEND = {
    "hes": "rules from the main method",
    "expert": "your rules as they stand",
    "nefclass": "NEFCLASS's rules",
    "boxes": "rules from min-max boxes",
    "minmax": "a min-max network",
    "knn": "fuzzy nearest neighbours, per feature",
    "keller": "Keller's fuzzy nearest neighbours",
    "majority": "always the commonest class",
}


def show_comparison(comparison: MethodComparison) -> None:
    screen = console()
    title = f"{comparison.target}: {counted(comparison.cases, 'case')}, cross-validated in {comparison.folds} folds"
    made = table("method", ">accuracy", ">95% interval", ">size", ">conditions", ">fit\ns", ">answer\nms", title=title)
    for name, result in sorted(comparison.methods.items(), key=lambda each: -(each[1].accuracy or 0)):
        made.add_row(name, *_cells(result))
    screen.print(made)
    screen.print("; ".join(f"{name}: {_LEGEND[name]}" for name in comparison.methods) + ".\n", style="dim")
    screen.print("Each case was answered by a model fitted without it. Size and CPU time are means over the folds.")
    screen.print("Where two intervals overlap widely, this table does not show that one method is better.")
    for note in comparison.notes:
        screen.print(note)
    for name, result in comparison.methods.items():
        if result.error:
            screen.print(f"{name} failed on a fold: {result.error}")


def _cells(result: MethodResult) -> list[str]:
    if result.interval is None or result.size is None:
        return ["failed"]
    sizes = [f"{count:,.0f} {unit}".removesuffix(" conditions") for unit, count in result.size.items()]
    times = f"{result.fit_seconds:,.2f}", f"{1000 * (result.predict_seconds or 0):,.1f}"
    return [percent(result.accuracy), "–".join(map(percent, result.interval)), *[*sizes, "", ""][:2], *times]
