"""The type arguments of generic functions: those written, those implied, and those that a faulty call meant."""

import re
from collections.abc import Callable, Sequence

from rsshost.checker import shapes
from rsshost.checker.declarations import declaration_of
from rsshost.checker.facts import ClosureValue, Fact, of_type
from rsshost.checker.inference.fitting import common_part, solve
from rsshost.checker.inference.state import Walk
from rsshost.checker.reporting import count
from rsshost.checker.shapes import FAULTY, NULL, PLAIN, UNKNOWN, Shape
from rsshost.runtime.source import Source
from rsshost.syntax import tree


def function_type(walk: Walk, node: tree.Fn) -> Shape:
    written = [*(parameter.type for parameter in node.parameters), node.result]
    *parameters, result = (walk.program.shapes[one] if one else UNKNOWN for one in written)
    return shapes.function(parameters, result)


def instantiate(walk: Walk, name: tree.Name, declaration: tree.Fn | None) -> dict[str, Shape] | None:
    names = [word.text for word in declaration.type_parameters] if declaration else []
    given = [walk.shape(argument) for argument in name.type_arguments] or walk.shared.implied.get(name, [])
    if len(given) == len(names):
        return dict(zip(names, given, strict=True))
    help = f"they are never inferred: write `{name.text}::<{', '.join(names)}>` with a type for each"
    message = f"`{name.text}` takes {count(len(names), 'type argument')}, not {len(given)}"
    walk.error("type-arguments", message, name, help if names else None)
    return None


def imply_type_arguments(walk: Walk, node: tree.Expr | None, wanted: Shape | None) -> None:
    """Takes the type arguments of a generic function that is used as a value from the type wanted of it."""
    if not node or not wanted or wanted.kind != "callable":
        return
    match tree.bare(node):
        case tree.IfExpr(branches=branches, otherwise=otherwise):
            for block in [*(branch.body for branch in branches), otherwise]:
                imply_type_arguments(walk, block.value, wanted)
        case tree.Match(arms=arms):
            for arm in arms:
                imply_type_arguments(walk, arm.value, wanted)
        case tree.Name(type_arguments=[]) as name:
            declaration = declaration_of(walk.program.meanings.get(name))
            if declaration and declaration.type_parameters and (walk.mode.records or name not in walk.shared.implied):
                names = [word.text for word in declaration.type_parameters]
                if solved := solve(function_type(walk, declaration), shapes.required(wanted), names):
                    walk.shared.implied[name] = solved


# A call never infers its type arguments, so what follows only goes into its fix.


def meant_types(
    wanted: Sequence[Shape], arguments: Sequence[Fact], result_of: Callable[[ClosureValue, list[Fact]], Fact]
) -> dict[str, Shape]:
    """By type parameter. One on which the arguments disagree is FAULTY."""
    found: dict[str, Shape] = {}
    pairs = list(zip(wanted, arguments, strict=False))
    for shape, fact in pairs:
        if not isinstance(fact.callee, ClosureValue):
            _unify(shape, shapes.optional(fact.as_part()) if fact.optional else fact.as_part(), found)
    for shape, fact in pairs:
        if isinstance(closure := fact.callee, ClosureValue) and shape.form == "function" and shape.parts[-1].generic:
            given = [of_type(shapes.substitute(part, found), declared=True) for part in shape.parts[:-1]]
            if len(given) == len(closure.function.node.parameters):
                _unify(shape.parts[-1], result_of(closure, given).as_part(), found)
    return found


def _unify(wanted: Shape, given: Shape, found: dict[str, Shape]) -> None:
    if not wanted.generic or given in (UNKNOWN, NULL):
        return
    if wanted.form == "parameter":
        if found.setdefault(wanted.names[0], written := _writable(given)) is not written:
            found[wanted.names[0]] = FAULTY
    elif wanted.form == "optional":
        _unify(wanted.parts[0], shapes.required(given), found)
    elif wanted.form in ("list", "map") and len(wanted.parts) == 1 and given.kind == wanted.kind:
        _unify(wanted.parts[0], common_part(given), found)
    elif (wanted.form, wanted.struct, len(wanted.parts)) == (given.form, given.struct, len(given.parts)):
        for part, other in zip(wanted.parts, given.parts, strict=True):
            _unify(part, other, found)


def _writable(shape: Shape) -> Shape:
    """A literal's shape has no spelling, so it becomes the type that an author would write for it."""
    if shape.form == "record":
        return PLAIN["map"]
    if shape.form == "tuple":
        return shapes.array_of(_writable(common_part(shape)))
    return shape if shape.concrete or shape is UNKNOWN else FAULTY


def spelling(shape: Shape, source: Source) -> str | None:
    """The type as this file can write it, if it can. A struct of another file is a map here."""
    shape = _writable(shape)
    if shape.struct and not re.search(rf"\bstruct\s+{shape.struct.name}\b", source.text):
        return "map"
    text = str(shape)
    return text if re.fullmatch(r"[\w\[\]<>?, ]+", text) and "unknown" not in text and shape is not NULL else None
