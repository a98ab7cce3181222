"""Which names each form of `use` brings into a file."""

from rsshost.checker import hints
from rsshost.checker.declarations import Module
from rsshost.checker.modules import Imports, NoFile
from rsshost.checker.reporting import Reporter
from rsshost.syntax import tree
from rsshost.syntax.fixes import Help


class Importer:
    """Fills in a module's `namespaces` and `imported`. Its own functions must be declared first."""

    def __init__(self, module: Module, imports: Imports, reporter: Reporter) -> None:
        self.module = module
        self.imports = imports
        self.reporter = reporter
        # The host namespaces of `use x::*;`.
        self.wildcards: set[str] = set()
        # The names whose import was reported as wrong, and whether such an import may have held any name.
        self.failed: set[str] = set()
        self.incomplete = False

    def may_be_missing(self, name: str) -> bool:
        """Whether an error that was already reported may be why the name has no meaning."""
        return self.incomplete or name in self.failed or self.module.file.may_have_skipped(name)

    def add(self, use: tree.Use) -> None:
        target, last = self.imports[use], use.path[-1]
        if use.items is None:
            earlier = self.module.namespaces.setdefault((use.alias or last).text, [])
            if any(self.imports[one] is target and one.path[-1].text == last.text for one in earlier) and not use.star:
                return
            earlier.append(use)
        if target is NoFile.FAULTY:
            self.incomplete |= use.items is None
            self.failed.update((item.alias or item.name).text for item in use.items or ())
        elif target is NoFile.NAMESPACE:
            for item in use.items or ():
                name = (item.alias or item.name).text
                self.module.imported.setdefault(name, []).append(f"{last.text}::{item.name.text}")
            if use.star:
                self.wildcards.add(last.text)
        elif use.items is None:
            self.incomplete |= target.file.damaged
            for name, node in target.exports.items():
                self.add_function(name, node, last)
        else:
            for item in use.items:
                word = item.alias or item.name
                if exported := find_export(target, item.name, self.reporter):
                    self.add_function(word.text, exported, word)
                else:
                    self.failed.add(word.text)

    def add_function(self, name: str, node: tree.Fn, place: tree.Word) -> None:
        if own := self.module.functions.get(name):
            message = f"`{name}` is also imported from {hints.label(node)}, on line {place.span.line}"
            help = "rename this function, or import only those that you need: `use ...::{a, b};`"
            self.reporter.error("import-clash", message, own.name.span, help)
        elif node not in (imported := self.module.imported.setdefault(name, [])):
            imported.append(node)


def find_export(module: Module, word: tree.Word, reporter: Reporter) -> tree.Fn | None:
    """A private function is reported and yet returned, so that its calls are still checked."""
    node = module.functions.get(word.text)
    if node and not node.public:
        message = f"`{word.text}` is private to {hints.label(module)}"
        help: Help = None if module.is_standard else f"declare it there as `pub fn {word.text}`"
        reporter.error("private-function", message, word.span, help)
    elif not node and not module.file.damaged:
        help = hints.in_library(word.text, module) if module.is_standard else None
        help = help or reporter.suggest(word.text, module.exports, word.span)
        message = f"{hints.label(module)} has no function `{word.text}`"
        reporter.error("unknown-function", message, word.span, help or "only a `pub fn` can be imported")
    return node
