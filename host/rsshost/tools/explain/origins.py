"""Hooks that follow calls, and carry the origin of each value through variables, arguments and results."""

from typing import Any

from rsshost.syntax import tree
from rsshost.tools.explain.probes import Probes, declared_shape
from rsshost.tools.explain.record import Frame, Origin, Visit


def track_function(probes: Probes, function: tree.Fn, body: tree.Block, result: tree.Expr) -> None:
    variables = [probes.program.variables[parameter] for parameter in function.parameters]
    is_reader = function in probes.readers
    origin_of_result = probes.origin_of(result)

    def enter(caller: Frame, _: Any) -> None:
        run = caller.run
        call = caller.calling if variables else None
        if caller.reader_call or (is_reader and call):
            frame = Frame(run, caller.visit, caller.reader_call or call)
        else:
            frame = Frame(run, _visit(caller.visit, function, call))
        if call:
            frame.origins.update(zip(variables, [origin(caller) for origin in probes.arguments[call]], strict=False))
        elif len(run.frames) == 1 and variables and (shape := declared_shape(probes.program, function.parameters[0])):
            run.context.declare(run.context.value, None, shape, function.parameters[0])
        run.frames.append(frame)

    def leave(frame: Frame, value: Any) -> None:
        run = frame.run
        run.frames.pop()
        caller = run.frames[-1]
        caller.returned = origin = origin_of_result(frame)
        if not frame.reader_call:
            frame.visit.result = value
            if len(run.frames) == 1:
                run.context.use(value)
        elif not caller.reader_call:
            absent = next((field for field in reversed(run.looked_up) if field.value is None), None)
            caller.returned = Origin(frame.reader_call, caller.visit, origin.field, origin.type_of, absent)
            for field in run.looked_up:
                if (
                    field.reader_result is ... or type(field.reader_result) is bool
                ):  # A default says more than a test does.
                    field.site, field.reader_result = frame.reader_call, value
            run.looked_up.clear()

    probes.on(body, enter)
    probes.on(result, leave)


def _visit(parent: Visit, function: tree.Fn, call: tree.Call | None) -> Visit:
    visit = parent.parts.get((function, call))
    if not isinstance(visit, Visit):
        recursive = (earlier for earlier in parent.call_stack() if earlier.function is function)
        if (visit := next(recursive, None)) is None:
            visit = parent.parts[function, call] = Visit(function, call, parent)
    visit.count += 1
    return visit


def track_call(probes: Probes, call: tree.Call) -> None:
    def begin(frame: Frame, _: Any) -> None:
        frame.calling = call

    def end(frame: Frame, _: Any) -> None:
        frame.origins[call] = frame.returned or Origin(call, frame.visit)
        frame.returned = None

    probes.arguments[call] = [probes.origin_of(argument) for argument in call.arguments]
    probes.on(call, end)
    if call.arguments:
        probes.on(call.arguments[-1], begin)


def track_origins(probes: Probes, node: tree.Node) -> None:
    match node:
        case tree.Let(binding=binding, value=value):
            _flow(probes, value, probes.program.variables[binding])
        case tree.Assign(target=target, value=value):
            _flow(probes, value, probes.program.meanings[target])
        case tree.IfExpr(branches=branches, otherwise=otherwise):
            for block in [branch.body for branch in branches] + [otherwise]:
                if block.value:
                    _flow(probes, block.value, node)
        case tree.Match(arms=arms):
            for arm in arms:
                _flow(probes, arm.value, node)
                if isinstance(arm.pattern, tree.SomePattern):
                    _flow(probes, node.subject, probes.program.variables[arm.pattern.binding])
        case tree.Method(name=tree.Word(text="unwrap_or"), subject=subject):
            _track_default(probes, node, subject)


def _track_default(probes: Probes, method: tree.Method, subject: tree.Expr) -> None:
    origin_in = probes.origin_of(subject)

    def unwrap(frame: Frame, value: Any) -> None:
        origin = frame.origins[method] = origin_in(frame)
        if (field := origin.field or origin.default_for) and field.value is None:
            frame.origins[method] = Origin(method, frame.visit, default_for=field)
            if origin.field and field.reader_result is ... and not frame.reader_call:
                field.site, field.reader_result = method, value

    probes.on(method, unwrap)


def _flow(probes: Probes, source: tree.Expr, target: object) -> None:
    origin = probes.origin_of(source)

    def flow(frame: Frame, _: Any) -> None:
        frame.origins[target] = origin(frame)

    probes.on(source, flow)
