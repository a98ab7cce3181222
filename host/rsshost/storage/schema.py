"""The format of a database, as the migrations that build it. A released migration is never edited: add one.

They are written for SQLite, and `postgres.dialect` translates their types.
"""

import re
from hashlib import sha256

from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Refusal

# Long text comes last in each table, so that reading a counter never walks through it.
_TABLES = """
CREATE TABLE schema_migrations (
    version INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    checksum TEXT NOT NULL,
    applied_at_ms INTEGER NOT NULL
) STRICT;

CREATE TABLE sessions (
    id TEXT NOT NULL UNIQUE,
    generation INTEGER NOT NULL,
    last_message_seq INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    updated_at_ms INTEGER NOT NULL,
    status TEXT NOT NULL,
    profile TEXT NOT NULL,
    platform TEXT NOT NULL,
    account_id TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    thread_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    model TEXT NOT NULL,
    provider TEXT NOT NULL,
    toolset_hash TEXT NOT NULL,
    title TEXT NOT NULL,
    end_reason TEXT NOT NULL,
    metadata_json TEXT NOT NULL,
    system_prompt TEXT NOT NULL,
    UNIQUE (profile, platform, account_id, chat_id, thread_id)
) STRICT;

CREATE TABLE messages (
    id TEXT NOT NULL UNIQUE,
    session_id TEXT NOT NULL REFERENCES sessions (id),
    ordinal INTEGER NOT NULL,
    compacted INTEGER NOT NULL,
    token_estimate INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    tool_call_id TEXT NOT NULL,
    parent_message_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    finish_reason TEXT NOT NULL,
    metadata_json TEXT NOT NULL,
    content_json TEXT NOT NULL,
    UNIQUE (session_id, ordinal)
) STRICT;
CREATE INDEX live_messages ON messages (session_id, ordinal) WHERE compacted = 0;

CREATE TABLE runs (
    id TEXT NOT NULL UNIQUE,
    session_id TEXT NOT NULL REFERENCES sessions (id),
    status TEXT NOT NULL,
    turn_count INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    started_at_ms INTEGER NOT NULL,
    finished_at_ms INTEGER NOT NULL,
    updated_at_ms INTEGER NOT NULL,
    parent_run_id TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    script_hash TEXT NOT NULL,
    idempotency_scope TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    error_code TEXT NOT NULL,
    error_message TEXT NOT NULL,
    recovery_reason TEXT NOT NULL,
    input_json TEXT NOT NULL
) STRICT;
CREATE INDEX session_runs ON runs (session_id);
CREATE INDEX active_runs ON runs (updated_at_ms, id) WHERE status NOT IN ('completed', 'failed', 'cancelled');

CREATE TABLE run_events (
    run_id TEXT NOT NULL REFERENCES runs (id),
    seq INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    event_id TEXT NOT NULL UNIQUE,
    event_type TEXT NOT NULL,
    payload_json TEXT NOT NULL,
    UNIQUE (run_id, seq)
) STRICT;

CREATE TABLE compactions (
    id TEXT NOT NULL UNIQUE,
    session_id TEXT NOT NULL REFERENCES sessions (id),
    run_id TEXT NOT NULL REFERENCES runs (id),
    generation INTEGER NOT NULL,
    state TEXT NOT NULL,
    source_start_ordinal INTEGER NOT NULL,
    source_end_ordinal INTEGER NOT NULL,
    retained_tail_ordinal INTEGER NOT NULL,
    token_estimate INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    completed_at_ms INTEGER NOT NULL,
    model TEXT NOT NULL,
    error_message TEXT NOT NULL,
    summary_json TEXT NOT NULL,
    UNIQUE (session_id, generation)
) STRICT;
CREATE INDEX compaction_states ON compactions (state, session_id, source_end_ordinal);

CREATE TABLE recovery_records (
    id INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs (id),
    recovered_at_ms INTEGER NOT NULL,
    from_status TEXT NOT NULL,
    to_status TEXT NOT NULL,
    reason TEXT NOT NULL,
    details_json TEXT NOT NULL
) STRICT;
"""

# It only adds, so the commands that read format 1 still can where a file is read-only and cannot be migrated.
_RUNNER_PROGRESS = """
CREATE TABLE progress (
    session_id TEXT NOT NULL UNIQUE REFERENCES sessions (id),
    revision INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    progress_json TEXT NOT NULL
) STRICT;

ALTER TABLE messages ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN checked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN suspended INTEGER NOT NULL DEFAULT 0;

DROP INDEX active_runs;
CREATE INDEX active_runs ON runs (session_id)
    WHERE status NOT IN ('completed', 'failed', 'cancelled') AND suspended = 0;
CREATE INDEX run_compactions ON compactions (run_id);
CREATE INDEX run_recoveries ON recovery_records (run_id);

-- Format 1 did not overwrite the space that rows moved out of, so the first deletion must write the file anew.
CREATE TABLE chores (name TEXT NOT NULL UNIQUE) STRICT;
INSERT INTO chores SELECT 'vacuum' WHERE EXISTS (SELECT 1 FROM sessions);
"""

# It too only adds. PostgreSQL cannot index a long text, so these indexes hold the start of one.
_CALLS_AND_FORKS = """
ALTER TABLE sessions ADD COLUMN withdrawals INTEGER NOT NULL DEFAULT 0;
-- For a message with an embedder's id, what the runner knew just before it.
ALTER TABLE messages ADD COLUMN before_json TEXT NOT NULL DEFAULT '';

CREATE INDEX answered_calls ON messages (session_id, substr(tool_call_id, 1, 24)) WHERE tool_call_id != '';
CREATE INDEX user_sessions ON sessions (substr(user_id, 1, 200));
"""

MIGRATIONS = [("tables", _TABLES), ("runner progress", _RUNNER_PROGRESS), ("calls and forks", _CALLS_AND_FORKS)]

LISTED_BY_ROWID = ("sessions", "runs")


def data_tables() -> list[str]:
    """Those that are not about the database itself, each after the ones that it refers to."""
    tables = [table for _, sql in MIGRATIONS for table in re.findall(r"CREATE TABLE (\w+)", sql)]
    return [table for table in tables if table not in ("schema_migrations", "chores")]


def known(version: int) -> int:
    """A database's schema version, refused if it is later than this release knows."""
    if version > len(MIGRATIONS):
        raise Refusal(
            "schema_too_new",
            f"the database has schema version {version} and this release knows {len(MIGRATIONS)}: upgrade rsshost",
        )
    return version


def is_usable(db: Transaction, read_only: bool) -> bool:
    return known(db.version) >= (1 if read_only else len(MIGRATIONS))


def apply_next(db: Transaction, now_ms: int) -> None:
    """Applies the first missing migration, if another process has left one, in an exclusive transaction."""
    applied = known(db.version)
    if applied < len(MIGRATIONS):
        name, sql = MIGRATIONS[applied]
        db.migrate(sql, applied + 1)
        checksum = sha256(sql.encode()).hexdigest()
        db.execute("INSERT INTO schema_migrations VALUES (?, ?, ?, ?)", applied + 1, name, checksum, now_ms)
