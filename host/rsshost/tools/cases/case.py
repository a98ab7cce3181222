"""One case: what it calls, with what, and what it expects. docs/testing.md lists the keys."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from attrs import Factory, define, evolve, frozen

import rsshost
from rsshost.embed.hooks import BLANK
from rsshost.embed.recording import Results
from rsshost.runtime.limits import Limits
from rsshost.tools.cases.recognising import closest_key, is_header
from rsshost.tools.inputs import UsageError, merged
from rsshost.tools.style import brief, cut, paint

_EXPECTATIONS = ("decision", "includes", "error")
_INPUTS = ("policy", "context", "call", "args", "functions", "limits")
CASE_KEYS = frozenset({"name", "note", *_EXPECTATIONS, *_INPUTS, "policy_hash", "policy_path", "packed"})
_TYPES = {"policy": str, "policy_path": str, "error": str, "call": str, "args": list}
_TYPES |= {"limits": dict, "functions": dict}
_TYPE_NAMES = {str: "a string", list: "an array", dict: "an object"}


@frozen
class Header:
    """What the cases of a file or a table share."""

    file: str
    in_folder: bool  # The file was found by a search, and not named by the user.
    policy: str | None = None
    base: dict[str, Any] | None = None
    functions: Results = Factory(dict)
    is_log: bool = False
    on_base: Callable[[str], object] | None = None

    def beside(self, path: str) -> str:
        return os.path.join(os.path.dirname(self.file), path.replace("\\", "/"))


@define(eq=False, repr=False)
class Session:
    """Cases whose `state` follows from the decisions before them, as a hook's does."""

    name: str
    steps: list["Case"] = Factory(list)
    states: dict[str, list[Any]] = Factory(dict)  # For each policy, the state before each step that it has come to.


@define
class Case:
    written: dict[str, Any]  # The case as it stands in its file.
    header: Header
    line: int
    column: int  # Of its opening brace, from 0.
    function: str
    arguments: list[Any]
    functions: Results
    limits: Limits | None
    session: "Session | None" = None
    step: int = 0  # Its index there.

    @classmethod
    def of(cls, written: Any, header: Header, line: int = 1, column: int = 0) -> "Case":
        try:
            if cause := _mistake(written, header):
                raise ValueError(cause)
            limits = Limits(**written["limits"]) if "limits" in written else None
        except ValueError as error:
            raise UsageError(f"{header.file}:{line}: {error}") from None
        if "args" in written:
            arguments = written["args"]
        elif header.base is not None:
            arguments = [merged(header.base, written.get("context", {}))]
        else:
            arguments = [written["context"]] if "context" in written else []
        functions = header.functions | written["functions"] if "functions" in written else header.functions
        return cls(written, header, line, column, written.get("call", "run"), arguments, functions, limits)

    def with_state(self, state: Any) -> "Case":
        """A step's own `state`, if it has one, takes the place of what the steps before it left."""
        return evolve(self, arguments=[BLANK | {"state": state} | self.context])

    @property
    def context(self) -> Any:
        """Its one argument, or else the list of them."""
        return self.arguments[0] if len(self.arguments) == 1 else self.arguments

    @property
    def name(self) -> str:
        if self.session:
            return f"{self.session.name}, {self.written.get('name', f'step {self.step + 1}')}"
        return str(self.written.get("name", f"line {self.line}"))

    @property
    def where(self) -> str:
        return f"{self.header.file}:{self.line}"

    def title(self) -> str:
        if "name" not in self.written and not self.session:
            return paint(self.where, "bold")
        return f"{paint(cut(self.name, 200), 'bold')} {paint(f'({self.where})', 'dim')}"

    @property
    def named_policy(self) -> str | None:
        """As it is written."""
        named: str | None = self.written.get("policy", self.header.policy)
        return named

    @property
    def policy(self) -> str | None:
        """The path of the policy that it names. A log also says where that was, for a policy outside the project."""
        path = None if self.named_policy is None else self.header.beside(self.named_policy)
        if not path or not self.header.is_log or os.path.exists(path):
            return path
        original: str = self.written.get("policy_path", path)
        if os.path.exists(original):
            return original
        _, in_package, name = original.replace("\\", "/").rpartition("/rsshost/rss/")
        with suppress(FileNotFoundError):
            return str(rsshost.bundled(name)) if in_package else path
        return path


def state_after(step: Case, outcome: Any) -> Any:
    """`step` has its state."""
    return outcome.get("state", step.context["state"]) if type(outcome) is dict else step.context["state"]


def _mistake(written: Any, header: Header) -> str | None:
    if type(written) is not dict:
        return f'a case is an object with a "context", not {brief(written, 40)}'
    if "context" not in written and is_header(written):
        return 'a line with only "policy" or "base" must be the first of its file'
    expects = [key for key in _EXPECTATIONS if key in written]
    for key, value in written.items():
        if key not in CASE_KEYS and (cause := _mistake_in_a_key(key, written, header, bool(expects))):
            return cause
        if key in _TYPES and type(value) is not _TYPES[key]:
            return f'"{key}" must be {_TYPE_NAMES[_TYPES[key]]}, not {brief(value, 40)}'
    if header.base is None and "context" not in written and "call" not in written and "args" not in written:
        keys = brief(list(written), 60)
        return f'a case needs a "context", and a table needs "cases", but this has only the keys {keys}'
    if expects[1:]:
        return f'a case expects "{expects[0]}" or "{expects[1]}", not both'
    if "args" in written and "context" in written:
        return 'a case has "args" or a "context", not both'
    if "includes" in written and not (type(written["includes"]) in (dict, list) and written["includes"]):
        return f'"includes" must be an object or an array that pins something, not {brief(written["includes"], 40)}'
    if "limits" in written and not written["limits"].keys() <= set(Limits._fields):
        return f'"limits" may have the keys {", ".join(Limits._fields)}, not {brief(list(written["limits"]), 60)}'
    if "packed" in written and not header.is_log:
        return "the case refers to pieces on other lines of its decision log, so it runs only as part of that"
    return mistake_in_functions(written) if "functions" in written else None


def _mistake_in_a_key(key: str, written: dict[str, Any], header: Header, expects: bool) -> str | None:
    """Left alone, a typo would test something else, or `--update` would record whatever the policy gives."""
    if key == "session":
        return 'a step of a session cannot hold a "session"'
    if key == "cases":
        return 'a case cannot hold "cases"; give them a table of their own'
    known, kind = closest_key(key, _INPUTS if expects else _INPUTS + _EXPECTATIONS), type(written[key])
    if known and known not in written and kind is _TYPES.get(known, kind):
        return f'{brief(key, 40)} is not a key of a case; did you mean "{known}"?'
    if header.base is not None:
        return f'{brief(key, 40)} is not a key of a case; overrides of the base go in "context"'
    return None


def mistake_in_functions(written: dict[str, Any]) -> str | None:
    if type(functions := written.get("functions", {})) is not dict:
        return f'"functions" must be an object, such as {{"clock::now_ms": [1000]}}, not {brief(functions, 40)}'
    for name, results in functions.items():
        if type(results) is not list:
            return f"the results of {brief(name, 60)} go in an array, even if there is one: [{brief(results, 40)}]"
    return None
