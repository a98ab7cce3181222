"""Copying a session, as it stands or as it stood before a message."""

import json
from uuid import uuid4

from rsshost.agent.messages import id_prefix, stored_id
from rsshost.agent.outcome import Rejection
from rsshost.agent.progress import Progress
from rsshost.agent.session import Session, now_ms
from rsshost.storage.database import Transaction
from rsshost.storage.envelope import quoted
from rsshost.storage.tables import COMPACTIONS, PROGRESS, RUNS, SESSIONS

_SAME = """ordinal, role, content_json, name, tool_call_id, token_estimate, metadata_json, finish_reason, created_at_ms,
    withdrawn, checked, before_json"""


def fork(source: Session, target: str, before: str | None) -> None:
    """The copy has no run under way, so no call that is open here can be made there too."""
    db, now = source.flush(), now_ms()
    if SESSIONS.find(db, id=target):
        raise Rejection("session_conflict", f"there is a session {quoted(target)} already")
    db.allow_pauses()
    session = SESSIONS.get(db, id=source.id)
    summaries = COMPACTIONS.select(db, "WHERE session_id = ? AND state = 'committed' ORDER BY generation", source.id)
    last, known = session["last_message_seq"], source.known()
    if before is not None:
        query = "SELECT ordinal, created_at_ms, before_json FROM messages WHERE id = ?"
        if not (found := db.rows(query, stored_id(source.id, before))):
            raise Rejection("message_not_found", f"no message of this session has the id {quoted(before)}")
        ((ordinal, sent_at_ms, before_json),) = found
        last, known = ordinal - 1, json.loads(before_json or "{}")
        if not known:  # It is of format 2, which noted nothing.
            summaries = [row for row in summaries if row["completed_at_ms"] < sent_at_ms]
    generation = known.pop("generation", session["generation"])
    summaries = [row for row in summaries if row["generation"] <= generation and row["source_end_ordinal"] <= last]
    generation = summaries[-1]["generation"] if summaries else min(generation, 1)

    times = {"created_at_ms": now, "updated_at_ms": now}
    copy = session | times | {"id": target, "chat_id": target, "generation": generation, "last_message_seq": last}
    SESSIONS.insert(db, copy | {"profile": "default", "platform": "runner", "account_id": "", "thread_id": ""})
    known["hook_names"] = source.progress.hook_names  # Or going back would take the hooks off.
    progress = Progress(run_number=1, **known)
    run_id = _add_run(db, copy, progress)
    PROGRESS.insert(db, {"session_id": target, "revision": 1, "run_id": "", "progress_json": progress.encoded(None)})
    for row in summaries:
        COMPACTIONS.insert(db, row | {"id": uuid4().hex, "session_id": target, "run_id": run_id})
    db.execute(
        f"""INSERT INTO messages (id, session_id, run_id, parent_message_id, compacted, {_SAME})
        SELECT CASE WHEN substr(id, 1, length(?1)) = ?1 THEN ?2 || substr(id, length(?1) + 1) ELSE ?3 || ordinal END,
            ?4, ?5, '', CASE WHEN ordinal <= ?6 THEN compacted ELSE 0 END, {_SAME}
        FROM messages WHERE session_id = ?7 AND ordinal <= ?8""",
        *(id_prefix(source.id), id_prefix(target), uuid4().hex, target, run_id),
        *(max((row["source_end_ordinal"] for row in summaries), default=0), source.id, last),
    )


def _add_run(db: Transaction, session: dict[str, object], progress: Progress) -> str:
    """One run stands for all that came before, with their tokens."""
    run: dict[str, object] = dict.fromkeys(RUNS.columns, "")
    run |= {name: session["created_at_ms"] for name in RUNS.columns if name.endswith("_at_ms")}
    for name in "input_tokens", "output_tokens":
        run[name] = sum(counts[name] for counts in progress.usage_by_model.values())
    run |= {"id": f"{session['id']}/run-1", "session_id": session["id"], "status": "completed", "turn_count": 0}
    RUNS.insert(db, run | {"input_json": "{}"})
    return str(run["id"])
