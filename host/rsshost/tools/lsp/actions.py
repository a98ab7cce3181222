"""The fixes of diagnostics, as an editor's code actions."""

from collections.abc import Callable, Iterator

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


def actions_for(
    params: types.CodeActionParams, program: Program, positions: Positions, fixed: Callable[[], str | None]
) -> Iterator[types.CodeAction]:
    """For the root file of a program. `fixed` gives its text after every certain fix."""
    source, only = program.modules[-1].source, params.context.only

    def workspace_edit(edits: list[Edit]) -> types.WorkspaceEdit:
        changes = [types.TextEdit(positions.range(Span(source, start, end)), text) for start, end, text in edits]
        return types.WorkspaceEdit({params.text_document.uri: changes})

    wants_quick, wants_all = (not only or any(kind.startswith(one) for one in only) for kind in KINDS)
    start, end = positions.offset(source, params.range.start), positions.offset(source, params.range.end)
    fixes = {found: found.fix for found in program.diagnostics if found.fix and found.span.source is source}
    selected = [found for found in fixes if wants_quick and found.span.start <= end and start <= found.span.end]
    for found in selected:
        yield types.CodeAction(
            fixes[found].help,
            types.CodeActionKind.QuickFix,
            [converted(found, positions.range(found.span))],
            is_preferred=fixes[found].is_certain,
            edit=workspace_edit(fixes[found].edits),
        )
    # An editor asks at every move of the cursor, and fixing all takes several checks.
    if wants_all and (only or selected) and any(fix.is_certain for fix in fixes.values()) and (text := fixed()):
        kept = int(source.text.startswith(" ") and text.startswith(" "))  # It may stand for a byte order mark.
        edit = workspace_edit([Edit(kept, len(source.text), text[kept:])])
        yield types.CodeAction("apply every certain fix", types.CodeActionKind.SourceFixAll, edit=edit)
