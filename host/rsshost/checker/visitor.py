"""Dispatch on the class of a node."""

import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, Generic, TypeVar

from rsshost.runtime.stack import deep
from rsshost.syntax import tree

Result = TypeVar("Result")
# For each class of node, the function that is called with the state of a walk and such a node.
Rules = dict[type, Callable[[Any, Any], Any]]
# Asking whether the stack has room costs as much as most rules do, and a level takes only a few frames.
LEVELS_PER_CHECK = 8

_RULE_NAMES = {
    node_class: "on" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), node_class.__name__)
    for node_class in tree.CLASSES
}


def rules_in(*holders: ModuleType | type) -> Rules:
    """A function `on_for_map` in any of the modules or classes is the rule for `ForMap`."""
    functions = {name: function for holder in holders for name, function in vars(holder).items()}
    return {node_class: functions[name] for node_class, name in _RULE_NAMES.items() if name in functions}


class Descent(Generic[Result]):
    """Applies to each node the rule for its class, or `otherwise`, within the room that Python's stack has."""

    rules: Rules
    depth = 0

    def otherwise(self, node: tree.Node) -> Any:
        return None

    def visit(self, node: tree.Node) -> Result:
        self.depth = depth = self.depth + 1
        rule = self.rules.get(type(node)) or type(self).otherwise
        result: Result = rule(self, node) if depth % LEVELS_PER_CHECK else _with_room(rule, self, node)
        self.depth = depth - 1
        return result


@deep
def _with_room(rule: Callable[[Any, Any], Any], descent: object, node: tree.Node) -> Any:
    return rule(descent, node)


def chain(node: tree.Binary) -> list[tree.Binary]:
    """The operators of `a + b - c`, first to last. Such chains are too long to recurse over."""
    links = [node]
    while type(left := links[-1].left) is tree.Binary:
        links.append(left)
    links.reverse()
    return links
