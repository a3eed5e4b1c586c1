"""Measured shares as text."""


def percent(share: float | None) -> str:
    """To one decimal, and never 0% or 100% for a share that is only close to it."""
    return "-" if share is None else f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"
