"""Programs that pass nested collections around and write to them, which is where a write in place could show."""

from tests.differential.programs import Case

HELPERS = """
let mut shared: array = anew([0]);
fn anew(items: array) -> array { items + [] }
fn push(items: array, item: int) -> array { items[items.length] = item; items }
fn grow(m: map, n: int) -> map { let mut rows: array = m.p.copy(); rows[rows.length] = n; m.p = rows; m }
fn deep(items: array, n: int) -> array { if n > 0 => { deep(push(items, n), n - 1) } else => { items } }
fn keep(items: array) -> int { shared = items; 0 }
fn note(n: int) -> array { shared[shared.length] = n; if n == 1 => { shared } else => { [] } }
let mut book: map = {p: anew(LONG), q: anew(LONG), t: "t"};
fn jot(n: int) -> int { let mut rows: array = book.p; rows[rows.length] = n; book.p = rows; n }
fn far(n: int) -> map { if n > 0 => { far(n - 1 + 0 * jot(n)) } else => { book.copy() } }
fn part(m: map, n: int) -> array { let p: array = m.p.copy(); if n > 0 => { part(m, n - 1) } else => { p } }
fn size(m: map, n: int) -> int { if n > 0 => { size(m, n - 1) } else => { m.length } }
fn step(m: map, n: int) -> map { {p: m.p.copy() + [n], q: m.q.copy(), t: m.t.copy() + "z"} }
fn swap(m: map) -> map { {p: m.q.copy(), q: m.p.copy() + [0], t: m.t.copy()} }
fn rest(items: array) -> array { items.copy()[1:] }
fn with(m: map, key: string, items: array) -> map { m[key] = items; m }
"""
# Only what is longer than a few members is changed in place when it comes out of another collection.
LONG = list(range(20))
# A is any array, M any map, S any string and K any key of an array; a repeated letter is chosen again.
STEPS = [
    *("A = A;", "A = push(A, i);", "A = deep(A, 1);", "A = A.copy()[0:2];", "A = note(i);", "keep(A);", "A = [i];"),
    *("a[a.length] = i;", "b[b.length] = i;", "a[0] = i;", "a = a + [i];", "b = a + [i];", "seen[seen.length] = A;"),
    *("M = M;", "M = grow(M, i);", "M[K] = A;", "A = M[K].copy();", "seen[seen.length] = M;"),
    *("M = {p: A, q: A, t: S};", "a = m.p; a[a.length] = i; m.p = a;", "b = n[key].copy(); b[0] = i; n[key] = b;"),
    *("key = K;", "a = m.p.copy(); a[0] = i; if i == 1 { continue; } m.p = a;"),
    *("a = m.q.copy(); a[0] = i; n.q = a; m.q = b;", 's = m.t.copy(); s = s + "x"; m.t = s;', 'S = S + "y";'),
    *("S = S;", "M.t = S;", "seen[seen.length] = S;", "print(A);", "print(M);"),
    *("for j in 0..A.length { total += j; }", "M = step(M, i);", "m = step(m, i);", "m = swap(m);"),
    *("M = with(M, K, A);", "b = m[key].copy(); m = with(m, key, b + [i]);", "m.p = m.p.copy() + [i];"),
    *("m.q = [i] + m.q.copy();", "m.p = rest(m.p.copy());", "b = m.q.copy(); m.q = b.copy()[:-1] + [i];"),
    *("A = part(M, 1);", "total += size(M, 1);"),
    *(
        "A = M.p.copy(); for j in 0..a.length { if j < 2 { m = grow(m, a[j].copy()); } }",
        "jot(i);",
        "M = far(1);",
        "book = M;",
    ),
    *("A = book.p.copy(); jot(i);", "book = step(book.copy(), i);", "M = book.copy();", "M = o.m.copy();"),
    *("o.m = M;", "o = {m: M, a: A};", "o = {a: A, m: M};", "seen[seen.length] = o;", "o.a = A;"),
    *("m = o.m.copy(); a = m.p.copy(); a[0] = i; m.p = a; o.m = m;", "o = {m: step(o.m.copy(), i), a: o.a.copy()};"),
    *("g[0] = A;", "A = g[1].copy();", "a = g[1].copy(); a[0] = i; g[1] = a;", "g = [A, A];"),
    *("g = g.copy()[1:] + [A];", "g = [A] + g;", "g[g.length] = A;", "seen = seen + g;"),
    *("g[i % 2] = g[i % 2].copy() + [i];", "print(g);", "a = a.copy()[1:];", "A = A.copy()[i:];"),
    *("a = a.copy()[1:] + [i];", "b = b.copy()[:b.length - 1];", "a = [i] + a;", "total += A.length;"),
    *(
        "print(A[i].copy());",
        "print(A.copy()[1:3]);",
        "if A == A { total += 1; }",
        "A = A + A.copy()[:3];",
        "s = s.copy()[1:];",
    ),
    *("print(S.copy()[i:4]);", 'if S != "" { total += S.length; }', 's = "<" + s;', "S = S + S.copy()[:3];"),
    *("b = a + [i]; if b.length < 23 { a = b; }", 't = s + "-" + key; if t.length > 45 { continue; } s = t;'),
    *("b = a.copy(); if i > 1 { b = b + [i]; } b = b + [7]; if b.length < 24 { a = b; }", "total += S.length;"),
    *('t = if i == 0 => { key.copy() } else => { s + " " + key }; if t.length < 50 { s = t; }', "A = A + [i];"),
]
CHOICES = {"A": ["a", "b"], "M": ["m", "n"], "S": ["s", "t"], "K": ['"p"', '"q"']}


def aliasing(random):
    def block(depth):
        steps = []
        for _ in range(random.randint(1, 5)):
            if depth and random.random() < 0.25:
                header = random.choice(["if i > 0", "if i == 1", f"for k{depth} in 0..2"])
                steps.append(f"{header} {{ {block(depth - 1)} }}")
            else:
                steps.append("".join(random.choice(CHOICES.get(char, char)) for char in random.choice(STEPS)))
        return "\n".join(steps)

    returned = ", ".join(
        random.sample(["a", "b", "m", "n", "s", "t", "seen", "o", "g", "far(0)", "note(1)"], random.randint(1, 5))
    )
    source = f"""{HELPERS.replace("LONG", str(LONG))}
        fn work(m: map, n: map, a: array, b: array, s: string, t: string, seen: array, key: string) -> array {{
            let mut total = 0; let mut o: map = {{m: n, a: b}}; let mut g: array = [a, b];
            for i in 0..4 {{ {block(2)} }}
            [total, {returned}]
        }}
        pub fn run(c: map) -> array {{
            work(c, {{p: {LONG}, q: [2], t: ""}}, c.p, {LONG}, c.t + "s", c.t, [], "p")
        }}"""
    return Case({"main.rss": source}, [{"p": LONG[1:], "q": LONG[2:], "t": "text " * 8}] * 2)
