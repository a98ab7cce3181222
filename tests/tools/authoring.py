"""What the tests of the authors' tools share."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
ECHO = "pub fn run(context: map) -> map { context }"

_CASE = {"context": {}, "decision": {}}
# The documents of files, a folder below echo.rss, whose cases cannot run as they stand.
MISTAKEN = {
    "tests": [{"policy": "../echo.rss", "tests": [_CASE]}],
    "csaes": [{"policy": "../echo.rss", "base": {}, "csaes": [{"name": "a"}]}],
    "any key": [{"policy": "../echo.rss", "rows": [{"input": {}, "expected": {}}]}],
    "by name": [{"policy": "../echo.rss", "cases": {"a": _CASE}}],
    "empty": [{"policy": "../echo.rss", "cases": []}],
    "header alone": [{"policy": "../echo.rss"}],
    "polcy": [{"polcy": "../echo.rss", "cases": [_CASE]}],
    "both": [{"script": "../echo.rss", "tests": [_CASE]}],
    "Policy": [{"Policy": "../echo.rss"}, _CASE],
    "header with more": [{"policy": "../echo.rss", "about": "x"}, _CASE],
    "in a case": [[_CASE | {"ploicy": "../echo.rss"}]],
    "every key": [{"policy": "../echo.rss", "contxt": {}, "decison": {}}],
    "path": [{"policy": "../ecoh.rss", "cases": [_CASE]}],
    "suffix": [{"policy": "../echo.rs"}, _CASE],
}


def write(path, *documents):
    """Text as it is, and anything else as JSON Lines."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    lines = [each if isinstance(each, str) else json.dumps(each) + "\n" for each in documents]
    Path(path).write_bytes("".join(lines).encode())
    return path
