"""Runs a random hook on a random session, writes rules that its last step breaks, and asks for their proof.

python -m tests.solve.planted_sessions [COUNT [FIRST_SEED]]
"""

from math import inf
from pathlib import Path
from random import Random
from unittest.mock import patch

import rsshost
from rsshost.solve.budget import Budget, Clock
from rsshost.solve.search.searching import Search
from rsshost.solve.sessions import prove_sessions
from rsshost.solve.subject import Subject
from rsshost.solve.symbolic import solver
from rsshost.solve.vacuity import Vacuity
from tests.solve.planted import main

# A word in braces is one of these. `m` is the map that is kept: the hook's state, or what a rule has seen.
FORMS = {
    "name": ['"a"', '"b"', 'read::string(context, "tool")', 'read::string(read::map(context, "arguments"), "to")'],
    "int": [
        *["1", "2", "5", "read::int(m, {name})", "read::int(m, {name})", 'read::int(read::map(m, "by"), {name})'],
        *['read::int(read::map(context, "arguments"), "n")', 'read::array(m, "log").length'],
        *['hook::total(read::array(m, "log"), "n")', 'hook::count(read::array(m, "log"), "to", {name})'],
    ],
    "test": [
        *["hook::is_call(context, {name})", "hook::has_succeeded(context, {name})", "{int} < {int}", "{int} >= 3"],
        *['read::string(m, "last") == {name}', 'read::bool(m, "on")', "m.has({name})", "!({test})"],
        'hook::now(context) - read::int(m, "at") < 60000',
    ],
    "write": [
        *["m[{name}] = read::int(m, {name}) + 1;", 'm.a = read::int(m, "a") + {int};', "m[{name}] = {int};"],
        *["m.last = {name};", "m.on = {test};", "m.at = hook::now(context);", "m[{name}] = null;"],
        'm.log = read::array(m, "log") + [{{ n: {int}, to: {name} }}];',
        'm.log = read::array(m, "log")[1:];',
        "m.log = [{{ n: {int} }}];",
        'let mut by = read::map(m, "by"); by[{name}] = read::int(by, {name}) + {int}; m.by = by;',
    ],
}
IMPORTS = "use std::hook; use std::read;\n"


class Writer:
    def __init__(self, random):
        self.random = random

    def __getitem__(self, name):
        return self.random.choice(FORMS[name]).format_map(self)

    def writes(self):
        return [f"if {self['test']} {{ {self['write']} }}" for _ in range(self.random.randint(2, 4))]


def planted(seed):
    """A hook, a policy that looks at its steps as a rule would, and the steps that are wanted."""
    writer = Writer(random := Random(seed))
    writes = writer.writes()
    hook = f"""{IMPORTS}pub fn run(context: map) -> map {{
    let mut m = read::map(context, "state");
    let is_denied = read::string(context, "event") == "before_tool" && {writer["test"]};
    {" ".join(writes)}
    {{ kind: if is_denied => {{ "deny" }} else => {{ "allow" }}, state: m }}
}}"""
    # It mostly remembers what the hook does, so that there are invariants to be nearly right about.
    ghost = " ".join(
        [*random.sample(writes, len(writes) - random.randint(0, 1)), *writer.writes()[: random.randrange(2)]]
    )
    measure, other = writer["int"], writer["int"]
    looking = f"""{IMPORTS}fn of(context: map, m: map) -> [int] {{ [{measure}, {other}] }}
fn remembered(m: map, context: map) -> map {{ {ghost} m }}
fn view(m: map, context: map, decision: map) -> [int] {{
    of(context, read::map(decision, "state")) + of(context, m) + [read::string(decision, "kind").length]
}}
"""
    steps = [
        {"event": random.choice(["before_tool"] * 5 + ["user_message"]), "tool": random.choice("abc")}
        | {"arguments": {"n": random.randint(-1, 4), "to": random.choice("abc")}, "is_error": random.random() < 0.2}
        | {"now_ms": 10**12 + at * 25000}
        for at in range(random.choice([3, 7, 25, 60]))
    ]
    return hook, looking, steps, random


def verdict(seed, folder):
    """`false` if a rule is said to hold of the session that breaks it."""
    hook, looking, steps, random = planted(seed)
    paths = [Path(folder, name) for name in ("hook.rss", "rules.rss")]
    paths[0].write_text(hook)
    paths[1].write_text(looking.replace("\nfn ", "\npub fn "))
    real, looker, events = map(rsshost.load, [*paths, rsshost.bundled("agent/events.rss")])
    past, state, seen = events.call("start"), {}, {}
    for wanted in steps:
        context = events.call("context", past, {"state": state}, wanted)
        decision = real.run(context)
        past, state = events.call("after", past, context, decision), decision["state"]
        view = looker.call("view", seen := looker.call("remembered", seen, context), context, decision)
    one, other = random.sample(range(4), 2)
    order = "<" if view[one] < view[other] else ">" if view[one] > view[other] else "=="
    is_witness = random.choice([f"v[{one}] {order} v[{other}] && v[4] == {view[4]}", f"v[{one}] == {view[one]}"])
    paths[1].write_text(f"""{looking}pub fn planted(seen: map, context: map, decision: map) -> map {{
    let mut m = remembered(seen, context);
    let v = view(m, context, decision);
    m.steps = read::int(m, "steps") + 1;
    m.holds = !(read::int(m, "steps") >= {len(steps)} && {is_witness});
    m
}}
pub fn of_the_state(context: map, decision: map) -> bool {{
    read::int(read::map(decision, "state"), "a") != {state.get("a", 0)}
}}
pub fn to_assume(context: map, decision: map) -> bool {{ decision.has("state") }}
""")
    # Only the solver may speak. Its bounds are tried where they cover the session.
    levels = [bounds for bounds in solver.LEVELS if bounds.items >= len(steps)][:1] or solver.LEVELS[:1]
    with (
        patch.object(Search, "run"),
        patch.object(Search, "stretch"),
        patch.object(Vacuity, "judged", lambda _, __, answer, ___: answer),
        patch.object(solver, "LEVELS", levels),
    ):
        *verdicts, _ = prove_sessions(*(Subject(str(path), {}) for path in paths), {}, Budget(25, Clock(inf)))
    for answer in (each.answer for each in verdicts):
        if answer.verdict == "proved" or any(bounds.items >= len(steps) for bounds in answer.held):
            return "false"
    return verdicts[0].answer.verdict


if __name__ == "__main__":
    main(verdict, 300)
