"""The small functions that policies are made of, in the several ways that people write them."""

KINDS = {"[int]": "array", "map<int>": "map"}

# T is the type, K its run-time kind and D a default.
READERS = [
    'if m.has(key) => { if type(m[key]) == "K" => { let v: T = m[key]; v } else => { d } } else => { d }',
    'if m.has(key) && type(m[key]) == "K" => { let v: T = m[key]; v } else => { d }',
    'if !m.has(key) || "K" != type(m[key]) => { d } else => { let v: T = m[key]; v }',
    'let mut r: T = d; if m.has(key) { if type(m[key]) == "K" { let v: T = m[key]; r = v; } } r',
    'let mut r: T = d; if m.has(key) { let kind: string = type(m[key]); if kind == "K" { r = m[key]; } } r',
    'if type(m?.[key]) == "K" => { let v: T = m[key]; v } else => { d }',
    "let right: bool = match m?.[key] { Some(K) => true, _ => false }; if right { d = m[key]; } d",
]
CARELESS_READERS = [
    "let v: T? = m?.[key]; v.unwrap_or(d)",
    "if m.has(key) => { let v: T = m[key]; v } else => { d }",
    'if type(m[key]) == "K" => { let v: T = m[key]; v } else => { d }',
    'if m.has("n") && type(m[key]) != "null" => { let v: T = m[key]; v } else => { d }',
]
ROW_READERS = [
    'if i >= 0 && i < rows.length && type(rows[i]) == "map" => { let row: map = rows[i]; row } else => { same({}) }',
    'let mut row: map = {}; if rows.has(i) { if type(rows[i]) == "map" { row = rows[i]; } } row',
]
FIXED = {
    "same": "(m: map) -> map { m.copy() }",
    "same_counts": "(m: map<int>) -> map<int> { m.copy() }",
    "same_point": "(p: Point) -> Point { p.copy() }",
    "either": "<T>(first: bool, a: T, b: T) -> T { if first => { a } else => { b } }",
    "appended": "<T>(items: [T], item: T) -> [T] { items[items.length] = item; items }",
    "same_as": "<T>(value: T) -> T { value }",
    "apply": "(f: fn(int) -> int, n: int) -> int { f(f(n)) }",
    "negate": "(n: int) -> int { -n }",
    "clamp": "(n: int, lo: int, hi: int) -> int { if n < lo => { lo } else if n > hi => { hi } else => { n } }",
    "positive": "(n: int) -> int? { if n > 0 => { n } else => { null } }",
    "counter": "(n: int) -> fn(int) -> int { let mut at = n; |k| if true => { at = at + k; at } else => { 0 } }",
}


def declaration(random, name, kind=None):
    """A library function's text after its name."""
    if name in FIXED:
        return FIXED[name]
    if name == "row_at":
        return f"(rows: array, i: int) -> map {{ {random.choice(ROW_READERS)} }}"
    body = random.choice(CARELESS_READERS if random.random() < 0.1 else READERS)
    body = body.replace("T", kind).replace("K", KINDS.get(kind, kind))
    return f"(m: map, key: string, d: {kind}) -> {kind} {{ {body} }}"
