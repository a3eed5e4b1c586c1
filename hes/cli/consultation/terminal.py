"""A consultation at the keyboard, with completion and a history."""

from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter

from hes.cli.consultation.dialogue import Dialogue
from hes.cli.consultation.doors import TextDoor
from hes.cli.consultation.prompts import COMMANDS, choices
from hes.explanation.text import TextLine
from hes.views.explanation import show_lines
from hes.views.text import printable


class TerminalDoor(TextDoor):
    def __init__(self, dialogue: Dialogue, base_path: Path) -> None:
        super().__init__(dialogue, base_path)
        self._session: PromptSession[str] = PromptSession(complete_while_typing=False, reserve_space_for_menu=5)
        base = dialogue.state.base
        self._commands = [
            *(usage.removesuffix("FILE") for usage in COMMANDS if "NAME" not in usage and "CLASS" not in usage),
            *(f"why not {value}" for output in base.outputs.values() for value in output.members),
            *(f"{verb} {name} = " for verb in ("what if", "change") for name in base.inputs),
        ]
        welcome = "Tab completes an answer. Type why to ask why, back to undo, and help for more."
        show_lines([TextLine(base.title or base_path.name, "heading"), TextLine(welcome, "aside")])

    def read(self) -> str:
        answers = choices(self.dialogue.asked, self.dialogue.crisp) if self.dialogue.asked else []

        def offered() -> list[str]:
            """Commands only once something is typed, so that Tab alone lists the answers."""
            commands = self._commands if self._session.default_buffer.text or not answers else []
            return [printable(each) for each in dict.fromkeys([*answers, *commands])]

        return self._session.prompt("> ", completer=WordCompleter(offered, ignore_case=True, sentence=True))
