"""Holds a context to the type that `run` declares, since that type is all that a proof covers.

A wrong value is replaced by a `Misfit`, which fails where the script reads it. So what it never reads stays free.
"""

from collections.abc import Callable
from itertools import chain, repeat

from rsshost.runtime.limits import MAX_VALUE_NESTING, too_nested
from rsshost.runtime.values import KIND_NAMES, Misfit, Value, describe

# A type's label, its kinds, its fields, its parts (of which the last repeats), and whether their count is fixed.
# Other types are named by their places in a table.
Row = tuple[str, list[str], dict[str, int], list[int], bool]


def holding(rows: list[Row], run: Callable[[Value], Value]) -> Callable[[Value], Value]:
    table = [Declared.__new__(Declared) for _ in rows]  # A type may contain itself.
    for declared, row in zip(table, rows, strict=True):
        Declared.__init__(declared, row, table)
    plainly_fits, marked = _quick_test(table), table[0].marked
    return lambda context: run(context if plainly_fits(context) else marked(context))


def _quick_test(table: "list[Declared]") -> Callable[[Value], bool]:
    """Generated, since nearly every call stops at it. It may say no to a context that fits."""
    names: dict[str, Value] = {f"plain_{at}": each.plain for at, each in enumerate(table)}
    places = {each: at for at, each in enumerate(table)}

    def test(inner: Declared, value: str) -> str:
        if inner.fields or inner.parts:
            return f"fits_{places[inner]}({value})"
        only = [kind.__name__ for kind in inner.plain]
        return (
            f"type({value}) is {only[0]}"
            if only in (["int"], ["str"], ["bool"])
            else f"type({value}) in plain_{places[inner]}"
        )

    for at, each in enumerate(table):
        kind, tests = (
            "dict" if dict in each.kinds else "list",
            [test(inner, f"v.get({name!r})") for name, inner in each.fields],
        )
        members = "v.values()" if kind == "dict" else "v"
        lines = [f"def fits_{at}(v):", f" if type(v) is not {kind}: return type(v) in plain_{at}"]
        if len(each.parts) == 1 and not each.is_fixed:
            lines += [
                f" for member in {members}:",
                f"  if not {test(each.parts[0], 'member')}: return False",
                " return True",
            ]
        if each.fields or each.parts:
            exec("\n".join([*lines, f" return {' and '.join(tests) or False}"]), names)
    return names["fits_0"]  # type: ignore[no-any-return]


class Declared:
    def __init__(self, row: Row, table: "list[Declared]") -> None:
        self.label, names, fields, parts, self.is_fixed = row
        self.kinds = {kind for kind, name in KIND_NAMES.items() if name in names or (kind is int and "float" in names)}
        self.fields = [(name, table[at]) for name, at in fields.items()]
        self.parts = [table[at] for at in parts]
        # The kinds that need no closer look.
        self.plain = self.kinds - {list, dict} if fields or parts else self.kinds

    def marked(self, value: Value, path: Value = None, room: int = MAX_VALUE_NESTING) -> Value:
        """The value itself if it fits, or else a copy. `path` is that of its parent, paired with its key."""
        kind = type(value) if type(value) in KIND_NAMES else _kind_of(value)
        if kind in self.plain or kind is None or (not path and kind not in self.kinds):
            return value  # The last two have errors of their own.
        if kind not in self.kinds:
            return self._misfit(path, describe(value) if type(value) is kind else KIND_NAMES[kind])
        if not room:
            raise too_nested()
        if kind is dict:
            members = self.fields or zip(value, repeat(self.parts[0]))
        elif len(value) != len(self.parts) if self.is_fixed else len(value) < len(self.parts) - 1:
            return self._misfit(path, f"an array of {len(value)}")
        else:
            members = zip(range(len(value)), chain(self.parts, repeat(self.parts[-1])), strict=False)
        result = value
        for key, inner in members:
            if (kind is dict and key not in value) or type(member := value[key]) in inner.plain:
                continue
            if (marked := inner.marked(member, (path, key), room - 1)) is not member:
                result = kind(value) if result is value else result
                result[key] = marked
        return result

    def _misfit(self, path: Value, found: str) -> Misfit:
        steps = ""
        while path:
            path, key = path
            steps = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r:.80}]") + steps
        return Misfit(f"`context{steps}` is declared as `{self.label}`, but is {found}")


def _kind_of(value: object) -> type | None:
    return list if isinstance(value, tuple) else next((kind for kind in KIND_NAMES if isinstance(value, kind)), None)
