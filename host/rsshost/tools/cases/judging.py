"""Saying how a case's outcome differs from what it expects."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from rsshost.runtime.errors import ScriptError
from rsshost.tools.cases.case import Case
from rsshost.tools.style import brief, counted, cut, member_path, paint

SHOWN_DIFFERENCES = 12
SHOWN_WIDTH = 60
ABSENT: Any = object()


class Difference(NamedTuple):
    keys: tuple[object, ...]
    old: Any
    new: Any

    def path(self, *, any_index: bool = False) -> str:
        return member_path(self.keys, any_index=any_index) or "the decision"

    def sides(self) -> tuple[str, str]:
        old, new = self.old, self.new
        if type(old) is str is type(new) and (shared := _shared_length(old, new)) > SHOWN_WIDTH // 2:
            old, new = (f"...{text[shared - 15 :]}" for text in (old, new))
        return _shown(old), _shown(new)


def _shared_length(old: str, new: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _shown(value: Any) -> str:
    return "nothing" if value is ABSENT else brief(value, SHOWN_WIDTH)


def expectation(case: Case) -> str:
    """The key under which the case has its result, or will have."""
    return "includes" if "includes" in case.written else "decision"


def pinned(case: Case, result: Any) -> Any:
    """As much of a result as the case looks at."""
    return _pinned(case.written["includes"], result) if "includes" in case.written else result


def _pinned(wanted: Any, result: Any) -> Any:
    """An absent field reads as null, which is how a case asks for one to be absent."""
    if type(wanted) is dict is type(result):
        return {key: _pinned(member, result.get(key)) for key, member in wanted.items()}
    if type(wanted) is list is type(result):
        return [*map(_pinned, wanted, result), *result[len(wanted) :]]
    return result


def same(old: Any, new: Any) -> bool:
    """Types are exact: 1, 1.0 and true all differ. The texts are a short cut, as they also differ by key order."""
    return (old == new and repr(old) == repr(new)) or next(differences(old, new), None) is None


def differences(old: Any, new: Any, keys: tuple[object, ...] = ()) -> Iterator[Difference]:
    if type(old) is list is type(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if type(old) is dict is type(new):
        for key in old | new:
            yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), (*keys, key))
    elif type(old) is not type(new) or (old != new and repr(old) != repr(new)):
        yield Difference(keys, old, new)


def difference_lines(old: Any, new: Any, old_label: str, new_label: str) -> list[str]:
    found = differences(old, new)
    rows = [(paint(cut(each.path(), 100)), *each.sides()) for each in islice(found, SHOWN_DIFFERENCES)]
    width = max((len(path) for path, _, _ in rows), default=0)
    lines = [
        f"{path:{width}}  {old_label} {paint(before, 'green')}, {new_label} {paint(after, 'red')}"
        for path, before, after in rows
    ]
    if rest := sum(1 for _ in found):
        lines.append(f"and {counted(rest, 'more difference')}")
    return lines


def passes(case: Case, outcome: Any) -> bool:
    if isinstance(outcome, ScriptError) or "error" in case.written:
        return isinstance(outcome, ScriptError) and outcome.code == case.written.get("error")
    return expectation(case) in case.written and same(case.written[expectation(case)], pinned(case, outcome))


def faults(case: Case, outcome: Any, labels: tuple[str, str] = ("expected", "got")) -> list[str]:
    """Lines that say why the case fails, or none if it passes."""
    if passes(case, outcome):
        return []
    code = case.written.get("error")
    if isinstance(outcome, ScriptError):
        wanted = "a decision" if code is None else f"error[{code}]"
        return [paint(f"expected {wanted}, but the policy failed:"), *str(outcome).split("\n")]
    if code is not None:
        return [paint(f"expected error[{code}], got {brief(outcome)}")]
    if expectation(case) not in case.written:
        return [paint(f"got {brief(outcome)}"), 'the case has no "decision" yet: `rss test --update` records this one']
    return difference_lines(case.written[expectation(case)], pinned(case, outcome), *labels)
