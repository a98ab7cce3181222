"""Makes an input as small and plain as it can be while it still does the same."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from rsshost.solve.budget import Budget
from rsshost.solve.search import paths
from rsshost.solve.search.paths import ABSENT, Path, Step
from rsshost.solve.subject import Input

PLAIN_TEXTS = ("", "a", "b", "c")
MAX_RENAMED = 200


def size(value: Any) -> int:
    return len(json.dumps(value, default=repr))


def shrink(given: Input, still_does: Callable[[Input], bool], budget: Budget) -> Input:
    def simplify(path: Path) -> None:
        nonlocal given
        is_improving = True
        while is_improving and budget:
            tries = (paths.put(given, path, value) for value in _simpler(paths.get(given, path)) if budget)
            given = better if (better := next(filter(still_does, tries), None)) else given
            is_improving = bool(better)
        value = paths.get(given, path)
        if type(value) is str and value[:1] in "{[" and paths.child(value, Step.DECODED) is not ABSENT:
            simplify((*path, Step.DECODED))
        elif type(value) in (dict, list) and len(path) < paths.MAX_DEPTH:
            for step in [*value] if type(value) is dict else range(len(value)):
                simplify((*path, step))

    before = None
    while given is not before and budget:
        before = given
        for path in [("context",), *(("functions", name) for name in given["functions"])]:
            simplify(path)
        # A number or a name that must agree with another can change only together with it.
        numbers = Counter(value for _, value in paths.walk(given) if type(value) in (int, float) and abs(value) < 2**62)
        for number in [number for number, count in numbers.items() if count > 1]:
            rounder = (other for other in _rounder(int(number)) if _oddness(other) < _oddness(int(number)) and budget)
            given = next(filter(still_does, (_renumbered(given, number, other) for other in rounder)), given)
        texts = [value for _, value in paths.walk(given) if type(value) is str and len(value) < MAX_RENAMED]
        for word in dict.fromkeys(word for text in texts for word in re.findall(r"[\w.]+", text)):
            if sum(word in text for text in texts) > 1:
                tries = (_renamed(given, word, plain) for plain in _plainer_texts(word) if plain and budget)
                given = next((each for each in tries if each != given and still_does(each)), given)
    return given


def _renumbered(given: Input, old: float, new: float) -> Any:
    return paths.mapped(given, (int, float), lambda value: type(value)(new) if value == old else value)


def _renamed(given: Input, word: str, plain: str) -> Any:
    return paths.mapped(given, (str,), lambda text: text.replace(word, plain))


def _simpler(value: Any) -> Iterator[Any]:
    """Each is strictly simpler, so that shrinking ends."""
    if type(value) is dict:
        yield from map(dict, _without_runs([*value.items()]))
    elif type(value) is list:
        yield from _without_runs(value)
    elif type(value) is str:
        yield from _plainer_texts(value)
        is_json = value[:1] in "{[" and paths.child(value, Step.DECODED) is not ABSENT
        yield from () if is_json else _without_runs(value, 12 if len(value) < 60 else 2)
        if (spaced := re.sub(r"\s", " ", value)) != value:
            yield spaced
        if len(value) > 12 and value.strip("a") and not is_json:
            yield "a" * len(value)
    elif type(value) in (int, float):
        yield from (number for number in dict.fromkeys(_rounder(value)) if _oddness(number) < _oddness(value))
        if type(value) is float and value.is_integer() and abs(value) < 2**53:
            yield int(value)


def _plainer_texts(text: str) -> tuple[str, ...]:
    return PLAIN_TEXTS[: PLAIN_TEXTS.index(text)] if text in PLAIN_TEXTS else PLAIN_TEXTS


def _without_runs(sequence: Any, most: int = 40) -> Iterator[Any]:
    """Without all of it, then without each half, each quarter and so on. Of many runs, only some at each end."""
    run = len(sequence)
    while run:
        starts = range(0, len(sequence), run)
        for start in dict.fromkeys([*starts[::-1][:most], *starts[:most]]):
            yield sequence[:start] + sequence[start + run :]
        run = run // 2 if run != 3 else 2


def _rounder(number: Any) -> Iterator[Any]:
    kind = type(number)
    yield from map(kind, (0, 1, 2, -1, 3, 5, 10, 100, 1000))
    yield from (0.5, 1.5, -0.5) if kind is float else ()
    yield abs(number) if abs(number) < 2**63 or kind is float else 0
    for digits in 1, 2, 3:
        if abs(near := float(f"{number:.{digits}g}")) < (2**62 if kind is int else 1e308):
            yield kind(near)
    yield from (
        (number // 10, number // 2, number - number // 8, number - 1) if kind is int else (number / 10, number / 2)
    )


def _oddness(number: Any) -> tuple[Any, ...]:
    text = repr(number)
    return len(text.replace(".", "").strip("0")), len(text), abs(number)
