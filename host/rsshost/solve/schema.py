"""A JSON Schema of a policy's context: from the type that it declares, and from what runs show it to read."""

from collections.abc import Callable
from functools import reduce
from itertools import chain, repeat
from types import NoneType
from typing import Any, cast
from urllib.parse import quote, unquote

from rsshost.checker import shapes
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.values import MAX_INT, MIN_INT
from rsshost.solve import conforming
from rsshost.solve.budget import Budget
from rsshost.solve.search import paths, shrinking
from rsshost.solve.search.findings import failures
from rsshost.solve.search.paths import ABSENT, Path, Step
from rsshost.solve.search.places import Place
from rsshost.solve.search.searching import Search
from rsshost.solve.search.tracing import Trace
from rsshost.solve.subject import Input, Outcome, Subject

DIALECT = "https://json-schema.org/draft/2020-12/schema"
_TYPE_NAMES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    NoneType: "null",
}
# How many inputs a claim about one field is tried on, and how many values may be its default.
MAX_INPUTS, MAX_CANDIDATES = 60, 8

Schema = dict[str, Any]


def schema(subject: Subject, cases: list[Input], same: Callable[[Outcome, Outcome], bool], budget: Budget) -> Schema:
    search = Search([subject], failures, budget, with_results=True)
    for case in cases:
        search.add_case(case, budget)
    search.run(budget.part(0.8), patience=0.5)
    described = _Describer(subject, search, same, budget).describe(search.root.child("context"), "#", {})
    for case in cases:
        if "context" in case and not isinstance(subject.real.outcome(case), ScriptError):
            _admit(described, case["context"], described)
    return {"$schema": DIALECT, **described}


def _admit(described: Schema, value: Any, root: Schema) -> None:
    """Loosens it until it takes the value."""
    if "anyOf" in described and value is not None:
        described = described["anyOf"][0]
    if "$ref" in described:
        steps = [unquote(step).replace("~1", "/").replace("~0", "~") for step in described["$ref"].split("/")[1:]]
        described = reduce(
            lambda outer, step: outer[int(step) if type(outer) is list else step], steps, cast(Any, root)
        )
    names = [named] if type(named := described.get("type", [])) is str else named
    if names and _TYPE_NAMES[type(value)] not in names and not (type(value) is int and "number" in names):
        described["type"] = [*names, _TYPE_NAMES[type(value)]]
    if type(value) in (int, float) and not MIN_INT <= value <= MAX_INT:
        described.pop("minimum", None), described.pop("maximum", None)
    if type(value) is dict:
        if "required" in described:
            described["required"] = [name for name in described["required"] if name in value]
        for key, member in value.items():
            _admit(described.get("properties", {}).get(key, described.get("additionalProperties", {})), member, root)
    if type(value) is list:
        if len(value) != described.get("minItems", len(value)):
            del described["minItems"], described["maxItems"]
        for inner, item in zip(
            chain(described.get("prefixItems", ()), repeat(described.get("items", {}))), value, strict=False
        ):
            _admit(inner, item, root)


