"""A session that a batch wants run, and what came of it."""

import re
import shlex
import sys
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..errors import Outcome
from ..session.session import Session
from ..session.usage import Usage
from ..settings import Settings

# With a dollar sign before it, it is the shell's.
_PLACEHOLDER = re.compile(r"(?<!\$)\{(dest|suite|python)\}")


class Job(BaseModel):
    """Commands may use {dest}, {suite} and {python}, which are filled in where the job runs."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    """The id of its session."""
    repo: Path | None = None
    setup: str = ""
    """Builds the repository in {dest}, when there is no `repo`."""
    worker_setup: str = ""
    """Builds the test environment in a cluster worker's copy of the repository."""
    tests: list[str] = []
    settings: Settings
    check: str = ""
    """Judges the patched copy, by its exit status."""
    check_dir: Path | None = None
    """The suite's folder."""
    title: str = ""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.repo is None) != bool(self.setup):
            raise ValueError("a job has either a repo or a setup command")
        return self

    def command(self, template: str, dest: Path) -> str:
        values = {"dest": dest, "suite": self.check_dir or ".", "python": sys.executable}
        return _PLACEHOLDER.sub(lambda name: shlex.quote(str(values[name[1]])), template)


class JobResult(BaseModel):
    id: str
    outcome: Outcome | None = None
    """None if the job could not be set up."""
    error: str = ""
    """Trouble with the set-up or the provider, which says nothing about the model's skill."""
    session: Path | None = None
    """The session's folder on this machine, if it got as far as having one."""
    usage: Usage = Field(default_factory=Usage)
    check_passed: bool | None = None
    """None if there is no check, or no fix to judge."""
    seconds: float = 0

    @classmethod
    def of(cls, session: Session, folder: Path) -> Self:
        run, usage = session.loop, session.usage
        error = run.reason if run.outcome in ("tests_unrunnable", "model_unavailable") else ""
        return cls(
            id=run.id, outcome=run.outcome, error=error, session=folder, usage=usage, seconds=usage.seconds
        )


def is_finished(session: Session) -> bool:
    return session.loop.outcome in ("resolved", "nothing_to_fix", "escalated")


def is_about_to_spend(session: Session) -> bool:
    """Where a total budget stops a session. A change that was paid for is still tested and concluded."""
    return session.loop.outcome is None and session.loop.node in ("analyze", "consult", "minimal_change")
