"""The Lark parser for grammar/rss.lark. Building its tables is slow, so they are kept in the user's cache."""

import io
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import lark

from rsshost.runtime import cache as user_cache
from rsshost.syntax.rules import Builder

OPTIONS = {"parser": "lalr", "lexer": "basic", "keep_all_tokens": True, "maybe_placeholders": True}


def grammar() -> str:
    # Not by `importlib.resources`, which finds nothing in a package that pytest 6 has imported.
    return Path(*import_module("rsshost.grammar").__path__, "rss.lark").read_text("utf-8")


def build(**options: Any) -> lark.Lark:
    return lark.Lark(grammar(), transformer=Builder(), **OPTIONS, **options)


@cache
def load() -> lark.Lark:
    key = f"tables {lark.__version__} {sys.version} {OPTIONS} {Builder} {grammar()}"
    if saved := user_cache.read(key):
        return lark.Lark.load(io.BytesIO(saved))
    parser = build()
    parser.save(file := io.BytesIO())
    user_cache.write(key, file.getvalue())
    return parser


def patterns() -> dict[str, str]:
    """The regular expression of each terminal."""
    return {each.name: each.pattern.to_regexp() for each in load().terminals}


def start() -> Any:
    """A parser at the start of a file. Its `feed_token` reads only a token's `type`, so it takes our own tokens."""
    return load().parse_interactive("").parser_state
