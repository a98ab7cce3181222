"""Small changes that make a program ill-typed, or nearly."""

import re

from attrs import evolve

TYPES = r"(?:\[int\]|map<int>|\bint\??|\b(?:float|bool|string|array|map|Point)\b)"
OTHER_TYPES = [
    "int",
    "float",
    "number",
    "bool",
    "string",
    "int?",
    "[int]",
    "[string]",
    "array",
    "map",
    "map<int>",
    "Point",
]
VALUES = ["1", "1.5", '"s"', "true", "null", "[]", '[1, "a"]', "({})", "({x: 1})", "ctx.n", "ctx?.n", "(ctx.n - 1)"]
VARIABLE = r"\b[vpiwke]\d+\b"


def mutate(random, case):
    text = case.files["main.rss"]
    names = re.findall(VARIABLE, text) or ["ctx"]
    changes = [
        (r"\.copy\(\)", [""]),
        (r"\.copy\(\)", [""]),
        (rf"(?<=\()&(?={VARIABLE})", [""]),
        (r"\bmut ", [""]),
        (rf": {TYPES}(?= =)", [""]),
        (rf": {TYPES}(?= =)", [""]),
        (rf" -> {TYPES}(?= \{{)", [""]),
        (rf"(?<=p\d): {TYPES}", [""]),
        (rf"(?<=: ){TYPES}|(?<=-> ){TYPES}", OTHER_TYPES),
        (r"(?<![\w.\"])\d+(?![\w.\"])", VALUES),
        (VARIABLE, names),
        (VARIABLE, names),
        (rf"(?<!let )(?<!mut ){VARIABLE}(?!:)", VALUES),
        (r"\?\.(?=\w)", ["."]),
        (r"\.length\b", ["", ".keys", "[0]", ".n"]),
        (r" [-+*<] ", [" + ", " - ", " == ", " && "]),
        (r' \+ (?:""|\[\])(?=\))|\b(?:lib::)?same(?:_\w+)?(?=\((?!m:|p:))', [""]),
        (r"(?m)^let .*;$", [""]),
        (r"(?m)^let (?:mut )?(?=v\d+\b)", ["let mut ", "let "]),
        (r"(?m)^(?=v\d+ = )", ["let "]),
    ]
    for _ in range(random.choice([1, 1, 2, 3])):
        pattern, replacements = random.choice(changes)
        if places := list(re.finditer(pattern, text)):
            place = random.choice(places)
            text = text[: place.start()] + random.choice(replacements) + text[place.end() :]
    return evolve(case, files={**case.files, "main.rss": text})
