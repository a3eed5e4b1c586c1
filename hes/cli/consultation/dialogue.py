"""What each typed line does to a consultation."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

from hes.cases.spelling import quoted, trimmed
from hes.cases.values import does_not_apply
from hes.cli.consultation.prompts import help_lines
from hes.cli.options import guard_output
from hes.consultation.file import load_case, save_case
from hes.consultation.question import purpose_lines
from hes.consultation.session import Consultation, Question
from hes.counting import listed
from hes.errors import CaseError, FileError, HesError
from hes.explanation.explanation import Explainer
from hes.explanation.text import TextLine, how_lines, part_lines, standing_lines, why_not_lines
from hes.explanation.typed import input_named, is_declared, is_partial, needs_yes_or_no, parse_settings, parse_typed
from hes.explanation.wording import value_text
from hes.language.meaning import crisp_facts
from hes.language.tree import Input, Value
from hes.network.network import Hybrid

_NEXT_SETTING = re.compile(r"(?:[,;]|\band\s)(?=[^=,;]+=)", re.IGNORECASE)


class Reply(NamedTuple):
    kind: str  # The command that it replies to, "note" or "error".
    lines: list[TextLine]


class Dialogue:
    def __init__(self, hybrid: Hybrid, base_path: Path, *, quick: bool = False) -> None:
        self._quick = quick
        self._hybrid, self._base, self._base_path = hybrid, hybrid.rules, base_path
        self._history: list[tuple[Consultation, Question | None]] = []
        self._kept: Mapping[str, Value] = {}  # The answers as a file last held them.
        self.has_quit = False
        self.crisp = crisp_facts(hybrid.rules)
        self.state = Consultation(Explainer(hybrid))
        self.question = self.state.next_question(quick=self._quick)
        # Each pattern's group, if it has one, is the command's argument.
        self._commands: list[tuple[str, str, Callable[..., Iterable[TextLine]]]] = [
            ("why_not", r"why[\s-]*not\b\s*(.*?)\??", self._why_not),
            ("why", r"why\??", self._why),
            ("what_if", r"what[\s-]*if\b\s*(.*)", self._what_if),
            ("how", r"how\b\s*(.*?)\??", self._how),
            ("note", r"back|undo", self._back),
            ("state", r"state|status|show|show state|answers", self._show_state),
            ("note", r"save(?:\s+|$)(.*)", self._save),
            ("note", r"load(?:\s+|$)(.*)", self.load),
            ("note", r"report(?:\s+|$)(.*)", self._report),
            ("help", r"help", help_lines),
            ("note", r"quit|exit", self._quit),
            ("note", r"(?:change|set)\s+(.+)", self._change),
        ]

    @property
    def is_saved(self) -> bool:
        return self.state.answers == self._kept

    @property
    def asked(self) -> Input | None:
        """The input that the open question is about."""
        return self._base.inputs[self.question.name] if self.question else None

    def hear(self, line: str) -> Reply:
        try:
            kind, lines = self._act(trimmed(line))
            return Reply(kind, list(lines))
        except HesError as error:
            return Reply("error", [TextLine(text, "against") for text in str(error).splitlines()])

    def _act(self, text: str) -> tuple[str, Iterable[TextLine]]:
        variable = self.asked
        if not (variable and is_declared(variable, text)):
            if "=" in text and self._names_input(text.partition("=")[0]):
                return "note", self._change(text)
            for kind, pattern, action in self._commands:
                if match := re.fullmatch(pattern, text.removeprefix("/"), re.IGNORECASE):
                    return kind, action(*match.groups())
            if "=" in text and text[0] not in "<>" and not (variable and variable.allows_others):
                return "note", self._change(text)
        if variable is None:
            raise CaseError(f"{quoted(text)} is not a command, and no question is open. Type help, or quit.")
        if not text:
            raise CaseError("Type an answer, or unknown if you do not have it. Type help for more.")
        return "note", self.give({variable.name: parse_typed(variable, text)})

    def _names_input(self, text: str) -> bool:
        try:
            return bool(input_named(self._base, text))
        except CaseError:
            return False

    def give(self, values: Mapping[str, Value]) -> list[TextLine]:
        before, after = self.state, self._tried(values)
        self._move(after)
        notes = [
            f"{name} no longer applies, so its answer is dropped."
            for name in before.answers
            if name not in after.answers
        ]
        for name, value in values.items():
            if (variable := self._base.inputs[name]).allows_others and value not in (None, *variable.values):
                notes.append(
                    f"{quoted(str(value))} is none of the listed values of {name}, so it counts as another value."
                )
        if self.question and self.question.motive == "evidence" and after.is_proved and not before.is_proved:
            notes.append("The rules have their proof. What follows shows whether the network agrees; quit stops here.")
        return [TextLine(note, "aside") for note in notes]

    def _tried(self, values: Mapping[str, Value]) -> Consultation:
        state = self.state.answered(values)
        for name, value in values.items():
            if name in self.crisp and is_partial(value):
                raise CaseError(needs_yes_or_no(name))
            only_if = self._base.inputs[name].only_if
            if only_if and not state.applies(name) and value not in (None, only_if.otherwise):
                raise CaseError(does_not_apply(self._base.inputs[name]))
        return state

    def _move(self, state: Consultation) -> None:
        question = state.next_question(quick=self._quick)
        self._history.append((self.state, self.question))
        self.state, self.question = state, question

    def _told(self, values: Mapping[str, Value]) -> list[str]:
        return [f"{name} = {value_text(self._base.inputs[name], value)}" for name, value in values.items()]

    def _settings(self, text: str) -> dict[str, Value]:
        pairs = _NEXT_SETTING.split(text)
        if not all(pair.partition("=")[2].strip() for pair in pairs):
            raise CaseError("Give an input and its value, as NAME = VALUE.")
        return parse_settings(self._base, pairs)

    def _change(self, text: str) -> list[TextLine]:
        if "=" not in text:
            wish = Question(input_named(self._base, text).name, "wish")
            self._history.append((self.state, self.question))
            self.question = wish
            return []
        values = self._settings(text)
        return [TextLine(f"Now {listed(self._told(values))}."), *self.give(values)]

    def _back(self) -> list[TextLine]:
        if not self._history:
            raise CaseError("There is nothing to go back to.")
        undone = self.state.answers
        self.state, self.question = self._history.pop()
        taken = {name: value for name, value in undone.items() if (name, value) not in self.state.answers.items()}
        return [TextLine(f"Took back {listed(self._told(taken)) or 'the last step'}.", "aside")]

    def _why(self) -> Iterable[TextLine]:
        return purpose_lines(self.state, self.question) if self.question else self._how("")

    def _how(self, name: str) -> Iterable[TextLine]:
        explanation = self.state.explanation(search=False)
        return part_lines(explanation, name) if name else how_lines(explanation)

    def _why_not(self, value: str) -> list[TextLine]:
        if not value:
            raise CaseError("Name the class, as: why not CLASS.")
        outputs = self.state.explanation(why_not=value).values()
        return [line for each in outputs if each.why_not for line in why_not_lines(each.why_not)][1:]

    def _what_if(self, text: str) -> Iterable[TextLine]:
        values = self._settings(text)
        explanation = self._tried(values).explanation(search=False)
        yield TextLine(f"With {listed(self._told(values))}:", "heading")
        for output in explanation.values():
            yield from (TextLine(each, lead="  ") for each in (output.headline, *output.summary, *output.gaps))
        yield TextLine("This was only a trial: your answers are unchanged.", "aside")

    def _show_state(self) -> Iterable[TextLine]:
        yield TextLine("Your answers" if self.state.answers else "No answers yet.", "heading")
        yield from (TextLine(text, lead="  ") for text in self._told(self.state.answers))
        yield from standing_lines(self.state.explanation(search=False))

    def _quit(self) -> list[TextLine]:
        self.has_quit = True
        return []

    def _save(self, text: str) -> list[TextLine]:
        path, verb = self._target(text, "case", ".json")
        save_case(self._base, self.state.answers, path)
        self._kept = self.state.answers
        return [TextLine(f"{verb} {path}, with your answers so far.")]

    def _report(self, text: str) -> list[TextLine]:
        from hes.views.report import write_case_report

        path, verb = self._target(text, "report", ".html")
        write_case_report(self._hybrid, self.state.explanation(), path, self._base_path, force=True)
        return [TextLine(f"{verb} {path}, with the report on this case.")]

    def load(self, text: str) -> list[TextLine]:
        if not text:
            raise CaseError("Name the file, as: load FILE.")
        path = _path(text)
        if not path.suffix and not os.path.lexists(path):
            path = Path(f"{path}.json")
        answers = load_case(self._base, path)
        replaced = " They replace the earlier ones; back brings those back." if self.state.answers else ""
        vague = {name: value for name, value in answers.items() if name in self.crisp and is_partial(value)}
        self._kept = {name: value for name, value in answers.items() if name not in vague}
        self._move(Consultation(self.state.explainer, self._kept))
        notes = [
            f"The file has {told}, but {needs_yes_or_no(name)} It is asked again if it matters."
            for name, told in zip(vague, self._told(vague), strict=True)
        ]
        return [TextLine(f"Loaded the answers in {path}.{replaced}"), *(TextLine(note, "aside") for note in notes)]

    def _target(self, text: str, stem: str, suffix: str) -> tuple[Path, str]:
        """The file to write, and the verb for doing so. Without a name, it is the first that is free."""
        name = text.removesuffix("--force").strip()
        numbered = (Path(f"{stem}-{number}{suffix}") for number in count(1))
        path = _path(name) if name else next(each for each in numbered if not os.path.lexists(each))
        path = path if path.suffix else Path(f"{path}{suffix}")
        network = self._base.network_file and self._base_path.parent / self._base.network_file
        guard_output(path, self._base_path, network or None, what="a case or a report")
        exists = os.path.lexists(path)
        if exists and name == text:
            raise FileError(f"{path}: this file already exists. Choose another name, or add --force to replace it.")
        return path, "Replaced" if exists else "Wrote"


def _path(text: str) -> Path:
    if "\0" in text:
        raise FileError("A file's name cannot hold a null character.")
    return Path(os.path.expanduser(text.strip("\"'")))  # noqa: PTH111 - `Path.expanduser` can raise.
