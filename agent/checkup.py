"""Checking, one by one, what a run depends on."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from .errors import DebugloopError
from .llm.client import ModelClient
from .masking import Masker
from .prompts import Prompts
from .runners.runner import Runner
from .session.usage import Usage
from .settings import Settings
from .workspace.copy import Workspace


class Check(BaseModel):
    name: str
    ok: bool
    detail: str
    exit_status: int = 0
    """That with which `fix` would stop here."""


def check_all(repo: Path, settings: Settings) -> Iterator[Check]:
    """Git, the interpreter, the tests and the endpoint. Failing tests are fine: they only have to run."""
    masker = Masker.for_project(repo, settings)
    with TemporaryDirectory() as scratch:
        if git := shutil.which("git"):
            version = subprocess.run([git, "--version"], capture_output=True, text=True).stdout
            yield Check(name="git", ok=True, detail=version.strip())
            yield from _project(repo, settings, masker, Path(scratch))
        else:
            yield Check(name="git", ok=False, detail="git is not on PATH: install it", exit_status=2)
        try:
            Prompts.load(settings.prompts)
            with ModelClient(settings, Usage(), Path(scratch, "calls.jsonl"), masker) as client:
                yield Check(name="endpoint", ok=True, detail=client.check())
        except DebugloopError as error:
            yield _failed("endpoint", error)


def _project(repo: Path, settings: Settings, masker: Masker, logs: Path) -> Iterator[Check]:
    name = "interpreter"
    try:
        with Workspace.create(repo, settings) as workspace:
            runner = Runner(workspace, settings, logs, masker)
            yield Check(
                name=name, ok=True, detail=runner.interpreter or "none; the test command brings its own"
            )
            name = "tests"
            suite = runner.baseline()
            caveat = "; no report, so regressions cannot be checked" if suite.kind == "plain" else ""
            yield Check(
                name=name, ok=True, detail=masker.mask(f"{runner.command}: {suite.summary()}{caveat}")
            )
    except DebugloopError as error:
        yield _failed(name, error)


def _failed(name: str, error: DebugloopError) -> Check:
    return Check(name=name, ok=False, detail=str(error), exit_status=error.exit_status)
