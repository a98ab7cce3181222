"""What is known about a value before the program runs."""

from typing import NamedTuple

from attrs import define

from rsshost.checker import shapes
from rsshost.checker.declarations import Callee, Function
from rsshost.checker.shapes import FAULTY, PLAIN, UNKNOWN, Kind, Shape
from rsshost.runtime.values import ANY, KIND_NAMES, NUMBER, Kinds

NUMERIC = ("int", "float", "number")
PYTHON_TYPES = {name: kind for kind, name in KIND_NAMES.items()}


@define(eq=False)
class ClosureValue:
    """A closure with what it captured. Equal ones are one object."""

    function: Function
    captured: "tuple[Fact, ...]"


class Fact(NamedTuple):
    """Of an optional, `kind` and `shape` describe the inner value."""

    kind: Kind
    shape: Shape | None = None
    optional: bool = False
    # It comes from an annotated variable or parameter, so reads from it and assignments to it are checked.
    declared: bool = False
    # The one scalar kind of a collection's members, or "empty". It counts only where there is no shape.
    member: str | None = None
    callee: Callee | ClosureValue | None = None
    # The Rust VM knows less of it than this. So that both accept the same programs, it also passes for unknown.
    imprecise: bool = False

    def __str__(self) -> str:
        label = str(self.as_part())
        if self.kind == "callable" and not self.shape:
            return "callable"
        return label + "?" if self.optional and not label.endswith("?") else label

    def as_part(self) -> Shape:
        """The shape that it gives to a literal that holds it."""
        if self.shape:
            return self.shape
        return shapes.function([], UNKNOWN) if self.kind == "callable" else PLAIN.get(self.kind, UNKNOWN)

    def described(self) -> str:
        """For a message, such as `an int`."""
        if self.optional or (self.shape and self.shape.form not in ("scalar", "optional")):
            return f"a value of type `{self}`"
        if self.kind == "unknown":
            return "a value of unknown type"
        return {"null": "null", "bytes": "bytes", "int": "an int", "array": "an array"}.get(self.kind, f"a {self.kind}")


# Of an expression that was reported as wrong, or that cannot be judged. No rule complains of it.
ANYTHING = Fact("faulty", FAULTY)
SHAPELESS = Fact("unknown")
BOOL = Fact("bool")
STRING = Fact("string")


def of_type(shape: Shape, *, declared: bool) -> Fact:
    """A value of a written type."""
    return Fact(shape.kind, shapes.required(shape), shape.form == "optional", declared)


def of_loose_type(shape: Shape, *, declared: bool) -> Fact:
    """The same where the Rust VM ignores a `?`: the value may be used both as an optional and as none."""
    return Fact(shape.kind, shape, declared=declared, imprecise=shape.form == "optional")


def may_be_unwrapped(fact: Fact) -> bool:
    loose = fact.imprecise and fact.shape is not None and fact.shape.form == "optional"
    return fact.optional or loose or fact.kind == "faulty"


def run_time_kinds(shape: Shape) -> Kinds:
    kinds = NUMBER if shape.kind == "number" else {PYTHON_TYPES[shape.kind]} if shape.kind in PYTHON_TYPES else ANY
    return frozenset(kinds) | {type(None)} if shape.form == "optional" else frozenset(kinds)


def arithmetic(left: Kind, right: Kind) -> Kind:
    if left in NUMERIC and right in NUMERIC:
        return left if left == right else "float" if "float" in (left, right) else "number"
    return "faulty" if "faulty" in (left, right) else "unknown"


def addition(left: Kind, right: Kind) -> Kind:
    if left == right and left in ("bytes", "array"):
        return left
    if "string" in (left, right) and "bytes" not in (left, right):
        return "string"
    return arithmetic(left, right)


def common_kind(one: Kind, other: Kind) -> Kind:
    if one == other:
        return one
    return "number" if "number" in (one, other) and one in NUMERIC and other in NUMERIC else "unknown"


def common_member(one: str | None, other: str | None) -> str | None:
    return other if one == "empty" else one if other in (one, "empty") else None


def as_member(fact: Fact) -> str | None:
    return fact.kind if fact.kind in shapes.SCALARS and fact.kind != "number" and not fact.optional else None
