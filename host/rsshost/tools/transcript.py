"""A stored session, laid out for reading. Stored text can neither drive the terminal nor pass for a heading."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from rsshost.runtime.terminal import printable
from rsshost.runtime.values import MAX_INT
from rsshost.storage import Envelope, Storage, records
from rsshost.storage.envelope import Refusal, Row
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import counted

_EPOCH = datetime.fromtimestamp(0, UTC)


def read(store: Storage, op: str, **payload: object) -> list[Row]:
    return records(checked(store.execute(op, payload, max_rows=MAX_INT, max_bytes=MAX_INT)))


def sessions(store: Storage) -> Iterator[str]:
    for row in pages(store, "session.list", "after_cursor"):
        yield _heading(row["id"], *_summary(row))


def session(store: Storage, row: Row) -> Iterator[str]:
    yield _heading(f"session {row['id']}", *_summary(row))
    if row["system_prompt"]:
        yield "\nsystem prompt"
        yield from _body(row["system_prompt"])
    yield "\nmessages"
    for message in pages(store, "message.list", "after_ordinal", session_id=row["id"]):
        facts = message["role"], message["name"], message["tool_call_id"], _time(message["created_at_ms"])
        yield _heading(f"  #{message['ordinal']}", *facts, "[compacted]" * message["compacted"])
        yield from _body(_content(message["content_json"]))
    yield "\nruns"
    for run in pages(store, "run.list", "after_cursor", session_id=row["id"]):
        facts = run["status"], run["model"], _time(run["created_at_ms"]), run["error_code"]
        yield _heading(f"  {run['id']}", *facts)
        yield from _body(run["error_message"])
    yield "\ncompactions"
    for slot in reversed(read(store, "compaction.latest", session_id=row["id"])):
        span = f"messages {slot['source_start_ordinal']} to {slot['source_end_ordinal']}"
        facts = slot["state"], f"generation {slot['generation']}", span, _time(slot["created_at_ms"])
        yield _heading(f"  {slot['id']}", *facts, slot["error_message"])
        yield from _body(slot["summary_json"])


def exported(store: Storage, row: Row) -> Iterator[str]:
    """A session with its messages, runs and summaries, as JSON. Its `messages` are what `Runner.extend` takes."""
    from rsshost.agent.transcript import history

    runs = list(pages(store, "run.list", "after_cursor", session_id=row["id"]))
    try:
        with store.transaction(writes=False) as db:
            messages = history(db, row["id"])
    except Refusal as refusal:
        raise UsageError(printable(refusal.message)) from None
    compactions = read(store, "compaction.latest", session_id=row["id"])[::-1]
    document = {"session": row, "messages": messages, "runs": runs, "compactions": compactions}
    yield json.dumps(document, indent=2)


def pages(store: Storage, op: str, cursor: str, **payload: object) -> Iterator[Row]:
    after = 0
    while True:
        page = checked(store.execute(op, payload | {cursor: after}))
        yield from records(page)
        if not page["truncated"]:
            return
        after = page["next_cursor"]


def checked(result: Envelope) -> Envelope:
    if not result["ok"]:
        raise UsageError(printable(result["message"]))
    return result


def _summary(row: Row) -> list[str]:
    size = counted(row["last_message_seq"], "message")
    return [row["title"], f"generation {row['generation']}", size, row["model"], _time(row["updated_at_ms"])]


def _content(content_json: str) -> str:
    content = json.loads(content_json)
    return "\n".join(map(_part, content if isinstance(content, list) else [content]))


def _part(part: object) -> str:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "tool_call", "tool_call_id": str(id), "name": str(name), "arguments_json": str(arguments)}:
            return f"call {id}: {name} {arguments}"
        case {"type": "tool_result", "tool_call_id": str(id), "content": str(content), **rest}:
            return f"{'error' if rest.get('is_error') else 'result'} {id}: {content}"
        case {"type": "image", "media_type": str(kind), "data": str(data)}:
            return f"image: {kind}, {len(data) * 3 // 4:,} bytes"
    return json.dumps(part, ensure_ascii=False)


def _time(ms: int) -> str:
    try:
        return f"{_EPOCH + timedelta(milliseconds=ms):%Y-%m-%d %H:%M:%S}Z" if ms else ""
    except OverflowError:
        return f"{ms} ms"


def _heading(*facts: str) -> str:
    return printable("  ".join(filter(None, facts)).replace("\n", "\\n"))


def _body(text: str) -> list[str]:
    return [f"    | {line}" for line in printable(text.replace("\r\n", "\n")).split("\n")] if text else []
