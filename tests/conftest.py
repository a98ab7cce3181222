import gc
import os
import shutil
import tempfile
from importlib.util import find_spec

import pytest

import rsshost
from tests.postgres import Server

PRIVILEGE_NOT_HELD = 1314


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="also run the tests that start a PostgreSQL server")


def pytest_configure(config):
    """Tests neither read nor fill the user's own cache."""
    gc.set_threshold(200_000)  # As `rss` does. By default a fifth of the time goes to the collector.
    os.environ.pop("GITHUB_ACTIONS", None)  # Or the commands would print annotations.
    if not hasattr(config, "workerinput"):  # Workers share the one that they inherit.
        os.environ["RSSHOST_CACHE"] = folder = tempfile.mkdtemp()
        config.add_cleanup(lambda: shutil.rmtree(folder))


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup(item):
    if os.name != "posix" and item.get_closest_marker("posix"):
        pytest.skip("needs a POSIX system")
    if item.get_closest_marker("postgres") and not item.config.getoption("postgres"):
        pytest.skip("needs --postgres")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.get_closest_marker("postgres") and item.config.getoption("postgres"):
        report.outcome, report.longrepr = "failed", f"skipped in spite of --postgres: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test that meets something that this machine lacks is skipped. Any script may use `re`, so none is marked."""
    try:
        return (yield)
    except Exception as error:
        if not find_spec("rurex") and "needs the `regex` extra" in str(error):
            pytest.skip("needs rurex, which has wheels only for Linux")
        if getattr(error, "winerror", None) == PRIVILEGE_NOT_HELD:
            pytest.skip("needs symbolic links, which this Windows account may not make")
        raise


@pytest.fixture(scope="session")
def server():
    with Server(fsync="off") as running:  # The tests crash the server, and not the machine.
        yield running


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def location(request, tmp_path):
    """A new database of each kind."""
    return tmp_path / "agent.db" if request.param == "sqlite" else request.getfixturevalue("server").fresh_url()


@pytest.fixture
def load_source(tmp_path, monkeypatch):
    """Loads RSS text as main.rss, so that messages do not depend on where the test runs."""
    monkeypatch.chdir(tmp_path)

    def load(source, files=None, **options):
        for name, text in {"main.rss": source, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        with monkeypatch.context() as own:  # Each write to a cache looks at all its entries.
            own.setenv("RSSHOST_CACHE", f"{tmp_path}-cache")
            return rsshost.load("main.rss", **options)

    return load
