"""Every operation, with its Python. `op.py` says what each part of a declaration means.

Lowering uses the general ops, which take operands of any kind. `prove` swaps in the special ones where it can, and
those count on what it proved. Templates name only what `runtime.namespace` holds, and never any script text.
"""

from functools import partial

from rsshost.compile import templates
from rsshost.compile.domain import ARRAY, BOOL, FLOAT, INT, MAP, RAW, SEQUENCE, STRING
from rsshost.compile.ir import Let, constant
from rsshost.compile.op import CALLEES, Op
from rsshost.compile.templates import (
    by_key,
    is_none_of,
    is_one_of,
    is_unusual,
    ordering,
    paid,
    truncating,
    within,
)
from rsshost.runtime.limits import SHORT
from rsshost.runtime.values import ANY, NUMBER, Callable

_SAME_TEXT = f"(len(a) <= {SHORT} or pay_to_compare(meter, a, b)) and a == b"
_MISMATCH = "type_mismatch"
_BAD_KEY = f"{_MISMATCH} invalid_key"
_BAD_PLACE = f"{_BAD_KEY} index_out_of_bounds"

# Families of ops that are declared alike.
_test = partial(Op, result=BOOL, pure=True)
_passing = partial(Op, aliases="operand")
_inspecting = partial(Op, aliases="nothing")
_numeric = partial(Op, result=NUMBER, raises=_MISMATCH)
_dividing = partial(_numeric, raises=f"{_MISMATCH} division_by_zero integer_overflow")
_ordering = partial(Op, cost=1, result=BOOL, raises=_MISMATCH)
_reading = partial(Op, result=RAW, reads="member", aliases="member")
_making_map = partial(Op, result=MAP, stores=slice(1, None, 2), keeps=0, fresh=True)
_putting = partial(Op, replaces="member", stores=slice(2, 3), keeps=1, in_place=True)
_calling = partial(Op, raises=CALLEES, calls=True)
_loading = partial(Op, reads="cell", aliases="cell")
_storing = partial(Op, cost=6, replaces="cell", stores=slice(1, 2), keeps=1)

MOVE = _passing("move value", "t = a", pure=True, keeps=0)
# A move that is not put off or merged.
IDENTITY = _passing("identity value", "t = a")

# Kinds
_checking = partial(_inspecting, raises=_MISMATCH, reads="kinds")
CHECK = _checking("check value KINDS EXPECTED", lambda let: f"if {is_none_of(let)}: mismatch(a, c)")
# Stands before a special op, and fails as the general one would on any other kind. FAILURE is a template that does.
DEMAND = _checking("demand value KINDS FAILURE other", lambda let: f"if {is_none_of(let)}: {constant(let.args[2])}")
# An int as a float, and any other value as it is.
WIDEN = _passing("widen value", templates.widen, pure=True, keeps=0)
IS = _test("is value KINDS", lambda let: f"t = {is_one_of(let)}", 1, reads="kinds")
SAME_KIND = _test("same_kind left right", "t = type(a) is type(b)")
NOT_NULL = _test("not_null value", "t = a is not None")
KIND_NAME = _inspecting("kind_name value", "t = KIND_NAMES[type(a)]", 0, STRING, pure=True)
# A member as it lay in a collection, as a plain value.
ADMIT = _passing("admit raw", templates.admit, pure=True)
# As ADMIT if the member is of the kind. Otherwise it gives the default, or null.
NARROW = _passing("narrow raw KIND default?", templates.narrow, pure=True, keeps=2)
# Whether the member is anything but a plain value of one of the kinds.
NOT_PLAIN = _test("not_plain raw KINDS", lambda let: f"t = {is_unusual('a', *constant(let.args[1]))}")
ADMIT_SLOWLY = _passing("admit_slowly raw", "t = admit(meter, a)")
OR_ELSE = _passing("or_else value default", "t = b if a is None else a", pure=True, keeps=0)

