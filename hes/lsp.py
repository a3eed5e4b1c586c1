"""The language server: pygls' requests, answered by the API's `Document`."""

import asyncio
import re
from typing import get_args

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from hes.api.editing import Colour, Diagnostic, Document, Occurrence, Place, RenameError
from hes.version import VERSION

_PAUSE = 0.15  # Seconds without a keystroke before the text is checked.
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}
_KINDS = {
    "name": lsp.CompletionItemKind.Variable,
    "member": lsp.CompletionItemKind.EnumMember,
    "shape": lsp.CompletionItemKind.Function,
    "keyword": lsp.CompletionItemKind.Keyword,
}
_COLOURS = list(get_args(Colour))
Positioned = lsp.HoverParams | lsp.DefinitionParams | lsp.ReferenceParams | lsp.RenameParams | lsp.PrepareRenameParams


class RulesServer(LanguageServer):
    def __init__(self) -> None:
        # pygls applies partial changes by `str.splitlines`, which breaks lines where editors do not.
        super().__init__("hes", VERSION, text_document_sync_kind=lsp.TextDocumentSyncKind.Full)
        self.documents: dict[str, Document] = {}

    def document(self, uri: str) -> Document:
        text = self.workspace.get_text_document(uri).source
        if uri not in self.documents or self.documents[uri].text != text:
            self.documents[uri] = Document(text, to_fs_path(uri))
        return self.documents[uri]

    def range(self, document: Document, place: Place) -> lsp.Range:
        return lsp.Range(self._position(document, *place[:2]), self._position(document, *place[2:4]))

    def cursor(self, document: Document, position: lsp.Position) -> tuple[int, int]:
        """Editors count columns in the units that they chose at the start, most often those of UTF-16."""
        line = min(position.line, len(document.lines) - 1) + 1
        mark = _mark_on(document, line)
        text = f"{mark}{document.lines[line - 1]}\n"
        found = self.workspace.position_codec.position_from_client_units([text], lsp.Position(0, position.character))
        return line, max(min(found.character, len(text) - 1) - len(mark), 0) + 1

    def occurrence(self, params: Positioned) -> tuple[Document, Occurrence | None]:
        document = self.document(params.text_document.uri)
        return document, document.occurrence_at(*self.cursor(document, params.position))

    def _position(self, document: Document, line: int, column: int) -> lsp.Position:
        before = _mark_on(document, line) + document.lines[line - 1][: column - 1]
        return lsp.Position(line - 1, self.workspace.position_codec.client_num_units(before))


def _mark_on(document: Document, line: int) -> str:
    """A byte-order mark has no column in a `Place`, but it has one in an editor that sends it."""
    return "\ufeff" if line == 1 and document.text.startswith("\ufeff") else ""


async def diagnose(
    ls: RulesServer,
    params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams | lsp.DidSaveTextDocumentParams,
) -> None:
    uri = params.text_document.uri
    document = ls.document(uri)
    await asyncio.sleep(_PAUSE)
    if ls.documents.get(uri) is not document:
        return
    findings = await asyncio.to_thread(document.check)
    if ls.documents.get(uri) is document:
        diagnostics = [_diagnostic(ls, document, finding) for finding in findings]
        version = ls.workspace.get_text_document(uri).version
        ls.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics, version))


def _diagnostic(ls: RulesServer, document: Document, finding: Diagnostic) -> lsp.Diagnostic:
    place, message = document.mark(finding)
    return lsp.Diagnostic(
        ls.range(document, place),
        message,
        lsp.DiagnosticSeverity.Hint if finding.is_spare else _SEVERITIES[finding.severity],
        code=finding.kind,
        source="hes",
        tags=[lsp.DiagnosticTag.Unnecessary] if finding.is_spare else None,
    )


def forget(ls: RulesServer, params: lsp.DidCloseTextDocumentParams) -> None:
    ls.documents.pop(params.text_document.uri, None)
    ls.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(params.text_document.uri, []))


