"""Sets of small whole numbers as the bits of one integer, which makes their unions and intersections quick."""

from collections.abc import Collection, Iterator


def mask_of(positions: Collection[int]) -> int:
    """Built in bytes, since setting an integer's bits one by one would copy it each time."""
    octets = bytearray(max(positions, default=0) // 8 + 1)
    for position in positions:
        octets[position // 8] |= 1 << position % 8
    return int.from_bytes(octets, "little")


def bits(mask: int) -> Iterator[int]:
    """The positions of those that are set, from the lowest."""
    digits = f"{mask:b}"
    end = len(digits)
    while (end := digits.rfind("1", 0, end)) >= 0:
        yield len(digits) - 1 - end


def edges(mask: int) -> Iterator[int]:
    """Where a stretch of set bits starts, and the position just past it, by turns."""
    return bits(mask ^ (mask << 1))


def runs(mask: int) -> Iterator[tuple[int, int]]:
    """The two edges of each stretch of set bits."""
    each = edges(mask)
    return zip(each, each, strict=True)
