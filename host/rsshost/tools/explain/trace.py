"""Watching a policy: the hooks of `origins`, `uses` and `choices` fill in a Run while it runs."""

from typing import Any

from rsshost.checker.branches import reachable
from rsshost.checker.program import Program
from rsshost.embed.probes import Copied
from rsshost.runtime.builtins.registry import Builtin
from rsshost.syntax import tree
from rsshost.tools.explain.choices import track_choices
from rsshost.tools.explain.fields import Context
from rsshost.tools.explain.origins import track_call, track_function, track_origins
from rsshost.tools.explain.probes import Probes
from rsshost.tools.explain.record import Run
from rsshost.tools.explain.uses import track_fields


class Trace:
    """Give `choose` and `observe` to `load_probed`, call `start`, and run the policy on the context's value."""

    def __init__(self) -> None:
        self.start(Context(None))  # For the top level.

    def start(self, context: Context) -> None:
        self.run = Run(context)

    def choose(self, program: Program) -> list[tree.Node]:
        probes = self.probes = Probes(program)
        # A node's own hooks go before those of the nodes that use its value, and a function's exit goes last of all.
        for node in reversed(list(reachable(program))):
            track_origins(probes, node)
            track_fields(probes, node)
            track_choices(probes, node)
            if isinstance(node, tree.Call) and not isinstance(program.meanings.get(node.callee), Builtin):
                track_call(probes, node)
        for function in program.functions:
            if isinstance(function, tree.Fn) and function.body and function.body.value:
                track_function(probes, function, function.body, function.body.value)
        return list(probes.hooks)

    def observe(self, node: tree.Node, value: Any) -> None:
        if type(value) is Copied:
            self.run.context.copied(value.original, value.copy)
            return
        frame = self.run.frames[-1]
        frame.values[node] = value
        for hook in self.probes.hooks[node]:
            hook(frame, value)
