"""Input that is meant to slip past a guard, and input that is large."""

import os
import shlex
import shutil
import subprocess
from random import Random

import pytest

import rsshost
from tests.std import manual
from tests.std.models import ODD_LINE, call, path_of


@pytest.mark.parametrize(
    "path",
    [
        *("/srv/app2", "/srv/app/../app2", "/srv/app/a/../../x", "/srv", "/", "", "app", "srv/app/x", "/SRV/app/x"),
        *("/srv/app/..\\x", "/srv/app/a\0/b", "/srv/app/a\n/etc/passwd", "~/srv/app"),
    ],
)
def test_a_path_is_not_inside(path):
    assert not call("paths::is_inside", "/srv/app", path)


def test_a_missing_root_or_path_allows_nothing():
    assert not any(call("paths::is_inside", "", path) for path in ("", ".", "a", "/a"))
    assert [call("paths::resolve", "/srv", path) for path in ("", "~/.ssh", "..\\x")] == ["", "", ""]


@pytest.mark.parametrize(
    "url",
    [
        *("https://good.test\\@evil.test", "https://evil.test\\.good.test", "https://a@evil.test@good.test"),
        *("https://evil.test%2f.good.test", "https://good%2etest", "https://good。test", "https://good.test.."),
        *("https://good.test\t.evil.test", "https://good.test/\r\nHost: evil.test", " https://good.test"),
        *(
            "https://evil.test @good.test",
            "https://good.test:evil.test",
            "https://good.test:65536",
            "https://[good.test]",
        ),
        *("https:good.test", "https:/good.test", "https:///good.test", "//good.test", "good.test", "good.test/a://b"),
        *("http://3221225985", "http://0xc0.0.2.1", "http://0300.0.2.1", "http://192.0.513", "http://192.0.2.0x1"),
        *("http://[::ffff:192.0.2.1]", "http://[fe80::1%25eth0]", "http://[::1]x", "javascript:a://good.test", ""),
    ],
)
def test_a_doubtful_url_has_no_host(url):
    assert call("urls::host", url) == ""


@pytest.mark.parametrize(
    "url",
    [
        "https://good.test@evil.test",
        "https://good.test.evil.test",
        "https://evil.test#.good.test",
        "http://notgood.test",
    ],
)
def test_a_lookalike_is_not_in_the_domain(url):
    assert call("urls::host", url) and not call("urls::in_domain", call("urls::host", url), "good.test")
    assert not call("urls::in_domain", url, "good.test")


@pytest.mark.parametrize(
    ("name", "arguments"), [("urls::in_domain", ["a.test", "*.test"]), ("paths::matches", ["*.{pem,key}", "a.pem"])]
)
def test_a_rule_that_could_never_match_fails_the_call(name, arguments):
    with pytest.raises(rsshost.ScriptError, match="assert"):
        call(name, *arguments)


DOUBTS = {
    "an expansion": [
        "a $(b)",
        "a `b`",
        'a "$b"',
        'a "`b`"',
        "a $'b'",
        "a {b,c}",
        "a ~",
        "a b=~",
        "a =b",
        "! a",
        'a ""~',
    ],
    "a glob": ["a *", "a b?", "a [b]"],
    "a redirect": ["a >b", "a 2>>b", "a <b", "a <(b)"],
    "a subshell": ["(a)", "a() b"],
    "a background job": ["a & b", "a &>b", "a |& b"],
    "a comment": ["a #'; b #'", "a;#b"],
    "a control character": ["a\nb", "a\rb", "a \\\nb", "a '\n'", "a\0", "a\x7f"],
    "an open quote": ["a 'b", 'a "b\\"', "a \\", 'a "\\'],
    "an assignment": ["PATH=. a", "a && B=c d"],
    "a keyword": ["time a", "if a; then b; fi"],
    "a missing command": ["", " ", "a;", "a;;b", "| a", "a &&"],
}


@pytest.mark.parametrize(("doubt", "line"), [(doubt, line) for doubt, lines in DOUBTS.items() for line in lines])
def test_a_doubtful_line_has_no_words(doubt, line):
    assert [call(f"shell::{name}", line) for name in ("doubt", "split", "commands")] == [doubt, [], [[]]]
    assert f'"{doubt}"' in manual.SOURCES["shell"].partition("pub fn doubt")[0]


def test_joined_commands_come_apart_again():
    random = Random(0)
    for _ in range(300):
        commands = [
            [
                "p",
                *("".join(random.choices("a ;&|'\"\\$é", k=random.randint(0, 3))) for _ in range(random.randint(0, 3))),
            ]
            for _ in range(random.randint(1, 3))
        ]
        line = random.choice([";", " && ", "||", "|"]).join(map(shlex.join, commands))
        assert call("shell::commands", line) == commands


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_a_real_shell_finds_the_same_words(shell, tmp_path):
    """Only lines that call `p`, which prints its arguments, and with no other program to be found."""
    if not (program := shutil.which(shell)):
        pytest.skip(f"there is no {shell}")
    random = Random(1)
    lines = {line: call("shell::split", line) for line in (ODD_LINE(random) for _ in range(2500))}
    lines = {line: words for line, words in lines.items() if words[:1] == ["p"]}
    script = "\n".join(["p() { printf '%s\\0' p \"$@\"; printf '\\n'; }", *lines])
    (tmp_path / "a").touch()
    output = subprocess.check_output([program], input=script.encode(), cwd=tmp_path, env={"PATH": os.devnull})
    assert len(lines) > 150
    assert [line.split("\0")[:-1] for line in output.decode().split("\n")[:-1]] == list(lines.values())


# Quadratic work on any of these would pass the limit below many times over.
LARGE = {
    "strings::join": lambda n: [["abc"] * n, ","],
    "strings::trim": lambda n: [" " * n + "a" + " " * n],
    "strings::words": lambda n: ["a\n" * n],
    "strings::sort": lambda n: [[str(7919 * i % n) for i in range(n // 8)]],
    "numbers::parse_float": lambda n: ["0" * n + "." + "1" * n],
    "paths::normalize": lambda n: ["a/" * n + "../" * (n // 2)],
    "paths::matches": lambda n: ["**/a/**/*a*a*a*a*b", "a/" * (n // 8) + "a" * n],
    "urls::host": lambda n: ["https://" + "a." * n + "test/" + "?#@" * n],
    "shell::commands": lambda n: ["a " + "b''" * (n // 2) + ";c" * (n // 2)],
    "safe_json::is_valid": lambda n: ["{" + ",".join(f'"\\n{i}":[{i}]' for i in range(n // 8)) + "}"],
}


@pytest.mark.parametrize("name", LARGE)
def test_large_input_takes_steps_in_proportion(name):
    module, function = name.split("::")
    size = 20_000
    policy = rsshost.load(path_of(module), limits=rsshost.Limits(steps=1500 * size))
    assert policy.call(function, *LARGE[name](size)) is not None