def complete(ls: RulesServer, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    document = ls.document(params.text_document.uri)
    line, column = ls.cursor(document, params.position)
    start, offers = document.complete(line, column)
    typed = ls.range(document, Place(line, start, line, column))
    return [
        lsp.CompletionItem(
            text,
            kind=_KINDS[kind],
            detail=detail or None,
            sort_text=f"{rank:06}",
            text_edit=lsp.TextEdit(typed, text),
        )
        for rank, (text, kind, detail) in enumerate(offers)
    ]


def colour(ls: RulesServer, params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    """The protocol gives each token's place relative to the one before."""
    document, numbers, last = ls.document(params.text_document.uri), list[int](), lsp.Position(0, 0)
    for place, kind in document.colour():
        span = ls.range(document, place)
        lines, length = span.start.line - last.line, span.end.character - span.start.character
        numbers += lines, span.start.character - (0 if lines else last.character), length, _COLOURS.index(kind), 0
        last = span.start
    return lsp.SemanticTokens(numbers)


def hover(ls: RulesServer, params: lsp.HoverParams) -> lsp.Hover | None:
    document, found = ls.occurrence(params)
    if found is None or (text := document.describe(found)) is None:
        return None
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"  # The author's own text cannot end it.
    content = lsp.MarkupContent(lsp.MarkupKind.Markdown, f"{fence}hes\n{text}\n{fence}")
    return lsp.Hover(content, ls.range(document, found.place))


def definition(ls: RulesServer, params: lsp.DefinitionParams) -> list[lsp.Location]:
    return _locations(ls, params, declares=(True,))


def references(ls: RulesServer, params: lsp.ReferenceParams) -> list[lsp.Location]:
    return _locations(ls, params, declares=(False, params.context.include_declaration))


def _locations(ls: RulesServer, params: Positioned, declares: tuple[bool, ...]) -> list[lsp.Location]:
    document, found = ls.occurrence(params)
    places = [each.place for each in document.mentions(found) if each.declares in declares] if found else []
    homes = {file: document.included(file) for file in {place.file for place in places} - {""}}
    uris = {file: from_fs_path(home.path or "") for file, home in homes.items()}
    return [
        lsp.Location(uris.get(place.file) or params.text_document.uri, ls.range(homes.get(place.file, document), place))
        for place in places
    ]


def prepare_rename(ls: RulesServer, params: lsp.PrepareRenameParams) -> lsp.Range | None:
    document, found = ls.occurrence(params)
    return ls.range(document, found.place) if found else None


def rename(ls: RulesServer, params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
    document, found = ls.occurrence(params)
    if found is None:
        return None
    try:
        edits = document.rename(found, params.new_name)
    except RenameError as error:
        raise JsonRpcException(str(error), code=lsp.LSPErrorCodes.RequestFailed.value) from None
    changes = [lsp.TextEdit(ls.range(document, place), text) for place, text in edits]
    return lsp.WorkspaceEdit(changes={params.text_document.uri: changes})


def lay_out(ls: RulesServer, params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    document = ls.document(params.text_document.uri)
    text = document.lay_out()
    if text is None or text == document.text.removeprefix("\ufeff"):
        return []
    return [lsp.TextEdit(ls.range(document, Place(1, 1, len(document.lines), len(document.lines[-1]) + 1)), text)]


def new_server() -> RulesServer:
    server = RulesServer()
    for change in (lsp.TEXT_DOCUMENT_DID_OPEN, lsp.TEXT_DOCUMENT_DID_CHANGE, lsp.TEXT_DOCUMENT_DID_SAVE):
        server.feature(change)(diagnose)
    server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)(forget)
    server.feature(lsp.TEXT_DOCUMENT_COMPLETION)(complete)
    server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend(_COLOURS, []))(colour)
    server.feature(lsp.TEXT_DOCUMENT_HOVER)(hover)
    server.feature(lsp.TEXT_DOCUMENT_DEFINITION)(definition)
    server.feature(lsp.TEXT_DOCUMENT_REFERENCES)(references)
    server.feature(lsp.TEXT_DOCUMENT_PREPARE_RENAME)(prepare_rename)
    server.feature(lsp.TEXT_DOCUMENT_RENAME)(rename)
    server.feature(lsp.TEXT_DOCUMENT_FORMATTING)(lay_out)
    return server
