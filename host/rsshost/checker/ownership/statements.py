"""What each statement does to its variable."""

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.forms import literal_key, variable_of
from rsshost.checker.ownership.consuming import only_returned
from rsshost.checker.ownership.expressions import visit_copied
from rsshost.checker.ownership.states import FRESH, OTHER, SCALAR, Form, VariableState
from rsshost.checker.ownership.tracker import Tracker
from rsshost.checker.ownership.uses import move, move_member, require_set, set_state, use, use_members, warn_of_takes
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, statement_before


def on_block(tracker: Tracker, node: tree.Block) -> Form:
    for statement in node.statements:
        if not tracker.reachable:
            return OTHER
        tracker.visit(statement)
    return tracker.visit(node.value) if node.value else OTHER


def _visit_taking(tracker: Tracker, node: tree.Expr) -> Form:
    """Visits the whole of a statement's value, which is where a read takes."""
    form, read = tracker.visit(node), tree.bare(node)
    if type(read) is tree.Index and tracker.takes and not read.optional and tracker.reachable:
        variable, key = variable_of(tracker.program, read.subject), literal_key(read.key)
        if variable and key is not None and not form.scalar:
            tracker.program.takes.add(read)
            if variable.shared:  # The Rust VM then gives the function a copy of its own.
                variable.shared = variable.read_plainly = False
            sequence = tracker.program.kinds.get(read.subject) in (str, bytes)
            if variable.role != "let" and tracker.context.lints and not sequence:
                move_member(tracker, variable, key, read)
                if variable.outer:
                    warn_of_takes(tracker, variable, [read], "the function's next call")
    return form


def on_evaluate(tracker: Tracker, node: tree.Evaluate) -> None:
    _visit_taking(tracker, node.value)


def _assign(tracker: Tracker, variable: Variable, value: tree.Expr, overwritten_by: frozenset[tree.Binding]) -> None:
    form, source = _visit_taking(tracker, value), variable_of(tracker.program, value)
    if source and source is not variable:
        move(tracker, source, value)
    elif not source:
        form = _borrowed_form(tracker, tree.bare(value)) or form
    set_state(tracker, variable, VariableState(form, overwritten_by=overwritten_by))


def _borrowed_form(tracker: Tracker, value: tree.Expr) -> Form | None:
    """`&a`, and `f(a)` where `f` is nothing but its parameter, keep the identity of `a`."""
    if type(value) is tree.Call and isinstance(callee := tracker.program.meanings.get(value.callee), Function):
        result = only_returned(tracker.program, callee)
        pairs = zip(callee.node.parameters, value.arguments, strict=False)
        value = next((tree.bare(given) for one, given in pairs if tracker.program.variables[one] is result), value)
        if isinstance(value, tree.Array | tree.Map):
            return Form(identities=frozenset([value]))
    source = variable_of(
        tracker.program, value.operand if type(value) is tree.Unary and "&" in value.operator else value
    )
    identities = source and tracker.flow.known.get(source, FRESH).form.identities
    return Form(identities=identities) if identities else None


def declare(tracker: Tracker, binding: tree.Binding, value: tree.Expr) -> None:
    overwrites = tracker.context.lints and binding in tracker.program.overwrites
    _assign(tracker, tracker.program.variables[binding], value, frozenset([binding] if overwrites else ()))


def on_let(tracker: Tracker, node: tree.Let) -> None:
    declare(tracker, node.binding, node.value)


def on_assign(tracker: Tracker, node: tree.Assign) -> None:
    variable = variable_of(tracker.program, node.target)
    if not variable:
        tracker.visit(node.value)
    elif node.operator == "+=":
        state = use_members(tracker, variable, node.target)
        scalar = visit_copied(tracker, node.value).scalar and state.form.scalar
        tracker.flow.set(variable, VariableState(SCALAR if scalar else OTHER, overwritten_by=state.overwritten_by))
    else:
        inner = require_set(tracker, variable, node.target).overwritten_by
        around = [binding for binding in inner if node.span.start in tracker.program.overwrites[binding]]
        _assign(tracker, variable, node.value, frozenset(around))


def on_put(tracker: Tracker, node: tree.Put) -> None:
    variable, key = variable_of(tracker.program, node.target), literal_key(node.key)
    if variable:
        use(tracker, variable, node.target)
    tracker.visit(node.key)
    scalar = tracker.visit(node.value).scalar
    if not variable or not tracker.reachable:
        return
    state = tracker.flow.known[variable]
    _refuse_aliases(tracker, variable, state.form, node)
    members = state.form.scalar_members - {key}
    if key is None:
        members = frozenset()
    elif scalar and variable.role == "let":
        members |= {key}
    forgets = key is None and variable.role == "let"
    moved = tuple([member for member in state.moved_members if member[0] != key and not forgets])
    form = Form(identities=frozenset([node] if state.form.identities else ()), scalar_members=members)
    set_state(tracker, variable, VariableState(form, True, None, moved, state.overwritten_by))


def _refuse_aliases(tracker: Tracker, variable: Variable, form: Form, node: tree.Put) -> None:
    for identity in form.identities:
        for other in tracker.holders.get(identity, ()):
            state = tracker.flow.known.get(other)
            if other is not variable and state and identity in state.form.identities:
                name = variable.name
                holder = f"a capture on line {other.uses[0].span.line}" if other.outer else f"`{other.name}`"
                message = f"`{name}` cannot be written while {holder} holds the same collection"
                copy = f"{name} = {name}.copy();"
                help = f"write `{copy}` first, or copy it where it is shared; that costs nothing"
                fix = Fix(help, [statement_before(node.span, copy)])
                tracker.reporter.error("aliased-write", message, node.target.span, fix)
                return
