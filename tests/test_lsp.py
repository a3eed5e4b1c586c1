import json
import re
import sys
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from hes.language.lexer import KEYWORDS
from hes.language.shapes import SHAPES

pytestmark = pytest.mark.asyncio(loop_scope="module")

URI = "untitled:base.rules"
FILE = lsp.TextDocumentIdentifier(URI)
TEXT = """INPUT age: number 0 .. 120 # Years.\f
  old = rising(50, 70)
INPUT skin: clear, rash # As seen.
OUTPUT flu: no, yes
RULE "🤒 sick": IF age IS old AND skin IS rash THEN flu IS yes
DEFAULT flu IS no WITH 0.5
"""


@pytest_lsp.fixture(
    scope="module", loop_scope="module", config=pytest_lsp.ClientServerConfig([sys.executable, "-m", "hes", "lsp"])
)
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(pytest_lsp.client_capabilities("visual-studio-code")))
    lsp_client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(URI, "hes", 0, "")))
    await lsp_client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    yield
    await lsp_client.shutdown_session()


def type_in(client, text):
    change = lsp.TextDocumentContentChangeWholeDocument(text)
    client.text_document_did_change(
        lsp.DidChangeTextDocumentParams(lsp.VersionedTextDocumentIdentifier(1, URI), [change])
    )


async def diagnostics(client, text):
    type_in(client, text)
    await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    return client.diagnostics[URI]


def after(start, text=TEXT):
    """The position just past this piece of the text, in the units of UTF-16."""
    lines = text[: text.index(start) + len(start)].split("\n")
    return lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)


def edited(edits):
    lines = [line.encode("utf-16-le") for line in TEXT.split("\n")]
    for edit in sorted(edits, key=lambda each: each.range.start, reverse=True):
        start, end = edit.range.start, edit.range.end
        kept = lines[start.line][: 2 * start.character], lines[end.line][2 * end.character :]
        lines[start.line : end.line + 1] = [edit.new_text.encode("utf-16-le").join(kept)]
    return "\n".join(line.decode("utf-16-le") for line in lines)


async def test_faults_then_weak_spots(client):
    text = TEXT.replace("IF age", "IF agee")
    (fault,) = await diagnostics(client, text)
    assert (fault.severity, fault.range) == (1, lsp.Range(after("IF ", text), after("IF agee", text)))
    (spot,) = await diagnostics(client, TEXT + "RULE never: IF age > 200 THEN flu IS no")
    assert (spot.severity, spot.code, spot.range.start.line) == (2, "never holds", 6)
    assert not await diagnostics(client, TEXT)


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("RULE r: IF ", ["age", "skin", "flu"]),
        ("RULE r: IF sk", ["age", "skin", "flu"]),
        ("RULE r: IF AGE IS NOT VERY o", ["old"]),
        ("RULE r: IF skin IS ONE OF (rash, ", ["clear", "rash"]),
        ("RULE r: IF AT LEAST 1 OF (skin IS rash, ", ["age", "skin", "flu"]),
        ("RULE r: IF age IS old\n  THEN ", ["flu"]),
        ("RULE r: IF age IS old THEN flu IS ", ["no", "yes", "NOT"]),
        ('TEST "🤒": GIVEN skin = ', ["clear", "rash", "UNKNOWN"]),
        ("INPUT x: number low = ", ["rising", "falling"]),
        ("OUTPUT y: number 0 .. 9 METHOD ", ["centroid", "bisector"]),
        ("OUTPUT y: number 0 .. 9 AGGREGATION m", ["max", "probabilistic"]),
        ("OUTPUT y: number 0 .. 9 low = 2 * ", ["age", "skin"]),
        ("OUTPUT y: number low = 2\nRULE r: IF age IS old THEN y IS ", ["low", "NOT", "VERY"]),
        ("RULE r: IF age IS EXTREMELY ", ["old"]),
        ('TEST "t": GIVEN age = 3 EXPECT y = 2 ', ["WITHIN"]),
        ("LOGIC minmax AND ", ["min", "product"]),
        ("# RULE r: IF ", []),
    ],
)
async def test_completion(client, typed, first):
    type_in(client, TEXT + typed)
    items = await client.text_document_completion_async(lsp.CompletionParams(FILE, after(TEXT + typed, TEXT + typed)))
    assert [item.label for item in items][: len(first) or None] == first


async def test_colours(client):
    type_in(client, "# 🩺\nRULE r: IF x > 1 # Why\n")
    found = await client.text_document_semantic_tokens_full_async(lsp.SemanticTokensParams(FILE))
    comment, keyword, number = (0, 0, 4, 3, 0), (1, 0, 4, 0, 0), (0, 7, 1, 1, 0)
    assert list(found.data) == [*comment, *keyword, 0, 8, 2, 0, 0, *number, 0, 2, 5, 3, 0]


async def test_hover_definition_and_references(client):
    type_in(client, TEXT)
    hover = await client.text_document_hover_async(lsp.HoverParams(FILE, after("IS ol")))
    assert "old = rising(50, 70)" in hover.contents.value
    assert await client.text_document_hover_async(lsp.HoverParams(FILE, lsp.Position(99, 99))) is None
    (found,) = await client.text_document_definition_async(lsp.DefinitionParams(FILE, after("skin IS ra")))
    assert found.range == lsp.Range(after("clear, "), after("clear, rash"))
    uses = lsp.ReferenceParams(lsp.ReferenceContext(include_declaration=False), FILE, after("OUTPUT f"))
    assert [each.range.end for each in await client.text_document_references_async(uses)] == [
        after("THEN flu"),
        after("DEFAULT flu"),
    ]


@pytest.mark.parametrize(
    ("at", "name", "expected"),
    [
        ("IS ol", "aged", TEXT.replace("old", "aged")),
        ("AND sk", "skin tone", TEXT.replace("skin", '"skin tone"').replace("seen.", 'seen.\n  COLUMN "skin"')),
        ("IS ra", "spots", TEXT.replace("rash", "spots").replace("seen.", 'seen.\n  CODES "rash" = spots')),
    ],
)
async def test_rename_keeps_case_files_readable(client, at, name, expected):
    type_in(client, TEXT)
    edit = await client.text_document_rename_async(lsp.RenameParams(FILE, after(at), name))
    assert edited(edit.changes[URI]) == expected


async def test_rename_refuses_a_name_in_use(client):
    type_in(client, TEXT)
    with pytest.raises(JsonRpcException, match="already declared"):
        await client.text_document_rename_async(lsp.RenameParams(FILE, after("IF a"), "Skin"))


async def test_format_as_fmt_does_but_never_a_faulty_text(client, cli, tmp_path):
    (path := tmp_path / "base.rules").write_text(TEXT, "utf-8")
    cli("fmt", path)
    request = lsp.DocumentFormattingParams(FILE, lsp.FormattingOptions(2, True))
    type_in(client, TEXT)
    assert edited(await client.text_document_formatting_async(request)) == path.read_text("utf-8") != TEXT
    type_in(client, TEXT + "RULE half: IF")
    assert not await client.text_document_formatting_async(request)


async def test_the_editors_colour_every_keyword():
    editors = Path(__file__).parents[1] / "examples" / "editors"
    patterns = json.loads((editors / "vscode" / "syntaxes" / "hes.tmLanguage.json").read_text("utf-8"))["patterns"]
    words = [*KEYWORDS, *(f"{shape}(" for shape in SHAPES)]
    assert [word for word in words if not any(re.match(each["match"], word) for each in patterns)] == []
    assert set(KEYWORDS) <= set((editors / "neovim" / "hes.vim").read_text().split())
