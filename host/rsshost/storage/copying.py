"""Copying the rows of one database into another, of either kind."""

from rsshost.storage import schema
from rsshost.storage.database import Transaction
from rsshost.storage.envelope import unavailable


def copy_rows(source: Transaction, target: Transaction) -> None:
    """`target` is exclusive, and on the current schema. What an older source lacks takes its default."""
    if target.rows("SELECT 1 FROM sessions LIMIT 1"):
        raise unavailable("the database to copy into has sessions already: give the copy a new one")
    source.allow_pauses()
    target.allow_pauses()
    for table in schema.data_tables():
        if columns := source.columns(table):
            columns += ["rowid"] * (table in schema.LISTED_BY_ROWID)
            with source.stream(f"SELECT {', '.join(columns)} FROM {table}") as rows:
                target.load(table, columns, rows)
