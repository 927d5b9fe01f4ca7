import tempfile
from contextlib import ExitStack

import pytest
from projects import Project

from debugloop.agent.settings import Settings
from debugloop.agent.workspace.copy import Workspace


@pytest.fixture(autouse=True)
def temporary(monkeypatch, tmp_path_factory):
    """Workspaces go here, so that these tests never see or remove those of a real run."""
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def copy_of():
    with ExitStack() as stack:
        yield lambda path, **settings: stack.enter_context(Workspace.create(path, Settings(**settings)))


@pytest.fixture
def workspace(tmp_path, copy_of):
    """Call it with {path: text} to get the workspace of a plain folder."""

    def make(files, **settings):
        Project(tmp_path / "plain").write(files)
        return copy_of(tmp_path / "plain", **settings)

    return make
