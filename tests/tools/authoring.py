"""What the tests of the authors' tools share."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
ECHO = "pub fn run(context: map) -> map { context }"


def write(path, *documents):
    """Text as it is, and anything else as JSON Lines."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    lines = [each if isinstance(each, str) else json.dumps(each) + "\n" for each in documents]
    Path(path).write_bytes("".join(lines).encode())
    return path
