"""The state of lowering one function, and the steps that expressions and statements have in common."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import singledispatch

from attrs import Factory, define

from rsshost.checker import declarations as checked
from rsshost.checker.facts import run_time_kinds
from rsshost.checker.forms import variable_of
from rsshost.checker.program import Program
from rsshost.checker.shapes import Shape, required
from rsshost.compile import ops
from rsshost.compile.domain import NULL
from rsshost.compile.ir import Atom, Block, Const, If, Jump, Let, Site, Var
from rsshost.compile.lower.unit import Unit
from rsshost.compile.op import Op
from rsshost.runtime.errors import Frame
from rsshost.runtime.stack import deep
from rsshost.runtime.values import ANY, Kinds, name_kinds
from rsshost.syntax import tree

# Steps for storing a value in a collection. They pay for the memory that it keeps alive, which making it did not.
_STORAGE_COST = {bool: 2, type(None): 2, int: 8, float: 8, str: 20, bytes: 20}
_COLLECTION_STORAGE_COST = 100


@singledispatch
def evaluate(expr: tree.Expr, builder: "Builder") -> Atom:
    raise NotImplementedError(expr)


@singledispatch
def execute(statement: tree.Statement, builder: "Builder") -> None:
    raise NotImplementedError(statement)


@define(eq=False)
class Builder:
    unit: Unit
    name: str
    depth: Atom
    function: checked.Function | None = None
    # The callable that this function runs as, if it was called as one or holds captures.
    itself: Var | None = None
    # At a top level, outside any expression: where an expression statement leaves its value.
    program_value: Var | None = None
    block: Block = Factory(list)
    # What holds each variable's value, or its cell; and each nested function's latest callable.
    locals: dict[checked.Variable | checked.Function, Var] = Factory(dict)
    # Statements that must come first in the function, though found to be needed later.
    prologue: Block = Factory(list)
    # For each loop around, how to break or continue it.
    loops: list[Callable[[Jump], None]] = Factory(list)
    literal_kinds: dict[tree.Expr, type | None] = Factory(dict)
    nesting: int = 0
    assignments: int = 0
    _temporary: Var | None = None

    @property
    def program(self) -> Program:
        return self.unit.program

    # Emitting

    def emit(self, op: Op, node: tree.Node, *args: Atom) -> Var:
        self._temporary = Var()
        self.emit_into(self._temporary, op, node, *args)
        return self._temporary

    def emit_into(self, target: Var | None, op: Op, node: tree.Node, *args: Atom) -> None:
        self.block.append(Let(target, op, args, self.site(node)))

    def site(self, node: tree.Node) -> Site:
        return (Frame(self.name, node.span),)

    def move(self, target: Var, value: Atom, node: tree.Node) -> None:
        last = self.block[-1] if self.block else None
        if isinstance(last, Let) and last.target is value is self._temporary and not last.op.in_place:
            target.guess = target.guess or self._temporary.guess
            self.block[-1] = Let(target, last.op, last.args, last.site)
        else:
            self.emit_into(target, ops.MOVE, node, value)

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        self.nesting += 1
        yield block
        self.block = outer
        self.nesting -= 1

    @contextmanager
    def when(self, test: Atom) -> Iterator[None]:
        with self.inside([]) as then:
            yield
        self.block.append(If(test, then, []))

    def either(self, test: Atom, node: tree.Node, *sides: Callable[[], Atom], site: Site = ()) -> Var:
        """The value that the first side gives if the test holds, and otherwise that of the second."""
        result, blocks = Var(), tuple[Block, Block](([], []))
        for block, side in zip(blocks, sides, strict=True):
            with self.inside(block):
                self.move(result, side(), node)
        self.block.append(If(test, *blocks, site))
        return result

    def check(self, value: Atom, kinds: Kinds, node: tree.Node, subject: str) -> None:
        if kinds != ANY:
            guess(value, kinds)
            self.emit_into(None, ops.CHECK, node, value, Const(kinds), Const(f"{subject} must be {name_kinds(kinds)}"))

    def conform(self, value: Atom, kinds: Kinds, node: tree.Node, subject: str) -> Atom:
        """Checks a value against a declared type. JSON writers drop `.0`, so an int is read as the float wanted."""
        if float in kinds and int not in kinds:
            guess(value, kinds)
            value = self.emit(ops.WIDEN, node, value)
        self.check(value, kinds, node, subject)
        return value

    def cost(self, steps: int, node: tree.Node) -> None:
        self.emit_into(None, ops.COST, node, Const(steps))

    def storage_cost(self, expr: tree.Expr) -> int:
        kind = bool if isinstance(expr, tree.Literal) else self.program.kinds.get(expr, object)
        return _STORAGE_COST.get(kind, _COLLECTION_STORAGE_COST)

    def probe(self, node: tree.Node, *values: Atom) -> None:
        if node in self.unit.probes:
            self.emit_into(None, ops.PROBE, node, Const(self.unit.probes[node]), *(values or [Const(None)]))

    # Expressions and statements

    @deep
    def value(self, expr: tree.Expr) -> Atom:
        value = self.unit.overrides.get(expr, evaluate)(expr, self)
        if kind := self.program.kinds.get(expr):
            guess(value, frozenset({kind}))
        self.probe(expr, value)
        return value

    def values(self, exprs: Sequence[tree.Expr], *earlier: Atom) -> list[Atom]:
        """Left to right. A variable is set aside first if a later operand, being an if-expression, assigns any."""
        found = [(value, len(self.block), self.assignments) for value in earlier]
        for expr in exprs:
            found.append((self.value(expr), len(self.block), self.assignments))
        values = []
        for value, position, assignments in reversed(found):
            if assignments != self.assignments and isinstance(value, Var):
                self.block.insert(position, Let(kept := Var(value.guess), ops.MOVE, (value,), ()))
                value = kept
            values.append(value)
        return values[::-1]

    def run(self, block: tree.Block) -> None:
        self.probe(block)
        self.run_all(block.statements)

    @deep
    def run_all(self, statements: list[tree.Statement]) -> None:
        for statement in statements:
            self.probe(statement)
            execute(statement, self)

    def run_to_value(self, block: tree.Block) -> tree.Expr:
        """Lowers the statements of a block that has a value, and returns the expression that is left."""
        assert block.value
        program_value, self.program_value = self.program_value, None
        self.run(block)
        self.program_value = program_value
        return block.value

    # Variables

    def local(self, variable: checked.Variable) -> Var:
        """The variable itself or, if closures share it, its cell."""
        if variable not in self.locals:
            self.locals[variable] = Var(name=variable.name)
            if variable in self.unit.cells:
                with self.inside(self.prologue):
                    self.emit_into(self.locals[variable], ops.NEW_CELL, variable.declaration, Const(None))
        return self.locals[variable]

    def read(self, variable: checked.Variable, node: tree.Node) -> Var:
        local = self.local(variable)
        return self.emit(ops.LOAD, node, local) if variable in self.unit.cells else local

    def assign(self, variable: checked.Variable, value: Atom, node: tree.Node) -> None:
        self.assignments += 1
        if variable in self.unit.cells:
            self.emit_into(None, ops.STORE, node, self.local(variable), value)
        else:
            self.move(self.local(variable), value, node)

    def bind(self, binding: tree.Binding, value: Atom) -> None:
        variable = self.program.variables[binding]
        guess(value, kinds := self.kinds(binding.type))
        if variable not in self.unit.cells:
            guess(self.local(variable), kinds)
        self.assign(variable, value, binding)

    def change(self, variable: checked.Variable, op: Op, node: tree.Node, *args: Atom) -> None:
        """Apply an in-place op to a variable's collection."""
        self.assignments += 1
        local = self.local(variable)
        if variable in self.unit.cells:
            collection = self.emit(ops.BORROW_MUT, node, local)
            self.emit_into(collection, op, node, collection, *args)
            self.emit_into(None, ops.END_BORROW_MUT, node, local, collection)
            return
        args = tuple(self.emit(ops.MOVE, node, arg) if arg is local else arg for arg in args)
        self.emit_into(local, op, node, local, *args)

    def variable(self, name: tree.Expr) -> checked.Variable:
        variable = variable_of(self.program, name)
        assert variable
        return variable

    def kinds(self, annotation: tree.Type | None, arguments: Mapping[str, Kinds] | None = None) -> Kinds:
        return allowed_kinds(self.program.shapes[annotation] if annotation else None, arguments)


def guess(value: Atom, kinds: Kinds) -> None:
    likely = kinds - {type(None)}
    if isinstance(value, Var) and value.guess is None and len(likely) == 1:
        (value.guess,) = likely


def allowed_kinds(shape: Shape | None, arguments: Mapping[str, Kinds] | None = None) -> Kinds:
    """The outer kinds that a type allows. A type parameter allows those of its argument, or any."""
    if shape is None:
        return ANY
    inner = required(shape)
    if arguments and inner.form == "parameter" and inner.names[0] in arguments:
        return arguments[inner.names[0]] | (NULL if inner is not shape else frozenset())
    return run_time_kinds(shape)
