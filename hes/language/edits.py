"""Edits of a rule base that keep its author's comments and order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import dropwhile

from hes.language.source import Comments
from hes.language.tree import NetworkLink, RuleBase, Statement, Title


def with_comments_above(statement: Statement, above: Iterable[str]) -> Statement:
    return replace(statement, comments=statement.comments._replace(above=tuple(above)))


def remove_statements(base: RuleBase, unwanted: Iterable[Statement]) -> RuleBase:
    """The base less these statements. Comments above them stay where they were: they may head a whole section."""
    removed = Counter(unwanted)  # One DEFAULT may stand twice.
    kept: list[Statement] = []
    orphans: tuple[str, ...] = ()
    for statement in base.statements:
        above = statement.comments.above
        if removed[statement]:
            removed[statement] -= 1
            orphans = _join_comments(orphans, above)
        else:
            kept.append(with_comments_above(statement, _join_comments(orphans, above)) if orphans else statement)
            orphans = ()
    return replace(base, statements=tuple(kept), closing_comments=_join_comments(orphans, base.closing_comments))


def _join_comments(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return first + (tuple(dropwhile(lambda line: not line, second)) if first[-1:] == ("",) else second)


def replace_statement(base: RuleBase, old: Statement, new: Iterable[Statement]) -> RuleBase:
    """The base with other statements in the place of one. The first takes over its comments, if it has none."""
    statements = list(new)
    if not statements:
        return remove_statements(base, [old])
    index = base.statements.index(old)
    ours, theirs = statements[0].comments, base.statements[index].comments
    comments = Comments(ours.above if any(ours.above) else theirs.above, ours.beside or theirs.beside)
    statements[0] = replace(statements[0], comments=comments)
    return base.with_statements([*base.statements[:index], *statements, *base.statements[index + 1 :]])


def add_statement(base: RuleBase, statement: Statement, *kinds: type[Statement]) -> RuleBase:
    """After the file's last statement of the first of these kinds that it has, or else at its end."""
    own = [(at, each) for at, each in enumerate(base.statements, 1) if not each.is_included]
    ends = ([at for at, each in own if isinstance(each, kind)] for kind in kinds)
    end = next((found[-1] for found in ends if found), len(base.statements))
    return base.with_statements([*base.statements[:end], statement, *base.statements[end:]])


def with_network_file(base: RuleBase, file: str | None) -> RuleBase:
    """The base with its NETWORK line set or, for None, taken out."""
    if links := base.every(NetworkLink):
        return replace_statement(base, links[0], [] if file is None else [replace(links[0], file=file)])
    if file is None:
        return base
    first, *others = base.statements
    if isinstance(first, Title):
        return base.with_statements([first, NetworkLink(file), *others])
    # The comment that opens a file stays at its top.
    link = NetworkLink(file, comments=Comments(first.comments.above))
    return base.with_statements([link, with_comments_above(first, [""]), *others])
