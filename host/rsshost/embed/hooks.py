"""Asking hooks in order, and combining their decisions: see docs/hooks.md. It imports little, for a fast start."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from math import isfinite

from rsshost.embed.loading import load
from rsshost.embed.policy import Policy
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.values import MAX_PAYLOAD_NESTING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# A context has every field, with these values where one does not apply.
BLANK: "Json" = {
    **{"event": "", "state": {}, "config": {}, "now_ms": 0, "session_id": "", "user_id": "", "metadata": {}},
    **{"purpose": "", "model": "", "text": "", "tool_calls": 0, "finish_reason": "", "usage": {}, "error": {}},
    **{"tool": "", "arguments": {}, "is_error": False},
}
# These stay the same through a session.
LASTING = "config", "session_id", "user_id", "metadata"
# For each event: whether it is still to happen, its kinds beside `allow` and `stop`, and what `allow` may replace.
EVENTS = {
    "user_message": (True, ("deny",), "text"),
    "before_model": (True, (), "model"),
    "after_model": (False, ("deny",), ""),
    "model_error": (False, ("retry",), ""),
    "before_tool": (True, ("deny", "ask"), ""),
    "after_tool": (False, (), "text"),
}
_TYPES = {"kind": str, "reason": str, "state": dict, "events": list}
_RANKS = {"allow": 0, "ask": 1, "retry": 1, "deny": 2, "stop": 3}
_ALLOW = {"kind": "allow"}


class BadHook(Exception):
    """A hook answered outside its contract."""


class Hooks:
    """`hooks` has a path or a `Policy` for each name, and `config` may have a map for each name."""

    def __init__(
        self,
        hooks: "Mapping[str, Policy | str | os.PathLike[str]]",
        config: "Mapping[str, Any] | None" = None,
        *,
        call: "Callable[[str, Policy, Json], Any] | None" = None,
    ) -> None:
        """`call`, if given, runs a hook in place of `policy.run`."""
        self.policies = {name: hook if isinstance(hook, Policy) else load(hook) for name, hook in hooks.items()}
        self._asked = [(name, policy, (config or {}).get(name, {})) for name, policy in self.policies.items()]
        self._call = call
        for name, _, own in self._asked:
            if not isinstance(name, str) or not isinstance(own, dict):
                raise TypeError(
                    f"a hook's name must be a string, and its config a dict, which those of {name!r} are not"
                )

    def ask(self, event: str, states: "Mapping[str, Json] | None" = None, **fields: "Any") -> "Json":
        """The combined decision, with the new `states`. If a hook fails, it is `stop` with the code `policy_error`."""
        context = BLANK | fields
        if len(context) > len(BLANK) or event not in EVENTS or "state" in fields or "config" in fields:
            raise TypeError(f"the events are {', '.join(EVENTS)}, and the fields {', '.join([*BLANK][3:])}")
        context["event"] = event
        if "now_ms" not in fields:
            context["now_ms"] = time.time_ns() // 1_000_000
        states = states or {}
        combined: Json = {"kind": "allow", "states": states, "events": []}
        for name, policy, context["config"] in self._asked:
            context["state"] = states.get(name) or {}
            try:
                decision = self._call(name, policy, context) if self._call else policy.run(context)
                if decision == _ALLOW:
                    continue
                _check(decision, context)
            except Exception as error:  # Whatever went wrong, it lets nothing through.
                decision = {"kind": "stop", "reason": f"The hook {name} failed: {error}", "code": "policy_error"}
            if _add(combined, name, decision, context, states):
                break
        return combined

    def step(self, saved: "Json", event: str, can: Collection[str] = (), **fields: "Any") -> "Json":
        """`ask`, for a host that stores one JSON object with each session. It updates that object, `saved`.

        `can` names what the host carries out beside `allow`: kinds, `text` and `model`. An `ask` that it cannot carry
        out becomes a `deny` with the code `not_asked`. Anything else, and any `stop`, raises ScriptError.
        """
        saved["now_ms"] = max(saved.get("now_ms", 0), time.time_ns() // 1_000_000)
        decision = self.ask(event, saved.get("states"), now_ms=saved["now_ms"], **fields)
        kind, (is_to_come, _, replaceable) = decision["kind"], EVENTS[event]
        if kind != "allow" and not decision["reason"]:
            decision["reason"] = f"The hook {decision['hook']} did not allow this."
        if kind == "ask" and "ask" not in can:
            return decision | {"kind": "deny", "code": "not_asked"}
        if replaceable in decision and decision[replaceable] == fields.get(replaceable, ""):
            del decision[replaceable]
        is_lost = kind == "allow" and replaceable in decision and replaceable not in can
        if not (is_lost and is_to_come):  # Nothing is counted for what will not happen.
            saved["states"] = decision["states"]
        if is_lost:
            name = next(each.get("hook") for each in decision["events"] if "replaced" in each)
            raise ScriptError("policy_error", f"The hook {name} replaced the {replaceable}, which cannot be done here.")
        if kind == "stop" or (kind != "allow" and kind not in can):
            raise ScriptError(decision.get("code", "denied_by_hook"), decision["reason"])
        return decision


def held(outcome: "Any", context: "Json") -> "Any":
    """For tests and proofs: an error in place of the decision, if no runner gives the context or takes the decision."""
    try:
        if unknown := context.keys() - BLANK.keys():
            raise BadHook(f"a hook's context has no field `{min(unknown)}`")
        if context["event"] not in [*EVENTS]:
            raise BadHook(f"the `event` must be one of {', '.join(EVENTS)}, and not {context['event']!r}")
        if not isinstance(outcome, ScriptError):
            _check(outcome, context)
    except BadHook as error:
        return ScriptError("policy_error", str(error))
    return outcome


def _check(decision: "Any", context: "Json") -> None:
    if type(decision) is not dict:
        raise BadHook(f"its decision is {decision!r:.80}, and not a map")
    _, kinds, replaceable = EVENTS[event := context["event"]]
    kind = decision.get("kind")
    if kind != "allow" and kind != "stop" and kind not in kinds:
        raise BadHook(
            f"the `kind` {kind!r:.80} does not fit {event}, which takes {', '.join(['allow', 'stop', *kinds])}"
        )
    if kind == "deny" and event == "after_model" and (context["tool_calls"] or context["purpose"] == "summary"):
        raise BadHook("only a reply that would end the turn can be denied: deny a call at before_tool")
    for key, value in decision.items():
        if type(value) is not _TYPES.get(key):
            if key not in _TYPES and (not key or key != replaceable or kind != "allow"):
                raise BadHook(f"`{kind}` at {event} cannot have the key {key!r:.80}")
            if key in _TYPES or type(value) is not str:
                raise BadHook(f"its `{key}` is of the wrong type")
    if "events" in decision:
        check_events(decision["events"])
    check_data(decision.values())


def check_events(events: "list[Any]") -> None:
    """Only the runner says how a run stands."""
    for each in events:
        if type(each) is not dict or type(each.get("type")) is not str or each["type"].startswith("run."):
            raise BadHook("each of its `events` must be a map with a `type` that does not start with `run.`")


def check_data(values: "Iterable[Any]", levels: int = MAX_PAYLOAD_NESTING - 1) -> None:
    """Any host must be able to store a decision. This walk takes a fraction of the time of encoding it."""
    for value in values:
        if (kind := type(value)) is int:  # A policy's ints all fit.
            continue
        if kind is str:
            if not value.isascii() and value.encode(errors="replace").decode() != value:
                raise BadHook("its decision is not JSON data: it holds half a surrogate pair")
        elif kind is dict or kind is list:
            if not levels:
                raise BadHook(f"its decision is not JSON data: nested more than {MAX_PAYLOAD_NESTING} levels deep")
            for key in value if kind is dict else ():
                if type(key) is not str:
                    raise BadHook("its decision has a key that is not a string")
                if not key.isascii():
                    check_data([key], 0)
            check_data(value.values() if kind is dict else value, levels - 1)
        elif kind is not bool and value is not None and not (kind is float and isfinite(value)):
            raise BadHook(f"its decision is not JSON data: it holds {value!r:.80}")


def _add(combined: "Json", name: str, decision: "Json", context: "Json", states: "Mapping[str, Json]") -> bool:
    """Gives whether that ends the asking."""
    kind, (is_to_come, _, replaceable) = decision["kind"], EVENTS[context["event"]]
    ends = is_to_come and _RANKS[kind] >= _RANKS["deny"]
    if ends:  # Nothing is counted for what will not happen.
        combined["states"] = states
    if "state" in decision:
        combined["states"] = {**combined["states"], name: decision["state"]}
    if kind != "allow" or replaceable in decision:
        event = {"type": "hook.decision", "hook": name, "event": context["event"], "kind": kind}
        event["reason"] = decision.get("reason", "")
        if replaceable in decision:
            event["replaced"] = replaceable
            combined[replaceable] = context[replaceable] = decision[replaceable]
        combined["events"].append(event)
        if _RANKS[kind] > _RANKS[combined["kind"]] or ("code" in decision and combined.get("code") != "policy_error"):
            combined |= {"kind": kind, "hook": name, "reason": event["reason"]}
            combined |= {"code": decision.get("code", "stopped_by_hook")} if kind == "stop" else {}
    if "events" in decision:
        combined["events"] += decision["events"]
    return ends
