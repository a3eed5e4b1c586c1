"""The file that holds a review's decisions, one a line: `classic_pain: reject`."""

import re
from collections import defaultdict

from hes import files
from hes.errors import did_you_mean
from hes.language.faults import split_lines
from hes.language.parser import read_text
from hes.language.source import fold
from hes.refinement.review.review import Decision, Review, ReviewError

_LINE = re.compile(r"(.+?)\s*:\s*(accept|reject|edit)\b\s*(.*)", re.IGNORECASE)
_REST = "rest"
Address = tuple[int, int]  # A group's number, and a position in it.


def follow_decisions(review: Review, path: files.PathLike) -> None:
    """All of the file's decisions are taken or, if any is faulty, none."""
    addresses, faults = _addresses(review), []
    decisions: dict[int, Decision] = {}
    rest: Decision | None = None
    for number, line in enumerate(map(str.strip, split_lines(read_text(path))), 1):
        try:
            if line and not line.startswith("#"):
                which, verb, text = _parts(line)
                if fold(which) == _REST and verb != "edit":
                    rest = Decision(verb == "accept")
                else:
                    _note(decisions, _find(addresses, which), verb, text)
        except ReviewError as error:
            faults.append(f"{path}:{number}: {error}")
    if faults:
        raise ReviewError("\n".join(faults))
    review.decide((dict.fromkeys(review.groups, rest) if rest else {}) | decisions)


def decisions_text(review: Review) -> str:
    """The decisions so far, in a form that `follow_decisions` takes back."""
    addresses = _addresses(review)

    def name(number: int, position: int) -> str:
        subject = review.groups[number][position].subject
        is_plain = re.fullmatch(r"\w[\w ]*(?<! )", subject) and fold(subject) != _REST
        return subject if is_plain and addresses[fold(subject)] == [(number, position)] else f"{number}.{position + 1}"

    lines = []
    for number, decision in sorted(review.decisions.items()):
        edits = [f"{name(number, position)}: edit {text}" for position, text in decision.edits.items()]
        lines += edits or [f"{name(number, 0)}: {'accept' if decision.accepted else 'reject'}"]
    return "".join(f"{line}\n" for line in lines)


def _addresses(review: Review) -> dict[str, list[Address]]:
    found: dict[str, list[Address]] = defaultdict(list)
    for number, group in review.groups.items():
        for position, change in enumerate(group):
            found[fold(change.subject)].append((number, position))
    for number, group in review.groups.items():
        found[str(number)] = [(number, 0)]
        found.update({f"{number}.{position + 1}": [(number, position)] for position in range(len(group))})
    return dict(found)


def _parts(line: str) -> tuple[str, str, str]:
    match = _LINE.fullmatch(re.sub(r'^"([^"]*)"$', r"\1", line))  # The `echo` of cmd.exe keeps its quotes.
    verb = match[2].lower() if match else ""
    if not match or (verb == "edit") != bool(match[3].partition("#")[0]):
        raise ReviewError(
            'A line reads "NAME: accept", "NAME: reject" or "NAME: edit" with the new statement after it.'
        )
    return match[1], verb, match[3]


def _find(addresses: dict[str, list[Address]], which: str) -> Address:
    found = addresses.get(fold(which))
    if not found:
        raise ReviewError(f"There is no change {which}.{did_you_mean(which[:100], addresses)}")
    if len(found) > 1:
        numbers = " or ".join(f"{number}.{position + 1}" for number, position in found)
        raise ReviewError(f"Several changes concern {which}. Give the number of the one that you mean: {numbers}.")
    return found[0]


def _note(decisions: dict[int, Decision], address: Address, verb: str, text: str) -> None:
    number, position = address
    earlier = decisions.setdefault(number, Decision(verb != "reject"))
    if earlier.accepted == (verb == "reject"):
        raise ReviewError(f"Change {number} is both accepted and rejected. Changes that go together need one decision.")
    if verb == "edit":
        decisions[number] = Decision(True, {**earlier.edits, position: text})
