"""Every operation, with its Python. Templates name only what `runtime.namespace` holds, and never any script text.

Lowering uses the general ops, which take operands of any kind; their costs are in steps. `prove` swaps in the special
ones where it can, and those count on what it proved.
"""

from functools import partial

from rsshost.compile import templates
from rsshost.compile.facts import ARRAY, BOOL, FLOAT, INT, MAP, RAW, STRING
from rsshost.compile.ir import Let, Op, constant
from rsshost.compile.templates import (
    arithmetic,
    by_key,
    division,
    guarded,
    is_one_of,
    is_unusual,
    keyed,
    paid,
    truncating,
    within,
)
from rsshost.runtime.values import ANY, NUMBER, Callable

MOVE = Op("t = a", pure=True, keeps=0)
# A move that is not put off or merged.
IDENTITY = Op("t = a")

# Kinds. `b` is a set of them, and a check's `c` says what was expected.
CHECK = Op(lambda let: f"if not ({is_one_of(let)}): mismatch(a, c)")
# An int as a float, and any other value as it is.
WIDEN = Op("t = a + 0.0 if type(a) is int else a", pure=True, keeps=0)
IS = Op(lambda let: f"t = {is_one_of(let)}", 1, BOOL, pure=True)
SAME_KIND = Op("t = type(a) is type(b)", 0, BOOL, pure=True)
NOT_NULL = Op("t = a is not None", 0, BOOL, pure=True)
KIND_NAME = Op("t = KIND_NAMES[type(a)]", 0, STRING, pure=True)
ADMIT = Op(templates.admit, pure=True)
# The raw `a` as a plain value if it is of the one kind `b`; else null, or `c` if there is one.
NARROW = Op(templates.narrow, pure=True, keeps=2)
# Whether the raw `a` is anything but a plain value of the one kind `b`.
UNUSUAL = Op(lambda let: f"t = {is_unusual('a', constant(let.args[1]))}", 0, BOOL, pure=True)
ADMIT_UNUSUAL = Op("t = admit(meter, a)")
OR_ELSE = Op("t = b if a is None else a", pure=True, keeps=0)

# Operators
NOT = Op("t = not a", 0, BOOL, pure=True)
EQUAL = Op(guarded(templates.SAME_TEXT, "equal(meter, a, b)", str, str), 1, BOOL)
SAME = Op("t = a == b", 0, BOOL, pure=True)
SAME_TEXT = Op(f"t = {templates.SAME_TEXT}", 0, BOOL, pure=True)
SAME_SCALAR = Op("t = type(a) is type(b) and a == b", 0, BOOL, pure=True)
ADD = Op(arithmetic("+", "add"), 2, NUMBER | {str, bytes, list}, fresh=True)
SUBTRACT = Op(arithmetic("-", "subtract"), 2, NUMBER)
MULTIPLY = Op(arithmetic("*", "multiply"), 4, NUMBER)
DIVIDE = Op(division("//", "divide"), 4, NUMBER)
REMAINDER = Op(division("%", "remainder"), 4, NUMBER)
NEGATE = Op("t = negate(a)", 6, NUMBER)
LESS = Op(guarded("a < b", "less(meter, a, b)", int, int), 1, BOOL)
AT_MOST = Op(guarded("a <= b", "at_most(meter, a, b)", int, int), 1, BOOL)
GREATER = Op(guarded("a > b", "greater(meter, a, b)", int, int), 1, BOOL)
AT_LEAST = Op(guarded("a >= b", "at_least(meter, a, b)", int, int), 1, BOOL)
NUMBER_TEXT = Op("t = number_text(meter, a)", 10, ANY - NUMBER, pure=True, keeps=0)
INT_TEXT = Op("t = str(a)", 0, STRING, pure=True)
# On ints these are exact, so the result may need WRAP.
PLUS = Op("t = a + b", pure=True)
MINUS = Op("t = a - b", pure=True)
TIMES = Op("t = a * b", pure=True)
WRAP = Op(templates.wrap, 0, INT, pure=True)
# `b` is positive.
QUOTIENT = Op(truncating("//"), 0, INT, pure=True)
MODULO = Op(truncating("%"), 0, INT, pure=True)
RATIO = Op("t = a / b if b else divide(meter, a, b)", 0, FLOAT, pure=True)
BELOW = Op("t = a < b", 0, BOOL, pure=True)
NOT_ABOVE = Op("t = a <= b", 0, BOOL, pure=True)
# Fails as `+` does, unless the two are of one kind.
JOINABLE = Op("if type(a) is not type(b): add(meter, a, b)")
CONCAT = Op(paid("a + b"), pure=True, fresh=True)
EXTEND = Op(templates.extend, in_place=True)
PREPEND = Op("t = prepend(meter, t, b)", in_place=True)

