"""Decisions that the runner cannot follow."""

import json
from typing import Any

from rsshost.embed.policy import Policy


class BadDecision(Exception):
    """A policy answered outside its contract."""

    def __init__(self, policy: Policy, decision: object) -> None:
        super().__init__(f"{policy.path} gave a decision that the runner cannot follow here: {decision!r:.300}")


def storable(policy: Policy, decision: Any) -> Any:
    """All of a decision but its `state` may be stored or printed, so bytes, functions and NaN are refused at once."""
    try:
        json.dumps(decision | {"state": None}, allow_nan=False, check_circular=False)
    except (TypeError, ValueError):
        raise BadDecision(policy, decision) from None
    return decision
