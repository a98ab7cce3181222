"""From the grammar's rules to the tree: `on_<rule>` gets the parts of a rule, tokens included, as Lark reduces it.

The grammar forgives, so each function also rejects what RSS does not allow, and says what to write instead.
"""

from collections.abc import Callable
from typing import Any

from rsshost.syntax.rules import (
    blocks,
    declarations,
    expressions,
    lists,
    literals,
    patterns,
    postfixes,
    statements,
    types,
)

_MODULES = (blocks, declarations, expressions, lists, literals, patterns, postfixes, statements, types)


class Builder:
    """Lark's inline transformer."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Any]:
        for module in _MODULES:
            if function := getattr(module, f"on_{rule}", None):
                return function  # type: ignore[no-any-return]
        raise AttributeError(rule)
