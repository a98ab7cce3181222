import random

import pytest

from rsshost.runtime.source import Source
from rsshost.syntax.formatter import format_source
from rsshost.syntax.formatter.layout import WIDTH
from tests.syntax.support import ROOT, codes, parsed, policies, scrambled, shape, titled, valid_sources

LAYOUTS = titled(ROOT / "tests/syntax/layouts.txt")


def formatted(text):
    return format_source(Source("main.rss", text))


def check_promises(text):
    result = formatted(text)
    (before, _), (after, errors) = parsed(text), parsed(result)
    assert not errors and shape(after) == shape(before), text
    assert [comment.text.split() for comment in after.comments] == [each.text.split() for each in before.comments], text
    assert formatted(result) == result, text
    return result


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(name, snapshot):
    assert check_promises(LAYOUTS[name]) == snapshot


@pytest.mark.parametrize("comment_rate", [0, 0.03, 0.3])
def test_any_layout_keeps_tree_and_comments_and_settles_at_once(comment_rate):
    chance = random.Random(comment_rate)
    for source in [*chance.sample(valid_sources(), 200), *LAYOUTS.values(), chance.choice(policies())]:
        if not codes(text := scrambled(source, chance, comment_rate)):
            check_promises(text)


@pytest.mark.parametrize(
    "template",
    ["let a = f(X, b);", "if X && b {}", "fn f(X: int) -> int { 1 }", "let m = {\na: f(X, b) };", "g(a, [X]);"],
)
def test_a_line_may_be_just_as_wide_as_the_limit(template):
    widths = {max(map(len, formatted(template.replace("X", "x" * size)).split("\n"))) for size in range(85, 112)}
    assert max(widths) <= WIDTH and (WIDTH in widths or template.startswith("g"))


def test_line_ends_follow_the_first_outside_a_string():
    assert formatted('1; // a\r\n/* b\n c */\n"d\ne";') == '1; // a\r\n/* b\r\n c */\r\n"d\ne";\r\n'
    assert formatted('"a\r\nb";\n2;') == '"a\r\nb";\n2;\n'


def test_a_file_without_code():
    assert (formatted(""), formatted(" \n\n"), formatted("\n// note  ")) == ("", "", "// note\n")
