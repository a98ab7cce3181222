"""The tables that the compiler and the editor read, and programs that would take a naive checker for ever."""

import pytest

from rsshost.checker.analyse import analyse
from rsshost.syntax import tree
from tests.checker.support import analysed, codes


def test_files_are_listed_in_running_order_with_each_path_that_was_tried():
    program = analysed("use clock; use a::b; use c;\n--- a/b.rss\nuse super::c;\n--- c.rss\n")
    assert [module.source.path for module in program.modules] == ["c.rss", "a/b.rss", "main.rss"]
    assert [path for path, data in program.files.items() if data is None] == ["clock.rss"]


def test_imports_start_where_a_linked_file_really_is(tmp_path):
    for name, text in {"real/sub/main.rss": "use super::x;", "real/x.rss": "1;", "other/x.rss": "2;"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "other/sub").symlink_to("../real/sub")
    (tmp_path / "main.rss").symlink_to("real/sub/main.rss")
    (tmp_path / "current").symlink_to("real")
    for root in ["other/sub/main.rss", "main.rss", "current/sub/main.rss"]:
        program = analyse(str(tmp_path / root))
        assert program.modules[0].source.text == "1;"
        assert program.real_paths[str(tmp_path / root)] == str((tmp_path / "real/sub/main.rss").resolve())


def test_a_capture_passes_through_the_bodies_between():
    program = analysed("let mut a = 1; let b = 2; fn f() -> fn() -> int { || &a + b }")
    function, closure = program.functions.values()
    assert [(one.name, one.shared) for one in function.captures] == [("a", True), ("b", False)]
    assert [one.outer for one in closure.captures] == function.captures


def test_each_variable_has_a_readable_type():
    program = analysed(
        "struct Box<T> { item: T }\n"
        'fn f(box: Box<int>?, m: map) -> int { let a = box?.item; let b = {n: [1, "s"], m: m}; let c = f; 1 }'
    )
    types = {node.name.text: str(fact) for node, fact in program.facts.items() if isinstance(node, tree.Binding)}
    assert types == {
        "box": "Box<int>?",
        "m": "map",
        "a": "int?",
        "b": "{m: map, n: [int, string]}",
        "c": "fn(Box<int>?, map) -> int",
    }


def test_only_operands_of_one_written_or_inferred_kind_are_demanded():
    program = analysed("fn f(n: int, x: float, m: map) -> array { [n + 1, x < x, n + x, n == m.a, (|k| k - 1)] }")
    assert {node.span.text: kind for node, kind in program.demands.items()} == {"n + 1": int, "x < x": float}


def lines(template, count):
    return "".join(template.format(i=i, next=i + 1) + "\n" for i in range(count))


@pytest.mark.parametrize(
    "source",
    [
        "let a0 = [1]; let b0 = [1];"
        + lines("let a{next} = [a{i}, a{i}]; let b{next} = [b{i}, b{i}];", 300)
        + "if a0 == b0 { let c = if a0 == b0 => { a300 } else => { b300 }; }",
        lines("let mut a{i} = []; let mut n{i} = 0; for i{i} in 0..2 {{ a{i}[0] = 1; n{i} = a0.length;", 20) + "}" * 20,
        "fn f0(x: int) { x }" + lines("fn f{next}(x: int) {{ f{i}(x) + f{i}(x) }}", 60) + "f60(1);",
        "let f0 = |x| 1;" + lines("let f{next} = |x| f{i}([x]) + f{i}({{a: x}});", 60) + "f60(1);",
        "fn f0(x) { x }" + lines("fn f{next}(x) {{ " + "(" * 60 + "f{i}(x)" + ")" * 60 + " }}", 120) + "f120(1);",
        "fn on(f: fn(int) -> int) -> int { f(1) }" + "on(|x| x + " * 40 + "1" + ")" * 40 + ";",
        "struct S<T> { a: S<[T]>?, b: S<map<T>>? } struct R<T> { a: R<[T]>?, b: R<map<T>>? }"
        "use json; fn f(s: S<int>) -> R<int> { json::encode(s); s }",
        "let a = 1;" + " + ".join(["a"] * 2000) + ";",
        "use m0;\n" + lines("--- m{i}.rss\nuse m{next};", 1500),
    ],
    ids=["doubling", "loops", "calls", "closures", "deep-calls", "callbacks", "structs", "sum", "imports"],
)
def test_no_blow_up(source):
    assert codes(source) == []
