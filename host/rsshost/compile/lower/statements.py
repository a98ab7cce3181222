"""Lowering assignments and loops."""

from collections.abc import Callable

from rsshost.compile import ops
from rsshost.compile.facts import MAP
from rsshost.compile.ir import BREAK, CONTINUE, FALSE, ONE, TRUE, ZERO, If, Jump, Loop, Var
from rsshost.compile.lower.body import Body, execute
from rsshost.compile.lower.branching import branch
from rsshost.compile.lower.expressions import operate
from rsshost.syntax import tree

PASS_COST = 4
ENTRY_COST = 25


@execute.register
def _declaration(statement: tree.Use | tree.Struct, body: Body) -> None:
    """These say nothing at run time."""


@execute.register
def _evaluate(statement: tree.Evaluate, body: Body) -> None:
    value = body.value(statement.value)
    if body.program_value:
        body.move(body.program_value, value, statement)


@execute.register
def _let(statement: tree.Let, body: Body) -> None:
    closure = tree.bare(statement.value)
    if isinstance(closure, tree.Closure) and isinstance(statement.binding.type, tree.FunctionType):
        body.linker.closure_types[closure] = body.program.shapes[statement.binding.type]
    body.bind(statement.binding, body.value(statement.value))


@execute.register
def _assign(statement: tree.Assign, body: Body) -> None:
    if statement.operator == "=":
        value = body.value(statement.value)
    else:
        before, addend = body.values([statement.target, statement.value])
        value = operate(body, statement, "+", (before, statement.target), (addend, statement.value))
    body.assign(body.variable(statement.target), value, statement)


@execute.register
def _put(statement: tree.Put, body: Body) -> None:
    variable, operands = body.variable(statement.target), [statement.key, statement.value]
    if variable in body.linker.cells and body.linker.are_quiet(operands):
        key, value = body.values(operands)
    else:
        # The collection is read first, so the write undoes whatever its operands did to the variable.
        collection, key, value = body.values(operands, body.read(variable, statement.target))
        if collection is not body.local(variable):
            key, value = body.emit(ops.MOVE, statement, key), body.emit(ops.MOVE, statement, value)
            body.assign(variable, collection, statement)
    is_array = body.program.kinds.get(statement.target) is list
    body.cost(body.storage_cost(statement.value) + (0 if is_array else ENTRY_COST), statement)
    body.change(variable, body.linker.put, statement, key, value)


@execute.register
def _jump(statement: tree.Break | tree.Continue, body: Body) -> None:
    body.loops[-1](BREAK if isinstance(statement, tree.Break) else CONTINUE)


def _loop(
    body: Body, statement: tree.While | tree.ForRange | tree.ForMap, head: Callable[[], None], step: Callable[[], None]
) -> None:
    """`head` breaks when the loop is over. A jump within it belongs to the loop around, and is passed on by a flag."""
    flags: dict[Jump, Var] = {}

    def leave_head(jump: Jump) -> None:
        body.move(flags.setdefault(jump, Var()), TRUE, statement)
        body.block.append(BREAK)

    def leave_pass(jump: Jump) -> None:
        if jump is CONTINUE:
            step()
        body.block.append(jump)

    with body.inside([]) as block:
        body.cost(PASS_COST, statement)
        body.loops.append(leave_head)
        head()
        body.loops[-1] = leave_pass
        body.run(statement.body)
        body.loops.pop()
        step()
    for flag in flags.values():
        body.move(flag, FALSE, statement)
    body.block.append(Loop(block))
    for jump, flag in flags.items():
        with body.when(flag):
            body.loops[-1](jump)


@execute.register
def _while(statement: tree.While, body: Body) -> None:
    _loop(body, statement, lambda: branch(body, statement.condition, [], [BREAK]), lambda: None)


@execute.register
def _for_range(statement: tree.ForRange, body: Body) -> None:
    binding = statement.binding
    counter = body.program.variables[binding]

    def head() -> None:
        position, end = body.values([statement.end], body.read(counter, binding))
        test = operate(body, statement, "<=" if statement.inclusive else "<", (position, binding), (end, statement.end))
        body.block.append(If(test, [], [BREAK], body.site(statement.end)))

    def step() -> None:
        body.assign(counter, body.emit(ops.ADD, binding, body.read(counter, binding), ONE), binding)

    body.bind(binding, body.value(statement.start))
    _loop(body, statement, head, step)


@execute.register
def _for_map(statement: tree.ForMap, body: Body) -> None:
    entries, position = body.emit(ops.MOVE, statement, body.value(statement.subject)), Var()
    body.check(entries, MAP, statement.subject, "the subject of a map loop")
    keys = body.emit(ops.LOOP_KEYS, statement.subject, entries)
    count = body.emit(ops.LENGTH, statement, keys)

    def head() -> None:
        body.block.append(
            If(body.emit(ops.LESS, statement, position, count), [], [BREAK], body.site(statement.subject))
        )
        key = body.emit(ops.AT, statement.key, keys, position)
        member = body.emit(ops.GET, statement.value, entries, key)
        body.bind(statement.value, body.emit(ops.ADMIT, statement.value, member))
        body.bind(statement.key, key)

    body.move(position, ZERO, statement)
    _loop(body, statement, head, lambda: body.emit_into(position, ops.ADD, statement, position, ONE))
