"""`hes check`."""

from typing import Any

import click

from hes.cli.options import case_options
from hes.cli.printing import print_json, tell


@click.command("check")
@click.argument("base")
@click.argument("cases", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print every finding as JSON.")
@case_options
def command(base: str, cases: str | None, as_json: bool, **reading: Any) -> None:
    """Find errors and weak spots in a rules file and, given CASES, where the two do not fit.

    The exit status is 1 only for errors.
    """
    from hes.checks.check import CheckResult, check_cases, check_rules, fault_finding
    from hes.language.faults import RulesError
    from hes.language.parser import read_rules
    from hes.views.findings import show_findings

    try:
        rules = read_rules(base)
    except RulesError as error:
        if as_json:
            print_json(CheckResult(base, list(map(fault_finding, error.faults))).to_dict())
        raise
    checkup = check_rules(rules, base)
    if cases is not None:
        check_cases(checkup, rules, cases, **reading)
    for fault in checkup.case_faults:
        tell(fault)
    if as_json:
        print_json(checkup.to_dict())
    else:
        if cases is not None:
            from hes.views.columns import show_columns
            from hes.views.terminal import console

            show_columns(console(), checkup)
        show_findings(checkup, rules)
    if checkup.has_errors:
        raise click.exceptions.Exit(1)
