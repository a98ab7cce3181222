"""Lowers a program with statements that report to a Tracer, and that carry each variable's Origin in a second one."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any

from rsshost.checker import shapes
from rsshost.checker.branches import reachable
from rsshost.checker.declarations import Function
from rsshost.checker.program import Program
from rsshost.compile import ops
from rsshost.compile.ir import NULL, ONE, Atom, Block, Const, IRFunction, Let, Var, constant, lets, replace_lets
from rsshost.compile.lower.program import Lowered, lower
from rsshost.compile.op import Op
from rsshost.runtime.limits import Limits
from rsshost.runtime.values import NUMBER
from rsshost.solve.search.marking import ORDERINGS
from rsshost.solve.search.tracing import Event
from rsshost.solve.subject import functions_of
from rsshost.syntax import tree

TELL = Op("tell EVENT *values", "t = events[a](*rest)", aliases="nothing")
_IF_KNOWN = "t = events[a](b, c, *rest) if c or id(b) in parts else None"
TELL_OF_PART = Op("tell_of_part EVENT value origin *values", _IF_KNOWN, aliases="nothing")
TELL_OF_PROBE = Op("tell_of_probe EVENT value origin", "t = events[a](b, c) or c", aliases="nothing")
# The origins of arguments and results go through one list, and are counted from its end.
PASS = Op("pass *origins", "passed[:] = [*rest]", aliases="nothing")
RECEIVE = Op("receive POSITION", "t = passed[a]", aliases="nothing")

_OF_PARTS = ("read", "look_up", "test", "demand", "list_keys")
_READS = (ops.INDEX, ops.PEEK, ops.GET)
_ARITHMETIC = (ops.SUBTRACT, ops.MULTIPLY, ops.DIVIDE, ops.REMAINDER, ops.NEGATE)
# The result has the origin of the first operand. A cell has that of its value.
_CARRYING = (ops.MOVE, ops.ADMIT, ops.WIDEN, ops.LOAD, ops.BORROW, ops.END_BORROW)
_FOLLOWED = (*_READS, *_CARRYING, ops.STORE, ops.KIND_NAME, ops.CALL, ops.CALL_VALUE, ops.CALL_HOST)
# These events are left out unless they are asked for.
OPTIONAL = frozenset({"result", "made", "use", "put", "export"})

Probe = tuple[tree.Node, Event]


def instrument(
    program: Program, limits: Limits, optional: Collection[str] = (), probes: Iterable[Probe] = ()
) -> tuple[Lowered, list[Event]]:
    """The event of a probe gets its node's value. If it gives an origin, that becomes the value's."""
    probed: dict[tree.Node, list[Event]] = {}
    for node, event in [*_declarations(program), *probes]:
        probed.setdefault(tree.bare(node) if isinstance(node, tree.Expr) else node, []).append(event)
    lowered, rewriter = lower(program, limits, [*probed]), _Rewriter([*probed.values()], OPTIONAL - {*optional})
    for function in functions_of(lowered):
        rewriter.rewrite(function)
    return lowered, rewriter.events


def _declarations(program: Program) -> Iterator[Probe]:
    """Nothing checks the type of a `let`, nor more than the outer kind of an argument or a result."""
    for node in reachable(program):
        typed: list[tuple[tree.Expr, tree.Type | None, tree.Node]] = []
        match node:
            case tree.Let(binding=binding):
                typed = [(node.value, binding.type, binding)]
            case tree.Call() if isinstance(callee := program.meanings.get(node.callee), Function):
                typed = [(value, to.type, to) for value, to in zip(node.arguments, callee.node.parameters, strict=True)]
            case tree.Fn(result=tree.Type() as result, body=tree.Block(value=tree.Expr() as value)):
                typed = [(value, result, result)]
        for value, written, site in typed:
            shape = program.shapes[written] if written else shapes.UNKNOWN
            is_checked = shape is shapes.PLAIN.get(shape.kind) and not isinstance(node, tree.Let)
            if shape.kind != "unknown" and not is_checked and not isinstance(value, tree.Literal):
                yield value, ("declare", shape, site.span)


class _Rewriter:
    def __init__(self, probes: list[list[Event]], left_out: Collection[str]) -> None:
        self._probes, self._left_out = probes, left_out
        self.events: list[Event] = []

    def rewrite(self, function: IRFunction) -> None:
        parameters = [*function.parameters][not function.is_root :]  # The first is the depth.
        followed: list[Atom | None] = [*parameters, function.result]
        for let in lets(function.body):
            followed += [let.target, *_operands(let)] if let.op in _FOLLOWED else ()
        self._origins = {var: Var() for var in followed if isinstance(var, Var)}
        self._parameters = function.parameters
        start: Block = [
            Let(self._origins[var], *((ops.MOVE, (NULL,)) if function.is_root else (RECEIVE, (Const(at),))), ())
            for at, var in enumerate(parameters, -len(parameters))
        ]
        body = replace_lets(function.body, self._around)
        function.body = [*start, *body, Let(None, PASS, (self._origins[function.result],), ())]

    def _origin(self, atom: Any) -> Atom:
        return self._origins.get(atom, NULL)

    def _set(self, var: Any, op: Op, *args: Atom) -> Block:
        """Its origin, if it has one."""
        return [Let(self._origins[var], op, args, ())] if var in self._origins else []

    def _tell(self, let: Let, event: Event, *values: Any, into: Any = None) -> Block:
        if event[0] in self._left_out:
            return self._set(into, ops.MOVE, NULL)
        self.events.append(event)
        args = Const(len(self.events) - 1), *(each for value in values for each in (value, self._origin(value)))
        op = TELL_OF_PART if event[0] in _OF_PARTS else TELL
        return [Let(self._origins.get(into), TELL_OF_PROBE if let.op is ops.PROBE else op, args, let.site)]

    def _around(self, let: Let) -> Block:
        """An origin is worked out first, since the op may fail, or overwrite its own operand."""
        op, args, target, tell = let.op, let.args, let.target, partial(self._tell, let)
        site = let.site[0].span if let.site else None
        result = tell(("result",), target) if op in (ops.MOVE, ops.CALL) else []
        if op is ops.PROBE:
            return [each for event in self._probes[constant(args[0])] for each in tell(event, args[1], into=args[1])]
        before = self._before(let)
        if op in _READS:
            return [*before, *tell(("read", op is not ops.GET and site), *args, into=target), let]
        if op is ops.KIND_NAME:
            return [*tell(("name_kind",), *args, into=target), let]
        if op in _CARRYING and isinstance(args[0], Var):
            return [*before, *self._set(target, ops.MOVE, self._origin(args[0])), let, *result]
        if op is ops.STORE:
            return [*self._set(args[0], ops.MOVE, self._origin(args[1])), let]
        if op.in_place:
            return [*before, *tell(("change",), args[0]), let, *tell(("changed",), target)]
        if op.calls:
            passing = Let(None, PASS, (NULL, *map(self._origin, _operands(let))), ())  # A closure also gets itself.
            return [passing, let, *self._set(target, RECEIVE, Const(-1)), *result]
        is_made = target in self._origins and op not in (ops.CAPTURE, ops.GET_STATIC)
        made = tell(("made", site), into=target) if is_made else self._set(target, ops.MOVE, NULL)
        if op is ops.CALL_HOST:
            result = tell(("host_gave", constant(args[0])), target, into=target)
        elif op is ops.CALL_BUILTIN and constant(args[0]).name == "json::decode":
            result = tell(("decoded",), args[1], target)
        return [*before, *made, let, *result]

    def _before(self, let: Let) -> Block:
        """What the op shows of its operands."""
        op, args, tell = let.op, let.args, partial(self._tell, let)
        site = let.site[0].span if let.site else None
        if op is ops.HAS or op in _READS:
            looking_up = tell(("look_up", site), args[1], args[0]) if isinstance(args[1], Var) else []
            return looking_up + (tell(("read", site), *args) if op is ops.HAS else [])
        if op is ops.IS:
            return tell(("test", constant(args[1])), args[0])
        if op is ops.CHECK and isinstance(args[0], Var):
            known, kinds = self._parameters.get(args[0]), constant(args[1])
            is_checked = known and known.kinds <= kinds  # By the caller.
            return [] if is_checked else tell(("demand", kinds | NUMBER if float in kinds else kinds, site), args[0])
        if op is ops.EQUAL or op in ORDERINGS:
            return tell(("compare", site, "==" if op is ops.EQUAL else "<", Const in map(type, args)), *args)
        if op in _ARITHMETIC:
            return [each for arg in args if isinstance(arg, Var) for each in tell(("demand", NUMBER, site), arg)]
        if op is ops.ADD and ONE not in args:
            return tell(("add",), *args)
        if op in (ops.KEYS, ops.LOOP_KEYS):
            return tell(("list_keys",), *args)
        if op.replaces == "member" and isinstance(args[1], Var):
            return tell(("put",), *args[1:])
        if op is ops.EXPORT:
            return tell(("export",), *args)
        used = _operands(let) if op in (ops.CALL_BUILTIN, ops.CALL_HOST, ops.NUMBER_TEXT) else ()
        uses = [each for arg in used if isinstance(arg, Var) for each in tell(("use",), arg)]
        if op is ops.CALL_BUILTIN and args[2:] and (name := constant(args[0]).name).startswith(("string_", "re::")):
            return uses + tell(("compare", site, name, False), *args[1:3])
        return uses


def _operands(let: Let) -> tuple[Atom, ...]:
    """Of a call, the arguments."""
    return let.args[let.op.keeps :] if let.op.calls else let.args
