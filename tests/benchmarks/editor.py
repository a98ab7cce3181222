"""Times the language server, the REPL, `rss check` and `rss fmt` on a small and a large file.

python -m tests.benchmarks.editor [PYTHON]

PYTHON is an interpreter that has another version of rsshost, whose language server then takes turns with ours.
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lsprotocol import types

from rsshost.embed.host import Host
from rsshost.tools.repl.session import Session
from tests.tools.test_lsp_command import Editor

SIZES = (500, 5000)
START = """fn doubled(n: int) -> int {
    n * 2
}

fn rule_0(context: map, limit: int) -> map {
    { kind: "go", left: limit }
}

"""
RULE = """// Decides case {0}.
fn rule_{0}(context: map, limit: int) -> map {{
    let mut count = 0;
    if context.has("count") && type(context["count"]) == "int" {{
        let found: int = context["count"].copy();
        count += doubled(found);
    }}
    if count > limit => {{ {{ kind: "stop", count: count }} }} else => {{ rule_{1}(context, limit - count) }}
}}

"""
# What is typed, with a number that makes each text new.
EDITS = {
    "a new line": "    count += {};\n",
    "an unfinished line": "    count += {} + context.\n",
    "an unclosed brace": "    if count > {} {{\n",
    "an unclosed string": '    let label = "case {};\n',
}


def policy(rules):
    body = "".join(RULE.format(number, number - 1) for number in range(1, rules + 1))
    return f"{START}{body}pub fn run(context: map) -> map {{\n    rule_{rules}(context, 9)\n}}\n"


def milliseconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - start) * 1000


def typed(text, rule, line):
    at = text.index("    if context.has", text.index(f"fn rule_{rule}("))
    return text[:at] + line + text[at:]


def keystrokes(text, rules, editors, run):
    """For each kind of edit, each editor's median, from the change until its diagnostics."""

    def change(editor, new):
        editor.write("main.rss", new)
        run(editor.diagnostics("main.rss"))

    def medians(texts):
        times = [[milliseconds(change, editor, new) for editor in editors] for new in texts]
        return [statistics.median(column) for column in zip(*times, strict=True)]

    yield "the first check", medians([text])
    for name, line in EDITS.items():
        for place, rule in ("top", 1), ("middle", rules // 2), ("end", rules):
            yield f"{name}, at the {place}", medians(typed(text, rule, line.format(number)) for number in range(3))
    yield "the body of a helper that all call", medians(text.replace("n * 2", f"n * {n}") for n in range(3))
    yield "the signature of that helper", medians(text.replace("n: int", f"n: {kind}") for kind in ("int?", "int"))


def tools(path, editor, run):
    def process(*words):
        subprocess.run([sys.executable, "-m", "rsshost", *words, path], check=True, capture_output=True)

    session = Session(str(path), None, Host(on_print=print))
    place = types.CompletionParams(**editor.at("main.rss", "    if cou"))
    actions = {
        "completion": lambda: run(editor.text_document_completion_async(place)),
        "a REPL line": lambda: list(session.enter("rule_1({count: 1}, 5)")),
        "rss check, whole process": lambda: process("check", "--strict"),
        "rss fmt, whole process": lambda: process("fmt", "--check"),
    }
    for name, action in actions.items():
        yield name, [min(milliseconds(action) for _ in range(3))]


def main(*others):
    for lines in SIZES:
        rules = lines // RULE.count("\n")
        with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
            (path := Path(folder, "main.rss")).write_text(text := policy(rules))
            editors = [runner.run(Editor(Path(folder)).start(python)) for python in (sys.executable, *others)]
            print(f"\n{lines:,} lines, in ms")
            for rows in keystrokes(text, rules, editors, runner.run), tools(path, editors[0], runner.run):
                for name, (ours, *theirs) in rows:
                    print(f"{name:<36}{ours:6.0f}", *(f"against {one:5.0f}: {ours / one:.2f}" for one in theirs))
            for editor in editors:
                runner.run(editor.leave())


if __name__ == "__main__":
    main(*sys.argv[1:])
