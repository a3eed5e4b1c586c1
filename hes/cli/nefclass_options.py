"""The flags of NEFCLASS, for `hes learn` and `hes prune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hes.cli.options import listed_choices, together

if TYPE_CHECKING:
    from hes.learners.nefclass.settings import NefclassSettings

_COUNT = click.IntRange(min=1)


def _words(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    """Flags are spelled with hyphens, and settings with underscores."""
    return text and text.replace("-", "_")


constraints_option = click.option(
    "--constraints",
    metavar="LIST",
    callback=listed_choices("keep-order", "must-overlap", "symmetric", "sum-to-one"),
    help="What trained fuzzy sets must obey: any of keep-order, must-overlap, symmetric and sum-to-one, between "
    "commas, or none.  [default: keep-order,must-overlap]",
)
# Each is None unless it is given, so that the defaults are stated once, in the settings.
_OPTIONS = {
    "prior": click.option(
        "--prior",
        metavar="FILE",
        type=click.Path(path_type=Path, readable=False),
        help="NEFCLASS: rules to start from.",
    ),
    "relearn": click.option("--relearn", is_flag=True, default=None, help="NEFCLASS: let prior rules be replaced."),
    "sets": click.option("--sets", metavar="N", type=click.IntRange(min=2), help="NEFCLASS: fuzzy sets for a number."),
    "max_inputs": click.option("--max-inputs", metavar="N", type=_COUNT, help="NEFCLASS: use at most N inputs."),
    "full_rules": click.option(
        "--full-rules", is_flag=True, default=None, help="NEFCLASS: every rule tests every input."
    ),
    "selection": click.option(
        "--selection", type=click.Choice(["best-per-class", "best"]), callback=_words, help="NEFCLASS: which rules win."
    ),
    "only": click.option("--only", type=click.Choice(["rules", "sets"]), help="NEFCLASS: learn one of the two."),
    "pass_unknown": click.option(
        "--pass-unknown",
        type=click.Choice(["seen", "all", "none"]),
        help="NEFCLASS: the inputs whose conditions an unknown value meets; seen means those with gaps in CASES.",
    ),
    "constraints": constraints_option,
    "learning_rate": click.option(
        "--learning-rate", metavar="RATE", type=click.FloatRange(0, 1, min_open=True), help="NEFCLASS: the step size."
    ),
    "epochs": click.option("--epochs", metavar="N", type=_COUNT, help="NEFCLASS: the most passes over the cases."),
    "batch_size": click.option("--batch-size", metavar="N", type=_COUNT, help="NEFCLASS: cases between two moves."),
    "validation": click.option(
        "--validation", metavar="SHARE", type=click.FloatRange(0, 0.5), help="NEFCLASS: cases that only judge the sets."
    ),
}
NEFCLASS_FLAGS = tuple(_OPTIONS)
nefclass_options = together(*_OPTIONS.values())


def nefclass_settings(*, max_rules: int | None = None, seed: int = 0, **flags: Any) -> "NefclassSettings":
    """The settings from a command's keywords. Those that are not NEFCLASS's are ignored."""
    from hes.learners.nefclass.settings import NefclassSettings

    given = {name: flags[name] for name in NEFCLASS_FLAGS if flags.get(name) is not None}
    if given.pop("prior", None) is None and (given.get("relearn") or given.get("only") == "sets"):
        raise click.UsageError("--relearn and --only sets need rules to start from. Name their file with --prior.")
    return NefclassSettings(max_rules=max_rules, seed=seed, **given)
