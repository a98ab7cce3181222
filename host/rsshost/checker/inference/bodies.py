"""Checks the top levels in the order in which they run, and then each function in text order.

The order matters: a parameter without a type takes one from the calls that were seen before its function is checked.
"""

from collections.abc import Callable, Sequence

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.facts import ANYTHING, PYTHON_TYPES, SHAPELESS, Fact, of_type, run_time_kinds
from rsshost.checker.inference.fitting import alike
from rsshost.checker.inference.statements import Statements
from rsshost.checker.inference.walker import Mode, Record, Write, one_type_help
from rsshost.checker.inference.world import World
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.checker.shapes import Shape
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic

CHECKING = Mode(reports=True, records=True, demands=True)


def infer_types(program: Program, reporter: Reporter) -> None:
    checker = _Checker(World(program, reporter))
    for module in program.modules:
        checker.top_level(module.file)
    if any(not parameter.type for node in program.functions if type(node) is tree.Fn for parameter in node.parameters):
        checker.follow_bound_calls([node for module in program.modules for node in module.file.statements])
    checker.from_top_level = {parameter: passed.fact for parameter, passed in checker.world.passed.items()}
    order = {module: index for index, module in enumerate(program.modules)}
    for function in sorted(program.functions.values(), key=lambda function: order[function.module]):
        if isinstance(function.node, tree.Fn):
            checker.function(function, function.node)

    for node, fact in program.facts.items():
        if fact.kind in PYTHON_TYPES and type(node) is not tree.Binding:
            program.kinds[node] = PYTHON_TYPES[fact.kind]  # type: ignore[index]
    program.demands = {node: kind for node, kind in checker.world.demands.items() if kind}
    for name, arguments in checker.world.implied.items():
        program.implied_type_arguments[name] = [run_time_kinds(argument) for argument in arguments]


class _Checker:
    def __init__(self, world: World) -> None:
        self.world = world
        self.program = world.program
        self.from_top_level: dict[tree.Binding, Fact] = {}

    def top_level(self, file: tree.File) -> None:
        block = tree.Block(file.span, file.statements)
        self.keep(self.check(lambda record: Statements(self.world, record, CHECKING, {}).on_block(block)))

    def follow_bound_calls(self, pending: list[tree.Node]) -> None:
        """Where a variable is bound to a call, the Rust VM also sees the calls in that function's statements."""
        seen = set()
        while pending:
            node = pending.pop()
            if isinstance(node, tree.If | tree.While | tree.ForRange | tree.ForMap | tree.Branch | tree.Block):
                pending += tree.children(node)
            value = tree.bare(node.value) if isinstance(node, tree.Let | tree.Assign) else node
            callee = self.program.meanings.get(value.callee) if isinstance(value, tree.Call) else None
            if isinstance(callee, Function) and callee not in seen and isinstance(body := callee.node.body, tree.Block):
                seen.add(callee)
                pending.append(body)
                walker = Statements(self.world, Record(), Mode(), {})
                parameters = [self.written(one) or self.seen_so_far(one) for one in callee.node.parameters]
                walker.begin(callee, self.captured(callee), parameters)
                walker.on_block(tree.Block(body.span, body.statements))

    def seen_so_far(self, parameter: tree.Binding) -> Fact:
        return self.world.passed[parameter].fact if parameter in self.world.passed else SHAPELESS

    def captured(self, function: Function) -> Sequence[Fact]:
        return self.world.captured.get(function) or [ANYTHING] * len(function.captures)

    def function(self, function: Function, node: tree.Fn) -> None:
        typed_sums = function in self.world.called and _adds_strictly(function)
        mode = CHECKING._replace(lenient=bool(node.type_parameters), typed_sums=typed_sums)
        parameters = [self.written(one) or self.passed(one, function) for one in node.parameters]
        if not all(one.type for one in node.parameters):
            # The kinds that calls pass serve the checks, but operators demand only those that are written.
            written = [self.written(one) or SHAPELESS for one in node.parameters]
            self.walk(function, mode._replace(reports=False), written, Record())
            mode = mode._replace(demands=False)
        record = self.check(lambda record: self.walk(function, mode, parameters, record))
        # The Rust VM takes a `number` parameter for an int, or a float, if no call passes anything else.
        narrowed = [self.narrow(one, fact) for one, fact in zip(node.parameters, parameters, strict=True)]
        if record.errors and narrowed != parameters:
            retried = self.check(lambda record: self.walk(function, mode._replace(demands=False), narrowed, record))
            record.errors = retried.errors and record.errors
        self.keep(record)

    def walk(self, function: Function, mode: Mode, parameters: Sequence[Fact], record: Record) -> None:
        node, walker = function.node, Statements(self.world, record, mode, {})
        assert isinstance(node, tree.Fn) and node.body
        for parameter, fact in zip(node.parameters, parameters, strict=True):
            record.writes.append((self.program.variables[parameter], fact, parameter))
        result = walker.start(function, self.captured(function), parameters)
        if node.result and node.body.value:
            walker.store(result, self.program.shapes[node.result], node.body.value, f"the result of `{node.name.text}`")
        elif result.kind == "unknown" and not result.shape:
            walker.unknown_result(node)

    def written(self, parameter: tree.Binding) -> Fact | None:
        return of_type(self.program.shapes[parameter.type], declared=True) if parameter.type else None

    def narrow(self, parameter: tree.Binding, fact: Fact) -> Fact:
        passed = self.world.passed.get(parameter)
        if fact.kind == "number" and passed and passed.fact.kind in ("int", "float"):
            return fact._replace(kind=passed.fact.kind)
        return fact

    def passed(self, parameter: tree.Binding, function: Function) -> Fact:
        """The type of a parameter that has none written."""
        passed, name = self.world.passed.get(parameter), parameter.name.text
        help = f"write its type: `{name}: map`, `{name}: int`, ..."
        if passed and passed.conflict and (passed.untyped or _adds_strictly(function)):
            message = f"`{name}` is given values of different types by different calls"
            self.world.reporter.error("mixed-types", message, passed.conflict.span, "write a generic function")
        elif not passed or not _concrete([(self.from_top_level.get(parameter, SHAPELESS), parameter)]):
            reassigned = self.program.variables[parameter].reassigned  # Then the assignment gives it a type.
            if not (reassigned or self.world.truncated or function.module.file.damaged):
                message = f"the parameter `{name}` has no type, and no call from the top level gives it one"
                self.world.reporter.error("needs-type", message, parameter.name.span, help)
        elif not passed.conflict:
            fact = passed.fact._replace(optional=False, declared=False)
            return fact._replace(kind=fact.shape.kind) if fact.shape and fact.kind == "unknown" else fact
        return ANYTHING

    def check(self, walk: Callable[[Record], object]) -> Record:
        """Walks a body, and requires each of its variables to have one type."""
        walk(record := Record())
        untyped = _untyped(record)
        dynamic = {variable for variable, writes in untyped.items() if not _concrete(writes[:1])}
        record.errors += [_type_error(variable, writes) for variable, writes in untyped.items()]
        if dynamic and len(record.errors) > 1:
            # The uses of a variable that lacks a type are no mistakes of their own.
            walk(again := Record(faulty=dynamic.copy()))
            again.faulty -= dynamic
            again.errors += [_type_error(variable, writes) for variable, writes in _untyped(again).items()]
            record.errors = again.errors or record.errors
        return record

    def keep(self, record: Record) -> None:
        self.program.facts.update(record.facts)
        for error in record.errors:
            self.world.reporter.add(error)


