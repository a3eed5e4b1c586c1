"""The bad cells and rows of a table, to be listed together."""

from dataclasses import dataclass
from typing import NamedTuple

MOST_LISTED = 20


class CaseFault(NamedTuple):
    row: int
    column: str | None  # The heading, or None where the whole row is at fault.
    message: str
    origin: str = ""  # In a folder: which file the row is in, and where.

    def __str__(self) -> str:
        row = f"row {self.row} ({self.origin})" if self.origin else f"row {self.row}"
        return f"{row}{'' if self.column is None else f', column {self.column}'}: {self.message}"


@dataclass(frozen=True)
class CaseFaults:
    """The first faults, in the order of the table, and how many there are in all."""

    listed: tuple[CaseFault, ...] = ()
    count: int = 0
    rows: int = 0

    def __bool__(self) -> bool:
        return self.count > 0

    def __add__(self, later: "CaseFaults") -> "CaseFaults":
        return CaseFaults((self.listed + later.listed)[:MOST_LISTED], self.count + later.count, self.rows + later.rows)

    def describe(self, source: str = "") -> str:
        """A line for each fault, after the table's name if that is given."""
        lines = [str(fault) for fault in self.listed]
        if self.count > len(self.listed):
            lines.append(f"and {self.count - len(self.listed):,} more, in {self.rows:,} bad rows in all.")
        return "\n".join(f"{source}: {line}" if source else line for line in lines)


NO_FAULTS = CaseFaults()
