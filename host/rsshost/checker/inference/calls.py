"""The types of names, calls and closures. A body without a declared result is walked again for each kind of call."""

from collections.abc import Mapping, Sequence

from rsshost.checker import shapes
from rsshost.checker.declarations import Function, HostFunction, Meaning, Variable
from rsshost.checker.facts import (
    ANYTHING,
    SHAPELESS,
    ClosureValue,
    Fact,
    of_loose_type,
    of_type,
)
from rsshost.checker.inference.fitting import solve
from rsshost.checker.inference.generics import meant_types, spelling
from rsshost.checker.inference.hosts import Hosts
from rsshost.checker.inference.walker import Mode, combine
from rsshost.checker.inference.world import Passed
from rsshost.checker.linking import CAPABILITIES
from rsshost.checker.reporting import count
from rsshost.checker.shapes import FAULTY, PLAIN, UNKNOWN, Shape
from rsshost.runtime.builtins.registry import Builtin
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, append

# A call that is deeper than this, or a body that is started in more ways, is trusted. That keeps checking linear.
MAX_CALL_DEPTH = 100
MAX_STARTS = 24


class Calls(Hosts):
    def on_block(self, node: tree.Block) -> Fact:
        raise NotImplementedError

    def begin(self, function: Function, captured: Sequence[Fact], arguments: Sequence[Fact]) -> None:
        for variable, fact in zip(function.captures, captured, strict=True):
            self.set(variable, fact)
        for parameter, fact in zip(function.node.parameters, arguments, strict=True):
            variable = self.program.variables[parameter]
            self.world.annotations[variable] = self.program.shapes[parameter.type] if parameter.type else None
            self.facts[parameter] = fact
            self.set(variable, fact)

    def start(self, function: Function, captured: Sequence[Fact], arguments: Sequence[Fact]) -> Fact:
        """Walks a body from its beginning."""
        self.begin(function, captured, arguments)
        body = function.node.body
        return self.on_block(body) if isinstance(body, tree.Block) else self.visit(body) if body else ANYTHING

    def enter(
        self, callee: ClosureValue, arguments: Sequence[Fact], mode: Mode, type_arguments: Mapping[str, Shape]
    ) -> Fact:
        """The result of a body for these arguments."""
        function, world = callee.function, self.world
        results = (self.record.closures if mode.reports or mode.records else world.results).setdefault(function, {})
        key = (callee, *arguments, mode, *type_arguments.values())
        if key in results:
            return results[key]
        if function in world.active:
            if isinstance(function.node, tree.Closure):
                return ANYTHING
            world.recursive.add(function)
            return SHAPELESS
        if len(world.active) >= MAX_CALL_DEPTH or len(results) >= MAX_STARTS:
            world.truncated = True
            if not mode.records or len(results) >= 2 * MAX_STARTS:
                return ANYTHING
        world.active.append(function)
        results[key] = type(self)(world, self.record, mode, type_arguments).start(function, callee.captured, arguments)
        world.active.pop()
        return results[key]

    def closed(self, function: Function, captured: tuple[Fact, ...]) -> ClosureValue:
        return self.world.closures.setdefault((function, captured), ClosureValue(function, captured))

    def infer(self, callee: ClosureValue, arguments: Sequence[Fact], type_arguments: Mapping[str, Shape]) -> Fact:
        result = self.enter(callee, arguments, Mode(), type_arguments)
        return result._replace(declared=False, callee=None)

    # Functions as values

    def on_name(self, node: tree.Name) -> Fact:
        meaning = self.program.meanings.get(node)
        if type(meaning) is Variable:
            return self.read(meaning)
        if meaning is None or isinstance(meaning, Variable):
            return ANYTHING
        declaration = _declaration(meaning)
        arguments = self.instantiate(node, declaration)
        if arguments is None:
            return ANYTHING
        shape = shapes.substitute(self.type_of(declaration), arguments) if declaration else None
        return Fact("callable", shape, callee=meaning)

    def type_of(self, node: tree.Fn) -> Shape:
        written = [*(parameter.type for parameter in node.parameters), node.result]
        *parameters, result = (self.program.shapes[one] if one else UNKNOWN for one in written)
        return shapes.function(parameters, result)

    def instantiate(self, name: tree.Name, declaration: tree.Fn | None) -> dict[str, Shape] | None:
        names = [word.text for word in declaration.type_parameters] if declaration else []
        given = [self.shape(argument) for argument in name.type_arguments] or self.world.implied.get(name, [])
        if len(given) == len(names):
            return dict(zip(names, given, strict=True))
        help = f"they are never inferred: write `{name.text}::<{', '.join(names)}>` with a type for each"
        message = f"`{name.text}` takes {count(len(names), 'type argument')}, not {len(given)}"
        self.error("type-arguments", message, name, help if names else None)
        return None

    def expect(self, node: tree.Expr | None, wanted: Shape | None) -> None:
        """Takes the type arguments of a generic function that is used as a value from the type wanted of it."""
        if not node or not wanted or wanted.kind != "callable":
            return
        match tree.bare(node):
            case tree.IfExpr(branches=branches, otherwise=otherwise):
                for block in [*(branch.body for branch in branches), otherwise]:
                    self.expect(block.value, wanted)
            case tree.Match(arms=arms):
                for arm in arms:
                    self.expect(arm.value, wanted)
            case tree.Name(type_arguments=[]) as name:
                declaration = _declaration(self.program.meanings.get(name))
                if (
                    declaration
                    and declaration.type_parameters
                    and (self.mode.records or name not in self.world.implied)
                ):
                    names = [word.text for word in declaration.type_parameters]
                    if solved := solve(self.type_of(declaration), shapes.required(wanted), names):
                        self.world.implied[name] = solved

    def on_closure(self, node: tree.Closure) -> Fact:
        function = self.program.functions[node]
        closure = self.closed(function, self.capture(function))
        # One with parameters is checked where it is called, or passed for a function type.
        mode = self.mode._replace(reports=self.mode.reports and not node.parameters, typed_sums=False)
        if mode.reports or mode.records:
            self.enter(closure, [SHAPELESS] * len(node.parameters), mode, self.type_arguments)
        return Fact("callable", shapes.function([UNKNOWN] * len(node.parameters), UNKNOWN), callee=closure)

    def check_closure(self, closure: ClosureValue, arguments: Sequence[Fact], wanted: Shape) -> None:
        body = closure.function.node.body
        if self.mode.reports and isinstance(body, tree.Expr):
            result = self.enter(closure, arguments, Mode(reports=True, lenient=self.mode.lenient), self.type_arguments)
            self.pass_on(result, wanted, body, "the closure's result")

    # Calls

    def on_call(self, node: tree.Call) -> Fact:
        meaning = self.program.meanings.get(node.callee)
        if isinstance(meaning, Variable):
            return self.call_value(node, self.visit(node.callee))
        if declaration := _declaration(meaning):
            return self.call_by_name(node, meaning, declaration)
        arguments = [self.visit(argument) for argument in node.arguments]
        if isinstance(meaning, Builtin):
            decoding = meaning.name == "json::decode" and len(node.callee.type_arguments) == 1
            if not decoding:
                self.instantiate(node.callee, None)
            result = self.call_builtin(node, meaning, arguments)
            return of_loose_type(self.shape(node.callee.type_arguments[0]), declared=False) if decoding else result
        if not isinstance(meaning, HostFunction) or self.instantiate(node.callee, None) is None:
            return ANYTHING
        if meaning.name not in CAPABILITIES:
            return self.call_host(node, meaning.signature, arguments) if meaning.signature else SHAPELESS
        if self.counts_fit(node, 1, 1):
            self.pass_on(arguments[0], PLAIN["map"], node.arguments[0], f"the argument of `{meaning.name}`")
        return Fact("map", PLAIN["map"])

    def arguments(self, node: tree.Call, wanted: Sequence[Shape | None], names: Sequence[str]) -> list[Fact]:
        """Finds the type of each argument, and checks those for which one is wanted."""
        facts = []
        for index, argument in enumerate(node.arguments):
            shape = wanted[index] if index < len(wanted) else None
            self.expect(argument, shape)
            facts.append(fact := self.visit(argument))
            if not shape or (shape is fact.shape and not fact.optional):
                continue
            self.pass_on(fact, shape, argument, f"{names[index]} of `{node.callee.text}`")
            literal = isinstance(tree.bare(argument), tree.Closure) and shape.form == "function"
            if (
                literal
                and isinstance(fact.callee, ClosureValue)
                and fact.shape
                and len(fact.shape.parts) == len(shape.parts)
            ):
                given = [of_loose_type(part, declared=True) for part in shape.parts[:-1]]
                self.check_closure(fact.callee, given, shape.parts[-1])
        return facts

    def call_by_name(self, node: tree.Call, callee: object, declaration: tree.Fn) -> Fact:
        parameters = declaration.parameters
        omitted = bool(declaration.type_parameters) and not node.callee.type_arguments
        type_arguments = None if omitted else self.instantiate(node.callee, declaration)
        fits = self.counts_fit(node, len(parameters), len(parameters))
        if type_arguments is None:
            type_arguments = dict.fromkeys((word.text for word in declaration.type_parameters), FAULTY)
        wanted = [
            shapes.substitute(self.program.shapes[one.type], type_arguments) if one.type else None for one in parameters
        ]
        arguments = self.arguments(node, wanted if fits else [], [f"`{one.name.text}`" for one in parameters])
        if len(arguments) != len(parameters):
            arguments = [ANYTHING] * len(parameters)
        if omitted:
            self.lacks_types(node.callee, declaration, arguments)
        if isinstance(callee, Function) and not declaration.type_parameters:
            self.world.called.add(callee)
            for parameter, shape, argument, fact in zip(parameters, wanted, node.arguments, arguments, strict=False):
                if not shape or shape.kind == "number":
                    self.observe(parameter, argument, fact, node)

        if declaration.result:
            written = self.program.shapes[declaration.result]
            result = shapes.substitute(written, type_arguments)
            return (of_type if written.form == "optional" else of_loose_type)(result, declared=False)
        if not isinstance(callee, Function):
            return SHAPELESS
        captured = self.world.captured.get(callee) or self.capture(callee)
        given = [as_parameter(fact, shape) for fact, shape in zip(arguments, wanted, strict=True)]
        inferred = self.infer(self.closed(callee, captured), given, type_arguments)
        if callee in self.world.recursive and inferred.kind == "faulty":
            self.unknown_result(declaration)
        return inferred

    def lacks_types(self, name: tree.Name, declaration: tree.Fn, arguments: list[Fact]) -> None:
        """Reports a call of a generic function, with the type arguments that it must have meant."""
        wanted = self.type_of(declaration).parts[:-1]
        meant = meant_types(wanted, arguments, lambda closure, given: self.infer(closure, given, self.type_arguments))
        names = [word.text for word in declaration.type_parameters]
        types = [spelling(meant.get(one, UNKNOWN), name.span.source) for one in names]
        if not all(types):
            self.instantiate(name, declaration)
            return
        listed = f"::<{', '.join(filter(None, types))}>"
        help = Fix(f"they are never inferred: write `{name.text}{listed}`", [append(name.span, listed)])
        self.error("type-arguments", f"`{name.text}` takes {count(len(names), 'type argument')}, not 0", name, help)

    def unknown_result(self, node: tree.Fn) -> None:
        message = f"cannot tell what `{node.name.text}` returns"
        self.error("needs-type", message, node.name, "write it after the parameters, such as `-> int`")

    def observe(self, parameter: tree.Binding, argument: tree.Expr, fact: Fact, call: tree.Call) -> None:
        passed = self.world.passed.setdefault(parameter, Passed(fact, self.statement))
        held = passed.fact
        kinds, combined = (held.kind, fact.kind), combine(held, fact)
        if "faulty" in kinds:
            passed.fact = ANYTHING
        elif combined.kind == "unknown" and "unknown" not in kinds:
            # The Rust VM lets the last kind win, unless that call is a whole statement or shares one with the last.
            whole = isinstance(self.statement, tree.Evaluate) and self.statement.value is call
            passed.untyped = whole or self.statement is passed.statement
            passed.conflict = passed.conflict or argument
            passed.fact = SHAPELESS if passed.untyped else fact
        else:
            passed.untyped &= combined.kind == "unknown"
            member = fact.member if fact.member == held.member else None
            passed.fact = combined._replace(member=member, callee=held.callee or fact.callee)
        passed.statement = self.statement

    def call_value(self, node: tree.Call, value: Fact) -> Fact:
        callee, shape = value.callee, value.shape if value.shape and value.shape.form == "function" else None
        declaration = _declaration(callee)
        if declaration and not declaration.type_parameters:
            return self.call_by_name(node, callee, declaration)
        wanted = shape.parts[:-1] if shape else ()
        arguments = self.arguments(node, wanted, [f"argument {index + 1}" for index in range(len(wanted))])
        if isinstance(callee, Builtin):
            return self.call_builtin(node, callee, arguments)._replace(imprecise=True)
        if not shape or len(arguments) != len(wanted):
            return ANYTHING if value.kind == "faulty" else SHAPELESS
        result = of_loose_type(shape.parts[-1], declared=False)
        if isinstance(callee, ClosureValue) and len(arguments) == len(callee.function.node.parameters):
            given = [
                as_parameter(fact, None if one is UNKNOWN else one) for fact, one in zip(arguments, wanted, strict=True)
            ]
            self.check_closure(callee, given, shape.parts[-1])
            inferred = self.infer(callee, arguments, self.type_arguments)
            if inferred.optional:
                return of_loose_type(shapes.optional(inferred.as_part()), declared=False)
            if result.shape is UNKNOWN or (inferred.kind != "unknown" and not result.imprecise):
                return inferred
        return result._replace(imprecise=True) if declaration or callee else result


def as_parameter(argument: Fact, annotation: Shape | None) -> Fact:
    if not annotation:
        return argument
    fact = of_type(annotation, declared=True)
    return fact._replace(callee=argument.callee) if argument.callee else fact


def _declaration(callee: Meaning | ClosureValue | None) -> tree.Fn | None:
    node = (
        callee.node
        if isinstance(callee, Function)
        else callee.declaration
        if isinstance(callee, HostFunction)
        else None
    )
    return node if isinstance(node, tree.Fn) else None
