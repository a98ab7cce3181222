"""The rules for `if` and `match`, and what a condition proves in its branch."""

from rsshost.checker.declarations import Variable
from rsshost.checker.facts import ANYTHING, Fact, may_be_unwrapped
from rsshost.checker.forms import calls_builtin, null_test, variable_of
from rsshost.checker.inference.checks import report_not_optional
from rsshost.checker.inference.joins import Outcome, blur_assigned, join_values, join_variables
from rsshost.checker.inference.state import Walk
from rsshost.checker.inference.statements import on_block
from rsshost.checker.shapes import PLAIN
from rsshost.syntax import tree


def on_if(walk: Walk, node: tree.If) -> None:
    paths = []
    for branch in node.branches:
        walk.visit(branch.condition)
        paths.append(_walk_branch(walk, branch.condition, branch.body)[1])
    paths.append(_walk_branch(walk, None, node.otherwise)[1] if node.otherwise else {})
    join_variables(walk, paths, node)


def on_if_expr(walk: Walk, node: tree.IfExpr) -> Fact:
    outcomes: list[Outcome] = []
    paths, truths, mode = [], [], walk.mode
    unchecked = mode._replace(reports=False)
    for condition, body in [*((one.condition, one.body) for one in node.branches), (None, node.otherwise)]:
        if condition:
            walk.visit(condition)
        truths.append(_known_truth(walk, condition) if condition else None)
        # As in the Rust VM, a branch that the types show never to run is not checked.
        around, walk.mode = walk.mode, unchecked if truths[-1] is False else walk.mode
        value, changes = _walk_branch(walk, condition, body)
        walk.mode = unchecked if truths[-1] else around
        outcomes.append((value, body.value or body))
        paths.append(changes)
    walk.mode = mode
    blur_assigned(walk, paths)
    joined = join_values(walk, outcomes[::-1], [fact.shape for fact, _ in outcomes])
    taken = outcomes[0][0] if truths[0] else outcomes[1][0] if truths == [False, None] else joined
    return joined if joined.kind in (taken.kind, "faulty") else joined._replace(kind=taken.kind, imprecise=True)


def on_match(walk: Walk, node: tree.Match) -> Fact:
    subject = walk.visit(node.subject)
    outcomes: list[Outcome] = []
    for arm in node.arms:
        if isinstance(arm.pattern, tree.SomePattern | tree.NonePattern) and not may_be_unwrapped(subject):
            subject = report_not_optional(walk, node.subject, f"the pattern `{arm.pattern.span.text}`")
        if isinstance(arm.pattern, tree.SomePattern):
            walk.declare(arm.pattern.binding, subject._replace(optional=False, callee=None))
        outcomes.append((walk.visit(arm.value), arm.value))
    if not outcomes:
        return ANYTHING
    known = [fact.shape for fact, _ in outcomes]
    while len(known) > 1 and known[0] is None:
        del known[0]
    joined = join_values(walk, outcomes, known)
    return joined._replace(declared=True) if subject.declared else joined


def _walk_branch(walk: Walk, condition: tree.Expr | None, body: tree.Block) -> tuple[Fact, dict[Variable, Fact]]:
    """Walks a branch under what its condition proves. Gives its value and its changes, which are undone."""
    mark, joins = walk.flow.mark(), walk.joins
    refined = _refinement(walk, condition) if condition else None
    if refined:
        walk.flow.set(*refined)
    value = on_block(walk, body)
    changes, walk.joins = walk.flow.rewind(mark), joins
    if refined and changes.get(refined[0]) == refined[1]:
        del changes[refined[0]]
    return value, changes


def _refinement(walk: Walk, condition: tree.Expr) -> tuple[Variable, Fact] | None:
    test, negated = tree.bare(condition), False
    if isinstance(test, tree.Unary) and test.operator == "!":
        test, negated = tree.bare(test.operand), True
    if not isinstance(test, tree.Binary):
        return None
    if test.operator == ("==" if negated else "!="):
        variable = variable_of(walk.program, null_test(test))
        return (variable, walk.read_variable(variable)._replace(optional=False)) if variable else None
    if test.operator != "==" or negated:
        return None
    left, right = tree.bare(test.left), tree.bare(test.right)
    call, name = (left, right) if isinstance(left, tree.Call) else (right, left)
    if not (isinstance(call, tree.Call) and len(call.arguments) == 1 and isinstance(name, tree.Literal)):
        return None
    variable = variable_of(walk.program, call.arguments[0])
    tested = PLAIN.get(name.value) if isinstance(name.value, str) and name.value != "number" else None
    if not (variable and tested and calls_builtin(walk.program, call, "type")):
        return None
    held = walk.read_variable(variable)
    if held.kind in (tested.kind, "unknown") or held.optional:
        return variable, held._replace(kind=tested.kind, optional=False, imprecise=False)
    # The Rust VM never takes this branch, and nothing can be held against it.
    return variable, ANYTHING._replace(declared=held.declared)


def _known_truth(walk: Walk, condition: tree.Expr) -> bool | None:
    """Of a bool literal, or of `==` between constants of one kind."""
    condition = tree.bare(condition)
    if isinstance(condition, tree.Binary) and condition.operator == "==":
        left, right = _known_constant(walk, condition.left), _known_constant(walk, condition.right)
        return left == right if left is not None and type(left) is type(right) else None
    value = _known_constant(walk, condition)
    return value if isinstance(value, bool) else None


def _known_constant(walk: Walk, node: tree.Expr) -> tree.Scalar:
    node = tree.bare(node)
    if isinstance(node, tree.Call) and len(node.arguments) == 1 and calls_builtin(walk.program, node, "type"):
        fact = walk.facts[node.arguments[0]]
        return None if fact.kind in ("unknown", "faulty") or fact.optional else fact.kind
    return node.value if isinstance(node, tree.Literal) else None
