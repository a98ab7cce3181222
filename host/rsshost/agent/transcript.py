"""A session's stored messages as a whole: handing them out, and finding what came of one."""

import json

from rsshost.agent import messages
from rsshost.agent.outcome import Stop
from rsshost.formats.parts import Json
from rsshost.storage.database import Transaction
from rsshost.storage.tables import RUNS


def history(db: Transaction, session_id: str) -> list[Json]:
    """With the marks that `extend` needs to make a faithful copy."""
    withdrawn = "withdrawn" if db.version > 1 else 0
    query = f"""SELECT id, ordinal, role, tool_call_id, content_json, metadata_json, {withdrawn}
        FROM messages WHERE session_id = ? ORDER BY ordinal"""
    found = []
    for id, ordinal, role, call_id, content_json, metadata_json, withdrawn in db.rows(query, session_id):
        content, metadata = messages.unchecked(role, call_id, content_json, metadata_json)
        marks: Json = {
            "withdrawn": bool(withdrawn),
            "unseen": ordinal - 1 - messages.last_seen(metadata, ordinal),
        }
        marks |= {"id": messages.given_id(session_id, id)}
        marks |= {name: metadata.get(name) for name, kind in messages.MARKS.items() if type(metadata.get(name)) is kind}
        found.append({"role": role, "content": content} | {name: mark for name, mark in marks.items() if mark})
    return found


def own_outcome(db: Transaction, session_id: str, ordinal: int, is_awaited: bool) -> Stop | None:
    """How the turn of a user's message ended. None if it is under way, or broke off and can be taken up again."""
    query = """SELECT ordinal, role, run_id, finish_reason, withdrawn, metadata_json, content_json FROM messages
        WHERE session_id = ? AND ordinal >= ? ORDER BY ordinal"""
    last_run, is_followed, is_over = "", False, False
    with db.stream(query, session_id, ordinal) as rows:
        for at, role, run_id, finish_reason, withdrawn, metadata_json, content_json in rows:
            parts, metadata = messages.unchecked(role, "", content_json, metadata_json)
            if withdrawn and at == ordinal:
                ending = _ending(db, run_id, is_over=True)
                return ending if ending and ending.code == "message_too_long" else Stop("cancelled", run_id)
            is_followed |= at > ordinal and role == "user" and not (withdrawn or metadata.get("interjected"))
            if not is_followed and (role == "assistant" or at == ordinal):
                last_run = run_id
            if is_over := role == "assistant" and (is_followed or finish_reason == "refusal"):
                break
            is_last = not (
                metadata.get("paused") or metadata.get("denied") or any(part["type"] == "tool_call" for part in parts)
            )
            if role == "assistant" and is_last and messages.last_seen(metadata, at) >= ordinal:
                return Stop("turn.ended", run_id, text=messages.answer(parts), finish_reason=finish_reason)
    return _ending(db, last_run, is_over or (is_followed and is_awaited))


def _ending(db: Transaction, run_id: str, is_over: bool) -> Stop | None:
    """A run that failed, or was left by its runner, is an ending only if the turn `is_over`."""
    query = "SELECT payload_json FROM run_events WHERE run_id = ? ORDER BY seq DESC LIMIT 1"
    run, last = RUNS.find(db, id=run_id) or {}, json.loads(db.value(query, run_id) or "{}")
    if last.get("max_turns_reached"):
        return Stop("completed", run_id, max_turns_reached=True)
    if is_over and run.get("status") == "failed":
        return Stop("failed", run_id, code=run["error_code"], message=run["error_message"], error=last.get("error", {}))
    return Stop("cancelled", run_id) if is_over or last.get("by_user") else None
