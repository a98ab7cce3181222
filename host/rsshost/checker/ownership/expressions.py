"""What each expression uses and moves, and the form of its value."""

from rsshost.checker.declarations import Variable
from rsshost.checker.forms import literal_key, variable_of
from rsshost.checker.ownership.consuming import passed_variables
from rsshost.checker.ownership.paths import join_paths, walk_alternatives, walk_path
from rsshost.checker.ownership.states import FRESH, MOVABLE, OTHER, SCALAR, Form, Key
from rsshost.checker.ownership.tracker import Tracker
from rsshost.checker.ownership.uses import move, move_member, require_set, set_state, use, use_members, walk_body
from rsshost.checker.visitor import chain
from rsshost.runtime.builtins.registry import Builtin
from rsshost.syntax import tree


def on_literal(tracker: Tracker, node: tree.Literal) -> Form:
    return MOVABLE if isinstance(node.value, str | bytes) else SCALAR


def on_group(tracker: Tracker, node: tree.Group) -> Form:
    return tracker.visit(node.inner)


def on_name(tracker: Tracker, node: tree.Name) -> Form:
    variable = tracker.program.meanings.get(node)
    return use_members(tracker, variable, node).form if type(variable) is Variable else OTHER


def on_array(tracker: Tracker, node: tree.Array) -> Form:
    for item in node.items:
        tracker.visit(item)
    return Form(identities=frozenset([node]))


def on_map(tracker: Tracker, node: tree.Map) -> Form:
    scalars: dict[Key, bool] = {}
    position = 0
    for entry in node.entries:
        if entry.key:
            tracker.visit(entry.key)
        scalars[literal_key(entry.key) if entry.key else position] = tracker.visit(entry.value).scalar
        position += not entry.key
    members = [key for key, scalar in scalars.items() if scalar and None not in scalars]
    return Form(identities=frozenset([node]), scalar_members=frozenset(members))


def visit_copied(tracker: Tracker, node: tree.Expr) -> Form:
    """Visits an expression where a member is read without being moved."""
    inner = tree.bare(node)
    return on_index(tracker, inner, moves=False) if type(inner) is tree.Index else tracker.visit(inner)


def on_unary(tracker: Tracker, node: tree.Unary) -> Form:
    if node.operator[0] != "&":
        return SCALAR if tracker.visit(node.operand).scalar or node.operator == "!" else OTHER
    return _copy(visit_copied(tracker, node.operand), node)


def _visit_operand(tracker: Tracker, node: tree.Expr, operator: str) -> Form:
    return visit_copied(tracker, node) if operator == "+" else tracker.visit(node)


def on_binary(tracker: Tracker, node: tree.Binary) -> Form:
    links = chain(node)
    scalar = _visit_operand(tracker, links[0].left, links[0].operator).scalar
    for link in links:
        mark, reachable = len(tracker.flow.trail), tracker.reachable
        right = _visit_operand(tracker, link.right, link.operator)
        scalar = (scalar and right.scalar) or link.operator not in "+-*/%"
        if link.operator in ("&&", "||"):
            tracker.reachable = reachable
            if len(tracker.flow.trail) > mark:
                join_paths(tracker, [tracker.flow.rewind(mark), {}])
    return SCALAR if scalar else OTHER


def on_call(tracker: Tracker, node: tree.Call) -> Form:
    callee = tracker.program.meanings.get(node.callee)
    if type(callee) is Variable:
        require_set(tracker, callee, node.callee)
    elif type(callee) is Builtin and callee.name == "type" and len(node.arguments) == 1:
        _visit_type_operand(tracker, node.arguments[0])
        return OTHER
    for argument in node.arguments:
        tracker.visit(argument)
    if tracker.context.consuming:
        for parameter, variable, argument in passed_variables(tracker.program, node):
            if parameter in tracker.context.consuming:
                move(tracker, variable, argument)
    return OTHER


def _visit_type_operand(tracker: Tracker, node: tree.Expr) -> None:
    """The operand of `type`, which the Rust VM does not run if it knows the kind."""
    variable, known = variable_of(tracker.program, node), node in tracker.program.kinds
    if variable and (known or variable.role != "let"):
        require_set(tracker, variable, node)
    elif known:
        visit_copied(tracker, node)
    else:
        tracker.visit(node)


