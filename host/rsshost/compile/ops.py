"""Every operation, with its Python. Templates name only what `runtime.namespace` holds, and never any script text.

Lowering uses the general ops, which take operands of any kind; their costs are in steps. `prove` swaps in the special
ones where it can, and those count on what it proved.
"""

from collections.abc import Callable

from rsshost.compile.facts import ARRAY, BOOL, FLOAT, INT, MAP, NULL, RAW, STRING
from rsshost.compile.ir import Let, Op, constant
from rsshost.runtime.namespace import SMALL
from rsshost.runtime.values import ANY, KIND_NAMES, MAX_INT, MIN_INT, NUMBER, Kinds
from rsshost.runtime.values import Callable as RssCallable


def _guarded(fast: str, slow: str, *kinds: type | None) -> Callable[[Let], str]:
    """Take the fast way when the operands have these kinds, testing those that are not proved."""

    def template(let: Let) -> str:
        tests = [
            f"type({hole}) is {kind.__name__}"
            for position, (hole, kind) in enumerate(zip("abc", kinds, strict=False))
            if kind and let.operand(position).kinds != {kind}
        ]
        return f"t = ({fast}) if {' and '.join(tests)} else {slow}" if tests else f"t = {fast}"

    return template


def _division(symbol: str, slow: str) -> Callable[[Let], str]:
    return _guarded(f"a {symbol} b if a >= 0 and b > 0 else {slow}", slow, int, int)


def _is_not(name: str, kind: type) -> str:
    """A test on a raw member, which only a plain value of the kind fails."""
    return f"type({name}) is not {kind.__name__}" + (f" or {name}.bit_length() > 63" if kind is int else "")


def _is_one_of(let: Let) -> str:
    kinds: Kinds = constant(let.args[1]) & let.operand(0).kinds
    guess = getattr(let.args[0], "guess", None)
    ordered = sorted((kind for kind in KIND_NAMES if kind in kinds), key=lambda kind: kind is not guess)
    return " or ".join("a is None" if kind in NULL else f"type(a) is {kind.__name__}" for kind in ordered) or "False"


def _admit(let: Let) -> str:
    guess = let.target and let.target.guess
    unusual = _is_not("t", guess) if guess else f"type(t) not in PLAIN and ({_is_not('t', int)})"
    return f"t = a\nif ({unusual}) and t is not None: t = admit(meter, t)"


def _narrow(let: Let) -> str:
    kind = constant(let.args[1])
    absent = f"t is None or (t := narrow(meter, t, {kind.__name__})) is None"
    return f"t = a\nif ({_is_not('t', kind)}) and ({absent}): t = {'c' if len(let.args) > 2 else None}"


def _wrap(let: Let) -> str:
    exact = let.operand(0)
    below, above = exact.low < MIN_INT, exact.high > MAX_INT
    test = (
        f"t < {MIN_INT}" if below and not above else f"t > {MAX_INT}" if above and not below else "t.bit_length() > 63"
    )
    return f"t = a\nif {test}: t = wrap(t)"


def _within(let: Let) -> str:
    return "b < len(a)" if let.operand(1).kinds == INT and let.operand(1).low >= 0 else "b >= 0 and b < len(a)"


def _index(let: Let) -> str:
    if let.operand(1).kinds == INT or dict not in let.operand(0).kinds:
        sequence = str if let.operand(0).kinds == STRING else list
        slow = "index(meter, a, b)"
        return _guarded(f"a[b] if {_within(let)} else {slow}", slow, sequence, int)(let)
    return _guarded("a.get(b)", "None", dict, str)(let) + "\nif t is None: t = index(meter, a, b)"


def _put(let: Let) -> str:
    by_position = let.operand(1).kinds == INT or dict not in let.operand(0).kinds
    guards = "".join(
        f"type({hole}) is {kind.__name__} and "
        for position, (hole, kind) in enumerate(zip("tb", (list, int) if by_position else (dict, str), strict=True))
        if let.operand(position).kinds != {kind}
    )
    if by_position:
        fast = f"if {guards}b >= 0 and b < len(t): t[b] = c\nelif {guards}b == len(t): t.append(c)"
    else:
        fast = f"if {guards}c is not None: t[b] = c"
    return f"{fast}\nelse: put(meter, t, b, c)"


def _take(let: Let) -> str:
    return "t.pop(b, None)" if (let.operand(0).kinds, let.operand(1).kinds) == (MAP, STRING) else "take(meter, t, b)"


def _cut(let: Let) -> str:
    start, end = let.operand(1), let.operand(2)
    return "t = a[b:c]" if end.low >= 0 and end.high - start.low <= SMALL else _paid("t = a[b:c]")


