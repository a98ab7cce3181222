"""For each function of the library, random arguments and what Python says that the answer must be.

`tests/std/test_properties.py` compares the two, and `tests/differential/standard_library.py` asks the Rust VM as well.
A model returns the answer, or `OneOf` where the function may refuse to be sure.
"""

import datetime
import fnmatch
import ipaddress
import json
import math
import posixpath
import re
import shlex
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import rsshost

MODELS = {}
WHITE = (
    "".join(char for char in map(chr, range(0x3001)) if char.isspace() and char not in "\x1c\x1d\x1e\x1f") + "\ufeff"
)


class OneOf(list):
    pass


def model(name, *makers):
    def register(function):
        MODELS[name] = (lambda random: [make(random) for make in makers]), function
        return function

    return register


def path_of(module):
    """`generic` is a file of calls to the functions that take types and closures."""
    return Path(__file__).with_name("generic.rss") if module == "generic" else rsshost.bundled(f"std/{module}.rss")


def call(name, *arguments):
    module, function = name.split("::")
    return _load(module).call(function, *arguments)


_load = cache(lambda module: rsshost.load(path_of(module)))


def one_of(*options):
    return lambda random: random.choice(options)


def either(*makers):
    return lambda random: random.choice(makers)(random)


def list_of(make, most=8):
    return lambda random: [make(random) for _ in range(random.randint(0, most))]


def text_of(*pieces, most=8):
    return lambda random: "".join(list_of(one_of(*pieces), most)(random))


def joined(*makers):
    return lambda random: "".join(make(random) for make in makers)


def damaged(make, *pieces):
    def damage(random):
        text = make(random)
        for _ in range(random.choice([0, 1, 1, 2])):
            at = random.randint(0, len(text))
            text = text[:at] + random.choice(["", *pieces]) + text[at + random.randint(0, 1) :]
        return text

    return damage


# strings

SHORT = text_of("a", "b", "é", most=3)
TEXT = text_of("a", "b", "ab", "é", "😀", "\uffff", " ", "\n", "\x1c", "\u2003", "\ufeff", '"', "\\")
PADDING = lambda random: " " * random.choice([0, 1, 255, 256, 257, 600, 1500])  # noqa: E731
PADDED = joined(PADDING, TEXT, PADDING, TEXT, PADDING)

model("strings::starts_with", TEXT, SHORT)(str.startswith)
model("strings::ends_with", TEXT, SHORT)(str.endswith)
model("strings::strip_prefix", TEXT, SHORT)(str.removeprefix)
model("strings::strip_suffix", TEXT, SHORT)(str.removesuffix)
model("strings::is_one_of", SHORT, list_of(SHORT))(lambda text, options: text in options)
model("strings::contains_any", TEXT, list_of(SHORT, 2))(lambda text, needles: any(one in text for one in needles))
model("strings::is_made_of", either(SHORT, PADDED), TEXT)(lambda text, among: text != "" and set(text) <= set(among))
model("strings::has_control", TEXT)(lambda text: any(char < " " for char in text))
model("strings::index_of", TEXT, SHORT)(str.find)
model("strings::before", TEXT, SHORT)(lambda text, mark: text.partition(mark)[0] if mark else text)
model("strings::after", TEXT, SHORT)(lambda text, mark: text.partition(mark)[2] if mark else "")
model("strings::join", list_of(SHORT, 80), SHORT)(lambda pieces, separator: separator.join(pieces))
model("strings::trim", either(TEXT, PADDED, one_of(WHITE + "a" + WHITE)))(lambda text: text.strip(WHITE))
model("strings::trim_chars", either(TEXT, PADDED), TEXT)(str.strip)
model("strings::chars", either(TEXT, TEXT, PADDED))(list)
model("strings::words", either(TEXT, one_of("a".join(WHITE))))(lambda text: re.findall(f"[^{WHITE}]+", text))
model("strings::compare", either(TEXT, PADDED), either(TEXT, PADDED))(
    lambda left, right: (left > right) - (left < right)
)
model("strings::sort", list_of(TEXT, 20))(sorted)

# arrays and maps

