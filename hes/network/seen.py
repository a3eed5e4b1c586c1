"""Which cases a base was fitted to, so that they never pass for unseen ones. Only a digest of each is kept."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Flags
from hes.cases.cases import Cases
from hes.language.source import fold
from hes.language.tree import RuleBase

Digests = NDArray[np.uint64]


@dataclass(frozen=True)
class SeenCases:
    digests: bytes = b""  # Sorted 64-bit numbers, least significant byte first.

    def __len__(self) -> int:
        return len(self.digests) // 8

    def includes(self, base: RuleBase, cases: Cases) -> Flags:
        """Which of these cases have the same inputs as one that was seen."""
        if not self:
            return np.zeros(len(cases), dtype=bool)
        return np.isin(case_digests(base, cases), np.frombuffer(self.digests, "<u8"), kind="sort")

    def adding(self, base: RuleBase, cases: Cases) -> "SeenCases":
        digests = np.union1d(np.frombuffer(self.digests, "<u8"), case_digests(base, cases))
        return SeenCases(digests.astype("<u8").tobytes())

    @classmethod
    def pooled(cls, records: Iterable["SeenCases"]) -> Self:
        return cls(np.unique(np.frombuffer(b"".join(each.digests for each in records), "<u8")).tobytes())

    def to_text(self) -> str:
        return base64.b64encode(self.digests).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(np.frombuffer(base64.b64decode(text, validate=True), "<u8").tobytes())


def case_digests(base: RuleBase, cases: Cases) -> Digests:
    """The order of inputs and of their values does not count, nor does an input that a case leaves unknown."""
    digests = np.zeros(len(cases), dtype=np.uint64)
    for variable, values in zip(base.inputs.values(), cases.values, strict=True):
        known = ~np.isnan(values)
        if variable.kind == "category":
            names = np.array([*map(_digest, variable.values), 0], dtype=np.uint64)
            bits = names[values[known].astype(np.intp)]
        else:
            bits = (values[known] + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.
        digests[known] += _mixed(bits ^ np.uint64(_digest(variable.name)))
    return digests


def _digest(name: str) -> int:
    return int.from_bytes(hashlib.sha256(fold(name).encode(errors="replace")).digest()[:8], "little")


def _mixed(bits: Digests) -> Digests:
    """SplitMix64's finaliser. No library hash works on a whole array and stays the same between versions."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
