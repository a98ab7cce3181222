"""The fixes of diagnostics, as an editor's code actions."""

from collections.abc import Iterator

from lsprotocol import types

from rsshost.checker.program import Program
from rsshost.runtime.source import Span
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.fixes import Edit
from rsshost.tools.lsp.positions import Positions

KINDS = [types.CodeActionKind.QuickFix, types.CodeActionKind.SourceFixAll]

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def converted(found: Diagnostic, where: types.Range) -> types.Diagnostic:
    message = f"{found.message}\nhelp: {found.help}" if found.help else found.message
    return types.Diagnostic(where, message, _SEVERITIES[found.severity], found.code, source="rss")


class Actions:
    """For the root file of a program."""

    def __init__(self, uri: str, program: Program, positions: Positions) -> None:
        self._uri, self._positions = uri, positions
        self._source = program.modules[-1].source
        self._fixable = [found for found in program.diagnostics if found.fix and found.span.source is self._source]

    @property
    def has_certain_fix(self) -> bool:
        return any(found.fix and found.fix.is_certain for found in self._fixable)

    def quick_fixes(self, selection: types.Range) -> Iterator[types.CodeAction]:
        start, end = self._positions.offset(selection.start), self._positions.offset(selection.end)
        for found in self._fixable:
            if found.fix and found.span.start <= end and start <= found.span.end:
                yield types.CodeAction(
                    found.fix.help,
                    types.CodeActionKind.QuickFix,
                    [converted(found, self._positions.range(found.span))],
                    is_preferred=found.fix.is_certain,
                    edit=self._edit(found.fix.edits),
                )

    def fix_all(self, fixed: str) -> types.CodeAction:
        start = int(self._source.text.startswith(" ") and fixed.startswith(" "))  # It may stand for a byte order mark.
        edit = self._edit([Edit(start, len(self._source.text), fixed[start:])])
        return types.CodeAction("apply every certain fix", types.CodeActionKind.SourceFixAll, edit=edit)

    def _edit(self, edits: list[Edit]) -> types.WorkspaceEdit:
        changes = [
            types.TextEdit(self._positions.range(Span(self._source, start, end)), text) for start, end, text in edits
        ]
        return types.WorkspaceEdit({self._uri: changes})
