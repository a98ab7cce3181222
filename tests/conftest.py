import os
import shutil
import tempfile

import pytest

import rsshost


def pytest_configure(config):
    """Tests neither read nor fill the user's own cache."""
    os.environ["RSSHOST_CACHE"] = folder = tempfile.mkdtemp()
    config.add_cleanup(lambda: shutil.rmtree(folder))


@pytest.fixture
def load_source(tmp_path, monkeypatch):
    """Loads RSS text as main.rss, so that messages do not depend on where the test runs."""
    monkeypatch.chdir(tmp_path)

    def load(source, files=None, **options):
        for name, text in {"main.rss": source, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return rsshost.load("main.rss", **options)

    return load


@pytest.fixture
def symlink():
    def link(path, target):
        try:
            os.symlink(target, path)
        except OSError as error:
            if os.name != "nt":
                raise
            pytest.skip(f"this account may not make symbolic links: {error}")

    return link
