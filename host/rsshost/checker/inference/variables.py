"""What a variable holds when it is declared, assigned, read and captured."""

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.facts import ANYTHING, ClosureValue, Fact, of_type
from rsshost.checker.inference.state import Walk
from rsshost.checker.shapes import Shape
from rsshost.syntax import tree


def read_variable(walk: Walk, variable: Variable) -> Fact:
    fact = walk.flow.known.get(variable)
    if variable in walk.output.faulty:
        return ANYTHING
    if fact is None:
        return walk.shared.latest.get(variable, ANYTHING)._replace(imprecise=True)
    if (fact.callee or fact.kind == "unknown") and walk.set_after.get(variable, 0) != walk.joins:
        if type(fact.callee) is ClosureValue:
            return fact._replace(callee=None)
        return fact._replace(imprecise=True) if fact.kind == "unknown" else fact
    return fact


def bind(walk: Walk, variable: Variable, value: Fact, place: tree.Node, annotation: Shape | None = None) -> Fact:
    """A variable that is declared keeps its type, whatever is stored."""
    held = walk.flow.known.get(variable)
    if annotation:
        fact = of_type(annotation, declared=True)
    elif held and held.declared and held.shape:
        emptied = value.kind == "null" and takes_null(walk, variable)
        fact = Fact(held.shape.kind, held.shape, held.optional or value.optional or emptied, True)
    else:
        fact = value._replace(declared=True) if held and held.declared else value
    if value.callee and (not annotation or fact.kind == "callable"):
        fact = fact._replace(kind="callable", callee=value.callee)
    set_variable(walk, variable, fact)
    walk.last_write[variable] = place
    if walk.mode.records:
        walk.output.writes.append((variable, fact, place))
    return fact


def set_variable(walk: Walk, variable: Variable, fact: Fact) -> None:
    walk.flow.set(variable, fact)
    walk.shared.latest[variable] = fact
    walk.set_after[variable] = walk.joins


def declare(walk: Walk, binding: tree.Binding, value: Fact, annotation: Shape | None = None) -> None:
    variable = walk.program.variables[binding]
    walk.shared.annotations[variable] = annotation
    walk.facts[binding] = bind(walk, variable, value, binding.name, annotation)


def annotation_of(walk: Walk, variable: Variable) -> Shape | None:
    while variable.outer:
        variable = variable.outer
    return walk.shared.annotations.get(variable)


def takes_null(walk: Walk, variable: Variable) -> bool:
    annotation = annotation_of(walk, variable)
    return annotation is not None and annotation.form == "optional"


def captured_facts(walk: Walk, function: Function) -> tuple[Fact, ...]:
    return tuple(
        [ANYTHING if one.itself or not one.outer else read_variable(walk, one.outer) for one in function.captures]
    )
