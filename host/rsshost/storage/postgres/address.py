"""Reading a URL. libpq's complaints quote it, and it takes the rest of a password with a bare `@` or `/` for the host
or the database, which later messages name. So a URL that is in any doubt is refused, and never shown."""

import re
from contextlib import suppress
from functools import lru_cache

import attrs
import psycopg
from psycopg.conninfo import conninfo_to_dict

from rsshost.storage.envelope import unavailable

# An `=` in a name is an option that has lost its `?`, such as `/app&password=...`.
_PARTS = re.compile(r"(?P<user>[^:@/?=]*(?::(?![^@/]*\?\w+=)[^@/]*)?@|)(?P<place>[^@?=]*)(?:\?(?P<query>.*))?")
_MALFORMED = (
    "the URL is malformed, or has an option that libpq does not know. Its form is "
    "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, "
    "with @ / % & = and spaces in a name or a password percent-encoded"
)


@attrs.frozen
class Address:
    name: str  # For messages.
    schema: str
    options: tuple[tuple[str, str], ...] = attrs.field(repr=False)  # For libpq.


@lru_cache
def read_address(after_scheme: str) -> Address:
    if "\0" in after_scheme or not (parts := _PARTS.fullmatch(after_scheme)):
        raise unavailable(_MALFORMED)
    schema, query = "rsshost", []
    for option in filter(None, (parts["query"] or "").split("&")):
        if option.startswith("schema="):
            schema = option.removeprefix("schema=")
        else:
            query.append(option)
    # Any other `@` may end a password, whose middle would then pass for the host.
    if any(
        "@" in option and (":" in parts["user"] or not option.startswith(("password=", "user="))) for option in query
    ):
        raise unavailable(_MALFORMED)
    # Without a slash, libpq would look for the end of a password in the query too.
    place = parts["place"] + "/" * ("/" not in parts["place"])
    options = None
    with suppress(psycopg.Error, ValueError):  # Not even as the context of another exception.
        found = conninfo_to_dict(f"postgresql://{parts['user']}{place}?{'&'.join(query)}")
        options = {key: str(value) for key, value in found.items()}
    if options is None or not re.fullmatch("[0-9,]*", options.get("port", "")):
        raise unavailable(_MALFORMED)
    if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", schema):
        raise unavailable("the URL's `schema` must be up to 63 of a-z, 0-9 and _, and not start with a digit")
    server = ":".join(options[key] for key in ("host", "port") if key in options)
    return Address(f"postgresql://{server}/{options.get('dbname', '')}", schema, tuple(sorted(options.items())))
