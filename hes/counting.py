"""Numbers and lists in sentences."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 case`, `1,200 cases`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shorten(items: Iterable[str], most: int, rest: str = "{:,} more", keep: int | None = None) -> list[str]:
    """If there are more than `most`, the first `keep` and a count of the rest. By default that makes `most` in all."""
    items, keep = list(items), most - 1 if keep is None else keep
    return [*items[:keep], rest.format(len(items) - keep)] if len(items) > most else items


def listed(words: Iterable[str], last: str = "and", most: int = 12) -> str:
    """`a, b and c`, or `a, b and 9 more` if there would be more than `most`."""
    words = shorten(words, most)
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