# Operators on values of any kind
NOT = _test("not test", "t = not a")
EQUAL = Op("equal left right", f"t = ({_SAME_TEXT}) if type(a) is str else equal(meter, a, b)", 1, BOOL)
ADD = Op("add left right", "t = add(meter, a, b)", 2, NUMBER | SEQUENCE, raises=_MISMATCH, fresh=True)
SUBTRACT = _numeric("subtract left right", "t = subtract(meter, a, b)", 2)
MULTIPLY = _numeric("multiply left right", "t = multiply(meter, a, b)", 4)
DIVIDE = _dividing("divide left right", "t = divide(meter, a, b)", 4)
REMAINDER = _dividing("remainder left right", "t = remainder(meter, a, b)", 4)
NEGATE = _numeric("negate value", "t = negate(a)", 6)
LESS = _ordering("less left right", ordering("<", "less"))
AT_MOST = _ordering("at_most left right", ordering("<=", "at_most"))
GREATER = _ordering("greater left right", ordering(">", "greater"))
AT_LEAST = _ordering("at_least left right", ordering(">=", "at_least"))
# A number as text, and any other value as it is.
NUMBER_TEXT = _passing("number_text value", "t = number_text(meter, a)", 10, ANY - NUMBER, pure=True, keeps=0)

# Operators on values whose kinds are proved
SAME = _test("same left right", "t = a == b")
SAME_TEXT = _test("same_text text other", f"t = {_SAME_TEXT}")
SAME_SCALAR = _test("same_scalar left right", "t = type(a) is type(b) and a == b")
BELOW = _test("below left right", "t = a < b")
NOT_ABOVE = _test("not_above left right", "t = a <= b")
# On ints these three are exact, so the result may need WRAP.
PLUS = Op("plus left right", "t = a + b", pure=True)
MINUS = Op("minus left right", "t = a - b", pure=True)
TIMES = Op("times left right", "t = a * b", pure=True)
WRAP = Op("wrap exact", templates.wrap, 0, INT, pure=True)
QUOTIENT = Op("quotient int positive", truncating("//"), 0, INT, pure=True)
MODULO = Op("modulo int positive", truncating("%"), 0, INT, pure=True)
# At least one of the two is a float.
RATIO = Op("ratio left right", "t = a / b if b else divide(meter, a, b)", 0, FLOAT, pure=True)
# Fails as `+` does, unless the two are of one kind.
JOINABLE = _inspecting("joinable left right", "if type(a) is not type(b): add(meter, a, b)", raises=_MISMATCH)
CONCAT = Op("concat left right", paid("a + b"), pure=True, fresh=True)
# ADD or CONCAT in place, on the left operand and on the right.
EXTEND = Op("extend left right", templates.extend, raises=_MISMATCH, in_place=True)
PREPEND = Op("prepend right left", "t = prepend(meter, t, b)", in_place=True)

# Reading collections
LENGTH = Op("length collection", "t = len(a)", 1, INT, pure=True)
HAS = Op("has collection key", by_key("b in a", "has(meter, a, b)"), 1, BOOL, raises=_BAD_KEY, reads="member")
HAS_KEY = _test("has_key map key", "t = b in a", reads="member")
HAS_POSITION = _test("has_position sequence position", lambda let: f"t = {' and '.join(within(let))}", reads="member")
INDEX = _reading("index collection key", templates.index, 3, raises=f"{_BAD_PLACE} key_not_found")
# The position is below the length of the collection, whose kind is not known.
INDEX_BELOW = _reading("index_below collection key", partial(templates.index, bounded=True), raises="key_not_found")
# `collection?.[key]`
PEEK = _reading(
    "peek collection key", by_key("a.get(b)", "None if a is None else peek(meter, a, b)"), 4, raises="invalid_key"
)
# Gives null for an absent key.
GET = _reading("get map key", "t = a.get(b)", pure=True)
# Leaves an absent key to Python's KeyError, which `Policy` translates.
FIELD = _reading("field map key", "t = a[b]", raises="key_not_found")
# The member is known to be there.
AT = _reading("at collection key", "t = a[b]", pure=True)
KEYS = _inspecting("keys collection", "t = keys(meter, a)", 40, ARRAY, raises=_MISMATCH, fresh=True)
LOOP_KEYS = _inspecting("loop_keys map", "t = loop_keys(meter, a)", 60, ARRAY, raises="invalid_key")
SLICE = Op(
    "slice sequence start end", "t = cut(meter, a, b, c)", 15, SEQUENCE, raises=_MISMATCH, aliases="slice", fresh=True
)
# A SLICE whose kinds are proved, and whose start is not negative.
CUT = Op("cut sequence start end", paid("a[b:c]"), pure=True, aliases="slice", fresh=True)
# A SLICE in place.
TRIM = Op("trim sequence start end", "t = trim(meter, t, b, c)", raises=_MISMATCH, in_place=True)
# These two give the items of a counted loop.
REST = Op("rest sequence start", "t = a[b:]", pure=True)
RANGE = Op("range start end", "t = range(a, b)", pure=True)

