"""The intermediate form to Python `ast`.

Script text reaches Python only as constants: every name is made here or stands in an op's template. A node's line
number is the index of its site, so a Python traceback gives the RSS call stack at no cost to a call that succeeds.
"""

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from attrs import Factory, define

from rsshost.compile import ops
from rsshost.compile.ir import (
    BREAK,
    Atom,
    Block,
    Const,
    FunctionValue,
    If,
    IRFunction,
    Jump,
    Let,
    Loop,
    Site,
    Static,
    Var,
    constant,
    count_uses,
    lets,
)
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.stack import deep

HOLES = ("a", "b", "c", "d")
# How many pure expressions may be nested into one.
MAX_MERGED = 24


LOAD, STORE = ast.Load(), ast.Store()
Place = dict[str, Any]
# The line of the empty site. A name or a constant cannot fail, so one node on this line can stand in many places.
NOWHERE: Place = {"lineno": 1, "col_offset": 0}
# Makes one node of a template from the target's name, the operands and the place.
NodeMaker = Callable[[str, list[ast.expr], Place], Any]


class Template(NamedTuple):
    statements: list[NodeMaker]
    # If the whole template is `t = expression`.
    expression: NodeMaker | None
    # The operands that it names more or less than once.
    repeated: set[int]
    # The operands that must be variables, since Python warns of a literal beside `is` or before `[`.
    named: set[int]
    # It names an operand after it has set the target.
    reads_late: bool


@lru_cache(4096)
def _name(name: str, context: ast.expr_context) -> ast.Name:
    return ast.Name(name, context, **NOWHERE)


def _position(node: ast.AST) -> int | None:
    """Of the operand that a node of a template stands for."""
    return HOLES.index(node.id) if isinstance(node, ast.Name) and node.id in HOLES else None


@cache
def _template(text: str) -> Template:
    module = ast.parse(text)
    nodes = list(ast.walk(module))
    names = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    holes = Counter(map(_position, nodes))
    fixed = max((position + 1 for position, hole in enumerate(HOLES) if names[hole]), default=0)
    suspect = [node.value for node in nodes if isinstance(node, ast.Subscript)]
    for node in nodes:
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            suspect += [node.left, *node.comparators]
    first = module.body[0]
    is_expression = len(module.body) == names["t"] == 1 and text.startswith("t = ")
    return Template(
        [_maker(statement, fixed) for statement in module.body if not isinstance(statement, ast.Pass)],
        _maker(first.value, fixed) if is_expression and isinstance(first, ast.Assign) else None,
        {position for position in range(fixed if names["rest"] else len(HOLES)) if holes[position] != 1},
        {position for position in map(_position, suspect) if position is not None},
        any(isinstance(node, ast.Name) and node.lineno > 1 and _position(node) is not None for node in nodes),
    )


def _maker(node: ast.AST, fixed: int) -> NodeMaker:
    """It is compiled, since most of the time of emitting goes to the functions that this returns."""

    def making(node: Any) -> str:
        match node:
            case ast.Name() if (position := _position(node)) is not None:
                return f"operands[{position}]"
            case ast.Name(id=name, ctx=context):
                return f"name({'target' if name == 't' else repr(name)}, {type(context).__name__.upper()})"
            case ast.Dict(keys=[None]):
                return "ast.Dict(operands[::2], operands[1::2], **place)"
            case ast.Starred(value=ast.Name(id="rest")):
                return f"*operands[{fixed}:]"
            case ast.AST():
                fields = [making(getattr(node, name)) for name in node._fields]
                return f"ast.{type(node).__name__}({', '.join(fields + ['**place'] * bool(node._attributes))})"
        return f"[{', '.join(map(making, node))}]" if type(node) is list else repr(node)

    names = {"ast": ast, "name": _name, "LOAD": LOAD, "STORE": STORE}
    return eval(f"lambda target, operands, place: {making(node)}", names)  # type: ignore[no-any-return]


class Pending(NamedTuple):
    """A pure expression that is read once. It is written where it is read, if nothing else comes between."""

    node: ast.expr
    reads: set[Atom]
    merged: int


