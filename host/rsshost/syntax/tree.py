"""The syntax tree. Nodes compare by identity, so later passes keep what they learn in tables keyed by node."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, dataclass_transform, get_args

from attrs import define, fields

from rsshost.runtime.source import Span

Scalar = bool | int | float | str | bytes | None


@dataclass_transform(eq_default=False)
class _Record:
    """The annotations of each subclass are its fields."""

    def __init_subclass__(cls) -> None:
        define(cls, eq=False, slots=False)


class Node(_Record):
    span: Span


class Word(Node):
    """A name where it is declared, or one that is no expression: a field, a path segment."""

    text: str


# Types


class Type(Node):
    pass


class NamedType(Type):
    """`int`, `null`, `map<T>`, `array`, a struct or a type parameter."""

    name: Word
    arguments: list[Type]


class BracketType(Type):
    """`[T]`, `[A, B]`, or with `repeats`, `[A, B...]`."""

    items: list[Type]
    repeats: bool


class ArrayType(Type):
    """`T[]`"""

    item: Type


class OptionalType(Type):
    inner: Type


class FunctionType(Type):
    parameters: list[Type]
    result: Type


class Binding(Node):
    """A name that gets a value: of a `let`, a parameter, a loop or a `Some(name)`. Also a struct's field."""

    name: Word
    type: Type | None = None


# Expressions


class Expr(Node):
    pass


class Statement(Node):
    pass


class Block(Node):
    """Statements in braces. That of a function or an if-expression has a `value`, with or without a `;` after it."""

    statements: list[Statement]
    value: Expr | None = None


class Literal(Expr):
    """A minus before an int is part of the literal only in -9223372036854775808."""

    value: Scalar


class Name(Expr):
    """`a`, `a::<T>` or, only as the callee of a call, `m::f`."""

    path: list[Word]
    type_arguments: list[Type]

    @property
    def text(self) -> str:
        return "::".join(word.text for word in self.path)


class Group(Expr):
    """Parentheses. They matter to the formatter alone: see `bare`."""

    inner: Expr


class Array(Expr):
    """`[a, b]`, or `{a, b}`."""

    items: list[Expr]


class Entry(Node):
    """A bare NAME key is a string Literal. With no key, the entry takes the next of 0, 1, ..."""

    key: Expr | None
    value: Expr


class Map(Expr):
    entries: list[Entry]


class Unary(Expr):
    """`-`, `!`, `&` or `&mut`."""

    operator: str
    operand: Expr


class Binary(Expr):
    operator: str
    left: Expr
    right: Expr


class Call(Expr):
    callee: Name
    arguments: list[Expr]


class Index(Expr):
    """`a[k]` and `a.name`, or with `optional`, `a?.[k]` and `a?.name`. A name is a string Literal spanning the name."""

    subject: Expr
    key: Expr
    optional: bool = False


class Slice(Expr):
    subject: Expr
    start: Expr | None
    end: Expr | None


class Method(Expr):
    """`.length`, `.keys` and `.copy()`, or with an argument, `.has(k)` and `.unwrap_or(d)`."""

    subject: Expr
    name: Word
    argument: Expr | None = None


class Branch(Node):
    condition: Expr
    body: Block


class IfExpr(Expr):
    """An else-if chain is one node."""

    branches: list[Branch]
    otherwise: Block


class Pattern(Node):
    pass


class LiteralPattern(Pattern):
    """An int, a string, bytes or `null`."""

    value: Scalar


class NonePattern(Pattern):
    pass


class KindPattern(Pattern):
    """`Some(int)` or `Some(Int)`; `kind` is in lower case, and may be `number`."""

    kind: str


class SomePattern(Pattern):
    binding: Binding


class Wildcard(Pattern):
    pass


class Arm(Node):
    pattern: Pattern
    value: Expr


class Match(Expr):
    """The last arm, and no other, is a Wildcard."""

    subject: Expr
    arms: list[Arm]


class Closure(Expr):
    parameters: list[Binding]
    body: Expr


class Invalid(Expr):
    """Stands for source that was reported as wrong, so that checking can go on without a cascade."""


class Misuse(Invalid):
    """A foreign method or loop. What to write instead depends on the type of its subject: see `advice`."""

    subject: Expr
    reported_at: int
    advise: Callable[[Any], Any]


# Statements


class Evaluate(Statement):
    value: Expr


class Let(Statement):
    binding: Binding
    mutable: bool
    value: Expr


class Assign(Statement):
    """`=` or `+=`."""

    target: Name
    operator: str
    value: Expr


class Put(Statement):
    """`a[k] = v` and `a.name = v`, with the key as in Index."""

    target: Name
    key: Expr
    value: Expr


class If(Statement):
    branches: list[Branch]
    otherwise: Block | None


class While(Statement):
    condition: Expr
    body: Block


class ForRange(Statement):
    binding: Binding
    mutable: bool
    start: Expr
    end: Expr
    inclusive: bool
    body: Block


class ForMap(Statement):
    key: Binding
    value: Binding
    subject: Name
    body: Block


class Break(Statement):
    pass


class Continue(Statement):
    pass


class Fn(Statement):
    """`fn f() = e;` has a body of `e` alone. Without a body, the host supplies the function."""

    name: Word
    public: bool
    type_parameters: list[Word]
    parameters: list[Binding]
    result: Type | None
    body: Block | None


class Struct(Statement):
    name: Word
    type_parameters: list[Word]
    fields: list[Binding]


class UseItem(Node):
    name: Word
    alias: Word | None


class Use(Statement):
    """At most one of `alias`, `items` and `star` is set."""

    path: list[Word]
    alias: Word | None = None
    items: list[UseItem] | None = None
    star: bool = False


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


CLASSES: list[Any] = [each for each in list(globals().values()) if isinstance(each, type) and issubclass(each, Node)]
_PART_NAMES = {each: [field.name for field in fields(each) if _holds_nodes(field.type)] for each in CLASSES}
