"""Times parsing, `rss fmt`, `rss check`, the language server and the REPL on small and large files.

python -m tests.benchmarks.editor
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lsprotocol import types

from rsshost.embed.host import Host
from rsshost.runtime.source import Source
from rsshost.syntax.formatter import format_source
from rsshost.syntax.parser import parse
from rsshost.tools.repl.session import Session
from tests.tools.test_lsp_command import Editor

SIZES = (200, 500, 5000, 20_000)
RULE = """// Decides case NUMBER.
fn rule_NUMBER(context: map, limit: int) -> map {
    let mut count = 0;
    if context.has("count") && type(context["count"]) == "int" {
        let found: int = context["count"];
        count += found * 2;
    }
    if count > limit => { { kind: "stop", count: count } } else => { { kind: "go", left: limit - count } }
}

"""


def policy(lines):
    return "".join(RULE.replace("NUMBER", str(number)) for number in range(lines // RULE.count("\n")))


def best(action):
    """In milliseconds, of five runs."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def measure(lines, editor, run):
    text, path = policy(lines).removesuffix("\n"), editor.folder / "main.rss"
    path.write_text(text)
    typing = text + "fn last(context: map) -> int {\n    context.\n}\n"

    def keystroke():
        editor.write("main.rss", typing)
        assert run(editor.diagnostics("main.rss"))

    def ask(method, params, before):
        return lambda: run(method(params(**editor.at("main.rss", before))))

    def line(session):
        return lambda: list(session.enter("rule_0({count: 1}, 5)"))

    def process(*words):
        return lambda: subprocess.run([sys.executable, "-m", "rsshost", *words, path], check=True, capture_output=True)

    return {
        "parse": best(lambda: parse(Source("main.rss", text))),
        "parse, with an error": best(lambda: parse(Source("main.rss", typing))),
        "format": best(lambda: format_source(Source("main.rss", text))),
        "rss fmt, whole process": best(process("fmt", "--check")),
        "rss check, whole process": best(process("check")),
        "keystroke to diagnostics": best(keystroke),
        "hover": best(ask(editor.text_document_hover_async, types.HoverParams, "    if cou")),
        "completion of a name": best(ask(editor.text_document_completion_async, types.CompletionParams, "    if cou")),
        "REPL line": best(line(Session(str(path), None, Host(on_print=print)))),
    }


def main():
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        editor = runner.run(Editor(Path(folder)).start())
        columns = [measure(lines, editor, runner.run) for lines in SIZES]
        runner.run(editor.leave())
    print(f"{'ms, by lines':<26}", *(f"{lines:>9,}" for lines in SIZES))
    for name in columns[0]:
        print(f"{name:<26}", *(f"{column[name]:>9,.1f}" for column in columns))


if __name__ == "__main__":
    main()
