"""The rows of the table, and whether each meets its target."""

from typing import NamedTuple, Self


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: str = ""

    def faster_than(self, peer: str, ratio: float, target: float) -> Self:
        return self._judged(peer, f"{ratio:,.1f}× faster", f"≥ {target}×", ratio >= target)

    def within_time_of(self, peer: str, ratio: float, target: float) -> Self:
        return self._judged(peer, f"{ratio:,.2f}× the time", f"≤ {target}×", ratio <= target)

    def without(self, peer: str) -> Self:
        return self._replace(peer=f"no {peer} here", met="not measured")

    @classmethod
    def of_memory(cls, work: str, megabytes: float, limit: int, peer: str = "") -> Self:
        return cls(work, f"{megabytes:,.0f} MB")._judged(peer, "", f"< {limit:,} MB", megabytes < limit)

    def _judged(self, peer: str, ratio: str, target: str, met: bool) -> Self:
        return self._replace(peer=peer, ratio=ratio, target=target, met="yes" if met else "NO")
