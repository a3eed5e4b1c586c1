"""`hes consult`."""

import sys
from pathlib import Path

import click

from hes.cli.chosen_case import set_option
from hes.cli.loading import open_base

_INTERRUPTED = 130  # What a shell reports for Ctrl-C.


@click.command("consult")
@click.argument("base_path", metavar="BASE", type=click.Path(path_type=Path, readable=False))
@click.option("--load", "saved", metavar="FILE", help="Start from a case that a consultation saved.")
@set_option
@click.option("--quick", is_flag=True, help="Stop once the network agrees so far, though more might change that.")
@click.option("--json", "as_json", is_flag=True, help="Talk in lines of JSON, for other programs.")
def command(base_path: Path, saved: str | None, settings: tuple[str, ...], quick: bool, as_json: bool) -> None:
    """Answer one case by questions, asking only what can matter. Type help at any question."""
    from hes.cli.consultation.dialogue import Dialogue, Reply
    from hes.cli.consultation.doors import Door, JsonDoor, TextDoor
    from hes.explanation.typed import parse_settings

    base = open_base(base_path)
    dialogue = Dialogue(base, base_path, quick=quick)
    notes = [] if saved is None else dialogue.load(saved)
    if settings:
        notes += dialogue.give(parse_settings(base.rules, settings))
    door: Door
    if sys.stdin.isatty() and sys.stdout.isatty() and not as_json:
        from hes.cli.consultation.terminal import TerminalDoor

        door = TerminalDoor(dialogue, base_path)
    else:
        door = (JsonDoor if as_json else TextDoor)(dialogue, base_path)
    door.tell(Reply("note", notes))
    if door.converse():
        raise click.exceptions.Exit(_INTERRUPTED)
