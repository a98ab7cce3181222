"""A policy under study, and its inputs."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from rsshost.checker.analyse import analyse
from rsshost.checker.branches import reachable
from rsshost.checker.contexts import optional_fields
from rsshost.checker.declarations import HostFunction
from rsshost.checker.linking import CAPABILITIES
from rsshost.checker.shapes import PLAIN, UNKNOWN, Shape
from rsshost.compile.compiler import compile_program
from rsshost.compile.ir import IRFunction
from rsshost.compile.lower.program import Lowered, lower
from rsshost.compile.lower.unit import Overrides
from rsshost.compile.metering import callees_first
from rsshost.embed.host import Host
from rsshost.embed.policy import Policy
from rsshost.embed.stand_ins import StandIns
from rsshost.runtime.compiled import Compiled
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Limits
from rsshost.runtime.source import Span
from rsshost.solve.conforming import with_optional
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.errors import CompileError

# The `context` and the `functions` of a case; a written one may have `call` and `args` instead. Nobody changes one.
Input = dict[str, Any]
# A result, or the ScriptError.
Outcome = Any


class Subject:
    def __init__(self, path: str, functions: Mapping[str, object], **files: Any) -> None:
        """A host function that is called but is not among `functions` is taken to exist. `files` go to `analyse`."""
        self.path, self.functions = path, functions
        self.program = analyse(path, functions=functions, lints=False, **files)
        if missing := self._host_names() - functions.keys():
            self.program = analyse(
                path, functions={**functions, **dict.fromkeys(sorted(missing))}, lints=False, **files
            )
        if errors := [found for found in self.program.diagnostics if found.severity == "error"]:
            raise CompileError(errors)

    def _host_names(self) -> set[str]:
        declared = [node for module in self.program.modules for node in module.functions.values() if not node.body]
        called = [each.name for each in self.program.meanings.values() if isinstance(each, HostFunction)]
        return {*called, *(node.name.text for node in declared)} - set(CAPABILITIES)

    @cached_property
    def entries(self) -> dict[str, tree.Fn]:
        return {name: node for name, node in self.program.modules[-1].exports.items() if node.body}

    @cached_property
    def nodes(self) -> list[tree.Node]:
        """Those that can run, by file and then in the order of the text."""
        order = {module.source: at for at, module in enumerate(reversed(self.program.modules))}
        return sorted(reachable(self.program), key=lambda node: (order[node.span.source], node.span.start))

    @cached_property
    def optional_fields(self) -> set[tuple[str, object]]:
        return optional_fields(self.program)

    @cached_property
    def context_shape(self) -> Shape:
        run = self.entries.get("run")
        if not run or len(run.parameters) != 1:
            span = run.name.span if run else Span(self.program.modules[-1].source, 0, 0)
            raise CompileError([Diagnostic("no-entry", "there is no `pub fn run` with one parameter", span)])
        written = run.parameters[0].type
        return with_optional(self.program.shapes[written], self.optional_fields) if written else UNKNOWN

    @cached_property
    def hosts(self) -> dict[str, Shape]:
        """The type of the result of each host function that is used. Failing all else, each call's `let` states it."""
        stated = {tree.bare(node.value): node.binding.type for node in self.nodes if isinstance(node, tree.Let)}
        calls = {node.callee: node for node in self.nodes if isinstance(node, tree.Call)}
        found: dict[str, set[Shape]] = {}
        for node in self.nodes:
            if isinstance(node, tree.Name) and isinstance(callee := self.program.meanings.get(node), HostFunction):
                call = calls.get(node)
                inferred = (call and self.program.facts[call].shape) or UNKNOWN
                written = (
                    callee.declaration.result
                    if callee.declaration
                    else inferred is UNKNOWN and call and stated.get(call)
                )
                shape = self.program.shapes[written] if written else inferred
                found.setdefault(callee.name, set()).add(PLAIN["map"] if callee.name in CAPABILITIES else shape)
        agreed = {name: found[name].pop() if len(found[name]) == 1 else UNKNOWN for name in sorted(found)}
        return {name: with_optional(shape, self.optional_fields) for name, shape in agreed.items()}

    def lowered(self, probed: Sequence[tree.Node] = (), overrides: Overrides | None = None) -> Lowered:
        return lower(self.program, Limits(), probed, overrides)

    @cached_property
    def real(self) -> "Build":
        """Compiled just as `load` would."""
        return Build(self, compile_program(self.program, Limits()), Limits())


def functions_of(lowered: Lowered) -> list[IRFunction]:
    return callees_first([lowered.top_level, *lowered.entries.values()])


class Build:
    """A compiled policy whose host functions return what an input lists, with the last result repeating."""

    def __init__(self, subject: Subject, compiled: Compiled, limits: Limits, **names: object) -> None:
        host = Host({name: partial(self._next_result, name) for name in subject.hosts}, on_print=len)
        self._load = partial(Policy, compiled, limits, host, **names)
        self._policy: Policy | None = None
        self._is_touched = False
        # For a case that lists no results.
        self._supplied = Host({name: code for name, code in subject.functions.items() if callable(code)}).functions()
        self._stand_ins = StandIns()
        # The last call's calls to the host, each with its arguments.
        self.log: list[list[object]] = []

    def outcome(self, given: Input) -> Outcome:
        self._stand_ins.start(given["functions"])
        return self.call(given.get("call", "run"), *(given["args"] if "args" in given else [given["context"]]))

    def call(self, name: str, *arguments: object) -> Outcome:
        self._stand_ins.calls.clear()
        self.log = []
        self._is_touched = False
        try:
            policy = self._policy or self._load()
            self._policy = None if self._is_touched else policy
            return policy.call(name, *arguments)
        except ScriptError as error:
            return error

    def touch(self) -> None:
        """Says that what is running depends on this call. If that is the top level, the next call runs it again."""
        self._is_touched = True

    def _next_result(self, name: str, *arguments: object) -> Any:
        self.touch()
        self.log.append([name, *arguments])
        if name in self._supplied and not self._stand_ins.results.get(name):
            return self._supplied[name][0](*arguments)
        return self._stand_ins.call(name)

    def trimmed(self, given: Input) -> Input:
        """Without the results that the last call did not take."""
        functions = {
            name: results[: self._stand_ins.calls.get(name, 0)] for name, results in given["functions"].items()
        }
        return given | {"functions": functions}
