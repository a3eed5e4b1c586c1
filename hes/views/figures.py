"""Measured figures as text."""


def percent(share: float | None) -> str:
    """To one decimal, and never 0% or 100% for a share that is only close to it."""
    return "-" if share is None else f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def amount(number: float | None) -> str:
    """An error in an output's unit, to three digits, or whole if it has more."""
    if number is None:
        return "-"
    return f"{number:,.0f}" if 100 <= abs(number) < 1e12 else f"{number + 0.0:#.3g}" if number else "0"
