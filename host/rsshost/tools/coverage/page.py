"""Coverage as one HTML page that needs no other file and runs no script."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape

from rsshost.runtime.terminal import printable
from rsshost.tools.coverage.measure import File, Share, shares

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Policy coverage</title>
<style>
:root { color-scheme: light dark; --ran: #2da44e; --partly: #d4a017; --missed: #e5484d; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; }
h2 { font-size: 1.1rem; margin-top: 2.5rem; overflow-wrap: anywhere; }
.summary th, .summary td { padding: .2rem 2rem .2rem 0; text-align: left; border-bottom: 1px solid #8884; }
.summary b { display: inline-block; width: 4em; text-align: right; margin-right: .5em; }
meter { width: 6rem; }
.source { width: 100%; font: 13px/1.5 ui-monospace, monospace; }
.source td { vertical-align: top; padding: 0 .6em; }
.source td:not(:last-child) { width: 1%; text-align: right; opacity: .65; user-select: none; }
.source td:last-child { white-space: pre-wrap; overflow-wrap: anywhere; tab-size: 4; }
.source a { color: inherit; text-decoration: none; }
.ran { box-shadow: inset 3px 0 var(--ran); }
.partly { box-shadow: inset 3px 0 var(--partly); background: #d4a01730; }
.missed { box-shadow: inset 3px 0 var(--missed); background: #e5484d28; }
.key span { padding: .1em .7em; margin-right: .5em; white-space: nowrap; }
em { display: block; text-align: right; font: italic 13px/1.5 system-ui, sans-serif; }
tr:target { outline: 2px solid; }
</style>
<h1>Policy coverage</h1>"""
_KEY = """<p class="key"><span class="ran">ran</span> <span class="partly">a branch was missed</span>
<span class="missed">never ran</span> Beside each line's number is how often it ran."""


def page(files: list[File]) -> str:
    parts = [_HEAD, '<table class="summary"><tr><th>File<th>Lines<th>Branches']
    for index, file in enumerate(files):
        parts.append(_summary_row(f'<a href="#file{index}">{_text(file.path)}</a>', [file]))
    parts += _summary_row("Total", files), "</table>", _KEY
    for index, file in enumerate(files):
        parts += f'<h2 id="file{index}">{_text(file.path)}</h2>', '<table class="source">'
        parts += *_source_rows(file, f"file{index}"), "</table>"
    return "\n".join(parts) + "\n"


def _text(text: str) -> str:
    return escape(printable(text))


def _summary_row(name: str, files: list[File]) -> str:
    def cell(share: Share) -> str:
        meter = f'<meter value="{share.reached / share.total if share.total else 1:.3f}" high=".999" optimum="1">'
        return f"<td>{meter}</meter><b>{share.percent}</b> {share.reached} of {share.total}"

    return f"<tr><td>{name}" + "".join(map(cell, shares(files)))


def _source_rows(file: File, anchor: str) -> Iterator[str]:
    notes = defaultdict(list)
    for branch in file.branches:
        if not branch.count:
            notes[branch.span.line].append(f"<em>{_text(str(branch))}</em>")
    for number, line in enumerate(file.source.lines[: None if file.source.lines[-1] else -1], 1):
        count = file.lines.get(number)
        state = "" if count is None else "missed" if not count else "partly" if notes[number] else "ran"
        code = _text(line.removesuffix("\r")) + ("".join(notes[number]) if count else "")
        yield (
            f'<tr id="{anchor}-{number}" class="{state}"><td><a href="#{anchor}-{number}">{number}</a>'
            f"<td>{'' if count is None else f'{count:,}'}<td>{code}</td></tr>"
        )
