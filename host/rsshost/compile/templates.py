"""The templates that vary with what is proved of their operands. Each tries the likely case before the general one."""

import re
from collections.abc import Callable

from rsshost.compile.domain import ARRAY, INT, NULL, STRING
from rsshost.compile.ir import Let, constant
from rsshost.runtime.limits import SHORT, SMALL
from rsshost.runtime.values import KIND_NAMES, MAX_INT, MIN_INT, NUMBER, Kinds

Template = Callable[[Let], str]

SPARSE_RECORD = "t = {**rest}\nif None in t.values(): t = without_nulls(meter, t)"
# CPython compares ints up to this size in a fraction of the time that asking for their length takes.
_ONE_DIGIT = 2**30 - 1


def _guess(let: Let, position: int) -> type | None:
    kinds = let.operand(position).kinds
    return next(iter(kinds)) if len(kinds) == 1 else getattr(let.args[position], "guess", None)


def _guards(let: Let, *kinds: type) -> list[str]:
    """The tests that the first operands are of these kinds, but for those that are proved."""
    holes = "tb" if let.op.in_place else "ab"
    return [
        f"type({holes[position]}) is {kind.__name__}"
        for position, kind in enumerate(kinds)
        if let.operand(position).kinds != {kind}
    ]


def _either(fast: str, guards: list[str], slow: str) -> str:
    return f"t = ({fast}) if {' and '.join(guards)} else {slow}" if guards else f"t = {fast}"


# Kinds


def is_unusual(name: str, *kinds: type) -> str:
    """A test on a raw member, which only a plain value of one of the kinds fails."""
    tests = {
        int: f"(type(x) is not int or (x > {_ONE_DIGIT} or x < 0) and x.bit_length() > 63)",
        bool: "x is not False and x is not True",
        type(None): "x is not None",
    }
    return re.sub(r"\bx\b", name, " and ".join(tests.get(kind, f"type(x) is not {kind.__name__}") for kind in kinds))


def likeliest_first(kinds: Kinds, guess: type | None) -> list[type]:
    return sorted((kind for kind in KIND_NAMES if kind in kinds), key=lambda kind: (kind is not guess, kind in NULL))


def _kind_tests(let: Let, verb: str) -> list[str]:
    kinds = likeliest_first(constant(let.args[1]) & let.operand(0).kinds, _guess(let, 0))
    return [f"a {verb} None" if kind in NULL else f"type(a) {verb} {kind.__name__}" for kind in kinds]


def is_one_of(let: Let) -> str:
    return " or ".join(_kind_tests(let, "is")) or "False"


def is_none_of(let: Let) -> str:
    return " and ".join(_kind_tests(let, "is not")) or "True"


def admit(let: Let) -> str:
    guess = let.target and let.target.guess
    unusual = is_unusual("t", guess, *NULL) if guess else f"type(t) not in PLAIN and {is_unusual('t', int)}"
    return f"t = a\nif {unusual}: t = admit(meter, t)"


def narrow(let: Let) -> str:
    kind = constant(let.args[1])
    absent = f"t is None or (t := narrow(meter, t, {kind.__name__})) is None"
    return f"t = a\nif ({is_unusual('t', kind)}) and ({absent}): t = {'c' if len(let.args) > 2 else None}"


def widen(let: Let) -> str:
    return "t = a + 0.0" + " if type(a) is int else a" * (let.operand(0).kinds != INT)


# Numbers


def ordering(symbol: str, general: str) -> Template:
    mixed = f"t = a {symbol} b if type(a) is type(b) else float(a) {symbol} float(b)"
    slow = f"t = {general}(meter, a, b)"
    return lambda let: mixed if let.operand(0).kinds | let.operand(1).kinds <= NUMBER else slow


def truncating(symbol: str) -> Template:
    return lambda let: f"t = a {symbol} b" + f" if a >= 0 else -(-a {symbol} b)" * (let.operand(0).low < 0)


def wrap(let: Let) -> str:
    kinds, low, high = let.operand(0)[:3]
    tests = ["type(t) is int"] * (float in kinds) + ["t.bit_length() > 63"]
    # Most results are small, but a product of large ints may well be a hash.
    if _guess(let, 0) is not float and (float in kinds or max(-low, high) < MAX_INT << 16):
        signs = [f"t > {_ONE_DIGIT}"] * (high > MAX_INT) + [f"t < {-_ONE_DIGIT}"] * (low < MIN_INT)
        tests = [f"({' or '.join(signs)})"] * bool(signs) + tests
    return f"t = a\nif {' and '.join(tests)}: t = wrap(t)"


