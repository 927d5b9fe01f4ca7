"""Testing a patch again, because what it is delivered to is not what it passed on."""

import json
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..domain.results import SuiteRun
from ..domain.text import listed
from ..errors import CancelledError, RunStoppedError, UsageError
from ..frameworks.verdict import compare
from ..host import ci
from ..host.files import MEGABYTE, read_string_map, write_atomically
from ..host.settings import Settings, load_settings
from ..project import Project
from ..session.session import Session
from ..session.store import SessionFolder
from ..workspace.apply import DeliveryError, is_applied
from ..workspace.delivery import Deliverer, Delivery, Description, Destination, PlannedCommit
from ..workspace.patches import PatchConflictError, paths_in
from ..workspace.tree import changed_since
from .stored_settings import settings_for

TRIES = 3


def open_for_delivery(
    repo: Path,
    session: Session | None,
    to: Destination,
    settings: Settings | None = None,
    cancel: threading.Event | None = None,
) -> tuple[Project, str]:
    """The project, for delivering an earlier run's patch, and why no test may be run in it, if none may."""
    why_no_tests = ""
    try:
        if session:
            session.loop.repo = str(repo)
        settings = settings or (settings_for(session) if session else load_settings(repo))
    except UsageError as error:
        settings, why_no_tests = Settings(), f"the tests cannot be run: {error}"
    if ci.is_ci() and (to.pr or (to.branch and ci.has_forge_token())):
        why_no_tests = (
            "in CI the step that delivers runs no test, since it holds the forge's token: "
            "run the fix again, on a checkout of the branch as it is now"
        )
    return Project(repo, settings, cancel=cancel), why_no_tests


@dataclass
class PassedPatch:
    """A patch, with the run on which it passed. It is tested again before it lands on any other files."""

    project: Project
    """Lends its settings and its masker. Each run has a fresh copy."""
    folder: SessionFolder
    """Of the session or the triage."""
    patch: bytes
    tested: SuiteRun
    """The run on which the patch was accepted."""
    targets: Sequence[str]
    unstable: Collection[str]
    failing: Sequence[str] = ()
    """The tests that are to fail, when the patch is only a test."""
    why_no_tests: str = ""
    """Why no test may be run now."""
    written_test: bytes = b""
    """The patch of one that the user's files already have. A commit needs it too."""

    def deliver(self, to: Destination, description: Description) -> Delivery:
        if to.apply and (objection := self._objection()):
            return Delivery(error=self.project.masker.mask(objection))
        return self.deliverer.deliver(to, description)

    @property
    def deliverer(self) -> Deliverer:
        project, most_updates = self.project, self.project.settings.max_request_updates
        return Deliverer(project.repo, self.patch, self, project.masker, most_updates, self.written_test)

    @cached_property
    def changed_files(self) -> list[str]:
        """The user's files that the patch has not been tested with. What it did to them is no change."""
        repo = self.project.repo
        own = paths_in(self.patch) if self.digests and is_applied(repo, self.patch) else []
        return [path for path in changed_since(repo, self.digests) if path not in own]

    def _objection(self) -> str:
        """Why the patch must not be applied to the user's files as they are now."""
        repo, patch, changed = self.project.repo, self.patch, self.changed_files
        for _ in range(TRIES):
            if not changed:
                break
            since = f"your files have changed since the patch was tested ({listed(changed)})"
            if self.why_no_tests:
                return f"{since}, and {self.why_no_tests}"
            with self._copy() as project:
                try:
                    project.workspace.restore(b"" if is_applied(repo, patch) else patch)
                    project.workspace.accept_edits(project.workspace.edited())
                    fault = self._fault(project.runner.run(), "")
                except PatchConflictError:
                    return ""  # Delivery refuses it, and says where.
                except RunStoppedError as stop:
                    fault = f"The tests could not be run again: {stop}."
                if fault:
                    return (
                        f"{since}, and it does not pass on them. {fault} "
                        "Nothing was changed, and the patch is kept"
                    )
                changed = changed_since(repo, project.workspace.digests)
        if changed:
            return f"your files keep changing ({listed(changed)}), so the patch is kept and not applied"
        return ""

    @property
    def digests(self) -> dict[str, str]:
        """Of the files on which the whole suite ran with the patch, if it did."""
        return {} if self.tested.part else self.folder.tested_files()

    def fault_of(self, planned: PlannedCommit) -> str:
        """What goes wrong on the tree to be committed. Raises DeliveryError if that cannot be told."""
        if not planned.left_out:
            return ""
        file = self.folder.path / "trees.json"
        faults = read_string_map(file, MEGABYTE, "list of trees")
        if faults.get(planned.tree) == "" or (self.why_no_tests and planned.tree in faults):
            return faults[planned.tree]
        untested = f"the patch has not been tested on {planned.base.name} at {planned.base.commit[:10]}"
        if self.why_no_tests:
            raise DeliveryError(f"{untested}, and {self.why_no_tests}")
        try:
            fault = self._fault(self._run_on(planned.tree), planned.base.commit)
        except (CancelledError, UsageError) as stop:
            raise DeliveryError(f"{untested}: {stop}") from stop
        except RunStoppedError as stop:
            fault = f"The tests could not be run there: {stop}."
        faults[planned.tree] = self.project.masker.mask(fault)
        write_atomically(file, json.dumps(faults).encode())
        return fault

    def _fault(self, after: SuiteRun, base: str) -> str:
        """`base` is the commit without the patch; empty for the user's files."""
        if passing := [test for test in self.failing if not after.failure_of(test)]:
            return f"{passing[0]} does not show the bug there."
        verdict = compare(self.tested, after, self.targets, self.unstable)
        if verdict.result != "passed" and set(after.having("failed")) <= set(self.tested.having("failed")):
            # Tests that are gone or skipped may be so by the user's own hand.
            before = self._run_on(base)
            verdict = compare(before, after, self.targets, [*self.unstable, *self.failing])
        if verdict.result == "passed":
            return ""
        absent = [test for test in verdict.failing if test not in after.results and after.finished]
        return f"{absent[0]} does not run there." if base and absent else verdict.detail

    def _run_on(self, tree: str) -> SuiteRun:
        with self._copy() as project:
            if tree:
                project.workspace.start_from(tree)
            return project.runner.run()

    def _copy(self) -> Project:
        return Project(self.project.repo, self.project.settings, cancel=self.project.cancel)
