"""The commands' SQL, the migrations and the values, as PostgreSQL takes them."""

import re
from functools import cache
from hashlib import sha256
from itertools import count

from psycopg import postgres
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader, PyFormat
from psycopg.types.numeric import Int8

from rsshost.storage.schema import LISTED_BY_ROWID

_TYPES = {
    # A B-tree takes 2,700 bytes, and storage's own event ids must fit however long their run's id is.
    "event_id TEXT NOT NULL UNIQUE": 'event_id TEXT COLLATE "C" NOT NULL, EXCLUDE USING hash (event_id WITH =)',
    "TEXT": 'TEXT COLLATE "C"',  # Byte order.
    "INTEGER": "BIGINT",
    "STRICT": "",
}

# What SQLite has built in, and the table of `holds`. It follows the first migration.
FOUNDATION = """
CREATE TABLE rsshost_version (version INTEGER NOT NULL);
INSERT INTO rsshost_version VALUES (0);

CREATE TABLE holds (session BYTEA PRIMARY KEY, worker BIGINT NOT NULL, number BIGINT NOT NULL);
CREATE INDEX worker_holds ON holds (worker);

-- One more than the highest, as in SQLite, so that cursors are the same. It skips those that others are about to use.
CREATE FUNCTION next_rowid(rows regclass, name TEXT) RETURNS BIGINT LANGUAGE plpgsql AS $$
DECLARE
    chosen BIGINT := 0;
    highest BIGINT;
BEGIN
    LOOP
        EXECUTE format('SELECT coalesce(max(%I), 0) FROM %s', name, rows) INTO highest;
        IF chosen > highest THEN
            RETURN chosen;
        END IF;
        chosen := highest + 1;
        WHILE NOT pg_try_advisory_xact_lock(rows::oid::int, chosen::bit(32)::int) LOOP
            chosen := chosen + 1;
        END LOOP;
    END LOOP;
END $$;
ALTER TABLE recovery_records ALTER id SET DEFAULT next_rowid('recovery_records', 'id');
""" + "".join(
    f"ALTER TABLE {table} ADD rowid BIGINT NOT NULL UNIQUE DEFAULT next_rowid('{table}', 'rowid');"
    for table in LISTED_BY_ROWID
)

# A published table refuses changes unless something names its rows: its first unique key, or else all of its columns.
REPLICA_IDENTITIES = """
DO $$
DECLARE
    rows regclass;
    key TEXT;
BEGIN
    FOR rows IN SELECT oid FROM pg_class
        WHERE relnamespace = to_regnamespace(quote_ident(current_schema)) AND relkind = 'r' AND relreplident = 'd'
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)
    LOOP
        SELECT indexrelid::regclass INTO key FROM pg_index WHERE indrelid = rows AND indisunique ORDER BY indexrelid;
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY %s', rows, coalesce('USING INDEX ' || key, 'FULL'));
    END LOOP;
END $$
"""


def hold_key(session_id: str) -> str:
    """A digest, since the row may outlast a session that was deleted."""
    return sha256(session_id.encode()).hexdigest()


def migration(script: str) -> str:
    return re.sub(rf"\b({'|'.join(_TYPES)})\b", lambda found: _TYPES[found[0]], script)


@cache
def statement(sql: str) -> bytes:
    numbers = count(1)
    return re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(numbers)}", re.sub(r" INDEXED BY \w+", "", sql)).encode()


@cache
def guard(sql: str, width: int) -> bytes:
    """The statement, failing unless it gives one row of these further values. Only an error stops a trip's commit."""
    inner = statement(sql).decode()
    last = max(map(int, re.findall(r"\$(\d+)", inner)), default=0)
    likely = ", ".join(f"${last + place + 1}" for place in range(width))
    return f"WITH found AS ({inner}) SELECT 1 / count(*) FROM found WHERE ROW(found.*) = ROW({likely})".encode()


class _TextDumper(Dumper):
    """`text` cannot hold NUL. This escape keeps the order of texts, and leaves JSON, which has neither byte, alone."""

    oid = postgres.types["text"].oid

    def dump(self, obj: str) -> bytes:
        return obj.replace("\1", "\1\2").replace("\0", "\1\1").encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return text.replace("\1\1", "\0").replace("\1\2", "\1") if "\1" in text else text


ADAPTERS = AdaptersMap(postgres.adapters)
ADAPTERS.register_dumper(str, _TextDumper)
ADAPTERS.register_loader("text", _TextLoader)
ADAPTERS.register_dumper(int, ADAPTERS.get_dumper(Int8, PyFormat.TEXT))  # Not the smallest type that fits.
