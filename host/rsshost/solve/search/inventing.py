"""New values for a place: mostly such as the policy looks for, and now and then anything."""

import json
import math
import re
from contextlib import suppress
from random import Random
from typing import Any
from warnings import catch_warnings

from rsshost.runtime.values import MAX_INT, MIN_INT
from rsshost.solve import INSTALL_SOLVER
from rsshost.solve.conforming import JSON_KINDS, is_required
from rsshost.solve.search.paths import Step
from rsshost.solve.search.places import Place

WORDS = ("a", "b", "c", "text", "other", "")
# Text of the kinds that policies take apart.
TEXTS = (
    "/a",
    "/a/b",
    "a/b",
    "../a",
    "a b",
    "a.b",
    "https://example.com/",
    "{}",
    "[]",
    "1",
    " ",
    "\n",
    "é",
    "日本語",
    "A",
    '"',
)
EDGES = (MAX_INT, MAX_INT - 1, MIN_INT, MIN_INT + 1, 2**62, 2**53, 2**32, -1)
FLOATS = (0.5, -0.5, 1.5, 0.0, 1.0, 0.1, 1e-9, 1e16, 1e19, -1e19, 1e308, -1e308)
MAX_TEXT = 1_000_000
MAX_DEPTH = 7


class Inventor:
    def __init__(self, random: Random, constants: list[Any]) -> None:
        self.random = random
        self.strings = [each for each in constants if type(each) is str] or [""]
        self.numbers = [each for each in constants if type(each) in (int, float)] or [0]

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def value(self, place: Place, depth: int = 0) -> Any:
        kinds = place.kinds
        if place.examples and self.chance(0.3):
            return self.random.choice([*place.examples.values()])
        if not kinds or (not place.is_typed and self.chance(0.06 if depth else 0.12)):
            return self.of_kind(self.random.choice(JSON_KINDS), place, depth)
        return self.of_kind(kinds[0] if self.chance(0.6) else self.random.choice(kinds), place, depth)

    def of_kind(self, kind: type, place: Place, depth: int = 0) -> Any:
        if kind in (int, float, str) and self.chance(0.75 if kind is str else 0.4):
            fitting = [
                each
                for each in place.compared.values()
                if (type(each) is str) == (kind is str) and type(each) is not bool
            ]
            if fitting:
                chosen = self.random.choice(fitting)
                return chosen if kind is str else self.near(chosen, kind)
        if kind is str and Step.DECODED in place.children and self.chance(0.85):
            return json.dumps(self.value(place.child(Step.DECODED), depth))
        if kind in (int, float, str, bool):
            return self.chance(0.5) if kind is bool else self.text() if kind is str else self.number(kind)
        if kind is list:
            count = self.random.choice((0, 1, 1, 2, 2, 3, 4) if depth < MAX_DEPTH else (0,))
            return [self.value(place.child(Step.ITEM), depth + 2) for _ in range(count)]
        if kind is not dict:
            return None
        share = self.random.choice((0.3, 0.7, 0.95)) if depth < MAX_DEPTH else 0
        members = {
            name: member
            for name, member in place.members().items()
            if self.chance(share) or (depth < MAX_DEPTH and is_required(place.shape, name))
        }
        if Step.ENTRY in place.children and self.chance(share):
            members |= {self.random.choice(WORDS): place.child(Step.ENTRY) for _ in range(2)}
        return {name: self.value(member, depth + 1) for name, member in members.items()}

    def size(self, most: float) -> int:
        """Each number of digits is as likely."""
        return int(most ** self.random.random())

    def number(self, kind: type) -> Any:
        pick = self.random.random()
        if pick < 0.1:
            return self.random.choice(EDGES if kind is int else FLOATS)
        if pick < 0.3:
            return self.near(self.random.choice(self.numbers), kind)
        whole = self.random.randint(0, 4) if pick < 0.65 else self.size(1e6) if pick < 0.95 else -self.size(100)
        return whole if kind is int else whole * self.random.choice((1.0, 1.0, 0.1, 0.001))

    def near(self, number: float, kind: type) -> Any:
        return self.fitted(number + self.random.choice((0, 0, 1, -1, 0.5 if kind is float else 2)), kind)

    def fitted(self, number: float, kind: type) -> Any:
        """As JSON and RSS can both hold it."""
        if not math.isfinite(number):
            return kind(0)
        return float(number) if kind is float else max(min(int(number), MAX_INT), MIN_INT)

    def text(self) -> str:
        pick = self.random.random()
        if pick < 0.12:
            return self.filler(self.size(30_000))
        return self.random.choice(WORDS if pick < 0.6 else TEXTS if pick < 0.8 else self.strings)

    def filler(self, size: int) -> str:
        size = max(min(size, MAX_TEXT), 0)
        piece = self.random.choice(("a", "a", "word ", "line\n", "日"))
        return (piece * size)[:size]

    def matching(self, pattern: str) -> str:
        """Python reads most patterns as Rust does. For the rest, the words of the pattern must do."""
        try:
            from rstr.xeger import Xeger
        except ImportError as error:
            raise ImportError(INSTALL_SOLVER) from error
        with suppress(Exception), catch_warnings(action="ignore"):
            return Xeger(_Sorting(self.random.random()), star_plus_limit=3).xeger(pattern)
        return " ".join(re.findall(r"\w\w+", pattern))


class _Sorting(Random):
    """rstr lists characters in the order of a set, which differs from run to run."""

    def choice(self, options: Any) -> Any:
        return super().choice(sorted(options, key=repr))
