"""Lowering a whole program: its top level, its entry points, and the functions that they can reach."""

from collections.abc import Sequence
from typing import NamedTuple

from rsshost.checker import declarations as checked
from rsshost.checker.program import Program
from rsshost.compile import ops
from rsshost.compile.domain import RAW, UNKNOWN, Domain
from rsshost.compile.ir import NULL, ZERO, Atom, Const, IRFunction, Var
from rsshost.compile.lower import calls, statements  # noqa: F401 (statements registers itself)
from rsshost.compile.lower.builder import Builder, allowed_kinds, guess
from rsshost.compile.lower.unit import Overrides, Unit, declaration_of
from rsshost.runtime.limits import Limits
from rsshost.syntax import tree

TOP_LEVEL = "<top level>"


class Lowered(NamedTuple):
    top_level: IRFunction
    # For each `pub fn` of the root file, the function by which the host calls it.
    entries: dict[str, IRFunction]
    statics: int


def lower(program: Program, limits: Limits, probed: Sequence[tree.Node], overrides: Overrides | None = None) -> Lowered:
    unit = Unit(program, limits, probed, overrides or {})
    top_level = _lower_top_level(unit)
    entries = {
        statement.name.text: _lower_entry(unit, program.functions[statement])
        for statement in program.modules[-1].file.statements
        if isinstance(statement, tree.Fn) and statement.public and statement.body
    }
    while unit.waiting:
        source = unit.waiting.pop()
        _lower_function(unit, source, unit.function(source))
    return Lowered(top_level, entries, len(unit.statics))


def _lower_top_level(unit: Unit) -> IRFunction:
    function, root = IRFunction(name=TOP_LEVEL, is_root=True), unit.program.modules[-1].file
    builder = Builder(unit, TOP_LEVEL, ZERO, program_value=(value := Var()))
    builder.move(value, NULL, root)
    with builder.inside(builder.prologue):
        if unit.cells or unit.cells_of_functions:
            builder.emit_into(None, ops.START_CELLS, root, Const((None,) * len(unit.cells_of_functions)))
            builder.emit_into(None, ops.SET_STATIC, root, unit.static("cells"), builder.emit(ops.ALL_CELLS, root))
    for module in unit.program.modules:
        builder.run_all(module.file.statements)
    last = next((each for each in reversed(root.statements) if isinstance(each, tree.Evaluate)), root)
    builder.emit_into(function.result, ops.EXPORT, last, value)
    function.body = builder.prologue + builder.block
    return function


def _lower_entry(unit: Unit, source: checked.Function) -> IRFunction:
    declaration = declaration_of(source)
    function = IRFunction(name=f"{declaration.name.text} (entry)", is_root=True)
    builder = Builder(unit, declaration.name.text, ZERO, source)
    if "cells" in unit.statics:
        cells = builder.emit(ops.GET_STATIC, declaration.name, unit.static("cells"))
        builder.emit_into(None, ops.START_CELLS, declaration.name, cells)
    arguments = []
    for parameter in declaration.parameters:
        function.parameters[raw := Var(name=parameter.name.text)] = Domain(RAW)
        arguments.append((builder.emit(ops.ADMIT, parameter, raw), parameter))
    leading = [calls.deeper(builder, declaration.name)]
    if unit.has_environment(source):
        leading.append(calls.environment_of(builder, source, declaration.name))
    result = calls.call_function(builder, source, declaration.name, (), leading, arguments)
    assert declaration.body and declaration.body.value
    builder.emit_into(function.result, ops.EXPORT, declaration.body.value, result)
    function.body = builder.block
    return function


def _lower_function(unit: Unit, source: checked.Function, function: IRFunction) -> None:
    node = source.node
    name = function.name = node.name.text if isinstance(node, tree.Fn) else "<closure>"
    builder = Builder(unit, name, depth := Var(name="depth"), source)
    function.parameters[depth] = unit.depth
    if isinstance(node, tree.Closure) or unit.has_environment(source):
        builder.itself = Var(name="itself")
        function.parameters[builder.itself] = UNKNOWN
    elif source.captures and node in unit.called_early:
        defined = builder.emit(ops.POLL_STATIC, node.name, unit.static(source))
        builder.emit_into(None, ops.DEFINED, node.name, defined, Const(name))
    _fetch_captures(unit, builder, source)
    declared = unit.closure_types.get(node) if isinstance(node, tree.Closure) else None
    *expected, returned = declared.parts if declared else [None]
    for position, parameter in enumerate(node.parameters):
        variable = unit.program.variables[parameter]
        argument = Var() if variable in unit.cells else builder.local(variable)
        function.parameters[argument] = Domain(kinds := builder.kinds(parameter.type))
        guess(argument, kinds)
        value: Atom = argument
        if position < len(expected):
            subject = f"argument `{parameter.name.text}` of this closure"
            value = builder.conform(argument, allowed_kinds(expected[position]), parameter, subject)
        if variable in unit.cells or value is not argument:
            builder.assign(variable, value, parameter)
    if isinstance(node, tree.Fn):
        assert node.body
        last, returned = builder.run_to_value(node.body), unit.program.shapes[node.result] if node.result else None
    else:
        last = node.body
    value = builder.conform(
        builder.value(last), result_kinds := allowed_kinds(returned), last, f"the result of `{name}`"
    )
    builder.move(function.result, value, last)
    function.body, function.domain = builder.prologue + builder.block, Domain(result_kinds)


def _fetch_captures(unit: Unit, builder: Builder, source: checked.Function) -> None:
    for position, capture in enumerate(source.captures):
        if builder.itself and capture.itself and not capture.shared:
            builder.assign(capture, builder.itself, source.node)
        elif builder.itself:
            builder.locals[capture] = Var(name=capture.name)
            builder.emit_into(builder.locals[capture], ops.CAPTURE, source.node, builder.itself, Const(position))
        else:
            builder.locals[capture] = Var(name=capture.name)
            builder.emit_into(builder.locals[capture], ops.GET_STATIC, source.node, unit.static(capture))