def _charge_passes(let: Let) -> str:
    test, count = ("b > 0", "b") if let.operand(0).low == let.operand(0).high == 0 else ("b > a", "(b - a)")
    return f"if {test}:\n meter.steps -= {count} * c\n if meter.steps < 0: meter.exhausted()"


def _paid(template: str) -> str:
    return f"{template}\nif len(t) > small: made(meter, t)"


MOVE = Op("t = a", pure=True, keeps=0)

# Kinds. `b` is a set of them, and a check's `c` says what was expected.
CHECK = Op(lambda let: f"if not ({_is_one_of(let)}): mismatch(a, c)")
IS = Op(lambda let: f"t = {_is_one_of(let)}", 1, BOOL, pure=True)
NOT_NULL = Op("t = a is not None", 0, BOOL, pure=True)
KIND_NAME = Op("t = KIND_NAMES[type(a)]", 0, STRING, pure=True)
ADMIT = Op(_admit, pure=True)
# The raw `a` as a plain value if it is of the one kind `b`; else null, or `c` if there is one.
NARROW = Op(_narrow, pure=True, keeps=2)
OR_ELSE = Op("t = b if a is None else a", pure=True, keeps=0)

# Operators
NOT = Op("t = not a", 0, BOOL, pure=True)
_SAME_TEXT = "(len(a) < 256 or scanned(meter, a, b)) and a == b"
EQUAL = Op(_guarded(_SAME_TEXT, "equal(meter, a, b)", str, str), 1, BOOL)
SAME = Op("t = a == b", 0, BOOL, pure=True)
SAME_TEXT = Op(f"t = {_SAME_TEXT}", 0, BOOL, pure=True)
SAME_SCALAR = Op("t = type(a) is type(b) and a == b", 0, BOOL, pure=True)
ADD = Op("t = add(meter, a, b)", 2, NUMBER | {str, bytes, list}, fresh=True)
SUBTRACT = Op("t = subtract(meter, a, b)", 2, NUMBER)
MULTIPLY = Op("t = multiply(meter, a, b)", 4, NUMBER)
DIVIDE = Op(_division("//", "divide(meter, a, b)"), 4, NUMBER)
REMAINDER = Op(_division("%", "remainder(meter, a, b)"), 4, NUMBER)
NEGATE = Op("t = negate(a)", 6, NUMBER)
LESS = Op(_guarded("a < b", "less(meter, a, b)", int, int), 1, BOOL)
AT_MOST = Op(_guarded("a <= b", "at_most(meter, a, b)", int, int), 1, BOOL)
GREATER = Op(_guarded("a > b", "greater(meter, a, b)", int, int), 1, BOOL)
AT_LEAST = Op(_guarded("a >= b", "at_least(meter, a, b)", int, int), 1, BOOL)
NUMBER_TEXT = Op("t = number_text(meter, a)", 10, ANY - NUMBER, pure=True, keeps=0)
INT_TEXT = Op("t = str(a)", 0, STRING, pure=True)
# On ints these are exact, so the result may need WRAP.
PLUS = Op("t = a + b", pure=True)
MINUS = Op("t = a - b", pure=True)
TIMES = Op("t = a * b", pure=True)
WRAP = Op(_wrap, 0, INT, pure=True)
# `b` is positive.
QUOTIENT = Op(lambda let: "t = a // b" + " if a >= 0 else -(-a // b)" * (let.operand(0).low < 0), 0, INT, pure=True)
MODULO = Op(lambda let: "t = a % b" + " if a >= 0 else -(-a % b)" * (let.operand(0).low < 0), 0, INT, pure=True)
RATIO = Op("t = a / b if b else divide(meter, a, b)", 0, FLOAT, pure=True)
BELOW = Op("t = a < b", 0, BOOL, pure=True)
NOT_ABOVE = Op("t = a <= b", 0, BOOL, pure=True)
CONCAT = Op(_paid("t = a + b"), fresh=True)
EXTEND = Op("t += b\nif len(b) > small or len(t) > size: grown(meter, t, b)", in_place=True)

# Reading collections. INDEX, GET and the two AT give a raw member.
LENGTH = Op("t = len(a)", 1, INT, pure=True)
HAS = Op(_guarded("b in a", "has(meter, a, b)", dict, str), 1, BOOL)
HAS_KEY = Op("t = b in a", 0, BOOL, pure=True)
HAS_POSITION = Op(lambda let: f"t = {_within(let)}", 0, BOOL, pure=True)
INDEX = Op(_index, 3, RAW)
PEEK = Op(_guarded("a.get(b)", "peek(meter, a, b)", dict, str), 4, RAW)
GET = Op("t = a.get(b)", 0, RAW, pure=True)
AT = Op("t = a[b]", 0, RAW, pure=True)
AT_OR_NULL = Op(lambda let: f"t = a[b] if {_within(let)} else None", 0, RAW, pure=True)
KEYS = Op("t = keys(meter, a)", 40, ARRAY, fresh=True)
LOOP_KEYS = Op("t = loop_keys(meter, a)", 60, ARRAY)
SLICE = Op("t = cut(meter, a, b, c)", 15, STRING | ARRAY | {bytes}, fresh=True)
# `b` is not negative.
CUT = Op(_cut, fresh=True)
REST = Op("t = a[b:]", pure=True)
RANGE = Op("t = range(a, b)", pure=True)

