"""The rules for calls: by name, through a variable, and of builtins and host functions."""

from collections.abc import Sequence
from functools import partial

from rsshost.checker import shapes
from rsshost.checker.declarations import Function, HostFunction, Variable, declaration_of
from rsshost.checker.facts import ANYTHING, SHAPELESS, ClosureValue, Fact, of_loose_type, of_type
from rsshost.checker.inference.builtins import call_builtin
from rsshost.checker.inference.checks import check_argument, check_argument_count
from rsshost.checker.inference.functions import check_closure, closure_value, infer_result, report_unknown_result
from rsshost.checker.inference.generics import function_type, imply_type_arguments, instantiate, meant_types, spelling
from rsshost.checker.inference.hosts import call_host
from rsshost.checker.inference.joins import combine
from rsshost.checker.inference.state import PassedArguments, Walk
from rsshost.checker.linking import CAPABILITIES
from rsshost.checker.reporting import count
from rsshost.checker.shapes import FAULTY, PLAIN, UNKNOWN, Shape
from rsshost.runtime.builtins.registry import Builtin
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, append


def on_call(walk: Walk, node: tree.Call) -> Fact:
    meaning = walk.program.meanings.get(node.callee)
    if isinstance(meaning, Variable):
        return _call_value(walk, node, walk.visit(node.callee))
    if declaration := declaration_of(meaning):
        return _call_by_name(walk, node, meaning, declaration)
    arguments = [walk.visit(argument) for argument in node.arguments]
    if isinstance(meaning, Builtin):
        decoding = meaning.name == "json::decode" and len(node.callee.type_arguments) == 1
        if not decoding:
            instantiate(walk, node.callee, None)
        result = call_builtin(walk, node, meaning, arguments)
        return of_loose_type(walk.shape(node.callee.type_arguments[0]), declared=False) if decoding else result
    if not isinstance(meaning, HostFunction) or instantiate(walk, node.callee, None) is None:
        return ANYTHING
    if meaning.name not in CAPABILITIES:
        return call_host(walk, node, meaning.signature, arguments) if meaning.signature else SHAPELESS
    if check_argument_count(walk, node, 1, 1):
        check_argument(walk, arguments[0], PLAIN["map"], node.arguments[0], f"the argument of `{meaning.name}`")
    return Fact("map", PLAIN["map"])


def _visit_arguments(walk: Walk, node: tree.Call, wanted: Sequence[Shape | None], names: Sequence[str]) -> list[Fact]:
    """Finds the type of each argument, and checks those for which one is wanted."""
    facts = []
    for index, argument in enumerate(node.arguments):
        shape = wanted[index] if index < len(wanted) else None
        imply_type_arguments(walk, argument, shape)
        facts.append(fact := walk.visit(argument))
        if not shape or (shape is fact.shape and not fact.optional):
            continue
        check_argument(walk, fact, shape, argument, f"{names[index]} of `{node.callee.text}`")
        is_literal = isinstance(tree.bare(argument), tree.Closure) and shape.form == "function"
        has_arity = fact.shape and len(fact.shape.parts) == len(shape.parts)
        if is_literal and has_arity and isinstance(fact.callee, ClosureValue):
            given = [of_loose_type(part, declared=True) for part in shape.parts[:-1]]
            check_closure(walk, fact.callee, given, shape.parts[-1])
    return facts


def _call_by_name(walk: Walk, node: tree.Call, callee: object, declaration: tree.Fn) -> Fact:
    parameters = declaration.parameters
    omitted = bool(declaration.type_parameters) and not node.callee.type_arguments
    type_arguments = None if omitted else instantiate(walk, node.callee, declaration)
    fits = check_argument_count(walk, node, len(parameters), len(parameters))
    if type_arguments is None:
        type_arguments = dict.fromkeys((word.text for word in declaration.type_parameters), FAULTY)
    wanted = [
        shapes.substitute(walk.program.shapes[one.type], type_arguments) if one.type else None for one in parameters
    ]
    arguments = _visit_arguments(walk, node, wanted if fits else [], [f"`{one.name.text}`" for one in parameters])
    if len(arguments) != len(parameters):
        arguments = [ANYTHING] * len(parameters)
    if omitted:
        _report_missing_type_arguments(walk, node.callee, declaration, arguments)
    if isinstance(callee, Function) and not declaration.type_parameters:
        walk.shared.called.add(callee)
        for parameter, shape, argument, fact in zip(parameters, wanted, node.arguments, arguments, strict=False):
            if not shape or shape.kind == "number":
                _note_argument(walk, parameter, argument, fact, node)

    if declaration.result:
        written = walk.program.shapes[declaration.result]
        result = shapes.substitute(written, type_arguments)
        return (of_type if written.form == "optional" else of_loose_type)(result, declared=False)
    if not isinstance(callee, Function):
        return SHAPELESS
    captured = walk.shared.captured.get(callee) or walk.captured_facts(callee)
    given = [_as_parameter(fact, shape) for fact, shape in zip(arguments, wanted, strict=True)]
    inferred = infer_result(walk, closure_value(walk, callee, captured), given, type_arguments)
    if callee in walk.shared.recursive and inferred.kind == "faulty":
        report_unknown_result(walk, declaration)
    return inferred


