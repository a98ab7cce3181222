"""The server runs as its own process, and pygls's client talks to it over stdio."""

import asyncio
import json
import subprocess
import sys
from functools import partial

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.workspace import PositionCodec

from rsshost.runtime.source import Source
from rsshost.syntax.fixes import Edit, edited
from rsshost.tools.cli import main
from rsshost.tools.lsp.positions import Positions

LIBRARY = """// Small helpers.

// Twice the number.
// It wraps.
pub fn double(n: int) -> int { n * 2 }
fn hidden() -> int { 1 }
"""
POLICY = """use self::lib;
use math;
struct Point {
    // From the left.
    x: int,
}
fn other(unseen: int) -> int { unseen }
pub fn run(context: map) -> int {
    // Where it starts.
    let point: Point = {x: 1};
    let smile = "🙂🙂"; let size = smile.length;
    lib::double(math::abs(point.x)) + size
}
"""


class Editor(LanguageClient):
    def __init__(self, folder):
        super().__init__("editor", "1")
        self.folder, self.texts, self.published, self.version = folder, {}, {}, 0
        self.registered = []

        @self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published.setdefault(params.uri, asyncio.Queue()).put_nowait(params.diagnostics)

        @self.feature(types.CLIENT_REGISTER_CAPABILITY)
        def register(params):
            self.registered += params.registrations

    def uri(self, name):
        """A name that starts with `git:` is an old revision of the file."""
        uri = (self.folder / name.removeprefix("git:")).as_uri()
        return uri.replace("file://", "git:") + "?HEAD" if name.startswith("git:") else uri

    def write(self, name, text):
        uri, self.version = self.uri(name), self.version + 1
        self.published = {}
        if name in self.texts:
            document = types.VersionedTextDocumentIdentifier(uri=uri, version=self.version)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        else:
            document = types.TextDocumentItem(uri, "rss", self.version, text)
            self.text_document_did_open(types.DidOpenTextDocumentParams(document))
        self.texts[name] = text

    async def diagnostics(self, name):
        return await self.published.setdefault(self.uri(name), asyncio.Queue()).get()

    def at(self, name, before):
        """The place just after this text."""
        text = self.texts[name]
        lines = text[: text.index(before) + len(before)].split("\n")
        position = types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
        return {"text_document": types.TextDocumentIdentifier(self.uri(name)), "position": position}

    async def formatting(self, name):
        document, options = types.TextDocumentIdentifier(self.uri(name)), types.FormattingOptions(2, True)
        return await self.text_document_formatting_async(types.DocumentFormattingParams(document, options))

    async def start(self, python=sys.executable):
        await self.start_io(python, "-m", "rsshost", "lsp", "--function", "clock::now_ms")
        watching = types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True)
        hover = types.HoverClientCapabilities(content_format=[types.MarkupKind.Markdown, types.MarkupKind.PlainText])
        capabilities = types.ClientCapabilities(
            workspace=types.WorkspaceClientCapabilities(did_change_watched_files=watching),
            text_document=types.TextDocumentClientCapabilities(hover=hover),
        )
        await self.initialize_async(types.InitializeParams(capabilities))
        self.initialized(types.InitializedParams())
        return self

    async def leave(self):
        await self.shutdown_async(None)
        self.exit(None)
        await self.stop()


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder é")
    (folder / "lib.rss").write_text(LIBRARY)
    with asyncio.Runner() as runner:
        editor = runner.run(Editor(folder).start())
        yield editor, lambda request: runner.run(asyncio.wait_for(request, 30))
        runner.run(editor.leave())


def place(where):
    return where.start.line, where.start.character, where.end.line, where.end.character


def test_diagnostics_come_and_go_with_typing(session):
    editor, run = session
    editor.write("typing.rss", '\ufefflet s = "🙂\u2028"; s -= 1;\r\nuse clock; clock::now_ms(); nope;')
    first, second = run(editor.diagnostics("typing.rss"))
    assert (first.code, place(first.range), first.severity) == ("compound-assignment", (0, 18, 0, 20), 1)
    assert first.message == "RSS has no `-=`\nhelp: write `s = s - 1;`"
    assert (second.code, place(second.range)) == ("unknown-name", (1, 28, 1, 32))
    editor.write("typing.rss", "1;")
    assert not run(editor.diagnostics("typing.rss"))


