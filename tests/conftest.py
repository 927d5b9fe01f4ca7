import os
import signal

import pytest
from hypothesis import settings
from projects import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

# Started in the background or under nohup, pytest ignores these, and so would each command that it signals.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path_factory):
    """No test sees the user's settings or keys, and the model client starts out aimed at loopback."""
    for name in list(os.environ):
        if name.startswith(
            ("DEBUGLOOP_", "OPENAI_", "AZURE_OPENAI_", "LANGSMITH_", "LANGCHAIN_", "PYTEST_X")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("DEBUGLOOP_MODEL", "scripted")
    monkeypatch.setenv("COLUMNS", "120")


@pytest.fixture
def project(tmp_path):
    """Call it with {path: text} to get a committed git repository."""
    return lambda files, name="project": Project.create(tmp_path / name, files)


@pytest.fixture
def server(monkeypatch):
    """A scripted model on loopback, which the environment points at."""
    from scripted import ScriptedServer

    with ScriptedServer() as scripted:
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
        yield scripted
