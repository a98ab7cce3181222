"""Asking a policy, and keeping a log of what it was asked and answered."""

import json
import os
from functools import partial
from typing import Any
from uuid import uuid4

from rsshost.agent.outcome import Json, RunnerError
from rsshost.embed.policy import Policy


class BadDecision(Exception):
    """A policy answered outside its contract."""

    def __init__(self, policy: Policy, decision: object) -> None:
        super().__init__(f"{policy.path} gave a decision that the runner cannot follow here: {decision!r:.300}")


def ask(policy: Policy, context: Json) -> Any:
    """All of a decision but its `state` may be stored or printed, so bytes, functions and NaN are refused at once."""
    decision = policy.run(context)
    try:
        json.dumps(decision | {"state": None}, allow_nan=False, check_circular=False)
    except (TypeError, ValueError):
        raise BadDecision(policy, decision) from None
    return decision


class DecisionLog:
    """JSON Lines in the format of test cases. Each line is one write, so that workers can share the file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            # Private, as it holds conversations.
            self._file = open(path, "ab", buffering=0, opener=partial(os.open, mode=0o600))  # noqa: SIM115
        except OSError as error:
            raise RunnerError("log_unavailable", f"cannot open {path}: {error.strerror}") from error

    def write(self, about: str, policy: Policy, context: Json, decision: Any) -> None:
        # A relative path would be read from the log's folder.
        path = os.path.abspath(policy.path)
        case = {"name": f"{about}/{uuid4().hex[:12]}", "policy": path, "policy_hash": policy.digest}
        line = json.dumps(case | {"context": context, "decision": decision}, default=repr).encode() + b"\n"
        try:
            while line:  # A disk that is filling up takes part of a write, and reports its error on the next.
                line = line[self._file.write(line) :]
        except OSError as error:
            raise RunnerError("log_unavailable", f"cannot write {self._file.name}: {error.strerror}") from error

    def close(self) -> None:
        self._file.close()
