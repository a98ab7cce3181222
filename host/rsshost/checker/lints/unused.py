"""Warns of variables, functions and imports that nothing uses. A name that starts with `_` is exempt."""

from rsshost.checker.declarations import Function, HostFunction, Module, Variable
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, prepend, remove, replace


def find_unused(module: Module, nodes: list[tree.Node], program: Program, reporter: Reporter) -> None:
    """`nodes` are all those of the file, which has no error."""
    _variables(nodes, program, reporter)
    _functions(module, nodes, program, reporter)
    _imports(nodes, program, reporter)


def _variables(nodes: list[tree.Node], program: Program, reporter: Reporter) -> None:
    """Those of a `let`. Parameters and the names of loops and patterns must be written, whether used or not."""
    written = {node.target for node in nodes if isinstance(node, tree.Assign | tree.Put)}
    for node in nodes:
        if isinstance(node, tree.Let) and _is_unread(variable := program.variables[node.binding], written):
            name = variable.name
            if variable.declaration is node.binding and not name.startswith("_"):
                help = f"remove it, or call it `_{name}`"
                fix = None if variable.reassigned else Fix(help, [prepend(node.binding.span, "_")], is_certain=False)
                reporter.warn("unused-variable", f"`{name}` is never read", node.binding.name.span, fix or help)


def _is_unread(variable: Variable, written: set[tree.Name]) -> bool:
    return written.issuperset(variable.uses)


def _functions(module: Module, nodes: list[tree.Node], program: Program, reporter: Reporter) -> None:
    """A function that only unused ones name is unused too."""
    reached: set[tree.Node] = {node for node in nodes if isinstance(node, tree.Fn) and _is_wanted(node)}
    pending = [module.file, *reached]
    while pending:
        node = pending.pop()
        pending += (part for part in tree.children(node) if not isinstance(part, tree.Fn))
        meaning = program.meanings.get(node) if isinstance(node, tree.Name) else None
        named = meaning.node if isinstance(meaning, Function) else None
        named = meaning.declaration if isinstance(meaning, HostFunction) else named
        if named and named not in reached and named.span.source is module.source:
            reached.add(named)
            pending.append(named)
    for node in nodes:
        if isinstance(node, tree.Fn) and node not in reached:
            help = Fix("remove it, or make it a `pub fn`", [prepend(node.span, "pub ")], is_certain=False)
            reporter.warn("unused-function", f"nothing that runs uses `{node.name.text}`", node.name.span, help)


def _is_wanted(node: tree.Fn) -> bool:
    return node.public or node.name.text.startswith("_") or node.name.text in ("print", "println")


def _imports(nodes: list[tree.Node], program: Program, reporter: Reporter) -> None:
    names = [node for node in nodes if isinstance(node, tree.Name)]
    namespaces = {name.path[0].text for name in names if len(name.path) > 1}
    bare = {
        name.text: meaning
        for name in names
        if len(name.path) == 1 and not isinstance(meaning := program.meanings.get(name), Variable)
    }
    modules = {meaning.module for meaning in bare.values() if isinstance(meaning, Function)}
    host_names = {meaning.name for meaning in bare.values() if isinstance(meaning, HostFunction)}
    for use in (node for node in nodes if isinstance(node, tree.Use)):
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
