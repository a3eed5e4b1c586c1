"""`hes fmt`."""

from pathlib import Path

import click

from hes import files
from hes.cli.printing import tell
from hes.errors import HesError


@click.command("fmt")
@click.argument("bases", metavar="BASE...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
def command(bases: tuple[Path, ...], check: bool) -> None:
    """Lay out rules files in the standard way, keeping their meaning and comments."""
    failed = False
    for path in bases:
        try:
            changed = _format(path, write=not check)
        except HesError as error:
            message, failed = str(error), True
        else:
            outcome = "would be laid out differently. Run hes fmt on it." if check else "has been laid out."
            message = f"{path} {outcome if changed else 'is already in the standard layout.'}"
            failed |= check and changed
        tell(message)
    if failed:
        raise click.exceptions.Exit(1)


def _format(path: Path, *, write: bool) -> bool:
    """Whether the file's layout differed from the standard one."""
    from hes.language.parser import parse_rules, read_text
    from hes.language.printer import print_rules

    text = read_text(path)
    formatted = print_rules(parse_rules(text, str(path)))
    if write and formatted != text:
        parse_rules(formatted, f"{path}, once laid out")  # The standard layout can take a file past the size limit.
        files.write_text(path, formatted)
    return formatted != text
