"""Telling a database's URL from a path. Either may be mistyped, so no message here repeats what it was given."""

import os
import re
from pathlib import Path
from typing import NoReturn

from rsshost.runtime.terminal import NO_SCHEME, PASSWORD
from rsshost.storage.database import Access, Client, Database
from rsshost.storage.envelope import Refusal, unavailable
from rsshost.storage.sqlite import database as sqlite

Location = str | os.PathLike[str]

# Also what was meant as a URL: one that has been through `Path` has a single slash, and libpq has a form with keywords.
_NO_PATH = re.compile(r"\A\W*[a-z][\w+:]+://|postgres[\w+]*:[/\\]|(\A|\s)dbname\s*=", re.IGNORECASE)
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)


def is_url(location: Location) -> bool:
    return any(pattern.search(os.fsdecode(location)) for pattern in (_NO_PATH, PASSWORD, NO_SCHEME))


def find_database(location: Location | None) -> Database:
    if location is None or location == ":memory:":
        return sqlite.find_database(None)
    if not is_url(location):
        return sqlite.find_database(Path(os.path.realpath(location)))
    if not (url := _POSTGRES.fullmatch(os.fsdecode(location).strip())):
        return _Unusable("a database is a file's path, or a string that starts with postgresql://, and this is neither")
    try:
        from rsshost.storage.postgres import database as postgres
    except ImportError as error:
        return _Unusable(f'PostgreSQL needs the `postgres` extra: run `pip install ".[postgres]"` in a clone ({error})')
    try:
        return postgres.find_database(url[1])
    except Refusal as refusal:
        return _Unusable(refusal.message)


class _Unusable(Database):
    """Reports its fault as a bad path does: in the answer to each command."""

    def __init__(self, why: str) -> None:
        self._why = why

    def transaction(self, client: Client, access: Access) -> NoReturn:
        raise unavailable(self._why)

    def hold(self, client: Client, session_id: str, *_: object) -> NoReturn:
        raise unavailable(self._why)
