import pytest

from tests.checker.support import analysed


def codes(source):
    return [diagnostic.code for diagnostic in analysed(source).diagnostics]


def test_a_skipped_declaration_hides_only_the_names_that_it_held():
    source = "let items = [1]; for item in items { print(item); } helpr(1); totl = 1; fn helper(n: int) -> int { n }"
    assert codes(source) == ["for-needs-range", "unknown-function", "unknown-name"]


@pytest.mark.parametrize("skipped", ["use a::{{b}};", "fn (n: int) -> int { n }", "let = |n| n;"])
def test_a_skipped_import_or_nameless_declaration_may_have_held_any_name(skipped):
    assert len(codes(f"{skipped} helper(1);")) == 1
