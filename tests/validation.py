"""The check that a base which a program built is one that could have been written."""

from hes.language.faults import FILE_START, Fault, RulesError
from hes.language.parser import parse_rules
from hes.language.printer import print_rules


def validate(base, source="<rules>"):
    """Raise a `RulesError` unless a base that a program built would, once saved, load as the same base."""
    for built, read in zip(base.statements, parse_rules(print_rules(base), source).statements, strict=True):
        if built != read:
            message = "This statement would not read back as it was built."
            raise RulesError.of([Fault(read.place or FILE_START, message)], print_rules(base), source)
