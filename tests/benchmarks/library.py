"""Times the standard library against the Rust VM, and against plain Python loops of the same algorithms.

python -m tests.benchmarks.library [TEXT]
"""

import json
import math
import sys
import tempfile
from functools import partial
from statistics import median

import rsshost
from fixtures.bench.rivals import library as loops
from tests.benchmarks.timing import agree, at_most, duration, race, row, table, timed
from tests.differential.standard_library import caller_of
from tests.reference import Reference

SMALL, LARGE = 4, 4000


def _names(n):
    return [f"name{7919 * i % n}" for i in range(n)]


def _ints(n):
    return [7919 * i % n for i in range(n)]


def _path(n):
    return "/srv/app/" + "/".join(_names(n)) + "/../main.py"


def _text(n):
    return " " + " ".join(_names(n)) + "\n"


def _json(n):
    return json.dumps({name: [len(name), "a line\nand another"] for name in _names(n)})


def _line(n):
    return "grep -n 'a b' " + " ".join(_names(n))


WORK = {
    "read::int": lambda n: [dict.fromkeys(_names(n), 1), "name0"],
    "read::float": lambda n: [dict.fromkeys(_names(n), 1), "name0"],
    "read::string_list": lambda n: [{"a": _names(n)}, "a"],
    "strings::starts_with": lambda n: [_text(n), " name"],
    "strings::is_one_of": lambda n: ["none", _names(n)],
    "strings::contains_any": lambda n: [_text(n), ["password", "secret"]],
    "strings::is_made_of": lambda n: ["12345" * n, "0123456789"],
    "strings::has_control": lambda n: [_text(n)],
    "strings::index_of": lambda n: [_text(n), "3"],
    "strings::after": lambda n: [_text(n), "e"],
    "strings::join": lambda n: [_names(n), ", "],
    "strings::trim": lambda n: [_text(n)],
    "strings::chars": lambda n: [_text(n)],
    "strings::words": lambda n: [_text(n)],
    "strings::compare": lambda n: [_text(n) + "a", _text(n) + "b"],
    "strings::sort": lambda n: [_names(n)],
    "arrays::sum": lambda n: [_ints(n)],
    "generic::searched": lambda n: [_ints(n), n],
    "generic::reshaped": lambda n: [_ints(n), 2],
    "generic::sorted_rows": lambda n: [[{"key": key} for key in _ints(n)]],
    "generic::tabled": lambda n: [dict.fromkeys(_names(n), 1), "name0"],
    "maps::merge": lambda n: [dict.fromkeys(_names(n), 1), dict.fromkeys(_names(n), 2)],
    "maps::counts": lambda n: [_names(n)],
    "numbers::to_int": lambda n: [n + 0.5],
    "numbers::parse_int": lambda n: [str(n)],
    "numbers::parse_float": lambda n: [f"0.{'5' * n}"],
    "numbers::fixed": lambda n: [n / 7, 2],
    "numbers::hash": lambda n: [_text(n)],
    "paths::normalize": lambda n: [_path(n)],
    "paths::is_inside": lambda n: ["/srv/app", _path(n)],
    "paths::matches": lambda n: ["**/*.py", _path(n)],
    "urls::host": lambda n: ["https://docs.example.com" + _path(n)],
    "urls::in_domain": lambda n: ["docs." * n + "example.com", "example.com"],
    "shell::split": lambda n: [_line(n)],
    "safe_json::parse_map": lambda n: [_json(n)],
}


def main(only=""):
    vm = Reference()
    columns = "function", "items", "rsshost", "Rust VM", "Python", "times as fast as the VM", "times as long as Python"
    table("The standard library", *columns, "target", "")
    gains, losses = [], []
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in WORK if only in name):
            path = caller_of(name, folder)
            policy, plain = rsshost.load(path), getattr(loops, name.replace("::", "_"))
            for size in SMALL, LARGE:
                arguments = WORK[name](size)
                ask = partial(vm.ask, path, entry="run", args=arguments, seconds=0.02, reuse=True)
                agree(name, policy.call("run", *arguments), ask()["value"], plain(*arguments))
                here, there, python = race(
                    timed(partial(policy.call, "run", *arguments)),
                    lambda ask=ask: ask().get("json_call_ns", math.inf) / 1e9,  # The VM may give up in a round.
                    timed(partial(plain, *arguments)),
                    seconds=0,
                    fewest_rounds=2,
                )
                gains.append(there / here)
                losses.append(here / python)
                times = map(duration, (here, there, python))
                row(f"`{name}`", f"{size:,}", *times, f"{gains[-1]:.1f}", *at_most(losses[-1], 3))
    row("median", "", "", "", "", f"{median(gains):.1f}", *at_most(median(losses), 3))


if __name__ == "__main__":
    main(*sys.argv[1:])