# Collections


def within(let: Let) -> list[str]:
    is_natural = let.operand(1).kinds == INT and let.operand(1).low >= 0
    return [*["b >= 0"] * (not is_natural), f"b < len({'t' if let.op.in_place else 'a'})"]


def _by_position(let: Let) -> bool:
    kind = _guess(let, 0)
    return kind is not dict and (kind is not None or _guess(let, 1) is int)


def _key_guards(let: Let) -> list[str]:
    if let.operand(0).is_own_map and _guess(let, 1) is int:
        return _guards(let, dict, int)
    if let.operand(0).is_own_map and _guess(let, 1) is None:
        return [f"(len(b) <= {SHORT} if type(b) is str else type(b) is int)"]
    return _guards(let, dict, str) + [f"len(b) <= {SHORT}"] * (not let.operand(1).is_small)


def by_key(fast: str, slow: str) -> Template:
    return lambda let: _either(fast, _key_guards(let), slow)


def index(let: Let, bounded: bool = False) -> str:
    if not _by_position(let):
        return _either("a.get(b)", _key_guards(let), "None") + "\nif t is None: t = index(meter, a, b)"
    guards = _guards(let, str if _guess(let, 0) is str else list, int)
    return _either("a[b]", guards if bounded else guards + within(let), "index(meter, a, b)")


def put(let: Let) -> str:
    if _by_position(let):
        guards = _guards(let, list, int)
        replaces, appends = " and ".join(guards + within(let)), " and ".join([*guards, "b == len(t)"])
        fast = f"if {replaces}: t[b] = c\nelif {appends}: t.append(c)"
    else:
        fast = f"if {' and '.join([*_key_guards(let), 'c is not None'])}: t[b] = c"
    return f"{fast}\nelse: put(meter, t, b, c)"


def paid(making: str) -> Template:
    def template(let: Let) -> str:
        tests = {STRING: "len(t) > short", ARRAY: "4 * len(t) > small"}
        return f"t = {making}\nif {tests.get(let.operand(0).kinds, 'len(t) > small')}: pay_for(meter, t)"

    return template


def pay_to_keep(let: Let) -> str:
    """Of a long string, the part that was free is too little to matter."""
    is_text = "type(a) is str and " * (let.operand(0).kinds != STRING)
    return f"if {is_text}(len(a) > small or not a.isascii()) and len(a) < {4 * SHORT}: pay_to_keep(meter, a)"


def extend(let: Let) -> str:
    """The fixed cost of a join covers a few members, or a few characters if all are ASCII."""
    kinds = let.operand(0).kinds & let.operand(1).kinds
    if not let.operand(0).kinds == let.operand(1).kinds == kinds or len(kinds) > 1:
        in_place = "if type(t) is type(b) and type(t) in (str, list):\n pay_to_append(meter, t, b)\n t += b"
        return f"{in_place}\nelse: t = add(meter, t, b)"
    if kinds == {bytes}:
        return "t = BytesIO(t)\nt = append_bytes(meter, t, b)"
    if kinds == ARRAY:
        return f"if len(b) > {SMALL // 8} or len(t) + len(b) > size: pay_to_append(meter, t, b)\nt += b"
    is_dear = "len(b) > small or " * (not let.operand(1).is_small) + "len(t) > size or not t.isascii()"
    return f"t += b\nif len(t) > short and ({is_dear}): pay_for_appended(meter, t, b)"


# Calls and limits


def call_builtin(let: Let) -> str:
    builtin = constant(let.args[0])
    if not builtin.inline:
        return f"t = a({'meter, ' * builtin.metered}*rest)"
    holes = dict(zip(builtin.parameters, "bcd", strict=False))
    text = _either(builtin.inline, [*builtin.when], f"CALLEE({'meter, ' * builtin.metered}{', '.join(holes)})")
    return re.sub(r"\w+", lambda word: (holes | {"CALLEE": "a"}).get(word[0], word[0]), text)


def charge_passes(let: Let) -> str:
    start, end = let.operand(0), let.operand(1)
    lines = [f"_ = meter.steps - {'b' if start.low == start.high == 0 else '(b - a)'} * c", "meter.steps = _"]
    lines.append("if _ < 0: meter.exhausted()")
    return "\n".join(lines) if start.high <= end.low else "\n ".join(["if b > a:", *lines])
