import pytest

from tests.checker.support import analysed


def codes(source):
    return [diagnostic.code for diagnostic in analysed(source).diagnostics]


def test_a_lost_declaration_hides_only_the_names_that_it_held():
    source = "let items = [1]; for item in items { print(item); } helpr(1); totl = 1; fn helper(n: int) -> int { n }"
    assert codes(source) == ["for-needs-range", "unknown-function", "unknown-name"]


@pytest.mark.parametrize("lost", ["use a::{{b}};", "fn (n: int) -> int { n }", "let = |n| n;"])
def test_a_lost_import_or_nameless_declaration_may_have_held_any_name(lost):
    assert len(codes(f"{lost} helper(1);")) == 1
