"""Naming an outcome, and how it differs from another."""

from typing import Any

from rsshost.runtime.errors import ScriptError
from rsshost.tools.cases.judging import difference_lines, differences, same
from rsshost.tools.style import brief, cut, paint

NAMED_PATHS = 4


def title_of(old: Any, new: Any) -> str | None:
    """Such as `retry -> run.failed` or `retry, changed in delay_ms`. None if nothing changed."""
    if same(old, new):
        return None
    before, after = label_of(old), label_of(new)
    if before != after:
        return f"{before} -> {after}"
    if isinstance(old, ScriptError):
        return None
    paths = sorted({difference.path(any_index=True) for difference in differences(old, new)})
    return f"{before}, changed in {', '.join(paths[:NAMED_PATHS])}{', ...' * (len(paths) > NAMED_PATHS)}"


def label_of(outcome: Any) -> str:
    if isinstance(outcome, ScriptError):
        return f"error[{outcome.code}]"
    if type(outcome) is dict:
        names = (outcome.get(key) for key in ("kind", "op", "action", "type"))
        return next((cut(name, 60) for name in names if type(name) is str and name), "a map")
    return "an array" if type(outcome) is list else "a number" if type(outcome) in (int, float) else brief(outcome, 60)


def detail_of(old: Any, new: Any) -> list[str]:
    if label_of(old) == label_of(new):
        return difference_lines(old, new, "was", "now")
    return [f"was: {paint(outcome_text(old), 'green')}", f"now: {paint(outcome_text(new), 'red')}"]


def outcome_text(outcome: Any) -> str:
    return str(outcome).partition("\n")[0] if isinstance(outcome, ScriptError) else brief(outcome, 400)
