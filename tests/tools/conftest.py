import pytest

from rsshost.tools.cli import main


@pytest.fixture
def rss(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. Gives its status, and its stdout followed by its stderr."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), "".join(capsys.readouterr()))
