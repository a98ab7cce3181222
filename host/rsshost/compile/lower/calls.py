"""Lowering names, calls and closures. The caller checks a named function's arguments, since it may know their kinds."""

from collections.abc import Sequence

from rsshost.checker import declarations as checked
from rsshost.checker.linking import CAPABILITIES
from rsshost.compile import ops
from rsshost.compile.domain import MAP, UNKNOWN
from rsshost.compile.ir import NULL, ONE, ZERO, Atom, Const, FunctionValue, IRFunction, Let, Var
from rsshost.compile.lower.builder import Builder, evaluate, execute
from rsshost.compile.lower.unit import Unit, declaration_of
from rsshost.runtime.builtins.registry import Builtin, find
from rsshost.runtime.values import Kinds
from rsshost.syntax import tree

CAPTURE_COST = 100

Callee = checked.Function | Builtin | checked.HostFunction
Arguments = Sequence[tuple[Atom, tree.Node]]


@evaluate.register
def _name(expr: tree.Name, builder: Builder) -> Atom:
    meaning = builder.program.meanings[expr]
    if isinstance(meaning, checked.Variable):
        return builder.read(meaning, expr)
    type_arguments = _type_arguments(builder, expr)
    if not isinstance(meaning, checked.Function) or not builder.unit.has_environment(meaning):
        return Const(function_value(builder.unit, meaning, type_arguments, expr))
    environment = environment_of(builder, meaning, expr)
    if not type_arguments:
        return environment
    value = function_value(builder.unit, meaning, type_arguments, expr)
    return builder.emit(ops.CLOSURE, expr, Const(value.name), Const(value.function), Const(value.arity), environment)


@evaluate.register
def _call(expr: tree.Call, builder: Builder) -> Atom:
    callee = builder.program.meanings[expr.callee]
    if isinstance(callee, checked.Variable):
        # The variable is read after the arguments.
        *values, function = builder.values([*expr.arguments, expr.callee])
        name, count = Const(expr.callee.text), Const(len(values))
        return builder.emit(ops.CALL_VALUE, expr, function, name, count, deeper(builder, expr), *values)
    arguments = list(zip(builder.values(expr.arguments), expr.arguments, strict=True))
    if not isinstance(callee, checked.Function):
        return call_outside(builder, callee, expr, arguments)
    leading = [deeper(builder, expr)]
    if builder.unit.has_environment(callee):
        leading.append(environment_of(builder, callee, expr))
    return call_function(builder, callee, expr, _type_arguments(builder, expr.callee), leading, arguments)


def _type_arguments(builder: Builder, name: tree.Name) -> tuple[Kinds, ...]:
    return tuple(builder.program.implied_type_arguments.get(name) or map(builder.kinds, name.type_arguments))


def deeper(builder: Builder, node: tree.Node) -> Atom:
    builder.emit_into(None, ops.CHECK_DEPTH, node, builder.depth, Const(builder.unit.limits.depth))
    return builder.emit(ops.PLUS, node, builder.depth, ONE)


def call_function(
    builder: Builder,
    callee: checked.Function,
    node: tree.Node,
    type_arguments: Sequence[Kinds],
    leading: Sequence[Atom],
    arguments: Arguments,
) -> Atom:
    declaration = declaration_of(callee)
    types = {word.text: kinds for word, kinds in zip(declaration.type_parameters, type_arguments, strict=False)}
    values = [Const(builder.unit.function(callee)), *leading]
    for parameter, (value, source) in zip(declaration.parameters, arguments, strict=True):
        subject = f"argument `{parameter.name.text}` of `{declaration.name.text}`"
        values.append(builder.conform(value, builder.kinds(parameter.type, types), source, subject))
    # An entry point or a function value stands in for its function, and is not one more call in a stack.
    site = builder.site(node) if isinstance(node, tree.Call) else ()
    builder.block.append(Let(result := Var(), ops.CALL, tuple(values), site))
    if types:
        subject = f"the result of `{declaration.name.text}`"
        return builder.conform(result, builder.kinds(declaration.result, types), node, subject)
    return result


def call_outside(
    builder: Builder, callee: Builtin | checked.HostFunction, node: tree.Node, arguments: Arguments
) -> Atom:
    parameters, returned = signature(builder, callee)
    values = [value for value, _ in arguments]
    for at, ((name, kinds), (value, source)) in enumerate(zip(parameters.items(), arguments, strict=False)):
        values[at] = builder.conform(value, kinds, source, f"argument `{name}` of `{callee.name}`")
    if callee is find("type"):
        return builder.emit(ops.KIND_NAME, node, *values)
    if isinstance(callee, Builtin):
        builder.cost(callee.cost, node)
        return builder.emit(ops.CALL_BUILTIN, node, Const(callee), *values)
    result = builder.emit(ops.CALL_HOST, node, Const(callee.name), *values)
    return builder.conform(result, returned, node, f"the result of `{callee.name}`")


