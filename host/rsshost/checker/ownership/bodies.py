"""Checks each function and each top level."""

from collections.abc import Container

from rsshost.checker.declarations import Variable
from rsshost.checker.ownership import expressions, loops, statements
from rsshost.checker.ownership.liveness import LiveMembers
from rsshost.checker.ownership.states import FRESH
from rsshost.checker.ownership.tracker import Context, Tracker
from rsshost.checker.ownership.uses import walk_body
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.checker.visitor import rules_in
from rsshost.syntax import tree

RULES = rules_in(expressions, statements, loops)


def check_ownership(
    program: Program, reporter: Reporter, consuming: set[Variable], skipped: Container[tree.Node], *, lints: bool
) -> None:
    damaged = {module.source for module in program.modules if module.file.damaged}
    unknown_fields = {
        (error.span.source, error.span.end) for error in reporter.diagnostics.values() if error.code == "unknown-field"
    }
    context = Context(program, reporter, lints, consuming, damaged, unknown_fields, LiveMembers(program), RULES)
    # Inner functions come first, as a take from a capture changes how the outer body hands it over.
    for function in reversed(program.functions.values()):
        if isinstance(function.node, tree.Fn) and function.node not in skipped:
            walk_body(Tracker(context), function, [FRESH] * len(function.captures))
    for module in program.modules:
        Tracker(context).visit(tree.Block(module.file.span, module.file.statements))
