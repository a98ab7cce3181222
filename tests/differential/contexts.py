"""Random contexts. A key's name says what it should hold; now and then it is missing or holds something else."""

FIELDS = {
    "int": ["n", "i", "j"],
    "float": ["x"],
    "bool": ["ok"],
    "string": ["s", "t"],
    "[int]": ["xs"],
    "array": ["rows"],
    "map": ["m"],
    "map<int>": ["counts"],
}
EDGES = [2**63 - 1, 2**63 - 2, -(2**63), -(2**63) + 1, 2**62, -(2**62), 2**32, 2**31 - 1, 3037000500, 2**53 + 1]
WORDS = ["", "a", "b", "user", "tool", "a,b", "Añ€", "x y", "12"]
# No map here has two keys and no float is whole: the Rust VM would print and compare those in its own way.
JUNK = [None, None, True, False, 0, 1, -3, 1.5, "", "7", [], [1], [None], {}, {"n": 1}]


def context(random, faults, depth=0):
    """`faults` is the chance that a field is missing, and also that it is mistyped."""
    return {
        key: value(random, kind, faults, depth)
        for kind, keys in FIELDS.items()
        for key in keys
        if random.random() >= faults and (depth < 2 or kind not in ("map", "array"))
    }


def value(random, kind, faults, depth):
    if random.random() < faults:
        return random.choice(JUNK)
    size = random.choice([0, 1, 2, 3, 3, 4])
    match kind:
        case "int":
            return random.choice(EDGES) if random.random() < 0.12 else random.randint(-2, 6)
        case "float":
            return random.randint(-8, 8) + 0.25
        case "bool":
            return random.random() < 0.5
        case "string":
            return random.choice(WORDS)
        case "[int]":
            return [value(random, "int", faults, depth) for _ in range(size)]
        case "array":
            return [value(random, "map", faults, depth) for _ in range(size)]
        case "map<int>":
            return {key: value(random, "int", faults, depth) for key in random.sample(WORDS, size)}
    return context(random, faults, depth + 1)
