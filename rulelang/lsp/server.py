"""The protocol: which request goes to which part, and when diagnostics are sent."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from rulelang.analysis.formatter import format_text
from rulelang.errors import Diagnostic, RuleError, RulelangError, Span
from rulelang.lsp import references
from rulelang.lsp.completion import completions
from rulelang.lsp.descriptions import hover_text, outline
from rulelang.lsp.diagnostics import by_file, fixes, shown
from rulelang.lsp.documents import Analysis, Documents, real
from rulelang.lsp.occurrences import Occurrence
from rulelang.lsp.review import reviewed
from rulelang.testing import tables_beside

_BURST_SECONDS = 0.005
"""Changes that come this close together are checked once, so that checking never lags behind."""
_HANDLERS: list[tuple[str, Any, Callable[..., Any]]] = []


def _on(method: str, options: Any = None) -> Callable[[Callable[..., Any]], None]:
    return lambda handler: _HANDLERS.append((method, options, handler))


class RuleServer(LanguageServer):
    """The language server. `find` lists the rule files in and below some folders."""

    def __init__(self, find: Callable[[Iterable[str]], list[str]]) -> None:
        try:
            release = version("rulelang")
        except PackageNotFoundError:
            release = "unknown"
        # For partial changes pygls would count lines wrongly, at a form feed or a U+2028.
        super().__init__("rulelang", release, types.TextDocumentSyncKind.Full)
        self.documents = Documents(find)
        self._reviews: dict[Path, list[Diagnostic]] = {}
        self._reviewing: dict[Path, asyncio.Task[None]] = {}
        self._one_at_a_time = asyncio.Semaphore()
        self._published: dict[Path, list[types.Diagnostic]] = {}
        self._stale: set[Path] = set()
        self._timer: asyncio.TimerHandle | None = None
        for method, options, handler in _HANDLERS:
            self.feature(method, options)(handler)

    def changed(self, paths: set[Path]) -> None:
        """Check these files again soon. What a review found in them may no longer hold."""
        for path in paths:
            self._reviews.pop(path, None)
            if task := self._reviewing.pop(path, None):
                task.cancel()
        self._stale |= paths
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_BURST_SECONDS, self._publish)

    def review(self, paths: set[Path]) -> None:
        """Check these files again, and then review those that are open."""
        self.changed(paths)
        for path in filter(self.documents.texts.__contains__, paths):
            self._reviewing[path] = asyncio.create_task(self._review(path))

    async def _review(self, path: Path) -> None:
        async with self._one_at_a_time:
            if self.documents.analysis(path).findings.errors:
                return
            try:
                self._reviews[path] = await reviewed(path, self.documents.texts)
            except RulelangError as error:
                self.tell(str(error))
        self._publish()

    def _publish(self) -> None:
        documents, stale, self._stale = self.documents, self._stale, set()
        current: dict[Path, list[types.Diagnostic]] = {path: [] for path in stale}
        for path in documents.texts:
            analysis = documents.analysis(path)
            found = analysis.findings.errors + analysis.findings.warnings
            found += self._reviews.get(path, [])
            for file, own in by_file(documents, analysis, found).items():
                earlier = current.setdefault(file, [])
                earlier += [each for each in own if each not in earlier]
        for path in {*current, *self._published}:
            diagnostics, uri = current.get(path, []), documents.uri(path)
            is_edited = path in stale and path in documents.texts
            if is_edited or diagnostics != self._published.get(path, []):
                edition = getattr(self.workspace.text_documents.get(unquote(uri)), "version", None)
                self.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri, diagnostics, edition)
                )
        self._published = current

    def tell(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))

    def analysis(self, params: Any) -> Analysis:
        return self.documents.analysis(self.documents.path(params.text_document.uri))

    def occurrence(self, params: Any) -> Occurrence | None:
        analysis = self.analysis(params)
        return analysis.at(self.documents.offset(analysis.source, params.position))

    def references(self, start: Occurrence) -> references.References:
        """The search covers the workspace, and for a file outside it that file's folder."""
        uris = [*self.workspace.folders, *filter(None, [self.workspace.root_uri])]
        folders, own = set(map(self.documents.path, uris)), real(start.span.source.name)
        if not any(own.is_relative_to(each) for each in folders):
            folders.add(own.parent)
        return references.find_references(self.documents, start, folders)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except RulelangError as error:
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed) from None


@_on(types.INITIALIZE)
def _initialize(ls: RuleServer, params: types.InitializeParams) -> None:
    ls.documents.codec = ls.workspace.position_codec


@_on(types.TEXT_DOCUMENT_DID_OPEN)
def _open(ls: RuleServer, params: types.DidOpenTextDocumentParams) -> None:
    ls.review(ls.documents.put(params.text_document.uri, params.text_document.text))


