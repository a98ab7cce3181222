"""Gives a meaning to each name that is no variable: a function of the file, an import, a builtin or a host function."""

from collections.abc import Collection, Mapping

from rsshost.checker import hints
from rsshost.checker.declarations import Callee, HostFunction, Module
from rsshost.checker.findings import Findings, count
from rsshost.checker.modules import BUILTIN_NAMESPACES, Imports, NoFile
from rsshost.checker.names import Body, Outline
from rsshost.checker.program import Program
from rsshost.runtime import library
from rsshost.runtime.builtins.registry import Builtin, members
from rsshost.runtime.signatures import signatures
from rsshost.syntax import later, tree
from rsshost.syntax.fixes import Help

# Each takes one map and gives a map. They answer as blocked unless the embedder supplies them.
CAPABILITIES = ("provider::call", "tool::dispatch", "storage::execute")
PRINTERS = ("print", "println")

_WITHOUT_USE = ("provider", "tool")
_OUT_OF_REACH = ("io", "jit")


class Linker:
    """Links files one at a time, each after those that it imports."""

    def __init__(self, program: Program, findings: Findings, imports: Imports, supplied: Collection[str]) -> None:
        self.program = program
        self.findings = findings
        self.imports = imports
        self.supplied = supplied
        self.signatures = signatures(supplied) if isinstance(supplied, Mapping) else {}
        self.declared: dict[Module, dict[str, tree.Fn]] = {}
        self.callees: dict[tree.Fn, Callee] = {}
        self.host_functions: dict[str, tuple[HostFunction, tree.Call]] = {}

    def link(self, outline: Outline) -> None:
        self.module = outline.module
        self.own = self.declared[outline.module] = {}
        self.bare: dict[str, list[tree.Fn | str]] = {}  # A str is the full name of a host function.
        self.namespaces: dict[str, list[tree.Use]] = {}
        self.wildcards: set[str] = set()
        self.lost: set[str] = set()  # Names whose import was reported as wrong.
        self.incomplete = False  # Any unknown name may be one that a faulty import cost us.
        for node in outline.functions:
            self.declare(node)
        for use in outline.uses:
            self.bring_in(use)
        for name, call, body in outline.free_names:
            callee = self.find_bare(name, call, body) if len(name.path) == 1 else self.find_qualified(name, call)
            if callee:
                self.program.meanings[name] = callee

    def declare(self, node: tree.Fn) -> None:
        name = node.name.text
        if first := self.own.get(name):
            message = f"the function `{name}` is already declared on line {first.span.line}"
            help = "function names are file-wide, even those inside other functions"
            self.findings.error("duplicate-name", message, node.name.span, help)
        elif node.body:
            self.own[name], self.callees[node] = node, self.program.functions[node]
        elif name not in PRINTERS:
            self.own[name], self.callees[node] = node, HostFunction(name, node)
            self.require_supplied(name, node.name)

    def bring_in(self, use: tree.Use) -> None:
        target, last = self.imports[use], use.path[-1]
        if use.items is None:
            earlier = self.namespaces.setdefault((use.alias or last).text, [])
            if any(self.imports[one] is target and one.path[-1].text == last.text for one in earlier) and not use.star:
                return
            earlier.append(use)
        if target is NoFile.FAULTY:
            self.incomplete |= use.items is None
            self.lost.update((item.alias or item.name).text for item in use.items or ())
        elif target is NoFile.NAMESPACE:
            for item in use.items or ():
                self.bare.setdefault((item.alias or item.name).text, []).append(f"{last.text}::{item.name.text}")
            if use.star:
                self.wildcards.add(last.text)
            if last.text == "re":
                self.builtins("re", last)
        elif use.items is None:
            self.incomplete |= target.file.damaged
            for name, node in self.declared[target].items():
                if node.public:
                    self.import_bare(name, node, last)
        else:
            for item in use.items:
                word = item.alias or item.name
                if exported := self.export(target, item.name):
                    self.import_bare(word.text, exported, word)
                else:
                    self.lost.add(word.text)

    def import_bare(self, name: str, node: tree.Fn, place: tree.Word) -> None:
        if name in self.own:
            message = f"`{name}` is also imported from {hints.label(node)}, on line {place.span.line}"
            help = "rename this function, or import only those that you need: `use ...::{a, b};`"
            self.findings.error("import-clash", message, self.own[name].name.span, help)
        elif node not in self.bare.setdefault(name, []):
            self.bare[name].append(node)

    def export(self, module: Module, word: tree.Word) -> tree.Fn | None:
        declared = self.declared[module]
        node = declared.get(word.text)
        if node and not node.public:
            message = f"`{word.text}` is private to {hints.label(module)}"
            help: Help = None if hints.is_standard(module) else f"declare it there as `pub fn {word.text}`"
            self.findings.error("private-function", message, word.span, help)
        elif not node and not module.file.damaged:
            help = hints.in_library(word.text, module) if hints.is_standard(module) else None
            help = help or self.findings.guess(word.text, (one for one in declared if declared[one].public), word.span)
            message = f"{hints.label(module)} has no function `{word.text}`"
            self.findings.error("unknown-function", message, word.span, help or "only a `pub fn` can be imported")
        return node

    def builtins(self, namespace: str, place: tree.Node | None = None) -> dict[str, Builtin]:
        try:
            return members(namespace)
        except ImportError as error:
            if place:
                self.findings.error("missing-extra", str(error), place.span)
            return {}

    def find_bare(self, name: tree.Name, call: tree.Call | None, body: Body) -> Callee | None:
        text = name.text
        if text in self.own:
            return self.callees[self.own[text]]
        builtin = members("").get(text)
        if builtin and (builtin.by_name if call else text not in PRINTERS):
            return builtin
        found = self.bare.get(text, [])
        may_be_lost = self.incomplete or text in self.lost or self.module.file.may_have_lost(text)
        if not found and call and len(self.wildcards) == 1 and not may_be_lost:
            found = [f"{next(iter(self.wildcards))}::{text}"]
        if len(set(found)) > 1:
            self.ambiguous(name, found)
        elif found:
            return self.host_function(found[0], name, call) if isinstance(found[0], str) else self.callees[found[0]]
        elif builtin and call:
            self.findings.error(
                "unknown-function", f"`{text}` cannot be called by name", name.span, hints.instead(name, call)
            )
        elif builtin:
            self.not_a_value(name)
        elif not may_be_lost:
            self.unknown(name, call, body)
        return None

    def unknown(self, name: tree.Name, call: tree.Call | None, body: Body) -> None:
        if name.text in ("Ok", "Err") and call:
            return self.findings.error("later-rustscript", later.message(name.text), name.span, later.RESULT)
        code, noun = ("unknown-function", "function") if call else ("unknown-name", "variable or function")
        help = self.name_help(name, call, body) if self.findings.may_search() else None
        self.findings.error(code, f"there is no {noun} `{name.text}` here", name.span, help)

    def name_help(self, name: tree.Name, call: tree.Call | None, body: Body) -> Help:
        text = name.text
        variables = {variable.name: variable for variable in body.variables()}
        if text in variables:
            return f"its `let` is on line {variables[text].declaration.span.line}; a variable exists only below that"
        if homes := [one for one in self.declared if text in self.declared[one] and not hints.is_standard(one)]:
            return f"{homes[0].source.path} has one; a file imports for itself each `pub fn` that it calls"
        if text in self.namespaces or text in BUILTIN_NAMESPACES:
            return f"call a function of a namespace as `{text}::name(...)`, below `use {text};`"
        builtins = [one for one, builtin in members("").items() if call and builtin.by_name]
        return (
            hints.instead(name, call)
            or (hints.in_library(text) if call else None)
            or self.findings.guess(text, [*variables, *self.own, *self.bare, *builtins], name.span)
        )

    def namespace_help(self, name: tree.Name) -> Help:
        first, guess = name.path[0], None
        if first.text not in self.namespaces and self.findings.may_search():
            for alias, uses in self.namespaces.items():
                if uses[0].path[-1].text == first.text:
                    return f"it is imported as `{alias}`"
            if fix := hints.missing_use(name, self.module, BUILTIN_NAMESPACES):
                return fix
            guess = self.findings.guess(
                first.text, [*self.namespaces, *BUILTIN_NAMESPACES, *library.modules()], first.span
            )
        return guess or f"write `use {first.text};` above this line"

    def ambiguous(self, name: tree.Name, found: list[tree.Fn | str]) -> None:
        homes = " and ".join(one if isinstance(one, str) else hints.label(one) for one in found)
        help = "call it through its namespace, or import it under another name with `as`"
        self.findings.error("ambiguous-import", f"`{name.text}` is imported from both {homes}", name.span, help)

    def not_a_value(self, name: tree.Name) -> None:
        help = f"wrap it in a closure: `|x| {name.text}(x)`"
        self.findings.error("not-a-value", f"`{name.text}` can only be called", name.span, help)

    def find_qualified(self, name: tree.Name, call: tree.Call | None) -> Callee | None:
        first, *rest = name.path
        uses = [use for use in self.namespaces.get(first.text, ()) if use.span.start < name.span.start]
        targets = [self.imports[use] for use in uses]
        if NoFile.FAULTY in targets:
            return None
        if not call:
            self.not_a_value(name)
            return None
        if modules := list(dict.fromkeys(target for target in targets if isinstance(target, Module))):
            word = tree.Word(rest[0].span.to(rest[-1].span), "::".join(word.text for word in rest))
            found = [node for module in modules if (node := self.declared[module].get(word.text)) and node.public]
            if len(found) > 1:
                self.ambiguous(name, [*found])
            node = found[0] if found else self.export(modules[0], word)
            return self.callees[node] if node else None
        namespace = uses[-1].path[-1].text if uses else first.text
        if uses or namespace in _WITHOUT_USE or namespace in _OUT_OF_REACH:
            return self.host_function("::".join([namespace, *(word.text for word in rest)]), name, call)
        if not self.module.file.damaged:
            help = self.namespace_help(name)
            self.findings.error("unknown-namespace", f"`{first.text}` is not imported here", first.span, help)
        return None

    def host_function(self, full_name: str, name: tree.Name, call: tree.Call | None) -> Callee | None:
        """Also the members of builtin namespaces, which are imported alike."""
        namespace, _, member = full_name.partition("::")
        if not call:
            self.not_a_value(name)
        elif namespace in _OUT_OF_REACH or full_name == "runtime::exit":
            message = f"`{full_name}` does not exist here: a script reaches only what its host gives it"
            self.findings.error(
                "unavailable", message, name.span, "pass the data in the context, or use a host function"
            )
        elif namespace in BUILTIN_NAMESPACES or full_name == "runtime::sleep":
            builtins = self.builtins(namespace)
            if builtins and member not in builtins:
                help = self.findings.guess(member, builtins, name.path[-1].span)
                self.findings.error("unknown-function", f"`{namespace}` has no function `{member}`", name.span, help)
            return builtins.get(member)
        elif full_name not in self.host_functions:
            self.require_supplied(full_name, name)
            self.host_functions[full_name] = HostFunction(full_name, None, self.signatures.get(full_name)), call
            return self.host_functions[full_name][0]
        else:
            function, first = self.host_functions[full_name]
            if len(call.arguments) != len(first.arguments) and full_name not in CAPABILITIES:
                message = f"`{full_name}` is called with {count(len(first.arguments), 'argument')} at {first.span}"
                self.findings.error("argument-count", message, call.span, "all calls of a host function must agree")
            return function
        return None

    def require_supplied(self, name: str, place: tree.Node) -> None:
        if name in self.supplied or name in CAPABILITIES:
            return
        help = self.findings.guess(name, [*self.supplied, *CAPABILITIES, "runtime::sleep"])
        if (namespace := name.partition("::")[0]) in library.modules():
            help = f"for the standard library's module, write `use std::{namespace};`"
        elif not help:
            help = f"give it to `load` in `functions`, or name it to `rss check` with `--function {name}`"
            if "::" in name:
                help = f"there is no {namespace}.rss beside this file; if it is no module, {help}"
        self.findings.error("missing-host-function", f"the host does not supply `{name}`", place.span, help)