SMALL = one_of(*range(-2, 6))
INTS = list_of(SMALL)
KEY = one_of(0, 1, 1.0, 2, -0.5, 2.5)
TABLE = lambda random: {SHORT(random): SMALL(random) for _ in range(random.randint(0, 5))}  # noqa: E731


def _first(items, test):
    return next((at for at, item in enumerate(items) if test(item)), -1)


def _rows(random):
    return [{"key": key, "at": at} for at, key in enumerate(list_of(KEY, 40)(random))]


model("generic::searched", INTS, SMALL)(
    lambda items, n: [
        _first(items, n.__eq__),
        n in items,
        _first(items, n.__lt__),
        any(item > n for item in items),
        all(item > n for item in items),
    ]
)
model("generic::reshaped", INTS, SMALL)(
    lambda items, n: [
        [item for item in items if item > n],
        [f"n{item}" for item in items],
        items[-n:] if n > 0 else [],
        items[::-1],
        list(dict.fromkeys(items)),
    ]
)
model("generic::sorted_rows", _rows)(lambda rows: sorted(rows, key=lambda row: row["key"]))
model("generic::sorted_down", list_of(SMALL, 40))(lambda items: sorted(items, reverse=True))
model("generic::tabled", TABLE, SHORT)(
    lambda table, key: [
        table.get(key, 9),
        [table[name] for name in sorted(table)],
        {name: value for name, value in table.items() if name != key and value > 0},
        {name: value > 0 for name, value in table.items()},
    ]
)
model("arrays::sum", INTS)(sum)
model("arrays::sum_floats", list_of(KEY))(lambda items: sum(items, 0.0))
model("maps::sorted_keys", TABLE)(sorted)
model("maps::merge", TABLE, either(TABLE, one_of({"a": None})))(
    lambda base, changes: {key: value for key, value in (base | changes).items() if value is not None}
)
model("maps::counts", list_of(SHORT))(lambda texts: dict(Counter(texts)))

# read

ANY = one_of(None, True, 3, 2.5, 2.0, "s", {"a": 1}, [], ["x", 1, {"b": 2}])
SOURCE = lambda random: {name: ANY(random) for name in random.sample("abc", 2)}  # noqa: E731
FIELD = one_of(*"abc")


def _read(source, name, default, *kinds):
    return source[name] if type(source.get(name)) in (type(default), *kinds) else default


def _element(items, index, default):
    return _read(dict(enumerate(items)), index, default)


for _kind, _default in {"string": "", "int": 0, "bool": False, "map": {}, "array": []}.items():
    model(f"read::{_kind}", SOURCE, FIELD)(lambda source, name, default=_default: _read(source, name, default))
for _kind, _default in {"string": "d", "int": 9, "bool": False}.items():
    model(f"read::{_kind}_or", SOURCE, FIELD, one_of(_default))(_read)
model("read::float", SOURCE, FIELD)(lambda source, name: float(_read(source, name, 0, float)))
model("read::float_or", SOURCE, FIELD, one_of(0.5))(lambda *given: float(_read(*given, int)))
model("read::number", SOURCE, FIELD)(lambda source, name: _read(source, name, 0, float))
model("read::number_or", SOURCE, FIELD, one_of(0.5, 1))(lambda *given: _read(*given, int, float))
model("read::given", SOURCE, FIELD)(lambda source, name: source.get(name) is not None)
model("read::holds", SOURCE, FIELD, one_of("int"))(lambda source, name, _: type(source.get(name)) is int)
model("read::string_at", list_of(ANY), SMALL)(lambda items, index: _element(items, index, ""))
model("read::map_at", lambda random: [ANY(random)], one_of(0))(lambda items, index: _element(items, index, {}))
for _kind, _default in {"string": "", "map": {}}.items():
    model(f"read::{_kind}_list", SOURCE, FIELD)(
        lambda source, name, default=_default: [_element([item], 0, default) for item in _read(source, name, [])]
    )

# numbers

