"""The index of a report: a line for each case. Urgent ones come first, and then those that need a person."""

import base64
import json
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

from hes.explanation.structure import EstimateExplanation, Explanation, OutputExplanation
from hes.render.case_page import CaseOrigin
from hes.render.pages import fill_template

# In the order of the index.
MEANINGS = {
    "urgent": "The rules prove something that cannot wait. These count under their verdicts too.",
    "invalid": "The row has a bad value, so there is no answer.",
    "disputed": "The rules and the network, their second opinion, disagree.",
    "undecided": "The findings prove no answer, and no further one would.",
    "unsettled": "Something unknown could change the answer.",
    "concluded": "The rules settle the answer, whether good news or bad. Its lead says how far it is ahead.",
}
_ORDER = list(MEANINGS)
_STORED = re.compile(rb"^<!-- hes index 1 (\S+) -->$", re.MULTILINE)


class IndexCell(NamedTuple):
    """One output in one case."""

    answer: str = ""
    sureness: str = ""
    estimate: float | None = None  # The number to sort by.
    is_urgent: bool = False

    @classmethod
    def of(cls, output: OutputExplanation) -> Self:
        estimate = output.conclusion if isinstance(output.conclusion, float) else None
        return cls(_word_answer(output), _word_sureness(output), estimate, output.urgent)


def _word_answer(output: OutputExplanation) -> str:
    """Only a conclusion stands alone, so that a leaning never passes for one."""
    rules, network = (output.labels.get(str(each), "") for each in (output.rules_answer, output.network_answer))
    if isinstance(output, EstimateExplanation):
        rules, network = output.shown, output.shown_network
        if output.interval and output.interval != (None, None):
            return f"(unsettled: {rules})"
    if output.verdict == "disputed":
        return f"rules: {rules}; network: {network}"
    if output.conclusion is None:
        return f"rules: {rules} ({output.verdict})" if output.urgent else f"({output.verdict})"
    return rules


def _word_sureness(output: OutputExplanation) -> str:
    """A probability leaves decisive rules aside, so it is not given beside one."""
    if output.lead is None:
        return ""
    if output.lead == "decisive":
        return "by a decisive rule"
    stated = None if output.ruled_out else (output.shown_probabilities or {}).get(str(output.conclusion))
    return f"{output.lead} lead{f', {stated} likely' if stated else ''}"


class IndexEntry(NamedTuple):
    """A line of the index."""

    origin: CaseOrigin
    verdict: str  # That of the output which most needs a person.
    cells: Sequence[IndexCell]
    advice: Sequence[str]  # Any that is urgent comes first.
    next_steps: Sequence[str]

    @property
    def kinds(self) -> list[str]:
        return [*["urgent"] * any(cell.is_urgent for cell in self.cells), self.verdict]

    @property
    def rank(self) -> int:
        return _ORDER.index(self.kinds[0])

    @classmethod
    def of(cls, origin: CaseOrigin, explanation: Explanation) -> Self:
        """What is open in one output never hides the advice of another."""
        outputs = list(explanation.values())
        by_need = sorted(outputs, key=lambda output: _ORDER.index(output.verdict))
        steps = (step for each in by_need if each.conclusion is None for step in each.suggestions[:1])
        advice = (each.advice for each in sorted(outputs, key=lambda output: not output.urgent) if each.advice)
        cells = list(map(IndexCell.of, outputs))
        return cls(origin, by_need[0].verdict, cells, list(dict.fromkeys(advice)), list(dict.fromkeys(steps)))


@dataclass
class Index:
    """Its page holds it a second time as data, so that a later run for one case can keep the other lines."""

    fingerprint: str
    file: str
    id_heading: str
    outputs: list[str]
    entries: dict[int, IndexEntry]  # By the number of the case.

    @classmethod
    def read(cls, page: bytes) -> Self | None:
        """From a page just as this version of hes wrote it."""
        if not (stored := _STORED.search(page)):
            return None
        fingerprint, file, id_heading, outputs, lines = json.loads(zlib.decompress(base64.b64decode(stored[1])))
        entries = (
            IndexEntry(CaseOrigin(*origin), verdict, list(map(IndexCell._make, cells)), *rest)
            for origin, verdict, cells, *rest in lines
        )
        return cls(fingerprint, file, id_heading, outputs, {each.origin.number: each for each in entries})

    def render(self, suffix: str, facts: Mapping[str, str]) -> str:
        entries = sorted(self.entries.values(), key=lambda entry: (entry.rank, entry.origin.number))
        counts = Counter(kind for entry in entries for kind in entry.kinds)
        page = fill_template(
            f"index{suffix}",
            entries=entries,
            counts={kind: counts[kind] for kind in _ORDER if counts[kind]},
            meanings=MEANINGS,
            file=self.file,
            id_heading=self.id_heading,
            outputs=self.outputs,
            letters=self._letters(),
            **facts,
        )
        lines = [(astuple(each.origin), *each[1:]) for each in entries]
        stored = json.dumps([self.fingerprint, self.file, self.id_heading, self.outputs, lines]).encode()
        return f"{page}\n<!-- hes index 1 {base64.b64encode(zlib.compress(stored)).decode()} -->"

    def _letters(self) -> int:
        """How many the outputs' columns need side by side, if no word is to be broken."""
        columns = zip(self.outputs, *([cell.answer for cell in x.cells] for x in self.entries.values()), strict=True)
        return sum(3 + max(8, *map(len, " ".join(set(column)).split())) for column in columns)
