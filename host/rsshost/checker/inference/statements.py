"""The rules for blocks, and for the statements that neither branch nor loop."""

from rsshost.checker import shapes
from rsshost.checker.declarations import Variable
from rsshost.checker.facts import ANYTHING, NUMERIC, Fact, as_member, common_member
from rsshost.checker.forms import literal_key
from rsshost.checker.inference import members
from rsshost.checker.inference.checks import accepts, accepts_key, check_operand, check_stored
from rsshost.checker.inference.expressions import apply_operator
from rsshost.checker.inference.generics import imply_type_arguments
from rsshost.checker.inference.help import annotate_help, concatenation_help
from rsshost.checker.inference.state import Walk
from rsshost.checker.visitor import Descent
from rsshost.syntax import tree
from rsshost.syntax.fixes import Help


def on_block(walk: Walk, node: tree.Block) -> Fact:
    around = walk.statement
    for statement in node.statements:
        walk.statement = statement
        Descent.visit(walk, statement)
    walk.statement = around or node
    return walk.visit(node.value) if node.value else ANYTHING


def on_evaluate(walk: Walk, node: tree.Evaluate) -> None:
    walk.visit(node.value)


def on_fn(walk: Walk, node: tree.Fn) -> None:
    if node.body and walk.mode.records:
        function = walk.program.functions[node]
        walk.shared.captured[function] = walk.captured_facts(function)


def on_let(walk: Walk, node: tree.Let) -> None:
    annotation = walk.annotation(node.binding)
    imply_type_arguments(walk, node.value, annotation)
    value = walk.visit(node.value)
    if annotation and (value.shape is not annotation or value.optional):
        check_stored(walk, value, annotation, node.value, f"`{node.binding.name.text}`")
    walk.declare(node.binding, value, annotation)


def on_assign(walk: Walk, node: tree.Assign) -> None:
    variable, value = walk.program.meanings.get(node.target), walk.visit(node.value)
    if not isinstance(variable, Variable) or variable.role == "pattern":
        return
    held = walk.visit(node.target)
    if node.operator == "+=":
        value = _add_to(walk, node, held, value)
    if held.declared and held.shape and not held.imprecise:
        wanted = shapes.optional(held.shape) if held.optional or walk.takes_null(variable) else held.shape
        check_stored(walk, value, wanted, node.value, f"`{variable.name}`")
    walk.bind(variable, value, node)


def _add_to(walk: Walk, node: tree.Assign, held: Fact, value: Fact) -> Fact:
    for fact, part in ((held, node.target), (value, node.value)):
        kind = check_operand(walk, fact, part, "+=").kind
        if kind == "faulty":
            return ANYTHING
        if kind not in NUMERIC:
            help: Help = annotate_help(part, "int") if kind == "unknown" else None
            if held.kind in ("string", "bytes", "array"):
                help = concatenation_help(node)
            code = "dynamic-value" if kind == "unknown" else "type-mismatch"
            return walk.error(code, f"`+=` is for numbers only, but this is {fact.described()}", part, help)
    return apply_operator(walk, node, "+", held, value)


def on_put(walk: Walk, node: tree.Put) -> None:
    variable, key, value = walk.program.meanings.get(node.target), walk.visit(node.key), walk.visit(node.value)
    if not isinstance(variable, Variable) or variable.role == "pattern":
        return
    held = walk.visit(node.target)
    if not accepts(walk, held, node.target, ("array", "map"), "to write a member it must be"):
        return
    accepts_key(walk, held, key, node.key)
    shape = held.shape
    if not (held.declared and shape):
        shape = members.written(held, literal_key(node.key), value.as_part())
    member = common_member(held.member, as_member(value))
    walk.bind(variable, held._replace(shape=shape, member=member), node)
