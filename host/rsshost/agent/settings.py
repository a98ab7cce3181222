"""Checking the types of a runner's settings. What their values mean is for the policies to say."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from rsshost.agent.json_text import copied
from rsshost.agent.outcome import RunnerError
from rsshost.embed.loading import bundled, load
from rsshost.embed.policy import Policy
from rsshost.embed.prebuilt import AMPLE
from rsshost.runtime.terminal import PASSWORD
from rsshost.runtime.values import MAX_INT, MIN_INT
from rsshost.storage.location import is_url

Path = str | os.PathLike[str]


def limit(name: str, value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not MIN_INT <= value <= MAX_INT:
        raise wrong(name, "an int within 64 bits", value)
    return value


def optional_limit(name: str, value: object) -> int | None:
    return None if value is None else limit(name, value)


def optional_duration(name: str, value: object) -> int | None:
    if value is not None and not 0 < limit(name, value) < 2**31:
        raise wrong(name, "a positive number of milliseconds, below 2**31", value)
    return optional_limit(name, value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong(name, "True or False", value)
    return value


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong(name, "a string", value)
    return str(copied(value, name))


def session_id(value: object) -> str:
    if value == "":
        raise wrong("session_id", "a string that is not empty", value)
    if PASSWORD.search(text("session_id", value)):  # It would be shown in each outcome and log line.
        raise RunnerError("invalid_setting", "session_id looks like a database's URL, with a password")
    return text("session_id", value)


def mapping(name: str, value: object) -> Any:
    if not isinstance(value, Mapping):
        raise wrong(name, "a dict", value)
    return copied(dict(value), name)


def path(name: str, value: object) -> Path:
    # `open` would take an int or a bool for a file descriptor.
    if not isinstance(value, (str, os.PathLike)) or "\0" in str(value):
        raise wrong(name, "a path", value)
    return value


def file(name: str, value: object) -> Path:
    if is_url(found := path(name, value)):  # A failure to open it would show its password.
        raise RunnerError("invalid_setting", f"{name} must be a file's path, not a URL")
    return found


def database(value: object) -> Path:
    try:
        return path("database", value)
    except RunnerError:
        pass  # Its message shows the value, which may be a URL with a password.
    raise RunnerError(
        "invalid_setting", f"database must be a path or a URL, without NUL, not this {type(value).__name__}"
    )


def policy(name: str, value: object, default: str) -> Policy:
    if isinstance(value, Policy):
        return value
    return _bundled(default) if value is None else load(path(name, value))


@cache
def _bundled(name: str) -> Policy:
    return load(bundled(name), limits=AMPLE)


def wrong(name: str, expected: str, value: object) -> RunnerError:
    return RunnerError("invalid_setting", f"{name} must be {expected}, not {value!r:.80}")
