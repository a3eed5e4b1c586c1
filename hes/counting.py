"""Numbers in sentences."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 case`, `1,200 cases`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
