"""`hes refine`, `learn`, `train`, `prune`, `compare` and `demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hes import api
from hes.cli import options
from hes.cli.options import FILE, command, exit_if, listed_choices, together
from hes.cli.terminal import console, feedback, hes_command, show, show_lines, show_result, tell
from hes.errors import SettingError

_COUNT = click.IntRange(min=1)
_STEPS = ("variable", "term", "set", "rule")
_METHODS = ("hes", "expert", "nefclass", "boxes", "minmax", "knn", "keller", "majority")
_max_error_option = click.option(
    "--max-error",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="Conclude only cases so clear that at most this share are wrong, such as 0.05. 1 lifts the promise.",
)
_fit_options = together(
    options.new_rules_option,
    click.option("--force", is_flag=True, help="Replace NEW.rules, and a page that is edited or is not from hes."),
    options.seed_option("The same seed gives the same files."),
    click.option("--jobs", type=int, default=1, metavar="N", help="How many cores to use; -1 for all."),
    click.option("--max-rules", type=_COUNT, metavar="N", help="The most rules that the result may have."),
    click.option("--concepts", metavar="MIN..MAX", help="The least and the most concepts, yours included."),
    click.option("--generations", type=click.IntRange(0), metavar="N", help="Of the search for concepts; 0 for none."),
    _max_error_option,
    click.option(
        "--size", type=click.Choice(["shorter", "default", "longer"]), default="default", help="How much is added."
    ),
    options.group_option,
    options.weight_option,
    options.time_option,
    click.option("--estimate/--no-estimate", default=True, help="Estimate the accuracy, which takes five more fits."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask cluster."),
    click.option(
        "--report", "page", is_flag=False, flag_value="", metavar="[FILE]", help="Write a page too: NEW.html, or FILE."
    ),
    options.json_option("the result"),
)
_constraints_option = click.option(
    "--constraints",
    metavar="LIST",
    callback=listed_choices("keep-order", "must-overlap", "symmetric", "sum-to-one"),
    help="What trained fuzzy sets must obey: any of keep-order, must-overlap, symmetric and sum-to-one, between "
    "commas, or none.  [default: keep-order,must-overlap]",
)
# Each is None unless it is given, so that the defaults are stated once, in the settings.
_nefclass_options = together(
    click.option("--prior", metavar="FILE", type=FILE, help="NEFCLASS: rules to start from."),
    click.option("--relearn", is_flag=True, default=None, help="NEFCLASS: let prior rules be replaced."),
    click.option("--sets", metavar="N", type=click.IntRange(min=2), help="NEFCLASS: fuzzy sets for a number."),
    click.option("--max-inputs", metavar="N", type=_COUNT, help="NEFCLASS: use at most N inputs."),
    click.option("--full-rules", is_flag=True, default=None, help="NEFCLASS: every rule tests every input."),
    click.option("--selection", type=click.Choice(["best-per-class", "best"]), help="NEFCLASS: which rules win."),
    click.option("--only", type=click.Choice(["rules", "sets"]), help="NEFCLASS: learn one of the two."),
    click.option(
        "--pass-unknown",
        type=click.Choice(["seen", "all", "none"]),
        help="NEFCLASS: the inputs whose conditions an unknown value meets; seen means those with gaps in CASES.",
    ),
    _constraints_option,
    click.option(
        "--learning-rate", metavar="RATE", type=click.FloatRange(0, 1, min_open=True), help="NEFCLASS: the step size."
    ),
    click.option("--epochs", metavar="N", type=_COUNT, help="NEFCLASS: the most passes over the cases."),
    click.option("--batch-size", metavar="N", type=_COUNT, help="NEFCLASS: cases between two moves."),
    click.option(
        "--validation", metavar="SHARE", type=click.FloatRange(0, 0.5), help="NEFCLASS: cases that only judge the sets."
    ),
)


@command
@click.argument("base")
@click.argument("cases")
@_fit_options
@click.option("--weights-only", is_flag=True, help="Tune numbers, and add or remove nothing.")
@options.case_options
def refine(**flags: Any) -> None:
    """Improve the rules from cases whose true outcomes are known.

    BASE stays as it is. The new rules are written with their network, and each change is listed with its evidence.
    """
    _fit_and_save(api.refine, **flags)


@command
@click.argument("cases")
@options.target_option
@click.option("--method", type=click.Choice(["hes", "nefclass", "boxes"], case_sensitive=False), default="hes")
@options.ignore_option
@click.option("--protected", multiple=True, metavar="COLUMN", help="Declare it, but never use it. May be repeated.")
@_fit_options
@options.file_options
@options.skip_bad_option
@_nefclass_options
def learn(selection: str | None, **flags: Any) -> None:
    """Learn rules from cases, with none to start from."""
    _fit_and_save(api.learn, selection=selection and selection.replace("-", "_"), **flags)


def _fit_and_save(
    fit: Callable[..., "api.Result[Any]"],
    output: str,
    force: bool,
    page: str | Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    try:
        api.FitSettings.of(jobs=flags["jobs"], concepts=flags["concepts"])
    except SettingError as error:
        raise click.UsageError(f"--{error}") from None
    read = [flags.get(name) for name in ("base", "cases", "prior")]
    api.guard_output(output, *read, force=force, rules=True)
    if page is not None:
        from hes.render.pages import format_of
        from hes.render.refinement_page import refinement_page

        suffix = format_of(page := page or Path(output).with_suffix(".html"))
        api.guard_output(page, *read, output)
        api.guard_page(page, force=force)
    with feedback() as informed:
        result = fit(**flags, **informed)
    tell(*api.mark_proposal(output))
    result.base.save(output)  # First, so that a fault with the page does not lose the fit.
    if page:
        review = _word_review(flags, output) if result.changes else ""
        api.write_page(page, refinement_page(result.details, suffix, output, review), force=force)
    show_result(result, as_json)
    tell(*result.notes * as_json, f"Wrote {output}, with its network beside it{f', and {page}' if page else ''}.")


def _word_review(flags: dict[str, Any], output: str) -> str:
    """With the names of the files alone, as a page may be passed on."""
    if (old := flags.get("base") or flags.get("prior")) is None:
        return ""
    names = [Path(each).name for each in (old, output, flags["cases"])]
    reading = [f"--{name}={flags[name]}" for name in ("sheet", "encoding", "weight") if flags.get(name)]
    final = next(name for name in ("final.rules", "reviewed.rules", "accepted.rules") if name not in names)
    return hes_command(["review", *names, *reading, *["--skip-bad"] * bool(flags.get("skip_bad")), "-o", final])


@command
@click.argument("base")
@click.argument("cases")
@_max_error_option
@options.weight_option
@options.case_options
def train(base: str, cases: str, **reading: Any) -> None:
    """Fit a new network to the rules as they stand.

    Only the NETWORK line of BASE changes. A numeric output needs no second network: hes refine tunes its rules.
    """
    with feedback() as informed:
        result = api.train(base, cases, **reading, **informed)
    result.base.save(base)
    show_result(result)


@command
@click.argument("base")
@click.argument("cases")
@options.new_rules_option
@click.option(
    "--steps",
    metavar="LIST",
    callback=listed_choices(*_STEPS),
    help=f"The steps in order, between commas, or none.  [default: {','.join(_STEPS)}, but none with a --drop option]",
)
@click.option(
    "--drop-variable", "drop_variables", multiple=True, metavar="NAME", help="Take this input out of every rule."
)
@click.option("--drop-term", "drop_terms", multiple=True, metavar="NAME.TERM", help="Take this term out of every rule.")
@click.option("--drop-rule", "drop_rules", multiple=True, metavar="NAME", help="Delete this rule.")
@_constraints_option
@options.weight_option
@options.seed_option("For the order of cases in training.")
@options.json_option("every trial")
@options.force_option
@options.case_options
def prune(base: str, cases: str, output: str, as_json: bool, force: bool, **flags: Any) -> None:
    """Make a rule base smaller, without making it worse on the cases.

    The steps take out weak variables, idle terms of a rule, wide fuzzy sets and idle rules. Each is followed by
    retraining. What a --drop option names goes even if accuracy falls. Locked rules and tests are respected.
    """
    api.guard_output(output, base, cases, force=force, rules=True)
    with feedback() as informed:
        result = api.prune(base, cases, **flags, **informed)
    tell(*api.mark_proposal(output))
    result.base.save(output)
    show_result(result, as_json)
    tell(*result.notes, f"Wrote {output}.")


@command
@click.argument("cases")
@click.argument("base", required=False)
@click.option("--target", metavar="COLUMN", help="What to conclude.  [default: the output of BASE, or the last column]")
@click.option(
    "--methods",
    metavar="LIST",
    callback=listed_choices(*_METHODS),
    help=f"Some of {', '.join(_METHODS)}, between commas.",
)
@click.option("--folds", default=5, show_default=True, type=click.IntRange(min=2), metavar="N", help="How many folds.")
@options.group_option
@options.weight_option
@options.time_option
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Without BASE, a column to leave out. May be repeated.")
@options.seed_option("For the folds and the methods.")
@click.option("--jobs", default=1, type=click.IntRange(min=-1), metavar="N", help="Processes to use; -1 is every core.")
@options.json_option("the figures")
@options.case_options
def compare(as_json: bool, **flags: Any) -> None:
    """Cross-validate every method on one table: accuracy, AUC, log loss, size and time.

    With BASE, hes refines those rules, and they are also scored as they stand.
    """
    with feedback() as informed:
        result = api.compare(**flags, **informed)
    show_result(result, as_json)
    exit_if(all(each.error for each in result.details.methods.values()))


@command
@click.option("-o", "--output", "folder", metavar="DIR", type=click.Path(path_type=Path), help="Keep the files here.")
@click.option("--force", is_flag=True, help="Replace the files of the same names in that folder.")
def demo(folder: Path | None, force: bool) -> None:
    """Refine the bundled heart rules on real cases, and explain two of the cases."""
    from hes.render.fit_summaries import describe_refinement

    def introduce(note: str) -> None:
        console().rule("Refining rules for coronary artery disease")
        show([note, ""])

    with feedback() as informed:
        result = api.demo(folder, force=force, progress=informed["progress"], notify=introduce).details
    show(describe_refinement(result.refinement))
    for title, explanation in result.explanations.items():
        console().rule(title)
        show_lines(explanation.lines())
    if folder:
        tell(f"The rules, the cases and the reports are in {folder}.")