FLOAT = either(
    lambda random: random.uniform(-1, 1) * 10.0 ** random.randint(-6, 15),
    lambda random: random.randint(-4000, 4000) / random.choice([2, 8, 1000, 200]),
    one_of(0.0, -0.0, -0.4, 0.995, 9.9999999, 2.0**53 - 1),
)
INT = either(SMALL, one_of(2**63 - 1, -(2**63), 2**53 + 1))
NUMERAL = damaged(
    one_of("0", "-0", "12", "007", "-1.50", "1e5", "2.5E-3", "1e307", "1e308", "1e-999", str(2**63), str(-(2**63))),
    *"0019-+.e_ ٣",
)
JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE]([-+]?[0-9]+))?")


@model("numbers::to_int", either(FLOAT, INT, lambda random: random.uniform(-1, 1) * 2.0 ** random.randint(50, 66)))
def to_int(value):
    return max(-(2**63), min(2**63 - 1, int(value)))


@model("numbers::parse_int", NUMERAL)
def parse_int(text):
    return int(text) if re.fullmatch("[-+]?[0-9]+", text) and -(2**63) <= int(text) < 2**63 else None


@model("numbers::parse_float", NUMERAL)
def parse_float(text):
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return None
    return OneOf([None, float(text)]) if re.search("[eE][-+]?[0-9]{3}", text) else float(text)


@model("numbers::is_json_number", NUMERAL)
def is_json_number(text):
    match = JSON_NUMBER.fullmatch(text)
    return bool(match) and -(2**63) <= int(match[2] or 0) <= 308 - len(match[1])


@model("numbers::fixed", either(FLOAT, FLOAT, INT), one_of(0, 1, 2, 2, 3, 6, 15))
def fixed(value, decimals):
    return f"{value:.{decimals}f}" if type(value) is float else f"{value}{f'{0:.{decimals}f}'[1:]}"


@model("numbers::hash", TEXT)
def stable_hash(text):
    def wrapped(number):
        return (number + 2**63) % 2**64 - 2**63

    state = 1
    for byte in text.encode():
        state = (state * 1021 + byte) % (2**53 - 111)
    for _ in range(3):
        state = wrapped(state * 6364136223846793005)
        state = wrapped(state + (abs(state) >> 32) * (-1 if state < 0 else 1))
    return abs(state) % 2**53


model("numbers::to_float", either(FLOAT, INT))(float)

# paths

PATH = text_of("/", "/", "/", "a", "ab", "b", ".", "..", "../", "/a/")
ODD_PATH = either(PATH, damaged(PATH, "\\", "~", "\0", "\n"))
GLOB = text_of("/", "a", "b", "*", "*", "?", "**/", "/**", "[ab]", "[!a]", "[a-c]", "[]a]", "[", ".", most=5)


@model("paths::normalize", ODD_PATH)
def normalize(path):
    """Python keeps exactly two leading slashes, which Linux and macOS read as one."""
    return posixpath.normpath(path).replace("//", "/")


def _is_plain(path):
    return bool(path) and not re.search(r"\A~|[\\\0-\x1f]", path)


@model("paths::resolve", ODD_PATH, ODD_PATH)
def resolve(base, path):
    return normalize(posixpath.join(base, path)) if _is_plain(path) and (path[0] == "/" or _is_plain(base)) else ""


@model("paths::is_inside", either(ODD_PATH, one_of("/", "/a", "a", ".", "..", "/a/")), ODD_PATH)
def is_inside(root, path):
    if not (_is_plain(root) and _is_plain(path)) or posixpath.isabs(root) != posixpath.isabs(path):
        return False
    # A relative path must be inside wherever the working folder is, and `..` proves nothing about `.`.
    folder, place = (normalize(posixpath.join("/w" * 20, one)) for one in (root, path))
    is_inside = posixpath.commonpath([folder, place]) == folder
    return OneOf([False, is_inside]) if normalize(root).startswith("..") else is_inside


@model("paths::matches", GLOB, PATH)
def matches(pattern, path):
    def fit(globs, names):
        if not globs:
            return not names
        if globs[0] == "**":
            return any(fit(globs[1:], names[skipped:]) for skipped in range(len(names) + 1))
        if not names:
            return False
        same = globs[0] == names[0] if names[0] in ("", ".", "..") else fnmatch.fnmatchcase(names[0], globs[0])
        return same and fit(globs[1:], names[1:])

    return fit(*(normalize(one).removesuffix("/").split("/") for one in (pattern, path)))


