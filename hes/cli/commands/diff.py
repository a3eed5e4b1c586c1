"""`hes diff`."""

from typing import Any

import click

from hes.cli.options import case_options
from hes.cli.printing import print_json
from hes.cli.two_bases import open_shared_rows


@click.command("diff")
@click.argument("old_path", metavar="OLD")
@click.argument("new_path", metavar="NEW")
@click.argument("cases", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the changes as JSON.")
@case_options
def command(old_path: str, new_path: str, cases: str | None, as_json: bool, **options: Any) -> None:
    """Show how two rule bases differ in meaning, and which cases change their answer."""
    from hes.evaluation.changes import changes_between
    from hes.evaluation.effects import compare_versions
    from hes.language.parser import read_rules
    from hes.views.changes import show_changes, show_comparison
    from hes.views.terminal import console

    old, new = read_rules(old_path), read_rules(new_path)
    rows = None if cases is None else open_shared_rows(cases, old, new, **options)
    changes = changes_between(old, new, rows.new, rows.old) if rows else changes_between(old, new)
    comparisons = compare_versions(old, new, rows) if rows else []
    count = len(rows.numbers) if rows else 0
    if as_json:
        report: dict[str, Any] = {"changes": [change.to_dict() for change in changes]}
        if rows:
            report |= {"cases": count, "outputs": {each.output: each.to_dict() for each in comparisons}}
        print_json(report)
        return
    screen = console()
    show_changes(screen, changes)
    for comparison in comparisons:
        show_comparison(screen, comparison, count)
