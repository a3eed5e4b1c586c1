"""Reading one case file for two rule bases, which may declare different inputs."""

from typing import TYPE_CHECKING, Any

from hes.cli.options import report_skipped

if TYPE_CHECKING:
    from hes.evaluation.effects import SharedRows
    from hes.language.tree import RuleBase


def open_shared_rows(
    source: Any,
    old: "RuleBase",
    new: "RuleBase",
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> "SharedRows":
    from hes.cases.reader import read_cases
    from hes.cases.tables import open_table
    from hes.evaluation.effects import shared_rows

    table = open_table(source, sheet=sheet, encoding=encoding)  # Once, as standard input cannot be read twice.
    for_old, for_new = (read_cases(table, base, **options) for base in (old, new))
    for faults in dict.fromkeys([for_old.faults, for_new.faults]):
        report_skipped(table.name, faults)
    return shared_rows(for_old, for_new)
