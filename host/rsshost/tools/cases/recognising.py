"""Telling case files from the other JSON of a project.

A file that was meant to hold cases counts even if its keys are wrong, so that reading it reports the mistake.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

HEADER_KEYS = frozenset({"policy", "base", "functions", "note"})

_DISTINCTIVE_KEYS = ("context", "decision", "cases")
# What people call these things in other tools.
_NAMES_FOR_CASES = ("cases", "tests", "test_cases", "examples", "scenarios")
_NAMES_IN_A_CASE = ("context", "decision", "includes", "call", "input", "expected")


@lru_cache(maxsize=1024)
def closest_key(key: str, known: tuple[str, ...]) -> str | None:
    """The known key that this is, or is a typo for."""
    return next(iter(get_close_matches(key[:40].lower().strip(), known, 1, 0.8)), None)


def is_header(value: Any) -> bool:
    return type(value) is dict and value.keys() <= HEADER_KEYS and ("policy" in value or "base" in value)


def mentioned_policies(value: dict[str, Any]) -> list[str]:
    return [
        member
        for key, member in value.items()
        if type(member) is str and (member.lower().endswith(".rss") or closest_key(key, ("policy",)))
    ]


def holds_cases(first_document: Any, second_document: Any = None) -> bool:
    """The second counts too, since the first may be a header with a mistake in it."""
    return is_header(first_document) or any(map(_is_case_or_table, _objects([first_document, second_document])))


def _is_case_or_table(value: dict[str, Any]) -> bool:
    is_call = "call" in value and not value.keys().isdisjoint(("policy", "includes", "args"))
    if (
        is_call
        or (type(value.get("session")) is list and "policy" in value)
        or any(key in value for key in _DISTINCTIVE_KEYS)
        or _has_a_whole_case(value)
    ):
        return True
    if any(_has_a_whole_case(row) for member in value.values() for row in _rows(member)):
        return True
    return bool(mentioned_policies(value)) and any(
        closest_key(key, _NAMES_FOR_CASES + _NAMES_IN_A_CASE)
        or any(closest_key(inner, _NAMES_IN_A_CASE) for row in _rows(member) for inner in row)
        for key, member in value.items()
        if type(member) in (list, dict)
    )


def _has_a_whole_case(value: dict[str, Any]) -> bool:
    return {closest_key(key, _DISTINCTIVE_KEYS) for key in value} >= {"context", "decision"}


def _rows(member: Any) -> Iterator[dict[str, Any]]:
    """Of a list of cases, or of a map from their names to them."""
    return _objects([list(member.values()) if type(member) is dict else member])


def _objects(values: list[Any]) -> Iterator[dict[str, Any]]:
    """Each value, or the start of it if it is an array."""
    for value in values:
        yield from (each for each in (value[:10] if type(value) is list else [value]) if type(each) is dict)
