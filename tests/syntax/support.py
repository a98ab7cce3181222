"""Sources to test with, ways to damage them, and trees as plain data."""

import re
import tomllib
from functools import cache
from pathlib import Path

from attrs import fields

from rsshost.runtime.source import Source
from rsshost.syntax import tables, tree
from rsshost.syntax.parser import parse
from rsshost.syntax.scanner import scan

ROOT = Path(__file__).parents[2]
WORDS = "a x in mut _ None Some return int map length keys copy has unwrap unwrap_or Option".split()  # noqa: SIM905
ODDITIES = ['"', "'", "/*", "*/", "//", "#", "\\", "\n", "é", "0", "1.5", "0x", "9223372036854775808", '"s"', 'b"s"']


def parsed(text):
    return parse(Source("main.rss", text))


def codes(text):
    return [diagnostic.code for diagnostic in parsed(text)[1]]


def tokens_of(text):
    return scan(Source("main.rss", text))[0][:-1]


@cache
def conformance_cases():
    files = sorted((ROOT / "fixtures/conformance").glob("*.toml"))
    return [case for file in files for case in tomllib.loads(file.read_text("utf-8"))["case"]]


@cache
def policies():
    return [path.read_text("utf-8") for path in sorted((ROOT / "rss").rglob("*.rss"))]


@cache
def valid_sources():
    return [case["source"] for case in conformance_cases() if not codes(case["source"])]


def titled(path):
    """The parts of a file that each start with a line `=== title`."""
    return dict(part.split("\n", 1) for part in re.split(r"(?m)^=== ", path.read_text("utf-8"))[1:])


def shape(value):
    """A tree without its spans."""
    if isinstance(value, tree.Node):
        names = [field.name for field in fields(type(value)) if field.name not in ("span", "comments")]
        return (type(value).__name__, *(shape(getattr(value, name)) for name in names))
    return [shape(item) for item in value] if isinstance(value, list) else repr(value)


def mutant(text, random):
    """The source with a token or two dropped, added, replaced, repeated or swapped."""
    for _ in range(random.choice((1, 1, 1, 2))):
        tokens = tokens_of(text)
        if not tokens:
            break
        at = random.randrange(len(tokens))
        first, last = tokens[at], tokens[min(at + random.choice((0, 0, 0, 1, 2)), len(tokens) - 1)]
        old = text[first.span.start : last.span.end]
        other = random.choice(
            random.choice((sorted(tables.load().fixed_types), WORDS, ODDITIES, [token.text for token in tokens]))
        )
        new = random.choice(("", other, f" {other} ", f"{old} {other} ", f"{other}{old}", old * 2, f"({old})"))
        text = text[: first.span.start] + new + text[last.span.end :]
    return text


def scrambled(text, random, comment_rate=0.05):
    """The same tokens, with other space and new comments between them."""
    pieces = []
    spaces = random.choice(([" "], [" ", " ", " ", "  ", "\t", "\n", "\n\n\n"], ["\n"]))
    for number, token in enumerate(tokens_of(text)):
        pieces += token.text + "_long" * (token.type == "NAME" and token.text not in WORDS and len(token.text) % 5 * 2)
        pieces += random.choice(spaces)
        while random.random() < comment_rate:
            comment = random.choice(
                ("// {} \n", "/* {} */", "/* {}\n  more */", "/* {} */\n", "\n// {}\n", "\n/* {} */")
            )
            pieces += comment.format(number) + random.choice(spaces)
    return "".join(pieces)
