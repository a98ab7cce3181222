import pytest

import rsshost
from tests.syntax.support import ROOT, codes, parsed, policies, titled, tokens_of

MISTAKES = titled(ROOT / "tests/syntax/mistakes.txt")
SOUND = """
fn total(rows: [int], limit: int) -> int {
    let mut sum = 0;
    for at in 0..rows.length {
        if rows[at] > limit {
            break;
        } else {
            sum += weigh(rows[at], (limit + 1) * 2);
        }
    }
    if sum > 0 => { sum } else => { 0 }
}

fn decide(sum: int) -> map {
    let event = {
        kind: "done",
        sums: [sum],
    };
    if sum > 9 => {
        event
    } else => {
        wrap(event)
    }
}
"""


@pytest.mark.parametrize("name", MISTAKES)
def test_message(name, snapshot):
    diagnostics = parsed(MISTAKES[name])[1]
    assert diagnostics and "\n".join(map(str, diagnostics)) == snapshot


@pytest.mark.parametrize("mark", [";", ")", "]", "}", "{"])
def test_one_missing_mark_gives_one_error(mark):
    for token in (token for token in tokens_of(SOUND) if token.text == mark):
        damaged = SOUND[: token.span.start] + SOUND[token.span.end :]
        assert len(codes(damaged)) == 1, token.span


def test_errors_far_apart_are_all_found():
    text = policies()[0]
    assert codes(f"n -= 1;\n{text}\nlet a = (1;\n{text}\nn++;") == [
        "compound-assignment",
        "unclosed-bracket",
        "no-increment",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("let a = 1 +;\nlet b: int = a + 1;", ["unexpected-token"]),
        ("const a = 1;\na + 1;", ["foreign-keyword"]),
        ("int a = 1;\na + 1;", ["type-first"]),
        ("fn f(a int) -> int { a }\nf(1);", ["missing-colon"]),
        ("fn f(a: int) -> int { if a > 0 { 1 } else { 2 } }\nf(1);", ["value-in-plain-if"]),
        ("let mut count = 1;\ncount -= 1;\ncuont;", ["compound-assignment", "unknown-name"]),
    ],
)
def test_the_checker_adds_only_independent_errors(text, expected, tmp_path):
    (tmp_path / "main.rss").write_text(text)
    assert [found.code for found in rsshost.check(tmp_path / "main.rss")] == expected
