"""The state of a REPL.

Each step runs as a new program: a record of the earlier steps, and then the step. The record holds declarations, and
for any other step only a `let` of the values that it left, so nothing is done twice. A closure cannot be written as a
value, so a step that makes one, or may change what one shares, is recorded whole and replayed without its effects.
"""

from collections.abc import Callable, Iterator

from attrs import Factory, define

from rsshost.checker.program import Program
from rsshost.checker.rechecking import Memo
from rsshost.embed.host import Host
from rsshost.embed.recording import Results
from rsshost.runtime.source import Source, Span, read_file
from rsshost.runtime.values import KIND_NAMES, Value
from rsshost.runtime.walks import reached
from rsshost.syntax import tree
from rsshost.syntax.errors import CompileError
from rsshost.syntax.parser import decode, parse
from rsshost.tools.repl import entries, values
from rsshost.tools.repl.hosting import ReplayingHost
from rsshost.tools.repl.script import Script

_HOST = "fn __saved(at); fn __begin(); fn __show(value); fn __keep(name, value);"


@define(eq=False)
class _Item:
    """A part of the record. A later item replaces one with its `key`."""

    pieces: list[Span]
    key: tuple[type, str] | None = None
    mentions: set[str] = Factory(set)
    # What `__saved` gives it, if its value has no literal.
    saved: dict[int, Value] = Factory(dict)


@define
class _Outcome:
    program: Program
    shown: list[Value] = Factory(list)
    variables: dict[str, Value] = Factory(dict)
    # False if a variable that outlives the step could not be read after it.
    is_whole: bool = True
    answers: Results = Factory(dict)


class Session:
    def __init__(self, policy: str | None, context: Value, host: Host) -> None:
        self._path = policy or "<input>"
        self._host = host
        self._record: list[_Item] = []
        self._answers: Results = {}  # What the host's functions gave the record, so that they are not called again.
        self._closures: set[str] = set()  # The variables that hold one.
        self._shared: set[str] = set()  # The variables that a function may write.
        self._known: set[str] = set()
        self._count = 0
        self._memo = Memo(is_run=True)
        file = self._load(policy) if policy else None
        if context is not None:
            self._record.append(self._saved_variable("context", f"let context: {_context_type(file)}", context))
            self._known.add("context")

    def enter(self, text: str) -> Iterator[str]:
        """Runs an entry, and yields the value to show. A step that fails changes nothing, and ends the entry."""
        for step in entries.steps(entries.statements_of(text)):
            if entries.is_declaration(step[0]):
                self._declare(step)
            else:
                yield from self._execute(step[0])

    def _load(self, path: str) -> tree.File:
        source, undecodable = decode(path, read_file(path))
        file, mistakes = parse(source)
        if undecodable or mistakes:
            raise CompileError(undecodable or mistakes)
        self._answers = self._run([], [file.span], set()).answers
        self._record.append(_Item([file.span]))
        self._known |= {each.binding.name.text for each in file.statements if isinstance(each, tree.Let)}
        return file

    def _declare(self, step: list[tree.Statement]) -> None:
        items = [_Item(_with_semicolon(each), _key(each), _mentions(each)) for each in step]
        keys = {item.key for item in items}
        record = [item for item in self._record if item.key not in keys]
        self._run(record, [piece for item in items for piece in item.pieces], set())
        self._record = record + items

    def _execute(self, step: tree.Statement) -> Iterator[str]:
        mentions, record, shared = _mentions(step), self._record, self._shared
        if isinstance(step, tree.Let) and step.binding.name.text not in mentions:
            record = _without(record, step.binding.name.text)  # So that the name may take another type.
        pieces = _with_semicolon(step)
        if isinstance(step, tree.Evaluate):
            pieces = [_generated("__show("), step.value.span, _generated(");")]
        outcome = self._run(record, pieces, set(_written(step)) | shared)

        closures = {name for name, value in outcome.variables.items() if any(map(callable, values.parts(value)))}
        may_share = bool(mentions & self._closures) and _shares_cells(outcome.program)
        if closures or may_share or not outcome.is_whole:
            record = [*record, _Item(pieces, None, mentions | set(outcome.variables))]
            self._answers = outcome.answers
        else:
            for name, value in outcome.variables.items():
                record = [*_without(record, name), self._variable(name, value, outcome.program)]
        self._record = record
        self._closures = (self._closures - set(outcome.variables)) | closures
        self._known |= set(outcome.variables)
        if isinstance(step, tree.Evaluate) and not step.span.text.endswith(";") and not _only_prints(step.value):
            yield values.written(outcome.shown[-1])

    def _run(self, record: list[_Item], step: list[Span], wanted: set[str]) -> _Outcome:
        """Runs the record and then the step, and reads those `wanted` variables that can be read afterwards."""
        saved = {number: value for item in record for number, value in item.saved.items()}
        replay = ReplayingHost(self._host, self._answers)
        functions: dict[str, Callable[..., object]] = {
            "__saved": saved.get,
            "__begin": replay.go_live,
            "__show": lambda value: outcome.shown.append(value),
            "__keep": lambda name, value: outcome.variables.update({name: value}),
        }
        host = replay.host(functions)
        pieces = [
            *(piece for item in record for piece in item.pieces),
            _generated("__begin();"),
            *step,
            _generated(_HOST),
        ]
        readings = {name: _generated(f'__keep("{name}", {name});') for name in sorted(wanted)}
        script = Script(self._path, [*pieces, *readings.values()], host, self._memo)
        blamed = {error.span.source for error in script.errors}
        refused = {name for name, reading in readings.items() if reading.source in blamed}
        if refused:
            allowed = [reading for name, reading in readings.items() if name not in refused]
            script = Script(self._path, [*pieces, *allowed], host, self._memo)
        if script.errors:
            raise CompileError(script.errors)
        outcome = _Outcome(script.program, is_whole=not refused & self._known, answers=replay.answers)
        script.run()
        self._shared = _shared_at_top(script.program)
        return outcome

    def _variable(self, name: str, value: Value, program: Program) -> _Item:
        lets = [
            node
            for node in _top_level(program.modules[-1].file)
            if isinstance(node, tree.Let | tree.ForRange) and node.binding.name.text == name
        ]
        head = f"let {'mut ' * any(let.mutable for let in lets)}{name}"
        binding = lets[-1].binding
        if binding.type:
            return self._saved_variable(name, f"{head}: {binding.type.span.text}", value)
        if (fact := program.facts.get(binding)) and fact.optional:
            return self._saved_variable(name, f"{head}: {fact.kind}?", value)
        if text := values.literal(value):
            # A literal keeps the type of each member, which no annotation could say.
            return _Item([_generated(f"{head} = {text};")], (tree.Let, name))
        return self._saved_variable(name, f"{head}: {KIND_NAMES[type(value)]}", value)

    def _saved_variable(self, name: str, head: str, value: Value) -> _Item:
        self._count += 1
        return _Item([_generated(f"{head} = __saved({self._count});")], (tree.Let, name), saved={self._count: value})


