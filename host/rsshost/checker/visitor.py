"""Dispatch on the class of a node."""

import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar, Generic, TypeVar

from rsshost.runtime.stack import deep
from rsshost.syntax import tree

Result = TypeVar("Result")
# For each class of node, the function that is called with the state of a walk and such a node.
Rules = dict[type, Callable[[Any, Any], Any]]

_RULE_NAMES = {
    node_class: "on" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), node_class.__name__)
    for node_class in vars(tree).values()
    if isinstance(node_class, type) and issubclass(node_class, tree.Node)
}


def rules_in(*modules: ModuleType, otherwise: Callable[[Any, Any], Any] = lambda walk, node: None) -> Rules:
    """For a pass that is written as plain functions: `on_for_map` in any of the modules is the rule for `ForMap`."""
    functions = {name: function for module in modules for name, function in vars(module).items()}
    return {node_class: functions.get(name, otherwise) for node_class, name in _RULE_NAMES.items()}


class Visitor(Generic[Result]):
    """`visit` of a `tree.ForMap` calls `on_for_map`. A class without a method goes to `otherwise`."""

    rules: ClassVar[Rules]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.rules = {node_class: getattr(cls, name, cls.otherwise) for node_class, name in _RULE_NAMES.items()}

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
