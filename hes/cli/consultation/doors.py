"""A consultation as plain lines of text, and as lines of JSON."""

import io
import sys
from pathlib import Path
from typing import Any

import click

from hes.cli.consultation.dialogue import Dialogue, Reply
from hes.cli.consultation.prompts import choices, hint, question_text
from hes.cli.printing import print_json
from hes.cli.shell import hes_command
from hes.consultation.file import plain_answers
from hes.consultation.session import Consultation
from hes.explanation.text import TextLine, explanation_lines
from hes.explanation.typed import as_typed
from hes.language.tree import Input
from hes.views.explanation import show_lines
from hes.views.text import printable


class Door:
    """A way to hold the dialogue."""

    stays_open = True  # After the last question, for commands such as `why not` and `report`.

    def __init__(self, dialogue: Dialogue, base_path: Path) -> None:
        self.dialogue, self.base_path = dialogue, base_path
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")

    def converse(self) -> bool:
        """Talk until the user stops. The result is whether that was by Ctrl-C."""
        dialogue, interrupted = self.dialogue, False
        try:
            while not dialogue.has_quit and (dialogue.question or self.stays_open):
                self.tell(dialogue.hear(self.ask(dialogue.asked)))
        except EOFError:
            pass
        except KeyboardInterrupt:
            interrupted = True
        self.close()
        return interrupted

    def read(self) -> str:
        if not (line := sys.stdin.readline()):
            raise EOFError
        return line

    def ask(self, variable: Input | None) -> str:
        """Put the question, or None once there is none left, and wait for a line."""
        raise NotImplementedError

    def tell(self, reply: Reply) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class TextDoor(Door):
    _explained: Consultation | None = None

    def ask(self, variable: Input | None) -> str:
        if variable:
            number = len(self.dialogue.state.answers) + 1
            named = f" [{variable.name}]" if variable.question or not sys.stdout.isatty() else ""
            question = TextLine(question_text(variable) + named, "heading", f"{number}. ")
            show_lines(
                [TextLine(), question, TextLine(hint(variable, self.dialogue.crisp), "aside", " " * len(question.lead))]
            )
        elif self._explain():
            _remark("You may now type how, why not CLASS, what if, back, save, report, help or quit.")
        return self.read()

    def tell(self, reply: Reply) -> None:
        if reply.lines:
            show_lines(reply.lines)

    def close(self) -> None:
        dialogue = self.dialogue
        if dialogue.question:
            show_lines(
                [TextLine(), TextLine("Stopped before the last question. This is how the case stands.", "heading")]
            )
        self._explain()
        if not dialogue.is_saved:
            inputs = dialogue.state.base.inputs
            arguments = ["consult", str(self.base_path)]
            for name, value in dialogue.state.answers.items():
                arguments += ["--set", f"{name}={as_typed(inputs[name], value)}"]
            _remark("Your answers are not saved in a file. This command takes them up again:")
            click.echo(printable(hes_command(arguments)))  # Never wrapped, so that it can be copied.

    def _explain(self) -> bool:
        """Show the result, unless it has been shown for these answers."""
        state = self.dialogue.state
        if is_new := state is not self._explained:
            show_lines([TextLine(), *explanation_lines(state.explanation())])
            self._explained = state
        return is_new


def _remark(text: str) -> None:
    show_lines([TextLine(), TextLine(text, "aside")])


class JsonDoor(Door):
    """It writes one line for each that it reads: a reply travels with the next question."""

    stays_open = False

    def __init__(self, dialogue: Dialogue, base_path: Path) -> None:
        super().__init__(dialogue, base_path)
        self._replies: dict[str, str] = {}

    def ask(self, variable: Input | None) -> str:
        assert variable
        self._write(
            ask=variable.name,
            question=question_text(variable),
            kind=variable.kind,
            choices=choices(variable, self.dialogue.crisp),
            range=variable.range,
            unit=variable.unit,
        )
        return self.read()

    def tell(self, reply: Reply) -> None:
        if reply.lines:
            self._replies[reply.kind] = "\n".join(map(str, reply.lines))

    def close(self) -> None:
        state = self.dialogue.state
        answers = plain_answers(state.base, state.answers)
        self._write(result=state.explanation().to_dict(), answers=answers, finished=self.dialogue.question is None)

    def _write(self, **message: Any) -> None:
        print_json(message | self._replies, one_line=True)
        self._replies = {}