# For the `windows` pass. The first members of a sequence are `gone`, and each test says whether an op can do without
# cutting them off.
WINDOW_HAS = _test("window_has sequence gone key", "t = type(c) is int and 0 <= c < len(a) - b")
WINDOW_TAKES = _test(
    "window_takes sequence gone key", "t = type(a) is list and type(c) is int and 0 <= c <= len(a) - b"
)
WINDOW_SPANS = _test("window_spans sequence gone start end", "t = type(c) is type(d) is int and c >= 0 and d >= 0")
WINDOW_JOINS = _test("window_joins sequence gone other", "t = type(a) is type(c) and len(a) + len(c) <= size")
WINDOW_DIFFERS = _test("window_differs sequence gone other", "t = len(a) - b > length_hint(c)")
SHIFT = Op("shift position gone", "t = a + b if b else a", pure=True)
# Whether the slice runs to the end, and is the larger part. A smaller one is cut, so that room is given back.
_ARE_BOUNDS = "type(a) in (list, str, bytes) and type(b) is type(c) is int"
IS_REST = _test("is_rest sequence start end", f"t = {_ARE_BOUNDS} and 0 <= 2 * b <= len(a) <= c")

# Making and writing collections. A null member leaves its key out of a map.
BUILD_ARRAY = Op("build_array *members", "t = [*rest]", 4, ARRAY, pure=True, stores=slice(None), keeps=0, fresh=True)
BUILD_MAP = _making_map("build_map *keys_and_members", "t = build_map(meter, *rest)", 4, raises="invalid_key")
# In these two the keys are distinct strings. In a RECORD no member is null.
RECORD = _making_map("record *keys_and_members", "t = {**rest}", pure=True)
SPARSE_RECORD = _making_map("sparse_record *keys_and_members", templates.SPARSE_RECORD, pure=True)
PUT = _putting("put collection key member", templates.put, 12, ARRAY | MAP, raises=_BAD_PLACE)
# Like PUT, but also holds the collection to the size limit.
PUT_WITHIN_SIZE = _putting(
    "put_within_size collection key member", "put(meter, t, b, c)", 12, ARRAY | MAP, raises=_BAD_PLACE
)
SET_KEY = _putting("set_key map key member", "t[b] = c", 0, MAP, pure=True)
APPEND = Op("append array member", "t.append(b)", 0, ARRAY, pure=True, stores=slice(1, 2), keeps=1, in_place=True)
# Writes null where a member was just read.
TAKE = _inspecting("take collection key", "take(meter, t, b)", 1, pure=True, in_place=True)
# A shallow copy, which may be changed in place.
UNSHARE = Op("unshare value", "t = unshare(meter, a)", fresh=True)

# The alias table. See `alias_tracking`.
SHARED_ALIASES = Op("shared_aliases", "t = meter.aliases")
WORTH_TRACKING = Op("worth_tracking table is_owned member SHORT", "t = a or (b and length_hint(c) > d)", pure=True)
TRACK = Op("track table member is_owned holder key *references", "track(meter, a, *rest)")
CLAIM_UNIQUE = Op("claim_unique table value *references", "t = claim_unique(meter, a, *rest)")
ESCAPE = Op("escape table value", "escape(a, b)")
# Before a BORROW_MUT from the cell, which may copy its value.
ESCAPE_SHARED = Op("escape_shared table cell", "if b not in meter.owned: escape(a, meter.cells[b])")
# Sets dead variables to null. `emit` writes it out.
FORGET = Op("forget VARIABLES", "pass")
LIVE_REFERENCE = Op("live_reference value READ_KEYS *unread_keys", "t = a, b, (*rest,)", pure=True)