@define
class Emitter:
    # For each line, from 1.
    sites: list[Site] = Factory(lambda: [()])
    lookups: dict[int, str] = Factory(dict)
    builtins: dict[Builtin, str] = Factory(dict)
    _functions: dict[IRFunction, str] = Factory(dict)
    _values: dict[FunctionValue, str] = Factory(dict)
    _locals: dict[Atom, str] = Factory(dict)
    _single: set[Atom | None] = Factory(set)
    _pending: dict[Atom, Pending] = Factory(dict)
    _place: Place = Factory(dict)
    _places: dict[Site, Place] = Factory(lambda: {(): NOWHERE})

    def definitions(self, functions: list[IRFunction]) -> Iterator[ast.stmt]:
        yield from map(self._function, functions)
        for value, name in self._values.items():
            header = Const(value.name), Const(value.function), Const(value.arity)
            yield from self._fill(_template(str(ops.CLOSURE.template)), name, [*map(self._operand, header)])

    def name_of(self, function: IRFunction) -> str:
        return self._functions.setdefault(function, f"function_{len(self._functions)}")

    def _function(self, function: IRFunction) -> ast.stmt:
        reads, writes = count_uses(function)
        statements = lets(function.body)
        writes.update(var for let in statements if let.op is ops.FORGET for var in constant(let.args[0]))
        self._locals, self._single = {}, {var for var, count in reads.items() if count == writes[var] == 1}
        self._move_to(())
        definition: Any = ast.parse("def f(): pass").body[0]
        names = ["meter"] * (not function.is_root) + [*map(self._local, function.parameters)]
        definition.name, definition.args.args = self.name_of(function), [ast.arg(name, **self._place) for name in names]
        definition.body = self._statements(function.body)
        result = self._consume(function.result, definition.body)
        definition.body.append(ast.Return(result, **self._place))
        return definition  # type: ignore[no-any-return]

    @deep
    def _block(self, block: Block) -> list[ast.stmt]:
        body = self._statements(block)
        self._flush(body)
        return body or [ast.Pass(**self._place)]

    def _statements(self, block: Block) -> list[ast.stmt]:
        body: list[ast.stmt] = []
        for statement in block:
            match statement:
                case Let(op=ops.FORGET):
                    self._flush(body)
                    names: list[ast.expr] = [_name(self._local(var), STORE) for var in constant(statement.args[0])]
                    body.append(ast.Assign(names, ast.Constant(None, **NOWHERE), **self._place))
                case Let():
                    self._let(statement, body)
                case If():
                    body.append(self._if(statement, body))
                case Loop(each=(item, items)):
                    source, place = self._consume(items, body), self._place
                    target = _name(self._local(item), STORE)
                    body.append(ast.For(target, source, self._block(statement.body), [], **place))
                case Loop():
                    # CPython 3.11 warms up a function by the jump that ends `while True`, but not `while test`.
                    forever, place = self._consume(Const(True), body), self._place
                    body.append(ast.While(forever, self._block(statement.body), [], **place))
                case Jump():
                    self._flush(body)
                    body.append((ast.Break if statement is BREAK else ast.Continue)(**self._place))
        return body

    def _if(self, statement: If, body: list[ast.stmt]) -> ast.stmt:
        test, place = self._consume(statement.test, body), self._place
        if not statement.then:
            return ast.If(ast.UnaryOp(ast.Not(), test, **place), self._block(statement.otherwise), [], **place)
        then, otherwise = self._block(statement.then), self._block(statement.otherwise) if statement.otherwise else []
        return ast.If(test, then, otherwise, **place)

    def _let(self, let: Let, body: list[ast.stmt]) -> None:
        text = let.op.template
        template = _template(text if isinstance(text, str) else text(let))
        waiting = []
        for position, arg in enumerate(let.args):
            if arg in self._pending:
                if (
                    position in template.repeated
                    or position in template.named
                    or self._pending[arg].merged > MAX_MERGED
                ):
                    self._store(arg, body)
                else:
                    waiting.append(self._pending[arg])
        self._move_to(let.site)
        operands = [self._pending.pop(arg).node if arg in self._pending else self._operand(arg) for arg in let.args]
        for position in template.named:
            if isinstance(operands[position], ast.Constant):
                body += self._fill(_template("t = a"), name := self._local(Var()), [operands[position]])
                operands[position] = _name(name, LOAD)
        reads = set(let.args)
        for each in waiting:
            reads |= each.reads
        if let.op.pure and template.expression and let.target and let.target in self._single:
            node = template.expression("", operands, self._place)
            self._pending[let.target] = Pending(node, reads, 1 + sum([each.merged for each in waiting]))
            return
        self._flush(body)
        if let.op is ops.FIELD:
            self._note_lookup(let, operands[0])
        target = self._local(let.target) if let.target else "_"
        if let.target in reads and template.reads_late and not let.op.in_place:
            body += self._fill(template, "_", operands)
            operands, template = [_name("_", LOAD)], _template("t = a")
        made = self._fill(template, target, operands)
        # `x = f()` and then `t = x` become `t = f()`, if nothing else reads `x`.
        match body[-1:] + made[:1]:
            case [ast.Assign([ast.Name(held)]) as last, ast.Assign(targets, ast.Name(read))] if held == read:
                if read == self._locals.get(let.args[0]) and let.args[0] in self._single and 0 not in template.repeated:
                    last.targets, made = targets, made[1:]
        body += made

    def _note_lookup(self, let: Let, holder: Any) -> None:
        """Records which variable holds the map. A line has room for one, so another gets a line of its own."""
        name = holder.id
        if self.lookups.setdefault(self._place["lineno"], name) != name:
            del self._places[let.site]
            self._move_to(let.site)
            self.lookups[self._place["lineno"]] = name

    def _fill(self, template: Template, target: str, operands: list[ast.expr]) -> list[ast.stmt]:
        return [make(target, operands, self._place) for make in template.statements]

    def _consume(self, atom: Atom, body: list[ast.stmt]) -> ast.expr:
        node = self._pending.pop(atom).node if atom in self._pending else self._operand(atom)
        self._flush(body)
        return node

    def _flush(self, body: list[ast.stmt]) -> None:
        for var in list(self._pending):
            self._store(var, body)

    def _store(self, var: Atom, body: list[ast.stmt]) -> None:
        body += self._fill(_template("t = a"), self._local(var), [self._pending.pop(var).node])

    def _move_to(self, site: Site) -> None:
        if (place := self._places.get(site)) is None:
            self.sites.append(site)
            place = self._places[site] = {"lineno": len(self.sites), "col_offset": 0}
        self._place = place

    def _local(self, var: Atom) -> str:
        return self._locals.get(var) or self._locals.setdefault(var, f"v{len(self._locals)}")

    def _operand(self, atom: Atom) -> ast.expr:
        if isinstance(atom, Var):
            return _name(self._local(atom), LOAD)
        match value := atom.value:
            case IRFunction():
                name = self.name_of(value)
            case FunctionValue():
                name = self._values.setdefault(value, f"value_{len(self._values)}")
            case Builtin():
                name = self.builtins.setdefault(value, f"builtin_{len(self.builtins)}")
            case _:
                return ast.Constant(value.index if isinstance(value, Static) else value, **NOWHERE)
        return _name(name, LOAD)
