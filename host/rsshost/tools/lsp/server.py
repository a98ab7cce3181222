"""The protocol: keeps a checked program for each open file, and answers from it."""

import asyncio
import gc
import os
import sys
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from importlib.metadata import version
from itertools import dropwhile

from lsprotocol import types
from pygls.capabilities import get_capability  # type: ignore[attr-defined]
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import TextDocument

from rsshost.checker.analyse import analyse
from rsshost.checker.fixing import fix
from rsshost.checker.program import Program
from rsshost.checker.rechecking import Memo
from rsshost.runtime.source import Source, Span, read_file
from rsshost.syntax.errors import CompileError
from rsshost.syntax.formatter import format_source
from rsshost.tools.lsp.actions import KINDS, actions_for, converted
from rsshost.tools.lsp.completion import choices
from rsshost.tools.lsp.positions import Positions
from rsshost.tools.lsp.symbols import Symbol, symbol_at

# Seconds without a keystroke before a check starts, so that a burst of them costs one.
PAUSE = 0.03


class Server(LanguageServer):
    def __init__(self, functions: Collection[str]) -> None:
        # Whole texts, since pygls applies a partial change by Python's idea of a line, which is not the protocol's.
        super().__init__("rss", version("rsshost"), types.TextDocumentSyncKind.Full)
        self._functions = functions
        self._programs: dict[str, Program] = {}
        self._memos: defaultdict[str, Memo] = defaultdict(Memo)
        self._unpublished: set[str] = set()
        self._timer: asyncio.TimerHandle | None = None
        self.was_shut_down = False

    def watch_files(self) -> None:
        """An editor tells of changes on disk, such as a checkout, only to a server that asks."""
        if get_capability(self.client_capabilities, "workspace.did_change_watched_files.dynamic_registration"):
            options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher("**/*.rss")])
            watcher = types.Registration("rss-files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self.client_register_capability(types.RegistrationParams([watcher]))

    def changed(self, uri: str | None) -> None:
        """Checks again, soon, each open file that is this one or imports it; with no URI, all."""
        path = uri and _file(uri)
        for each in self._open_uris():
            program = self._programs.get(each)
            if uri in (None, each) or not program or path in program.files:
                self._programs.pop(each, None)
                self._unpublished.add(each)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(PAUSE, self._publish)

    def closed(self, uri: str) -> None:
        self._programs.pop(uri, None)
        self._memos.pop(uri, None)
        self._unpublished.discard(uri)
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self.changed(uri)

    def program(self, uri: str) -> Program:
        if uri in self._programs:
            return self._programs[uri]
        root = self.workspace.get_text_document(uri)
        memo = self._memos[uri] if uri in self._open_uris() else None
        program = analyse(_path(root), functions=self._functions, read=partial(self._read, uri), memo=memo)
        if memo:
            self._programs[uri] = program
        return program

    def fixed(self, uri: str) -> str | None:
        """The text of a file after every certain fix."""
        path = _path(self.workspace.get_text_document(uri))
        changed, _ = fix(path, self._functions, partial(self._read, uri))
        return changed[path].decode() if path in changed else None

    @property
    def positions(self) -> Positions:
        return Positions(self.workspace.position_codec)

    def locate(
        self, params: types.HoverParams | types.DefinitionParams | types.CompletionParams
    ) -> tuple[Program, int]:
        program = self.program(params.text_document.uri)
        return program, self.positions.offset(program.modules[-1].source, params.position)

    def location(self, root: str, span: Span) -> types.Location:
        document = self._document(root, span.path)
        uri = document.uri if document else from_fs_path(span.path) or ""
        return types.Location(uri, self.positions.range(span))

    def _open_uris(self) -> list[str]:
        """As the editor spells them; the keys of `text_documents` are unquoted."""
        return [document.uri for document in self.workspace.text_documents.values()]

    def _document(self, root: str, path: str) -> TextDocument | None:
        """The open document that a path means in the program of `root`.

        One that is no file, such as a `git:` revision, has a file's path too, but stands only for itself.
        """
        documents = [each for each in self.workspace.text_documents.values() if _path(each) == path]
        own = (each for each in documents if each.uri == root)
        return next(own, None) or next((each for each in documents if _file(each.uri)), None)

    def _read(self, root: str, path: str) -> bytes:
        if not (document := self._document(root, path)):
            return read_file(path)
        # The editor counts a byte order mark that it sends as a column, so a space stands in for it.
        text: str = document.source
        return (" " + text[1:] if text.startswith("\ufeff") else text).encode(errors="replace")

    def _publish(self) -> None:
        if self.was_shut_down:  # The output may be closed, and pygls reports that to the output, without end.
            return
        while self._unpublished:
            document = self.workspace.get_text_document(self._unpublished.pop())
            diagnostics = self._diagnostics(document.uri)
            params = types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
            self.text_document_publish_diagnostics(params)

    def _diagnostics(self, uri: str) -> list[types.Diagnostic]:
        program = self.program(uri)
        root = program.modules[-1].source
        own = [found for found in program.diagnostics if found.span.source is root]
        shown = [converted(found, self.positions.range(found.span)) for found in own]
        # An import with an error stops this file from loading too, so the first of each is shown here.
        errors = [found for found in program.diagnostics if found.severity == "error" and found.span.source is not root]
        for found in {found.span.source: found for found in reversed(errors)}.values():
            diagnostic = converted(found, self.positions.range(_import_of(found.span.source, program)))
            diagnostic.message = f"{os.path.basename(found.span.path)}:{found.span.line}: {diagnostic.message}"
            diagnostic.related_information = [
                types.DiagnosticRelatedInformation(self.location(uri, found.span), found.message)
            ]
            shown.append(diagnostic)
        return shown


def _import_of(source: Source, program: Program) -> Span:
    """The `use` of the root file that led to another file. Modules are listed after all that they import."""
    root = program.modules[-1].source
    later = list(dropwhile(lambda module: module.source is not source, program.modules))
    leading = (use.span for use, module in program.imports.items() if use.span.source is root and module in later)
    return next(leading, Span(root, 0, 0))


def _path(document: TextDocument) -> str:
    return os.path.abspath(document.path)


def _file(uri: str) -> str | None:
    path = to_fs_path(uri)
    return path and os.path.abspath(path)


def _markdown(symbol: Symbol) -> types.MarkupContent:
    """Source text stays text: it can close no fence, and comments bring no HTML, links or images."""
    fence = "`" * (3 + symbol.code.count("`"))
    manual = symbol.manual.replace("](", "] (").replace("]:", "] :").replace("<", "<\u200b")
    return types.MarkupContent(types.MarkupKind.Markdown, f"{fence}rust\n{symbol.code}\n{fence}\n{manual}".rstrip())


def _plain_text(symbol: Symbol) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.PlainText, f"{symbol.code}\n\n{symbol.manual}".rstrip())


def hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    if not (found := symbol_at(*server.locate(params))):
        return None
    span, symbol = found
    preferred = get_capability(server.client_capabilities, "text_document.hover.content_format") or [None]
    render = _markdown if preferred[0] == types.MarkupKind.Markdown else _plain_text
    return types.Hover(render(symbol), server.positions.range(span))


def definition(server: Server, params: types.DefinitionParams) -> types.Location | None:
    found = symbol_at(*server.locate(params))
    return server.location(params.text_document.uri, found[1].definition) if found and found[1].definition else None


def completion(server: Server, params: types.CompletionParams) -> list[types.CompletionItem]:
    return [
        types.CompletionItem(
            name,
            kind=types.CompletionItemKind[kind],
            detail=symbol.code if symbol else None,
            documentation=symbol.manual or None if symbol else None,
        )
        for name, kind, symbol in choices(*server.locate(params))
    ]


def formatting(server: Server, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    text = server.workspace.get_text_document(params.text_document.uri).source
    start = int(text.startswith("\ufeff"))
    try:
        formatted = format_source(Source("", text[start:]))
    except CompileError:
        return None  # The diagnostics already say why.
    whole = Span(Source("", text), start, len(text))
    return [] if formatted == whole.text else [types.TextEdit(server.positions.range(whole), formatted)]


def code_actions(server: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri = params.text_document.uri
    return list(actions_for(params, server.program(uri), server.positions, partial(server.fixed, uri)))


def serve(functions: Collection[str]) -> int:
    """Gives the exit status, which the protocol wants to be 1 unless the editor sent `shutdown`."""
    server = Server(functions)
    handlers = {
        types.INITIALIZED: lambda ls, params: ls.watch_files(),
        types.SHUTDOWN: lambda ls, params: setattr(ls, "was_shut_down", True),
        types.TEXT_DOCUMENT_DID_OPEN: lambda ls, params: ls.changed(params.text_document.uri),
        types.TEXT_DOCUMENT_DID_CHANGE: lambda ls, params: ls.changed(params.text_document.uri),
        types.TEXT_DOCUMENT_DID_SAVE: lambda ls, params: ls.changed(None),
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES: lambda ls, params: ls.changed(None),
        types.TEXT_DOCUMENT_DID_CLOSE: lambda ls, params: ls.closed(params.text_document.uri),
        types.TEXT_DOCUMENT_HOVER: hover,
        types.TEXT_DOCUMENT_DEFINITION: definition,
        types.TEXT_DOCUMENT_FORMATTING: formatting,
    }
    for method, handler in handlers.items():
        server.feature(method)(handler)
    server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", ":"]))(completion)
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(KINDS))(code_actions)
    gc.freeze()  # All that is loaded so far stays, so the collector need not look at it.
    with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:  # pygls closes what it is given.
        server.start_io(stdout=stdout)
    return 0 if server.was_shut_down else 1
