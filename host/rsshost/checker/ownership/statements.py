"""What each statement does to its variable, and how a loop reaches its fixed point."""

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.forms import literal_key, variable_of
from rsshost.checker.ownership.consuming import consuming_parameters
from rsshost.checker.ownership.expressions import Expressions
from rsshost.checker.ownership.liveness import LiveMembers
from rsshost.checker.ownership.states import FRESH, OTHER, SCALAR, Form, VariableState
from rsshost.checker.ownership.tracker import Context, Exits, Loop
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, statement_before

# A loop reaches its fixed point in two or three passes, unless its assignments hand a move along a chain step by step.
MAX_PASSES = 12


def check_ownership(program: Program, reporter: Reporter, *, lints: bool) -> None:
    damaged = {module.source for module in program.modules if module.file.damaged}
    unknown_fields = {
        (error.span.source, error.span.end) for error in reporter.diagnostics.values() if error.code == "unknown-field"
    }
    context = Context(
        program, reporter, lints, consuming_parameters(program), damaged, unknown_fields, LiveMembers(program)
    )
    # Inner functions come first, as a take from a capture changes how the outer body hands it over.
    for function in reversed(program.functions.values()):
        if isinstance(function.node, tree.Fn):
            _Statements(context).start(function, [FRESH] * len(function.captures))
    for module in program.modules:
        _Statements(context).on_block(tree.Block(module.file.span, module.file.statements))