@_on(types.TEXT_DOCUMENT_DID_CHANGE)
def _change(ls: RuleServer, params: types.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    ls.changed(ls.documents.put(uri, ls.workspace.get_text_document(uri).source))


@_on(types.TEXT_DOCUMENT_DID_CLOSE)
def _close(ls: RuleServer, params: types.DidCloseTextDocumentParams) -> None:
    ls.review(ls.documents.put(params.text_document.uri, None))


@_on(types.TEXT_DOCUMENT_DID_SAVE)
def _save(ls: RuleServer, params: types.DidSaveTextDocumentParams) -> None:
    ls.review(ls.documents.forget(ls.documents.path(params.text_document.uri)))


@_on(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _change_on_disk(ls: RuleServer, params: types.DidChangeWatchedFilesParams) -> None:
    closed = {ls.documents.path(each.uri) for each in params.changes} - ls.documents.texts.keys()
    ls.review({each for path in closed for each in ls.documents.forget(path)})


@_on(types.TEXT_DOCUMENT_HOVER)
def _hover(ls: RuleServer, params: types.HoverParams) -> types.Hover | None:
    found = ls.occurrence(params)
    if not found or not (text := hover_text(ls.analysis(params), found.target)):
        return None
    content = types.MarkupContent(types.MarkupKind.Markdown, text)
    return types.Hover(content, ls.documents.range(found.span))


@_on(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[*'.`"']))
def _complete(ls: RuleServer, params: types.CompletionParams) -> list[types.CompletionItem]:
    analysis = ls.analysis(params)
    typed, offers = completions(analysis, ls.documents.offset(analysis.source, params.position))
    replaced, is_quoted = ls.documents.range(typed), typed.text[:1] in ('"', "`")
    return [
        types.CompletionItem(
            text,
            kind=kind,
            detail=detail or None,
            sort_text=f"{i:06}",
            filter_text=text if is_quoted else text.strip('"`'),
            text_edit=types.TextEdit(replaced, text),
        )
        for i, (text, kind, detail) in enumerate(offers)
    ]


@_on(types.TEXT_DOCUMENT_DEFINITION)
def _definition(ls: RuleServer, params: types.DefinitionParams) -> list[types.Location]:
    analysis = ls.analysis(params)
    offset = ls.documents.offset(analysis.source, params.position)
    return [ls.documents.location(each) for each in references.definitions(analysis, offset)]


@_on(types.TEXT_DOCUMENT_REFERENCES)
def _references(ls: RuleServer, params: types.ReferenceParams) -> list[types.Location]:
    start, with_declaration = ls.occurrence(params), params.context.include_declaration
    found = ls.references(start).places.values() if start else ()
    return [ls.documents.location(o.span) for o in found if with_declaration or not o.defines]


@_on(types.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(
    ls: RuleServer, params: types.PrepareRenameParams
) -> types.PrepareRenamePlaceholder | None:
    if not (start := ls.occurrence(params)):
        return None
    with _refusing():
        references.refuse_to_rename(start, ls.references(start))
    return types.PrepareRenamePlaceholder(ls.documents.range(start.span), start.word)


@_on(types.TEXT_DOCUMENT_RENAME)
def _rename(ls: RuleServer, params: types.RenameParams) -> types.WorkspaceEdit | None:
    if not (start := ls.occurrence(params)):
        return None
    documents, found = ls.documents, ls.references(start)
    with _refusing():
        edits = references.rename(documents, start, found, params.new_name)
    if start.target.kind == "variable":
        for table in (each for one in found.analyses for each in tables_beside(one.path)):
            ls.tell(f"if {table.name} has a column for '{found.stem}', rename that too")
    return types.WorkspaceEdit(
        {
            documents.uri(path): [types.TextEdit(documents.range(span), new) for span, new in own]
            for path, own in edits.items()
        }
    )


@_on(types.TEXT_DOCUMENT_FORMATTING)
def _format(ls: RuleServer, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    analysis = ls.analysis(params)
    source, path = analysis.source, analysis.path
    # A file with mistakes is left as it is: they are on the screen already.
    with _refusing(), suppress(RuleError):
        if (text := format_text(source.text, path.parent, str(path))) != source.text:
            is_crlf = "\r\n" in ls.workspace.get_text_document(params.text_document.uri).source
            whole = ls.documents.range(Span(source, 0, len(source.text)))
            return [types.TextEdit(whole, text.replace("\n", "\r\n") if is_crlf else text)]
    return []


@_on(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _outline(ls: RuleServer, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return list(outline(ls.documents, ls.analysis(params)))


@_on(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
def _fix(ls: RuleServer, params: types.CodeActionParams) -> list[types.CodeAction]:
    analysis, documents = ls.analysis(params), ls.documents
    ends = (documents.offset(analysis.source, at) for at in (params.range.start, params.range.end))
    return [
        types.CodeAction(
            f"Change to {new}",
            types.CodeActionKind.QuickFix,
            [shown(documents, found)],
            is_preferred=True,
            edit=types.WorkspaceEdit(
                {params.text_document.uri: [types.TextEdit(documents.range(span), new)]}
            ),
        )
        for found, span, new in fixes(analysis, Span(analysis.source, *ends))
    ]
