"""A build whose runs tell which parts of the input they read, and what they compared.

A part is followed through the script by its identity. That fails for what Python shares, such as small ints, and for
what the script computes. For those, only the order of events links a comparison to a read.
"""

import json
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from attrs import Factory, define

from rsshost.checker.shapes import Shape
from rsshost.compile import ops
from rsshost.compile.ir import ONE, Block, Const, IRFunction, Let, Statement, Var, constant, rewrite
from rsshost.compile.op import Op
from rsshost.runtime.errors import LimitError
from rsshost.runtime.values import KIND_NAMES, NUMBER, Key, Kinds
from rsshost.solve.conforming import JSON_KINDS
from rsshost.solve.rationed import RATION, Rationed
from rsshost.solve.search import paths
from rsshost.solve.search.marking import ORDERINGS
from rsshost.solve.search.paths import Path, Step
from rsshost.solve.search.places import Place, note
from rsshost.solve.subject import Input, Subject, functions_of
from rsshost.syntax import tree

TELL = Op("tell EVENT *values", "events[a](*rest)", aliases="nothing")
TELL_OF_PART = Op("tell_of_part EVENT value *values", "if id(b) in parts: events[a](b, *rest)", aliases="nothing")
MAX_EVENTS = 10_000
# Of each comparison, in one run.
MAX_OPERANDS = 12
MAX_LEARNED_DEPTH = 12
_KINDS_BY_NAME = {name: kind for kind, name in KIND_NAMES.items()}
_ARITHMETIC = (ops.SUBTRACT, ops.MULTIPLY, ops.DIVIDE, ops.REMAINDER, ops.NEGATE)


class Part(NamedTuple):
    path: Path
    place: Place


class Comparison(NamedTuple):
    site: int
    # "==", "<", or the name of a builtin that takes two strings.
    how: str
    left: Any
    right: Any
    # How many parts had been read.
    time: int
    # The parts that the two are, if that is known.
    parts: tuple[Part | None, Part | None]


@define
class Trace:
    # The parts that were asked for, whether or not they are there.
    reads: dict[Path, Place] = Factory(dict)
    comparisons: list[Comparison] = Factory(list)
    # What variables were given and calls gave, with how many parts had been read.
    results: list[tuple[int, Any]] = Factory(list)
    events: int = 0


