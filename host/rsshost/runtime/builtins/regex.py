"""The `re` namespace, on Rust's own engine."""

import re
from collections.abc import Iterator
from functools import lru_cache
from time import thread_time_ns

from rsshost.runtime.builtins.pattern import group_name, translate
from rsshost.runtime.builtins.registry import builtin
from rsshost.runtime.builtins.text import STRING_BYTES, char_bytes, utf8
from rsshost.runtime.display import join_text
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Meter
from rsshost.runtime.values import Value, describe

try:
    import rurex  # type: ignore[import-untyped]
except ImportError as error:
    raise ImportError("`re` needs the `regex` extra: pip install 'rsshost[regex]'") from error

COMPILE_STEPS = 50_000
PATTERN_CHAR_STEPS = 600
WEIGHT_STEPS = 60
MATCH_STEPS = 120
NS_PER_STEP = 10
SLACK_STEPS = 100_000

_REFERENCE = re.compile(r"\$(?:\$|\{([^}]*)\}|(\w+))", re.ASCII)

NO_FLAGS = "u"  # Unicode is on anyway. Empty flags fail, as they do in the Rust VM.


@builtin("re::match", 120)
def match(meter: Meter, pattern: str, text: str, flags: str = NO_FLAGS) -> bool:
    """Whether the pattern matches anywhere in the text."""
    regex, _ = _prepare(meter, pattern, text, flags)
    return bool(regex.is_match(text))


@builtin("re::find", 150)
def find(meter: Meter, pattern: str, text: str, flags: str = NO_FLAGS) -> str | None:
    """The first match, or null."""
    regex, _ = _prepare(meter, pattern, text, flags)
    found = regex.search(text)
    return found[0] if found else None


@builtin("re::captures", 200)
def captures(meter: Meter, pattern: str, text: str, flags: str = NO_FLAGS) -> list[Value]:
    """The first match and then each of its groups, with null for an unused one. Empty if nothing matches."""
    regex, _ = _prepare(meter, pattern, text, flags)
    found = regex.search(text)
    return [_group(meter, found, index) for index in range(regex.groups + 1)] if found else []


@builtin("re::split", 300, makes=str)
def split(meter: Meter, pattern: str, text: str, flags: str = NO_FLAGS) -> list[str]:
    """The parts between matches, empty ones included. Groups are left out."""
    parts = []
    position = 0
    regex, scan_steps = _prepare(meter, pattern, text, flags)
    for _, start, end in _matches(meter, regex, text, scan_steps):
        parts.append(text[position:start])
        position = end
    meter.allocate(len(parts) + 1, 0)
    return [*parts, text[position:]]


@builtin("re::replace", 500)
def replace(meter: Meter, pattern: str, text: str, replacement: str, flags: str = NO_FLAGS) -> str:
    """Replaces every match. `$1`, `$name` and `${name}` insert a group, or nothing if it is unknown or unused.
    `$$` is a dollar sign."""
    regex, scan_steps = _prepare(meter, pattern, text, flags)
    template = _parse_replacement(meter, regex, replacement)
    parts = []
    position = 0
    for found, start, end in _matches(meter, regex, text, scan_steps):
        meter.charge(20 * len(template))
        parts.append(text[position:start])
        for piece in template:
            parts.append(piece if isinstance(piece, str) else _group(meter, found, piece) or "")
        position = end
    parts.append(text[position:])
    return join_text(meter, parts)


def _prepare(meter: Meter, pattern: str, text: str, flags: str) -> tuple[Value, int]:
    """The compiled pattern, and the steps that were paid for one scan of the text.

    A call from the host pays once to compile each pattern, cached or not, so that its steps are the same every time.
    """
    if not hasattr(meter, "patterns"):
        meter.patterns = {}
    if (pattern, flags) not in meter.patterns:
        meter.patterns[pattern, flags] = _compile(meter, pattern, flags)
    regex, width = meter.patterns[pattern, flags]
    scan_steps = len(pattern) // 16 + int(len(text) * (1 + width))
    meter.charge(scan_steps)
    if not text.isascii():
        utf8(meter, text)
    return regex, scan_steps


def _compile(meter: Meter, pattern: str, flags: str) -> tuple[Value, float]:
    length = len(pattern) + len(flags)
    meter.charge(COMPILE_STEPS + length * (PATTERN_CHAR_STEPS + length // 100))  # Deep nesting is copied at each level.
    source = f"(?{flags}){pattern}"
    utf8(meter, source)
    try:
        if not flags:
            raise ValueError("the flags are empty; leave the argument out")
        whole, folding = _translate(source)
        meter.charge(folding + int(WEIGHT_STEPS * whole.weight))
        regex = _engine(whole.text)
        return regex, whole.width * (1 + regex.groups / 32)  # At worst, each state carries a copy of each group.
    except (ValueError, rurex.error) as error:
        cause = getattr(error, "msg", error)
        raise ScriptError("invalid_regex", f"{describe(pattern)} is not a valid pattern: {cause}") from None


_translate = lru_cache(maxsize=256)(translate)
_engine = lru_cache(maxsize=64)(rurex.compile)


def _matches(meter: Meter, regex: Value, text: str, scan_steps: int) -> Iterator[tuple[Value, int, int]]:
    """As Rust finds them: after an empty match the search moves on, and one that touches the last is skipped."""
    matches = regex.finditer(text)
    last_start = last_end = -1
    count, clock, steps = 0, thread_time_ns(), meter.steps
    while found := next(matches, None):
        meter.charge(MATCH_STEPS)
        count += 1
        if count % 16 == 0:
            # One search is linear, but with `.*x|a` each reads the rest of the text, and only the clock shows that.
            spent = (thread_time_ns() - clock) // NS_PER_STEP
            if spent > 2 * (steps - meter.steps + scan_steps) + SLACK_STEPS:
                meter.charge(spent)
        start, end = found.span()
        if start == last_start:
            # Python's rule, which rurex follows, tries for a longer match where an empty one was.
            meter.charge(MATCH_STEPS + len(text) // 8)
            matches = regex.finditer(text, start + 1)
            continue
        if end != last_end:
            yield found, start, end
        last_start, last_end = start, end


def _group(meter: Meter, found: Value, index: int) -> str | None:
    group: str | None = found[index]
    meter.charge(STRING_BYTES + (len(group) * char_bytes(group) // 2 if group else 0))
    return group


def _parse_replacement(meter: Meter, regex: Value, replacement: str) -> list[str | int]:
    """Texts, and the numbers of groups."""
    meter.charge(len(replacement) // 2 + replacement.count("$") * (250 + 25 * len(replacement)))
    pieces: list[str | int] = []
    position = 0
    for reference in _REFERENCE.finditer(replacement):
        pieces.append(replacement[position : reference.start()] + "$" * (reference[0] == "$$"))
        position = reference.end()
        name = reference[1] or reference[2] or ""
        index = int(name) if re.fullmatch(r"\+?[0-9]{1,100}", name) else regex.groupindex.get(group_name(name))
        if index is not None and index <= regex.groups:
            pieces.append(index)
    return [*pieces, replacement[position:]]
