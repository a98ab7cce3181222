"""What a policy did with each field of its context. Collections are known by identity, wherever they were passed."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import Factory, define

from rsshost.checker import shapes
from rsshost.runtime.stack import deep
from rsshost.runtime.values import KIND_NAMES
from rsshost.syntax import tree
from rsshost.tools.style import member_path

# What a type's name asks of a field. Null is left out, since it counts as absent.
KINDS = {name: frozenset({name}) for name in KIND_NAMES.values() if name != "null"}
KINDS["number"] = frozenset({"int", "float"})


@define(eq=False)
class Place:
    """A map or an array of the context."""

    value: Any
    parent: "Place | None"
    key: str | int
    fields: "dict[str | int, Field]" = Factory(dict)  # Those that the policy looked for.
    mismatches: "dict[str | int, Field]" = Factory(dict)  # Of a type that a declaration or an operator forbids.
    declared: set[shapes.Shape] = Factory(set)
    used_whole: bool = False

    def path(self, key: str | int, *, any_index: bool = False) -> str:
        path = self.parent.path(self.key, any_index=any_index) if self.parent else ""
        return f"{path}[*]" if any_index and type(key) is int else member_path(path, key)

    def require(self, key: str | int, kinds: frozenset[str], site: tree.Node) -> None:
        value = self.value[key]
        if kinds and value is not None and KIND_NAMES[type(value)] not in kinds:
            self.mismatches.setdefault(key, Field(self, key, site, wanted=kinds))

    def unseen_keys(self) -> list[str]:
        return [key for key in self.value if key not in self.fields] if type(self.value) is dict else []


@define(eq=False)
class Field:
    place: Place
    key: str | int
    site: tree.Node  # The lookup, the call of the reader that made it, or a declaration of its type.
    reader_result: Any = ...  # What that reader returned.
    wanted: frozenset[str] = frozenset()  # The types that it was tested for.
    accepted: bool = False  # It was used, whatever those tests said.
    nested_lookups: dict[str, tree.Node] = Factory(
        dict
    )  # If it is absent, the keys looked for in what stood in for it.

    @property
    def present(self) -> bool:
        return type(self.place.value) is list or self.key in self.place.value

    @property
    def value(self) -> Any:
        return self.place.value[self.key] if self.present else None

    @property
    def mistyped(self) -> bool:
        if self.value is None or self.accepted:
            return False
        return bool(self.wanted) and KIND_NAMES[type(self.value)] not in self.wanted

    def tested_for(self, kind: object) -> None:
        if type(kind) is str:
            self.wanted |= KINDS.get(kind, frozenset())


class Context:
    def __init__(self, value: Any) -> None:
        self.value = value
        self.places = list(_places(value))
        self._by_id = {id(place.value): place for place in self.places}
        self._copies: list[Any] = []  # Kept alive, so that nothing else gets their ids.
        self._forwarded: dict[str, Place] = {}

    def place_of(self, value: Any) -> Place | None:
        return self._by_id.get(id(value))

    def look_up(self, collection: Any, key: Any, site: tree.Expr) -> Field | None:
        place = self._by_id.get(id(collection))
        if place is None and type(collection) is dict and type(key) is str and (source := self._forwarded.get(key)):
            place = source if collection.get(key) is source.value[key] else None
        if place is None:
            return None
        if type(collection) is list:
            if type(key) is not int or not 0 <= key < len(place.value):
                return None
        elif type(key) is not str or (key in collection and key not in place.value):
            return None  # The policy put it there itself.
        if key not in place.fields:
            place.fields[key] = Field(place, key, site)
            if place.parent and (holder := place.parent.fields.get(place.key)):
                holder.accepted = True
        return place.fields[key]

    def declare(self, value: Any, field: Field | None, shape: shapes.Shape, site: tree.Node) -> None:
        """The policy says that this value, which may be a field's, has that type all the way down."""
        shape = shapes.required(shape)
        if field and value is not None and field.value is value:
            self._check_member(field.place, field.key, shape, site)
        elif (place := self.place_of(value)) and place.value is value:
            self._check_members(place, shape, site)

    def _check_member(self, place: Place, key: str | int, shape: shapes.Shape, site: tree.Node) -> None:
        # Where `float` is declared, an int is read as that float.
        place.require(key, KINDS.get("number" if shape.kind == "float" else shape.kind, frozenset()), site)
        if inner := self.place_of(place.value[key]):
            self._check_members(inner, shape, site)

    @deep
    def _check_members(self, place: Place, shape: shapes.Shape, site: tree.Node) -> None:
        if shape in place.declared or shape.kind != KIND_NAMES[type(place.value)] or shape is shapes.PLAIN[shape.kind]:
            return
        place.declared.add(shape)
        members: Mapping[Any, shapes.Shape | None]
        if shape.kind == "array":
            members = {index: shapes.item_at(shape, index) for index in range(len(place.value))}
        else:
            members = dict.fromkeys(place.value, shape.parts[0]) if shape.form == "map" else shapes.fields_of(shape)
        for key, member in members.items():
            if member and (shape.kind == "array" or key in place.value):
                self._check_member(place, key, shapes.required(member), site)

    def forward(self, place: Place, key: Any, value: Any) -> None:
        """A member that goes into another map under its own name, as in a merge with defaults, is read from there."""
        if type(place.value) is dict and type(key) is str and key in place.value and place.value[key] is value:
            self._forwarded[key] = place
            place.used_whole = True
            if (field := place.fields.get(key)) and not field.wanted:
                del place.fields[key]

    def copied(self, original: Any, copy: Any) -> None:
        if place := self.place_of(original):
            self._by_id[id(copy)] = place
            self._copies.append(copy)

    def use(self, value: Any) -> None:
        """Everything in the value has counted: it was encoded, compared, printed or returned."""
        pending = [value]
        met = set()
        while pending:
            value = pending.pop()
            if type(value) not in (dict, list) or id(value) in met:
                continue
            met.add(id(value))
            if place := self.place_of(value):
                if place.used_whole and place.value is value:
                    continue
                place.used_whole = True
            pending += value.values() if type(value) is dict else value


def _places(context: Any) -> Iterator[Place]:
    pending = [Place(context, None, "")] if type(context) in (dict, list) else []
    while pending:
        place = pending.pop()
        yield place
        members = place.value.items() if type(place.value) is dict else enumerate(place.value)
        pending += reversed([Place(member, place, key) for key, member in members if type(member) in (dict, list)])