# Reading collections. INDEX, GET and the two AT give a raw member.
LENGTH = Op("t = len(a)", 1, INT, pure=True)
HAS = Op(by_key("b in a", "has(meter, a, b)"), 1, BOOL)
HAS_KEY = Op(keyed("t = {key} in a"), 0, BOOL, pure=True)
HAS_POSITION = Op(lambda let: f"t = {' and '.join(within(let))}", 0, BOOL, pure=True)
INDEX = Op(templates.index, 3, RAW)
# `b` is below the length of `a`, whose kind is not known.
INDEX_BELOW = Op(partial(templates.index, bounded=True), 0, RAW)
PEEK = Op(by_key("a.get(b)", "None if a is None else peek(meter, a, b)"), 4, RAW)
GET = Op(keyed("t = a.get({key})"), 0, RAW, pure=True)
AT = Op("t = a[b]", 0, RAW, pure=True)
AT_OR_NULL = Op(lambda let: f"t = a[b] if {' and '.join(within(let))} else None", 0, RAW, pure=True)
KEYS = Op("t = keys(meter, a)", 40, ARRAY, fresh=True)
LOOP_KEYS = Op("t = loop_keys(meter, a)", 60, ARRAY)
SLICE = Op("t = cut(meter, a, b, c)", 15, STRING | ARRAY | {bytes}, fresh=True)
# `b` is not negative.
CUT = Op(templates.cut, fresh=True)
TRIM = Op("t = trim(meter, t, b, c)", in_place=True)
REST = Op("t = a[b:]", pure=True)
RANGE = Op("t = range(a, b)", pure=True)

# Windows. The first `b` members of `a` are gone; these say whether an op with `c` can do without cutting them off.
WINDOW_HAS = Op("t = type(c) is int and 0 <= c < len(a) - b", 0, BOOL, pure=True)
WINDOW_TAKES = Op("t = type(a) is list and type(c) is int and 0 <= c <= len(a) - b", 0, BOOL, pure=True)
WINDOW_SPANS = Op("t = type(c) is type(d) is int and c >= 0 and d >= 0", 0, BOOL, pure=True)
WINDOW_JOINS = Op("t = type(a) is type(c) and len(a) + len(c) <= size", 0, BOOL, pure=True)
WINDOW_DIFFERS = Op("t = len(a) - b > length_hint(c)", 0, BOOL, pure=True)
SHIFT = Op("t = a + b if b else a", pure=True)
# Whether `a[b:c]` runs to the end, and is the larger part. A smaller one is cut, so that room is given back.
_ARE_BOUNDS = "type(a) in (list, str, bytes) and type(b) is type(c) is int"
IS_REST = Op(f"t = {_ARE_BOUNDS} and 0 <= 2 * b <= len(a) <= c", 0, BOOL, pure=True)

