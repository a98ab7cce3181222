"""Warns of variables, functions and imports that nothing uses. A name that starts with `_` is exempt."""

from rsshost.checker.declarations import Function, HostFunction, Module
from rsshost.checker.outline import Outline, reached_from
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, prepend, remove, replace


def find_unused(outline: Outline, program: Program, reporter: Reporter) -> None:
    """The file has no error."""
    _variables(outline, program, reporter)
    _functions(outline, program, reporter)
    _imports(outline, program, reporter)


def _variables(outline: Outline, program: Program, reporter: Reporter) -> None:
    """Those of a `let`. Parameters and the names of loops and patterns must be written, whether used or not."""
    written = set(outline.written)
    for node in outline.lets:
        variable = program.variables[node.binding]
        name = variable.name
        if written.issuperset(variable.uses) and variable.declaration is node.binding and not name.startswith("_"):
            help = f"remove it, or call it `_{name}`"
            fix = None if variable.reassigned else Fix(help, [prepend(node.binding.span, "_")], is_certain=False)
            reporter.warn("unused-variable", f"`{name}` is never read", node.binding.name.span, fix or help)


def _functions(outline: Outline, program: Program, reporter: Reporter) -> None:
    """A function that only unused ones name is unused too."""
    reached = reached_from([outline], program, [node for node in outline.functions if _is_wanted(node)])
    for node in outline.functions:
        if node not in reached:
            help = Fix("remove it, or make it a `pub fn`", [prepend(node.span, "pub ")], is_certain=False)
            reporter.warn("unused-function", f"nothing that runs uses `{node.name.text}`", node.name.span, help)


def _is_wanted(node: tree.Fn) -> bool:
    return node.public or node.name.text.startswith("_") or node.name.text in ("print", "println")


def _imports(outline: Outline, program: Program, reporter: Reporter) -> None:
    names = [name for name, _, _ in outline.free_names]
    namespaces = {name.path[0].text for name in names if len(name.path) > 1}
    bare = {name.text: program.meanings.get(name) for name in names if len(name.path) == 1}
    modules = {meaning.module for meaning in bare.values() if isinstance(meaning, Function)}
    host_names = {meaning.name for meaning in bare.values() if isinstance(meaning, HostFunction)}
    for use in outline.uses:
        target, last = program.imports.get(use), use.alias or use.path[-1]
        if use.items is not None:
            idle = [item for item in use.items if (item.alias or item.name).text not in bare]
            if len(idle) < len(use.items) or _acts(target):
                _report_items(use.items, idle, reporter)
                continue
        elif (
            last.text in namespaces
            or last.text.startswith("_")
            or target in modules
            or _acts(target)
            or (host_names and (target or use.star))
        ):
            continue
        help = Fix("remove it", [remove(use.span)], is_certain=False)
        reporter.warn("unused-import", f"nothing of `{last.text}` is used", use.span, help)


def _report_items(items: list[tree.UseItem], idle: list[tree.UseItem], reporter: Reporter) -> None:
    listed = items[0].span.to(items[-1].span)
    kept = ", ".join(item.span.text for item in items if item not in idle)
    for item in idle if kept else ():
        help = Fix("remove it", [replace(listed, kept)], is_certain=False)
        reporter.warn("unused-import", f"`{(item.alias or item.name).text}` is never used", item.span, help)


def _acts(module: Module | None) -> bool:
    """Whether its top level does more than declare, so that importing it may be the point."""
    declarations = tree.Fn | tree.Struct | tree.Use
    return module is not None and not all(isinstance(one, declarations) for one in module.file.statements)
