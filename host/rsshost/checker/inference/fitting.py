"""Compares shapes: whether one fits another, whether JSON can hold one, and which type arguments make two agree."""

from functools import lru_cache

from rsshost.checker.facts import NUMERIC, Fact
from rsshost.checker.shapes import FAULTY, NULL, PLAIN, UNKNOWN, Kind, Shape, Struct, fields_of, item_at, required
from rsshost.runtime.stack import deep

# A generic struct can unfold without end: `struct S<T> { inner: S<[T]> }`. What lies beyond this many is trusted.
MAX_UNFOLDED = 500


def kind_fits(wanted: Kind, given: Kind) -> bool:
    return given == wanted or (wanted == "number" and given in NUMERIC) or "faulty" in (wanted, given)


@lru_cache
def misfit(wanted: Shape, given: Shape) -> str | None:
    """Why a shape does not fit a type, if it does not. The text is empty if the two differ outright."""
    return None if wanted is given else _Fit().misfit(wanted, given, "")


class _Fit:
    def __init__(self) -> None:
        self.assumed: set[tuple[Shape, Shape]] = set()
        self.open_structs: list[Struct | None] = []
        self.unfolded = 0

    @deep
    def misfit(self, wanted: Shape, given: Shape, path: str) -> str | None:
        wanted, given = required(wanted), required(given)
        if given in (wanted, NULL) or {wanted.kind, given.kind} & {"unknown", "faulty"}:
            return None
        if (wanted, given) in self.assumed:
            return None
        self.assumed.add((wanted, given))
        pairs = self.pair_parts(wanted, given) if kind_fits(wanted.kind, given.kind) else None
        if pairs is None:
            return f"`{path}` is `{given}`, not `{wanted}`" if path else ""
        self.open_structs.append(wanted.struct)
        for step, wanted_part, given_part in pairs:
            if given_part:
                if (problem := self.misfit(wanted_part, given_part, path + step)) is not None:
                    return problem
            # Deep in a recursive struct the Rust VM requires no fields, and literals rely on that to end.
            elif not wanted.struct or self.open_structs.count(wanted.struct) <= 2:
                return f"`{path}{step}` is missing"
        self.open_structs.pop()
        return None

    def pair_parts(self, wanted: Shape, given: Shape) -> list[tuple[str, Shape, Shape | None]] | None:
        """The parts of two shapes of one kind that must fit, each with its step in a path. None if they cannot."""
        self.unfolded += given.struct is not None
        if wanted in (PLAIN["array"], PLAIN["map"]) or wanted.form == "scalar" or self.unfolded > MAX_UNFOLDED:
            return []
        if wanted.kind == "array":
            length = max(len(wanted.parts), len(given.parts)) if wanted.form == "list" else len(wanted.parts)
            fixed = len(wanted.parts) - (wanted.form == "list")
            items = [(index, item_at(wanted, index), item_at(given, index)) for index in range(length)]
            return [(f"[{index}]", want, have) for index, want, have in items if want and (have or index < fixed)]
        if wanted.form == "function":
            steps = [f"(parameter {index})" for index in range(1, len(wanted.parts))] + ["(result)"]
            return [*zip(steps, wanted.parts, given.parts, strict=True)] if len(steps) == len(given.parts) else None
        if given.form == "map":
            return [("[key]", wanted.parts[0], given.parts[0])] if wanted.form == "map" else None
        fields = fields_of(given)
        if wanted.form == "map":
            return [(f".{name}", wanted.parts[0], field) for name, field in fields.items()]
        return [(f".{name}", field, fields.get(name)) for name, field in fields_of(wanted).items()]


def alike(one: Shape | None, other: Shape | None) -> bool:
    """Equal, but for a struct in place of a record with the same fields."""
    if one is other or not one or not other:
        return one is other
    pending, seen, unfolded = [(one, other)], set(), 0
    while pending and unfolded < MAX_UNFOLDED:
        left, right = pair = pending.pop()
        if left is right or pair in seen:
            continue
        seen.add(pair)
        if {left.form, right.form} <= {"struct", "record"}:
            unfolded += bool(left.struct and right.struct)
            left_fields, right_fields = fields_of(left), fields_of(right)
            if left_fields.keys() != right_fields.keys():
                return False
            pending += [(field, right_fields[name]) for name, field in left_fields.items()]
        elif left.form == right.form and len(left.parts) == len(right.parts) > 0:
            pending += zip(left.parts, right.parts, strict=True)
        else:
            return False
    return True


def signatures_clash(one: Fact, other: Fact) -> bool:
    left, right = one.shape, other.shape
    if not (left and right and left.form == right.form == "function"):
        return False
    return len(left.parts) != len(right.parts) or any(
        misfit(mine, theirs) is not None and misfit(theirs, mine) is not None
        for mine, theirs in zip(left.parts, right.parts, strict=True)
    )


@lru_cache
def unencodable(shape: Shape) -> Shape | None:
    """A part that JSON cannot be shown to hold, if there is one."""
    pending, seen, unfolded = [shape], {PLAIN["map"], FAULTY}, 0
    while pending and unfolded < MAX_UNFOLDED:
        part = pending.pop()
        if part in seen:
            continue
        seen.add(part)
        if part.kind in ("bytes", "callable", "unknown") or part is PLAIN["array"]:
            return part
        unfolded += part.struct is not None
        pending += fields_of(part).values() if part.struct else part.parts
    return None


def solve(template: Shape, wanted: Shape, names: list[str]) -> list[Shape] | None:
    """The type arguments that turn a generic function's type into the wanted one."""
    found: dict[str, Shape] = {}
    pending = [(template, wanted)]
    while pending:
        left, right = pending.pop()
        if left.form == "parameter" and left.names[0] in names:
            if right is not UNKNOWN and found.setdefault(left.names[0], right) is not right:
                return None
        elif (left.form, left.struct, len(left.parts)) == (right.form, right.struct, len(right.parts)):
            pending += zip(left.parts, right.parts, strict=True)
    return [found[name] for name in names] if found.keys() >= set(names) else None


@lru_cache
def common_part(shape: Shape) -> Shape:
    """The shape that all members of a collection have, or else unknown."""
    distinct = list(dict.fromkeys(fields_of(shape).values() if shape.struct else shape.parts))
    if FAULTY in distinct:
        return FAULTY
    return distinct[0] if distinct and all(alike(distinct[0], other) for other in distinct) else UNKNOWN
