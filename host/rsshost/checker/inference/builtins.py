"""Checks a call of a builtin against its declaration, and finds its result."""

from functools import cache
from typing import get_args

from rsshost.checker import shapes
from rsshost.checker.facts import ANYTHING, NUMERIC, SHAPELESS, STRING, Fact, arithmetic, of_type
from rsshost.checker.inference.checks import accepts, accepts_key, check_argument_count, check_operand
from rsshost.checker.inference.fitting import unencodable
from rsshost.checker.inference.help import annotate_help
from rsshost.checker.inference.state import Walk
from rsshost.checker.linking import PRINTERS
from rsshost.checker.shapes import PLAIN, UNKNOWN
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.builtins.template import parse_template
from rsshost.runtime.values import ANY, KIND_NAMES, NUMBER, Kinds
from rsshost.syntax import tree


def call_builtin(walk: Walk, node: tree.Call, builtin: Builtin, arguments: list[Fact]) -> Fact:
    if builtin.name in PRINTERS:
        return _call_printer(walk, node, builtin.name, arguments)
    if check_argument_count(walk, node, builtin.required, len(builtin.parameters)):
        for (name, kinds), argument, fact in zip(builtin.parameters.items(), node.arguments, arguments, strict=False):
            if kinds != ANY:
                accepts(walk, fact, argument, _kind_names(kinds), f"`{name}` of `{builtin.name}` must be")
            elif name == "key":
                accepts_key(walk, arguments[0], fact, argument)
            elif builtin.name == "json::encode":
                _check_encodable(walk, argument, fact)
    if not builtin.keeps_kind:
        return _result(builtin)
    kind: shapes.Kind = "int"
    for fact in arguments:
        kind = arithmetic(kind, fact.kind)
    wrong = kind == "faulty" or (kind == "unknown" and not walk.mode.lenient)
    return ANYTHING if wrong else Fact(kind, imprecise=any(fact.imprecise for fact in arguments))


def _call_printer(walk: Walk, node: tree.Call, name: str, arguments: list[Fact]) -> Fact:
    if len(arguments) > 1:
        template = tree.bare(node.arguments[0])
        if isinstance(template, tree.Literal) and isinstance(template.value, str):
            try:
                parse_template(template.value, len(arguments) - 1)
            except ValueError as error:
                walk.error("bad-template", str(error), template)
        elif not isinstance(template, tree.Invalid):
            message = f"with several arguments, the first of `{name}` must be a string literal"
            walk.error("bad-template", message, template, f'write `{name}("{{}} {{}}", a, b)`')
    elif name == "print" and check_argument_count(walk, node, 1, 1):
        value = arguments[0]
        if value.callee:
            return walk.error("type-mismatch", "a function cannot be printed", node.arguments[0], "call it first")
        return value._replace(optional=False, declared=False, imprecise=value.imprecise or value.optional)
    return STRING


def _check_encodable(walk: Walk, node: tree.Expr, fact: Fact) -> None:
    if check_operand(walk, fact, node, "json::encode").kind == "faulty":
        return
    part = unencodable(fact.as_part()) if fact.shape or fact.kind != "map" else UNKNOWN
    if not part:
        return
    if part.kind in ("bytes", "callable"):
        help = "turn it into text with `bytes::to_base64`" if part.kind == "bytes" else None
        walk.error("not-json", f"JSON cannot hold {Fact(part.kind).described()}", node, help)
    else:
        member = fact.member if fact.member in PLAIN else "T"
        help = annotate_help(node, f"[{member}]" if fact.kind == "array" else "map")
        walk.error("not-json", f"`json::encode` needs to know every type in this, but has only `{fact}`", node, help)


@cache
def _kind_names(kinds: Kinds) -> tuple[str, ...]:
    return NUMERIC if kinds == NUMBER else tuple(name for kind, name in KIND_NAMES.items() if kind in kinds)


@cache
def _result(builtin: Builtin) -> Fact:
    names = _kind_names(builtin.result)
    if len(names) == 2 and "null" in names:
        return of_type(shapes.optional(PLAIN[names[-1]]), declared=False)
    if len(names) > 1:
        return SHAPELESS
    members = [KIND_NAMES.get(kind) for kind in get_args(builtin.code.__annotations__["return"])]
    return Fact(PLAIN[names[0]].kind, member=members[0] if len(members) == 1 else None)
