"""Policies that report what they do, for coverage and explanations."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from rsshost.checker.program import Program
from rsshost.compile.compiler import compile_program
from rsshost.embed.host import Host
from rsshost.embed.loading import checked
from rsshost.embed.policy import Policy
from rsshost.runtime.limits import Limits
from rsshost.runtime.namespace import Copied
from rsshost.runtime.source import read_file
from rsshost.runtime.values import Value
from rsshost.syntax import tree

if TYPE_CHECKING:
    from rsshost.embed.host import Store

__all__ = ["Copied", "load_probed"]


def load_probed(
    path: str | os.PathLike[str],
    choose: Callable[[Program], Iterable[tree.Node]],
    observe: Callable[[tree.Node, Value], object],
    *,
    limits: Limits | None = None,
    functions: Mapping[str, Callable[..., object]] | None = None,
    storage: "Store | None" = None,
    on_print: Callable[[str], object] | None = None,
    read: Callable[[str], bytes] = read_file,
) -> Policy:
    """Like `load`, but `observe(node, value)` is called for each node that `choose` picks.

    An expression is reported with its value once it has one; a statement, block or arm with None as it starts. A chosen
    write or take that must first copy its collection also reports a `Copied`. The values are live: the script may go
    on to change a collection in place.
    """
    host, limits = Host(functions, storage, on_print), limits or Limits()
    program = checked(os.fspath(path), host.supplied, read)
    nodes = list(choose(program))
    # Only the passes that decide how many steps a call takes. With probes all over it, the others gain nothing.
    compiled = compile_program(program, limits, passes=("inline", "prove", "prune"), probed=nodes)
    return Policy(compiled, limits, host, observe=observe, nodes=nodes)
