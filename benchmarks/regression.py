"""Numeric outputs: roughly set rules before and after refinement, beside a linear model and a forest.

The first guesses are model-written. Each has even terms over a plausible range and rules that point the right way, and
was written before any fit. That for the cars runs high and does worse than a constant, so a closer one, written
afterwards, stands beside it. The cars are the Auto MPG table (Donoho and Ramos, 1982), as the package vega_datasets
ships it; the diabetes table (Efron and others, 2004) comes with scikit-learn.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

import hes
from benchmarks.common import SHARED, reloaded, seconds, show
from hes.arrays import Floats
from hes.exchange.formats import convert_rules
from hes.language.linear import Linear, linear_form
from hes.language.printer import print_rules
from hes.language.tree import RuleBase, Term, Variable

Columns = dict[str, Floats]
KINDS = ("Mamdani", "Sugeno, constant", "Sugeno, linear")


class Task(NamedTuple):
    name: str
    inputs: Columns
    truth: Floats
    terms: dict[str, tuple[float, float, float]]  # Where each input is fully low, medium and high.
    levels: tuple[float, ...]  # The output's five terms, evenly spaced.
    rules: dict[str, int]  # Each condition's level.


def _grid(first: str, second: str, table: list[list[int]]) -> dict[str, int]:
    words = ("low", "medium", "high")
    return {
        f"{first} IS {a} AND {second} IS {b}": level
        for a, row in zip(words, table, strict=True)
        for b, level in zip(words, row, strict=True)
    }


def control_surface(count: int = 400) -> Task:
    """A valve that opens with the error and its rate, and saturates. The guess is the textbook table of such rules."""
    rng = np.random.default_rng(0)
    error, rate = rng.uniform(-10, 10, count), rng.uniform(-5, 5, count)
    valve = 50 + 40 * np.tanh((error - 2) / 4 + rate / 8) + rng.normal(0, 2, count)
    terms = {"error": (-10.0, 0.0, 10.0), "rate": (-5.0, 0.0, 5.0)}
    rules = _grid("error", "rate", [[0, 1, 2], [1, 2, 3], [2, 3, 4]])
    return Task("control surface", {"error": error, "rate": rate}, valve, terms, (10, 30, 50, 70, 90), rules)


def cars() -> Task | None:
    """Light cars and later cars go further on a gallon."""
    if (package := find_spec("vega_datasets")) is None or package.origin is None:
        return None
    rows = json.loads((Path(package.origin).parent / "_data" / "cars.json").read_text())
    weight, year, mpg = np.array(
        [
            (row["Weight_in_lbs"], int(row["Year"][:4]), row["Miles_per_Gallon"])
            for row in rows
            if row["Miles_per_Gallon"]
        ]
    ).T
    terms = {"weight": (2000.0, 3500.0, 5000.0), "year": (1970.0, 1976.0, 1982.0)}
    rules = _grid("weight", "year", [[2, 3, 4], [1, 2, 3], [0, 1, 2]])
    return Task("cars", {"weight": weight, "year": year}, mpg, terms, (10, 20, 30, 40, 50), rules)


def diabetes() -> Task:
    """Mostly noise: no model halves the error even of a constant."""
    from sklearn.datasets import load_diabetes

    table = load_diabetes(scaled=False)
    inputs = {"bmi": table.data[:, 2], "triglycerides": table.data[:, 8]}
    terms = {"bmi": (20.0, 27.0, 35.0), "triglycerides": (4.0, 5.0, 6.0)}
    rules = _grid("bmi", "triglycerides", [[0, 1, 2], [1, 2, 3], [2, 3, 4]])
    return Task("diabetes", inputs, table.target, terms, (50, 125, 200, 275, 350), rules)


def first_guess(task: Task, kind: str, method: str = "") -> str:
    lines = []
    for name, (low, medium, high) in task.terms.items():
        lines += [f"INPUT {name}: number", f"low = falling({low}, {medium})"]
        lines += [f"medium = triangle({low}, {medium}, {high})", f"high = rising({medium}, {high})"]
    step, words = task.levels[1] - task.levels[0], ("lowest", "low", "medium", "high", "highest")
    lines += [f"OUTPUT y: number USUALLY {task.levels[0] - step} .. {task.levels[-1] + step}"]
    lines += [f"METHOD {method}"] * bool(method)
    for word, level in zip(words, task.levels, strict=True):
        slopes = "".join(f" + 0 * {name}" for name in task.terms) * (kind == "Sugeno, linear")
        shape = f"triangle({level - step}, {level}, {level + step})"
        lines += [f"{word} = {shape if kind == 'Mamdani' else f'{level}{slopes}'}"]
    lines += [f"RULE r{at}: IF {test} THEN y IS {words[level]}" for at, (test, level) in enumerate(task.rules.items())]
    return "\n".join(lines)


def _error(estimates: Floats, truth: Floats) -> float:
    return float(np.sqrt(np.mean((estimates - truth) ** 2)))


def _rows(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def _splits(task: Task) -> list[tuple[np.ndarray, np.ndarray]]:
    from sklearn.model_selection import KFold

    return list(KFold(5, shuffle=True, random_state=0).split(task.truth))


def _refined(task: Task, text: str) -> tuple[float, float, float]:
    """The errors before and after on unseen cases, and the seconds of one fit."""
    base, estimates, spent = hes.parse(text), np.empty(len(task.truth)), 0.0
    for taught, unseen in _splits(task):
        start = time.process_time()
        result = hes.refine(base, _rows({**task.inputs, "y": task.truth}, taught), estimate=False)
        spent += time.process_time() - start
        estimates[unseen] = reloaded(result.base).run(_rows(task.inputs, unseen))["y_rules"]
    return _error(base.run(task.inputs)["y_rules"], task.truth), _error(estimates, task.truth), spent / 5


def _peers(task: Task) -> list[float]:
    from sklearn.dummy import DummyRegressor
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_predict

    table = np.column_stack(list(task.inputs.values()))
    models = DummyRegressor(), LinearRegression(), RandomForestRegressor(300, min_samples_leaf=3, random_state=0)
    return [_error(cross_val_predict(each, table, task.truth, cv=_splits(task)), task.truth) for each in models]


def _accuracy(tasks: list[Task]) -> Iterator[list[object]]:
    for task in tasks:
        peers = _peers(task)
        methods = ("bisector", "mean_of_maxima", "smallest_of_maxima", "largest_of_maxima") * (task is tasks[0])
        for kind, method in [*((kind, "") for kind in KINDS), *(("Mamdani", method) for method in methods)]:
            before, after, spent = _refined(task, first_guess(task, kind, method))
            yield [task.name, method or kind, before, after, after / before, *peers, spent]


def perturbed(base: RuleBase, rng: np.random.Generator) -> RuleBase:
    """Each number's places are bent along its range by up to a tenth of it, and coefficients move by about a fifth."""

    def bent(variable: Variable) -> Variable:
        low, high = variable.extent or (0.0, 0.0)
        bends = np.linspace(low, high, 4)
        onto = bends + (high - low) * np.array([0, *rng.uniform(-0.1, 0.1, 2), 0])
        factor = 1 + rng.choice([-1, 1]) * rng.uniform(0.1, 0.3)

        def moved(term: Term) -> Term:
            if term.formula and (form := linear_form(term.formula)):
                factors = {name: each * rng.normal(1, 0.2) for name, each in form.factors.items()}
                return replace(term, formula=Linear(factors, form.constant * factor).formula())
            inside = {x for x in term.positions if low < x < high}
            at = range(len(term.points))
            is_place = [x in replace(term, points=tuple(at)).positions for x in at]
            points = zip(term.points, is_place, strict=True)
            return replace(
                term, points=tuple(np.interp(x, bends, onto) if ok and x in inside else x for x, ok in points)
            )

        return replace(variable, terms=tuple(map(moved, variable.terms)))

    return base.with_statements(bent(each) if isinstance(each, Variable) else each for each in base.statements)


