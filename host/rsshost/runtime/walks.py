"""Going over a graph or a tree of any depth, without recursion."""

from collections.abc import Callable, Iterable, Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Item = TypeVar("Item")


def reached(starts: "Iterable[Item]", successors: "Callable[[Item], Iterable[Item]]") -> "Iterator[Item]":
    """The starts and all that they lead to, each once."""
    seen, pending = set(), [*starts]
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            yield item
            pending += successors(item)
