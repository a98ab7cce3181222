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
"""
# A is any array, M any map, S any string and K any key of an array; a repeated letter is chosen again.
STEPS = [
    *("A = A;", "A = push(A, i);", "A = deep(A, 1);", "A = A.copy()[0:2];", "A = note(i);", "keep(A);", "A = [i];"),
    *("a[a.length] = i;", "b[b.length] = i;", "a[0] = i;", "a = a + [i];", "b = a + [i];", "seen[seen.length] = A;"),
    *(
        "M = M;",
        "M = grow(M, i);",
        "M[K] = A;",
        "A = M[K].copy();",
        "seen[seen.length] = M;",
        "M = {p: A, q: A, t: S};",
    ),
    *("a = m.p; a[a.length] = i; m.p = a;", "b = n[key].copy(); b[0] = i; n[key] = b;", "key = K;"),
    *("a = m.p.copy(); a[0] = i; if i == 1 { continue; } m.p = a;", "a = m.q.copy(); a[0] = i; n.q = a; m.q = b;"),
    *('s = m.t.copy(); s = s + "x"; m.t = s;', 'S = S + "y";', "S = S;", "M.t = S;", "seen[seen.length] = S;"),
    *("print(A);", "print(M);", "for j in 0..A.length { total += j; }"),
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

    returned = ", ".join(random.sample(["a", "b", "m", "n", "s", "t", "seen", "note(1)"], random.randint(1, 5)))
    source = f"""{HELPERS}
        fn work(m: map, n: map, a: array, b: array, s: string, t: string, seen: array, key: string) -> array {{
            let mut total = 0;
            for i in 0..3 {{ {block(2)} }}
            [total, {returned}]
        }}
        pub fn run(c: map) -> array {{ work(c, {{p: [1], q: [2], t: ""}}, c.p, [3], "s", c.t, [], "p") }}"""
    return Case({"main.rss": source}, [{"p": [7], "q": [8, 9], "t": "t"}] * 2)
