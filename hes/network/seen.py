"""Which tables a base was fitted to, so that they do not pass for new cases. Nothing is kept of any single case."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Flags
from hes.engine.cases import Cases
from hes.language.source import fold
from hes.language.tree import RuleBase

Digests = NDArray[np.uint64]

# Trying out tables against a digest must not give the cases away. So it is short, and a tiny table gets none.
_DIGEST_BYTES = 4
_LEAST_CASES = 5


class SeenTable(NamedTuple):
    cases: int
    inputs: tuple[str, ...]  # Those that the digest covers, so that declaring another does not change it.
    digest: str | None
    shaped_rules: bool = True  # Otherwise only a network was trained on it.


@dataclass(frozen=True)
class SeenCases:
    """The size and a short hash of each table."""

    tables: tuple[SeenTable, ...] = ()
    # Format version 1 had a 64-bit digest of each case. They serve until the next save, which writes only `tables`.
    version_1_digests: bytes = b""

    def __len__(self) -> int:
        """The cases of the largest table. Tables may overlap, so their sum would say too much."""
        return max((table.cases for table in self.tables), default=0)

    def far_outnumbers(self, cases: int) -> bool:
        return len(self) > 2 * cases

    def includes(self, base: RuleBase, cases: Cases) -> Flags:
        """The rows that make up a table that was seen. They may be in any order, with new rows below or above them."""
        found = np.zeros(len(cases), dtype=bool)
        if self.version_1_digests:
            return np.isin(_hash_cases(base, cases), np.frombuffer(self.version_1_digests, "<u8"), kind="sort")
        with_outcome = np.logical_or.reduce([found, *map(cases.labelled, cases.labels)])
        for table in self.tables:
            if table.digest and table.cases <= len(cases):
                digests = _hash_cases(base, cases, table.inputs)
                for rows in (np.arange(len(cases)), np.flatnonzero(with_outcome)):
                    for end in (rows[: table.cases], rows[-table.cases :]):
                        found[end] |= _hash_table(digests[end]) == table.digest
        return found

    def with_table(self, base: RuleBase, cases: Cases, *, shaped_rules: bool = True) -> "SeenCases":
        table = _summarise_table(base, _hash_cases(base, cases))
        if table in self.tables:
            return self.merge([self])
        return self.merge([self, SeenCases((table._replace(shaped_rules=shaped_rules),))])

    @classmethod
    def merge(cls, records: Iterable["SeenCases"]) -> Self:
        return cls(tuple(dict.fromkeys(table for each in records for table in each.tables)))

    def to_json(self) -> list[dict[str, Any]]:
        return [table._asdict() for table in self.tables]

    @classmethod
    def from_json(cls, tables: Iterable[dict[str, Any]]) -> Self:
        read = tuple(
            SeenTable(int(each["cases"]), tuple(map(fold, each["inputs"])), each["digest"], bool(each["shaped_rules"]))
            for each in tables
        )
        if not all(0 <= table.cases < 2**53 for table in read):
            raise ValueError(read)
        return cls(read)

    @classmethod
    def from_version_1(cls, base: RuleBase, text: str) -> Self:
        digests = np.frombuffer(base64.b64decode(text, validate=True), "<u8")
        return cls((_summarise_table(base, digests),), digests.tobytes()) if len(digests) else cls()


def _summarise_table(base: RuleBase, digests: Digests) -> SeenTable:
    return SeenTable(len(digests), tuple(sorted(map(fold, base.inputs))), _hash_table(digests))


def _hash_table(digests: Digests) -> str | None:
    if len(digests) < _LEAST_CASES:
        return None
    return hashlib.sha256(np.sort(digests).astype("<u8").tobytes()).digest()[:_DIGEST_BYTES].hex()


def _hash_cases(base: RuleBase, cases: Cases, inputs: Sequence[str] | None = None) -> Digests:
    """The order of inputs and of their values does not count, nor does an input that a case leaves unknown."""
    digests, wanted = np.zeros(len(cases), dtype=np.uint64), None if inputs is None else set(inputs)
    for variable, values in zip(base.inputs.values(), cases.values, strict=True):
        if wanted is not None and fold(variable.name) not in wanted:
            continue
        known = ~np.isnan(values)
        if variable.kind == "category":
            names = np.array([*map(_hash_name, variable.values), 0], dtype=np.uint64)
            bits = names[values[known].astype(np.intp)]
        else:
            bits = (values[known] + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.
        digests[known] += _mix_bits(bits ^ np.uint64(_hash_name(variable.name)))
    return digests


def _hash_name(name: str) -> int:
    return int.from_bytes(hashlib.sha256(fold(name).encode(errors="replace")).digest()[:8], "little")


def _mix_bits(bits: Digests) -> Digests:
    """SplitMix64's finaliser. No library hash works on a whole array and stays the same between versions."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
