"""`hes init`."""

from typing import TYPE_CHECKING

import click

from hes import files
from hes.cli.options import file_options, force_option, guard_output, ignore_option, new_rules_option, target_option
from hes.cli.printing import tell
from hes.counting import counted
from hes.views.text import printable

if TYPE_CHECKING:
    from hes.language.tree import RuleBase

_OPENING = (
    "# Drafted from a table. The terms only split its numbers in three: move them to where your field draws the line.",
    "# Add the possible range to each number, as in `number 0 .. 120`, and hes will catch typing slips in the cases.",
    "",
)


@click.command("init")
@click.argument("cases_path", metavar="CASES")
@target_option
@new_rules_option
@ignore_option
@file_options
@click.option("--skip-bad", is_flag=True, help="Go on without rows that do not fit the headings.")
@force_option
def command(
    cases_path: str,
    target: str,
    output: str,
    ignore: tuple[str, ...],
    sheet: str | None,
    encoding: str | None,
    skip_bad: bool,
    force: bool,
) -> None:
    """Draft the declarations of a rule base from a table of cases."""
    from hes.cases.drafting import draft_base
    from hes.language.lexer import quoted
    from hes.language.printer import print_rules

    guard_output(output, cases_path, force=force, rules=True)
    draft = draft_base(cases_path, target, sheet=sheet, encoding=encoding, ignore=ignore, skip_bad=skip_bad)
    remarks = [*(f"Left out {quoted(heading)}: {why}." for heading, why in draft.left_out.items()), *draft.notes]
    closing = [*remarks, "", *_example(draft.base)] if remarks else _example(draft.base)
    comments = [f"# {printable(' '.join(line.splitlines()))}" if line else "" for line in closing]
    files.write_text(output, "\n".join([*_OPENING, print_rules(draft.base), *comments, ""]))
    remarks.append(f"Wrote {output} with {counted(len(draft.base.inputs), 'input')}. Add your rules at its end.")
    tell("\n".join(remarks))


def _example(base: "RuleBase") -> list[str]:
    """A rule and a default that load as soon as their `#` is removed."""
    from hes.language.conditions import And, Compare, Condition, Fact, HasTerm, OneOf
    from hes.language.lexer import tidy_name
    from hes.language.printer import print_statement
    from hes.language.tree import Conclusion, Default, Rule

    tests: list[Condition] = []
    for each in list(base.inputs.values())[:2]:
        if each.kind == "number":
            tests.append(HasTerm(each.name, each.terms[-1].name) if each.terms else Compare(each.name, ">", 0))
        else:
            tests.append(Fact(each.name) if each.kind == "fact" else OneOf(each.name, each.values[-1:]))
    (output,) = base.outputs.values()
    vote = Conclusion(output.name, output.values[-1], 0.8)
    rule = Rule(tidy_name("example", base.variables), And(tuple(tests)) if tests[1:] else tests[0], (vote,))
    default = Default(Conclusion(output.name, output.values[0], 0.3))
    return [
        "This example shows only the form of a rule. Remove the # before it, and make it say what you know.",
        *"\n".join(print_statement(each).rstrip("\n") for each in (rule, default)).split("\n"),
    ]
