import pytest

from rsshost.storage import Storage
from tests.storage.support import add_run, add_session


def filled(store):
    """Session `s` with five messages, and its compacting run `r`."""
    with store:
        add_session(store, messages=5)
        add_run(store)
        yield store


@pytest.fixture
def store(location):
    yield from filled(Storage(location if isinstance(location, str) else None))


@pytest.fixture
def on_disk(tmp_path):
    yield from filled(Storage(tmp_path / "agent.db"))
