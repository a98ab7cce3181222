"""The syntax tree. Nodes compare by identity, so later passes keep what they learn in tables keyed by node."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, get_args

from attrs import define, fields

from rsshost.runtime.source import Span

Scalar = bool | int | float | str | bytes | None


@define(eq=False)
class Node:
    span: Span


@define(eq=False)
class Word(Node):
    """A name where it is declared, or one that is no expression: a field, a path segment."""

    text: str


# Types


@define(eq=False)
class Type(Node):
    pass


@define(eq=False)
class NamedType(Type):
    """`int`, `null`, `map<T>`, `array`, a struct or a type parameter."""

    name: Word
    arguments: list[Type]


@define(eq=False)
class BracketType(Type):
    """`[T]`, `[A, B]`, or with `repeats`, `[A, B...]`."""

    items: list[Type]
    repeats: bool


@define(eq=False)
class ArrayType(Type):
    """`T[]`"""

    item: Type


@define(eq=False)
class OptionalType(Type):
    inner: Type


@define(eq=False)
class FunctionType(Type):
    parameters: list[Type]
    result: Type


@define(eq=False)
class Binding(Node):
    """A name that gets a value: of a `let`, a parameter, a loop or a `Some(name)`. Also a struct's field."""

    name: Word
    type: Type | None = None


# Expressions


@define(eq=False)
class Expr(Node):
    pass


@define(eq=False)
class Statement(Node):
    pass


@define(eq=False)
class Block(Node):
    """Statements in braces. That of a function or an if-expression has a `value`, with or without a `;` after it."""

    statements: list[Statement]
    value: Expr | None = None


@define(eq=False)
class Literal(Expr):
    """A minus before an int is part of the literal only in -9223372036854775808."""

    value: Scalar


@define(eq=False)
class Name(Expr):
    """`a`, `a::<T>` or, only as the callee of a call, `m::f`."""

    path: list[Word]
    type_arguments: list[Type]

    @property
    def text(self) -> str:
        return "::".join(word.text for word in self.path)


@define(eq=False)
class Group(Expr):
    """Parentheses. They matter to the formatter alone: see `bare`."""

    inner: Expr


@define(eq=False)
class Array(Expr):
    """`[a, b]`, or `{a, b}`."""

    items: list[Expr]


@define(eq=False)
class Entry(Node):
    """A bare NAME key is a string Literal. With no key, the entry takes the next of 0, 1, ..."""

    key: Expr | None
    value: Expr


@define(eq=False)
class Map(Expr):
    entries: list[Entry]


@define(eq=False)
class Unary(Expr):
    """`-`, `!`, `&` or `&mut`."""

    operator: str
    operand: Expr


@define(eq=False)
class Binary(Expr):
    operator: str
    left: Expr
    right: Expr


@define(eq=False)
class Call(Expr):
    callee: Name
    arguments: list[Expr]


@define(eq=False)
class Index(Expr):
    """`a[k]` and `a.name`, or with `optional`, `a?.[k]` and `a?.name`. A name is a string Literal spanning the name."""

    subject: Expr
    key: Expr
    optional: bool = False


@define(eq=False)
class Slice(Expr):
    subject: Expr
    start: Expr | None
    end: Expr | None


@define(eq=False)
class Method(Expr):
    """`.length`, `.keys` and `.copy()`, or with an argument, `.has(k)` and `.unwrap_or(d)`."""

    subject: Expr
    name: Word
    argument: Expr | None = None


@define(eq=False)
class Branch(Node):
    condition: Expr
    body: Block


@define(eq=False)
class IfExpr(Expr):
    """An else-if chain is one node."""

    branches: list[Branch]
    otherwise: Block


@define(eq=False)
class Pattern(Node):
    pass


@define(eq=False)
class LiteralPattern(Pattern):
    """An int, a string, bytes or `null`."""

    value: Scalar


@define(eq=False)
class NonePattern(Pattern):
    pass


@define(eq=False)
class KindPattern(Pattern):
    """`Some(int)` or `Some(Int)`; `kind` is in lower case, and may be `number`."""

    kind: str


@define(eq=False)
class SomePattern(Pattern):
    binding: Binding