model("paths::matches_any", list_of(GLOB, 3), PATH)(lambda globs, path: any(matches(one, path) for one in globs))
model("paths::file_name", PATH)(lambda path: posixpath.basename(normalize(path)))

# urls

HOST = one_of("example.com", "A.Example.com.", "a-b_c", "xn--bcher-kva.test", "192.0.2.1", "[2001:db8::1]", "[::]")
URL = joined(
    one_of("https://", "HTTP://", "git+ssh://"),
    one_of("", "", "me@", "example.org:p%41ss@"),
    HOST,
    one_of("", "", ":", ":8080"),
    one_of("", "/", "/a@b:1/é", "?q=http://b.test", "#@b.test"),
)
ODD_URL = damaged(URL, *"\\@%.:/?#[] \t\n0。ß", "%2e", "0x", "::", "99999")
ADDRESS = damaged(one_of("192.0.2.255", "2001:db8::1", "::", "1::", "1:2:3:4:5:6:7:8", "::2:3:4:5:6:7:8"), *":.01fg")
NAME = text_of("a", "A", "b", ".", "a.b", ".a.b", "/", most=4)


@model("urls::host", either(URL, ODD_URL, ODD_URL))
def host(url):
    try:
        parts = urlsplit(url)
        name, _ = (parts.hostname or "").removesuffix("."), parts.port
    except ValueError:
        return ""
    if not parts.scheme or re.search(r"[\\ ]|@.*@", parts.netloc) or re.search(r"[^\w.:-]", name, re.ASCII):
        return ""
    is_common = re.fullmatch(r"(?i)[a-z+]+://(me@)?(a\.)?example\.com\.?(:8080)?([/?#][ -~]*)?", url)
    return name if is_common else OneOf([name, ""])


@model("urls::scheme", ODD_URL)
def scheme(url):
    return match[1].lower() if (match := re.match(r"([A-Za-z][A-Za-z0-9+.-]*)://", url)) else ""


@model("urls::is_address", ADDRESS)
def is_address(text):
    try:
        return ipaddress.ip_address(text).version == 4 or "." not in text
    except ValueError:
        return False


@model("urls::in_domain", NAME, one_of("a.b", "A.b.", ".a.b", "b", "", "."))
def in_domain(name, domain):
    labels, parent = name.lower().removesuffix(".").split("."), domain.lower().strip(".").split(".")
    return all(map(str.isalpha, labels)) and labels[-len(parent) :] == parent


model("urls::in_any_domain", NAME, list_of(one_of("a.b", "a", "")))(
    lambda name, domains: any(in_domain(name, domain) for domain in domains)
)

# shell

_QUIET = [
    "ls",
    "a",
    "-l",
    "é",
    " ",
    " ",
    " ",
    "\t",
    "'a; $b'",
    '"c |d"',
    "''",
    '"\\"\\\\\\x"',
    "\\;",
    "\\ ",
    "x~1",
    "x#",
]
LINE = joined(one_of("p ", " p "), text_of(*_QUIET))
ODD_LINE = damaged(joined(LINE, one_of("", ";", "&&", " | ", "||"), LINE), *"$`!{}~=*?[<>()&#'\"\\\n\r\0;|")


@model("shell::split", either(LINE, ODD_LINE))
def split(line):
    bare = line
    for piece in sorted(_QUIET, key=len, reverse=True):
        bare = bare.replace(piece, "")
    try:
        # `shlex` wrongly keeps the backslash of `"\$"`, so the real shell judges those in `test_guards.py`.
        words = shlex.split(line)
    except ValueError:
        return []
    if re.search(r"\\[$`]", line):
        return OneOf([[], words, shlex.split(re.sub(r"\\([$`])", r"\1", line))])
    return words if bare == "p" and line.lstrip().startswith("p ") else OneOf([[], words])


# safe_json


