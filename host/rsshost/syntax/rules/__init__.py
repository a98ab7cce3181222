"""From the grammar's rules to the tree: `on_<rule>` gets the parts of a rule, tokens included, as it is reduced.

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


def builder(rule: str) -> Callable[..., Any]:
    return next(vars(module)[f"on_{rule}"] for module in _MODULES if f"on_{rule}" in vars(module))  # type: ignore[no-any-return]
