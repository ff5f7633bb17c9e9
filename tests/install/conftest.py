import os

import pytest

from tests.install.index_server import serve_index


@pytest.fixture
def index(monkeypatch):
    """A stand-in index, which is the only source that pip knows of."""
    for name in list(os.environ):
        if name.startswith("PIP_"):
            monkeypatch.delenv(name)
    with serve_index() as server:
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)  # disables every file
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
