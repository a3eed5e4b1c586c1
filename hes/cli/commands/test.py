"""`hes test`."""

import click


@click.command("test")
@click.argument("base")
def command(base: str) -> None:
    """Run the TESTs in a rules file, say why any fails, and list the rules that none covers."""
    from hes.checks.tests import examine
    from hes.language.parser import read_rules
    from hes.views.failures import show_coverage, show_tests
    from hes.views.terminal import console

    examination, screen = examine(read_rules(base)), console()
    show_tests(screen, examination, base)
    show_coverage(screen, examination)
    if examination.failures:
        raise click.exceptions.Exit(1)
