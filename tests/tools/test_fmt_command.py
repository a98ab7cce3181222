import io
import os
from pathlib import Path
from unittest.mock import Mock

import pytest

from rsshost.tools.cli import main


@pytest.fixture
def fmt(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def fmt(*arguments, files=None):
        for name, data in (files or {}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(data)
        return main(["fmt", *arguments]), *capsys.readouterr()

    return fmt


def test_check_lists_what_formatting_then_changes(fmt):
    files = {"a.rss": b"1 ;", "lib/b.rss": b"2;\n", ".hidden/c.rss": b"3 ;", "d.txt": b"4 ;"}
    files |= {"env/pyvenv.cfg": b"", "env/lib/e.rss": b"5 ;"}
    assert fmt("--check", ".", "a.rss", files=files) == (1, "would format a.rss\n2 files: 1 to format\n", "")
    assert Path("a.rss").read_bytes() == b"1 ;"
    assert fmt(".") == (0, "formatted a.rss\n2 files: 1 formatted\n", "")
    assert {name: Path(name).read_bytes() for name in files} == files | {"a.rss": b"1;\n"}
    assert fmt("--check", ".")[0] == 0


def test_a_file_from_windows_stays_one(fmt):
    fmt("a.rss", files={"a.rss": b"\xef\xbb\xbf1 ;\r\n2 ;"})
    assert Path("a.rss").read_bytes() == b"\xef\xbb\xbf1;\r\n2;\r\n"


@pytest.mark.parametrize(("data", "code"), [(b"n++ ;", "no-increment"), (b'"\xe9" ;', "invalid-encoding")])
def test_a_broken_file_is_left_and_the_rest_formatted(fmt, data, code):
    status, _, errors = fmt(".", files={"a.rss": data, "b.rss": b"1 ;"})
    assert status == 1 and errors.startswith(f"a.rss:1:2: error[{code}]")
    assert (Path("a.rss").read_bytes(), Path("b.rss").read_bytes()) == (data, b"1;\n")


def test_a_file_with_cr_line_ends_keeps_its_lines_and_its_strings(fmt):
    fmt("a.rss", files={"a.rss": b'1 ;\r\r/* a\r b */\r"x\ry" ; // end\r'})
    assert Path("a.rss").read_bytes() == b'1;\n\n/* a\n b */\n"x\ry"; // end\n'


def test_hard_links_stay_one_file_even_if_the_write_fails(fmt, monkeypatch):
    Path("a.rss").write_bytes(b"1     ;")
    os.link("a.rss", "b.txt")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", Mock(side_effect=[None, OSError(28, "No space left on device"), None]))
        assert (fmt("a.rss")[0], Path("b.txt").read_bytes()) == (2, b"1     ;")
    assert (fmt("a.rss")[0], Path("b.txt").read_bytes()) == (0, b"1;\n")
    assert os.path.samefile("a.rss", "b.txt") and sorted(os.listdir()) == ["a.rss", "b.txt"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("may_chown", [True, False])
def test_a_file_keeps_its_owner_and_mode(fmt, monkeypatch, may_chown):
    Path("a.rss").write_bytes(b"1 ;")
    os.chown("a.rss", 1234, 5678)
    os.chmod("a.rss", 0o664)
    os.utime("a.rss", (1, 1))
    if not may_chown:
        monkeypatch.setattr(os, "chown", Mock(side_effect=PermissionError))
    assert (fmt("a.rss")[0], Path("a.rss").read_bytes()) == (0, b"1;\n")
    after = os.stat("a.rss")
    assert (after.st_uid, after.st_gid, after.st_mode & 0o777, after.st_mtime > 1) == (1234, 5678, 0o664, True)


def test_a_failed_write_leaves_the_file_whole(fmt, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert fmt("a.rss", files={"a.rss": b"1 ;"})[::2] == (2, "error: a.rss: No space left on device\n")
    assert os.listdir() == ["a.rss"] and Path("a.rss").read_bytes() == b"1 ;"


def test_nothing_to_read_is_a_wrong_call(fmt):
    assert fmt("a.rss")[::2] == (2, "error: a.rss: No such file or directory\n")
    assert fmt(".")[::2] == (2, "error: there is no .rss file in .\n")


def test_stdin_goes_to_stdout(fmt, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("f( 'é' );".encode())))
    assert fmt("-") == (0, "f('é');\n", "")