@define(eq=False)
class Wildcard(Pattern):
    pass


@define(eq=False)
class Arm(Node):
    pattern: Pattern
    value: Expr


@define(eq=False)
class Match(Expr):
    """The last arm, and no other, is a Wildcard."""

    subject: Expr
    arms: list[Arm]


@define(eq=False)
class Closure(Expr):
    parameters: list[Binding]
    body: Expr


@define(eq=False)
class Invalid(Expr):
    """Stands for source that was reported as wrong, so that checking can go on without a cascade."""


@define(eq=False)
class Misuse(Invalid):
    """A foreign method or loop. What to write instead depends on the type of its subject: see `advice`."""

    subject: Expr
    reported_at: int
    advise: Callable[[Any], Any]


# Statements


@define(eq=False)
class Evaluate(Statement):
    value: Expr


@define(eq=False)
class Let(Statement):
    binding: Binding
    mutable: bool
    value: Expr


@define(eq=False)
class Assign(Statement):
    """`=` or `+=`."""

    target: Name
    operator: str
    value: Expr


@define(eq=False)
class Put(Statement):
    """`a[k] = v` and `a.name = v`, with the key as in Index."""

    target: Name
    key: Expr
    value: Expr


@define(eq=False)
class If(Statement):
    branches: list[Branch]
    otherwise: Block | None


@define(eq=False)
class While(Statement):
    condition: Expr
    body: Block


@define(eq=False)
class ForRange(Statement):
    binding: Binding
    mutable: bool
    start: Expr
    end: Expr
    inclusive: bool
    body: Block


@define(eq=False)
class ForMap(Statement):
    key: Binding
    value: Binding
    subject: Name
    body: Block


@define(eq=False)
class Break(Statement):
    pass


@define(eq=False)
class Continue(Statement):
    pass


@define(eq=False)
class Fn(Statement):
    """`fn f() = e;` has a body of `e` alone. Without a body, the host supplies the function."""

    name: Word
    public: bool
    type_parameters: list[Word]
    parameters: list[Binding]
    result: Type | None
    body: Block | None


@define(eq=False)
class Struct(Statement):
    name: Word
    type_parameters: list[Word]
    fields: list[Binding]


@define(eq=False)
class UseItem(Node):
    name: Word
    alias: Word | None


@define(eq=False)
class Use(Statement):
    """At most one of `alias`, `items` and `star` is set."""

    path: list[Word]
    alias: Word | None = None
    items: list[UseItem] | None = None
    star: bool = False


@define(eq=False)
class File(Node):
    """`comments` are in text order. `damaged` says that a syntax error cost it some source, perhaps a declaration."""

    statements: list[Statement]
    comments: list[Span]
    damaged: bool = False
    # The words of the source that was skipped, or None if it may have brought in any name.
    skipped_words: frozenset[str] | None = None

    def may_have_skipped(self, name: str) -> bool:
        return self.damaged and (self.skipped_words is None or name in self.skipped_words)


def bare(expr: Expr) -> Expr:
    """The expression inside any parentheses."""
    while isinstance(expr, Group):
        expr = expr.inner
    return expr


def children(node: Node) -> list[Node]:
    """In text order."""
    found: list[Node] = []
    for name in _PART_NAMES[type(node)]:
        if type(part := getattr(node, name)) is list:
            found += part
        elif part:
            found.append(part)
    return found


def walk(root: Node) -> Iterator[Node]:
    """The node and all below it, parents first, in text order."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if _PART_NAMES[type(node)]:
            pending += children(node)[::-1]


def statement_at(file: File, offset: int) -> Statement:
    """The last statement of the top level that starts at or before the offset, or else the first."""
    return file.statements[bisect_right(file.statements, offset, lo=1, key=lambda each: each.span.start) - 1]


def _holds_nodes(annotation: Any) -> bool:
    if isinstance(annotation, type):
        return issubclass(annotation, Node)
    return any(map(_holds_nodes, get_args(annotation)))


CLASSES = [each for each in list(globals().values()) if isinstance(each, type) and issubclass(each, Node)]
_PART_NAMES = {each: [field.name for field in fields(each) if _holds_nodes(field.type)] for each in CLASSES}
