"""Parts of an input, by the steps that lead to them. A change makes a new input, and shares the rest."""

import json
from collections.abc import Callable, Iterator
from enum import Enum
from functools import reduce
from typing import Any

MAX_DEPTH = 24


class Step(Enum):
    # From a string into the JSON that it holds.
    DECODED = "decoded"
    # These two stand for many steps: to any item of an array, and to a member whose key the context chooses.
    ITEM = "item"
    ENTRY = "entry"


Path = tuple[str | int | Step, ...]
ABSENT: Any = object()


def child(value: Any, step: str | int | Step) -> Any:
    if step is Step.DECODED:
        try:
            return json.loads(value) if type(value) is str else ABSENT
        except (ValueError, RecursionError):
            return ABSENT
    if type(value) is list and type(step) is int:
        return value[step] if 0 <= step < len(value) else ABSENT
    return value.get(step, ABSENT) if type(value) is dict else ABSENT


def get(value: Any, path: Path) -> Any:
    return reduce(child, path, value)


def put(value: Any, path: Path, new: Any) -> Any:
    """ABSENT removes what is there. What is missing on the way is made."""
    if not path:
        return new
    step, member = path[0], put(child(value, path[0]), path[1:], new) if path[1:] else new
    if isinstance(step, Step):
        return member if member is ABSENT else json.dumps(member, ensure_ascii=False)
    if isinstance(step, int):
        items = value if type(value) is list else []
        return [*items[:step], *[member] * (member is not ABSENT), *items[step + 1 :]]
    entries = {**value, step: member} if type(value) is dict else {step: member}
    if member is ABSENT:
        del entries[step]
    return entries


def walk(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The value and all its parts, each before its own."""
    yield path, value
    if type(value) in (dict, list) and len(path) < MAX_DEPTH:
        for step, member in value.items() if type(value) is dict else enumerate(value):
            yield from walk(member, (*path, step))


def mapped(whole: Any, kinds: tuple[type, ...], change: Callable[[Any], Any]) -> Any:
    """With each part of these kinds changed."""
    for path, value in walk(whole):
        whole = put(whole, path, change(value)) if type(value) in kinds else whole
    return whole
