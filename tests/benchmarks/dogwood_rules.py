"""Three rules over history in Dogwood: the rival's side of a benchmark."""

import dogwood

ACTIONS = """
namespace Bench {
    entity Agent;
    entity Gateway;
    action "a", "b", "transfer" appliesTo {
        principal: [Agent], resource: [Gateway], context: { input: { amount: Long } }
    };
}
"""
# There is one agent, so the history is not split by principal as it is by default.
EVENTS = "decision event <A>::request { ...inputs(A) }"
POLICY = """
permit (principal, action, resource);
forbid (principal, action == Bench::Action::"%s", resource) when temporal { %s };
"""
# The history includes the request being decided, and those that were denied.
FORBIDDEN = {
    2: ("b", '!formerly within 5m Bench::Action::"a"::request{}'),
    4: ("transfer", 'count_within(5m, Bench::Action::"transfer"::request{}) > 3'),
    6: (
        "transfer",
        'sum_within(n, 5m, Bench::Action::"transfer"::request{input.amount: n}) >= 3000',
    ),
}


def authorizer(rule):
    is_authorized = dogwood.DogwoodAuthorizer(POLICY % FORBIDDEN[rule], ACTIONS, EVENTS).is_authorized
    actions = {tool: f"Bench::Action::{tool}" for tool in ("a", "b", "transfer")}
    principal = {"type": "Bench::Agent", "id": "agent"}
    resource = {"type": "Bench::Gateway", "id": "gateway"}

    def ask(tool, arguments, now_s):
        inputs = {"input": arguments}
        event = {
            "action": actions[tool],
            "timestamp": now_s,
            "principal": principal,
            "resource": resource,
            "context": inputs,
            "logged": inputs,
        }
        return is_authorized(event)["allowed"]

    return ask
