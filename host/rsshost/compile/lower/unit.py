"""The compilation unit: what the lowering of all the functions of one program shares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rsshost.checker import declarations as checked
from rsshost.checker.forms import variable_of
from rsshost.checker.program import Program
from rsshost.checker.shapes import Shape
from rsshost.compile import ops
from rsshost.compile.domain import INT, Domain
from rsshost.compile.ir import Atom, Const, FunctionValue, IRFunction, Static
from rsshost.compile.lower.floats import float_divisions
from rsshost.runtime.limits import Limits
from rsshost.runtime.values import Kinds
from rsshost.runtime.walks import reached
from rsshost.syntax import tree

# For mutants: expressions with a function that lowers them in place of `evaluate`. They must be probed too, or
# lowering might take them apart.
Overrides = Mapping[tree.Expr, Callable[[Any, Any], Atom]]


class Unit:
    def __init__(self, program: Program, limits: Limits, probed: Sequence[tree.Node], overrides: Overrides) -> None:
        self.program = program
        self.limits = limits
        self.probes = {node: index for index, node in enumerate(probed)}
        self.overrides = overrides
        # The steps run out before a collection can grow, one write at a time, to a size limit as high as the default.
        self.put = ops.PUT_WITHIN_SIZE if limits.size < limits.steps // ops.PUT.cost else ops.PUT
        self.float_divisions = float_divisions(program)
        self.closure_types: dict[tree.Closure, Shape] = {}
        self.statics: dict[object, Static] = {}
        self._functions: dict[checked.Function, IRFunction] = {}
        self.values: dict[tuple[object, tuple[Kinds, ...]], FunctionValue] = {}
        self.depth = Domain(INT, 0, limits.depth)
        # The functions that are called, and whose bodies are not lowered yet.
        self.waiting: list[checked.Function] = []

        captures = [capture for function in program.functions.values() for capture in function.captures]
        shared = {variable for capture in captures if capture.shared for variable in (capture, capture.outer)}
        # A take from a snapshot lasts from one call of the closure to the next.
        taken = {variable_of(program, read.subject) for read in program.takes}
        self.cells = shared | taken.intersection(captures)

        # A function that stands directly in a top level is defined once, so statics can hold its captures.
        self._defined_once = {statement for module in program.modules for statement in module.file.statements}
        nested = [each for each in program.functions.values() if self.has_environment(each)]
        self.cells_of_functions = {function: Const(index) for index, function in enumerate(nested)}
        self.called_early = self._find_called_early() if captures else set()

    def has_environment(self, function: checked.Function) -> bool:
        """Whether a named function gets its captures from a callable, as its second parameter."""
        return (
            isinstance(function.node, tree.Fn) and bool(function.captures) and function.node not in self._defined_once
        )

    def static(self, key: object) -> Const:
        return Const(self.statics.setdefault(key, Static(len(self.statics))))

    def assign_nothing(self, exprs: Iterable[tree.Expr]) -> bool:
        """Whether evaluating these surely assigns no variable outside the functions that they call."""
        nodes = [node for expr in exprs for node in tree.walk(expr)]
        if any(isinstance(node, tree.Statement) for node in nodes):
            return False
        called = [self.program.meanings[node.callee] for node in nodes if isinstance(node, tree.Call)]
        return not any(
            isinstance(callee, checked.Variable) or self.cells.intersection(getattr(callee, "captures", ()))
            for callee in reached(called, self.program.called_by)
        )

    def function(self, source: checked.Function) -> IRFunction:
        if source not in self._functions:
            self._functions[source] = IRFunction()
            self.waiting.append(source)
        return self._functions[source]

    def _find_called_early(self) -> set[tree.Statement]:
        """The top-level functions above which their file makes a call, which might reach them before their captures."""
        found = set()
        for module in self.program.modules:
            calling = False
            for statement in module.file.statements:
                if calling:
                    found.add(statement)
                elif not isinstance(statement, tree.Fn):
                    calling = any(isinstance(node, tree.Call) for node in tree.walk(statement))
        return found


def declaration_of(function: checked.Function) -> tree.Fn:
    assert isinstance(function.node, tree.Fn)
    return function.node
