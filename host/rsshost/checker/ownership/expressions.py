"""What each expression uses and moves, and the form of its value."""

from rsshost.checker.declarations import Variable
from rsshost.checker.forms import literal_key, variable_of
from rsshost.checker.ownership.consuming import passed_variables
from rsshost.checker.ownership.states import FRESH, MOVABLE, OTHER, SCALAR, Form, Key
from rsshost.checker.ownership.tracker import Tracker
from rsshost.checker.visitor import chain
from rsshost.runtime.builtins.registry import Builtin
from rsshost.syntax import tree


class Expressions(Tracker):
    def on_literal(self, node: tree.Literal) -> Form:
        return MOVABLE if isinstance(node.value, str | bytes) else SCALAR

    def on_group(self, node: tree.Group) -> Form:
        return self.visit(node.inner)

    def on_name(self, node: tree.Name) -> Form:
        variable = self.program.meanings.get(node)
        return self.use_members(variable, node).form if type(variable) is Variable else OTHER

    def on_array(self, node: tree.Array) -> Form:
        for item in node.items:
            self.visit(item)
        return Form(identities=frozenset([node]))

    def on_map(self, node: tree.Map) -> Form:
        scalars: dict[Key, bool] = {}
        position = 0
        for entry in node.entries:
            if entry.key:
                self.visit(entry.key)
            scalars[literal_key(entry.key) if entry.key else position] = self.visit(entry.value).scalar
            position += not entry.key
        members = [key for key, scalar in scalars.items() if scalar and None not in scalars]
        return Form(identities=frozenset([node]), scalar_members=frozenset(members))

    def copied(self, node: tree.Expr) -> Form:
        """Visits an expression where a member is read without being moved."""
        inner = tree.bare(node)
        return self.on_index(inner, moves=False) if type(inner) is tree.Index else self.visit(inner)

    def on_unary(self, node: tree.Unary) -> Form:
        if node.operator[0] != "&":
            return SCALAR if self.visit(node.operand).scalar or node.operator == "!" else OTHER
        return _copy(self.copied(node.operand), node)

    def on_binary(self, node: tree.Binary) -> Form:
        links = chain(node)
        scalar = (self.copied if links[0].operator == "+" else self.visit)(links[0].left).scalar
        for link in links:
            mark, reachable = len(self.flow.trail), self.reachable
            right = (self.copied if link.operator == "+" else self.visit)(link.right)
            scalar = (scalar and right.scalar) or link.operator not in "+-*/%"
            if link.operator in ("&&", "||"):
                self.reachable = reachable
                if len(self.flow.trail) > mark:
                    self.join([self.flow.rewind(mark), {}])
        return SCALAR if scalar else OTHER

    def on_call(self, node: tree.Call) -> Form:
        callee = self.program.meanings.get(node.callee)
        if type(callee) is Variable:
            self.require_set(callee, node.callee)
        elif type(callee) is Builtin and callee.name == "type" and len(node.arguments) == 1:
            self.inspect(node.arguments[0])
            return OTHER
        for argument in node.arguments:
            self.visit(argument)
        if self.context.consuming:
            for parameter, variable, argument in passed_variables(self.program, node):
                if parameter in self.context.consuming:
                    self.move(variable, argument)
        return OTHER

    def inspect(self, node: tree.Expr) -> None:
        """The operand of `type`, which the Rust VM does not run if it knows the kind."""
        variable, known = variable_of(self.program, node), node in self.program.kinds
        if variable and (known or variable.role != "let"):
            self.require_set(variable, node)
        else:
            (self.copied if known else self.visit)(node)

    def look_at(self, subject: tree.Expr, key: tree.Expr) -> None:
        """Visits the subject of a read that the rules count as a use of the whole, though one member is seen."""
        inner = tree.bare(subject)
        if type(inner) is tree.Unary and inner.operator[0] == "&":
            inner = inner.operand
        elif type(inner) is tree.Method and inner.name.text == "copy":
            inner = inner.subject
        variable = variable_of(self.program, inner)
        if variable and variable.role != "let":
            self.use_members(variable, inner, literal_key(key))
        else:
            self.visit(subject)
        self.visit(key)

    def on_index(self, node: tree.Index, moves: bool = True) -> Form:
        variable = None if node.optional else variable_of(self.program, node.subject)
        if not variable:
            self.look_at(node.subject, node.key)
            return OTHER
        self.visit(node.key)
        key = literal_key(node.key)
        if key in self.use_members(variable, node, key).form.scalar_members:
            return SCALAR
        if moves and variable.role == "let":
            self.move_member(variable, key, node)
        return OTHER

    def on_slice(self, node: tree.Slice) -> Form:
        variable = variable_of(self.program, node.subject)
        for part in (None if variable else node.subject, node.start, node.end):
            if part:
                self.visit(part)
        if variable:
            self.use_members(variable, node)
            if variable.role == "let":
                self.move_member(variable, None, node)
        return OTHER

    def on_method(self, node: tree.Method) -> Form:
        if node.name.text == "copy":
            return _copy(self.copied(node.subject), node)
        variable = variable_of(self.program, node.subject)
        if node.name.text == "has" and node.argument:
            self.look_at(node.subject, node.argument)
        elif variable and variable.role != "let" and self.program.kinds.get(node.subject) is list:
            self.use(variable, node.subject)  # A take leaves an array's length and indexes as they were.
        else:
            self.visit(node.subject)
            if node.argument:
                self.join([path for path in (self.path(node.argument)[0], {}) if path is not None])
        return OTHER

    def on_closure(self, node: tree.Closure | tree.Fn) -> Form:
        function = self.program.functions.get(node)
        if not function:
            return OTHER
        captured = []
        for capture in function.captures:
            source, state = capture.outer, FRESH
            if source and not capture.itself:
                self.context.captures[capture.uses[0]] = capture
                state = self.use_members(source, capture.uses[0])
                state = state._replace(moved_members=(), overwritten_by=frozenset())
                self.set_state(capture, state)
                if capture.read_plainly and not capture.shared and (state.form.movable or state.form.identities):
                    self.flow.set(source, self.flow.known[source]._replace(moved_at=capture.uses[0]))
            captured.append(state)
        if isinstance(node, tree.Closure) and self.reachable:
            type(self)(self.context).start(function, captured)
        return OTHER

    on_fn = on_closure

    def on_if(self, node: tree.If | tree.IfExpr) -> Form:
        return self.choose(node, [*((one.condition, one.body) for one in node.branches), (None, node.otherwise)])

    def on_if_expr(self, node: tree.IfExpr) -> Form:
        # As in the Rust VM, no statement in here takes, and its `break` and `continue` carry no facts to the loop.
        around, self.takes, self.exits = (self.takes, self.exits), False, None
        form = self.on_if(node)
        self.takes, self.exits = around
        return form

    def on_match(self, node: tree.Match) -> Form:
        self.visit(node.subject)
        return self.choose(node, [(None, arm) for arm in node.arms]) if node.arms else OTHER

    def on_arm(self, node: tree.Arm) -> Form:
        if isinstance(node.pattern, tree.SomePattern):
            self.flow.set(self.program.variables[node.pattern.binding], FRESH)
        return self.visit(node.value)


def _copy(form: Form, node: tree.Node) -> Form:
    return Form(identities=frozenset([node])) if form.identities else SCALAR if form.scalar else OTHER
