"""Checks the top levels in the order in which they run, and then each function in text order.

The order matters: a parameter without a type takes one from the calls that were seen before its function is checked.
"""

from collections.abc import Sequence
from functools import partial

from rsshost.checker.declarations import Function
from rsshost.checker.facts import ANYTHING, PYTHON_TYPES, SHAPELESS, Fact, of_type, run_time_kinds
from rsshost.checker.inference import branches, calls, expressions, functions, loops, members, statements
from rsshost.checker.inference.checks import check_stored
from rsshost.checker.inference.concrete import check_body, is_concrete
from rsshost.checker.inference.functions import bind_parameters, report_unknown_result, walk_body
from rsshost.checker.inference.state import Mode, Output, Shared, Walk
from rsshost.checker.inference.statements import on_block
from rsshost.checker.program import Program
from rsshost.checker.rechecking import Recheck
from rsshost.checker.reporting import Reporter
from rsshost.checker.visitor import rules_in
from rsshost.syntax import tree

RULES = rules_in(expressions, members, functions, calls, statements, branches, loops)
CHECKING = Mode(reports=True, records=True, demands=True)


def infer_types(program: Program, reporter: Reporter, recheck: Recheck) -> None:
    shared = Shared(program, reporter, RULES)
    for module in program.modules:
        _check_top_level(shared, module.file)
    if any(not parameter.type for node in program.functions if type(node) is tree.Fn for parameter in node.parameters):
        _follow_bound_calls(shared, [node for module in program.modules for node in module.file.statements])
    shared.from_top_level = {parameter: passed.fact for parameter, passed in shared.passed.items()}
    called = shared.called
    order = {module: index for index, module in enumerate(program.modules)}
    for function in sorted(program.functions.values(), key=lambda function: order[function.module]):
        typed_sums = function in called and _adds_strictly(function)
        if isinstance(node := function.node, tree.Fn) and not recheck.skips(node, typed_sums, called):
            shared.called = set()
            _keep(shared, output := _check_function(shared, function, node, typed_sums))
            recheck.note(node, typed_sums, shared.called, output.facts)
            called |= shared.called

    program.demands = {node: kind for node, kind in shared.demands.items() if kind}
    for name, arguments in shared.implied.items():
        program.implied_type_arguments[name] = [run_time_kinds(argument) for argument in arguments]


def _check_top_level(shared: Shared, file: tree.File) -> None:
    block = tree.Block(file.span, file.statements)
    _keep(shared, check_body(lambda output: on_block(Walk(shared, output, CHECKING, {}), block)))


def _follow_bound_calls(shared: Shared, pending: list[tree.Node]) -> None:
    """Where a variable is bound to a call, the Rust VM also sees the calls in that function's statements."""
    seen = set()
    while pending:
        node = pending.pop()
        if isinstance(node, tree.If | tree.While | tree.ForRange | tree.ForMap | tree.Branch | tree.Block):
            pending += tree.children(node)
        value = tree.bare(node.value) if isinstance(node, tree.Let | tree.Assign) else node
        callee = shared.program.meanings.get(value.callee) if isinstance(value, tree.Call) else None
        if isinstance(callee, Function) and callee not in seen and isinstance(body := callee.node.body, tree.Block):
            seen.add(callee)
            pending.append(body)
            walk = Walk(shared, Output(), Mode(), {})
            parameters = [_written_type(shared, one) or _passed_so_far(shared, one) for one in callee.node.parameters]
            bind_parameters(walk, callee, _captured(shared, callee), parameters)
            on_block(walk, tree.Block(body.span, body.statements))


def _passed_so_far(shared: Shared, parameter: tree.Binding) -> Fact:
    return shared.passed[parameter].fact if parameter in shared.passed else SHAPELESS


def _captured(shared: Shared, function: Function) -> Sequence[Fact]:
    return shared.captured.get(function) or [ANYTHING] * len(function.captures)