class _Describer:
    def __init__(
        self, subject: Subject, search: Search, same: Callable[[Outcome, Outcome], bool], budget: Budget
    ) -> None:
        self._search, self._same, self._budget, self._outcome = search, same, budget, subject.real.outcome
        # For each place, the inputs on which it is asked for, and those that give a decision and have a map there.
        self._asked: dict[Place, list[tuple[Input, Path]]] = {}
        self._maps: dict[Place, list[tuple[Input, Path]]] = {}
        entries = sorted(search.corpus.entries, key=lambda entry: shrinking.size(entry.input))
        for entry, given in ((each, given) for each in entries for given in (_spread(each.input), each.input)):
            if not isinstance(self._outcome(given), ScriptError):
                first = {part.place: part.path for part in reversed(entry.parts)}
                for place, path in {search.root.child("context"): ("context",), **first}.items():
                    self._asked.setdefault(place, []).append((given, path))
                    if type(paths.get(given, path)) is dict:
                        self._maps.setdefault(place, []).append((given, path))

    def describe(self, place: Place, pointer: str, within: dict[shapes.Shape, str]) -> Schema:
        """`within` has the pointer to each struct around it, since one may contain itself."""
        kinds, shape = self._kinds(place), shapes.required(place.shape)
        names = [_TYPE_NAMES[kind] for kind in kinds if kind is not int or float not in kinds]
        described: Schema = {"type": names if names[1:] else names[0]} if names else {}
        if shape.struct and shape in within:
            itself = {"$ref": within[shape]}
            return {"anyOf": [itself, {"type": "null"}]} if NoneType in kinds else itself
        within = within | {shape: pointer}
        if "integer" in names:
            described |= {"minimum": MIN_INT, "maximum": MAX_INT}
        if members := place.members():
            required = [name for name in members if self._is_required(place, name)]
            described["properties"] = {
                name: self._field(member, f"{pointer}/properties/{_escaped(name)}", within, name in required)
                for name, member in members.items()
            }
            described |= {"required": required} if required else {}
        if shape.form == "tuple":
            described["prefixItems"] = [
                self.describe(Place(part), f"{pointer}/prefixItems/{at}", within) for at, part in enumerate(shape.parts)
            ]
            described |= {"minItems": len(shape.parts), "maxItems": len(shape.parts)}
        for key, kind, step in ("items", list, Step.ITEM), ("additionalProperties", dict, Step.ENTRY):
            if kind in kinds and (inner := self.describe(place.child(step), f"{pointer}/{key}", within)):
                described[key] = inner
        if Step.DECODED in place.children:
            described |= {
                "contentMediaType": "application/json",
                "contentSchema": self.describe(place.child(Step.DECODED), f"{pointer}/contentSchema", within),
            }
        if compared := [value for value in place.compared.values() if type(value) is not bool]:
            described["examples"] = compared
        return described

    def _kinds(self, place: Place) -> list[type]:
        kinds = place.kinds
        if not place.is_typed and int in kinds and float in kinds and self._are_alike(place, 2.5, [[]]):
            return [kind for kind in kinds if kind is not float]  # It takes only such floats as 2.0.
        return kinds

    def _field(self, place: Place, pointer: str, within: dict[shapes.Shape, str], is_required: bool) -> Schema:
        described, candidates = self.describe(place, pointer, within), [] if is_required else self._candidates(place)
        default = next((value for value in candidates if self._are_alike(place, value, ABSENT)), ABSENT)
        return described if default is ABSENT else described | {"default": default}

    def _candidates(self, place: Place) -> list[Any]:
        """The values of its kind that come up soonest after it is found absent, and then those just before."""
        found: dict[str, Any] = {}
        for given, path in self._asked.get(place, [])[-3:]:
            trace = self._search.trace(paths.put(given, path, ABSENT), self._budget)
            time = [*trace.reads].index(path) if path in trace.reads else 0
            fitting = [
                (at, value) for at, value in trace.results if type(value) in place.kinds and self._is_written(value)
            ]
            after, before = (
                [value for at, value in fitting if at > time],
                [value for at, value in fitting if at <= time],
            )
            found |= {
                repr(value): value
                for value in [*{repr(each): each for each in after}.values()][:MAX_CANDIDATES] + before[-2:]
            }
        return [*found.values(), *[False, True] * (bool in place.kinds)]

    def _is_written(self, value: object) -> bool:
        """Whether it may come from the script, rather than from another field."""
        return type(value) in (list, dict) or repr(value) in self._search.constants

    def _are_alike(self, place: Place, one: Any, other: Any) -> bool:
        """Whether the two give the same outcome on every input that reads the place. A default must also lead to the
        same comparisons, since outcomes alone would not tell it from a nearby number."""
        asked = self._asked.get(place, [])
        for given, path in asked[:: 1 + len(asked) // MAX_INPUTS]:
            both = [paths.put(given, path, value) for value in (one, other)]
            if not self._same(*map(self._outcome, both)):
                return False
        if other is not ABSENT or type(one) not in (int, float):
            return bool(asked)
        traces = (
            [self._search.trace(paths.put(given, path, value), self._budget) for value in (one, other)]
            for given, path in asked[-5:]
        )
        return bool(asked) and all(_numbers(present) >= _numbers(absent) for present, absent in traces)

    def _is_required(self, parent: Place, name: str) -> bool:
        if name in conforming.fields_of(parent.shape):
            return conforming.is_required(parent.shape, name)
        without = [paths.put(given, (*path, name), ABSENT) for given, path in self._maps.get(parent, [])]
        return bool(without) and all(isinstance(self._outcome(given), ScriptError) for given in without)


def _escaped(name: str) -> str:
    return quote(name.replace("~", "~0").replace("/", "~1"))


def _spread(given: Input) -> Input:
    """With no two numbers alike, so that a field which falls back on another is not taken to have a default."""
    for at, (path, value) in enumerate(paths.walk(given)):
        given = paths.put(given, path, value + 7 * at) if type(value) in (int, float) and abs(value) < 10**6 else given
    return given


def _numbers(trace: Trace) -> set[tuple[object, ...]]:
    return {(each.site, each.left, each.right) for each in trace.comparisons if each.how == "<"}
