"""Writes the reference part of docs/library.md from the library's comments: `python -m tests.std.manual`."""

import re
from pathlib import Path

from rsshost.runtime import library

PAGE = Path(__file__).parents[2] / "docs/library.md"
MARK = "<!-- `python -m tests.std.manual` writes the rest from the comments in rss/std. -->\n"
SOURCES = {name: Path(path).read_text("utf-8") for name, path in library.modules().items()}


def functions(source):
    """The signature, the prose and the examples of each `pub fn`."""
    for comment, signature in re.findall(r"(?m)((?:^//.*\n)*)^pub fn (.*) {", source):
        yield signature, prose(comment), re.findall(r"(?m)^// {5}(.*)", comment)


def prose(comment):
    return "\n".join(re.findall(r"(?m)^// (\S.*)", comment))


EXAMPLES = [line for source in SOURCES.values() for *_, lines in functions(source) for line in lines]


def examples_program(template, more=()):
    imports = "".join(f"use std::{name};\n" for name in SOURCES)
    return f"use math;\n{imports}" + template.format(",\n".join([*EXAMPLES, *more]))


def page():
    parts = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK.rstrip()]
    for name, source in SOURCES.items():
        parts += [f"## {name}", prose(re.match(r"(//.*\n)+", source)[0])]
        for signature, text, examples in functions(source):
            parts.append(f"**`{name}::{signature}`**\\\n{text}")
            parts += ["\n".join(["```rust", *examples, "```"])] * bool(examples)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
