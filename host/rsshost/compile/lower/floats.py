"""Finds the divisions that must not round, though their `float` operand may hold an int.

With `price: float` holding the int 2, the Rust VM gives 0 for `price / 4`, and fails once that 0 meets a place that
wants a float. Here such a place reads an int as a float, so the quotients that lead to one must be true ones.
"""

from collections.abc import Iterator

from rsshost.checker.declarations import Function, HostFunction, Variable
from rsshost.checker.facts import ANYTHING
from rsshost.checker.forms import uncopied, variable_of
from rsshost.checker.program import Program
from rsshost.runtime.walks import reached
from rsshost.syntax import tree


def float_divisions(program: Program) -> set[tree.Node]:
    mixed: set[tree.Node] = {
        node
        for node, kind in program.kinds.items()
        if kind is float and isinstance(node, tree.Binary) and node.operator == "/" and node not in program.demands
    }
    if not mixed:
        return set()
    nodes = [node for module in program.modules for node in tree.walk(module.file)]
    writes: dict[tree.Binding, list[tree.Node]] = {}
    for node in nodes:
        if isinstance(node, tree.Let):
            writes.setdefault(program.variables[node.binding].declaration, []).append(node.value)
        elif isinstance(node, tree.Assign) and (target := variable_of(program, node.target)):
            writes.setdefault(target.declaration, []).append(node.value)

    def sources(node: tree.Node) -> list[tree.Node]:
        variable = isinstance(node, tree.Name) and variable_of(program, node)
        return writes.pop(variable.declaration, []) if variable else _sources(node, program)

    return mixed.intersection(reached((part for node in nodes for part in _wanted_as_floats(node, program)), sources))


def _wanted_as_floats(node: tree.Node, program: Program) -> Iterator[tree.Node]:
    def is_float(written: tree.Type | None) -> bool:
        return written is not None and program.shapes[written].kind == "float"

    if program.demands.get(node) is float:
        yield from (part for part in tree.children(node) if isinstance(part, tree.Expr))
    elif isinstance(node, tree.Fn) and node.body and is_float(node.result):
        yield node.body
    elif isinstance(node, tree.Let) and isinstance(node.binding.type, tree.FunctionType):
        yield from [node.value] * (program.shapes[node.binding.type].parts[-1].kind == "float")
    elif isinstance(node, tree.Call):
        callee = program.meanings.get(node.callee)
        declared = callee.node if isinstance(callee, Function) else None
        declared = callee.declaration if isinstance(callee, HostFunction) else declared
        if declared:
            pairs = zip(declared.parameters, node.arguments, strict=False)
            yield from (argument for parameter, argument in pairs if is_float(parameter.type))
        elif isinstance(callee, Variable) and (shape := program.facts.get(node.callee, ANYTHING).shape):
            yield from (one for part, one in zip(shape.parts, node.arguments, strict=False) if part.kind == "float")


def _sources(node: tree.Node, program: Program) -> list[tree.Node]:
    """The expressions whose being an int would make this one an int."""
    match uncopied(node) if isinstance(node, tree.Expr) else node:
        case tree.Name() as name if name is not node:
            return [name]
        case tree.Binary() | tree.Unary() as operation if program.kinds.get(operation) is float:
            return tree.children(operation) if operation is node else [operation]
        case tree.IfExpr(branches=branches, otherwise=otherwise):
            return [otherwise, *(branch.body for branch in branches)]
        case tree.Match(arms=arms):
            return [arm.value for arm in arms]
        case tree.Block(value=tree.Expr() as value) | tree.Closure(body=value):
            return [value]
        case tree.Call(callee=name, arguments=arguments):
            callee = program.meanings.get(name)
            if isinstance(callee, Function) and callee.node.body:
                return [callee.node.body]
            return [*arguments] if getattr(callee, "keeps_kind", False) else [name]
    return []
