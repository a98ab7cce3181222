"""Follows each variable along every path: whether it is set, moved or aliased, and which reads take a member.

The two traps that depend on paths are found on the way: a member that is missed after a take, and a variable that is
read after an inner block overwrote it.
"""

from attrs import Factory, define

from rsshost.checker.consuming import consuming_parameters, passed_variables, variable_of
from rsshost.checker.findings import Findings, quote
from rsshost.checker.flow import Flow
from rsshost.checker.holdings import FRESH, MOVABLE, OTHER, SCALAR, Form, Holding, Key, either
from rsshost.checker.inference.members import literal_key
from rsshost.checker.program import Function, Program, Variable
from rsshost.checker.visitor import Visitor, chain
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.source import Source
from rsshost.syntax import tree

# Facts about a loop settle in two or three passes, unless its assignments hand them along a chain one step at a time.
MAX_PASSES = 12
# Of the members moved out of one variable, no more are remembered.
MAX_MOVED_MEMBERS = 500

Changes = dict[Variable, Holding]
Loop = tree.While | tree.ForRange | tree.ForMap


@define(eq=False)
class _Context:
    program: Program
    findings: Findings
    lints: bool
    consuming: set[Variable]
    damaged: set[Source]
    # For each loop, how its passes so far have left things. A nested loop starts from there, and so settles at once.
    back_edges: dict[Loop, Changes] = Factory(dict)


@define(eq=False)
class _Exits:
    mark: int
    breaks: list[Changes] = Factory(list)
    continues: list[Changes] = Factory(list)


def check_ownership(program: Program, findings: Findings, *, lints: bool) -> None:
    damaged = {module.source for module in program.modules if module.file.damaged}
    context = _Context(program, findings, lints, consuming_parameters(program), damaged)
    # Inner functions come first, as a take from a capture changes how the outer body hands it over.
    for function in reversed(program.functions.values()):
        if isinstance(function.node, tree.Fn):
            _Tracker(context).start(function, [FRESH] * len(function.captures))
    for module in program.modules:
        _Tracker(context).on_block(tree.Block(module.file.span, module.file.statements))


