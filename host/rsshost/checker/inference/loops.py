"""The rules for loops. A body is walked once or twice, as in the Rust VM, and not to a fixed point."""

from rsshost.checker import shapes
from rsshost.checker.facts import ANYTHING, SHAPELESS, Fact, addition
from rsshost.checker.forms import variable_of
from rsshost.checker.inference.checks import accepts, check_operand
from rsshost.checker.inference.expressions import apply_operator
from rsshost.checker.inference.joins import join_variables
from rsshost.checker.inference.state import Walk
from rsshost.checker.inference.statements import on_block
from rsshost.checker.shapes import PLAIN, Shape
from rsshost.syntax import tree

# A loop that changes a type is walked a second time, down to this depth and never within such a second walk.
MAX_REWALKED_DEPTH = 6


def _walk_loop(walk: Walk, node: tree.While | tree.ForRange | tree.ForMap) -> None:
    depth, mark, first_write = walk.loop_depth, walk.flow.mark(), len(walk.output.writes)
    walk.loop_depth += 1
    _one_pass(walk, node)
    paths = [walk.flow.rewind(mark), {}]
    before = walk.flow.known
    if depth < MAX_REWALKED_DEPTH and any(_differ(before.get(one), fact) for one, fact in paths[0].items()):
        walk.loop_depth = MAX_REWALKED_DEPTH
        walk.flow.update(paths[0])
        _one_pass(walk, node)
        paths.insert(0, walk.flow.rewind(mark))
    elif depth < MAX_REWALKED_DEPTH:
        walk.output.writes += walk.output.writes[first_write:]  # The Rust VM counts each of them twice.
    walk.loop_depth = depth
    join_variables(walk, paths, node)


on_while = _walk_loop


def _one_pass(walk: Walk, node: tree.While | tree.ForRange | tree.ForMap) -> None:
    if isinstance(node, tree.While):
        walk.visit(node.condition)
    elif isinstance(node, tree.ForRange):
        counter = walk.program.variables[node.binding]
        end = check_operand(walk, walk.visit(node.end), node.end, "..")
        apply_operator(walk, node, "<", walk.read_variable(counter), end)
    on_block(walk, node.body)
    if isinstance(node, tree.ForRange):
        held = walk.read_variable(counter)
        kind = addition(held.kind, "int")
        walk.bind(counter, ANYTHING if kind == "faulty" else Fact(kind, imprecise=held.imprecise), node.binding.name)


def _differ(before: Fact | None, after: Fact) -> bool:
    """Whether a second pass of a loop could find anything new. A scalar's shape says no more than its kind."""
    if before is None or before == after:
        return False
    return after.kind not in shapes.SCALARS or before._replace(shape=None) != after._replace(shape=None)


def on_for_range(walk: Walk, node: tree.ForRange) -> None:
    walk.declare(node.binding, check_operand(walk, walk.visit(node.start), node.start, ".."))
    _walk_loop(walk, node)


def on_for_map(walk: Walk, node: tree.ForMap) -> None:
    subject, variable = walk.visit(node.subject), variable_of(walk.program, node.subject)
    if subject.kind == "array":
        help = f"go over its indexes: `for i in 0..{node.subject.text}.length {{ ... }}`"
        walk.error("type-mismatch", "`for (key, value)` goes over a map, but this is an array", node.subject, help)
    elif accepts(walk, subject, node.subject, ("map",), "`for (key, value)` goes over") and variable:
        if not subject.declared:
            walk.set_variable(variable, subject._replace(imprecise=True))
        _check_loop_types(walk, node, walk.annotation_of(variable))
    for binding in (node.key, node.value):
        walk.declare(binding, SHAPELESS, walk.annotation(binding))
    _walk_loop(walk, node)


def _check_loop_types(walk: Walk, node: tree.ForMap, annotation: Shape | None) -> None:
    written = walk.program.shapes
    if node.key.type and written[node.key.type] not in (PLAIN["string"], shapes.FAULTY):
        walk.error("type-mismatch", "the keys of a map loop are of type `string`", node.key.type)
    values = annotation and (annotation.parts[0] if annotation.form == "map" else annotation)
    if node.value.type and shapes.FAULTY not in (values, given := written[node.value.type]) and values is not given:
        message = f"the type here must be the `T` of a `map<T>` written on `{node.subject.text}`"
        help = f"declare `{node.subject.text}: map<{given}>`, or drop this type and use `let x: {given} = ...;`"
        walk.error("type-mismatch", message, node.value.type, help)
