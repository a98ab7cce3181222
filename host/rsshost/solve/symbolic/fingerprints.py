"""Names for code by what it does, so that two versions of a policy agree on what unchanged code gives."""

from functools import cache
from typing import Any, NamedTuple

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
from rsshost.compile.op import Op
from rsshost.solve.symbolic.terms import Term, apply


class Print(NamedTuple):
    # Equal for code that does the same to its `variables`, with all that it calls.
    name: Term
    variables: list[Var]
    # Of its statements and those of all that it calls: the op or the class, then the target and the operands.
    rows: list[list[tuple[Any, ...]]]

    def uses(self, *wanted: Op) -> bool:
        return any(row[0] in wanted for rows in self.rows for row in rows)

    @property
    def has_function_values(self) -> bool:
        operands = (operand for rows in self.rows for row in rows for operand in row[2:])
        return self.uses(ops.CLOSURE) or any(type(each) is tuple and each[0] is FunctionValue for each in operands)

    @property
    def probes(self) -> list[int]:
        return [row[2][1] for rows in self.rows for row in rows if row[0] is ops.PROBE]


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
    return Print(name, variables, [text.value for text in texts])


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
            return IRFunction if isinstance(arg.value, IRFunction) else (FunctionValue, arg.value.name)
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


def changed_functions(old: IRFunction, new: IRFunction) -> list[tuple[IRFunction, IRFunction]]:
    """The pairs whose own statements differ, and which are called from the same places of code that does not."""
    pairs, changed = [(old, new)], []
    for pair in pairs:
        (text, _, callees), (other_text, _, other_callees) = map(_describe_function, pair)
        if text is other_text:
            pairs += [each for each in dict.fromkeys(zip(callees, other_callees, strict=True)) if each not in pairs]
        else:
            changed.append(pair)
    # `==` can tell one function from two that do the same.
    is_one_to_one = all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))
    return changed if is_one_to_one else [(old, new)]