def _adds_strictly(function: Function) -> bool:
    """Once such a function is called, each `+` in it must have a known kind."""
    return function.adds_parameter and not function.captures


def _untyped(record: Record) -> dict[Variable, list[Write]]:
    writes: dict[Variable, list[Write]] = {}
    for variable, fact, place in record.writes:
        # A closure's parameters are exempt, and have no write for their own declaration.
        if variable.role == "let" or place is variable.declaration or variable in writes:
            writes.setdefault(variable, []).append((fact, place))
    return {one: given for one, given in writes.items() if one not in record.faulty and not _concrete(given)}


def _concrete(writes: Sequence[Write]) -> bool:
    """Folds the kinds and shapes that a variable is given: one that differs from the one before wipes both out."""
    kind = "unknown"
    shape: Shape | None = None
    if writes[0][0].kind == "faulty":
        return True
    for fact, _ in writes:
        if fact.callee or (fact.shape and fact.shape.form == "function"):
            return True
        if fact.kind != "faulty":
            given = "unknown" if fact.kind == "number" else fact.kind
            kind = given if kind in ("unknown", given) else "unknown"
            shape = (shape or fact.shape) if not (shape and fact.shape) or alike(shape, fact.shape) else None
    return shape.concrete if shape else kind != "unknown"


def _type_error(variable: Variable, writes: list[Write]) -> Diagnostic:
    first, name = writes[0][0], variable.name
    if _concrete(writes[:1]):
        for fact, place in writes:
            if fact.kind not in (first.kind, "faulty"):
                message = (
                    f"`{name}` is {first.described()} on line {writes[0][1].span.line}, but {fact.described()} here"
                )
                return Diagnostic("mixed-types", message, place.span, one_type_help(variable, [first, fact]))
    label = "T" if first.kind == "unknown" else first.kind
    help = f"write it: `let {name}: {label} = ...`"
    if first.kind == "unknown":
        help += ", where T is `int`, `string`, `map`, ..."
    return Diagnostic("needs-type", f"cannot tell the type of `{name}`", writes[0][1].span, help)
