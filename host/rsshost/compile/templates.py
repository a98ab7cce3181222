"""The templates that vary with what is proved of their operands. Each tries the likely case before the general one."""

from collections.abc import Callable

from rsshost.compile.domain import ARRAY, INT, MAP, NULL, STRING, Domain
from rsshost.compile.ir import Let, constant
from rsshost.runtime.collections import LONG_KEY
from rsshost.runtime.namespace import SMALL
from rsshost.runtime.values import KIND_NAMES, MAX_INT, MIN_INT, Kinds

Template = Callable[[Let], str]

SAME_TEXT = "(len(a) < 256 or pay_to_compare(meter, a, b)) and a == b"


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


def guarded(fast: str, slow: str, *kinds: type) -> Template:
    return lambda let: _either(fast, _guards(let, *kinds), slow)


# Kinds


def is_unusual(name: str, kind: type) -> str:
    """A test on a raw member, which only a plain value of the kind fails."""
    return f"type({name}) is not {kind.__name__}" + (f" or {name}.bit_length() > 63" if kind is int else "")


def is_one_of(let: Let) -> str:
    kinds: Kinds = constant(let.args[1]) & let.operand(0).kinds
    ordered = sorted((kind for kind in KIND_NAMES if kind in kinds), key=lambda kind: kind is not _guess(let, 0))
    return " or ".join("a is None" if kind in NULL else f"type(a) is {kind.__name__}" for kind in ordered) or "False"


def admit(let: Let) -> str:
    guess = let.target and let.target.guess
    unusual = is_unusual("t", guess) if guess else f"type(t) not in PLAIN and ({is_unusual('t', int)})"
    return f"t = a\nif ({unusual}) and t is not None: t = admit(meter, t)"


def narrow(let: Let) -> str:
    kind = constant(let.args[1])
    absent = f"t is None or (t := narrow(meter, t, {kind.__name__})) is None"
    return f"t = a\nif ({is_unusual('t', kind)}) and ({absent}): t = {'c' if len(let.args) > 2 else None}"


# Numbers


def arithmetic(symbol: str, general: str) -> Template:
    def template(let: Let) -> str:
        slow, guards = f"t = {general}(meter, a, b)", _guards(let, int, int)
        if not guards or {_guess(let, 0), _guess(let, 1)} - {int, None}:
            return slow
        return f"if {' and '.join(guards)}:\n t = a {symbol} b\n if t.bit_length() > 63: t = wrap(t)\nelse: {slow}"

    return template


def division(symbol: str, general: str) -> Template:
    return lambda let: _either(f"a {symbol} b", [*_guards(let, int, int), "a >= 0", "b > 0"], f"{general}(meter, a, b)")


def truncating(symbol: str) -> Template:
    return lambda let: f"t = a {symbol} b" + f" if a >= 0 else -(-a {symbol} b)" * (let.operand(0).low < 0)


def wrap(let: Let) -> str:
    below, above = let.operand(0).low < MIN_INT, let.operand(0).high > MAX_INT
    test = "t.bit_length() > 63" if below == above else f"t < {MIN_INT}" if below else f"t > {MAX_INT}"
    return f"t = a\nif {test}: t = wrap(t)"


# Collections


def _length(let: Let) -> str:
    """It follows the other operands if `prove` measured the sequence, so that several ops can share that."""
    if let.op.in_place:
        return "d" if len(let.args) == 4 else "len(t)"
    return "c" if len(let.args) == 3 else "len(a)"


def within(let: Let) -> list[str]:
    is_natural = let.operand(1).kinds == INT and let.operand(1).low >= 0
    return [*["b >= 0"] * (not is_natural), f"b < {_length(let)}"]


def _by_position(let: Let) -> bool:
    kind = _guess(let, 0)
    return kind is not dict and (kind is not None or _guess(let, 1) is int)


def _may_be_long(key: Domain) -> bool:
    return str in key.kinds and not (key.known and len(key.known[0]) < LONG_KEY)


def _key_guards(let: Let) -> list[str]:
    if let.operand(0).is_own_map and _guess(let, 1) is int:
        return _guards(let, dict, int)
    return _guards(let, dict, str) + [f"len(b) < {LONG_KEY}"] * _may_be_long(let.operand(1))


def keyed(template: str) -> Template:
    """For a map and a key that are proved to fit. A long key is paid for."""
    paying = f"(b if len(b) < {LONG_KEY} else paid_key(meter, b))"
    return lambda let: template.format(key=paying if _may_be_long(let.operand(1)) else "b")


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
        replaces, appends = " and ".join(guards + within(let)), " and ".join([*guards, f"b == {_length(let)}"])
        fast = f"if {replaces}: t[b] = c\nelif {appends}: t.append(c)"
    else:
        fast = f"if {' and '.join([*_key_guards(let), 'c is not None'])}: t[b] = c"
    return f"{fast}\nelse: put(meter, t, b, c)"


def take(let: Let) -> str:
    return "t.pop(b, None)" if (let.operand(0).kinds, let.operand(1).kinds) == (MAP, STRING) else "take(meter, t, b)"


def paid(making: str) -> Template:
    def template(let: Let) -> str:
        # A character that is not ASCII takes up to four bytes, and a member of an array eight.
        kinds = let.operand(0).kinds
        is_large = "4 * len(t) > small" if kinds == ARRAY else "len(t) > small"
        return f"t = {making}\nif {is_large}{' or not t.isascii()' * (kinds == STRING)}: pay_for(meter, t)"

    return template


def cut(let: Let) -> str:
    start, end = let.operand(1), let.operand(2)
    return "t = a[b:c]" if end.low >= 0 and end.high - start.low <= SMALL // 4 else paid("a[b:c]")(let)


def extend(let: Let) -> str:
    """The fixed cost of a join covers a few members, or a few characters if all are ASCII."""
    kinds, known = let.operand(0).kinds & let.operand(1).kinds, let.operand(1).known
    if not let.operand(0).kinds == let.operand(1).kinds == kinds or len(kinds) > 1:
        in_place = "if type(t) is type(b) and type(t) in (str, list):\n pay_to_append(meter, t, b)\n t += b"
        return f"{in_place}\nelse: t = add(meter, t, b)"
    if kinds == {bytes}:
        return "t = BytesIO(t)\nt = append_bytes(meter, t, b)"
    if kinds == ARRAY:
        return f"if len(b) > {SMALL // 8} or len(t) + len(b) > size: pay_to_append(meter, t, b)\nt += b"
    is_short = known and len(known[0]) <= SMALL and known[0].isascii()
    is_dear = "not t.isascii()" if is_short else "len(b) > small or not (t.isascii() and b.isascii())"
    return f"if {is_dear}: pay_to_append(meter, t, b)\nt += b\nif len(t) > size: pay_for(meter, t)"


def sparse_record(let: Let) -> str:
    nullable = [f"operand_{position}" for position in range(1, len(let.args), 2) if let.operand(position).kinds & NULL]
    test = " or ".join(f"{hole} is None" for hole in nullable) if 0 < len(nullable) <= 4 else "None in t.values()"
    return f"t = {{**rest}}\nif {test}: t = without_nulls(meter, t)"


def charge_passes(let: Let) -> str:
    test, count = ("b > 0", "b") if let.operand(0).low == let.operand(0).high == 0 else ("b > a", "(b - a)")
    return f"if {test}:\n _ = meter.steps - {count} * c\n meter.steps = _\n if _ < 0: meter.exhausted()"
