"""Lowering assignments and loops."""

from collections.abc import Callable

from rsshost.compile import ops
from rsshost.compile.domain import MAP
from rsshost.compile.ir import BREAK, CONTINUE, FALSE, ONE, TRUE, ZERO, If, Jump, Loop, Var
from rsshost.compile.lower.branching import branch
from rsshost.compile.lower.builder import Builder, execute
from rsshost.compile.lower.expressions import operate
from rsshost.syntax import tree

PASS_COST = 4
ENTRY_COST = 25


@execute.register
def _declaration(statement: tree.Use | tree.Struct, builder: Builder) -> None:
    """These say nothing at run time."""


@execute.register
def _evaluate(statement: tree.Evaluate, builder: Builder) -> None:
    value = builder.value(statement.value)
    if builder.program_value:
        builder.move(builder.program_value, value, statement)


@execute.register
def _let(statement: tree.Let, builder: Builder) -> None:
    closure = tree.bare(statement.value)
    if isinstance(closure, tree.Closure) and isinstance(statement.binding.type, tree.FunctionType):
        builder.unit.closure_types[closure] = builder.program.shapes[statement.binding.type]
    builder.bind(statement.binding, builder.value(statement.value))


@execute.register
def _assign(statement: tree.Assign, builder: Builder) -> None:
    if statement.operator == "=":
        value = builder.value(statement.value)
    else:
        before, addend = builder.values([statement.target, statement.value])
        value = operate(builder, statement, "+", (before, statement.target), (addend, statement.value))
    builder.assign(builder.variable(statement.target), value, statement)


@execute.register
def _put(statement: tree.Put, builder: Builder) -> None:
    variable, operands = builder.variable(statement.target), [statement.key, statement.value]
    if variable in builder.unit.cells and builder.unit.assign_nothing(operands):
        key, value = builder.values(operands)
    else:
        # The collection is read first, so the write undoes whatever its operands did to the variable.
        collection, key, value = builder.values(operands, builder.read(variable, statement.target))
        if collection is not builder.local(variable):
            key, value = builder.emit(ops.MOVE, statement, key), builder.emit(ops.MOVE, statement, value)
            builder.assign(variable, collection, statement)
    is_array = builder.program.kinds.get(statement.target) is list
    builder.cost(builder.storage_cost(statement.value) + (0 if is_array else ENTRY_COST), statement)
    builder.change(variable, builder.unit.put, statement, key, value)


@execute.register
def _jump(statement: tree.Break | tree.Continue, builder: Builder) -> None:
    builder.loops[-1](BREAK if isinstance(statement, tree.Break) else CONTINUE)


def _loop(
    builder: Builder,
    statement: tree.While | tree.ForRange | tree.ForMap,
    head: Callable[[], None],
    step: Callable[[], None],
) -> None:
    """`head` breaks when the loop is over. A jump within it belongs to the loop around, and is passed on by a flag."""
    flags: dict[Jump, Var] = {}

    def leave_head(jump: Jump) -> None:
        builder.move(flags.setdefault(jump, Var()), TRUE, statement)
        builder.block.append(BREAK)

    def leave_pass(jump: Jump) -> None:
        if jump is CONTINUE:
            step()
        builder.block.append(jump)

    with builder.inside([]) as block:
        builder.cost(PASS_COST, statement)
        builder.loops.append(leave_head)
        head()
        builder.loops[-1] = leave_pass
        builder.run(statement.body)
        builder.loops.pop()
        step()
    for flag in flags.values():
        builder.move(flag, FALSE, statement)
    builder.block.append(Loop(block))
    for jump, flag in flags.items():
        with builder.when(flag):
            builder.loops[-1](jump)


@execute.register
def _while(statement: tree.While, builder: Builder) -> None:
    _loop(builder, statement, lambda: branch(builder, statement.condition, [], [BREAK]), lambda: None)


@execute.register
def _for_range(statement: tree.ForRange, builder: Builder) -> None:
    binding = statement.binding
    counter = builder.program.variables[binding]

    def head() -> None:
        position, end = builder.values([statement.end], builder.read(counter, binding))
        test = operate(
            builder, statement, "<=" if statement.inclusive else "<", (position, binding), (end, statement.end)
        )
        builder.block.append(If(test, [], [BREAK], builder.site(statement.end)))

    def step() -> None:
        builder.assign(counter, builder.emit(ops.ADD, binding, builder.read(counter, binding), ONE), binding)

    builder.bind(binding, builder.value(statement.start))
    _loop(builder, statement, head, step)


@execute.register
def _for_map(statement: tree.ForMap, builder: Builder) -> None:
    entries, position = builder.emit(ops.MOVE, statement, builder.value(statement.subject)), Var()
    builder.check(entries, MAP, statement.subject, "the subject of a map loop")
    keys = builder.emit(ops.LOOP_KEYS, statement.subject, entries)
    count = builder.emit(ops.LENGTH, statement, keys)

    def head() -> None:
        builder.block.append(
            If(builder.emit(ops.LESS, statement, position, count), [], [BREAK], builder.site(statement.subject))
        )
        key = builder.emit(ops.AT, statement.key, keys, position)
        member = builder.emit(ops.GET, statement.value, entries, key)
        builder.bind(statement.value, builder.emit(ops.ADMIT, statement.value, member))
        builder.bind(statement.key, key)

    builder.move(position, ZERO, statement)
    _loop(builder, statement, head, lambda: builder.emit_into(position, ops.ADD, statement, position, ONE))
