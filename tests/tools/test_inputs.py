import json
import os
import subprocess
import sys

import pytest

from rsshost.runtime.limits import MAX_VALUE_NESTING
from rsshost.runtime.terminal import printable
from rsshost.tools import inputs
from rsshost.tools.inputs import MAX_DIGITS, UsageError, read_documents

VALUE = {"text": "café \U0001f600 \u2028", "items": [1, 1.0, True, None, {}]}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        (tmp_path / "in.json").write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(document.where, document.value) for document in read_documents("in.json")]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_way_of_saving_gives_the_same_values(read, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    line = json.dumps(VALUE, ensure_ascii=False)
    assert read(saved(f"{line}\n\n  \n{line}")) == [("in.json:1", VALUE), ("in.json:4", VALUE)]
    assert read(saved("\n" + json.dumps(VALUE, ensure_ascii=False, indent=2) + "\n\n")) == [("in.json:2", VALUE)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "in.json is empty"),
        ("\ufeff \n\n", "in.json is empty"),
        (b'1\n2\n"caf\xe9"\n', "in.json:3: not utf-8 text"),
        (b'{\n"a":\n"caf\xe9"}\n', "in.json:3: not utf-8 text"),
        ("1\n2\n".encode("utf-16") + b"3", "in.json:3: not utf-16-le text"),
        ('{"a": 1}\n{"a" 1}\n', "in.json:2:6: not JSON: expecting ':' delimiter"),
        ('\n{\n  "a": 1\n  "b": 2\n}', "in.json:4:3: not JSON: expecting ',' delimiter"),
        ('{}\n{"a": 1\n{}\n', "in.json:2:8: not JSON: the document ends too soon"),
        ('{\n"a": [\n\n', "in.json:2:7: not JSON: the document ends too soon"),
        ('"abc', "in.json:1:1: not JSON: unterminated string"),
        ("{\n}\n{\n}\n", "in.json:3:1: not JSON: more follows the document"),
        ("1\n[NaN]", "in.json:2: NaN is not a finite number"),
        ("-Infinity", "in.json:1: -Infinity is not a finite number"),
        ("[\n1e999]", "in.json:1: 1e999 is not a finite number"),
        ('{"x": {"a": 1, "b": 2, "b": 2}}', 'in.json:1: the key "b" appears twice'),
        pytest.param("9" * (MAX_DIGITS + 1), "in.json:1: an integer is longer than", id="long integer"),
        pytest.param("[" * 201 + "]" * 201, "in.json:1: the document is nested more than 200", id="deep"),
        pytest.param('{"a":\n' * 100_000, "in.json:1: the document is nested more than 200", id="very deep"),
    ],
)
def test_bad_input_names_its_place_and_cause(read, content, message):
    with pytest.raises(UsageError) as caught:
        read(content)
    assert str(caught.value).startswith(message)


def test_input_at_the_limits_is_read(read):
    for text in [
        "[" * MAX_VALUE_NESTING + "1" + "]" * (MAX_VALUE_NESTING - 1) + ",[]]",
        "9" * MAX_DIGITS,
        f'"{"[" * 999}"',
    ]:
        assert read(text + "\n") == [("in.json:1", json.loads(text))]


def test_the_size_limit_is_on_a_document_and_not_on_the_file(read, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_SIZE", 1000)
    assert len(read(f'"{"x" * 997}"\n' * 5)) == 5
    for text in [f'"{"x" * 999}"', "[\n" + "1,\n" * 400 + "1]"]:
        with pytest.raises(UsageError, match="larger than"):
            read(text)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read .*gone: No such file"):
        next(read_documents(str(tmp_path / "gone")))
    with pytest.raises(UsageError, match="cannot read"):
        next(read_documents(str(tmp_path)))


def test_a_live_pipe_is_answered_line_by_line(monkeypatch):
    source, sink = os.pipe()
    os.set_blocking(source, False)  # Reading ahead then ends the input early, and does not hang the test.
    with open(source) as stdin, open(sink, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        documents = read_documents("-")
        for number in (1, 2, 3):
            pipe.write(b"%d\n" % number)
            document = next(documents)
            assert (document.value, document.where) == (number, f"<stdin>:{number}")


def test_only_light_modules_are_imported():
    code = """if True:
        import sys
        heavy = {"attrs", "dataclasses", "pathlib", "typing"}
        sys.modules.update(dict.fromkeys(heavy))
        import rsshost.runtime.terminal, rsshost.tools.inputs"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_printable_spells_out_what_a_terminal_would_obey():
    assert printable("a\x1b[2J\r\x9b\u202e\ud800") == r"a\x1b[2J\r\x9b\u202e\ud800"
    assert printable("café\t\U0001f600\n") == "café\t\U0001f600\n"
