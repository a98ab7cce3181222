"""Lowering a whole program: its top level, its entry points, and the functions that they can reach."""

from collections.abc import Callable, Iterable, Sequence

from rsshost.checker import program as checked
from rsshost.checker.forms import variable_of
from rsshost.checker.shapes import Shape
from rsshost.compile import ops
from rsshost.compile.facts import INT, RAW, UNKNOWN, Fact
from rsshost.compile.ir import NULL, ZERO, Atom, Const, Function, FunctionValue, Static, Var
from rsshost.compile.lower import calls, statements  # noqa: F401 (statements registers itself)
from rsshost.compile.lower.body import Body, allowed_kinds, guess
from rsshost.compile.lower.floats import float_divisions
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.limits import Limits
from rsshost.runtime.values import Kinds
from rsshost.syntax import tree

TOP_LEVEL = "<top level>"

Callee = checked.Function | Builtin | checked.HostFunction


class Linker:
    """What all the bodies of one program share."""

    def __init__(self, program: checked.Program, limits: Limits, probed: Sequence[tree.Node]) -> None:
        self.program = program
        self.limits = limits
        self.probes = {node: index for index, node in enumerate(probed)}
        # The steps run out before a collection can grow, one write at a time, to a size limit as high as the default.
        self.put = ops.PUT_WITHIN_SIZE if limits.size < limits.steps // ops.PUT.cost else ops.PUT
        self.float_divisions = float_divisions(program)
        self.closure_types: dict[tree.Closure, Shape] = {}
        self.statics: dict[object, Static] = {}
        self._functions: dict[checked.Function, Function] = {}
        self._values: dict[tuple[object, tuple[Kinds, ...]], FunctionValue] = {}
        self._depth = Fact(INT, 0, limits.depth)
        self._waiting: list[Callable[[], None]] = []

        captures = [capture for function in program.functions.values() for capture in function.captures]
        shared = {variable for capture in captures if capture.shared for variable in (capture, capture.outer)}
        # A take from a snapshot lasts from one call of the closure to the next.
        taken = {variable_of(program, read.subject) for read in program.takes}
        self.cells = shared | taken.intersection(captures)

        # A function that stands directly in a top level is defined once, so statics can hold its captures.
        self._defined_once = {statement for module in program.modules for statement in module.file.statements}
        nested = [each for each in program.functions.values() if self.has_environment(each)]
        self._cells_of_functions = {function: Const(index) for index, function in enumerate(nested)}
        self._called_early = self._find_called_early() if captures else set()

        self.top_level = self._lower_top_level()
        self.entries = {
            statement.name.text: self._lower_entry(program.functions[statement])
            for statement in program.modules[-1].file.statements
            if isinstance(statement, tree.Fn) and statement.public and statement.body
        }
        while self._waiting:
            self._waiting.pop()()

    def has_environment(self, function: checked.Function) -> bool:
        """Whether a named function gets its captures from a callable, as its second parameter."""
        return (
            isinstance(function.node, tree.Fn) and bool(function.captures) and function.node not in self._defined_once
        )

    def cell_of(self, function: checked.Function) -> Const:
        return self._cells_of_functions[function]

    def static(self, key: object) -> Const:
        return Const(self.statics.setdefault(key, Static(len(self.statics))))

    def are_quiet(self, exprs: Iterable[tree.Expr]) -> bool:
        """Whether evaluating these surely assigns no variable outside the functions that they call."""
        nodes = [node for expr in exprs for node in tree.walk(expr)]
        if any(isinstance(node, tree.Statement) for node in nodes):
            return False
        pending, seen = [node for node in nodes if isinstance(node, tree.Call)], set()
        while pending:
            callee = self.program.meanings[pending.pop().callee]
            if isinstance(callee, checked.Function) and callee not in seen:
                if self.cells.intersection(callee.captures):
                    return False
                seen.add(callee)
                pending += callee.calls
            elif isinstance(callee, checked.Variable):
                return False
        return True

    def function(self, source: checked.Function) -> Function:
        if source not in self._functions:
            self._functions[source] = function = Function()
            self._waiting.append(lambda: self._lower_function(source, function))
        return self._functions[source]

    def function_value(self, callee: Callee, type_arguments: tuple[Kinds, ...], node: tree.Node) -> FunctionValue:
        """The callee in the form in which a variable can hold it: behind a function that checks the arguments."""
        key = callee.name if isinstance(callee, checked.HostFunction) else callee, type_arguments
        if key in self._values:
            return self._values[key]
        depth, itself = Var(name="depth"), Var(name="itself")
        if isinstance(callee, checked.Function):
            declaration = _declaration(callee)
            body = Body(self, declaration.name.text, depth)
            arguments: calls.Arguments = [(Var(), parameter) for parameter in declaration.parameters]
            leading = [depth]
            if self.has_environment(callee):
                leading.append(body.emit(ops.CAPTURE, node, itself, ZERO) if type_arguments else itself)
            result = calls.call_function(body, callee, declaration.name, type_arguments, leading, arguments)
        else:
            body = Body(self, callee.name, depth)
            arguments = [(Var(), node) for _ in calls.signature(body, callee)[0]]
            result = calls.call_outside(body, callee, node, arguments)
        parameters = [depth, itself, *(value for value, _ in arguments if isinstance(value, Var))]
        assert isinstance(result, Var)
        function = Function(dict.fromkeys(parameters, UNKNOWN) | {depth: self._depth}, body.block, result)
        name = _declaration(callee).name.text if isinstance(callee, checked.Function) else callee.name
        function.name = f"{name} (value)"
        self._values[key] = FunctionValue(f"fn {name}", function, len(arguments))
        return self._values[key]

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

    def _lower_top_level(self) -> Function:
        function, root = Function(name=TOP_LEVEL, is_root=True), self.program.modules[-1].file
        body = Body(self, TOP_LEVEL, ZERO, program_value=(value := Var()))
        body.move(value, NULL, root)
        with body.inside(body.prologue):
            if self.cells or self._cells_of_functions:
                body.emit_into(None, ops.START_CELLS, root, Const((None,) * len(self._cells_of_functions)))
                body.emit_into(None, ops.SET_STATIC, root, self.static("cells"), body.emit(ops.ALL_CELLS, root))
        for module in self.program.modules:
            body.run_all(module.file.statements)
        last = next((each for each in reversed(root.statements) if isinstance(each, tree.Evaluate)), root)
        body.emit_into(function.result, ops.EXPORT, last, value)
        function.body = body.prologue + body.block
        return function

    def _lower_entry(self, source: checked.Function) -> Function:
        declaration = _declaration(source)
        function = Function(name=f"{declaration.name.text} (entry)", is_root=True)
        body = Body(self, declaration.name.text, ZERO, source)
        if "cells" in self.statics:
            cells = body.emit(ops.GET_STATIC, declaration.name, self.static("cells"))
            body.emit_into(None, ops.START_CELLS, declaration.name, cells)
        arguments = []
        for parameter in declaration.parameters:
            function.parameters[raw := Var(name=parameter.name.text)] = Fact(RAW)
            arguments.append((body.emit(ops.ADMIT, parameter, raw), parameter))
        leading = [calls.deeper(body, declaration.name)]
        if self.has_environment(source):
            leading.append(calls.environment_of(body, source, declaration.name))
        result = calls.call_function(body, source, declaration.name, (), leading, arguments)
        assert declaration.body and declaration.body.value
        body.emit_into(function.result, ops.EXPORT, declaration.body.value, result)
        function.body = body.block
        return function

    def _lower_function(self, source: checked.Function, function: Function) -> None:
        node = source.node
        name = function.name = node.name.text if isinstance(node, tree.Fn) else "<closure>"
        body = Body(self, name, depth := Var(name="depth"), source)
        function.parameters[depth] = self._depth
        if isinstance(node, tree.Closure) or self.has_environment(source):
            body.itself = Var(name="itself")
            function.parameters[body.itself] = UNKNOWN
        elif source.captures and node in self._called_early:
            defined = body.emit(ops.POLL_STATIC, node.name, self.static(source))
            body.emit_into(None, ops.DEFINED, node.name, defined, Const(name))
        self._fetch_captures(body, source)
        declared = self.closure_types.get(node) if isinstance(node, tree.Closure) else None
        *expected, returned = declared.parts if declared else [None]
        for position, parameter in enumerate(node.parameters):
            variable = self.program.variables[parameter]
            argument = Var() if variable in self.cells else body.local(variable)
            function.parameters[argument] = Fact(kinds := body.kinds(parameter.type))
            guess(argument, kinds)
            value: Atom = argument
            if position < len(expected):
                subject = f"argument `{parameter.name.text}` of this closure"
                value = body.conform(argument, allowed_kinds(expected[position]), parameter, subject)
            if variable in self.cells or value is not argument:
                body.assign(variable, value, parameter)
        if isinstance(node, tree.Fn):
            assert node.body
            last, returned = body.run_to_value(node.body), body.shape(node.result)
        else:
            last = node.body
        value = body.conform(body.value(last), result_kinds := allowed_kinds(returned), last, f"the result of `{name}`")
        body.move(function.result, value, last)
        function.body, function.fact = body.prologue + body.block, Fact(result_kinds)

    def _fetch_captures(self, body: Body, source: checked.Function) -> None:
        for position, capture in enumerate(source.captures):
            if body.itself and capture.itself and not capture.shared:
                body.assign(capture, body.itself, source.node)
            elif body.itself:
                body.locals[capture] = Var(name=capture.name)
                body.emit_into(body.locals[capture], ops.CAPTURE, source.node, body.itself, Const(position))
            else:
                body.locals[capture] = Var(name=capture.name)
                body.emit_into(body.locals[capture], ops.GET_STATIC, source.node, self.static(capture))


def _declaration(function: checked.Function) -> tree.Fn:
    assert isinstance(function.node, tree.Fn)
    return function.node