class _Tracker(Visitor[Form]):
    def __init__(self, context: _Context) -> None:
        self.context = context
        self.program = context.program
        self.findings = context.findings
        self.flow: Flow[Holding] = Flow()
        self.reachable = True
        self.exits: _Exits | None = None
        self.takes = True
        # All variables that have ever had an identity.
        self.holders: dict[tree.Node, dict[Variable, None]] = {}

    def otherwise(self, node: tree.Node) -> Form:
        return OTHER

    def start(self, function: Function, captured: list[Holding]) -> None:
        for variable, holding in zip(function.captures, captured, strict=True):
            self.hold(variable, holding)
        for parameter in function.node.parameters:
            self.flow.set(self.program.variables[parameter], FRESH)
        if function.node.body:
            self.visit(function.node.body)

    def hold(self, variable: Variable, holding: Holding) -> None:
        self.flow.set(variable, holding)
        for identity in holding.form.identities:
            self.holders.setdefault(identity, {})[variable] = None

    # Uses

    def holding(self, variable: Variable, place: tree.Node) -> Holding:
        """Requires a variable to be set."""
        holding = self.flow.known.get(variable)
        if holding and holding.is_set:
            return holding
        if self.reachable and place.span.source not in self.context.damaged:
            help = f"give it a value before the branch or loop: `let mut {variable.name} = ...;`"
            self.findings.error("maybe-unset", f"`{variable.name}` is not set on every path to here", place.span, help)
        self.flow.set(variable, FRESH)
        return FRESH

    def use(self, variable: Variable, place: tree.Node) -> Holding:
        """Requires a variable to be set and not moved."""
        holding = self.holding(variable, place)
        if holding.moved_at and self.reachable:
            name, mover = variable.name, holding.moved_at
            message = f"`{name}` is gone: its value was moved {_where(mover, place)}"
            help = f"write `{name}.copy()` on line {mover.span.line}, which costs nothing"
            self.findings.error("moved-value", message, place.span, help)
            self.flow.set(variable, holding := holding._replace(moved_at=None, form=OTHER))
        for binding in holding.overwritten_by:
            if place.span.start not in self.program.overwrites[binding] and self.reachable:
                message = f"this overwrites the outer `{variable.name}`, which is read on line {place.span.line}"
                help = "blocks open no scope: use another name, or assign to it if that is what you mean"
                self.findings.warn("overwritten-variable", message, binding.name.span, help)
        return holding

    def use_members(self, variable: Variable, place: tree.Node, key: Key = None) -> Holding:
        """Also requires that a member, or with no key each member, is still there."""
        holding = self.use(variable, place)
        for moved, mover in holding.moved_members:
            if (key is None or moved is None or key == moved) and self.reachable:
                self.missing_member(variable, mover, place)
                self.flow.set(variable, holding := holding._replace(moved_members=()))
                break
        return holding

    def missing_member(self, variable: Variable, mover: tree.Node, place: tree.Node) -> None:
        member = quote(mover.span, f"{variable.name}[...]")
        fixed = f"{member}.copy()"
        if isinstance(mover, tree.Slice):
            fixed = member.replace(variable.name, f"{variable.name}.copy()", 1)
        if variable.role == "let":
            message = f"`{member}` was moved out of `{variable.name}` {_where(mover, place)}"
            help = f"write `{fixed}` on line {mover.span.line}, which costs nothing"
            self.findings.error("moved-member", message, place.span, help)
        else:
            when = "the next pass of the loop" if mover.span.start >= place.span.start else f"line {place.span.line}"
            message = f"this takes the member out of `{variable.name}`, and {when} no longer finds it there"
            self.findings.warn("taken-member", message, mover.span, f"write `{fixed}`, which costs nothing")

    def move_member(self, variable: Variable, key: Key, place: tree.Node) -> None:
        holding = self.flow.known[variable]
        if len(holding.moved_members) < MAX_MOVED_MEMBERS:
            self.flow.set(variable, holding._replace(moved_members=(*holding.moved_members, (key, place))))

    def move(self, variable: Variable, place: tree.Node) -> None:
        holding = self.flow.known.get(variable)
        if holding and holding.form.movable:
            self.flow.set(variable, holding._replace(moved_at=place))

    # Expressions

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
            self.holding(callee, node.callee)
        elif type(callee) is Builtin and callee.name == "type" and len(node.arguments) == 1:
            self.inspect(node.arguments[0])
            return OTHER
        for argument in node.arguments:
            self.visit(argument)
        if self.context.consuming:
            for parameter, variable in passed_variables(self.program, node):
                if parameter in self.context.consuming:
                    self.move(variable, node)
        return OTHER

    def inspect(self, node: tree.Expr) -> None:
        """The operand of `type`, which the Rust VM does not run if it knows the kind."""
        variable, known = variable_of(self.program, node), node in self.program.kinds
        if variable and (known or variable.role != "let"):
            self.holding(variable, node)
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
            source, holding = capture.outer, FRESH
            if source and not capture.itself:
                holding = self.use_members(source, capture.uses[0])
                holding = holding._replace(moved_members=(), overwritten_by=frozenset())
                self.hold(capture, holding)
                if capture.read_plainly and not capture.shared and (holding.form.movable or holding.form.identities):
                    self.flow.set(source, self.flow.known[source]._replace(moved_at=capture.uses[0]))
            captured.append(holding)
        if isinstance(node, tree.Closure) and self.reachable:
            _Tracker(self.context).start(function, captured)
        return OTHER

    on_fn = on_closure

    # Branches

    def path(self, node: tree.Node) -> tuple[Changes | None, Form]:
        """Visits one alternative and undoes it. It has no changes if it never reaches its end."""
        mark, reachable = self.flow.mark(), self.reachable
        form = self.visit(node)
        changes, ended, self.reachable = self.flow.rewind(mark), self.reachable, reachable
        return changes if ended else None, form

    def join(self, paths: list[Changes]) -> None:
        self.reachable &= bool(paths)
        for variable, ends in self.flow.alternatives(paths):
            joined = ends.pop()
            for end in ends:
                joined = either(joined, end)
            if joined:
                self.flow.set(variable, joined)

    def choose(self, node: tree.Node, options: list[tuple[tree.Expr | None, tree.Node | None]]) -> Form:
        """Visits alternatives, each after its own test and those before it."""
        paths, forms = [], []
        mark = self.flow.mark()
        tested: Changes = {}
        for test, body in options:
            if test:
                before = self.flow.mark()
                self.visit(test)
                tested.update(self.flow.since(before))
            changes, form = self.path(body) if body else ({}, OTHER)
            forms.append(form)
            if changes is not None:
                paths.append(tested | changes)
        self.flow.rewind(mark)
        self.join(paths)
        if all(form.identities for form in forms):
            return Form(identities=frozenset([node]))
        return Form(all(form.scalar for form in forms), all(form.movable for form in forms))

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

    # Statements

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
                if variable.outer:
                    variable.shared, variable.read_plainly = False, True
                sequence = self.program.kinds.get(read.subject) in (str, bytes)
                if variable.role != "let" and self.context.lints and not sequence:
                    self.move_member(variable, key, read)
        return form

    def on_evaluate(self, node: tree.Evaluate) -> None:
        self.evaluate(node.value)

    def assign(self, variable: Variable, value: tree.Expr, overwritten_by: frozenset[tree.Binding]) -> None:
        form, source = self.evaluate(value), variable_of(self.program, value)
        if source and source is not variable:
            self.move(source, value)
        elif not source:
            form = self.lent(tree.bare(value)) or form
        self.hold(variable, Holding(form, overwritten_by=overwritten_by))

    def lent(self, value: tree.Expr) -> Form | None:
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
            holding = self.use_members(variable, node.target)
            scalar = self.copied(node.value).scalar and holding.form.scalar
            self.flow.set(variable, Holding(SCALAR if scalar else OTHER, overwritten_by=holding.overwritten_by))
        else:
            inner = self.holding(variable, node.target).overwritten_by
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
        holding = self.flow.known[variable]
        self.refuse_aliases(variable, holding.form, node)
        members = holding.form.scalar_members - {key}
        if key is None:
            members = frozenset()
        elif scalar and variable.role == "let":
            members |= {key}
        forgets = key is None and variable.role == "let"
        moved = tuple([member for member in holding.moved_members if member[0] != key and not forgets])
        form = Form(identities=frozenset([node] if holding.form.identities else ()), scalar_members=members)
        self.hold(variable, Holding(form, True, None, moved, holding.overwritten_by))

    def refuse_aliases(self, variable: Variable, form: Form, node: tree.Put) -> None:
        for identity in form.identities:
            for other in self.holders.get(identity, ()):
                holding = self.flow.known.get(other)
                if other is not variable and holding and identity in holding.form.identities:
                    name = variable.name
                    holder = f"a capture on line {other.uses[0].span.line}" if other.outer else f"`{other.name}`"
                    message = f"`{name}` cannot be written while {holder} holds the same collection"
                    help = f"write `{name} = {name}.copy();` first, or copy it where it is shared; that costs nothing"
                    self.findings.error("aliased-write", message, node.target.span, help)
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
        if variable := variable_of(self.program, node.subject):
            self.flow.set(variable, self.use_members(variable, node.subject)._replace(form=OTHER))
        self.on_while(node)

    def on_while(self, node: Loop) -> None:
        if not self.reachable:
            return
        around, back_edge = self.exits, self.context.back_edges.setdefault(node, {})
        self.join([back_edge, {}])
        for _ in range(MAX_PASSES):
            self.exits = exits = _Exits(self.flow.mark())
            self.one_pass(node, exits)
            changes, ended, self.reachable = self.flow.rewind(exits.mark), self.reachable, True
            back_edge.update(changes if ended else {})
            self.join([changes if ended else {}, {}])
            if self.flow.mark() == exits.mark:
                break
        self.exits = around
        self.join(exits.breaks)

    def one_pass(self, node: Loop, exits: _Exits) -> None:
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


def _copy(form: Form, node: tree.Node) -> Form:
    return Form(identities=frozenset([node])) if form.identities else SCALAR if form.scalar else OTHER


def _where(mover: tree.Node, place: tree.Node) -> str:
    later = mover.span.start >= place.span.start
    return f"on line {mover.span.line}" + (", in the loop's previous pass" if later else "")
