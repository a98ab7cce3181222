"""A check that goes on from the last one must find what a check from scratch finds."""

import random
import re

import pytest

from rsshost.checker.analyse import analyse
from rsshost.checker.rechecking import Memo
from rsshost.syntax import tree
from tests.syntax.support import mutant

# Each «a¦b» is a choice. The first of each gives no error, and most others show in a function that is unchanged.
FILES = {
    "main.rss": """use «helper¦other as helper¦missing as helper»;
«use math;¦»
use clock;
struct Inner { «n: int¦n: string¦m: int» }
struct Outer { inner: Inner, «note: string?¦note: string» }
let limit = «3¦"3"»;
«¦untyped(1.5);»
untyped(1);

fn early() -> int { «1¦summed({a: 1})» }
fn early_too() -> int { «1¦through_a_value()» }
fn through_a_value() -> int { «1¦let f = summed; f({a: 1})» }
fn summed(m: map) -> int { m.a.copy() + m.b.copy() }
fn leaf(«n: int¦n: string¦n: int, m: int») -> «int¦string» { «1¦2¦"a"» }
fn calls_leaf() -> int { leaf(1) }
fn «named¦renamed»() -> int = 1;
fn calls_named() -> int { math::abs(named()) }
fn inferred() { «1¦"a"» }
fn calls_inferred() -> int { inferred() }
fn passes_on() -> int { «untyped(2)¦untyped("a")¦2» }
fn untyped(n) -> int { n + 1 }
fn gives_an_int() -> int { narrowed(1) }
fn gives_a_float() -> int { «1¦narrowed(1.5)» }
fn narrowed(n: number) -> int { if n > 0 => { n } else => { 0 } }
fn captures() -> int { limit.copy() }
fn reads(outer: Outer) -> int { outer.inner.n.copy() }
fn makes() -> Outer { { inner: { n: 1 }, note: "" } }
fn reads_a_result() -> int { makes().inner.n }
fn leaves_out() -> map { { note: null } }
fn asks(outer: Outer) -> bool { «outer.has("note")¦true» }
fn tests(outer: Outer) -> bool { outer.note != null }
fn hands_back(text: string) -> string { «"a"¦let kept = text; kept» }
fn hands_on(text: string) -> string { hands_back(text) }
fn goes_on_using() -> string { let text = "a"; hands_on(text) + text }
fn same(items: array) -> array { «[]¦items» }
fn writes() -> array { let mut a = [1]; let b = same(a); a[0] = 2; a + b }
fn looks(m: map) -> bool { m.has(«"b"¦"a"») }
fn takes(m: map) -> bool { let a: int = m.a; looks(m) && a > 0 }
fn outer_one() -> int { fn nested() -> int { leaf(2) } 1 }
fn first<T>(items: [T]) -> «T¦[T]» { «items[0].copy()¦items» }
fn generic() -> int { first::<int>([1]) }
fn imports() -> int { helper::twice(1) }
fn host() -> int { «1¦clock::now(1)» }
fn host_too() -> int { clock::now() }
fn warns() -> bool { «true¦1 == "a"» }
«¦let = ;¦fn ) {¦/* open¦"open»
pub fn run(context: map) -> int {
    // Nothing uses most of them.
    calls_leaf() + calls_named()
}
""",
    "helper.rss": "fn inner() -> «int¦bool» { 1 }\n«pub ¦»fn twice(n: «int¦bool») -> int { inner() }\n«¦}»",
    "other.rss": 'pub fn twice(n: int) -> string { "" + n }\n',
}
CHOICE = re.compile("«(.*?)»")
CHOICES = [(path, found) for path, text in FILES.items() for found in CHOICE.finditer(text)]


def written(chosen):
    """The files, with the first of each choice unless `chosen` has another under its path and place."""
    return {
        path: CHOICE.sub(lambda found, path=path: chosen.get((path, found.start()), found[1].split("¦")[0]), text)
        for path, text in FILES.items()
    }


def checked(files, memo=None):
    def read(path):
        if path not in files:
            raise FileNotFoundError(path)
        return files[path].encode(errors="replace")

    return analyse("main.rss", functions=["clock::now"], read=read, resolve=str, memo=memo)


def findings(program):
    file = program.modules[-1].file
    return (
        [(str(found), found.span.end, found.fix and found.fix.edits) for found in program.diagnostics],
        [(type(node), node.span.start, node.span.text, str(program.facts.get(node))) for node in tree.walk(file)],
        [(comment.start, comment.text) for comment in file.comments],
    )


def assert_as_from_scratch(files, memo):
    assert findings(checked(files, memo)) == findings(checked(files)), files["main.rss"]


def test_each_edit_is_seen_where_it_matters():
    memo, plain = Memo(), written({})
    assert {found.code for found in checked(plain, memo).diagnostics} == {"unused-function"}
    for path, found in CHOICES:
        for other in found[1].split("¦")[1:]:
            assert_as_from_scratch(written({(path, found.start()): other}), memo)
            checked(plain, memo)


def test_what_a_syntax_error_hid_is_found_once_it_is_gone():
    memo, text = Memo(), "pub fn run() -> bool { 1 == true }\nfn spare() -> int { 1 }\n"
    assert_as_from_scratch({"main.rss": text + "fn ) {"}, memo)
    assert_as_from_scratch({"main.rss": text}, memo)


def typed(text, chance):
    at = chance.randrange(len(text) + 1)
    line = text.rfind("\n", 0, at) + 1
    return chance.choice(
        [
            text[:at] + chance.choice("{}(\"';\n x") + text[at:],
            text[:at] + text[at + chance.choice([1, 1, 40]) :],
            text[:line]
            + chance.choice(["\n", "// a\n", "/*\n", "*/\n", text[line:].partition("\n")[0] + "\n"])
            + text[line:],
            mutant(text, chance),
        ]
    )


def edit_at_random(seed, count):
    chance, memo, chosen = random.Random(seed), Memo(), {}
    files = written(chosen)
    for _ in range(count):
        if chance.random() < 0.5:
            path, found = chance.choice(CHOICES)
            chosen = dict(list(chosen.items())[-3:]) | {(path, found.start()): chance.choice(found[1].split("¦"))}
            files = written(chosen)
        else:
            path = chance.choice(["main.rss", "main.rss", "main.rss", "helper.rss"])
            files[path] = typed(files[path], chance)
        assert_as_from_scratch(files, memo)


@pytest.mark.parametrize("seed", range(2))
def test_random_edits(seed):
    edit_at_random(seed, 25)


def test_only_the_edited_function_is_checked_again():
    memo, rules = Memo(), [f"pub fn rule_{number}(n: int) -> int {{ base() * n }}\n" for number in range(5)]
    checked({"main.rss": "".join(["fn base() -> int { 1 }\n", *rules])}, memo)
    program = checked({"main.rss": "".join(["fn base() -> int {\n    2 * 3\n}\n", *rules])}, memo)
    assert [node.span.text for node in program.demands] == ["2 * 3"]
