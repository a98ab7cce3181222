"""What an author waits for, beside a plain `rss test`, as whole processes: python -m tests.benchmarks.waiting

Each figure is the least CPU time of a process, over rounds in which the commands take turns.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

from tests.benchmarks.timing import at_most, duration, race, row, table
from tests.benchmarks.tools import budget_context

ROOT = Path(__file__).parents[2]
HOOK_HEAD = """use std::hook;
use std::read;

pub fn run(context: map) -> map {
    let mut decision = hook::allow();
    if read::string(context, "event") == "before_tool" {
"""
HOOK_RULE = """fn rule_N(context: map, otherwise: map) -> map {
    let config = read::map(context, "config");
    let arguments = read::map(context, "arguments");
    let amount = read::int(arguments, "amount");
    let spent = read::int(read::map(context, "state"), "spent");
    let most = read::int_or(config, "most_N", 500);
    if read::string(context, "tool") != "refund_N" => {
        otherwise
    } else if amount <= 0 => {
        { kind: "deny", reason: "The amount must be above zero." }
    } else if spent + amount > most => {
        { kind: "deny", reason: "Refunds may come to " + most + " at most." }
    } else if amount > read::int_or(config, "ask_above", 100) => {
        { kind: "ask", reason: "This refund is large." }
    } else => {
        { kind: "allow", state: { spent: spent + amount } }
    }
}

"""


def rss(*arguments):
    process = subprocess.Popen([sys.executable, "-m", "rsshost", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, arguments
    return usage.ru_utime + usage.ru_stime


def write_hook(folder, rules):
    """Of about 30 lines, or with 14 rules, 300. Each rule has five cases."""
    numbers = [*map(str, range(rules))]
    calls = "".join(f"        decision = rule_{number}(context, decision);\n" for number in numbers)
    functions = "".join(re.sub(r"(?<=_)N", number, HOOK_RULE) for number in numbers)
    (hook := folder / f"hook_{rules}.rss").write_text(f"{HOOK_HEAD}{calls}    }}\n    decision\n}}\n\n{functions}")
    contexts = [
        {"event": "before_tool", "tool": f"refund_{number}", "arguments": {"amount": amount}}
        for number in numbers
        for amount in (0, 50, 200, 600, "5")
    ]
    (cases := hook.with_suffix(".json")).write_text(
        json.dumps([{"name": str(at), "context": each} for at, each in enumerate(contexts)])
    )
    rss("test", hook, cases, "--update")
    return hook, cases, "2"


def unchanged(policies):
    table(
        "An unchanged policy", "policy", "`rss test`", "`--coverage`", "ratio", "`rss explain`", "ratio", "target", ""
    )
    for policy, cases, name in policies:
        commands = (
            ["test", policy, cases],
            ["test", policy, cases, "--coverage"],
            ["explain", policy, cases, "-k", name],
        )
        plain, covered, explained = race(*(partial(rss, *each) for each in commands), fewest_rounds=8)
        ratios = [cell for time in (covered, explained) for cell in (duration(time), f"{time / plain:.2f}")]
        row(
            f"{label(policy)}; {cases.name}", duration(plain), *ratios, *at_most(max(covered, explained) / plain, 2)[1:]
        )


def edited(hooks):
    def edit_and_test(hook, cases):
        hook.write_text(re.sub(r'"ask_above", \d+', f'"ask_above", {next(edits)}', hook.read_text(), count=1))
        return rss("test", hook, cases)

    edits = count(101)
    table("`rss test` after an edit", "policy", "unchanged", "edited", "ratio", "target", "")
    for hook, cases, _ in hooks:
        same, changed = race(partial(rss, "test", hook, cases), partial(edit_and_test, hook, cases), fewest_rounds=8)
        row(label(hook), duration(same), duration(changed), *at_most(changed / same, 3))


def label(policy):
    return f"{policy.name}, {len(policy.read_text('utf-8').splitlines())} lines"


def shipped(name, cases):
    cases = ROOT / f"fixtures/golden/{cases}.jsonl"
    return ROOT / f"rss/agent/{name}.rss", cases, json.loads(cases.read_text("utf-8").splitlines()[1])["name"]


def conversation(folder, rows):
    (cases := folder / f"{rows}_rows.json").write_text(json.dumps({"name": "cut", "context": budget_context(rows)}))
    rss("test", policy := ROOT / "rss/agent/budget.rss", cases, "--update")
    return policy, cases, "cut"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # As in an installed package, Python's own bytecode is cached.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ |= {"PYTHONPYCACHEPREFIX": f"{scratch}/bytecode", "RSSHOST_CACHE": f"{scratch}/cache"}
        hooks = [write_hook(Path(scratch), rules) for rules in (1, 14)]
        conversations = [conversation(Path(scratch), rows) for rows in (20, 200)]
        unchanged([*hooks, shipped("main", "loop"), shipped("session", "session"), *conversations])
        edited(hooks)
