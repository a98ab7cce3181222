"""Shows a program at any stage of the compiler."""

import ast
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from rsshost.checker.program import Program
from rsshost.compile.compiler import STAGES, translate
from rsshost.compile.ir import IRFunction
from rsshost.compile.printer import Printer
from rsshost.runtime.limits import Limits
from rsshost.runtime.stack import roomy


class Listing(NamedTuple):
    stage: str
    function: IRFunction
    text: str


@roomy
def listings(
    program: Program, passes: Collection[str] | None = None, stages: Collection[str] = STAGES
) -> list[Listing]:
    """Each function after each run of these stages, in order, and then as "python"."""
    found: list[Listing] = []
    emitted: list[IRFunction] = []
    printers: dict[IRFunction, Printer] = defaultdict(Printer)

    def observe(stage: str, function: IRFunction) -> None:
        if stage in stages:
            found.append(Listing(stage, function, printers[function].function(function)))
        if stage == STAGES[-1]:
            emitted.append(function)

    module, _ = translate(program, Limits(), passes, observe=observe)
    for function, definition in zip(emitted, module.body, strict=False):
        head, _, rest = ast.unparse(definition).partition("\n")
        found.append(Listing("python", function, f"{head}  # {function.name}\n{rest}"))
    return found
