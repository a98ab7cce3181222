"""The rule that a variable has one known type throughout its body."""

from collections.abc import Callable, Sequence

from rsshost.checker.declarations import Variable
from rsshost.checker.inference.fitting import alike
from rsshost.checker.inference.help import one_type_help
from rsshost.checker.inference.state import Output, Write
from rsshost.checker.shapes import Shape
from rsshost.syntax.diagnostics import Diagnostic


def check_body(walk: Callable[[Output], object]) -> Output:
    """Walks a body, and requires each of its variables to have one type."""
    walk(output := Output())
    untyped = _untyped(output)
    dynamic = {variable for variable, writes in untyped.items() if not is_concrete(writes[:1])}
    output.errors += [_type_error(variable, writes) for variable, writes in untyped.items()]
    if dynamic and len(output.errors) > 1:
        # The uses of a variable that lacks a type are no mistakes of their own.
        walk(again := Output(faulty=dynamic.copy()))
        again.faulty -= dynamic
        again.errors += [_type_error(variable, writes) for variable, writes in _untyped(again).items()]
        output.errors = again.errors or output.errors
    return output


def _untyped(output: Output) -> dict[Variable, list[Write]]:
    writes: dict[Variable, list[Write]] = {}
    for variable, fact, place in output.writes:
        # A closure's parameters are exempt, and have no write for their own declaration.
        if variable.role == "let" or place is variable.declaration or variable in writes:
            writes.setdefault(variable, []).append((fact, place))
    return {one: given for one, given in writes.items() if one not in output.faulty and not is_concrete(given)}


def is_concrete(writes: Sequence[Write]) -> bool:
    """Folds the kinds and shapes that a variable is given: one that differs from the one before wipes both out."""
    kind = "unknown"
    shape: Shape | None = None
    if writes[0][0].kind == "faulty":
        return True
    for fact, _ in writes:
        if fact.callee or (fact.shape and fact.shape.form == "function"):
            return True
        if fact.kind != "faulty":
            given = "unknown" if fact.kind == "number" else fact.kind
            kind = given if kind in ("unknown", given) else "unknown"
            shape = (shape or fact.shape) if not (shape and fact.shape) or alike(shape, fact.shape) else None
    return shape.concrete if shape else kind != "unknown"


def _type_error(variable: Variable, writes: list[Write]) -> Diagnostic:
    first, name = writes[0][0], variable.name
    if is_concrete(writes[:1]):
        for fact, place in writes:
            if fact.kind not in (first.kind, "faulty"):
                message = (
                    f"`{name}` is {first.described()} on line {writes[0][1].span.line}, but {fact.described()} here"
                )
                return Diagnostic("mixed-types", message, place.span, one_type_help(variable, [first, fact]))
    label = "T" if first.kind == "unknown" else first.kind
    help = f"write it: `let {name}: {label} = ...`"
    if first.kind == "unknown":
        help += ", where T is `int`, `string`, `map`, ..."
    return Diagnostic("needs-type", f"cannot tell the type of `{name}`", writes[0][1].span, help)