def test_an_unsaved_import_counts_until_it_is_closed(session):
    editor, run = session
    editor.write("user.rss", "// Uses it.\nuse self::lib;\nlib::double(1);")
    assert not run(editor.diagnostics("user.rss"))
    editor.write("lib.rss", LIBRARY.replace("n * 2", "m * 2"))
    [found] = run(editor.diagnostics("user.rss"))
    assert found.message.startswith("lib.rss:5: ") and place(found.range) == (1, 0, 1, 14)
    assert found.related_information[0].location.uri == editor.uri("lib.rss")
    editor.text_document_did_close(
        types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(editor.uri("lib.rss")))
    )
    assert not run(editor.diagnostics("user.rss"))


def test_a_file_that_changes_on_disk_is_noticed(session):
    editor, run = session
    editor.write("waiting.rss", "use self::late;\nlate::f();")
    assert run(editor.diagnostics("waiting.rss"))
    [asked] = editor.registered
    assert (asked.method, "**/*.rss" in str(asked.register_options)) == ("workspace/didChangeWatchedFiles", True)
    (editor.folder / "late.rss").write_text("pub fn f() -> int { 1 }")
    event = types.FileEvent(editor.uri("late.rss"), types.FileChangeType.Created)
    editor.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    assert not run(editor.diagnostics("waiting.rss"))


def test_an_old_revision_stands_only_for_itself(session):
    editor, run = session
    editor.write("git:two.rss", "let old = 1; old + nope;")
    assert run(editor.diagnostics("git:two.rss"))
    editor.write("two.rss", "pub fn f() -> int { 1 }")
    assert not run(editor.diagnostics("two.rss"))
    editor.write("importer.rss", "use self::two;\ntwo::f();")
    assert not run(editor.diagnostics("importer.rss"))
    for name, before, home in ("importer.rss", "\ntwo::", "two.rss"), ("git:two.rss", "; ol", "git:two.rss"):
        found = run(editor.text_document_definition_async(types.DefinitionParams(**editor.at(name, before))))
        assert found.uri == editor.uri(home)


@pytest.mark.parametrize(
    ("before", "code", "manual", "definition"),
    [
        ("lib::dou", "pub fn double(n: int) -> int", "Twice the number.\nIt wraps.", ("lib.rss", 4, 7)),
        ("    li", "lib.rss", "Small helpers.", ("lib.rss", 0, 0)),
        ("self::l", "lib.rss", "Small helpers.", ("lib.rss", 0, 0)),
        ("abs(poi", "point: Point", "Where it starts.", ("main.rss", 9, 8)),
        ("point.x", "x: int", "From the left.", ("main.rss", 4, 4)),
        ("point: Po", "struct Point {", "", ("main.rss", 2, 7)),
        ("+ si", "size: int", "", ("main.rss", 10, 28)),
        ("smile.len", ".length: int", "The size of", None),
        ("math::a", "math::abs(", "", None),
        ("run(con", "context: map", "", ("main.rss", 7, 11)),
    ],
)
def test_hover_and_definition(session, before, code, manual, definition):
    editor, run = session
    editor.write("main.rss", POLICY)
    hover = run(editor.text_document_hover_async(types.HoverParams(**editor.at("main.rss", before))))
    assert hover.contents.value.startswith(f"```rust\n{code}") and manual in hover.contents.value.split("```")[2]
    found = run(editor.text_document_definition_async(types.DefinitionParams(**editor.at("main.rss", before))))
    assert (found and (found.uri, *place(found.range)[:2])) == (
        definition and (editor.uri(definition[0]), *definition[1:])
    )


def test_a_keyword_has_no_hover(session):
    editor, run = session
    editor.write("main.rss", POLICY)
    assert run(editor.text_document_hover_async(types.HoverParams(**editor.at("main.rss", "pub f")))) is None


@pytest.mark.parametrize(
    ("typed", "offered", "left_out"),
    [
        (
            "let z = po",
            {"point", "context", "other", "double", "lib", "println", "Point", "match"},
            {"unseen", "hidden"},
        ),
        ("let z = lib::", {"double"}, {"hidden", "point"}),
        ("if math::sq", {"sqrt", "abs"}, {"double"}),
        ("f(point.", {"x", "length", "has"}, {"point"}),
        ("use self::", {"lib"}, {"point", "json"}),
        ("use j", {"json", "lib"}, {"point"}),
        ("// poi", set(), {"point"}),
        ('f("poi', set(), {"point"}),
        ("match 1 { _ => if true => { let kept = 1; kept } else => { 2 } }; ", {"kept"}, set()),
        ("match 1 { Some(arm) => if true => { let own = 1; own } else => { 2 }, _ => 3 }; ", set(), {"arm", "own"}),
    ],
)
def test_completion_in_an_unfinished_statement(session, typed, offered, left_out):
    editor, run = session
    editor.write("main.rss", POLICY.replace("    lib::double", f"  {typed}\n    lib::double"))
    items = run(editor.text_document_completion_async(types.CompletionParams(**editor.at("main.rss", f"  {typed}"))))
    labels = {item.label for item in items}
    assert offered <= labels and not left_out & labels


