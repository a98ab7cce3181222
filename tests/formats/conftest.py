import os
from contextlib import ExitStack

import pytest

from tests.formats.server import serving


@pytest.fixture
def serve(monkeypatch):
    """Starts a server with these answers, points both SDKs at it, and gives the list of its requests."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)

    def start(*answers):
        address, requests = servers.enter_context(serving(*answers))
        for sdk, path in ("OPENAI", "/v1"), ("ANTHROPIC", ""):
            monkeypatch.setenv(f"{sdk}_BASE_URL", address + path)
            monkeypatch.setenv(f"{sdk}_API_KEY", "unused")
        return requests

    with ExitStack() as servers:
        yield start
