"""What a command answers: twelve keys, always."""

from collections.abc import Sequence
from typing import Any, TypedDict

from rsshost.runtime.terminal import PASSWORD

Row = dict[str, Any]
Answer = dict[str, Any]  # The keys of an envelope that a command sets.


class Envelope(TypedDict):
    request_id: str
    op: str
    ok: bool
    code: str
    message: str
    data: dict[str, Any]
    truncated: bool
    rows_affected: int
    next_cursor: int
    oldest_available_seq: int
    high_water_seq: int
    recovered: int


class Refusal(Exception):
    """Ends a command with a typed error, and undoes whatever it wrote."""

    def __init__(self, code: str, message: str, **more: int) -> None:
        super().__init__(message)
        self.code, self.message = code, message
        self.answer: Answer = {"ok": False, "code": code, "message": message, **more}


class NoDatabase(Refusal):
    """It does not exist, and may not be created."""


def unavailable(message: str, kind: type[Refusal] = Refusal) -> Refusal:
    return kind("storage_unavailable", message)


def envelope(op: object, request_id: object, answer: Answer) -> Envelope:
    result: Envelope = {
        "request_id": request_id if isinstance(request_id, str) else "",
        "op": op if isinstance(op, str) else "",
        "ok": True,
        "code": "ok",
        "message": "",
        "data": {},
        "truncated": False,
        "rows_affected": 0,
        "next_cursor": 0,
        "oldest_available_seq": 0,
        "high_water_seq": 0,
        "recovered": 0,
    }
    result.update(answer)  # type: ignore[typeddict-item]
    return result


def rows(columns: Sequence[str], values: list[list[Any]], truncated: bool = False) -> Answer:
    return {"data": {"columns": list(columns), "rows": values, "truncated": truncated}, "truncated": truncated}


def count(affected: int) -> Answer:
    return {"data": {"rows_affected": int(affected)}, "rows_affected": int(affected)}


def results(*affected: int) -> Answer:
    return {"data": {"results": [{"rows_affected": each} for each in affected]}}


def records(result: Envelope) -> list[Row]:
    """The rows of an envelope, each as a dict by column name. An envelope without rows has none."""
    data = result["data"]
    return [dict(zip(data["columns"], row, strict=True)) for row in data.get("rows", ())]


def quoted(text: str) -> str:
    """Someone's id or key, made safe and short enough for a message."""
    if PASSWORD.search(text[:2000]):
        return "that looks like a database's URL"
    return repr(text[:80]) + "..." * (len(text) > 80)
