"""The folder's bases as their authors see them, and the ways to start another."""

from contextlib import suppress
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from hes import files
from hes.api.authoring import convert
from hes.api.bases import Version
from hes.api.workbench.tables import Table
from hes.api.workbench.workspace import Workbench, Workspace, tidy_base_name
from hes.cases.drafting import draft_base
from hes.cases.spelling import quote
from hes.errors import FileError, HesError, NotFoundError, SettingError
from hes.explanation.wording import capitalise
from hes.language.edits import with_network_file
from hes.language.faults import MAX_MEGABYTES, RulesError, split_lines
from hes.language.lexer import quoted
from hes.language.parser import parse_file, read_rules, read_text
from hes.language.printer import print_rules
from hes.language.tree import RuleBase, Title

_FOREIGN = (".fcl", ".fll", ".fis")
_DRAFT_OPENING = (
    "# Drafted from a table. Drafted terms only split a number in three: move them to where your field draws the line."
    "\n\n"
)
_SKELETON = """\
# A line that starts with # is a comment. Remove the # before an example, and make it say what you know.
TITLE {title}

# What a case gives: numbers with their terms, yes/no facts, and categories.
# INPUT temperature: number 30 .. 45 "°C"
#   high = rising(37.5, 39)
# INPUT cough: yes/no
# INPUT onset: sudden, gradual

# The question to answer, and its possible answers.
OUTPUT risk: low, high

# Each rule votes for an answer, with a weight. The default counts in every case.
# RULE feverish: IF temperature IS high AND cough THEN risk IS high WITH 0.8
DEFAULT risk IS low WITH 0.3
"""


class BaseState(NamedTuple):
    name: str
    rules: RuleBase | None  # As its file stands. None if that cannot be read,
    error: str  # for this reason.
    released: Version | None  # The one in use.
    is_edited: bool  # Since that release.
    has_file: bool
    included_by: list[str]

    @property
    def is_part(self) -> bool:
        return self.rules is not None and not self.rules.outputs


class Started(NamedTuple):
    space: Workspace
    notes: list[str]


def list_bases(bench: Workbench) -> list[BaseState]:
    """With broken ones, those that only others include, and those whose file is gone."""
    states = [_find_state(bench, name) for name in bench.list_names()]
    by_path = {str(bench.book.folder / f"{each.name}.rules"): each for each in states}
    for state in states:
        for path in by_path.keys() & (state.rules.included_paths if state.rules else ()):
            by_path[path].included_by.append(state.name)
    return sorted(states, key=lambda each: each.is_part)


def _find_state(bench: Workbench, name: str) -> BaseState:
    bases, rules, error, has_file, released = bench.book.bases, None, "", True, None
    try:
        released = bases.released(name)
        path = bases.path_of(name)
        with suppress(HesError):  # The draft is kept in memory, but knows neither parts nor what it includes.
            rules = draft.base.rules if len((draft := bases.draft(name)).snapshot.files) == 1 else None
        rules = rules or parse_file(read_text(path), path, bases.folder, is_part=True)
    except HesError as fault:
        error, has_file = str(fault), not isinstance(fault, NotFoundError)
    return BaseState(name, rules, error, released, bool(released and bases.is_edited(released)), has_file, [])


@cache
def list_bundled() -> dict[str, RuleBase]:
    return {path.stem: read_rules(path) for path in sorted(files.KNOWLEDGE.glob("*/*.rules"))}


def start_bundled(bench: Workbench, name: str, who: str) -> Started:
    if name not in list_bundled():
        raise NotFoundError(f"There is no bundled base {quote(name)}.")
    folder = files.KNOWLEDGE / name
    space = _create(bench, name, read_text(folder / f"{name}.rules"), who, "Copied from the bundled base")
    space.tables.add(files.Upload("cases.csv", files.read_bytes(folder / "cases.csv")))
    return Started(space, ["This is a demonstration with model-written rules, and not for real use. Change it freely."])


def start_blank(bench: Workbench, name: str, who: str) -> Started:
    bench.check_new_name(name := name.strip())
    return Started(bench.create(name, _SKELETON.format(title=quoted(name)), who, "Started blank"), [])


def restore_file(bench: Workbench, name: str, who: str) -> Started:
    """A base whose file was deleted gets that of the version in use, or else the last text that is known."""
    with suppress(NotFoundError):
        return Started(bench.open(name), [])
    file = bench.open_kept(name).file
    if version := bench.book.bases.released(name):
        file.replace(version.base, who, f"Restored version {version.label}")
        note = f"The file is back, as it was in version {version.label}. Any later texts are under History."
    elif texts := file.history.list_all():
        file.restore(texts[0].number, who)
        note = "The file is back, as the workbench last saw it."
    else:
        raise NotFoundError(f"No text of {quote(name)} is kept. Put its file back in the folder, or delete the base.")
    return Started(bench.open(name), [note])