def _imported() -> Iterator[list[object]]:
    """The file's own answers to 300 random cases are the outcomes, and 1,000 more are scored."""
    for path in sorted({each.with_suffix(""): each for each in sorted(SHARED.glob("interop/*/*.f[cil][ls]"))}.values()):
        rng, true = np.random.default_rng(0), convert_rules(path, "true.rules").base
        spans = {
            name: each.extent or (min(places := [x for term in each.terms for x in term.positions]), max(places))
            for name, each in true.inputs.items()
        }
        inputs = {name: rng.uniform(*span, 1300) for name, span in spans.items()}
        answers = hes.KnowledgeBase(true).run(inputs)
        table = inputs | {name: answers[f"{name}_conclusion"] for name in true.outputs}
        base, unseen = hes.parse(print_rules(perturbed(true, rng))), _rows(table, np.arange(300, 1300))
        start = time.process_time()
        result = hes.refine(base, _rows(table, np.arange(300)), estimate=False)
        spent = time.process_time() - start
        for name in true.outputs:
            before, after = (each.run(unseen)[f"{name}_rules"] for each in (base, reloaded(result.base)))
            known = ~np.isnan(before + unseen[name])
            errors = [_error(each[known], unseen[name][known]) for each in (before, after)]
            figures = [f"{each:.3g}" for each in errors]
            yield [f"{path.parent.name}/{path.name}", name, *figures, errors[1] / (errors[0] or np.nan), spent]


def _times() -> Iterator[list[object]]:
    for count in (300, 3000, 30_000):
        task = control_surface(count)
        table, bases = {**task.inputs, "y": task.truth}, [hes.parse(first_guess(task, kind)) for kind in KINDS]
        yield [f"{count:,}", *(seconds(lambda b=base, t=table: hes.refine(b, t, estimate=False), 1) for base in bases)]


def main() -> None:
    tasks = [control_surface(), diabetes()]
    if rough := cars():
        tasks[1:1] = [rough, rough._replace(name="cars, closer guess", levels=(8, 16, 24, 32, 40))]
    else:
        print("For the cars: pip install vega_datasets")
    headings = "table", "rules", ">before", ">after", ">ratio", ">constant", ">linear", ">forest", ">seconds a fit"
    show("Root mean square error on unseen cases, 5 folds", headings, _accuracy(tasks))
    headings = "file", "output", ">before", ">after", ">ratio", ">seconds"
    show("Other tools' systems with their numbers disturbed", headings, _imported())
    show("CPU seconds of one refinement", [">cases", *(f">{kind}" for kind in KINDS)], _times())