def _report_missing_type_arguments(walk: Walk, name: tree.Name, declaration: tree.Fn, arguments: list[Fact]) -> None:
    """Reports a call of a generic function, with the type arguments that it must have meant."""
    wanted = function_type(walk, declaration).parts[:-1]
    meant = meant_types(wanted, arguments, partial(infer_result, walk, type_arguments=walk.type_arguments))
    names = [word.text for word in declaration.type_parameters]
    types = [spelling(meant.get(one, UNKNOWN), name.span.source) for one in names]
    if not all(types):
        instantiate(walk, name, declaration)
        return
    listed = f"::<{', '.join(filter(None, types))}>"
    help = Fix(f"they are never inferred: write `{name.text}{listed}`", [append(name.span, listed)])
    walk.error("type-arguments", f"`{name.text}` takes {count(len(names), 'type argument')}, not 0", name, help)


def _note_argument(walk: Walk, parameter: tree.Binding, argument: tree.Expr, fact: Fact, call: tree.Call) -> None:
    passed = walk.shared.passed.setdefault(parameter, PassedArguments(fact, walk.statement))
    held = passed.fact
    kinds, combined = (held.kind, fact.kind), combine(held, fact)
    if "faulty" in kinds:
        passed.fact = ANYTHING
    elif combined.kind == "unknown" and "unknown" not in kinds:
        # The Rust VM lets the last kind win, unless that call is a whole statement or shares one with the last.
        whole = isinstance(walk.statement, tree.Evaluate) and walk.statement.value is call
        passed.untyped = whole or walk.statement is passed.statement
        passed.conflict = passed.conflict or argument
        passed.fact = SHAPELESS if passed.untyped else fact
    else:
        passed.untyped &= combined.kind == "unknown"
        member = fact.member if fact.member == held.member else None
        passed.fact = combined._replace(member=member, callee=held.callee or fact.callee)
    passed.statement = walk.statement


def _call_value(walk: Walk, node: tree.Call, value: Fact) -> Fact:
    callee, shape = value.callee, value.shape if value.shape and value.shape.form == "function" else None
    declaration = declaration_of(callee)
    if declaration and not declaration.type_parameters:
        return _call_by_name(walk, node, callee, declaration)
    wanted = shape.parts[:-1] if shape else ()
    arguments = _visit_arguments(walk, node, wanted, [f"argument {index + 1}" for index in range(len(wanted))])
    if isinstance(callee, Builtin):
        return call_builtin(walk, node, callee, arguments)._replace(imprecise=True)
    if not shape or len(arguments) != len(wanted):
        return ANYTHING if value.kind == "faulty" else SHAPELESS
    result = of_loose_type(shape.parts[-1], declared=False)
    if isinstance(callee, ClosureValue) and len(arguments) == len(callee.function.node.parameters):
        given = [*map(_as_parameter, arguments, wanted)]
        check_closure(walk, callee, given, shape.parts[-1])
        inferred = infer_result(walk, callee, arguments, walk.type_arguments)
        if inferred.optional:
            return of_loose_type(shapes.optional(inferred.as_part()), declared=False)
        if result.shape is UNKNOWN or (inferred.kind != "unknown" and not result.imprecise):
            return inferred
    return result._replace(imprecise=True) if declaration or callee else result


def _as_parameter(argument: Fact, annotation: Shape | None) -> Fact:
    if not annotation or annotation is UNKNOWN:
        return argument
    fact = of_type(annotation, declared=True)
    return fact._replace(callee=argument.callee) if argument.callee else fact