class _Statements(Expressions):
    def on_block(self, node: tree.Block) -> Form:
        for statement in node.statements:
            if not self.reachable:
                return OTHER
            self.visit(statement)
        return self.visit(node.value) if node.value else OTHER

    def evaluate(self, node: tree.Expr) -> Form:
        """Visits the whole of a statement's value, which is where a read takes."""
        form, read = self.visit(node), tree.bare(node)
        if type(read) is tree.Index and self.takes and not read.optional and self.reachable:
            variable, key = variable_of(self.program, read.subject), literal_key(read.key)
            if variable and key is not None and not form.scalar:
                self.program.takes.add(read)
                if variable.shared:  # The Rust VM then gives the function a copy of its own.
                    variable.shared = variable.read_plainly = False
                sequence = self.program.kinds.get(read.subject) in (str, bytes)
                if variable.role != "let" and self.context.lints and not sequence:
                    self.move_member(variable, key, read)
                    if variable.outer:
                        self.warn_of_takes(variable, [read], "the function's next call")
        return form

    def on_evaluate(self, node: tree.Evaluate) -> None:
        self.evaluate(node.value)

    def assign(self, variable: Variable, value: tree.Expr, overwritten_by: frozenset[tree.Binding]) -> None:
        form, source = self.evaluate(value), variable_of(self.program, value)
        if source and source is not variable:
            self.move(source, value)
        elif not source:
            form = self.borrowed(tree.bare(value)) or form
        self.set_state(variable, VariableState(form, overwritten_by=overwritten_by))

    def borrowed(self, value: tree.Expr) -> Form | None:
        """`&a`, and `f(a)` where `f` is nothing but its parameter, keep the identity of `a`."""
        if type(value) is tree.Call and isinstance(callee := self.program.meanings.get(value.callee), Function):
            body = callee.node.body
            result = isinstance(body, tree.Block) and not body.statements and variable_of(self.program, body.value)
            pairs = zip(callee.node.parameters, value.arguments, strict=False)
            value = next((tree.bare(given) for one, given in pairs if self.program.variables[one] is result), value)
            if isinstance(value, tree.Array | tree.Map):
                return Form(identities=frozenset([value]))
        source = variable_of(
            self.program, value.operand if type(value) is tree.Unary and "&" in value.operator else value
        )
        identities = source and self.flow.known.get(source, FRESH).form.identities
        return Form(identities=identities) if identities else None

    def declare(self, binding: tree.Binding, value: tree.Expr) -> None:
        overwrites = self.context.lints and binding in self.program.overwrites
        self.assign(self.program.variables[binding], value, frozenset([binding] if overwrites else ()))

    def on_let(self, node: tree.Let) -> None:
        self.declare(node.binding, node.value)

    def on_assign(self, node: tree.Assign) -> None:
        variable = variable_of(self.program, node.target)
        if not variable:
            self.visit(node.value)
        elif node.operator == "+=":
            state = self.use_members(variable, node.target)
            scalar = self.copied(node.value).scalar and state.form.scalar
            self.flow.set(variable, VariableState(SCALAR if scalar else OTHER, overwritten_by=state.overwritten_by))
        else:
            inner = self.require_set(variable, node.target).overwritten_by
            around = [binding for binding in inner if node.span.start in self.program.overwrites[binding]]
            self.assign(variable, node.value, frozenset(around))

    def on_put(self, node: tree.Put) -> None:
        variable, key = variable_of(self.program, node.target), literal_key(node.key)
        if variable:
            self.use(variable, node.target)
        self.visit(node.key)
        scalar = self.visit(node.value).scalar
        if not variable or not self.reachable:
            return
        state = self.flow.known[variable]
        self.refuse_aliases(variable, state.form, node)
        members = state.form.scalar_members - {key}
        if key is None:
            members = frozenset()
        elif scalar and variable.role == "let":
            members |= {key}
        forgets = key is None and variable.role == "let"
        moved = tuple([member for member in state.moved_members if member[0] != key and not forgets])
        form = Form(identities=frozenset([node] if state.form.identities else ()), scalar_members=members)
        self.set_state(variable, VariableState(form, True, None, moved, state.overwritten_by))

    def refuse_aliases(self, variable: Variable, form: Form, node: tree.Put) -> None:
        for identity in form.identities:
            for other in self.holders.get(identity, ()):
                state = self.flow.known.get(other)
                if other is not variable and state and identity in state.form.identities:
                    name = variable.name
                    holder = f"a capture on line {other.uses[0].span.line}" if other.outer else f"`{other.name}`"
                    message = f"`{name}` cannot be written while {holder} holds the same collection"
                    copy = f"{name} = {name}.copy();"
                    help = f"write `{copy}` first, or copy it where it is shared; that costs nothing"
                    fix = Fix(help, [statement_before(node.span, copy)])
                    self.reporter.error("aliased-write", message, node.target.span, fix)
                    return

    # Loops

    def on_break(self, node: tree.Break | tree.Continue) -> None:
        if self.exits:
            exits = self.exits.breaks if isinstance(node, tree.Break) else self.exits.continues
            exits.append(self.flow.since(self.exits.mark))
        self.reachable = False

    on_continue = on_break

    def on_for_range(self, node: tree.ForRange) -> None:
        self.declare(node.binding, node.start)
        self.on_while(node)

    def on_for_map(self, node: tree.ForMap) -> None:
        """The map has no identity while the loop holds it, and afterwards no member counts as a scalar."""
        variable, identities = variable_of(self.program, node.subject), OTHER.identities
        if variable:
            state = self.use_members(variable, node.subject)
            identities = state.form.identities
            self.flow.set(variable, state._replace(form=OTHER))
        self.on_while(node)
        if variable:
            self.flow.set(variable, self.flow.known[variable]._replace(form=Form(identities=identities)))

    def on_while(self, node: Loop) -> None:
        if not self.reachable:
            return
        around, back_edge = self.exits, self.context.back_edges.setdefault(node, {})
        self.join([back_edge, {}])
        for _ in range(MAX_PASSES):
            self.exits = exits = Exits(self.flow.mark())
            self.one_pass(node, exits)
            changes, ended, self.reachable = self.flow.rewind(exits.mark), self.reachable, True
            back_edge.update(changes if ended else {})
            self.join([changes if ended else {}, {}])
            if self.flow.mark() == exits.mark:
                break
        self.exits = around
        self.join(exits.breaks)

    def one_pass(self, node: Loop, exits: Exits) -> None:
        if isinstance(node, tree.While):
            self.visit(node.condition)
        elif isinstance(node, tree.ForRange):
            counter = self.program.variables[node.binding]
            self.use(counter, node.binding)
            self.visit(node.end)
        exits.breaks.append(self.flow.since(exits.mark))
        if isinstance(node, tree.ForMap):
            self.flow.update({self.program.variables[binding]: FRESH for binding in (node.key, node.value)})
        self.on_block(node.body)
        if exits.continues:
            changes, ended, self.reachable = self.flow.rewind(exits.mark), self.reachable, True
            self.join([*exits.continues, changes] if ended else exits.continues)
