"""Gives a meaning to each name that is no variable: a function of the file, an import, a builtin or a host function."""

from collections.abc import Collection, Mapping

from rsshost.checker import hints
from rsshost.checker.declarations import Callee, HostFunction, Module
from rsshost.checker.imports import Importer, find_export
from rsshost.checker.modules import BUILTIN_NAMESPACES, UNAVAILABLE_NAMESPACES, Imports, NoFile
from rsshost.checker.outline import Outline
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter, count
from rsshost.checker.scopes import Scope
from rsshost.runtime import library
from rsshost.runtime.builtins.registry import RESERVED_NAMESPACES, SHARED_NAMESPACE, Builtin, members
from rsshost.runtime.signatures import signatures
from rsshost.syntax import later, tree
from rsshost.syntax.fixes import Help

# Each takes one map and gives a map. They answer as blocked unless the embedder supplies them.
CAPABILITIES = ("provider::call", "tool::dispatch", "storage::execute")
PRINTERS = ("print", "println")

_WITHOUT_USE = ("provider", "tool")


class Linker:
    """Links files one at a time, each after those that it imports."""

    def __init__(self, program: Program, reporter: Reporter, imports: Imports, supplied: Collection[str]) -> None:
        self.program = program
        self.reporter = reporter
        self.imports = imports
        self.supplied = supplied
        self.signatures = signatures(supplied) if isinstance(supplied, Mapping) else {}
        self.callees: dict[tree.Fn, Callee] = {}
        self.host_functions: dict[str, tuple[HostFunction, tree.Call]] = {}

    def link(self, outline: Outline) -> None:
        self.module = outline.module
        self.own = outline.module.functions
        for node in outline.functions:
            self.declare(node)
        self.importer = Importer(self.module, self.imports, self.reporter)
        for use in outline.uses:
            self.importer.add(use)
        for use in (use for uses in self.module.namespaces.values() for use in uses):
            if self.imports[use] is NoFile.NAMESPACE and use.path[0].text in RESERVED_NAMESPACES:
                self.builtins(use.path[0].text, use.path[0])  # It may need an extra that is not installed.
        for name, call, scope in outline.free_names:
            callee = self.find_bare(name, call, scope) if len(name.path) == 1 else self.find_qualified(name, call)
            if callee:
                self.program.meanings[name] = callee

    def declare(self, node: tree.Fn) -> None:
        name = node.name.text
        if first := self.own.get(name):
            message = f"the function `{name}` is already declared on line {first.span.line}"
            help = "function names are file-wide, even those inside other functions"
            self.reporter.error("duplicate-name", message, node.name.span, help)
        elif node.body:
            self.own[name], self.callees[node] = node, self.program.functions[node]
        elif name not in PRINTERS:
            self.own[name], self.callees[node] = node, HostFunction(name, node)
            self.require_supplied(name, node.name)

    def builtins(self, namespace: str, place: tree.Node | None = None) -> dict[str, Builtin]:
        try:
            return members(namespace)
        except ImportError as error:
            if place:
                self.reporter.error("missing-extra", str(error), place.span)
            return {}

    def find_bare(self, name: tree.Name, call: tree.Call | None, scope: Scope) -> Callee | None:
        text = name.text
        if text in self.own:
            return self.callees[self.own[text]]
        builtin = members("").get(text)
        if builtin and (builtin.by_name if call else text not in PRINTERS):
            return builtin
        found = self.module.imported.get(text, [])
        may_be_missing = self.importer.may_be_missing(text)
        if not found and call and len(self.importer.wildcards) == 1 and not may_be_missing:
            found = [f"{next(iter(self.importer.wildcards))}::{text}"]
        if len(set(found)) > 1:
            self.ambiguous(name, found)
        elif found:
            return self.host_function(found[0], name, call) if isinstance(found[0], str) else self.callees[found[0]]
        elif builtin and call:
            help = hints.instead(name, call)
            self.reporter.error("unknown-function", f"`{text}` cannot be called by name", name.span, help)
        elif builtin:
            self.not_a_value(name)
        elif not may_be_missing:
            self.unknown(name, call, scope)
        return None

    def unknown(self, name: tree.Name, call: tree.Call | None, scope: Scope) -> None:
        if name.text in ("Ok", "Err") and call:
            return self.reporter.error("later-rustscript", later.message(name.text), name.span, later.RESULT)
        code, noun = ("unknown-function", "function") if call else ("unknown-name", "variable or function")
        help = self.name_help(name, call, scope) if self.reporter.may_search() else None
        self.reporter.error(code, f"there is no {noun} `{name.text}` here", name.span, help)

    def name_help(self, name: tree.Name, call: tree.Call | None, scope: Scope) -> Help:
        text = name.text
        variables = {variable.name: variable for variable in scope.variables()}
        if text in variables:
            return f"its `let` is on line {variables[text].declaration.span.line}; a variable exists only below that"
        if owners := [one for one in self.program.modules if text in one.functions and not one.is_standard]:
            return f"{owners[0].source.path} has one; a file imports for itself each `pub fn` that it calls"
        if text in self.module.namespaces or text in BUILTIN_NAMESPACES:
            return f"call a function of a namespace as `{text}::name(...)`, below `use {text};`"
        builtins = [one for one, builtin in members("").items() if call and builtin.by_name]
        return (
            hints.instead(name, call)
            or (hints.in_library(text) if call else None)
            or self.reporter.suggest(text, [*variables, *self.own, *self.module.imported, *builtins], name.span)
        )

    def namespace_help(self, name: tree.Name) -> Help:
        first, suggestion = name.path[0], None
        if first.text not in self.module.namespaces and self.reporter.may_search():
            for alias, uses in self.module.namespaces.items():
                if uses[0].path[-1].text == first.text:
                    return f"it is imported as `{alias}`"
            if fix := hints.missing_use(name, self.module, BUILTIN_NAMESPACES):
                return fix
            namespaces = [*self.module.namespaces, *BUILTIN_NAMESPACES, *library.modules()]
            suggestion = self.reporter.suggest(first.text, namespaces, first.span)
        return suggestion or f"write `use {first.text};` above this line"

    def ambiguous(self, name: tree.Name, found: list[tree.Fn | str]) -> None:
        owners = " and ".join(one if isinstance(one, str) else hints.label(one) for one in found)
        help = "call it through its namespace, or import it under another name with `as`"
        self.reporter.error("ambiguous-import", f"`{name.text}` is imported from both {owners}", name.span, help)

    def not_a_value(self, name: tree.Name) -> None:
        help = f"wrap it in a closure: `|x| {name.text}(x)`"
        self.reporter.error("not-a-value", f"`{name.text}` can only be called", name.span, help)

    def find_qualified(self, name: tree.Name, call: tree.Call | None) -> Callee | None:
        first, *rest = name.path
        uses = [use for use in self.module.namespaces.get(first.text, ()) if use.span.start < name.span.start]
        targets = [self.imports[use] for use in uses]
        if NoFile.FAULTY in targets:
            return None
        if not call:
            self.not_a_value(name)
            return None
        if modules := list(dict.fromkeys(target for target in targets if isinstance(target, Module))):
            word = tree.Word(rest[0].span.to(rest[-1].span), "::".join(word.text for word in rest))
            found = [node for module in modules if (node := module.functions.get(word.text)) and node.public]
            if len(found) > 1:
                self.ambiguous(name, [*found])
            node = found[0] if found else find_export(modules[0], word, self.reporter)
            return self.callees[node] if node else None
        namespace = uses[-1].path[-1].text if uses else first.text
        if uses or namespace in _WITHOUT_USE or namespace in UNAVAILABLE_NAMESPACES:
            return self.host_function("::".join([namespace, *(word.text for word in rest)]), name, call)
        if not self.module.file.damaged:
            help = self.namespace_help(name)
            self.reporter.error("unknown-namespace", f"`{first.text}` is not imported here", first.span, help)
        return None

    def host_function(self, full_name: str, name: tree.Name, call: tree.Call | None) -> Callee | None:
        """Also the members of builtin namespaces, which are imported alike."""
        namespace, _, member = full_name.partition("::")
        if not call:
            self.not_a_value(name)
        elif namespace in UNAVAILABLE_NAMESPACES or full_name == "runtime::exit":
            message = f"`{full_name}` does not exist here: a script reaches only what its host gives it"
            help: Help = "pass the data in the context, or use a host function"
            self.reporter.error("unavailable", message, name.span, help)
        elif namespace in BUILTIN_NAMESPACES or (namespace == SHARED_NAMESPACE and member in members(namespace)):
            builtins = self.builtins(namespace)
            if builtins and member not in builtins:
                help = self.reporter.suggest(member, builtins, name.path[-1].span)
                self.reporter.error("unknown-function", f"`{namespace}` has no function `{member}`", name.span, help)
            return builtins.get(member)
        elif full_name not in self.host_functions:
            self.require_supplied(full_name, name)
            self.host_functions[full_name] = HostFunction(full_name, None, self.signatures.get(full_name)), call
            return self.host_functions[full_name][0]
        else:
            function, first = self.host_functions[full_name]
            if len(call.arguments) != len(first.arguments) and full_name not in CAPABILITIES:
                message = f"`{full_name}` is called with {count(len(first.arguments), 'argument')} at {first.span}"
                self.reporter.error("argument-count", message, call.span, "all calls of a host function must agree")
            return function
        return None

    def require_supplied(self, name: str, place: tree.Node) -> None:
        if name in self.supplied or name in CAPABILITIES:
            return
        shared = [builtin.name for builtin in members(SHARED_NAMESPACE).values()]
        help = self.reporter.suggest(name, [*self.supplied, *CAPABILITIES, *shared])
        if (namespace := name.partition("::")[0]) in library.modules():
            help = f"for the standard library's module, write `use std::{namespace};`"
        elif not help:
            help = f"give it to `load` in `functions`, or name it to `rss check` with `--function {name}`"
            if "::" in name:
                help = f"there is no {namespace}.rss beside this file; if it is no module, {help}"
        self.reporter.error("missing-host-function", f"the host does not supply `{name}`", place.span, help)
