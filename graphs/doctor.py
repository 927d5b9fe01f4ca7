"""Checking, one by one, what a run depends on."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from ..agent.domain.usage import Usage
from ..agent.errors import DebugloopError
from ..agent.frameworks.suites import NoRunnerError
from ..agent.host.git import GitError, git_version
from ..agent.host.settings import Settings
from ..agent.llm.client import ModelClient
from ..agent.llm.prompts import Prompts
from ..agent.project import Project


class Check(BaseModel):
    name: str
    ok: bool
    detail: str
    exit_status: int = 0
    """That with which `fix` would stop here."""


def check_all(repo: Path, settings: Settings) -> Iterator[Check]:
    """Git, the sandbox, the interpreter, the tests and the endpoint. The tests only have to run."""
    with TemporaryDirectory() as scratch, Project(repo, settings) as project:
        try:
            yield Check(name="git", ok=True, detail=git_version())
            yield from _tests(project)
        except GitError as error:
            yield _failed("git", error)
        try:
            Prompts.load(settings.prompts)
            client = ModelClient(settings, Usage(), Path(scratch, "calls.jsonl"), project.masker)
            yield Check(name="endpoint", ok=True, detail=client.check())
        except DebugloopError as error:
            yield _failed("endpoint", error)


def _tests(project: Project) -> Iterator[Check]:
    name = "sandbox"
    try:
        yield Check(name=name, ok=True, detail=str(project.sandbox))
        name = "interpreter"
        runner = project.runner
        yield Check(name=name, ok=True, detail=runner.interpreter or "none; the test command brings its own")
        name = "tests"
        suite = runner.baseline()
        caveat = "" if runner.framework.itemizes else "; no report, so regressions cannot be checked"
        found = suite.summary() + caveat
        detail = f"{found}. {runner.choice}" if runner.choice else f"{runner.command}: {found}"
        yield Check(name=name, ok=True, detail=project.masker.mask(detail))
    except DebugloopError as error:
        yield _failed("tests" if isinstance(error, NoRunnerError) else name, error)


def _failed(name: str, error: DebugloopError) -> Check:
    return Check(name=name, ok=False, detail=str(error), exit_status=error.exit_status)
