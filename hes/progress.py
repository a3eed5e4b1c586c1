"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # A stage, and how many steps of how many are done.


def ignore_progress(*_: object) -> None:
    """For a caller who does not want to know."""
