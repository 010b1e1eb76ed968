import os

import pytest

from harness import FileStore, Runner
from tests.support.postgres import pgbouncer, postgres, postgres_url  # noqa: F401
from tests.support.real_model import granite, llama  # noqa: F401
from tests.support.servers import ChatServer
from tests.support.servers.hub import hub  # noqa: F401
from tests.support.temporal import temporal_address  # noqa: F401
from tests.support.terminal import open_terminal, terminal  # noqa: F401


def pytest_collection_modifyitems(items):
    """The real model's tests are the slowest, so they go first, and together on one worker."""
    items.sort(key=lambda item: "llama" not in item.fixturenames)
    for item in items:
        if "granite" in item.fixturenames:  # Any of them may be the one that downloads the model.
            item.add_marker(pytest.mark.timeout(600))


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees the user's keys, settings or sessions, or downloads tiktoken's table."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith(
            ("HARNESS_", "OPENAI_", "TEMPORAL_")
        ):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("user")
    for kind in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
    monkeypatch.setenv("HARNESS_OFFLINE", "1")


@pytest.fixture
def server():
    """A strict chat-completions server. The test fails if it had to refuse a request."""
    with ChatServer() as server:
        yield server
    assert not server.refusals


@pytest.fixture
def make_runner(server):
    """Makes Runners that talk to `server`, and closes them afterwards."""
    runners = []

    def make(model="test-model", **options):
        runners.append(Runner(model, base_url=server.url, **options))
        return runners[-1]

    yield make
    for runner in runners:
        runner.close()


@pytest.fixture
def store(tmp_path):
    return FileStore(tmp_path / "sessions")
