"""Declaring commands, and turning a request into one. Nothing here touches a database."""

from difflib import get_close_matches
from typing import Any, ClassVar, dataclass_transform

import attrs

from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Answer, Refusal, Row, quoted
from rsshost.storage.fields import Reader, invalid
from rsshost.storage.sizes import check_size


@attrs.frozen
class Settings:
    request_id: str = ""
    max_rows: int = 512
    max_bytes: int = 2 * 1024 * 1024
    max_messages: int = 128
    max_events: int = 0  # Part of a request, though the commands on events carry their own.
    now_ms: int = 0  # Dates a migration.

    def within(self, **limits: int) -> "Settings":
        """These settings, with each limit lowered to the one given."""
        lowered: dict[str, Any] = {name: min(limit, getattr(self, name)) for name, limit in limits.items()}
        return attrs.evolve(self, **lowered)


COMMANDS: "dict[str, type[Command]]" = {}


@dataclass_transform()
class Command:
    """A payload, with what it does. A subclass's annotations are the fields, and its docstring is its manual."""

    writes: ClassVar[bool]
    erases: ClassVar[bool] = False  # Whether what it deletes must also leave the files.
    read: ClassVar[Reader["Command"]]
    json_fields: ClassVar[list[str]]
    content_fields: ClassVar[list[str]]
    blank: ClassVar[Row]  # What the fields hold for a caller who has no use for them.

    def __init_subclass__(cls, op: str = "", writes: bool = False) -> None:
        """Without an `op`, it is a variant that no script can send."""
        attrs.define(cls, slots=False)
        if op:
            COMMANDS[op], cls.writes, cls.read = cls, writes, Reader(cls)
            cls.json_fields = [name for name in cls.read.names if name.endswith(("_json", "_payload"))]
            cls.content_fields = [name for name in cls.read.names if name != "now_ms"]
            cls.blank = {name: "{}" if name.endswith("_json") else kind() for name, kind, *_ in cls.read.fields}

    def run(self, db: Transaction, settings: Settings) -> Answer:
        """Runs inside one transaction. A command that `writes` locks its session first: see `database`."""
        raise NotImplementedError

    def store(self, db: Transaction) -> object:
        """As `run`, for a caller who wants no answer."""
        return self.run(db, _DEFAULTS)

    def content(self) -> Row:
        """Every field but the time: what a repeat of the command must match."""
        return {name: getattr(self, name) for name in self.content_fields}


def read_command(op: object, payload: object) -> Command:
    cls = COMMANDS.get(op) if isinstance(op, str) else None
    check_size(payload, cls.json_fields if cls else ())
    if cls is None:
        raise Refusal("unknown_operation", _unknown(op))
    if payload is not None and not isinstance(payload, dict):
        raise invalid(f"the payload must be a map, not {type(payload).__name__}")
    return cls.read(payload or {})


def _unknown(op: object) -> str:
    if not isinstance(op, str):
        return "`op` must be a string that names a command"
    near = get_close_matches(op[:80], COMMANDS, n=1, cutoff=0.8)
    return f"there is no command {quoted(op)}" + (f"; did you mean {near[0]}?" if near else "")


_DEFAULTS = Settings()
_read_settings = Reader(Settings)


def read_settings(given: dict[Any, Any]) -> Settings:
    """An unknown setting is refused: ignoring `db_path` or `db_mode` would write where the caller did not mean to."""
    if not given:
        return _DEFAULTS
    for name in given:
        if name not in _read_settings.names:
            raise invalid(
                f"there is no setting {quoted(str(name))}: a request takes {', '.join(_read_settings.names)}; "
                "the file, mode and timeout are fixed when the storage is opened"
            )
    settings = _read_settings(given)
    unset = [name for name in ("max_rows", "max_bytes", "max_messages") if getattr(settings, name) <= 0]
    return attrs.evolve(settings, **{name: getattr(_DEFAULTS, name) for name in unset}) if unset else settings
