"""The index of a report: a line for each case, with first the cases that need a person."""

import base64
import json
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple, Self

from hes import files
from hes.explanation.structure import EstimateExplanation, Explanation, OutputExplanation
from hes.views.case_page import Origin
from hes.views.own_files import kind_of
from hes.views.pages import render
from hes.views.report_folder import INDEX

URGENCY = ("invalid", "disputed", "undecided", "unsettled", "concluded")
_STORED = re.compile(rb"^<!-- hes index 1 (\S+) -->$", re.MULTILINE)


class Entry(NamedTuple):
    """A line of the index."""

    origin: Origin
    verdict: str
    answers: Sequence[str]  # One for each output,
    estimates: Sequence[float | None]  # and where that is a number, the number to sort by.
    advice: Sequence[str]
    next_steps: Sequence[str]

    @property
    def urgency(self) -> int:
        return URGENCY.index(self.verdict)

    @classmethod
    def of(cls, origin: Origin, explanation: Explanation) -> Self:
        """A case is as urgent as its most urgent output. What is open in one never hides the advice of another."""
        outputs = list(explanation.values())
        by_urgency = sorted(outputs, key=lambda output: URGENCY.index(output.verdict))
        steps = (step for each in by_urgency if each.conclusion is None for step in each.suggestions[:1])
        return cls(
            origin,
            by_urgency[0].verdict,
            list(map(_answer, outputs)),
            [each.conclusion if isinstance(each.conclusion, float) else None for each in outputs],
            list(dict.fromkeys(each.advice for each in outputs if each.advice)),
            list(dict.fromkeys(steps)),
        )


def _answer(output: OutputExplanation) -> str:
    """Only a conclusion stands alone, so that a leaning never passes for one."""
    rules, network = str(output.rules_answer), str(output.network_answer)
    if isinstance(output, EstimateExplanation):
        rules, network = output.shown, output.shown_network
        if output.interval and output.interval != (None, None):
            return f"(unsettled: {rules})"
    if output.verdict == "disputed":
        return f"rules: {rules}; network: {network}"
    return f"({output.verdict})" if output.conclusion is None else rules


@dataclass
class Index:
    """Its page holds it a second time as data, so that a later run for one case can keep the other lines."""

    fingerprint: str
    file: str
    id_heading: str
    outputs: list[str]
    entries: dict[int, Entry]  # By the number of the case.

    @classmethod
    def read(cls, page: Path) -> Self | None:
        """None unless the page is an index just as this version of hes wrote it."""
        if not kind_of(page) or not (stored := _STORED.search(files.read_bytes(page))):
            return None
        fingerprint, file, id_heading, outputs, lines = json.loads(zlib.decompress(base64.b64decode(stored[1])))
        entries = (Entry(Origin(*origin), *rest) for origin, *rest in lines)
        return cls(fingerprint, file, id_heading, outputs, {each.origin.number: each for each in entries})

    def text(self, suffix: str, about: Mapping[str, str]) -> str:
        entries = sorted(self.entries.values(), key=lambda entry: (entry.urgency, entry.origin.number))
        page = render(
            INDEX + suffix,
            entries=entries,
            counts=Counter(entry.verdict for entry in entries),
            file=self.file,
            id_heading=self.id_heading,
            outputs=self.outputs,
            letters=self._letters(),
            **about,
        )
        lines = [(astuple(each.origin), *each[1:]) for each in entries]
        stored = json.dumps([self.fingerprint, self.file, self.id_heading, self.outputs, lines]).encode()
        return f"{page}\n<!-- hes index 1 {base64.b64encode(zlib.compress(stored)).decode()} -->"

    def _letters(self) -> int:
        """How many the outputs' columns need side by side, if no word is to be broken."""
        columns = zip(self.outputs, *(entry.answers for entry in self.entries.values()), strict=True)
        return sum(3 + max(map(len, " ".join(set(column)).split()), default=0) for column in columns)
