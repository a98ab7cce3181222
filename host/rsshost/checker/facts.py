"""What is known about a value before the program runs, and how such knowledge combines."""

from typing import NamedTuple

from rsshost.checker.shapes import Kind, Shape


class Fact(NamedTuple):
    kind: Kind
    shape: Shape | None = None
