"""Hooks that tell the Context which of its fields the policy looks up, tests and uses."""

from typing import Any

from rsshost.checker.declarations import Function
from rsshost.checker.shapes import Shape
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.values import KIND_NAMES
from rsshost.syntax import tree
from rsshost.tools.explain.fields import KINDS
from rsshost.tools.explain.probes import Probes, declared_shape
from rsshost.tools.explain.readers import is_type_call, lookup_parts
from rsshost.tools.explain.record import Frame, Origin


def track_fields(probes: Probes, node: tree.Node) -> None:
    if isinstance(node, tree.Expr) and (parts := lookup_parts(node)):
        _track_lookup(probes, node, *parts)
    if isinstance(node, tree.Put) or node in probes.program.takes:
        probes.on(node)  # For the copies that they make.
    match node:
        case tree.Call(arguments=[argument]) if is_type_call(probes.program, node):
            _track_type(probes, node, argument)
        case tree.Call(callee=callee, arguments=arguments):
            # A string may name a field only if a map is passed before it.
            passed = [probes.program.kinds.get(tree.bare(argument), dict) for argument in arguments]
            _note_names(probes, arguments[passed.index(dict) :] if dict in passed else [])
            if isinstance(meaning := probes.program.meanings.get(callee), Builtin):
                for argument in arguments:
                    _track_use(probes, argument)
            elif isinstance(meaning, Function):
                for argument, parameter in zip(arguments, meaning.node.parameters, strict=False):
                    _track_declared(probes, argument, declared_shape(probes.program, parameter), parameter)
        case tree.Binary(operator="&&" | "||", left=left, right=right):
            _track_operand(probes, left, KINDS["bool"])
            _track_operand(probes, right, KINDS["bool"])
        case tree.Binary(operator="-" | "*" | "/" | "%" | "<" | "<=" | ">" | ">=", left=left, right=right):
            _track_operand(probes, left, KINDS["number"])
            _track_operand(probes, right, KINDS["number"])
        case tree.Unary(operator="!", operand=test) | tree.Branch(condition=test) | tree.While(condition=test):
            _track_operand(probes, test, KINDS["bool"])
        case tree.Array(items=items):
            _note_names(probes, items)
        case tree.Binary(operator="==" | "!=", left=left, right=right):
            _track_comparison(probes, node, left, right)
            _track_comparison(probes, node, right, left)
        case tree.Let(binding=binding, value=value):
            _track_declared(probes, value, declared_shape(probes.program, binding), binding)
        case tree.Fn(result=tree.Type() as result, body=tree.Block(value=tree.Expr() as value)):
            _track_declared(probes, value, probes.program.shapes.get(result), result)
        case tree.Match(subject=subject, arms=arms):
            kinds = [arm.pattern.kind for arm in arms if isinstance(arm.pattern, tree.KindPattern)]
            values = [arm.pattern.value for arm in arms if isinstance(arm.pattern, tree.LiteralPattern)]
            _track_test(probes, subject, kinds + [KIND_NAMES[type(value)] for value in values], values)
        case tree.ForMap(subject=subject):
            probes.on(subject, _start_loop)
        case tree.Put(key=key, value=value) if not isinstance(key, tree.Literal):
            _track_merge(probes, key, value)


def _start_loop(frame: Frame, subject: Any) -> None:
    frame.run.context.use(subject)
    frame.looping_over = frame.run.context.place_of(subject)


def _track_merge(probes: Probes, key: tree.Expr, member: tree.Expr) -> None:
    key_in, origin_in = probes.value_of(key), probes.origin_of(member)

    def put(frame: Frame, value: Any) -> None:
        field = origin_in(frame).field
        if place := field.place if field else frame.looping_over:
            frame.run.context.forward(place, key_in(frame), value)

    probes.on(member, put)


def _note_names(probes: Probes, exprs: list[tree.Expr]) -> None:
    probes.names.update(each.value for each in exprs if isinstance(each, tree.Literal) and type(each.value) is str)


def _track_lookup(probes: Probes, node: tree.Expr, subject: tree.Expr, key: tree.Expr) -> None:
    collection_in, key_in, holder_in = probes.value_of(subject), probes.value_of(key), probes.origin_of(subject)

    def look_up(frame: Frame, _: Any) -> None:
        collection, name, site = collection_in(frame), key_in(frame), frame.reader_call or node
        field, absent = frame.run.context.look_up(collection, name, site), None
        if not field and type(name) is str:
            holder = holder_in(frame)
            if holder.field and collection is not None:
                holder.field.tested_for("map")
            elif (absent := holder.field or holder.default_for) and not collection:
                absent.nested_lookups.setdefault(name, site)
        if field and frame.reader_call:
            frame.run.looked_up.append(field)
        if type(node) is tree.Index:
            frame.origins[node] = Origin(node, frame.visit, field, default_for=absent)

    _note_names(probes, [key])
    probes.on(subject if isinstance(key, tree.Literal) else key, look_up)  # Before the lookup, which may fail.


def _track_type(probes: Probes, call: tree.Call, argument: tree.Expr) -> None:
    origin = probes.origin_of(argument)

    def note(frame: Frame, _: Any) -> None:
        frame.origins[call] = Origin(call, frame.visit, type_of=origin(frame).field)

    probes.on(call, note)


def _track_declared(probes: Probes, expr: tree.Expr, shape: Shape | None, declaration: tree.Node) -> None:
    origin = probes.origin_of(expr)
    if shape and not isinstance(expr, tree.Literal):
        probes.on(expr, lambda frame, value: frame.run.context.declare(value, origin(frame).field, shape, declaration))


def _track_operand(probes: Probes, expr: tree.Expr, kinds: frozenset[str]) -> None:
    """The run fails unless the value is of one of these kinds."""
    origin = probes.origin_of(expr)

    def need(frame: Frame, value: Any) -> None:
        if value is not None and (field := origin(frame).field) and field.value is value:
            field.place.require(field.key, kinds, field.site)

    if not isinstance(expr, tree.Literal | tree.Binary):
        probes.on(expr, need)


def _track_use(probes: Probes, argument: tree.Expr) -> None:
    origin = probes.origin_of(argument)

    def use(frame: Frame, value: Any) -> None:
        frame.run.context.use(value)
        if field := origin(frame).field:
            field.accepted = True

    if not isinstance(argument, tree.Literal):
        probes.on(argument, use)


def _track_comparison(probes: Probes, comparison: tree.Binary, side: tree.Expr, other: tree.Expr) -> None:
    origin_in, value_in, other_in = probes.origin_of(side), probes.value_of(side), probes.value_of(other)

    def compare(frame: Frame, _: Any) -> None:
        origin, against = origin_in(frame), other_in(frame)
        if origin.type_of:
            origin.type_of.tested_for(against)
        elif origin.field:
            origin.field.tested_for(KIND_NAMES.get(type(against)))
        if type(against) in (dict, list):
            frame.run.context.use(value_in(frame))

    if not isinstance(side, tree.Literal):
        probes.on(comparison, compare)


def _track_test(probes: Probes, subject: tree.Expr, kinds: list[str], type_names: list[tree.Scalar]) -> None:
    """The subject is expected to be of one of `kinds`; or if it is the type of a field, one of `type_names`."""
    origin_in = probes.origin_of(subject)

    def test(frame: Frame, _: Any) -> None:
        origin = origin_in(frame)
        if field := origin.field or origin.type_of:
            for kind in kinds if origin.field else type_names:
                field.tested_for(kind)

    probes.on(subject, test)
