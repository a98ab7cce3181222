"""Adding cases to a case file of any form. What is there stays as it is."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from rsshost.checker.linking import CAPABILITIES
from rsshost.runtime.errors import ScriptError
from rsshost.tools.cases.case import Case, Header
from rsshost.tools.cases.judging import same
from rsshost.tools.cases.layout import members, skip_gap
from rsshost.tools.cases.reading import read_cases
from rsshost.tools.cases.recording import can_record, edit_file
from rsshost.tools.files import write_file
from rsshost.tools.inputs import JSON_SUFFIXES, UsageError
from rsshost.tools.style import counted, paint, say


class NewCase(NamedTuple):
    name: str
    context: Any
    functions: dict[str, list[Any]]
    outcome: Any
    # For a session, the steps before this one.
    earlier: "Sequence[NewCase]" = ()


def cases_there(path: str) -> list[Case]:
    """Call it before long work too, so that a file that cannot take the results is refused at once."""
    if os.path.isdir(path) or not path.lower().endswith(JSON_SUFFIXES):
        raise UsageError(f"--write takes a .json or .jsonl file, not {path}")
    cases = [*read_cases([path])] if os.path.exists(path) and os.path.getsize(path) else []
    if any(case.header.is_log for case in cases):
        raise UsageError(f"{path} is a decision log; give --write a case file")
    return cases


def add_cases(path: str, policy: str, new: Iterable[NewCase]) -> None:
    there, policy = cases_there(path), os.path.realpath(policy)
    relative = Path(os.path.relpath(policy, os.path.realpath(os.path.dirname(path) or "."))).as_posix()
    header = there[-1].header if there else Header(path, False, relative)
    named = header.policy and header.beside(header.policy)
    is_implied = os.path.realpath(named) == policy if named else not any(case.named_policy for case in there)
    own = [case for case in there if not case.policy or os.path.realpath(case.policy) == policy]
    names, written = {case.name for case in there}, []
    for case in new:
        if not isinstance(case.outcome, ScriptError) and not can_record(case.outcome):
            say(paint(f"left out {case.name}: JSON cannot hold its decision"))
        elif not any(_repeats(case, old) for old in own):
            numbered = (f"{case.name} ({number})" for number in count(2))
            name = next(name for name in chain([case.name], numbered) if name not in names)
            names.add(name)
            written.append({"name": name} | ({} if is_implied else {"policy": relative}) | _keys(case, header))
    lines = [json.dumps(case, ensure_ascii=False) for case in written]
    if there and lines:
        edit_file(path, lambda text: _extended(text, lines, path.lower().endswith(".json")))
    elif lines:
        _create(path, relative, lines)
    say(paint(f"added {counted(len(lines), 'case')} to {path}"))


def _repeats(new: NewCase, old: Case) -> bool:
    is_whole = "decision" in old.written or "error" in old.written
    has_results = all(same(results, old.functions.get(name, [])) for name, results in new.functions.items())
    return is_whole and old.function == "run" and has_results and same([new.context], old.arguments)


def _keys(case: NewCase, header: Header) -> dict[str, Any]:
    """A base does not apply to `args`. A function is named even if it is not called, or the policy would not load."""
    if case.earlier:
        return {"session": [_keys(step, header) for step in (*case.earlier, case._replace(earlier=()))]}
    keys: dict[str, Any] = {"context": case.context} if header.base is None else {"args": [case.context]}
    if functions := {name: results for name, results in case.functions.items() if results or name not in CAPABILITIES}:
        keys["functions"] = functions
    if isinstance(case.outcome, ScriptError):
        return keys | {"error": case.outcome.code}
    return keys | {"decision": case.outcome}


def _create(path: str, policy: str, lines: list[str]) -> None:
    if path.lower().endswith(".json"):
        text = f'{{\n  "policy": {json.dumps(policy)},\n  "cases": [\n    ' + ",\n    ".join(lines) + "\n  ]\n}\n"
    else:
        text = "\n".join([json.dumps({"policy": policy}), *lines, ""])
    write_file(path, text)


def _extended(text: str, lines: list[str], is_json: bool) -> str:
    newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
    start = skip_gap(text, text.startswith("\ufeff"))
    value, end = json.JSONDecoder().raw_decode(text, start)
    is_table = type(value) is dict and "cases" in value
    if text[end:].strip() or not (is_table or type(value) is list or is_json or newline in text[start:end]):
        return text + newline * (text[-1] not in "\r\n") + "".join(line + newline for line in lines)
    if is_table:
        start = next(member.start for member in members(text, start) if member.key == "cases")
    elif type(value) is dict:  # One case alone becomes the first of an array.
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    *_, last = members(text, start)
    gap = text[len(text[: last.start].rstrip()) : last.start] or (newline if newline in text[start : last.end] else " ")
    return text[: last.end] + "".join(f",{gap}{line}" for line in lines) + text[last.end :]
