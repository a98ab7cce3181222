"""The look of reports in a terminal. Whatever passes through here is escaped, so users' text stays text."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from rsshost.runtime.source import Span
from rsshost.runtime.terminal import printable

# What is said of a branch that was not taken, by its outcome.
NEVER = {True: "never true", False: "never false", None: "never matched"}

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def paint(text: str, style: str = "") -> str:
    """One line's worth of text, in colour if stdout is a terminal."""
    text = printable(text).replace("\n", "\\n")
    if style and sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m"
    return text


def unpainted(text: str) -> str:
    return printable(re.sub(r"\x1b\[\d+m", "", text))


def say(*lines: str) -> None:
    """Prints, and goes on if the pipe has closed: `rss test | head` must still finish, and give its true status."""
    try:
        print(*lines, sep="\n", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say_block(heading: str, lines: Iterable[str]) -> None:
    say(heading, *(f"  {line}" for line in lines), "")


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def brief(value: Any, width: int = 100) -> str:
    """The start of a value as JSON, at a cost that does not grow with the value."""
    text = ""
    for piece in _pieces(value, width):
        text += piece
        if len(text) > width:
            break
    return cut(text, width)


def _pieces(value: Any, width: int) -> Iterator[str]:
    if isinstance(value, dict | list):
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        yield opening
        for index, item in enumerate(value):
            yield ", " * (index > 0)
            yield from _pieces(item, width)
            if isinstance(value, dict):
                yield ": "
                yield from _pieces(value[item], width)
        yield closing
    elif value is None or isinstance(value, str | int | float):
        yield json.dumps(value[:width] if isinstance(value, str) else value, ensure_ascii=False)
    else:
        yield repr(value[:width] if isinstance(value, bytes) else getattr(value, "value", value))


def member_path(keys: Iterable[object], *, any_index: bool = False) -> str:
    """Such as `config.limit`, `rows[3]` or `headers["retry-after"]`; or with `any_index`, `rows[*]`."""
    path = ""
    for key in keys:
        if isinstance(key, str) and key.isidentifier() and len(key) <= 60:
            path += f".{key}" if path else key
        else:
            path += "[*]" if any_index and type(key) is int else f"[{brief(key, 60)}]"
    return path


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def short_path(path: str) -> str:
    """Relative, if the file is under the working folder."""
    return os.path.abspath(path).removeprefix(os.path.join(os.getcwd(), ""))


def location(span: Span) -> str:
    return f"{short_path(span.path)}:{span.line}"


def one_line(span: Span, width: int = 80) -> str:
    return cut(re.sub(r"\s*\n\s*", " ", span.text), width)
