"""Watching one run: the choices made in each call, and where each value came from.

Calls from one place share a Visit, and the passes of a loop share its Choices, so the record grows with the source
and not with the context.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from attrs import Factory, define

from rsshost.checker.program import Function, Program
from rsshost.checker.shapes import Shape
from rsshost.embed.probes import Copied
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.stack import deep
from rsshost.runtime.values import KIND_NAMES
from rsshost.syntax import tree
from rsshost.tools.explain.fields import KINDS, Context, Field, Place
from rsshost.tools.explain.readers import find_readers, is_type_call, lookup_parts
from rsshost.tools.explain.reasons import is_test, operands, reasons
from rsshost.tools.reach import reachable
from rsshost.tools.style import brief, one_line


@define(eq=False)
class Choice:
    """A condition, a named test or a `match`. Each outcome has its count, and the values that first led to it."""

    node: tree.Expr
    label: str
    counts: dict[str, int] = Factory(dict)
    reasons: dict[str, str] = Factory(dict)


@define(eq=False)
class Visit:
    function: tree.Fn | None
    call: tree.Call | None
    parent: "Visit | None"
    parts: "dict[object, Choice | Visit]" = Factory(dict)
    count: int = 0
    result: Any = ...  # Of the last call.

    def lineage(self) -> "Iterator[Visit]":
        visit: Visit | None = self
        while visit:
            yield visit
            visit = visit.parent


@define
class Origin:
    """The expression that made a value. If that is a field of the context, or the type of one, it says which."""

    node: tree.Expr
    visit: Visit
    field: Field | None = None
    type_of: Field | None = None
    default_for: Field | None = None


@define
class Frame:
    visit: Visit
    reader_call: tree.Call | None = None  # In a reader, the call that entered it from other code.
    values: dict[tree.Node, Any] = Factory(dict)
    origins: dict[object, Origin] = Factory(dict)  # By expression, and by variable.
    calling: tree.Call | None = None
    returned: Origin | None = None
    looping_over: Place | None = None


Hook = Callable[[Frame, Any], None]


class Trace:
    """Give `choose` and `observe` to `load_probed`, call `start`, and run the policy on the context's value."""

    def __init__(self) -> None:
        self.names: set[str] = set()  # The strings in the source that could be names of fields.
        self._hooks: dict[tree.Node, list[Hook]] = defaultdict(list)
        self._arguments: dict[tree.Call, list[Callable[[Frame], Origin]]] = {}
        self.start(Context(None))  # For the top level.

    def start(self, context: Context) -> None:
        self.context = context
        self._looked_up: list[Field] = []  # By the reader that is running.
        self.root = Visit(None, None, None)
        self.frames = [Frame(self.root)]

    def observe(self, node: tree.Node, value: Any) -> None:
        if type(value) is Copied:
            self.context.copied(value.original, value.copy)
            return
        frame = self.frames[-1]
        frame.values[node] = value
        for hook in self._hooks[node]:
            hook(frame, value)

    def choose(self, program: Program) -> list[tree.Node]:
        self._program = program
        self._readers = find_readers(program)
        # A node's own hooks go before those of the nodes that use its value, and a function's exit goes last of all.
        for node in reversed(list(reachable(program))):
            self._track_origins(node)
            self._track_fields(node)
            self._track_choices(node)
            if isinstance(node, tree.Call) and not isinstance(program.meanings.get(node.callee), Builtin):
                self._track_call(node)
        for function in program.functions:
            if isinstance(function, tree.Fn) and function.body and function.body.value:
                self._track_function(function, function.body, function.body.value)
        return list(self._hooks)

    def _on(self, node: tree.Node, *hooks: Hook) -> None:
        self._hooks[tree.bare(node) if isinstance(node, tree.Expr) else node] += hooks

    def _value(self, expr: tree.Expr) -> Callable[[Frame], Any]:
        node = tree.bare(expr)
        if isinstance(node, tree.Literal):
            return lambda frame: node.value
        self._on(node)
        return lambda frame: frame.values.get(node)

    @deep
    def _origin(self, expr: tree.Expr) -> Callable[[Frame], Origin]:
        match node := tree.bare(expr):
            case tree.Unary(operator="&" | "&mut", operand=inner):
                return self._origin(inner)
            case tree.Method(name=tree.Word(text="copy"), subject=inner):
                return self._origin(inner)
        key = self._program.meanings.get(node) if isinstance(node, tree.Name) else node
        return lambda frame: frame.origins.get(key) or Origin(node, frame.visit)

    def _track_function(self, function: tree.Fn, body: tree.Block, result: tree.Expr) -> None:
        variables = [self._program.variables[parameter] for parameter in function.parameters]
        is_reader = function in self._readers
        origin_of_result = self._origin(result)

        def enter(caller: Frame, _: Any) -> None:
            call = caller.calling if variables else None
            if caller.reader_call or (is_reader and call):
                frame = Frame(caller.visit, caller.reader_call or call)
            else:
                frame = Frame(self._visit(caller.visit, function, call))
            if call:
                frame.origins.update(zip(variables, [origin(caller) for origin in self._arguments[call]], strict=False))
            elif len(self.frames) == 1 and variables and (shape := self._shape(function.parameters[0])):
                self.context.declare(self.context.value, None, shape, function.parameters[0])
            self.frames.append(frame)

        def leave(frame: Frame, value: Any) -> None:
            self.frames.pop()
            caller = self.frames[-1]
            caller.returned = origin = origin_of_result(frame)
            if not frame.reader_call:
                frame.visit.result = value
                if len(self.frames) == 1:
                    self.context.use(value)
            elif not caller.reader_call:
                absent = next((field for field in reversed(self._looked_up) if field.value is None), None)
                caller.returned = Origin(frame.reader_call, caller.visit, origin.field, origin.type_of, absent)
                for field in self._looked_up:
                    if field.gave is ... or type(field.gave) is bool:  # A default says more than a test does.
                        field.site, field.gave = frame.reader_call, value
                self._looked_up.clear()

        self._on(body, enter)
        self._on(result, leave)

    def _visit(self, parent: Visit, function: tree.Fn, call: tree.Call | None) -> Visit:
        visit = parent.parts.get((function, call))
        if not isinstance(visit, Visit):
            recursive = (earlier for earlier in parent.lineage() if earlier.function is function)
            if (visit := next(recursive, None)) is None:
                visit = parent.parts[function, call] = Visit(function, call, parent)
        visit.count += 1
        return visit

    def _track_call(self, call: tree.Call) -> None:
        def begin(frame: Frame, _: Any) -> None:
            frame.calling = call

        def end(frame: Frame, _: Any) -> None:
            frame.origins[call] = frame.returned or Origin(call, frame.visit)
            frame.returned = None

        self._arguments[call] = [self._origin(argument) for argument in call.arguments]
        self._on(call, end)
        if call.arguments:
            self._on(call.arguments[-1], begin)

    def _track_origins(self, node: tree.Node) -> None:
        match node:
            case tree.Let(binding=binding, value=value):
                self._flow(value, self._program.variables[binding])
            case tree.Assign(target=target, value=value):
                self._flow(value, self._program.meanings[target])
            case tree.IfExpr(branches=branches, otherwise=otherwise):
                for block in [branch.body for branch in branches] + [otherwise]:
                    if block.value:
                        self._flow(block.value, node)
            case tree.Match(arms=arms):
                for arm in arms:
                    self._flow(arm.value, node)
                    if isinstance(arm.pattern, tree.SomePattern):
                        self._flow(node.subject, self._program.variables[arm.pattern.binding])
            case tree.Method(name=tree.Word(text="unwrap_or"), subject=subject):
                self._track_default(node, subject)

    def _track_default(self, method: tree.Method, subject: tree.Expr) -> None:
        origin_in = self._origin(subject)

        def unwrap(frame: Frame, value: Any) -> None:
            origin = frame.origins[method] = origin_in(frame)
            if (field := origin.field or origin.default_for) and field.value is None:
                frame.origins[method] = Origin(method, frame.visit, default_for=field)
                if origin.field and field.gave is ... and not frame.reader_call:
                    field.site, field.gave = method, value

        self._on(method, unwrap)

    def _flow(self, source: tree.Expr, target: object) -> None:
        origin = self._origin(source)

        def flow(frame: Frame, _: Any) -> None:
            frame.origins[target] = origin(frame)

        self._on(source, flow)

    def _track_fields(self, node: tree.Node) -> None:
        if isinstance(node, tree.Expr) and (parts := lookup_parts(node)):
            self._track_lookup(node, *parts)
        if isinstance(node, tree.Put) or node in self._program.takes:
            self._on(node)  # For the copies that they make.
        match node:
            case tree.Call(arguments=[argument]) if is_type_call(self._program, node):
                self._track_type(node, argument)
            case tree.Call(callee=callee, arguments=arguments):
                # A string may name a field only if a map is passed before it.
                passed = [self._program.kinds.get(tree.bare(argument), dict) for argument in arguments]
                self._note_names(arguments[passed.index(dict) :] if dict in passed else [])
                if isinstance(meaning := self._program.meanings.get(callee), Builtin):
                    for argument in arguments:
                        self._track_use(argument)
                elif isinstance(meaning, Function):
                    for argument, parameter in zip(arguments, meaning.node.parameters, strict=False):
                        self._track_declared(argument, self._shape(parameter), parameter)
            case tree.Binary(operator="&&" | "||", left=left, right=right):
                self._track_need(left, KINDS["bool"])
                self._track_need(right, KINDS["bool"])
            case tree.Binary(operator="-" | "*" | "/" | "%" | "<" | "<=" | ">" | ">=", left=left, right=right):
                self._track_need(left, KINDS["number"])
                self._track_need(right, KINDS["number"])
            case tree.Unary(operator="!", operand=test) | tree.Branch(condition=test) | tree.While(condition=test):
                self._track_need(test, KINDS["bool"])
            case tree.Array(items=items):
                self._note_names(items)
            case tree.Binary(operator="==" | "!=", left=left, right=right):
                self._track_comparison(node, left, right)
                self._track_comparison(node, right, left)
            case tree.Let(binding=binding, value=value):
                self._track_declared(value, self._shape(binding), binding)
            case tree.Fn(result=tree.Type() as result, body=tree.Block(value=tree.Expr() as value)):
                self._track_declared(value, self._program.shapes.get(result), result)
            case tree.Match(subject=subject, arms=arms):
                kinds = [arm.pattern.kind for arm in arms if isinstance(arm.pattern, tree.KindPattern)]
                values = [arm.pattern.value for arm in arms if isinstance(arm.pattern, tree.LiteralPattern)]
                self._track_test(subject, kinds + [KIND_NAMES[type(value)] for value in values], values)
            case tree.ForMap(subject=subject):
                self._on(subject, self._start_loop)
            case tree.Put(key=key, value=value) if not isinstance(key, tree.Literal):
                self._track_merge(key, value)

    def _start_loop(self, frame: Frame, subject: Any) -> None:
        self.context.use(subject)
        frame.looping_over = self.context.place_of(subject)

    def _track_merge(self, key: tree.Expr, member: tree.Expr) -> None:
        key_in, origin_in = self._value(key), self._origin(member)

        def put(frame: Frame, value: Any) -> None:
            field = origin_in(frame).field
            if place := field.place if field else frame.looping_over:
                self.context.pass_on(place, key_in(frame), value)

        self._on(member, put)

    def _note_names(self, exprs: list[tree.Expr]) -> None:
        self.names.update(each.value for each in exprs if isinstance(each, tree.Literal) and type(each.value) is str)

    def _track_lookup(self, node: tree.Expr, subject: tree.Expr, key: tree.Expr) -> None:
        collection_in, key_in, holder_in = self._value(subject), self._value(key), self._origin(subject)

        def look_up(frame: Frame, _: Any) -> None:
            collection, name, site = collection_in(frame), key_in(frame), frame.reader_call or node
            field, absent = self.context.look_up(collection, name, site), None
            if not field and type(name) is str:
                holder = holder_in(frame)
                if holder.field and collection is not None:
                    holder.field.tested_for("map")
                elif (absent := holder.field or holder.default_for) and not collection:
                    absent.sought.setdefault(name, site)
            if field and frame.reader_call:
                self._looked_up.append(field)
            if type(node) is tree.Index:
                frame.origins[node] = Origin(node, frame.visit, field, default_for=absent)

        self._note_names([key])
        self._on(subject if isinstance(key, tree.Literal) else key, look_up)  # Before the lookup, which may fail.

    def _track_type(self, call: tree.Call, argument: tree.Expr) -> None:
        origin = self._origin(argument)

        def note(frame: Frame, _: Any) -> None:
            frame.origins[call] = Origin(call, frame.visit, type_of=origin(frame).field)

        self._on(call, note)

    def _shape(self, binding: tree.Binding) -> Shape | None:
        return self._program.shapes.get(binding.type) if binding.type else None

    def _track_declared(self, expr: tree.Expr, shape: Shape | None, declaration: tree.Node) -> None:
        origin = self._origin(expr)
        if shape and not isinstance(expr, tree.Literal):
            self._on(expr, lambda frame, value: self.context.declare(value, origin(frame).field, shape, declaration))

    def _track_need(self, expr: tree.Expr, kinds: frozenset[str]) -> None:
        """The run fails unless the value is of one of these kinds."""
        origin = self._origin(expr)

        def need(frame: Frame, value: Any) -> None:
            if value is not None and (field := origin(frame).field) and field.value is value:
                field.place.require(field.key, kinds, field.site)

        if not isinstance(expr, tree.Literal | tree.Binary):
            self._on(expr, need)

    def _track_use(self, argument: tree.Expr) -> None:
        origin = self._origin(argument)

        def use(frame: Frame, value: Any) -> None:
            self.context.use(value)
            if field := origin(frame).field:
                field.accepted = True

        if not isinstance(argument, tree.Literal):
            self._on(argument, use)

    def _track_comparison(self, comparison: tree.Binary, side: tree.Expr, other: tree.Expr) -> None:
        origin_in, value_in, other_in = self._origin(side), self._value(side), self._value(other)

        def compare(frame: Frame, _: Any) -> None:
            origin, against = origin_in(frame), other_in(frame)
            if origin.type_of:
                origin.type_of.tested_for(against)
            elif origin.field:
                origin.field.tested_for(KIND_NAMES.get(type(against)))
            if type(against) in (dict, list):
                self.context.use(value_in(frame))

        if not isinstance(side, tree.Literal):
            self._on(comparison, compare)

    def _track_test(self, subject: tree.Expr, kinds: list[str], type_names: list[tree.Scalar]) -> None:
        """The subject is expected to be of one of `kinds`; or if it is the type of a field, one of `type_names`."""
        origin_in = self._origin(subject)

        def test(frame: Frame, _: Any) -> None:
            origin = origin_in(frame)
            if field := origin.field or origin.type_of:
                for kind in kinds if origin.field else type_names:
                    field.tested_for(kind)

        self._on(subject, test)

    def _track_choices(self, node: tree.Node) -> None:
        match node:
            case tree.Branch(condition=test):
                self._track_choice(test, "if ")
            case tree.While(condition=test):
                self._track_choice(test, "while ")
            case tree.Let(binding=tree.Binding(name=name), value=test) | tree.Assign(target=name, value=test) if (
                is_test(test)
            ):
                self._track_choice(test, f"{name.text} = ")
            case tree.Block(value=tree.Expr() as test) | tree.Arm(value=test) if is_test(test):
                self._track_choice(test, "")
            case tree.Match(subject=subject, arms=arms):
                for arm in arms:
                    self._track_choice(subject, "match ", arm)

    def _track_choice(self, expr: tree.Expr, prefix: str, arm: tree.Arm | None = None) -> None:
        for operand in operands(expr):
            self._on(operand)
        pattern = arm and one_line(arm.pattern.span, 30)
        is_evident = arm is not None and isinstance(arm.pattern, tree.LiteralPattern)

        def record(frame: Frame, value: Any) -> None:
            if frame.reader_call:
                return
            choice = frame.visit.parts.get(expr)
            if not isinstance(choice, Choice):
                choice = frame.visit.parts[expr] = Choice(expr, prefix + one_line(expr.span))
            outcome = pattern or ("yes" if value is True else "no" if value is False else "not a bool")
            choice.counts[outcome] = choice.counts.get(outcome, 0) + 1
            if outcome not in choice.reasons:
                if arm:
                    choice.reasons[outcome] = "" if is_evident else brief(frame.values.get(tree.bare(expr)), 40)
                else:
                    choice.reasons[outcome] = reasons(self._program, self._readers, expr, frame.values)

        self._on(arm or expr, record)
