"""Carrying out a compaction plan.

Racers that retry a failed slot share its id, so an id does not say whose row it is. Each write after the start is
therefore guarded, in its own transaction, by a check that the row is still as the start answered it.
"""

from collections.abc import Callable
from typing import Any, Literal

import attrs

from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Envelope, Refusal, envelope, records
from rsshost.storage.fields import invalid
from rsshost.storage.tables import COMPACTIONS

Guard = Callable[[Transaction], None]
Send = Callable[[object, object, dict[Any, Any], Guard | None], Envelope]
Status = Literal["committed", "already_committed", "skipped", "refused", "failed"]

_EFFECT = ("session_id", "generation", "source_start_ordinal", "source_end_ordinal", "summary_json")
_TAKEN_OVER = f"""SELECT 1 FROM compactions WHERE ({", ".join(COMPACTIONS.columns)})
    != ({", ".join("?" * len(COMPACTIONS.columns))}) AND id = ?1 AND state = 'pending'"""


@attrs.frozen
class PlanOutcome:
    """How a plan ended. `code` and `message` are those of the command that stopped it, if one did."""

    status: Status
    envelopes: list[Envelope]
    code: str = "ok"
    message: str = ""

    @property
    def ok(self) -> bool:
        return self.status not in ("refused", "failed")


def carry_out(plan: object, send: Send) -> PlanOutcome:
    if isinstance(plan, dict) and plan.get("kind") == "compact.skip":
        return PlanOutcome("skipped", [])
    commands: Any = plan.get("commands") if isinstance(plan, dict) else None
    if not _is_one_compaction(commands):
        refusal = invalid("a plan's `commands` must go from a compaction.start to the compaction.commit of its id")
        return PlanOutcome("refused", [result := envelope("", "", refusal.answer)], result["code"], result["message"])
    start = commands[0]["payload"]
    sent: list[Envelope] = []

    def still_ours(db: Transaction) -> None:
        (started,) = sent[0]["data"]["rows"]
        if COMPACTIONS.lock(db, start["id"]) and db.rows(_TAKEN_OVER, *started):
            raise Refusal("compaction_pending_conflict", "the slot was failed, and started again by another caller")

    for command in commands:
        settings = {key: value for key, value in command.items() if key not in ("op", "payload")}
        sent.append(result := send(command.get("op"), command.get("payload"), settings, still_ours if sent else None))
        if not result["ok"]:
            break
    else:
        return PlanOutcome("committed", sent)

    status: Status = "refused" if len(sent) == 1 else "failed"
    if status == "failed" and result["code"] != "compaction_already_committed":
        failure = {"id": start["id"], "error_message": f"{result['code']}: {result['message']}"}
        sent.append(send("compaction.fail", failure | {"completed_at_ms": start["now_ms"]}, {}, still_ours))
    if sent[-1]["code"] == "compaction_already_committed":
        # The slot is taken for good; this plan is done only if the row says what the plan says.
        found = send("compaction.get", {"compaction_id": start["id"]}, {}, None)
        if not found["ok"]:
            result = found
        elif any(all(row[name] == start[name] for name in _EFFECT) for row in records(found)):
            status, result = "already_committed", sent[-1]
    return PlanOutcome(status, sent, result["code"], result["message"])


def _is_one_compaction(commands: Any) -> bool:
    match commands:
        case [
            {"op": "compaction.start", "payload": {"id": started}},
            *between,
            {"op": "compaction.commit", "payload": {"id": committed}},
        ]:
            return isinstance(started, str) and started == committed and all(isinstance(c, dict) for c in between)
    return False
