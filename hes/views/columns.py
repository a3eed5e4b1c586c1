"""What each column of a table holds."""

from rich.console import Console

from hes.checks.check import CheckResult
from hes.checks.in_cases import Column
from hes.counting import counted, listed
from hes.views.terminal import table

_MOST_VALUES = 8


def show_columns(console: Console, checkup: CheckResult) -> None:
    if checkup.cases is None:
        return
    listing = table("column", ">known", ">unknown", "values", title=counted(checkup.cases, "case"))
    for column in checkup.columns:
        listing.add_row(column.name, f"{column.known:,}", f"{column.unknown:,}", _values(column))
    console.print(listing)
    if checkup.undeclared:
        console.print(f"Columns that are not declared, and so ignored: {listed(checkup.undeclared)}.\n")


def _values(column: Column) -> str:
    if column.heading is None:
        return "(no column)"
    numbers = {name: f"{number:.6g}" for name, number in column.numbers.items()}
    parts = [f"{numbers['min']} to {numbers['max']}, median {numbers['median']}"] if numbers else []
    parts += [f"{value} {count:,}" for value, count in sorted(column.counts.items(), key=lambda pair: -pair[1])]
    more = f", and {len(parts) - _MOST_VALUES:,} more" if len(parts) > _MOST_VALUES else ""
    return ", ".join(parts[:_MOST_VALUES]) + more
