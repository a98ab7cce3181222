"""The types of statements, and of the expressions that branch."""

from rsshost.checker import shapes
from rsshost.checker.declarations import Variable
from rsshost.checker.facts import (
    ANYTHING,
    NUMERIC,
    SHAPELESS,
    Fact,
    addition,
    as_member,
    common_kind,
    common_member,
    may_be_unwrapped,
)
from rsshost.checker.forms import calls_builtin, literal_key, null_test, variable_of
from rsshost.checker.inference import members
from rsshost.checker.inference.calls import Calls
from rsshost.checker.inference.fitting import alike
from rsshost.checker.inference.walker import annotate_help
from rsshost.checker.shapes import NULL, PLAIN, Shape
from rsshost.syntax import tree
from rsshost.syntax.fixes import Edit, Fix, Help, append, prepend

# A loop that changes a type is walked a second time, down to this depth and never within such a second walk.
MAX_REWALKED_DEPTH = 6

Outcome = tuple[Fact, tree.Node]


class Statements(Calls):
    loop_depth = 0

    def on_block(self, node: tree.Block) -> Fact:
        around = self.statement
        for statement in node.statements:
            self.statement = statement
            self.rules[type(statement)](self, statement)
        self.statement = around or node
        return self.visit(node.value) if node.value else ANYTHING

    def on_evaluate(self, node: tree.Evaluate) -> None:
        self.visit(node.value)

    def on_fn(self, node: tree.Fn) -> None:
        if node.body and self.mode.records:
            function = self.program.functions[node]
            self.world.captured[function] = self.capture(function)

    def on_let(self, node: tree.Let) -> None:
        annotation = self.annotation(node.binding)
        self.expect(node.value, annotation)
        value = self.visit(node.value)
        if annotation and (value.shape is not annotation or value.optional):
            self.store(value, annotation, node.value, f"`{node.binding.name.text}`")
        self.declare(node.binding, value, annotation)

    def on_assign(self, node: tree.Assign) -> None:
        variable, value = self.program.meanings.get(node.target), self.visit(node.value)
        if not isinstance(variable, Variable) or variable.role == "pattern":
            return
        held = self.visit(node.target)
        if node.operator == "+=":
            value = self.add_to(node, held, value)
        if held.declared and held.shape and not held.imprecise:
            wanted = shapes.optional(held.shape) if held.optional or self.takes_null(variable) else held.shape
            self.store(value, wanted, node.value, f"`{variable.name}`")
        self.bind(variable, value, node)

    def add_to(self, node: tree.Assign, held: Fact, value: Fact) -> Fact:
        for fact, part in ((held, node.target), (value, node.value)):
            kind = self.operand(fact, part, "+=").kind
            if kind == "faulty":
                return ANYTHING
            if kind not in NUMERIC:
                help: Help = annotate_help(part, "int") if kind == "unknown" else None
                if held.kind in ("string", "bytes", "array"):
                    help = _join_help(node)
                code = "dynamic-value" if kind == "unknown" else "type-mismatch"
                return self.error(code, f"`+=` is for numbers only, but this is {fact.described()}", part, help)
        return self.operate(node, "+", held, value)

    def on_put(self, node: tree.Put) -> None:
        variable, key, value = self.program.meanings.get(node.target), self.visit(node.key), self.visit(node.value)
        if not isinstance(variable, Variable) or variable.role == "pattern":
            return
        held = self.visit(node.target)
        if not self.accepts(held, node.target, ("array", "map"), "to write a member it must be"):
            return
        self.accepts_key(held, key, node.key)
        shape = held.shape
        if not (held.declared and shape):
            shape = members.written(held, literal_key(node.key), value.as_part())
        member = common_member(held.member, as_member(value))
        self.bind(variable, held._replace(shape=shape, member=member), node)

    # Branches

    def branch(self, condition: tree.Expr | None, body: tree.Block) -> tuple[Fact, dict[Variable, Fact]]:
        """Walks a branch under what its condition proves. Gives its value and its changes, which are undone."""
        mark, joins = self.flow.mark(), self.joins
        refined = self.refinement(condition) if condition else None
        if refined:
            self.flow.set(*refined)
        value = self.on_block(body)
        changes, self.joins = self.flow.rewind(mark), joins
        if refined and changes.get(refined[0]) == refined[1]:
            del changes[refined[0]]
        return value, changes

    def refinement(self, condition: tree.Expr) -> tuple[Variable, Fact] | None:
        test, negated = tree.bare(condition), False
        if isinstance(test, tree.Unary) and test.operator == "!":
            test, negated = tree.bare(test.operand), True
        if not isinstance(test, tree.Binary):
            return None
        if test.operator == ("==" if negated else "!="):
            variable = variable_of(self.program, null_test(test))
            return (variable, self.read(variable)._replace(optional=False)) if variable else None
        if test.operator != "==" or negated:
            return None
        left, right = tree.bare(test.left), tree.bare(test.right)
        call, name = (left, right) if isinstance(left, tree.Call) else (right, left)
        if not (isinstance(call, tree.Call) and len(call.arguments) == 1 and isinstance(name, tree.Literal)):
            return None
        variable = variable_of(self.program, call.arguments[0])
        tested = PLAIN.get(name.value) if isinstance(name.value, str) and name.value != "number" else None
        if not (variable and tested and calls_builtin(self.program, call, "type")):
            return None
        held = self.read(variable)
        if held.kind in (tested.kind, "unknown") or held.optional:
            return variable, held._replace(kind=tested.kind, optional=False, imprecise=False)
        # The Rust VM never takes this branch, and nothing can be held against it.
        return variable, ANYTHING._replace(declared=held.declared)

    def on_if(self, node: tree.If) -> None:
        paths = []
        for branch in node.branches:
            self.visit(branch.condition)
            paths.append(self.branch(branch.condition, branch.body)[1])
        paths.append(self.branch(None, node.otherwise)[1] if node.otherwise else {})
        self.join_variables(paths, node)

    def on_if_expr(self, node: tree.IfExpr) -> Fact:
        outcomes: list[Outcome] = []
        paths, truths, mode = [], [], self.mode
        unchecked = mode._replace(reports=False)
        for condition, body in [*((one.condition, one.body) for one in node.branches), (None, node.otherwise)]:
            if condition:
                self.visit(condition)
            truths.append(self.truth(condition) if condition else None)
            # As in the Rust VM, a branch that the types show never to run is not checked.
            around, self.mode = self.mode, unchecked if truths[-1] is False else self.mode
            value, changes = self.branch(condition, body)
            self.mode = unchecked if truths[-1] else around
            outcomes.append((value, body.value or body))
            paths.append(changes)
        self.mode = mode
        self.blur_assigned(paths)
        joined = self.join_values(outcomes[::-1], [fact.shape for fact, _ in outcomes])
        taken = outcomes[0][0] if truths[0] else outcomes[1][0] if truths == [False, None] else joined
        return joined if joined.kind in (taken.kind, "faulty") else joined._replace(kind=taken.kind, imprecise=True)

    def truth(self, condition: tree.Expr) -> bool | None:
        """Of a bool literal, or of `==` between constants of one kind."""
        condition = tree.bare(condition)
        if isinstance(condition, tree.Binary) and condition.operator == "==":
            left, right = self.constant(condition.left), self.constant(condition.right)
            return left == right if left is not None and type(left) is type(right) else None
        value = self.constant(condition)
        return value if isinstance(value, bool) else None

    def constant(self, node: tree.Expr) -> tree.Scalar:
        node = tree.bare(node)
        if isinstance(node, tree.Call) and len(node.arguments) == 1 and calls_builtin(self.program, node, "type"):
            fact = self.facts[node.arguments[0]]
            return None if fact.kind in ("unknown", "faulty") or fact.optional else fact.kind
        return node.value if isinstance(node, tree.Literal) else None

    def blur_assigned(self, paths: list[dict[Variable, Fact]]) -> None:
        """Assignments inside an expression leave types as they were, but one of another kind makes them unsure."""
        for changes in paths:
            for variable, fact in changes.items():
                held = self.flow.known.get(variable)
                if held and (fact.kind != held.kind or fact.imprecise):
                    self.flow.set(variable, held._replace(imprecise=True))

    def on_match(self, node: tree.Match) -> Fact:
        subject = self.visit(node.subject)
        outcomes: list[Outcome] = []
        for arm in node.arms:
            if isinstance(arm.pattern, tree.SomePattern | tree.NonePattern) and not may_be_unwrapped(subject):
                subject = self.not_optional(node.subject, f"the pattern `{arm.pattern.span.text}`")
            if isinstance(arm.pattern, tree.SomePattern):
                self.declare(arm.pattern.binding, subject._replace(optional=False, callee=None))
            outcomes.append((self.visit(arm.value), arm.value))
        if not outcomes:
            return ANYTHING
        known = [fact.shape for fact, _ in outcomes]
        while len(known) > 1 and known[0] is None:
            del known[0]
        joined = self.join_values(outcomes, known)
        return joined._replace(declared=True) if subject.declared else joined

    def join_values(self, outcomes: list[Outcome], known: list[Shape | None]) -> Fact:
        """`known` are the shapes that must agree for the whole to have one."""
        joined: Fact | None = None
        nullable = False
        for fact, node in outcomes:
            inner = tree.bare(node) if isinstance(node, tree.Expr) else node
            seen = fact._replace(imprecise=True) if isinstance(inner, tree.Index) and inner.optional else fact
            if joined and not self.compatible(joined._replace(imprecise=True) if nullable else joined, seen):
                return self.mixed_branches(joined, fact, node, outcomes)
            if fact.kind == "faulty" or (joined and joined.kind == "faulty"):
                joined = ANYTHING
            elif not joined or (joined.kind == "null") != (fact.kind == "null"):
                nullable = joined is not None
                joined = joined if joined and fact.kind == "null" else seen
            else:
                kind, member = common_kind(joined.kind, fact.kind), common_member(joined.member, fact.member)
                joined = Fact(
                    kind, joined.shape or fact.shape, member=member, imprecise=joined.imprecise or seen.imprecise
                )
        if not joined or joined.kind == "faulty":
            return ANYTHING
        first, *others = [shape for shape in known if shape is not NULL] or [NULL]
        optional = any(fact.optional for fact, _ in outcomes)
        return Fact(
            "unknown" if nullable and not optional else joined.kind,
            first if all(alike(first, other) for other in others) else None,
            optional,
            any(fact.declared for fact, _ in outcomes),
            joined.member,
            imprecise=joined.imprecise or (nullable and optional),
        )

    def mixed_branches(self, others: Fact, fact: Fact, node: tree.Node, outcomes: list[Outcome]) -> Fact:
        kinds, help = {others.kind, fact.kind}, None
        if "unknown" in kinds:
            known = fact if others.kind == "unknown" else others
            fact, node = next((one for one in outcomes if one[0].kind == "unknown"), (fact, node))
            others = known
            if isinstance(node, tree.Expr):
                help = annotate_help(node, "T?" if known.kind == "null" else known.kind)
        elif kinds == {"int", "float"}:
            help = "write both as floats, such as `2.0` for `2`"
        message = f"this branch gives {fact.described()}, but another gives {others.described()}"
        return self.error("mixed-types", message, node, help)

    # Loops

    def loop(self, node: tree.While | tree.ForRange | tree.ForMap) -> None:
        depth, mark, first_write = self.loop_depth, self.flow.mark(), len(self.record.writes)
        self.loop_depth += 1
        self.one_pass(node)
        paths = [self.flow.rewind(mark), {}]
        before = self.flow.known
        if depth < MAX_REWALKED_DEPTH and any(_differ(before.get(one), fact) for one, fact in paths[0].items()):
            self.loop_depth = MAX_REWALKED_DEPTH
            self.flow.update(paths[0])
            self.one_pass(node)
            paths.insert(0, self.flow.rewind(mark))
        elif depth < MAX_REWALKED_DEPTH:
            self.record.writes += self.record.writes[first_write:]  # The Rust VM counts each of them twice.
        self.loop_depth = depth
        self.join_variables(paths, node)

    def one_pass(self, node: tree.While | tree.ForRange | tree.ForMap) -> None:
        if isinstance(node, tree.While):
            self.visit(node.condition)
        elif isinstance(node, tree.ForRange):
            counter = self.program.variables[node.binding]
            end = self.operand(self.visit(node.end), node.end, "..")
            self.operate(node, "<", self.read(counter), end)
        self.on_block(node.body)
        if isinstance(node, tree.ForRange):
            held = self.read(counter)
            kind = addition(held.kind, "int")
            self.bind(
                counter, ANYTHING if kind == "faulty" else Fact(kind, imprecise=held.imprecise), node.binding.name
            )

    on_while = loop

    def on_for_range(self, node: tree.ForRange) -> None:
        self.declare(node.binding, self.operand(self.visit(node.start), node.start, ".."))
        self.loop(node)

    def on_for_map(self, node: tree.ForMap) -> None:
        subject, variable = self.visit(node.subject), variable_of(self.program, node.subject)
        if subject.kind == "array":
            help = f"go over its indexes: `for i in 0..{node.subject.text}.length {{ ... }}`"
            self.error("type-mismatch", "`for (key, value)` goes over a map, but this is an array", node.subject, help)
        elif self.accepts(subject, node.subject, ("map",), "`for (key, value)` goes over") and variable:
            if not subject.declared:
                self.set(variable, subject._replace(imprecise=True))
            self.check_loop_types(node, self.annotation_of(variable))
        for binding in (node.key, node.value):
            self.declare(binding, SHAPELESS, self.annotation(binding))
        self.loop(node)

    def check_loop_types(self, node: tree.ForMap, annotation: Shape | None) -> None:
        written = self.program.shapes
        if node.key.type and written[node.key.type] not in (PLAIN["string"], shapes.FAULTY):
            self.error("type-mismatch", "the keys of a map loop are of type `string`", node.key.type)
        values = annotation and (annotation.parts[0] if annotation.form == "map" else annotation)
        if node.value.type and shapes.FAULTY not in (values, given := written[node.value.type]) and values is not given:
            message = f"the type here must be the `T` of a `map<T>` written on `{node.subject.text}`"
            help = f"declare `{node.subject.text}: map<{given}>`, or drop this type and use `let x: {given} = ...;`"
            self.error("type-mismatch", message, node.value.type, help)


def _join_help(node: tree.Assign) -> Fix:
    name, value, text = node.target.text, node.value.span, node.span.source.text
    operator = text.index("+=", node.target.span.end)
    is_grouped = isinstance(node.value, tree.Binary)
    edits = [Edit(operator, operator + 2, f"= {name} +"), *[prepend(value, "("), append(value, ")")] * is_grouped]
    return Fix(f"write `{name} = {name} + ...;`", edits, is_certain=text[node.target.span.end : operator].strip() == "")


def _differ(before: Fact | None, after: Fact) -> bool:
    """Whether a second pass of a loop could find anything new. A scalar's shape says no more than its kind."""
    if before is None or before == after:
        return False
    return after.kind not in shapes.SCALARS or before._replace(shape=None) != after._replace(shape=None)
