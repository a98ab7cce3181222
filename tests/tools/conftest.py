import gc

import pytest

from rsshost.tools.cli import main


@pytest.fixture(autouse=True)
def seldom_collected():
    """As in a process of the command's own, where that saves a third of the time that compiling takes."""
    before = gc.get_threshold()
    gc.set_threshold(200_000)
    yield
    gc.set_threshold(*before)


@pytest.fixture
def rss(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. Gives its status, and its stdout followed by its stderr."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), "".join(capsys.readouterr()))
