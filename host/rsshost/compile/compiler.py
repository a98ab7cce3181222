"""The pipeline from a checked program to code. docs/internals.md follows one function through it."""

import ast
from collections.abc import Callable, Collection
from types import CodeType

from rsshost.checker.contexts import context_table
from rsshost.checker.program import Program
from rsshost.compile import metering
from rsshost.compile.copy_on_write import copy_on_write
from rsshost.compile.emit import Emitter
from rsshost.compile.ir import IRFunction, Observer
from rsshost.compile.lower.program import Lowered, lower
from rsshost.compile.optimise import PASSES, STEPS, optimise
from rsshost.compile.trampoline import add_generators
from rsshost.runtime.compiled import Compiled
from rsshost.runtime.limits import Limits
from rsshost.runtime.stack import roomy

# What an observer may be told. "optimise" is the end of all the passes.
STAGES = ("lower", "meter", "inline", *STEPS, "optimise", "copy_on_write", "trampoline")


@roomy
def compile_program(
    program: Program, limits: Limits, passes: Collection[str] | None = None, lowered: Lowered | None = None
) -> Compiled:
    """`passes` names the optimisations to apply, by default all. A tool may give its own lowering, which is used up."""
    lowered = lowered or lower(program, limits, ())
    return _finish(program, lowered, limits, passes, lambda stage, function: None, _to_code)


def _to_code(definition: ast.stmt) -> CodeType:
    """One at a time, so that the garbage collector never has the nodes of a whole program to go through."""
    return compile(ast.Module([definition], []), "<rss>", "exec")


def translate(
    program: Program,
    limits: Limits,
    passes: Collection[str] | None = None,
    observe: Observer = lambda stage, function: None,
) -> tuple[ast.Module, Compiled]:
    """The module starts with the functions that `observe` sees at the last stage, in that order."""
    details = _finish(program, lower(program, limits, ()), limits, passes, observe, lambda definition: definition)
    return ast.Module(details.code, []), details._replace(code=None)


def _finish(
    program: Program,
    lowered: Lowered,
    limits: Limits,
    passes: Collection[str] | None,
    observe: Observer,
    render: Callable[[ast.stmt], object],
) -> Compiled:
    def after(stage: str, functions: list[IRFunction]) -> None:
        for function in functions:
            observe(stage, function)

    roots = [lowered.top_level, *lowered.entries.values()]
    functions = metering.callees_first(roots)
    after("lower", functions)
    metering.meter(functions, limits)
    after("meter", functions)
    functions = optimise(roots, PASSES if passes is None else passes, observe)
    after("optimise", functions)
    copy_on_write(functions)
    after("copy_on_write", functions)
    functions = add_generators(functions)
    after("trampoline", functions)
    emitter = Emitter()
    code = [*map(render, emitter.definitions(functions))]
    sources = {each.source: index for index, each in enumerate(program.modules)}
    return Compiled(
        code=code,
        top_level=emitter.name_of(lowered.top_level),
        entries={name: (emitter.name_of(entry), len(entry.parameters)) for name, entry in lowered.entries.items()},
        context=context_table(program),
        builtins={name: builtin.name for builtin, name in emitter.builtins.items()},
        statics=lowered.statics,
        sites=[[(name, sources[span.source], span.start, span.end) for name, span in site] for site in emitter.sites],
        lookups=emitter.lookups,
        sources=[(source.path, source.text) for source in sources],
        files=program.files,
        real_paths=program.real_paths,
    )
