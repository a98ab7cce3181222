"""Functions and closures as values, and the result of a body for the arguments of one call."""

from collections.abc import Mapping, Sequence

from rsshost.checker import shapes
from rsshost.checker.declarations import Function, Variable, declaration_of
from rsshost.checker.facts import ANYTHING, SHAPELESS, ClosureValue, Fact
from rsshost.checker.inference.checks import check_argument
from rsshost.checker.inference.generics import function_type, instantiate
from rsshost.checker.inference.state import Mode, Walk
from rsshost.checker.inference.statements import on_block
from rsshost.checker.shapes import UNKNOWN, Shape
from rsshost.runtime.stack import deep
from rsshost.syntax import tree

# A call that is deeper than this, or a body that is called in more contexts, is trusted. That keeps checking linear.
MAX_CALL_DEPTH = 100
MAX_CALL_CONTEXTS = 24


def bind_parameters(walk: Walk, function: Function, captured: Sequence[Fact], arguments: Sequence[Fact]) -> None:
    for variable, fact in zip(function.captures, captured, strict=True):
        walk.set_variable(variable, fact)
    for parameter, fact in zip(function.node.parameters, arguments, strict=True):
        variable = walk.program.variables[parameter]
        walk.shared.annotations[parameter] = walk.program.shapes[parameter.type] if parameter.type else None
        walk.facts[parameter] = fact
        walk.set_variable(variable, fact)


@deep
def walk_body(walk: Walk, function: Function, captured: Sequence[Fact], arguments: Sequence[Fact]) -> Fact:
    """Walks a body from its beginning."""
    bind_parameters(walk, function, captured, arguments)
    body = function.node.body
    return on_block(walk, body) if isinstance(body, tree.Block) else walk.visit(body) if body else ANYTHING


def _result_of_body(
    walk: Walk, callee: ClosureValue, arguments: Sequence[Fact], mode: Mode, type_arguments: Mapping[str, Shape]
) -> Fact:
    """The result of a body for these arguments."""
    function, shared = callee.function, walk.shared
    results = (walk.output.closures if mode.reports or mode.records else shared.results).setdefault(function, {})
    key = (callee, *arguments, mode, *type_arguments.values())
    if key in results:
        return results[key]
    if function in shared.active:
        if isinstance(function.node, tree.Closure):
            return ANYTHING
        shared.recursive.add(function)
        return SHAPELESS
    if len(shared.active) >= MAX_CALL_DEPTH or len(results) >= MAX_CALL_CONTEXTS:
        shared.truncated = True
        shared.reporter.looked_elsewhere(function.node.span)
        if not mode.records or len(results) >= 2 * MAX_CALL_CONTEXTS:
            return ANYTHING
    shared.active.append(function)
    results[key] = walk_body(Walk(shared, walk.output, mode, type_arguments), function, callee.captured, arguments)
    shared.active.pop()
    return results[key]


def infer_result(
    walk: Walk, callee: ClosureValue, arguments: Sequence[Fact], type_arguments: Mapping[str, Shape]
) -> Fact:
    result = _result_of_body(walk, callee, arguments, Mode(), type_arguments)
    return result._replace(declared=False, callee=None)


def closure_value(walk: Walk, function: Function, captured: tuple[Fact, ...]) -> ClosureValue:
    return walk.shared.closures.setdefault((function, captured), ClosureValue(function, captured))


def on_name(walk: Walk, node: tree.Name) -> Fact:
    meaning = walk.program.meanings.get(node)
    if type(meaning) is Variable:
        return walk.read_variable(meaning)
    if meaning is None or isinstance(meaning, Variable):
        return ANYTHING
    declaration = declaration_of(meaning)
    arguments = instantiate(walk, node, declaration)
    if arguments is None:
        return ANYTHING
    shape = shapes.substitute(function_type(walk, declaration), arguments) if declaration else None
    return Fact("callable", shape, callee=meaning)


def on_closure(walk: Walk, node: tree.Closure) -> Fact:
    function = walk.program.functions[node]
    closure = closure_value(walk, function, walk.captured_facts(function))
    # One with parameters is checked where it is called, or passed for a function type.
    mode = walk.mode._replace(reports=walk.mode.reports and not node.parameters, typed_sums=False)
    if mode.reports or mode.records:
        _result_of_body(walk, closure, [SHAPELESS] * len(node.parameters), mode, walk.type_arguments)
    return Fact("callable", shapes.function([UNKNOWN] * len(node.parameters), UNKNOWN), callee=closure)


def check_closure(walk: Walk, closure: ClosureValue, arguments: Sequence[Fact], wanted: Shape) -> None:
    body = closure.function.node.body
    if walk.mode.reports and isinstance(body, tree.Expr):
        result = _result_of_body(
            walk, closure, arguments, Mode(reports=True, lenient=walk.mode.lenient), walk.type_arguments
        )
        check_argument(walk, result, wanted, body, "the closure's result")


def report_unknown_result(walk: Walk, node: tree.Fn) -> None:
    message = f"cannot tell what `{node.name.text}` returns"
    walk.error("needs-type", message, node.name, "write it after the parameters, such as `-> int`")
