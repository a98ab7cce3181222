"""Send commands to a database, or show, export or delete a session, or copy the database.

The input is JSON Lines, or one JSON document: commands, or decisions of compact.rss.
Each command is answered by an envelope on one line. The database is created on first use.

  echo '{"op": "session.list", "payload": {}}' | rss storage agent.db
  rss run rss/agent/compact.rss context.json | rss storage agent.db
  rss storage agent.db --show s1
  rss storage agent.db --export s1 > s1.json
  rss storage agent.db --backup copy.db
  rss storage agent.db --copy-to postgresql://agent@db.example.com/app
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

from rsshost.runtime.terminal import printable
from rsshost.storage import Envelope, Storage
from rsshost.storage.envelope import Row
from rsshost.storage.location import is_url
from rsshost.tools import transcript
from rsshost.tools.inputs import Document, UsageError, read_documents, without_urls

_ALL = object()


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("database", metavar="DB", help="a file, or a postgresql:// URL")
    parser.add_argument("commands", metavar="FILE", nargs="?", help="the commands (default: stdin)")
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--show", metavar="SESSION", nargs="?", const=_ALL, help="print a session for reading, or list the sessions"
    )
    action.add_argument("--export", metavar="SESSION", help="print a session as one JSON document")
    action.add_argument("--delete", metavar="SESSION", help="remove a session, and erase its text from the files")
    copying = "copy the database, even a live one, to a new file or to a URL that has no sessions"
    action.add_argument("--backup", "--copy-to", metavar="DB", help=copying)


def main(args: argparse.Namespace) -> int:
    if args.commands and is_url(args.commands):
        raise UsageError("FILE holds commands, and cannot be a URL: to copy the database there, use --copy-to URL")
    if args.commands and {args.show, args.export, args.delete, args.backup} != {None}:
        raise UsageError("FILE is not allowed with --show, --export, --delete or --backup")
    if args.show is not None:
        return _show(args.database, args.show, transcript.session)
    if args.export is not None:
        return _show(args.database, args.export, transcript.exported)
    if args.delete is not None:
        return _delete(args.database, args.delete)
    if args.backup is not None:
        return _back_up(args.database, args.backup)
    status = 0
    with Storage(args.database) as store:
        for document in read_documents(args.commands or "-"):
            if not _send(store, document):
                status = 1
    return status


def _send(store: Storage, document: Document) -> bool:
    match document.value:
        case {"op": _}:
            result = store.execute(**document.value)
            _answer(document, result)
            if not result["ok"]:
                _note(document, f"{result['code']}: {result['message']}")
            return result["ok"]
        case {"commands": _} | {"kind": "compact.skip"}:
            outcome = store.compact(document.value)
            _answer(document, *outcome.envelopes)
            if not outcome.ok:
                _note(document, f"plan {outcome.status}: {outcome.code}: {outcome.message}")
            elif outcome.status != "committed":
                _note(document, f"nothing to do: the compaction was {outcome.status.replace('_', ' ')}")
            return outcome.ok
    raise UsageError(f'{document.where}: expected a command, {{"op": ..., "payload": ...}}, or a compaction plan')


def _answer(document: Document, *envelopes: Envelope) -> None:
    try:
        for envelope in envelopes:
            print(json.dumps(envelope), flush=True)
    except BrokenPipeError:
        # Stopping in silence would pass for success, with the later commands never sent.
        with suppress(BrokenPipeError):
            sys.stdout.close()
        raise UsageError(f"the output was closed, so no command after {document.where} was sent") from None


def _note(document: Document, text: str) -> None:
    print(printable(f"{document.where}: {text}"), file=sys.stderr)


def _show(database: str, session_id: object, write_out: Callable[[Storage, Row], Iterable[str]]) -> int:
    with Storage(database, mode="read_only") as store:
        lines: Iterable[str]
        if not isinstance(session_id, str):
            lines = transcript.sessions(store)
        elif found := transcript.read(store, "session.get", session_id=session_id):
            lines = write_out(store, found[0])
        else:
            return _no_session(session_id)
        for line in lines:
            print(line)
    return 0


def _delete(database: str, session_id: str) -> int:
    with Storage(database, mode="read_write") as store:
        result = transcript.checked(store.execute("session.delete", {"session_id": session_id}))
    return 0 if result["rows_affected"] else _no_session(session_id)


def _back_up(database: str, path: str) -> int:
    with Storage(database, mode="read_only") as store:
        try:
            store.backup(path)
        except OSError as error:
            raise UsageError(printable(str(error))) from None
    return 0


def _no_session(session_id: str) -> int:
    print(f"error: there is no session {without_urls(session_id)!r}; --show alone lists them", file=sys.stderr)
    return 1