# Making and writing collections. Maps take keys and values in turn; a RECORD's keys are distinct strings.
BUILD_ARRAY = Op("t = [*rest]", 4, ARRAY, pure=True, keeps=0, fresh=True)
BUILD_MAP = Op("t = build_map(meter, *rest)", 4, MAP, keeps=0, fresh=True)
RECORD = Op("t = {**rest}", 0, MAP, pure=True, keeps=0, fresh=True)
SPARSE_RECORD = Op(templates.sparse_record, 0, MAP, pure=True, keeps=0, fresh=True)
PUT = Op(templates.put, 12, ARRAY | MAP, keeps=1, in_place=True)
# Like PUT, but also holds the collection to the size limit.
PUT_WITHIN_SIZE = Op("put(meter, t, b, c)", 12, ARRAY | MAP, keeps=1, in_place=True)
SET_KEY = Op(keyed("t[{key}] = c"), 0, MAP, pure=True, keeps=1, in_place=True)
APPEND = Op("t.append(b)", 0, ARRAY, pure=True, keeps=1, in_place=True)
TAKE = Op(templates.take, 1, pure=True, in_place=True)
OWN = Op("t = own(meter, a)", fresh=True)

# The ledger, which is `a`. See `tracking`.
SHARED_LEDGER = Op("t = meter.ledger")
MAY_LODGE = Op("t = a or (b and length_hint(c) > d)", pure=True)
LODGE = Op("lodge(meter, a, *rest)")
RECLAIM = Op("t = reclaim(meter, a, *rest)")
FORGET = Op("forget(a, b)")
# Before a WITHDRAW from the cell `b`, which may copy it.
FORGET_SHARED = Op("if b not in meter.owned: forget(a, meter.cells[b])")
WATCHER = Op("t = a, b, (*rest,)", pure=True)

# Calls. After the callee come the depth and the arguments.
CALL = Op("t = a(meter, *rest)", 4, keeps=2)
# `b` is the variable's name and `c` the count of arguments.
_CHECK_CALLEE = "if type(a) is not Callable or a.arity != c: miscalled(a, b, c)"
CALL_VALUE = Op(f"{_CHECK_CALLEE}\nt = a.code(meter, d, a, *rest)", 6, keeps=4)
CALL_BUILTIN = Op(lambda let: f"t = a({'meter, ' * constant(let.args[0]).metered}*rest)", keeps=1)
CALL_ON_SIMPLE = Op("t = a(meter, b, is_simple=True)")
CALL_HOST = Op("t = call_host(meter, a, *host[a], *rest)")
CLOSURE = Op("t = Callable(*rest)", 30, frozenset({Callable}), pure=True, keeps=3, fresh=True)
CAPTURE = Op("t = a.captures[b]", 2, pure=True)
DEFINED = Op("if a is None: undefined(b)", 1)
EXPORT = Op("t = export(meter, a)")

# Deep calls. HAND_OVER takes a function's twin and its parameters; the two SUSPEND are a twin's calls.
PLAN_CALLS = Op("plan_calls(meter)")
HAND_OVER = Op("if b > meter.shallow: return descend(meter, b, a(meter, b, *rest))")
SUSPEND = Op("t = yield a(meter, *rest)")
SUSPEND_VALUE = Op(f"{_CHECK_CALLEE}\nt = yield a.code(meter, d, a, *rest)")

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
START_CELLS = Op("meter.cells = [*a]\nmeter.owned = set()\nmeter.ledger = {}")
# Adds to the fixed cost of the block that it stands in, and is then dropped.
COST = Op("pass")
CHARGE = Op("_ = meter.steps - a\nmeter.steps = _\nif _ < 0: meter.exhausted()")
# For a loop from `a` up to `b`.
CHARGE_PASSES = Op(templates.charge_passes)
# Fails if the depth `a` leaves no room for a call.
DESCEND = Op("if a >= b: too_deep(b)", 1)

# Probes. `a` is the index of a node.
PROBE = Op("observe(nodes[a], b)")
PROBE_COPY = Op("if b is not c: observe(nodes[a], Copied(b, c))")
# Names a collection for PROBE_COPY, without holding it.
PROBE_ORIGINAL = Op("t = a")


def is_fresh(let: Let) -> bool:
    return let.op.fresh or (let.op is CALL_BUILTIN and constant(let.args[0]).makes is not None)