def signature(builder: Builder, callee: Builtin | checked.HostFunction) -> tuple[dict[str, Kinds], Kinds]:
    if isinstance(callee, Builtin):
        return callee.parameters, callee.result
    if callee.name in CAPABILITIES:
        return {"request": MAP}, MAP
    declared = callee.declaration.parameters if callee.declaration else []
    result = callee.declaration.result if callee.declaration else None
    return {each.name.text: builder.kinds(each.type) for each in declared}, builder.kinds(result)


def function_value(unit: Unit, callee: Callee, type_arguments: tuple[Kinds, ...], node: tree.Node) -> FunctionValue:
    """The callee in the form in which a variable can hold it: behind a function that checks the arguments."""
    key = callee.name if isinstance(callee, checked.HostFunction) else callee, type_arguments
    if key in unit.values:
        return unit.values[key]
    depth, itself = Var(name="depth"), Var(name="itself")
    if isinstance(callee, checked.Function):
        declaration = declaration_of(callee)
        builder = Builder(unit, declaration.name.text, depth)
        arguments: Arguments = [(Var(), parameter) for parameter in declaration.parameters]
        leading = [depth]
        if unit.has_environment(callee):
            leading.append(builder.emit(ops.CAPTURE, node, itself, ZERO) if type_arguments else itself)
        result = call_function(builder, callee, declaration.name, type_arguments, leading, arguments)
    else:
        builder = Builder(unit, callee.name, depth)
        arguments = [(Var(), node) for _ in signature(builder, callee)[0]]
        result = call_outside(builder, callee, node, arguments)
    parameters = [depth, itself, *(value for value, _ in arguments if isinstance(value, Var))]
    assert isinstance(result, Var)
    function = IRFunction(dict.fromkeys(parameters, UNKNOWN) | {depth: unit.depth}, builder.block, result)
    name = declaration_of(callee).name.text if isinstance(callee, checked.Function) else callee.name
    function.name = f"{name} (value)"
    unit.values[key] = FunctionValue(f"fn {name}", function, len(arguments))
    return unit.values[key]


# Captures


@evaluate.register
def _closure(expr: tree.Closure, builder: Builder) -> Atom:
    function = builder.program.functions[expr]
    code = Const(builder.unit.function(function))
    return builder.emit(
        ops.CLOSURE, expr, Const("closure"), code, Const(len(expr.parameters)), *_capture(builder, function)
    )


@execute.register
def _define(statement: tree.Fn, builder: Builder) -> None:
    function = builder.program.functions.get(statement)
    if not function or not function.captures:
        return
    captured = _capture(builder, function)
    if not builder.unit.has_environment(function):
        for key, held in zip([*function.captures, function], [*captured, Const(True)], strict=True):
            builder.emit_into(None, ops.SET_STATIC, statement, builder.unit.static(key), held)
        return
    value = function_value(builder.unit, function, (), statement.name)
    header = Const(value.name), Const(value.function), Const(value.arity)
    builder.emit_into(_latest(builder, function), ops.CLOSURE, statement, *header, *captured)
    builder.emit_into(None, ops.STORE, statement, builder.unit.cells_of_functions[function], _latest(builder, function))


def _capture(builder: Builder, function: checked.Function) -> list[Atom]:
    captured: list[Atom] = []
    for capture in function.captures:
        if not capture.outer or (capture.itself and not capture.shared):
            captured.append(NULL)
        elif capture.shared:
            captured.append(builder.local(capture.outer))
        else:
            snapshot = builder.read(capture.outer, function.node)
            in_cell = capture in builder.unit.cells
            captured.append(builder.emit(ops.NEW_CELL, function.node, snapshot) if in_cell else snapshot)
    builder.cost(CAPTURE_COST * len(captured), function.node)
    return captured


def _latest(builder: Builder, function: checked.Function) -> Var:
    if function not in builder.locals:
        builder.locals[function] = Var()
        with builder.inside(builder.prologue):
            builder.move(builder.locals[function], NULL, function.node)
    return builder.locals[function]


def environment_of(builder: Builder, function: checked.Function, node: tree.Node) -> Var:
    """The callable that holds a nested function's captures. Other functions see the latest one made."""
    if function is builder.function and builder.itself:
        return builder.itself
    if function.parent is builder.function:
        environment = _latest(builder, function)
    else:
        environment = builder.emit(ops.LOAD, node, builder.unit.cells_of_functions[function])
    builder.emit_into(None, ops.DEFINED, node, environment, Const(declaration_of(function).name.text))
    return environment
