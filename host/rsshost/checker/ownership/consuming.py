"""Finds the parameters that consume their argument: those that a function hands back as its result."""

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.forms import variable_of
from rsshost.checker.program import Program
from rsshost.runtime.walks import reached
from rsshost.syntax import tree


def consuming_parameters(program: Program) -> set[Variable]:
    returned = [one for function in program.functions.values() for one in _returned(program, function)]
    if not returned:
        return set()
    passed_to: dict[Variable, list[Variable]] = {}
    for function in program.functions.values():
        for call in function.calls:
            for parameter, argument, _ in passed_variables(program, call):
                if argument.role == "parameter":
                    passed_to.setdefault(parameter, []).append(argument)
    return {*reached(returned, lambda parameter: passed_to.get(parameter, ()))}


def passed_variables(program: Program, call: tree.Call) -> list[tuple[Variable, Variable, tree.Expr]]:
    """Each parameter of a function that is called by name, with the bare variable that it is given, and where."""
    callee = program.meanings.get(call.callee)
    pairs = zip(callee.node.parameters if isinstance(callee, Function) else (), call.arguments, strict=False)
    return [(program.variables[one], given, place) for one, place in pairs if (given := variable_of(program, place))]


def only_returned(program: Program, function: Function) -> Variable | None:
    """The variable that is all of a function's body."""
    body = function.node.body
    return variable_of(program, body.value) if isinstance(body, tree.Block) and not body.statements else None


def _returned(program: Program, function: Function) -> list[Variable]:
    body = function.node.body
    if not isinstance(body, tree.Block) or not (result := variable_of(program, body.value)):
        return []
    found = []
    for statement in body.statements:
        if isinstance(statement, tree.Let):
            target: Variable | None = program.variables[statement.binding]
        elif isinstance(statement, tree.Assign) and statement.operator == "=":
            target = variable_of(program, statement.target)
        else:
            continue
        source = variable_of(program, statement.value) if target is result else None
        if source and source.role == "parameter" and source.uses[-1].span.end <= statement.span.end:
            found.append(source)
    return found
