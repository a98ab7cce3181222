"""Writing decisions into a case file. Every other character stays as it is, and so do the encoding and line ends."""

import json
import re
from collections.abc import Callable
from typing import Any

from rsshost.tools.cases.case import Case
from rsshost.tools.cases.judging import expectation, same
from rsshost.tools.cases.layout import members
from rsshost.tools.files import replace_file
from rsshost.tools.inputs import UsageError

WIDTH = 120


def can_record(decision: Any) -> bool:
    try:
        return same(json.loads(json.dumps(decision, allow_nan=False)), decision)
    except (TypeError, ValueError):
        return False


def record(path: str, decisions: list[tuple[Case, Any]]) -> None:
    """Takes the cases in the file's order."""
    edit_file(path, lambda text: _edited(text, decisions))


def edit_file(path: str, edit: Callable[[str], str]) -> None:
    try:
        with open(path, "rb") as file:
            data = file.read()
        encoding = json.detect_encoding(data).removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):
            encoding += "-le" if data[0] == 0xFF else "-be"  # These keep the byte order mark, as a character.
        replace_file(path, edit(data.decode(encoding)).encode(encoding, "backslashreplace"))
    except OSError as error:
        raise UsageError(f"cannot update {path}: {error.strerror}") from None
    except (ValueError, IndexError):
        raise UsageError(f"{path} changed while its cases ran, so it was left alone; run again") from None


def _edited(text: str, decisions: list[tuple[Case, Any]]) -> str:
    line_starts = [text.startswith("\ufeff"), *(end.end() for end in re.finditer(r"\r\n?|\n", text))]
    read = json.JSONDecoder().raw_decode
    parts: list[str] = []
    copied = 0
    for case, decision in decisions:
        opening = line_starts[case.line - 1] + case.column
        written, closing = read(text, opening)
        if written != case.written and not ("packed" in written and written.get("name") == case.name):
            raise ValueError
        start, end, replacement = _edit(text[opening:closing], expectation(case), decision)
        parts += text[copied : opening + start], replacement
        copied = opening + end
    return "".join([*parts, text[copied:]])


def _edit(case: str, name: str, decision: Any) -> tuple[int, int, str]:
    """What to replace in the text of one case. The decision is laid out as its neighbours are."""
    found = list(members(case, 0))
    if not found:
        return 1, 1, f'"decision": {_laid_out(decision, " ", ": ")}'
    member = next((member for member in found if member.key == name), found[-1])
    before, key = case[: member.key_start], case[member.key_start : member.start]
    colon = ":" if key.endswith(":") else ": "
    gap = before[len(before.rstrip()) :] or colon[1:]
    if member.key == name:
        return member.start, member.end, _laid_out(decision, gap, colon)
    return member.end, member.end, f',{gap}"decision"{colon}{_laid_out(decision, gap, colon)}'


def _laid_out(decision: Any, gap: str, colon: str) -> str:
    text = json.dumps(decision, ensure_ascii=False, separators=("," + colon[1:], colon))
    if gap[:1] in ("\r", "\n") and len(f'{gap}"decision": {text}') > WIDTH:
        text = json.dumps(decision, ensure_ascii=False, indent="\t" if "\t" in gap else 2)
        return text.replace("\n", gap[max(gap.rfind("\r"), 0) if "\r" in gap else gap.rfind("\n") :])
    return text