def test_formatting(session):
    editor, run = session
    editor.write("ugly.rss", '1 ;\r\n"🙂" ;')
    [edit] = run(editor.formatting("ugly.rss"))
    assert (place(edit.range), edit.new_text) == ((0, 0, 1, 6), '1;\r\n"🙂";\r\n')
    editor.write("ugly.rss", "1 + ;")
    assert not run(editor.formatting("ugly.rss"))


def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pygls.lsp.server", None)
    assert main(["lsp"]) == 2 and "`lsp` extra" in capsys.readouterr().err


def converse(*messages):
    """As an editor that has no capabilities."""
    start = {"id": 1, "method": "initialize", "params": {"capabilities": {}}}, {"method": "initialized", "params": {}}
    bodies = [json.dumps({"jsonrpc": "2.0"} | message) for message in (*start, *messages)]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies).encode()
    return subprocess.run([sys.executable, "-m", "rsshost", "lsp"], input=sent, capture_output=True, timeout=60)


def test_the_server_leaves_quietly_when_asked():
    finished = converse({"id": 2, "method": "shutdown"}, {"method": "exit"})
    assert (finished.returncode, finished.stderr, finished.stdout.count(b"Content-Length")) == (0, b"", 2)


def test_a_bare_editor_gets_plain_text_and_status_1_for_leaving_without_shutdown():
    document = {"uri": "untitled:a", "languageId": "rss", "version": 1, "text": "let n = 1;"}
    where = {"textDocument": {"uri": "untitled:a"}, "position": {"line": 0, "character": 4}}
    finished = converse(
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 2, "method": "textDocument/hover", "params": where},
        {"method": "exit"},
    )
    assert (finished.returncode, finished.stderr) == (1, b"")
    assert b'{"kind": "plaintext", "value": "n: int"}' in finished.stdout


def actions(session, name, before, only=None):
    """The title of each action at a place, with the text that it leads to."""
    editor, run = session
    place, text = editor.at(name, before), editor.texts[name]
    where, context = types.Range(place["position"], place["position"]), types.CodeActionContext([], only)
    offset = partial(Positions(PositionCodec()).offset, Source("", text))
    found = run(editor.text_document_code_action_async(types.CodeActionParams(place["text_document"], where, context)))
    return {
        action.title: edited(
            text,
            [
                Edit(offset(edit.range.start), offset(edit.range.end), edit.new_text)
                for edit in action.edit.changes[editor.uri(name)]
            ],
        )
        for action in found
    }


def test_fixes_are_offered_one_at_a_time_and_all_at_once(session):
    text = '\ufefflet m = {a: "🙂"}; [m.a, m.a];\r\nlet total = 1; total = totl;'
    session[0].write("fixing.rss", text)
    copied = text.replace("[m.a", "[m.a.copy()")
    everything = {"apply every certain fix": copied.replace("let total", "let mut total")}
    assert actions(session, "fixing.rss", ", m") == {
        "write `m.a.copy()` on line 1, which costs nothing": copied,
        **everything,
    }
    assert actions(session, "fixing.rss", "totl", ["quickfix"]) == {
        "did you mean `total`?": text.replace("totl", "total")
    }
    assert actions(session, "fixing.rss", "let", ["source.fixAll"]) == everything
    assert actions(session, "fixing.rss", "let") == {}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("use ", "std"),
        ("use std::", "paths"),
        ("use std::paths::{", "is_inside"),
        ("use std::paths;\npaths::", "is_inside"),
        ("urls::", "host"),
        ("use std::strings;\nlet a = ", "trim"),
    ],
)
def test_completion_knows_the_standard_library(session, text, name):
    editor, run = session
    editor.write("library.rss", text)
    items = run(editor.text_document_completion_async(types.CompletionParams(**editor.at("library.rss", text))))
    assert name in [item.label for item in items]


def test_a_standard_function_has_a_manual_and_a_definition(session):
    editor, run = session
    editor.write("library.rss", 'use std::urls;\nurls::host("a");')
    place = editor.at("library.rss", "urls::ho")
    assert "in lower case" in run(editor.text_document_hover_async(types.HoverParams(**place))).contents.value
    assert run(editor.text_document_definition_async(types.DefinitionParams(**place))).uri.endswith("/std/urls.rss")
