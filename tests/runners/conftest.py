from contextlib import ExitStack
from textwrap import dedent

import pytest

from debugloop.agent.masking import Masker
from debugloop.agent.runners.runner import Runner
from debugloop.agent.settings import Settings
from debugloop.agent.workspace.copy import Workspace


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
            settings, logs = Settings(**values), tmp_path / "logs"
            workspace = stack.enter_context(Workspace.create(made.path / inside, settings))
            masker = Masker.for_project(made.path, settings)
            return Rig(made, workspace, Runner(workspace, settings, logs, masker, cancel), logs)

        yield build
