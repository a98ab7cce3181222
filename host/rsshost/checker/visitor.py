"""Dispatch on the class of a node."""

import re
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

from rsshost.runtime.stack import deep
from rsshost.syntax import tree

Result = TypeVar("Result")

_METHODS = {
    node_class: "on" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), node_class.__name__)
    for node_class in vars(tree).values()
    if isinstance(node_class, type) and issubclass(node_class, tree.Node)
}


class Visitor(Generic[Result]):
    """`visit` of a `tree.ForMap` calls `on_for_map`. A class without a method goes to `otherwise`."""

    rules: ClassVar[dict[type, Callable[[Any, Any], Any]]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.rules = {node_class: getattr(cls, name, cls.otherwise) for node_class, name in _METHODS.items()}

    @deep
    def visit(self, node: tree.Node) -> Result:
        result: Result = self.rules[type(node)](self, node)
        return result

    def otherwise(self, node: Any) -> Any:
        return None


def chain(node: tree.Binary) -> list[tree.Binary]:
    """The operators of `a + b - c`, first to last. Such chains are too long to recurse over."""
    links = [node]
    while type(left := links[-1].left) is tree.Binary:
        links.append(left)
    links.reverse()
    return links
