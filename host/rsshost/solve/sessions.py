"""Whether a hook keeps some rules in every session.

A session is a loop over events, so each rule becomes an ordinary rule about a list of them.
"""

import json
import os
from typing import Any

from rsshost.checker.declarations import Function
from rsshost.embed.hooks import BLANK, LASTING, held
from rsshost.embed.loading import bundled, load
from rsshost.embed.policy import Policy
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.source import read_file
from rsshost.solve.budget import Budget
from rsshost.solve.prove import Generated, Step, Verdict, prove
from rsshost.solve.subject import Outcome, Subject
from rsshost.solve.symbolic.refining import Answer
from rsshost.solve.symbolic.scene import always_ends
from rsshost.syntax import tree

_TYPES = {str: "string?", int: "int?", dict: "map?", bool: "bool?"}
_FIELDS = {name: f"{name}: {_TYPES[type(blank)]}" for name, blank in BLANK.items() if name != "state"}
_STRUCTS = f"""struct Step {{ {", ".join(text for name, text in _FIELDS.items() if name not in LASTING)} }}
struct Session {{ steps: [Step], {", ".join(map(_FIELDS.__getitem__, LASTING))} }}
"""
_IMPORTS = """use json; use std::read;
use self::hook as the_hook; use self::rules as the_rules; use self::events as the_events;
"""
# `help` is empty, except for a second try at a proof. Then it names the rules that are assumed, and each pass looks
# one step ahead, so that a step is judged knowing that the one before it kept the rule.
_RULE = """pub fn rule_{name}(session: map, help: map) -> bool {{
    let rule = "{name}";
    let steps = read::array(session, "steps");
    let mut lasting = session.copy();
    lasting.config = {config};
    let mut past = the_events::start();
    let mut state: map = {{}};
    let mut seen: map = {{}};
    let mut holds = true;
    for index in 0..steps.length {{
        let mut wanted = read::map_at(steps, index);
        {step}
        if !holds || !is_possible {{
            holds = !is_possible || (help.length > 0 && index > 0);
            break;
        }}
        if help.length > 0 && index + 1 < steps.length {{
            let now = {{ past: past.copy(), state: state.copy(), seen: seen.copy() }};
            wanted = read::map_at(steps, index + 1);
            {step}
            if !holds || !is_possible {{
                holds = !is_possible;
                break;
            }}
            past = read::map(now, "past");
            state = read::map(now, "state");
            seen = read::map(now, "seen");
        }}
    }}
    holds
}}
"""
_STEP = """let mut given = lasting.copy();
given.state = state.copy();
let context = the_events::context(past, given, wanted);
let decision: map = the_hook::run(context.copy());
assert(the_events::fits(context, decision));
json::encode(decision);
past = the_events::after(past, context, decision);
state = if decision.has("state") => { read::map(decision, "state") } else => { state };
let mut is_possible = true;
"""
_JUDGING = """if rule == "{name}" || help.has("rule_{name}") {{
    {call}
    if rule == "{name}" {{ holds = is_kept; }} else {{ is_possible = is_possible && is_kept; }}
}}
"""
_CALLS = {
    2: "let is_kept = the_rules::{0}(context.copy(), decision.copy()) == true;",
    3: """seen["{0}"] = the_rules::{0}(read::map(seen, "{0}"), context.copy(), decision.copy());
    let is_kept = read::bool(read::map(seen, "{0}"), "holds");""",
}


def prove_sessions(hook: Subject, rules: Subject, config: dict[str, Any] | None, budget: Budget) -> list[Verdict]:
    given = 'read::map(session, "config")' if config is None else f"json::decode({json.dumps(json.dumps(config))})"
    calls = {name: _CALLS[len(node.parameters)].format(name) for name, node in rules.entries.items()}
    step = _STEP + "".join(_JUDGING.format(name=name, call=call) for name, call in calls.items())
    written = [_RULE.format(name=name, config=given, step=step) for name in calls]
    files = {"hook": hook.path, "rules": rules.path, "events": os.fspath(bundled("agent/events.rss"))}
    looping = _generated(_IMPORTS + "".join(written), files)
    sessions = _generated(_STRUCTS + "pub fn run(session: Session) -> map { {} }", {})
    called = (looping.program.meanings.get(node) for node in looping.nodes if type(node) is tree.Name)
    stated = {
        f"rule_{each.node.name.text}": each.node
        for each in called
        if isinstance(each, Function)
        and isinstance(each.node, tree.Fn)
        and each.node.span.path.endswith(_virtual("rules"))
        and each.node.public
    }
    # To assume a rule that may never end would leave out the sessions in which it does not.
    lowered = rules.lowered()
    ending = [f"rule_{name}" for name in calls if always_ends(lowered, name, budget.part(0.05))]
    events, verdicts = load(files["events"]), []
    found = prove(sessions, looping, [], budget, Generated(stated, ending))
    for name, (_, answer, *_) in zip(rules.entries, found, strict=True):
        if answer.held:
            cuts = answer.detail.partition(", and ")[1:]
            answer = answer._replace(detail=f"sessions of up to {_steps(answer)}{''.join(cuts)}")
        session = answer.input and answer.input["context"] | ({} if config is None else {"config": config})
        steps, judgement = _replayed(events, hook, rules, name, session) if session else ([], None)
        verdicts.append(Verdict(name, answer, None, judgement, steps))
    return verdicts


def _steps(answer: Answer) -> str:
    return " or ".join(
        f"{each.items} steps (with arrays of up to {each.inner} items)" for each in reversed(answer.held)
    )


def _virtual(name: str) -> str:
    return os.path.join(os.path.abspath(os.sep), "<session>", f"{name}.rss")


def _generated(source: str, imports: dict[str, str]) -> Subject:
    """It imports files by names of its own, since theirs need not be words."""
    real = {_virtual(name): path for name, path in imports.items()}

    def read(path: str) -> bytes:
        return source.encode() if path == _virtual("main") else read_file(real.get(path, path))

    return Subject(_virtual("main"), {}, read=read, resolve=lambda path: os.path.realpath(real.get(path) or path))


def _replayed(
    events: Policy, hook: Subject, rules: Subject, name: str, session: dict[str, Any]
) -> tuple[list[Step], Outcome]:
    """On the real hook and rule, up to the step that breaks it."""
    past, state, steps = events.call("start"), dict[str, Any](), []
    judgement: Outcome = {}
    for wanted in session["steps"]:
        context = events.call("context", past, session | {"state": state}, wanted)
        steps.append(Step(context, decision := held(hook.real.call("run", context), context)))
        if isinstance(decision, ScriptError):
            return steps, None
        past, state = events.call("after", past, context, decision), decision.get("state", state)
        remembers = len(rules.entries[name].parameters) == 3
        judgement = rules.real.call(name, *[judgement] * remembers, context, decision)
        if (judgement.get("holds") if remembers and type(judgement) is dict else judgement) is not True:
            break
    return steps, judgement
