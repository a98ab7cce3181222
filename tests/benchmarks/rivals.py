"""The shipped policies in LuaJIT, Starlark and plain Python, as functions from plain data to plain data.

Each uses the fastest conversion that was found for it. `python -m tests.benchmarks.rivals` checks all three against
the golden decisions.
"""

import json

import starlark
from lupa import luajit21

from fixtures.bench.rivals import policies
from tests.values import exact
from tests.workloads import FOLDER

GOLDEN = {"main": "loop*.jsonl", "compact": "compact*.jsonl"}


def in_lua(name):
    """Copying the context in beats reading it through proxies; JSON text is no faster than a walk on the way out."""
    runtime = luajit21.LuaRuntime()
    exports = runtime.execute((FOLDER / "rivals/policies.lua").read_text("utf-8"))
    decide, table_from, table_type = exports[name], runtime.table_from, type(exports)

    def plain(table):
        entries = {key: plain(value) if type(value) is table_type else value for key, value in table.items()}
        return entries if entries and 1 not in entries else list(entries.values())

    return lambda context: plain(decide(table_from(context, recursive=True)))


def in_starlark(name):
    module = starlark.Module()
    tree = starlark.parse("policies.star", (FOLDER / "rivals/policies.star").read_text("utf-8"))
    starlark.eval(module, tree, starlark.Globals.extended_by([starlark.LibraryExtension.Json]))
    call, entry = module.freeze().call, f"{name}_json"
    encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
    decode = json.JSONDecoder().raw_decode
    return lambda context: decode(call(entry, encode(context)))[0]


def in_python(name):
    return getattr(policies, name)


def _decides(decide, case):
    try:
        return exact(decide(case["context"])) == exact(case["decision"])
    except (TypeError, AttributeError, ValueError):
        return False


def check_against_golden():
    """Python misses the cases with a mistyped field or an int at its limit.

    Lua misses the cases that need all 64 bits of an int, a null in an array, or 1.0 told from 1 or {} from [].
    """
    for name, pattern in GOLDEN.items():
        files = sorted((FOLDER.parent / "golden").glob(pattern))
        cases = [json.loads(line) for file in files for line in file.read_bytes().splitlines()[1:]]
        for rival in (in_python, in_starlark, in_lua):
            decide = rival(name)
            missed = [case["name"] for case in cases if not _decides(decide, case)]
            print(f"{name} {rival.__name__}: {len(cases) - len(missed)} of {len(cases)}", *missed, sep="\n    ")


if __name__ == "__main__":
    check_against_golden()
