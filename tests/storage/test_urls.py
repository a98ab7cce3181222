"""A URL that cannot be used gets a message that says why, and never shows its password. None of these connects."""

import pickle
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import pytest

import rsshost
from rsshost.storage.location import is_url
from rsshost.storage.postgres.address import read_address
from rsshost.tools.cli import main

PLACE = "127.0.0.1:1"
UNUSABLE = [
    f"postgresql://me:SECRET@SECRET@{PLACE}/db",
    f"postgresql://me:SECRET/SECRET@{PLACE}/db",
    f"postgresql://me:SECRET%zz@{PLACE}/db",
    f"postgresql://me:SECRET%ff@{PLACE}/db",
    f"postgresql://me:SECRET\udcff@{PLACE}/db",
    "postgresql://me:SECRET/db",
    "postgresql://me:SECRET@[::1/db",
    f"postgresql://me:SECRET@{PLACE}/db?nonsense=1",
    f"postgresql://me:SECRET@{PLACE}/db?schema=a;b",
    f"postgres://{PLACE}/db?password=SECRET&SECRET",
    f"postgresql://me@{PLACE}/db&password=SECRET",
    f"postgresql://me@{PLACE}/db;user=me;password=SECRET",
    f"postgresql://me;password=SECRET@{PLACE}/db",
    f"postgresql:/me:SECRET@{PLACE}/db",
    f'"postgresql://me:SECRET@{PLACE}/db"',
    f"jdbc:postgresql://{PLACE}/db?password=SECRET",
    f"mysql://me:SECRET@{PLACE}/db",
    "host=127.0.0.1 port=1 password=SECRET",
    f"me:SECRET@{PLACE}/db",
    f"//me:SECRET@{PLACE}/db",
    f"postgresql://me:a@SECRET?application_name=b@{PLACE}/db",
    f"postgresql://me:12/SECRET?application_name=b@{PLACE}/db",
]


@pytest.mark.parametrize(
    "url",
    [*UNUSABLE, Path(f"postgresql://me:SECRET@{PLACE}/db"), f"postgresql://me:SECRET@{PLACE}/\0", UNUSABLE[0].encode()],
)
def test_a_mistyped_url_is_not_shown_and_makes_no_file(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rsshost.RunnerError, match=r"URL|starts with postgresql://") as raised:
        rsshost.Runner(url)
    assert "SECRET" not in "".join(traceback.format_exception(raised.value)) + repr(raised.value.__context__)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        "storage URL --show",
        "storage a.db URL",
        "storage a.db in.json URL",
        "agent URL",
        "agent a.db URL",
        "agent a.db --decision-log URL",
        "run a.rss --storage URL",
        "--storage URL run a.rss",
        "URL",
        "run a.rss URL",
        "run URL",
        "test a.rss URL",
        "agent a.db --session URL",
    ],
)
def test_no_command_shows_a_password(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.rss").write_text("1;")
    try:
        status = main([UNUSABLE[0] if word == "URL" else word for word in arguments.split()])
    except SystemExit as exit:
        status = exit.code
    printed = "".join(capsys.readouterr())
    assert status == 2 and "error" in printed and "SECRET" not in printed


@pytest.mark.parametrize("arguments", ["storage a.db --show URL", "storage a.db --delete URL", "run URL", "URL"])
def test_nor_one_that_is_typed_as_a_session_or_has_no_scheme(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rsshost.Runner("a.db").close()
    for url in UNUSABLE[0], f"me:SECRET@{PLACE}/db":
        with suppress(SystemExit):
            main([url if word == "URL" else word for word in arguments.split()])
        assert "SECRET" not in (printed := capsys.readouterr().err) and "error" in printed


@pytest.mark.parametrize(
    ("rest", "password"),
    [
        ("me:a%40b@h:1/db", "a@b"),
        ("me:a?b#c:d@h:1/db", "a?b#c:d"),
        ("cn%3Dme:YQ==@h:1/db", "YQ=="),
        ("h:1/db?password=a@b", "a@b"),
        ("h:1?password=a@b&dbname=db", "a@b"),
    ],
)
def test_a_sound_url_is_named_without_its_password(rest, password):
    address = read_address(rest)
    assert (address.name, dict(address.options)["password"]) == ("postgresql://h:1/db", password)
    assert password not in repr(address)


@pytest.mark.parametrize(
    "path", ["postgres.db", "C://data/a.db", "data//a.db", "user=7.db", "a:b.db", "C:\\me@home\\a.db", "d/a:b@c.db"]
)
def test_a_path_is_no_url(path):
    assert not is_url(path)


def test_a_storage_at_a_url_has_no_path_and_can_be_pickled():
    store = rsshost.Storage(f" postgresql+psycopg://me@{PLACE}/db\n")
    assert store.path is None and pickle.loads(pickle.dumps(store))._database is store._database
    assert store._database is rsshost.Storage(f"postgres://me@{PLACE}/db")._database


def test_a_file_needs_no_psycopg_and_a_url_says_what_to_install():
    code = f"""import sys; sys.modules["psycopg"] = None; from rsshost import Storage
print(Storage().execute("migrate")["code"], Storage("postgresql://{PLACE}/db").execute("migrate")["message"])"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).startswith(
        "ok PostgreSQL needs the `postgres` extra"
    )