# Making and writing collections. Maps take keys and values in turn; a RECORD's keys are distinct strings.
BUILD_ARRAY = Op("t = [*rest]", 4, ARRAY, pure=True, keeps=0, fresh=True)
BUILD_MAP = Op("t = build_map(meter, *rest)", 4, MAP, keeps=0, fresh=True)
RECORD = Op("t = {**rest}", 0, MAP, pure=True, keeps=0, fresh=True)
SPARSE_RECORD = Op(
    "t = {**rest}\nif None in t.values(): t = without_nulls(meter, t)", 0, MAP, pure=True, keeps=0, fresh=True
)
PUT = Op(_put, 12, ARRAY | MAP, keeps=1, in_place=True)
# Like PUT, but also holds the collection to the size limit.
PUT_WITHIN_SIZE = Op("put(meter, t, b, c)", 12, ARRAY | MAP, keeps=1, in_place=True)
SET_KEY = Op("t[b] = c", 0, MAP, pure=True, keeps=2, in_place=True)
APPEND = Op("t.append(b)", 0, ARRAY, pure=True, keeps=1, in_place=True)
TAKE = Op(_take, 1, pure=True, in_place=True)
OWN = Op("t = own(meter, a)", fresh=True)

# Calls. After the callee come the depth and the arguments.
CALL = Op("t = a(meter, *rest)", 4, keeps=2)
# `b` is the variable's name and `c` the count of arguments.
CALL_VALUE = Op(
    "if type(a) is not Callable or a.arity != c: miscalled(a, b, c)\nt = a.code(meter, d, a, *rest)", 6, keeps=4
)
CALL_BUILTIN = Op(lambda let: f"t = a({'meter, ' * constant(let.args[0]).metered}*rest)", keeps=1)
CALL_HOST = Op("t = call_host(meter, a, *host[a], *rest)")
CLOSURE = Op("t = Callable(*rest)", 30, frozenset({RssCallable}), pure=True, keeps=3, fresh=True)
CAPTURE = Op("t = a.captures[b]", 2, pure=True)
DEFINED = Op("if a is None: undefined(b)", 1)
EXPORT = Op("t = export(meter, a)")

# State beyond one function: statics, and the cells of shared variables.
GET_STATIC = Op("t = statics[a]", 1, pure=True)
# For a static that may not be set yet.
POLL_STATIC = Op("t = statics[a]", 1)
SET_STATIC = Op("statics[a] = b", keeps=1)
NEW_CELL = Op("t = len(meter.cells)\nmeter.cells.append(a)", 100, INT, keeps=0)
LOAD = Op("t = meter.cells[a]\nmeter.owned.discard(a)", 6)
# The cell may go on writing in place, so all reading of the result must end in a SETTLE before anything else runs.
BORROW = Op("t = meter.cells[a]", 3)
SETTLE = Op("t = a", keeps=0)
WITHDRAW = Op("t = meter.cells[a]\nif a not in meter.owned: t = own(meter, t)", 6, fresh=True)
RESTORE = Op("meter.cells[a] = b\nmeter.owned.add(a)", 6, keeps=1)
STORE = Op("meter.cells[a] = b\nmeter.owned.discard(a)", 6, keeps=1)
ALL_CELLS = Op("t = meter.cells")

# Limits
START = Op("meter = Meter()\nmeter.steps = a")
START_CELLS = Op("meter.cells = [*a]\nmeter.owned = set()")
MAKE_ROOM = Op("make_room(a)")
# Adds to the fixed cost of the block that it stands in, and is then dropped.
COST = Op("pass")
CHARGE = Op("meter.steps -= a\nif meter.steps < 0: meter.exhausted()")
# For a loop from `a` up to `b`.
CHARGE_PASSES = Op(_charge_passes)
# Fails if the depth `a` leaves no room for a call.
DESCEND = Op("if a >= b: too_deep(b)", 1)

# Probes. `a` is the index of a node.
PROBE = Op("observe(nodes[a], b)")
PROBE_COPY = Op("if b is not c: observe(nodes[a], Copied(b, c))")
# Names a collection without holding it.
IDENTITY = Op("t = a")
