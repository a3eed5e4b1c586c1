"""The flags and the ending that `hes refine` and `hes learn` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hes.cli.options import group_option, guard_output, new_rules_option, together
from hes.cli.printing import print_json
from hes.errors import SettingError

if TYPE_CHECKING:
    from hes.refinement.result import Refinement

_SETTINGS = ("seed", "jobs", "max_rules", "concepts", "generations", "estimate", "scheduler")
refinement_options = together(
    new_rules_option,
    click.option("--force", is_flag=True, help="Replace NEW.rules, and a page that is edited or is not from hes."),
    click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The same seed gives the same files."),
    click.option("--jobs", type=int, default=1, metavar="N", help="How many cores to use; -1 for all."),
    click.option("--max-rules", type=click.IntRange(1), metavar="N", help="The most rules that the result may have."),
    click.option("--concepts", metavar="MIN..MAX", help="The least and the most concepts, yours included."),
    click.option("--generations", type=click.IntRange(0), metavar="N", help="Of the search for concepts; 0 for none."),
    group_option,
    click.option("--estimate/--no-estimate", default=True, help="Estimate the accuracy, which takes five more fits."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask cluster."),
    click.option(
        "--report", "page", is_flag=False, flag_value="", metavar="[FILE]", help="Write a page too: NEW.html, or FILE."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
)


class Job:
    """Checks the shared flags before any work is done, and delivers the result."""

    def __init__(self, flags: dict[str, Any], *read: str | Path | None) -> None:
        from hes.refinement.settings import FitSettings

        try:
            self.settings: FitSettings = FitSettings.of(**{name: flags[name] for name in _SETTINGS})
        except SettingError as error:
            raise click.UsageError(f"--{error}") from None
        self.output, self.as_json, self.page = flags["output"], flags["as_json"], flags["page"]
        self.force = flags["force"]
        guard_output(self.output, *read, force=self.force, rules=True)
        if self.page is not None:
            from hes.views.own_files import check_own
            from hes.views.pages import format_of

            self.page = self.page or Path(self.output).with_suffix(".html")
            format_of(self.page)
            guard_output(self.page, *read, self.output)
            check_own(self.page, force=self.force)

    def deliver(self, result: "Refinement") -> None:
        from hes.network.file import save_pair
        from hes.views.refinement import show_refinement
        from hes.views.terminal import console

        save_pair(result.base, self.output)  # First, so that a fault with the page does not lose the fit.
        if self.page:
            from hes.views.refinement_page import write_refinement_page

            write_refinement_page(result, self.page, self.output, force=self.force)
        if self.as_json:
            print_json(result.to_dict())
        else:
            show_refinement(console(), result)
        written = f"Wrote {self.output}, with its network beside it{f', and {self.page}' if self.page else ''}."
        console(stderr=True).print("\n".join([*(result.notes if self.as_json else ()), written]), soft_wrap=True)
