"""Gives a function that was not inlined a version of its own for each set of closures that it is known to get.

In that version `prove` knows what each of them runs, so they can be inlined, as a sort's key is into its loops.
"""

from attrs import evolve

from rsshost.compile import ops
from rsshost.compile.ir import Const, IRFunction, Let, Statement, constant, lets, replaced

# Each takes as long to compile as the function itself.
MAX_VERSIONS = 24

Versions = dict[tuple[object, ...], IRFunction]


def specialise(caller: IRFunction, versions: Versions) -> bool:
    """Says whether it changed anything. The versions that it adds have yet to be optimised."""
    redirected: dict[Statement, Statement] = {}
    for let in lets(caller.body):
        if let.op is ops.CALL and (version := _version_for(let, versions)):
            redirected[let] = Let(let.target, let.op, (Const(version), *let.args[1:]), let.site, let.proved, let.domain)
    if redirected:
        caller.body = replaced(caller.body, redirected)
    return bool(redirected)


def _version_for(call: Let, versions: Versions) -> IRFunction | None:
    callee: IRFunction = constant(call.args[0])
    given = dict(zip(callee.parameters, call.proved[1:], strict=False))
    news = [var for var, domain in given.items() if domain.code and not callee.parameters[var].code]
    used = {arg for let in lets(callee.body) if let.op.calls for arg in let.args} if news else set()
    known = {var: given[var] for var in news if var in used}
    key = callee, *known.items()
    if known and key not in versions and len(versions) < MAX_VERSIONS:
        versions[key] = evolve(callee, parameters=callee.parameters | known)
    return versions.get(key)
