import gc
import os
import signal
import tempfile
from collections import Counter
from contextlib import ExitStack
from textwrap import dedent

import pytest
from hypothesis import settings
from needs import NODE_MODULES, RELEASES, has, require
from projects import EMPTY_PYTHON, Project
from toy import Toy

import debugloop.agent.project
from debugloop.agent.frameworks import registry
from debugloop.agent.host.sandbox import mechanism
from debugloop.agent.host.settings import Settings
from debugloop.agent.workspace.copy import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

# Started in the background or under nohup, pytest ignores these, and so would each command that it signals.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# As in the command: the libraries hold many objects, which the collector would scan again and again.
gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        if mark := item.get_closest_marker("matrix_after"):
            cases[item.function] += 1
            if cases[item.function] > mark.args[0]:
                item.add_marker("matrix")


@pytest.fixture(autouse=True, scope="session")
def without_a_missing_sandbox():
    """On a machine that has none, all that is not about the sandbox is tested without it."""
    with pytest.MonkeyPatch.context() as patch:
        if not has("a sandbox"):
            patch.setattr(mechanism, "_best", lambda _: mechanism.Mechanism("none"))
        yield


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path_factory):
    """No test sees the user's settings or keys, and the model client starts out aimed at loopback."""
    for name in list(os.environ):
        if name.startswith(
            ("DEBUGLOOP_", "OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_", "PYTEST_X")
        ):
            monkeypatch.delenv(name)
        elif name == "CI" or name.startswith(("CI_", "GITHUB_", "GITLAB_")):
            monkeypatch.delenv(name)  # They change how a patch is delivered.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("DEBUGLOOP_MODEL", "scripted")
    monkeypatch.setenv("COLUMNS", "120")
    if not has("a sandbox"):
        monkeypatch.setenv("DEBUGLOOP_SANDBOX", "false")


@pytest.fixture
def confined(request, monkeypatch):
    """See `machines.under`."""
    require("Landlock" if request.param.name == "landlock" else "namespaces", "a sandbox")
    monkeypatch.setattr(mechanism, "_found", {})
    monkeypatch.setattr(mechanism, "_best", lambda _: request.param)
    return request.param


@pytest.fixture
def unconfined(monkeypatch):
    """For a project whose tests count their runs, or leave a mark, in a file outside it."""
    monkeypatch.setenv("DEBUGLOOP_SANDBOX", "false")


@pytest.fixture
def release(request, monkeypatch):
    """The folder of the runners that .ci/releases has installed under this name, which come first on PATH."""
    require("npm packages")
    if request.param == "usual":
        return NODE_MODULES.parent
    require("the oldest and newest runners")
    folder = RELEASES / request.param
    monkeypatch.setenv("PATH", f"{folder}/venv/bin:{folder}/programs/bin", prepend=os.pathsep)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    return folder


@pytest.fixture
def toy(request, monkeypatch):
    """Projects are tested by the toy framework alone, with no sandbox. See toy.py."""
    if not request.node.get_closest_marker("real_runner"):
        monkeypatch.setattr(registry, "FRAMEWORKS", [Toy])
        monkeypatch.setenv("PATH", str(EMPTY_PYTHON.parent), prepend=os.pathsep)
        monkeypatch.setenv("DEBUGLOOP_SANDBOX", "false")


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


class Rig:
    """A project with its workspace and runner."""

    def __init__(self, project, workspace, runner, logs):
        self.project, self.workspace, self.runner, self.logs = project, workspace, runner, logs
        self.run, self.baseline = runner.run, runner.baseline

    def edit(self, path, text):
        self.workspace.write(path, dedent(text).lstrip("\n").encode())


@pytest.fixture
def rig(project, tmp_path):
    """Call it with {path: text} or a project, and any settings."""
    with ExitStack() as stack:

        def build(source, inside=".", cancel=None, **values):
            made = project(source) if isinstance(source, dict) else source
            logs = tmp_path / "logs"
            opened = debugloop.agent.project.Project(
                made.path / inside, Settings(**values), logs=logs, cancel=cancel
            )
            stack.enter_context(opened)
            return Rig(made, opened.workspace, opened.runner, logs)

        yield build


@pytest.fixture
def temporary(monkeypatch, tmp_path_factory):
    """Workspaces go here, so that these tests never see or remove those of a real run."""
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def copy_of(temporary):
    with ExitStack() as stack:
        yield lambda path, **settings: stack.enter_context(Workspace.create(path, Settings(**settings)))


@pytest.fixture
def workspace(tmp_path, copy_of):
    """Call it with {path: text} to get the workspace of a plain folder."""

    def make(files, **settings):
        Project(tmp_path / "plain").write(files)
        return copy_of(tmp_path / "plain", **settings)

    return make