# Calls
CALL = _calling("call FUNCTION depth *arguments", "t = a(meter, *rest)", 4, keeps=2)
_CHECK_CALLEE = "if type(a) is not Callable or a.arity != c: miscalled(a, b, c)"
CALL_VALUE = _calling(
    "call_value callee NAME COUNT depth *arguments", f"{_CHECK_CALLEE}\nt = a.code(meter, d, a, *rest)", 6, keeps=4
)
CALL_BUILTIN = Op("call_builtin BUILTIN *arguments", templates.call_builtin, raises=CALLEES, keeps=1)
# For one that is pure, never fails and gives a scalar.
CALL_PURE = _inspecting("call_pure BUILTIN *arguments", templates.call_builtin, pure=True)
CALL_HOST = _inspecting("call_host NAME *arguments", "t = call_host(meter, a, *host[a], *rest)", raises=CALLEES)
CLOSURE = Op(
    "closure NAME FUNCTION ARITY *captures",
    "t = Callable(*rest)",
    30,
    frozenset({Callable}),
    pure=True,
    keeps=3,
    fresh=True,
)
CAPTURE = Op("capture closure POSITION", "t = a.captures[b]", 2, pure=True)
DEFINED = Op("defined closure NAME", "if a is None: undefined(b)", 1, raises="undefined_function")
# A copy for the host, which shares nothing with the script.
EXPORT = _inspecting("export value", "t = a if type(a) is str else export(meter, a)", raises="invalid_value")

# Deep calls. See `trampoline`.
PLAN_CALLS = Op("plan_calls", "plan_calls(meter)")
TRAMPOLINE = _calling(
    "trampoline GENERATOR depth *arguments", "if b > meter.shallow: return trampoline(meter, b, a(meter, b, *rest))"
)
SUSPEND = _calling("suspend FUNCTION depth *arguments", "t = yield a(meter, *rest)")
SUSPEND_VALUE = _calling(
    "suspend_value callee NAME COUNT depth *arguments", f"{_CHECK_CALLEE}\nt = yield a.code(meter, d, a, *rest)"
)

# State beyond one function: statics, and the cells of shared variables.
GET_STATIC = Op("get_static STATIC", "t = statics[a]", 1, pure=True)
# For a static that may not be set yet.
POLL_STATIC = Op("poll_static STATIC", "t = statics[a]", 1)
SET_STATIC = Op("set_static STATIC value", "statics[a] = b", replaces="static", keeps=1)
NEW_CELL = Op("new_cell value", "t = len(meter.cells)\nmeter.cells.append(a)", 100, INT, keeps=0)
LOAD = _loading("load cell", "t = meter.cells[a]\nmeter.owned.discard(a)", 6)
STORE = _storing("store cell value", "meter.cells[a] = b\nmeter.owned.discard(a)")
# The cell may go on writing in place, so all reading of the result must reach END_BORROW before anything else runs.
BORROW = _loading("borrow cell", "t = meter.cells[a]", 3)
END_BORROW = _passing("end_borrow value", "t = a", keeps=0)
# These two stand around a write in place to the value of a cell.
BORROW_MUT = _loading(
    "borrow_mut cell", "t = meter.cells[a]\nif a not in meter.owned: t = unshare(meter, t)", 6, fresh=True
)
END_BORROW_MUT = _storing("end_borrow_mut cell value", "meter.cells[a] = b\nmeter.owned.add(a)")
ALL_CELLS = Op("all_cells", "t = meter.cells")

# Limits
START = Op("start STEPS", "meter = Meter()\nmeter.steps = a")
START_CELLS = Op("start_cells values", "meter.cells = [*a]\nmeter.owned = set()\nmeter.aliases = {}")
# Adds to the fixed cost of the block that it stands in. Metering drops it.
COST = Op("cost STEPS", "pass")
CHARGE = Op("charge STEPS", "_ = meter.steps - a\nmeter.steps = _\nif _ < 0: meter.exhausted()", pays=True)
# For all the passes of a counted loop.
CHARGE_PASSES = Op("charge_passes start end STEPS", templates.charge_passes, pays=True)
# For the lookups by a string that follow. The ops on a proved map and key pay nothing themselves.
PAY_FOR_KEY = _inspecting("pay_for_key key", f"if len(a) > {SHORT}: paid_key(meter, a)", pays=True)
# For a string that may have been free to make. See `copy_on_write`.
PAY_TO_KEEP = _inspecting("pay_to_keep value", templates.pay_to_keep, pays=True)
# Fails if the depth leaves no room for a call.
CHECK_DEPTH = Op("check_depth depth LIMIT", "if a >= b: too_deep(b)", 1)

# Probes. A NODE is an index into the list of those that are probed.
PROBE = _inspecting("probe NODE value", "observe(nodes[a], b)")


def is_fresh(let: Let) -> bool:
    return let.op.fresh or (let.op is CALL_BUILTIN and constant(let.args[0]).makes is not None)