def _check_function(shared: Shared, function: Function, node: tree.Fn, typed_sums: bool) -> Output:
    mode = CHECKING._replace(lenient=bool(node.type_parameters), typed_sums=typed_sums)
    parameters = [_written_type(shared, one) or _passed_type(shared, one, function) for one in node.parameters]
    if not all(one.type for one in node.parameters):
        # The kinds that calls pass serve the checks, but operators demand only those that are written.
        written = [_written_type(shared, one) or SHAPELESS for one in node.parameters]
        _walk_function(shared, function, mode._replace(reports=False), written, Output())
        mode = mode._replace(demands=False)
    output = check_body(partial(_walk_function, shared, function, mode, parameters))
    # The Rust VM takes a `number` parameter for an int, or a float, if no call passes anything else.
    narrowed = [_narrowed(shared, one, fact) for one, fact in zip(node.parameters, parameters, strict=True)]
    if output.errors and narrowed != parameters:
        retried = check_body(partial(_walk_function, shared, function, mode._replace(demands=False), narrowed))
        output.errors = retried.errors and output.errors
    return output


def _walk_function(shared: Shared, function: Function, mode: Mode, parameters: Sequence[Fact], output: Output) -> None:
    node, walk = function.node, Walk(shared, output, mode, {})
    assert isinstance(node, tree.Fn) and node.body
    for parameter, fact in zip(node.parameters, parameters, strict=True):
        output.writes.append((shared.program.variables[parameter], fact, parameter))
    result = walk_body(walk, function, _captured(shared, function), parameters)
    if node.result and node.body.value:
        wanted = shared.program.shapes[node.result]
        check_stored(walk, result, wanted, node.body.value, f"the result of `{node.name.text}`")
    elif result.kind == "unknown" and not result.shape:
        report_unknown_result(walk, node)


def _written_type(shared: Shared, parameter: tree.Binding) -> Fact | None:
    return of_type(shared.program.shapes[parameter.type], declared=True) if parameter.type else None


def _narrowed(shared: Shared, parameter: tree.Binding, fact: Fact) -> Fact:
    passed = shared.passed.get(parameter)
    if fact.kind == "number" and passed and passed.fact.kind in ("int", "float"):
        return fact._replace(kind=passed.fact.kind)
    return fact


def _passed_type(shared: Shared, parameter: tree.Binding, function: Function) -> Fact:
    """The type of a parameter that has none written."""
    passed, name = shared.passed.get(parameter), parameter.name.text
    help = f"write its type: `{name}: map`, `{name}: int`, ..."
    if passed and passed.conflict and (passed.untyped or _adds_strictly(function)):
        message = f"`{name}` is given values of different types by different calls"
        shared.reporter.error("mixed-types", message, passed.conflict.span, "write a generic function")
    elif not passed or not is_concrete([(shared.from_top_level.get(parameter, SHAPELESS), parameter)]):
        reassigned = shared.program.variables[parameter].reassigned  # Then the assignment gives it a type.
        if not (reassigned or shared.truncated or function.module.file.damaged):
            message = f"the parameter `{name}` has no type, and no call from the top level gives it one"
            shared.reporter.error("needs-type", message, parameter.name.span, help)
    elif not passed.conflict:
        fact = passed.fact._replace(optional=False, declared=False)
        return fact._replace(kind=fact.shape.kind) if fact.shape and fact.kind == "unknown" else fact
    return ANYTHING


def _keep(shared: Shared, output: Output) -> None:
    shared.program.facts.update(output.facts)
    for node, fact in output.facts.items():
        if fact.kind in PYTHON_TYPES and type(node) is not tree.Binding:
            shared.program.kinds[node] = PYTHON_TYPES[fact.kind]  # type: ignore[index]
    for error in output.errors:
        shared.reporter.add(error)


def _adds_strictly(function: Function) -> bool:
    """Once such a function is called, each `+` in it must have a known kind."""
    return function.adds_parameter and not function.captures