def _value(random, depth=0):
    kind = random.randint(0, 3) if depth < 3 else 0
    if kind < 2:
        return either(TEXT, SMALL, FLOAT, one_of(None, True, False))(random)
    members = list_of(lambda random: _value(random, depth + 1), 3)(random)
    return members if kind == 2 else {SHORT(random): member for member in members}


JSON = damaged(
    either(
        lambda random: json.dumps(_value(random), ensure_ascii=random.random() < 0.5, indent=random.choice([None, 1])),
        one_of('{"a":1,"\\u0061":2}', '{"a":{"a":1},"b":{"a":2}}', "[NaN]", "[1e999]", '["\\ud83d\\ude00"]', "[1,]"),
        lambda random: "[" * (depth := random.randint(126, 129)) + "]" * depth,
    ),
    *'"\\{}[]:, \n\x0c0-.eua',
    "\\ud83d",
    "\\udc00",
    '"a":1,',
)


def _decoded(text):
    def unique(pairs):
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    def number(text):
        if not is_json_number(text):
            raise ValueError
        return -0.0 if text == "-0" else json.loads(text) if abs(float(text)) < 2**63 else float(text)

    def depth(value):
        members = value.values() if type(value) is dict else value
        return 1 + max(map(depth, members), default=0) if type(value) in (dict, list) else 0

    try:
        value = json.loads(text, object_pairs_hook=unique, parse_constant=number, parse_float=number, parse_int=number)
        json.dumps(value, ensure_ascii=False).encode()
    except ValueError:
        return math.nan
    return value if depth(value) <= 127 else math.nan


model("safe_json::is_valid", JSON)(lambda text: _decoded(text) is not math.nan)
model("safe_json::parse_map", JSON)(lambda text: value if type(value := _decoded(text)) is dict else None)
model("safe_json::parse_array", JSON)(lambda text: value if type(value := _decoded(text)) is list else None)


# time

EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
MILLISECOND = datetime.timedelta(milliseconds=1)
OFFSET = either(one_of(0), lambda random: random.randint(-1439, 1439))
MOMENT = either(
    lambda random: random.randint(-62_000 * 10**9, 253_000 * 10**9),
    lambda random: 1000 * random.randint(-(10**9), 10**9),
    lambda random: (
        (datetime.datetime(random.randrange(400, 9000, 100), 3, 1, tzinfo=datetime.UTC) - EPOCH) // MILLISECOND
        - random.randrange(2)
    ),
)


def _local(ms, offset):
    return (EPOCH + ms * MILLISECOND).astimezone(datetime.timezone(datetime.timedelta(minutes=offset)))


@model("time::text", MOMENT, OFFSET)
def _text(ms, offset):
    return _local(ms, offset).isoformat(timespec="milliseconds" if ms % 1000 else "seconds").replace("+00:00", "Z")


@model("time::parse", damaged(lambda random: _text(abs(MOMENT(random)), OFFSET(random)), *"0369-+:.Tz x"))
def _parse(text):
    date, clock, zone = r"\d{4}-\d\d-\d\d", r"([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?", r"(Z|[+-]\d\d:[0-5]\d)"
    text = text[:17] + "59" + text[19:] if text[17:19] == "60" else text
    try:
        return (
            (datetime.datetime.fromisoformat(text.upper()) - EPOCH) // MILLISECOND
            if re.fullmatch(f"{date}[T ]{clock}{zone}", text.upper())
            else None
        )
    except ValueError:
        return None


for _name in "year", "month", "day", "hour":
    model(f"time::{_name}", MOMENT, OFFSET)(lambda ms, offset, name=_name: getattr(_local(ms, offset), name))
model("time::weekday", MOMENT, OFFSET)(lambda ms, offset: _local(ms, offset).isoweekday())
model("time::days", MOMENT, OFFSET)(lambda ms, offset: (_local(ms, offset).date() - EPOCH.date()).days)


@model(
    "hook::may_run",
    one_of(*({"event": event, "tool": "pay"} for event in ("before_tool", "after_tool"))),
    one_of(*({"kind": kind} for kind in ("allow", "ask", "deny", "stop"))),
    one_of("pay", "search"),
)
def may_run(context, decision, tool):
    return context == {"event": "before_tool", "tool": tool} and decision["kind"] not in ("deny", "stop")
