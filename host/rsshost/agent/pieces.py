"""How the decision log writes each large value once. docs/testing.md describes the format.

A piece is named by a hash of its content, so writers that know nothing of one another agree on the names. An array is a
tree of pieces, whose members' hashes decide where each ends. So a change anywhere in it makes only a few new pieces.
"""

import json
import marshal
import math
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

SMALL = 256  # In bytes. A shorter value is not worth a line and a name.
MAX_DEPTH = 12  # Deeper values stay inside the piece that holds them.
MAX_ENTRIES = 64  # A larger map may be growing, so it is shared as an array of its entries.
MEAN_BRANCHES = 8

_MARKS = frozenset({"$piece", "$joined", "$map", "$bytes", "$float", "$other"})  # tools/cases/logs.py reads them.


class _Node(NamedTuple):
    """A value that may become a piece. Most are stored already, so it is packed only on demand."""

    hash: bytes
    size: int
    packed: Callable[[], Any]


class Packer:
    """For the values of one line of the log."""

    def __init__(self, is_stored: Callable[[str], bool]) -> None:
        self._is_stored = is_stored
        self.lines: dict[str, bytes] = {}  # The new pieces by name, each after those that it refers to.
        self.has_marks = False

    def pack(self, value: Any, depth: int = 0) -> Any:
        """JSON for the value, with its large members left to pieces."""
        if isinstance(value, dict):
            is_plain = all(isinstance(key, str) for key in value) and not (len(value) == 1 and value.keys() <= _MARKS)
            if is_plain and (len(value) <= MAX_ENTRIES or depth > MAX_DEPTH):
                return {key: self._shared(member, depth + 1) for key, member in value.items()}
            return self._mark("$map", self.pack(list(value.items()), depth))
        if isinstance(value, list | tuple):
            return self._array(value, depth + 1) if depth <= MAX_DEPTH else [self.pack(item, depth) for item in value]
        if isinstance(value, bytes):
            return self._mark("$bytes", self._shared(b64encode(value).decode(), depth))
        if isinstance(value, float) and not math.isfinite(value):
            return self._mark("$float", str(float(value)))
        if value is None or isinstance(value, str | float) or (isinstance(value, int) and value.bit_length() <= 64):
            return value
        return self._mark("$other", type(value).__name__)

    def _shared(self, value: Any, depth: int) -> Any:
        packed = self.pack(value, depth)
        if depth > MAX_DEPTH or not isinstance(packed, str | dict):
            return packed
        return self._member(_leaf(packed, lambda: packed, b"" if packed is value else b"packed"))

    def _array(self, items: Sequence[Any], depth: int) -> Any:
        nodes = [_leaf(item, partial(self.pack, item, depth)) for item in items]
        if sum(node.size for node in nodes) < SMALL:
            return [node.packed() for node in nodes]
        nodes = _runs(nodes, lambda run: [*map(self._member, run)])
        while len(nodes) > 1:
            nodes = _runs(nodes, lambda run: {"$joined": [*map(self._store, run)]})
        return self._mark("$piece", self._store(nodes[0]))

    def _member(self, node: _Node) -> Any:
        return node.packed() if node.size < SMALL else self._mark("$piece", self._store(node))

    def _store(self, node: _Node) -> str:
        """A piece that is stored has all its parts stored, so they are not looked at."""
        name = node.hash[:16].hex()
        if name not in self.lines and not self._is_stored(name):
            self.lines[name] = json.dumps({"piece": name, "value": node.packed()}).encode() + b"\n"
        return name

    def _mark(self, mark: str, content: Any) -> dict[str, Any]:
        self.has_marks = True
        return {mark: content}


def _leaf(value: Any, packed: Callable[[], Any], salt: bytes = b"") -> _Node:
    try:
        data = salt + marshal.dumps(value, 2)  # The last version in which equal values give equal bytes.
    except ValueError:  # It holds a subclass, or an object of the host's.
        data = b"shown" + salt + ascii(value).encode()
    return _Node(sha256(data).digest(), len(data), packed)


def _runs(nodes: list[_Node], pack: Callable[[list[_Node]], Any]) -> list[_Node]:
    runs: list[list[_Node]] = [[]]
    for node in nodes:
        runs[-1].append(node)
        if len(runs[-1]) > 1 and (node.hash[0] % MEAN_BRANCHES == 0 or len(runs[-1]) == 4 * MEAN_BRANCHES):
            runs.append([])
    hashes = (sha256(b"run" + b"".join(node.hash for node in run)).digest() for run in runs)
    return [_Node(hash, 0, partial(pack, run)) for hash, run in zip(hashes, runs, strict=True) if run]
