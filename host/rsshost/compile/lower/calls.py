"""Lowering names, calls and closures. The caller checks a named function's arguments, since it may know their kinds."""

from collections.abc import Sequence

from rsshost.checker import program as checked
from rsshost.checker.linking import CAPABILITIES
from rsshost.compile import ops
from rsshost.compile.facts import MAP
from rsshost.compile.ir import NULL, ONE, Atom, Const, Let, Var
from rsshost.compile.lower.body import Body, evaluate, execute
from rsshost.runtime.builtins.registry import Builtin, find
from rsshost.runtime.values import Kinds
from rsshost.syntax import tree

CAPTURE_COST = 100

Arguments = Sequence[tuple[Atom, tree.Node]]


@evaluate.register
def _name(expr: tree.Name, body: Body) -> Atom:
    meaning = body.program.meanings[expr]
    if isinstance(meaning, checked.Variable):
        return body.read(meaning, expr)
    type_arguments = _type_arguments(body, expr)
    if not isinstance(meaning, checked.Function) or not body.linker.has_environment(meaning):
        return Const(body.linker.function_value(meaning, type_arguments, expr))
    environment = environment_of(body, meaning, expr)
    if not type_arguments:
        return environment
    value = body.linker.function_value(meaning, type_arguments, expr)
    return body.emit(ops.CLOSURE, expr, Const(value.name), Const(value.function), Const(value.arity), environment)


@evaluate.register
def _call(expr: tree.Call, body: Body) -> Atom:
    callee = body.program.meanings[expr.callee]
    if isinstance(callee, checked.Variable):
        # The variable is read after the arguments.
        *values, function = body.values([*expr.arguments, expr.callee])
        name, count = Const(expr.callee.text), Const(len(values))
        return body.emit(ops.CALL_VALUE, expr, function, name, count, deeper(body, expr), *values)
    arguments = list(zip(body.values(expr.arguments), expr.arguments, strict=True))
    if not isinstance(callee, checked.Function):
        return call_outside(body, callee, expr, arguments)
    leading = [deeper(body, expr)]
    if body.linker.has_environment(callee):
        leading.append(environment_of(body, callee, expr))
    return call_function(body, callee, expr, _type_arguments(body, expr.callee), leading, arguments)


def _type_arguments(body: Body, name: tree.Name) -> tuple[Kinds, ...]:
    return tuple(body.program.implied_type_arguments.get(name) or map(body.kinds, name.type_arguments))


def deeper(body: Body, node: tree.Node) -> Atom:
    body.emit_into(None, ops.DESCEND, node, body.depth, Const(body.linker.limits.depth))
    return body.emit(ops.PLUS, node, body.depth, ONE)


def call_function(
    body: Body,
    callee: checked.Function,
    node: tree.Node,
    type_arguments: Sequence[Kinds],
    leading: Sequence[Atom],
    arguments: Arguments,
) -> Atom:
    declaration = callee.node
    assert isinstance(declaration, tree.Fn)
    types = {word.text: kinds for word, kinds in zip(declaration.type_parameters, type_arguments, strict=False)}
    values = [Const(body.linker.function(callee)), *leading]
    for parameter, (value, source) in zip(declaration.parameters, arguments, strict=True):
        subject = f"argument `{parameter.name.text}` of `{declaration.name.text}`"
        values.append(body.conform(value, body.kinds(parameter.type, types), source, subject))
    # An entry point or a function value stands in for its function, and is not one more call in a stack.
    site = body.site(node) if isinstance(node, tree.Call) else ()
    body.block.append(Let(result := Var(), ops.CALL, tuple(values), site))
    if types:
        subject = f"the result of `{declaration.name.text}`"
        return body.conform(result, body.kinds(declaration.result, types), node, subject)
    return result


def call_outside(body: Body, callee: Builtin | checked.HostFunction, node: tree.Node, arguments: Arguments) -> Atom:
    parameters, returned = signature(body, callee)
    values = [value for value, _ in arguments]
    for at, ((name, kinds), (value, source)) in enumerate(zip(parameters.items(), arguments, strict=False)):
        values[at] = body.conform(value, kinds, source, f"argument `{name}` of `{callee.name}`")
    if callee is find("type"):
        return body.emit(ops.KIND_NAME, node, *values)
    if isinstance(callee, Builtin):
        body.cost(callee.cost, node)
        return body.emit(ops.CALL_BUILTIN, node, Const(callee), *values)
    result = body.emit(ops.CALL_HOST, node, Const(callee.name), *values)
    return body.conform(result, returned, node, f"the result of `{callee.name}`")


def signature(body: Body, callee: Builtin | checked.HostFunction) -> tuple[dict[str, Kinds], Kinds]:
    if isinstance(callee, Builtin):
        return callee.parameters, callee.result
    if callee.name in CAPABILITIES:
        return {"request": MAP}, MAP
    declared = callee.declaration.parameters if callee.declaration else []
    result = callee.declaration.result if callee.declaration else None
    return {each.name.text: body.kinds(each.type) for each in declared}, body.kinds(result)


# Captures


@evaluate.register
def _closure(expr: tree.Closure, body: Body) -> Atom:
    function = body.program.functions[expr]
    code = Const(body.linker.function(function))
    return body.emit(ops.CLOSURE, expr, Const("closure"), code, Const(len(expr.parameters)), *_capture(body, function))


@execute.register
def _define(statement: tree.Fn, body: Body) -> None:
    function = body.program.functions.get(statement)
    if not function or not function.captures:
        return
    captured = _capture(body, function)
    if not body.linker.has_environment(function):
        for key, held in zip([*function.captures, function], [*captured, Const(True)], strict=True):
            body.emit_into(None, ops.SET_STATIC, statement, body.linker.static(key), held)
        return
    value = body.linker.function_value(function, (), statement.name)
    header = Const(value.name), Const(value.function), Const(value.arity)
    body.emit_into(_latest(body, function), ops.CLOSURE, statement, *header, *captured)
    body.emit_into(None, ops.STORE, statement, body.linker.cell_of(function), _latest(body, function))


def _capture(body: Body, function: checked.Function) -> list[Atom]:
    captured: list[Atom] = []
    for capture in function.captures:
        if not capture.outer or (capture.itself and not capture.shared):
            captured.append(NULL)
        elif capture.shared:
            captured.append(body.local(capture.outer))
        else:
            snapshot = body.read(capture.outer, function.node)
            in_cell = capture in body.linker.cells
            captured.append(body.emit(ops.NEW_CELL, function.node, snapshot) if in_cell else snapshot)
    body.cost(CAPTURE_COST * len(captured), function.node)
    return captured


def _latest(body: Body, function: checked.Function) -> Var:
    if function not in body.locals:
        body.locals[function] = Var()
        with body.inside(body.prologue):
            body.move(body.locals[function], NULL, function.node)
    return body.locals[function]


def environment_of(body: Body, function: checked.Function, node: tree.Node) -> Var:
    """The callable that holds a nested function's captures. Other functions see the latest one made."""
    if function is body.function and body.itself:
        return body.itself
    if function.parent is body.function:
        environment = _latest(body, function)
    else:
        environment = body.emit(ops.LOAD, node, body.linker.cell_of(function))
    assert isinstance(function.node, tree.Fn)
    body.emit_into(None, ops.DEFINED, node, environment, Const(function.node.name.text))
    return environment
