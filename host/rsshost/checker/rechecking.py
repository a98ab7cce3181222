"""After an edit, skips the functions that it cannot have affected. The diagnostics are those of a check from scratch.

Names are resolved anew in all files. What is skipped is the rest: types, ownership and the lints of single statements.
A function is skipped if its text is the same, it had nothing to report, and all that it can see of others is the same.
So no diagnostic is ever carried over, and none has to follow its text around.

That is decided only for a function that stands alone: it and all that it calls declare their types in full, so that no
type passes between their bodies. A rule that looks further must call `Reporter.looked_elsewhere`.
"""

from functools import cache

from attrs import Factory, define

from rsshost.checker.declarations import Function, HostFunction, Meaning, Variable
from rsshost.checker.facts import Fact
from rsshost.checker.outline import Outline, reached_from
from rsshost.checker.ownership.consuming import only_returned
from rsshost.checker.program import Program
from rsshost.checker.shapes import PLAIN, Shape
from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.parser import Sections

Facts = dict[tree.Expr | tree.Binding, Fact]

_PLAIN = set(PLAIN.values())  # Their names mean the same everywhere.


@define(eq=False)
class _Pass:
    """The check of a function that had nothing to report."""

    view: list[object]  # All that it could see of others.
    typed_sums: bool
    was_damaged: bool  # A syntax error elsewhere in the file hides some diagnostics.
    calls: list[tree.Name]
    facts: Facts


@define(eq=False)
class Memo:
    """What one check leaves for the next, which spoils the earlier `Program`.

    Of a function that was skipped, a `Program` has the names and the facts, but not what only the compiler needs.
    """

    # The top levels are to be compiled, so no function that they can reach is skipped.
    is_run: bool = False
    sections: dict[str, Sections] = Factory(dict)  # By path.
    passes: dict[tree.Fn, _Pass] = Factory(dict)


class Recheck:
    """For one check. Without a memo it skips nothing."""

    def __init__(self, memo: Memo | None, outlines: list[Outline], program: Program, consuming: set[Variable]) -> None:
        self.skipped: set[tree.Fn] = set()
        self._memo = memo or Memo()
        self._program = program
        self._consuming = consuming
        self._passes: dict[tree.Fn, _Pass] = {}
        self._names: dict[tree.Fn | None, list[tree.Name]] = {}
        self._views: dict[tree.Fn, list[object]] = {}
        self._interface = cache(self._interface_of)
        self._spelled_out = cache(_spelled_out)
        for outline in outlines if memo else ():
            self._add_views(outline)
        self._needed = reached_from(outlines, program, []) if self._memo.is_run else set()

    def skips(self, node: tree.Fn, typed_sums: bool, called: set[Function]) -> bool:
        """If so, the functions that it calls are added to `called`, as its check would add them."""
        earlier = self._memo.passes.get(node)
        if not earlier or (earlier.view, earlier.typed_sums) != (self._views.get(node), typed_sums):
            return False
        if node in self._needed or (earlier.was_damaged and not self._is_damaged(node)):
            return False
        self.skipped.add(node)
        self._passes[node] = earlier
        self._program.facts.update(earlier.facts)
        called.update(self._program.meanings[name] for name in earlier.calls)  # type: ignore[misc]
        return True

    def note(self, node: tree.Fn, typed_sums: bool, called: set[Function], facts: Facts) -> None:
        if node in self._views:
            meanings = [(name, self._program.meanings.get(name)) for name in self._names.get(node, ())]
            calls = [name for name, meaning in meanings if isinstance(meaning, Function) and meaning in called]
            self._passes[node] = _Pass(self._views[node], typed_sums, self._is_damaged(node), calls, facts)

    def finish(self, places: list[Span]) -> None:
        """The functions that hold these places are to be checked again next time."""
        files = {module.source: module.file for module in self._program.modules if module.file.statements}
        unsure = {tree.statement_at(files[span.source], span.start) for span in places if span.source in files}
        self._memo.passes = {node: found for node, found in self._passes.items() if node not in unsure}
        self._memo.sections = {path: kept for path, kept in self._memo.sections.items() if path in self._program.files}

    def _is_damaged(self, node: tree.Fn) -> bool:
        return self._program.functions[node].module.file.damaged

    def _add_views(self, outline: Outline) -> None:
        program, file = self._program, outline.module.file
        self._names |= outline.names_by_function()
        views: dict[tree.Statement, list[object]] = {node: [] for node in file.statements}
        for written, _ in outline.types:
            if (shape := program.shapes[written]) not in _PLAIN:
                views[tree.statement_at(file, written.span.start)].append(self._spelled_out(shape))
        outer = {tree.statement_at(file, node.span.start) for node in outline.functions if node not in views}
        for node in outline.functions:
            if node in views and node not in outer and node.body and not program.functions[node].captures:
                meanings = [program.functions[node], *map(program.meanings.get, self._names.get(node, ()))]
                seen = [self._interface(meaning) for meaning in meanings]
                if None not in seen:
                    self._views[node] = views[node] + seen

    def _interface_of(self, meaning: Meaning | None) -> object:
        """All that a caller's check can see of a function, or None if a type may pass between their bodies."""
        if isinstance(meaning, HostFunction):
            return meaning.name, meaning.signature, meaning.declaration and self._signature(meaning.declaration)
        if not (isinstance(meaning, Function) and isinstance(node := meaning.node, tree.Fn)):
            return meaning or "nothing"
        # A parameter that is a `number` takes a narrower type from its calls.
        if not node.result or any(
            not one.type or self._program.shapes[one.type].kind == "number" for one in node.parameters
        ):
            return None
        parameters = [self._program.variables[one] for one in node.parameters]
        returned = only_returned(self._program, meaning)
        return self._signature(node), [(one in self._consuming, one is returned) for one in parameters]

    def _signature(self, node: tree.Fn) -> object:
        types = [node.result, *(parameter.type for parameter in node.parameters)]
        shapes = [written and self._spelled_out(self._program.shapes[written]) for written in types]
        return [word.text for word in node.type_parameters], shapes


def _spelled_out(shape: Shape) -> object:
    """Equal from one check to the next if the type is the same, down to the fields of every struct in it."""
    shapes, numbers = [shape], {shape: 0}
    spelling = []
    for one in shapes:
        fields = one.struct.fields if one.struct else {}
        for part in (parts := [*one.parts, *fields.values()]):
            if numbers.setdefault(part, len(shapes)) == len(shapes):
                shapes.append(part)
        struct = one.struct and (one.struct.name, one.struct.parameters, [*fields])
        spelling.append((one.form, one.kind, one.names, struct, [numbers[part] for part in parts]))
    return spelling
