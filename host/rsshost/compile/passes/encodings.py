"""Tells a builtin that walks its argument, as `json::encode` does, when that is a table of the script's own counts."""

from rsshost.compile import ops
from rsshost.compile.domain import BOOL, INT, NULL, Domain
from rsshost.compile.ir import IRFunction, Let, Statement, constant, lets, replaced
from rsshost.compile.passes.freshness import fresh_variables
from rsshost.runtime.limits import SMALL

# An array of records. So its own length bounds that of its text.
MAX_DEPTH = 2


def spare_encodings(function: IRFunction) -> None:
    calls = [let for let in lets(function.body) if let.op is ops.CALL_BUILTIN and constant(let.args[0]).walks]
    simple = fresh_variables(function, _is_short, MAX_DEPTH) if calls else set()
    spared: dict[Statement, Statement] = {
        let: Let(let.target, ops.CALL_ON_SIMPLE, let.args, let.site, let.proved, let.domain)
        for let in calls
        if let.args[1] in simple
    }
    if spared:
        function.body = replaced(function.body, spared)


def _is_short(domain: Domain) -> bool:
    return domain.kinds <= INT | BOOL | NULL or (bool(domain.known) and len(domain.known[0]) <= SMALL)
