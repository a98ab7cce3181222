"""Variables, assignments and control flow."""

from functools import partial
from typing import Any, TypeGuard

from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.advice import Known, loop_help
from rsshost.syntax.fixes import Fix, Help, append, prepend, quote, replace, write
from rsshost.syntax.report import error, skip, withdraw
from rsshost.syntax.rules.blocks import IF_VALUE, plain
from rsshost.syntax.rules.lists import word
from rsshost.syntax.tokens import Token


def skipped_statement(span: Span) -> tree.Statement:
    """Stands for a statement that was reported as wrong."""
    return tree.Evaluate(span, skip(span))


def on_skipped(token: Token) -> tree.Statement:
    return skipped_statement(token.span)


def on_evaluate(value: tree.Expr, end: Token) -> tree.Statement:
    return tree.Evaluate(value.span.to(end.span), value)


def on_let(*parts: Any) -> tree.Statement:
    keyword, mutable, binding, _, value, end = parts
    return tree.Let(keyword.span.to(end.span), binding, mutable is not None, value)


def on_assign(target: tree.Expr, operator: Token, value: tree.Expr, end: Token) -> tree.Statement:
    span = target.span.to(end.span)
    if _is_variable(target):
        return tree.Assign(span, target, operator.text, value)
    withdraw(target)
    if isinstance(target, tree.Method) and target.name.span.end == target.span.end:
        target = tree.Index(target.span, target.subject, tree.Literal(target.name.span, target.name.text))
    if not isinstance(target, tree.Index) or target.optional:
        if not isinstance(target, tree.Invalid):
            help: Help = "only `name`, `name.field` and `name[key]` can be; to compare, write `==`"
            error("invalid-target", "this cannot be assigned to", target.span, help)
    elif not _is_variable(target.subject):
        outer = quote(target.subject.span)
        step = quote(Span(span.source, target.subject.span.end, target.span.end))
        kind = "map" if isinstance(target.key, tree.Literal) and isinstance(target.key.value, str) else "array"
        help = f"write `let mut inner: {kind} = {outer}.copy(); inner{step} = ...; {outer} = inner;`"
        error("nested-assignment", "an assignment reaches only one level into a variable", target.span, help)
    elif operator.text == "+=":
        help = _sum_help(target, operator, value)
        error("compound-assignment", "`+=` works only on a plain variable", operator.span, help)
    elif target.key.span.text == "match":
        error("reserved-word", "`match` is a reserved word", target.key.span, 'write `["match"]`')
    else:
        return tree.Put(span, target.subject, target.key, value)
    return skipped_statement(span)


def _sum_help(target: tree.Index, operator: Token, value: tree.Expr) -> Fix:
    member, grouped = target.span.text, isinstance(value, tree.Binary)
    added = f"({quote(value.span)})" if grouped else quote(value.span)
    edits = [replace(operator.span, f"= {member} +"), *[prepend(value.span, "("), append(value.span, ")")] * grouped]
    runs_twice = any(isinstance(node, tree.Call) for node in tree.walk(target.key))
    return Fix(f"write `{quote(target.span)} = {quote(target.span)} + {added};`", edits, not runs_twice)


def _is_variable(expr: tree.Expr) -> TypeGuard[tree.Name]:
    return type(expr) is tree.Name and not expr.type_arguments


def on_branch(keyword: Token, condition: tree.Expr, body: tree.Block) -> tree.Branch:
    return tree.Branch(keyword.span.to(body.span), condition, body)


def on_skipped_branch(head: Token, body: tree.Block) -> tree.Branch:
    return on_branch(head, tree.Invalid(head.span), body)


def on_if(branches: list[tree.Branch], _: Token | None = None, otherwise: tree.Block | None = None) -> tree.Statement:
    blocks = [branch.body for branch in branches] + ([otherwise] if otherwise else [])
    span = branches[0].span.to(blocks[-1].span)
    # After a skipped head, there is no telling what kind of block followed.
    if any(branch.condition.span.start == branch.span.start for branch in branches):
        return skipped_statement(span)
    for block in blocks:
        if block.value:
            help = _arrows_help(branches, otherwise)
            error("value-in-plain-if", "a plain `if` cannot end with a value", block.value.span, help)
            return skipped_statement(span)
        plain(block)
    return tree.If(span, branches, otherwise)


def _arrows_help(branches: list[tree.Branch], otherwise: tree.Block | None) -> Help:
    help = f"{IF_VALUE}; for a statement, add `;`"
    blocks = [*(branch.body for branch in branches), otherwise]
    if not all(block and block.value for block in blocks):
        return help
    # A call may be there for its effect, and then it is the `;` that is missing.
    is_value = any(block and not isinstance(block.value, tree.Call) for block in blocks)
    return Fix(help, [prepend(block.span, "=> ") for block in blocks if block], is_value)


def on_while(keyword: Token, condition: tree.Expr, body: tree.Block) -> tree.Statement:
    return tree.While(keyword.span.to(body.span), condition, plain(body))


def on_for_range(*parts: Any) -> tree.Statement:
    keyword, mutable, name, joint, start, dots, end, body = parts
    _expect_in(joint)
    binding = tree.Binding(name.span, word(name))
    span = keyword.span.to(body.span)
    return tree.ForRange(span, binding, mutable is not None, start, end, dots.text == "..=", plain(body))


def on_for_each(*parts: Any) -> tree.Statement:
    keyword, mutable, name, _, subject, body = parts
    span = keyword.span.to(plain(body).span)
    if isinstance(subject, tree.Invalid):
        return skipped_statement(span)
    items = subject.operand if isinstance(subject, tree.Unary) else subject
    advise = partial(loop_help, keyword.span, name.text, mutable is not None, items, body)
    error("for-needs-range", "`for` loops over a range or a map, and nothing else", subject.span, advise(Known()))
    if isinstance(items, tree.Call) and items.callee.text == "range":
        return skipped_statement(span)
    return tree.Evaluate(span, tree.Misuse(skip(span).span, items, subject.span.start, advise))


def on_for_map(*parts: Any) -> tree.Statement:
    keyword, _, key, _, value, _, joint, subject, body = parts
    _expect_in(joint)
    span = keyword.span.to(plain(body).span)
    borrow = tree.bare(subject)
    borrowed = tree.bare(borrow.operand) if isinstance(borrow, tree.Unary) else borrow
    if _is_variable(borrowed):
        if not isinstance(borrow, tree.Unary) or borrow.operator != "&":
            fix = write(subject.span, f"&{borrowed.text}")
            error("for-needs-borrow", "a map loop borrows its map", subject.span, fix)
        return tree.ForMap(span, key, value, borrowed, body)
    if not isinstance(borrowed, tree.Invalid):
        help = f"write `let entries: map = {quote(borrowed.span)}.copy();` first, and loop over `&entries`"
        error("for-needs-borrow", "a map loop needs `&` and a variable", subject.span, help)
    return skipped_statement(span)


def _expect_in(token: Token) -> None:
    if token.text != "in":
        error("unexpected-token", f"expected `in`, found `{token.text}`", token.span, write(token.span, "in"))


def on_break(keyword: Token, end: Token) -> tree.Statement:
    return tree.Break(keyword.span.to(end.span))


def on_continue(keyword: Token, end: Token) -> tree.Statement:
    return tree.Continue(keyword.span.to(end.span))