def _visit_whole_subject(tracker: Tracker, subject: tree.Expr, key: tree.Expr) -> None:
    """Visits the subject of a read that the rules count as a use of the whole, though one member is seen."""
    inner = tree.bare(subject)
    if type(inner) is tree.Unary and inner.operator[0] == "&":
        inner = inner.operand
    elif type(inner) is tree.Method and inner.name.text == "copy":
        inner = inner.subject
    variable = variable_of(tracker.program, inner)
    if variable and variable.role != "let":
        use_members(tracker, variable, inner, literal_key(key))
    else:
        tracker.visit(subject)
    tracker.visit(key)


def on_index(tracker: Tracker, node: tree.Index, moves: bool = True) -> Form:
    variable = None if node.optional else variable_of(tracker.program, node.subject)
    if not variable:
        _visit_whole_subject(tracker, node.subject, node.key)
        return OTHER
    tracker.visit(node.key)
    key = literal_key(node.key)
    if key in use_members(tracker, variable, node, key).form.scalar_members:
        return SCALAR
    if moves and variable.role == "let":
        move_member(tracker, variable, key, node)
    return OTHER


def on_slice(tracker: Tracker, node: tree.Slice) -> Form:
    variable = variable_of(tracker.program, node.subject)
    for part in (None if variable else node.subject, node.start, node.end):
        if part:
            tracker.visit(part)
    if variable:
        use_members(tracker, variable, node)
        if variable.role == "let":
            move_member(tracker, variable, None, node)
    return OTHER


def on_method(tracker: Tracker, node: tree.Method) -> Form:
    if node.name.text == "copy":
        return _copy(visit_copied(tracker, node.subject), node)
    variable = variable_of(tracker.program, node.subject)
    if node.name.text == "has" and node.argument:
        _visit_whole_subject(tracker, node.subject, node.argument)
    elif variable and variable.role != "let" and tracker.program.kinds.get(node.subject) is list:
        use(tracker, variable, node.subject)  # A take leaves an array's length and indexes as they were.
    else:
        tracker.visit(node.subject)
        if node.argument:
            join_paths(tracker, [path for path in (walk_path(tracker, node.argument)[0], {}) if path is not None])
    return OTHER


def on_closure(tracker: Tracker, node: tree.Closure | tree.Fn) -> Form:
    function = tracker.program.functions.get(node)
    if not function:
        return OTHER
    captured = []
    for capture in function.captures:
        source, state = capture.outer, FRESH
        if source and not capture.itself:
            tracker.context.captures[capture.uses[0]] = capture
            state = use_members(tracker, source, capture.uses[0])
            state = state._replace(moved_members=(), overwritten_by=frozenset())
            set_state(tracker, capture, state)
            if capture.read_plainly and not capture.shared and (state.form.movable or state.form.identities):
                tracker.flow.set(source, tracker.flow.known[source]._replace(moved_at=capture.uses[0]))
        captured.append(state)
    if isinstance(node, tree.Closure) and tracker.reachable:
        walk_body(Tracker(tracker.context), function, captured)
    return OTHER


on_fn = on_closure


def on_if(tracker: Tracker, node: tree.If | tree.IfExpr) -> Form:
    return walk_alternatives(
        tracker, node, [*((one.condition, one.body) for one in node.branches), (None, node.otherwise)]
    )


def on_if_expr(tracker: Tracker, node: tree.IfExpr) -> Form:
    # As in the Rust VM, no statement in here takes, and its `break` and `continue` carry no facts to the loop.
    around, tracker.takes, tracker.exits = (tracker.takes, tracker.exits), False, None
    form = on_if(tracker, node)
    tracker.takes, tracker.exits = around
    return form


def on_match(tracker: Tracker, node: tree.Match) -> Form:
    tracker.visit(node.subject)
    return walk_alternatives(tracker, node, [(None, arm) for arm in node.arms]) if node.arms else OTHER


def on_arm(tracker: Tracker, node: tree.Arm) -> Form:
    if isinstance(node.pattern, tree.SomePattern):
        tracker.flow.set(tracker.program.variables[node.pattern.binding], FRESH)
    return tracker.visit(node.value)


def _copy(form: Form, node: tree.Node) -> Form:
    return Form(identities=frozenset([node])) if form.identities else SCALAR if form.scalar else OTHER