def _context_type(policy: tree.File | None) -> str:
    """That of `run`'s parameter, which may be a struct."""
    for node in policy.statements if policy else ():
        match node:
            case tree.Fn(name=tree.Word(text="run"), type_parameters=[], parameters=[tree.Binding(type=declared)]):
                return declared.span.text if declared else "map"
    return "map"


def _generated(text: str) -> Span:
    return Span(Source("<input>", text), 0, len(text))


def _with_semicolon(statement: tree.Statement) -> list[Span]:
    is_block = isinstance(statement, tree.If | tree.While | tree.ForRange | tree.ForMap | tree.Struct)
    return [statement.span] if is_block or statement.span.text.endswith(";") else [statement.span, _generated(";")]


def _key(declaration: tree.Statement) -> tuple[type, str]:
    name = declaration.name if isinstance(declaration, tree.Fn | tree.Struct) else declaration
    return type(declaration), name.span.text


def _without(record: list[_Item], name: str) -> list[_Item]:
    """The record less the last value of a variable, unless something after that uses it."""
    for item in reversed(record):
        if item.key == (tree.Let, name):
            return [other for other in record if other is not item]
        if name in item.mentions:
            break
    return record


def _mentions(node: tree.Node) -> set[str]:
    return {part.text for part in tree.walk(node) if isinstance(part, tree.Name)}


def _top_level(root: tree.Node) -> Iterator[tree.Node]:
    """The nodes that are not inside a function, in text order."""
    return reached([root], lambda node: () if isinstance(node, tree.Fn | tree.Closure) else tree.children(node)[::-1])


def _written(step: tree.Statement) -> Iterator[str]:
    for node in _top_level(step):
        if isinstance(node, tree.Let | tree.ForRange):
            yield node.binding.name.text
    # Also by a closure that lives only in this step.
    yield from (node.target.text for node in tree.walk(step) if isinstance(node, tree.Assign | tree.Put))


def _shared_at_top(program: Program) -> set[str]:
    outermost = (each for each in program.functions.values() if not each.parent and each.module is program.modules[-1])
    return {capture.name for function in outermost for capture in function.captures if capture.shared}


def _shares_cells(program: Program) -> bool:
    return any(capture.shared for function in program.functions.values() for capture in function.captures)


def _only_prints(expr: tree.Expr) -> bool:
    return isinstance(expr, tree.Call) and expr.callee.text in ("print", "println", "assert")
