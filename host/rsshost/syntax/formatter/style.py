"""Where spaces and line breaks go in each construct. Each method copies exactly the tokens of its node."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from rsshost.runtime.stack import deep
from rsshost.syntax import tree
from rsshost.syntax.formatter.copier import Copier
from rsshost.syntax.rules.expressions import PRECEDENCE

Item = TypeVar("Item", bound=tree.Node)

# A call whose last argument is a collection opens that one, if all before it is plain and no wider than this.
_HUG_WIDTH = 60


class Style(Copier):
    def file(self, file: tree.File) -> None:
        for statement in file.statements:
            self.line(hard=True, keeps_blank=True)
            self.statement(statement)
        self.last_comments()

    def plain(self, node: tree.Node) -> None:
        self.through(node.span.end)

    def items(self, items: Sequence[Item], write: Callable[[Item], None], *, spaced: bool = False) -> None:
        """Brackets and the list in them: on one line, or an item a line. Only braces allow a last comma."""
        self.comments()
        bracket = self.next.text
        is_packed = bracket == "[" and all(map(_is_number, items))
        with self.layout.group(broken=bool(items) and bracket != "(" and self.is_expanded):
            self.copy()
            with self.layout.indented():
                for at, item in enumerate(items):
                    if at:
                        self.separator()
                    if at and is_packed and not self.has_comment():
                        with self.layout.group():
                            self.line()
                            write(item)
                        continue
                    self.line(spaced=spaced or at > 0, keeps_blank=at > 0)
                    write(item)
                if items and bracket == "{":
                    self.leave_out(",")
                    self.layout.comma_if_broken()
                self.last_comments()
            if items:
                self.layout.possible_break(spaced=spaced)
            self.copy()

    @deep
    def block(self, block: tree.Block, *, hard: bool = True) -> None:
        self.layout.space()
        self.copy()
        with self.layout.indented():
            for at, statement in enumerate(block.statements):
                self.line(hard=True, keeps_blank=at > 0)
                self.statement(statement)
            if block.value:
                self.line(hard=hard, keeps_blank=bool(block.statements))
                self.expr(block.value)
                self.leave_out(";")
            self.last_comments()
        if block.value and not hard:
            self.layout.possible_break(spaced=True)
        elif block.value or block.statements:
            self.layout.newline()
        self.copy()

    def head(self, expr: tree.Expr) -> None:
        """What comes before a block. If it breaks at operators, the brace starts a line, to set the block apart."""
        if isinstance(expr, tree.Binary):
            self.comments(hanging=True)
            with self.layout.group():
                self.operations(expr)
                self.end_line()
                self.layout.possible_break(spaced=True)
        else:
            self.expr(expr)

    def statement(self, node: tree.Statement) -> None:
        match node:
            case tree.Evaluate():
                self.expr(node.value)
                self.separator()
            case tree.Let():
                self.word()
                if node.mutable:
                    self.word()
                self.plain(node.binding)
                self.assignment(node.value)
            case tree.Assign():
                self.copy()
                self.assignment(node.value)
            case tree.Put():
                self.copy()
                self.member(node.key)
                self.assignment(node.value)
            case tree.If():
                self.branches(node.branches, node.otherwise, hard=True)
            case tree.While():
                self.word()
                self.head(node.condition)
                self.block(node.body)
            case tree.ForRange():
                for _ in range(3 + node.mutable):
                    self.word()
                self.expr(node.start)
                self.copy()
                self.expr(node.end)
                self.block(node.body)
            case tree.ForMap():
                self.until(")")
                self.word()
                self.word()
                self.until("{")
                self.block(node.body)
            case tree.Fn():
                self.function(node)
            case tree.Struct():
                self.until("{")
                self.layout.space()
                self.items(node.fields, self.plain, spaced=True)
            case tree.Use(items=[*items]):
                self.until("{")
                self.items(items, self.plain)
                self.separator()
            case _:
                self.until(";")
                self.separator()

    def assignment(self, value: tree.Expr) -> None:
        self.infix()
        self.expr(value)
        self.separator()

    def function(self, node: tree.Fn) -> None:
        self.until("(")
        self.items(node.parameters, self.plain)
        if node.result:
            self.plain(node.result)
        if not node.body:
            self.separator()
        elif node.body.value and self.next.text == "=":
            self.assignment(node.body.value)
        else:
            self.block(node.body)
            self.leave_out(";")

    def branches(self, branches: list[tree.Branch], otherwise: tree.Block | None, *, hard: bool) -> None:
        for at, branch in enumerate(branches):
            if at:
                self.infix()
            self.word()
            self.head(branch.condition)
            self.branch_block(branch.body, hard)
        if otherwise:
            self.infix()
            self.branch_block(otherwise, hard)

    def branch_block(self, block: tree.Block, hard: bool) -> None:
        if self.next.text == "=>":
            self.infix()
        self.block(block, hard=hard or self.is_expanded)

    @deep
    def expr(self, node: tree.Expr) -> None:
        self.comments(hanging=True)
        match node:
            case tree.Name() | tree.Literal():
                self.plain(node)
            case tree.Call():
                self.plain(node.callee)
                self.arguments(node)
            case tree.Binary():
                with self.layout.group():
                    self.operations(node)
            case tree.Index():
                self.expr(node.subject)
                if node.optional:
                    self.copy()
                self.member(node.key)
            case tree.Method():
                self.expr(node.subject)
                if node.argument:
                    self.through(node.name.span.end)
                    self.enclosed(node.argument)
                self.plain(node)
            case tree.Slice():
                self.expr(node.subject)
                for bound in (node.start, node.end):
                    self.copy()
                    if bound:
                        self.expr(bound)
                self.copy()
            case tree.Group():
                self.enclosed(node.inner)
            case tree.Array():
                self.items(node.items, self.expr, spaced=self.next.text == "{")
            case tree.Map():
                self.items(node.entries, self.entry, spaced=True)
            case tree.Unary():
                self.copy()
                if node.operator == "&mut":
                    self.word()
                elif node.operator == self.next.text == "&":
                    self.layout.space()
                self.expr(node.operand)
            case tree.IfExpr():
                with self.layout.group():
                    self.branches(node.branches, node.otherwise, hard=False)
            case tree.Match():
                self.word()
                self.expr(node.subject)
                self.layout.space()
                self.items(node.arms, self.arm, spaced=True)
            case tree.Closure():
                self.through(node.body.span.start)
                self.layout.space()
                self.expr(node.body)

    def enclosed(self, inner: tree.Expr) -> None:
        self.copy()
        self.expr(inner)
        self.copy()

    def member(self, key: tree.Expr) -> None:
        """`.name`, `[key]`, or after a `?`, `.[key]`."""
        if self.next.text == ".":
            self.copy()
        if self.next.text == "[":
            self.enclosed(key)
        else:
            self.copy()

    def operations(self, node: tree.Binary) -> None:
        """A run of operators that bind equally."""
        operands = [node.right]
        while isinstance(node.left, tree.Binary) and PRECEDENCE[node.left.operator] == PRECEDENCE[node.operator]:
            node = node.left
            operands.append(node.right)
        self.expr(node.left)
        with self.layout.indented():
            for operand in reversed(operands):
                self.line_and_operator()
                self.expr(operand)

    def arguments(self, call: tree.Call) -> None:
        if not self.hugs(call):
            self.items(call.arguments, self.expr)
            return
        self.through(call.arguments[-1].span.start)
        if len(call.arguments) > 1:
            self.layout.space()
        self.expr(call.arguments[-1])
        self.copy()

    def hugs(self, call: tree.Call) -> bool:
        if not call.arguments or self.has_comment_outside(call.arguments[-1].span, call.span):
            return False
        *others, last = call.arguments
        is_plain = all(isinstance(other, tree.Name | tree.Literal) for other in others)
        return isinstance(last, tree.Map | tree.Array) and is_plain and self.width_until(last.span.start) <= _HUG_WIDTH

    def entry(self, entry: tree.Entry) -> None:
        if entry.key:
            if self.next.text == "[":
                self.enclosed(entry.key)
            else:
                self.copy()
            self.copy(instead=":")
            self.layout.space()
        self.expr(entry.value)

    def arm(self, arm: tree.Arm) -> None:
        self.plain(arm.pattern)
        self.infix()
        self.expr(arm.value)


def _is_number(node: tree.Node) -> bool:
    literal = node.operand if isinstance(node, tree.Unary) else node
    return isinstance(literal, tree.Literal) and type(literal.value) in (int, float)