def name_upload(file_name: str | None, content: bytes) -> files.Upload:
    """Some browsers send the whole path."""
    if not (name := PureWindowsPath(file_name or "").name):
        raise SettingError("Choose a file first.")
    return files.Upload(name, content)


def _holds_rules(upload: files.Upload) -> bool:
    """By its name, which Notepad may have given a further .txt. Any other file is taken for a table."""
    return _as_named(upload).suffix.lower() in (".rules", *_FOREIGN)


def _as_named(upload: files.Upload) -> Path:
    name = Path(upload.name)
    return name.with_suffix("") if name.suffix.lower() == ".txt" else name


def start_from_file(bench: Workbench, upload: files.Upload, who: str, replaces: str = "") -> Table | Started:
    """Rules become a base at once. A table waits until its outcome has been chosen, and `replaces` another."""
    if not _holds_rules(upload):
        if upload.name.lower().endswith(".network.json"):
            raise SettingError(f"{upload.name} is a trained network. Upload its .rules file, and train that here.")
        table = bench.waiting.add(upload)
        if replaces != table.key:
            bench.waiting.remove(replaces)
        return table
    name, text, notes = _as_named(upload), _read_rules_text(upload), []
    if name.suffix.lower() in _FOREIGN:
        converted = convert(files.Upload(name.name, upload.content), "converted.rules")
        text, notes = converted.text, [f"Converted from {upload.name}.", *converted.notes]
    with suppress(RulesError):
        if (rules := parse_file(text, bench.book.folder / "upload.rules", bench.book.folder)).network_file:
            text = print_rules(with_network_file(rules, None), keep_layout=True)
            notes.append("Its trained network did not come along, so the rules answer alone. Train one under Refine.")
    space = _create(bench, name.stem, text, who, f"Started from {upload.name}")
    if space.name != name.stem:
        notes.append(f"It is called {space.name}, as the name {quote(name.stem)} is taken or will not do for a file.")
    return Started(space, notes)


def _read_rules_text(upload: files.Upload) -> str:
    try:
        text = files.read_text(upload, MAX_MEGABYTES)
    except FileError as error:
        raise SettingError(str(error)) from None
    if "\0" in text:
        raise SettingError(f"{upload.name} is not plain text. Save it as text, with the encoding UTF-8.")
    return text


def _create(bench: Workbench, wish: str, text: str, who: str, what: str) -> Workspace:
    """A second click, or the same file again, leads to the base that the first one made."""
    text = "\n".join(split_lines(text))
    with bench.turn:
        for name in (each for each in bench.book.bases.list_names() if each.startswith(tidy_base_name(wish))):
            with suppress(HesError):
                if (space := bench.open(name)).file.read().text == text:
                    return space
        return bench.create(bench.propose_name(wish), text, who, what)


def start_from_table(bench: Workbench, key: str, outcome: str, name: str, who: str) -> Started:
    """Draft the declarations from a waiting table, which becomes the base's own."""
    table = bench.waiting.get(key)
    bench.check_new_name(name.strip())
    draft = draft_base(bench.waiting.source(table), outcome, allow_number=True, skip_bad=table.skip_bad)
    rules = draft.base.with_each(Title, lambda _: Title(capitalise(name.replace("_", " ").strip())))
    with bench.turn:
        upload = bench.waiting.as_upload(key)
        space = bench.create(name, _DRAFT_OPENING + print_rules(rules), who, f"Drafted from {table.name}")
        space.tables.add(upload, sheet=table.sheet, encoding=table.encoding, skip_bad=table.skip_bad)
        space.tables.use(key)
        bench.waiting.remove(key)
    return Started(space, [])


def add_table(space: Workspace, upload: files.Upload) -> None:
    """And put it in use."""
    if _holds_rules(upload):
        raise SettingError(f"{upload.name} holds rules, not cases. Start a base from it on the workbench's first page.")
    space.tables.use(space.tables.add(upload).key)


def find_started(bench: Workbench, key: str) -> Workspace:
    """The base that a table has gone to, for a page that still shows it waiting."""
    for name in bench.book.bases.list_names():
        with suppress(HesError):
            (space := bench.open(name)).tables.get(key)
            return space
    raise NotFoundError("That table is no longer here. Upload it again.")