class Tracer:
    """Also notes in the places what each run shows."""

    def __init__(self, root: Place, constants: dict[str, Any], with_results: bool) -> None:
        self._root, self._constants, self._with_results = root, constants, with_results
        self._parts: dict[int, tuple[Part, object]] = {}
        self._events: list[Callable[..., None]] = []
        self.start({})

    def start(self, given: Input) -> Input:
        """Gives a copy to run, whose parts are objects of their own."""
        self.trace = Trace()
        self._parts.clear()
        self._operands: dict[int, set[object]] = {}
        self._calls: dict[str, int] = {}
        self._named: tuple[str, Part | None] = "", None
        self._changing: Part | None = None
        copy: Input = json.loads(json.dumps(given))
        self._follow(copy.get("context"), Part(("context",), self._root.child("context")))
        return copy

    def build(self, subject: Subject) -> Rationed:
        typed = [node for node in subject.nodes if isinstance(node, tree.Let) and node.binding.type]
        self._declared = [subject.program.shapes[node.binding.type] for node in typed if node.binding.type]
        lowered = subject.lowered([node.value for node in typed])
        for function in functions_of(lowered):
            function.body = rewrite(function.body, partial(self._traced, function))
        build = Rationed(subject, lowered, (), events=self._events, parts=self._parts, id=id)
        build.extra = 10 * RATION.steps
        return build

    def _traced(self, function: IRFunction, block: Block) -> Block:
        def tells_nothing(let: Let) -> bool:
            """A parameter's kind was checked by the caller."""
            known = (
                function.parameters.get(let.args[0]) if let.op is ops.CHECK and isinstance(let.args[0], Var) else None
            )
            return known is not None and known.kinds <= constant(let.args[1])

        return [
            each
            for statement in block
            for each in (
                self._around(statement) if isinstance(statement, Let) and not tells_nothing(statement) else [statement]
            )
        ]

    def _around(self, let: Let) -> list[Statement]:
        def tell(handler: Callable[..., None], *values: Any, first: tuple[object, ...] = ()) -> Let:
            def event(*values: object) -> None:
                self.trace.events += 1
                if self.trace.events > MAX_EVENTS:
                    raise LimitError("step_limit", "the trace is long enough")
                handler(*first, *values)

            self._events.append(event)
            op = TELL_OF_PART if handler in (self._read, self._want, self._list, self._declare, self._look_up) else TELL
            return Let(None, op, (Const(len(self._events) - 1), *values), let.site)

        op, args, site = let.op, let.args, len(self._events)
        if op in (ops.HAS, ops.INDEX, ops.PEEK, ops.GET):
            is_computed = isinstance(args[1], Var)
            return [tell(self._read, *args), *[tell(self._look_up, args[1], args[0], first=(site,))] * is_computed, let]
        if op is ops.PROBE:
            return [tell(self._declare, args[1], first=(self._declared[constant(args[0])],))]
        if op in (ops.CHECK, ops.IS) and isinstance(args[0], Var):
            return [tell(self._want, args[0], first=(constant(args[1]),)), let]
        if op is ops.KIND_NAME:
            return [tell(self._name, *args), let]
        if op is ops.EQUAL or op in ORDERINGS:
            return [
                tell(self._compare, *args, first=(site, "==" if op is ops.EQUAL else "<", Const in map(type, args))),
                let,
            ]
        if op in _ARITHMETIC or op is ops.WIDEN:
            return [*(tell(self._want, arg, first=(NUMBER,)) for arg in args), let]
        if op is ops.ADD and ONE not in args:
            return [tell(self._add, *args), let]
        if op in (ops.KEYS, ops.LOOP_KEYS):
            return [tell(self._list, *args), let]
        if op.in_place:
            return [tell(self._change, args[0]), let, tell(self._changed, let.target)]
        if op is ops.CALL_HOST:
            return [let, tell(self._host_gave, args[0], let.target)]
        if op is ops.CALL_BUILTIN and (name := constant(args[0]).name) == "json::decode":
            return [tell(self._decoding, args[1]), let, tell(self._changed, let.target)]
        if op is ops.CALL_BUILTIN and len(args) > 2 and (name.startswith(("string_", "re::"))):
            return [tell(self._compare, *args[1:3], first=(site, name, False)), let]
        return [let, tell(self._result, let.target)] if self._with_results and op in (ops.MOVE, ops.CALL) else [let]

    def _follow(self, value: object, part: Part) -> None:
        is_shared = value is None or type(value) is bool or (type(value) is int and -5 <= value <= 256)
        if not is_shared and not (type(value) is str and len(value) < 2) and len(part.path) < MAX_LEARNED_DEPTH:
            self._parts[id(value)] = part, value

    def _part(self, value: object) -> Part | None:
        return found[0] if (found := self._parts.get(id(value))) else None

    def _read(self, collection: Any, key: Any) -> None:
        if not (part := self._part(collection)) or type(key) not in (str, int):
            return
        if type(key) is str or type(collection) is not str:
            part.place.wanted[dict if type(key) is str else list] = None
        if type(collection) is (dict if type(key) is str else list):
            step = Step.ENTRY if type(key) is str and repr(key) not in self._constants else key
            member = Part((*part.path, key), part.place.child(step))
            self.trace.reads.setdefault(*member)
            self._follow(paths.child(collection, key), member)
            if type(collection) is list:  # The script may go on to a slice or a copy.
                self._follow_items(collection, part)

    def _look_up(self, site: int, key: object, table: object) -> None:
        """Finding a key in a table of the script's is like comparing it with each of the table's keys."""
        if type(table) is dict and not self._part(table):
            for other in islice(table, MAX_OPERANDS * 4):
                self._compare(site, "==", True, key, other.value if type(other) is Key else other)

    def _declare(self, shape: Shape, value: object) -> None:
        if (part := self._part(value)) and not part.place.is_typed:
            part.place.declare(shape)

    def _follow_items(self, items: list[Any], part: Part) -> None:
        if items and id(items[-1]) not in self._parts:
            for at, item in enumerate(items[: paths.MAX_DEPTH * 4]):
                self._follow(item, Part((*part.path, at), part.place.child(at)))

    def _want(self, kinds: Kinds, value: Any) -> None:
        if part := self._part(value):
            useful = [kind for kind in JSON_KINDS[1:] if kind in kinds]
            if len(useful) < len(JSON_KINDS) - 1:
                (part.place.tolerated if useful[1:] else part.place.wanted).update(dict.fromkeys(useful))
            if type(value) is list:
                part.place.child(Step.ITEM)
                self._follow_items(value, part)

    def _add(self, left: Any, right: Any) -> None:
        for one, other in (left, right), (right, left):
            if not self._part(other) or type(one) is type(other) is list:
                self._want(NUMBER if type(other) in NUMBER else frozenset({type(other)}), one)

    def _name(self, value: object) -> None:
        self._named = KIND_NAMES[type(value)], self._part(value)
        self._want(frozenset(), value)

    def _list(self, entries: object) -> None:
        if part := self._part(entries):
            part.place.tolerated[dict] = None
            part.place.child(Step.ENTRY)

    def _compare(self, site: int, how: str, has_literal: bool, left: Any, right: Any) -> None:
        name, named = self._named
        if (
            how == "=="
            and type(left) is type(right) is str
            and name in (left, right)
            and {left, right} <= _KINDS_BY_NAME.keys()
        ):
            kind = _KINDS_BY_NAME[right if left is name else left]
            if named and kind in JSON_KINDS[1:]:
                named.place.wanted[kind] = None
            return
        parts = self._part(left), self._part(right)
        for part, value, other in zip(parts, (left, right), (right, left), strict=True):
            if part and how in ("==", "<"):
                is_constant = type(other) in (bool, int, float, str) and repr(other) in self._constants
                if how == "<" or is_constant:
                    self._want(NUMBER if how == "<" else frozenset({type(other)}), value)
                is_telling = has_literal or type(other) is str or (is_constant and other not in range(-5, 257))
                if is_constant and is_telling and not self._part(other):
                    note(part.place.compared, other)
        if type(left) in (int, float, str) and type(right) in (int, float, str):
            seen = self._operands.setdefault(site, set())
            if (left, right) not in seen and len(seen) < MAX_OPERANDS * (4 if type(left) is str else 1):
                seen.add((left, right))
                self.trace.comparisons.append(Comparison(site, how, left, right, len(self.trace.reads), parts))

    def _change(self, collection: object) -> None:
        self._changing = self._part(collection)

    def _decoding(self, text: object) -> None:
        part = self._part(text)
        self._changing = part and Part((*part.path, Step.DECODED), part.place.child(Step.DECODED))

    def _changed(self, copy: object) -> None:
        if self._changing:
            self._follow(copy, self._changing)

    def _host_gave(self, name: str, result: object) -> None:
        at = self._calls[name] = self._calls.get(name, -1) + 1
        part = Part(("functions", name, at), self._root.child("functions").child(name).child(at))
        self.trace.reads.setdefault(*part)
        self._follow(result, part)

    def _result(self, value: object) -> None:
        if type(value) in (bool, int, float, str) or (type(value) in (list, dict) and not value):
            self.trace.results.append((len(self.trace.reads), type(value)(value)))  # type: ignore[call-arg]
