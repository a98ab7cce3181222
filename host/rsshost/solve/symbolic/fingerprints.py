"""Names for code by what it does, so that two versions of a policy agree on what unchanged code gives."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from rsshost.compile import ops
from rsshost.compile.ir import (
    Atom,
    Block,
    Const,
    FunctionValue,
    If,
    IRFunction,
    Jump,
    Let,
    Static,
    Var,
    flatten,
    identity,
)
from rsshost.solve.symbolic.terms import Term, apply


class Print(NamedTuple):
    # Equal for code that does the same to its `variables`, with all that it calls.
    name: Term
    variables: list[Var]
    # Those in it and in all that it calls. With None among them, it calls a value, and so may reach any.
    probes: list[int | None]


def of_block(block: Block, leading: list[Var]) -> Print:
    text, variables, callees = _describe(block, leading)
    functions, texts = [*dict.fromkeys(callees)], [text]
    places = [[functions.index(callee) for callee in callees]]
    for function in functions:
        text, _, callees = _describe_function(function)
        functions += [callee for callee in dict.fromkeys(callees) if callee not in functions]
        texts.append(text)
        places.append([functions.index(callee) for callee in callees])
    name = apply((*texts, *map(tuple, places)), "Node")
    return Print(name, variables, [probe for text in texts for probe in _probes(text)])


@cache
def of_function(function: IRFunction) -> Print:
    return of_block(function.body, [*function.parameters, function.result])


@cache
def _describe_function(function: IRFunction) -> tuple[Term, list[Var], list[IRFunction]]:
    return _describe(function.body, [*function.parameters, function.result])


def _describe(block: Block, leading: list[Var]) -> tuple[Term, list[Var], list[IRFunction]]:
    """Leaves out names, places and the texts of errors. A Term holds the description, since it compares at once."""
    variables = {variable: at for at, variable in enumerate(leading)}
    callees: list[IRFunction] = []

    def atom(arg: Atom | None) -> object:
        if not isinstance(arg, Const):
            return arg and variables.setdefault(arg, len(variables))
        if isinstance(arg.value, IRFunction | FunctionValue):
            callees.append(arg.value if isinstance(arg.value, IRFunction) else arg.value.function)
            return type(arg.value)
        return (Static, arg.value.index) if isinstance(arg.value, Static) else identity(arg)

    rows: list[tuple[object, ...]] = [(len(leading),)]
    for statement in flatten(block):
        if isinstance(statement, Let):
            args = statement.args[:2] if statement.op is ops.CHECK else statement.args
            rows += [(statement.op, atom(statement.target), *map(atom, args))] * (statement.op is not ops.COST)
        elif isinstance(statement, If):
            rows.append((If, atom(statement.test), _size(statement.then), _size(statement.otherwise)))
        else:
            rows.append((statement,) if isinstance(statement, Jump) else (type(statement), _size(statement.body)))
    return apply(tuple(rows), "Node"), [*variables], callees


def _size(block: Block) -> int:
    return sum(not (isinstance(statement, Let) and statement.op is ops.COST) for statement in block)


@cache
def _probes(text: Term) -> list[int | None]:
    def found() -> Iterator[int | None]:
        for op, *rest in text.value:
            if op is ops.PROBE or op is ops.CALL_VALUE:
                yield rest[1][1] if op is ops.PROBE else None

    return [*found()]
