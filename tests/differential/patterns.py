"""Compares generated regular expressions, valid and broken, with the Rust VM.

    RSS_REFERENCE=... python -m tests.differential.patterns 20000

Each pattern on which the two differ is made small and printed.
"""

import sys
import tempfile
from pathlib import Path
from random import Random

import rsshost
from tests.reference import Reference

SOURCE = """use re;
pub fn run(pattern: string, text: string) -> array {
    [re::captures(pattern, text), re::split(pattern, text), re::replace(pattern, text, "<$0|$1|${n}|${é}>")]
}"""
LITERALS = [*"aaabbAZ00123,-_ #}]<>:=!&~é\u212a\n\t\u00a0", "ab", "🙂"]
ESCAPES = r"""\d \D \s \S \w \b \B \A \z \< \> \b{start} \b{end} \b{start-half} \b{end-half} \n \r \t \a \f \v
    \x41 \x{41} \x{e9} \xe9 \u0041 \u{41} \U00000041 \pN \p{Lu} \PL \p{Greek} \p{sc=Latin} \p{sc!=Latin} \. \* \+ \?
    \( \) \[ \] \{ \} \| \^ \$ \\ \- \# \& \~ \/ \" \% \! \, \: \= \_ \@ . . ^ $""".split()  # noqa: SIM905
REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{0}", "{1}", "{1,}", "{0,2}", "{1,2}?", "{2}?", "{ 1, 2 }", "{02}"]
OPENINGS = ["(", "(", "(?:", "(?:", "(?P<n>", "(?<n>", "(?<é>", "(?<a.b[0]>", "(?i:", "(?x:", "(?-u:", "(?U:", "(?s-i:"]
FLAGS = ["(?i)", "(?x)", "(?m)", "(?s)", "(?U)", "(?R)", "(?mR)", "(?-i)", "(?-x)", "(?-u)", "(?u)", "(?ix)", "(?-U)"]
IN_CLASSES = ["a-z", "0-9", "A-Z", "--", "&&", "~~", "[:alpha:]", "[:^digit:]", "+--", "é-ü", *"*+?(){|^$-"]
SLIPS = [
    *"()[]{}\\|*?^-, ",
    "(?",
    "{,2}",
    "{2,1}",
    "(?=",
    "(?<!",
    "(?#",
    "(?>",
    "(?P=n)",
    r"\1",
    r"\0",
    r"\Z",
    "\\ ",
    "(?a)",
]


def pattern(random, depth=0):
    """As a list of pieces, so that it can be made smaller."""
    pieces = []
    for _ in range(random.randint(0 if depth else 1, 4)):
        match random.choices(range(7), [8, 5, 3 * (depth < 2), 3, 1, 1.5, 0.4])[0]:
            case 0:
                pieces.append(random.choice(LITERALS))
            case 1:
                pieces.append(random.choice(ESCAPES))
            case 2:
                pieces += random.choice(OPENINGS), *pattern(random, depth + 1), ")"
            case 3:
                pieces += character_class(random)
            case 4:
                pieces.append("|")
            case 5:
                pieces.append(random.choice(FLAGS))
            case 6:
                pieces.append(random.choice(SLIPS))
        while random.random() < 0.33:
            pieces.append(random.choice(REPEATS))
    return pieces


def character_class(random):
    pieces = [random.choice(["[", "[", "[^"])]
    for _ in range(random.randint(1, 4)):
        kind = random.choice([LITERALS, LITERALS, ESCAPES, IN_CLASSES, IN_CLASSES, None])
        pieces += [random.choice(kind)] if kind else character_class(random)
    return [*pieces, "]"]


def roughened(random, pieces):
    """Some patterns get blanks, which `(?x)` allows even inside a construct, or lose a character."""
    if random.random() < 0.6:
        return pieces
    characters = list("".join(pieces))
    if characters and random.random() < 0.3:
        del characters[random.randrange(len(characters))]
    for _ in range(random.randint(0, 4)):
        characters.insert(random.randint(0, len(characters)), random.choice([" ", " ", "\n", "\u2003", "#é}]\n"]))
    return ["(?x)" * (random.random() < 0.7), *characters]


def main(count, seed=0):
    random, vm = Random(seed), Reference()
    path = Path(tempfile.mkdtemp(), "patterns.rss")
    path.write_text(SOURCE, "utf-8")
    policy = rsshost.load(path)

    def answers(pieces, text):
        arguments = ["".join(pieces), "".join(text)]
        theirs = vm.ask(path, entry="run", args=arguments, reuse=True)
        try:
            return policy.call("run", *arguments), theirs.get("value", "refused")
        except rsshost.ScriptError:
            return "refused", theirs.get("value", "refused")

    def shrunk(items, differs):
        for width in 3, 2, 1, 2, 1:
            for at in reversed(range(len(items))):
                items = fewer if differs(fewer := items[:at] + items[at + width :]) else items
        return items

    def differs(pieces, text):
        ours, theirs = answers(pieces, text)
        return ours != theirs

    found, valid = set(), 0
    for _ in range(count):
        pieces = roughened(random, pattern(random))
        text = random.choices([*LITERALS, "\r\n", "*", "^", "["], k=random.randint(0, 12))
        ours, theirs = answers(pieces, text)
        valid += theirs != "refused"
        if ours != theirs:
            pieces = shrunk(pieces, lambda fewer, text=text: differs(fewer, text))
            text = shrunk(text, lambda fewer, pieces=pieces: differs(pieces, fewer))
            if (whole := "".join(pieces)) not in found:
                found.add(whole)
                print(f"{whole!r} on {''.join(text)!r}: ours, then theirs:", *answers(pieces, text))
    print(f"{count} patterns, {valid} valid, {len(found)} differences")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
