"""The probes that show calls and choices to the Watcher. There are none inside a reader."""

from collections.abc import Iterator

from rsshost.checker import declarations, shapes
from rsshost.checker.branches import reachable
from rsshost.checker.program import Program
from rsshost.checker.readers import find_readers, lookup_key
from rsshost.compile.lower.program import Lowered
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.limits import Limits
from rsshost.runtime.stack import deep
from rsshost.solve.search import instrumenting
from rsshost.solve.search.instrumenting import Probe
from rsshost.solve.search.tracing import Event
from rsshost.syntax import tree
from rsshost.tools.explain.record import Function, Operand
from rsshost.tools.style import one_line

_TESTS = {"!", "&&", "||", "==", "!=", "<", "<=", ">", ">="}


def instrument(program: Program, limits: Limits, entry: str) -> tuple[Lowered, tuple[list[Event], set[str]]]:
    """The notes are the events, and the strings in the source that could be names of fields."""
    readers = find_readers(program) - {program.modules[-1].exports.get(entry)}
    hidden = {node for reader in readers for node in tree.walk(reader)}
    nodes = [*reachable(program)][::-1]  # A node's own probes go before those of the nodes that use its value.
    chooser = _Chooser(program, readers)
    probes = [probe for node in nodes if node not in hidden for probe in chooser.probes(node)]
    lowered, events = instrumenting.instrument(program, limits, ("made", "use", "put", "export"), probes)
    # The value of a block or an arm is moved at its start, which may be on an earlier line.
    values = {node.span: node.value.span for node in nodes if isinstance(node, tree.Block | tree.Arm) and node.value}
    events = [("made", values.get(event[1], event[1])) if event[0] == "made" else event for event in events]
    literals = [each for node in nodes for each in _possible_keys(program, node) if isinstance(each, tree.Literal)]
    return lowered, (events, {each.value for each in literals if type(each.value) is str})


def _possible_keys(program: Program, node: tree.Node) -> list[tree.Expr]:
    if isinstance(node, tree.Call):  # A string may name a field only if a map is passed before it.
        passed = [program.kinds.get(tree.bare(argument), dict) for argument in node.arguments]
        return node.arguments[passed.index(dict) :] if dict in passed else []
    return node.items if isinstance(node, tree.Array) else [key] if (key := lookup_key(node)) else []


class _Chooser:
    def __init__(self, program: Program, readers: set[tree.Node]) -> None:
        self._program, self._readers = program, readers

    def probes(self, node: tree.Node) -> Iterator[Probe]:
        match node:
            case tree.Branch() | tree.While():
                yield from self._choice(node.condition, "if " if isinstance(node, tree.Branch) else "while ")
            case tree.Let(binding=tree.Binding(name=name)) | tree.Assign(target=name) if _is_test(node.value):
                yield from self._choice(node.value, f"{name.text} = ")
            case tree.Block(value=tree.Expr() as test) | tree.Arm(value=test) if _is_test(test):
                yield from self._choice(test, "")
            case tree.Match(subject=subject):
                yield subject, ("keep", subject.span)
                for arm in node.arms:
                    is_evident = isinstance(arm.pattern, tree.LiteralPattern)
                    yield arm, ("match", subject.span, one_line(arm.pattern.span, 30), is_evident)
            case tree.Method(name=tree.Word(text="unwrap_or")):
                yield node.subject, ("keep_absent", node.span)
                yield node, ("default", node.span)
            case tree.Call(arguments=[*_, last]) if self._reader(node):
                yield last, ("enter_reader", node.span)
                yield node, ("leave_reader", node.span)
            case tree.Call(arguments=[*_, last]) if not isinstance(self._program.meanings[node.callee], Builtin):
                yield last, ("call", node.span)
            case tree.Fn(body=tree.Block(value=tree.Expr() as value) as body, parameters=parameters):
                written = parameters[0].type if parameters else None
                shape = self._program.shapes[written] if written else shapes.UNKNOWN
                yield body, ("enter", Function(node.name.span, node.span), shape, parameters and parameters[0].span)
                yield value, ("leave", value.span)

    def _choice(self, test: tree.Expr, prefix: str) -> list[Probe]:
        probes: list[Probe] = []
        operand = self._operand(test, probes)
        return [*probes, (test, ("choose", test.span, prefix, operand))]

    @deep
    def _operand(self, expr: tree.Expr, probes: list[Probe]) -> Operand:
        if isinstance(node := tree.bare(expr), tree.Literal):
            return Operand(literal=node.value)
        if isinstance(node, tree.Binary | tree.Unary):
            sides = [node.left, node.right] if isinstance(node, tree.Binary) else [node.operand]
            operand = Operand(node.operator, [self._operand(side, probes) for side in sides])
        else:
            operand = Operand(name=self._name(node))
        probes.append((node, ("keep", operand)))
        return operand

    def _name(self, node: tree.Expr) -> str:
        """A reader's call goes by the field that it fetches, unless it only tests that."""
        if isinstance(node, tree.Call) and (reader := self._reader(node)):
            literals = [argument.value for argument in node.arguments if isinstance(argument, tree.Literal)]
            if literals and type(literals[0]) is str and reader.result and reader.result.span.text != "bool":
                return literals[0]
        if isinstance(node, tree.Method) and node.name.text in ("copy", "unwrap_or"):
            node = node.subject
        return one_line(node.span, 50)

    def _reader(self, call: tree.Call) -> tree.Fn | None:
        callee = self._program.meanings[call.callee]
        node = callee.node if isinstance(callee, declarations.Function) else None
        return node if isinstance(node, tree.Fn) and node in self._readers else None


def _is_test(expr: tree.Expr) -> bool:
    node = tree.bare(expr)
    return isinstance(node, tree.Binary | tree.Unary) and node.operator in _TESTS
