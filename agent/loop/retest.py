"""Testing a patch again, because what it is delivered to is not what it passed on."""

import json
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import RootModel

from ..domain.results import SuiteRun
from ..domain.text import listed
from ..errors import CancelledError, RunStoppedError, UsageError
from ..frameworks.verdict import compare
from ..host import ci
from ..host.files import MEGABYTE, parse_json, read_bytes, validated, write_atomically
from ..host.settings import Settings, load_settings
from ..project import Project
from ..session.session import Session
from ..session.store import SessionFolder
from ..workspace.apply import DeliveryError, is_applied
from ..workspace.delivery import Destination, PlannedCommit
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
    test_ban = ""
    try:
        if session:
            session.loop.repo = str(repo)
        settings = settings or (settings_for(session) if session else load_settings(repo))
    except UsageError as error:
        settings, test_ban = Settings(), f"the tests cannot be run: {error}"
    if ci.is_ci() and (to.pr or (to.branch and ci.has_forge_token())):
        test_ban = (
            "in CI the step that delivers runs no test, since it holds the forge's token: "
            "run the fix again, on a checkout of the branch as it is now"
        )
    return Project(repo, settings, cancel=cancel), test_ban


@dataclass
class Retest:
    project: Project
    """Lends its settings and its masker. Each run has a fresh copy."""
    folder: SessionFolder
    """Of the session or the triage."""
    tested: SuiteRun
    """The run on which the patch was accepted."""
    targets: Sequence[str]
    unstable: Collection[str]
    failing: Sequence[str] = ()
    """The tests that are to fail, when the patch is only a test."""
    test_ban: str = ""
    """Why no test may be run now."""

    def changed(self, patch: bytes) -> list[str]:
        """The user's files that the patch has not been tested with. What it did to them is no change."""
        repo = self.project.repo
        own = paths_in(patch) if self.digests and is_applied(repo, patch) else []
        return [path for path in changed_since(repo, self.digests) if path not in own]

    def objection(self, patch: bytes, changed: Sequence[str]) -> str:
        """Why the patch must not be applied to the user's files as they are now, these being `changed`."""
        repo = self.project.repo
        for _ in range(TRIES):
            if not changed:
                break
            since = f"your files have changed since the patch was tested ({listed(changed)})"
            if self.test_ban:
                return f"{since}, and {self.test_ban}"
            with self._copy() as project:
                try:
                    project.workspace.restore(b"" if is_applied(repo, patch) else patch)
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
        return (
            f"your files keep changing ({listed(changed)}), so the patch is kept and not applied"
            if changed
            else ""
        )

    @property
    def digests(self) -> dict[str, str]:
        """Of the files on which the whole suite ran with the patch, if it did."""
        return {} if self.tested.part else self.folder.tested_files()

    def fault_of(self, draft: PlannedCommit) -> str:
        """What goes wrong on the tree to be committed. Raises DeliveryError if that cannot be told."""
        if not draft.left_out:
            return ""
        file = self.folder.path / "trees.json"
        stored = parse_json(read_bytes(file, MEGABYTE), file) if file.exists() else {}
        faults = validated(RootModel[dict[str, str]], stored, file, "list of trees").root
        if faults.get(draft.tree) == "" or (self.test_ban and draft.tree in faults):
            return faults[draft.tree]
        untested = f"the patch has not been tested on {draft.base.name} at {draft.base.commit[:10]}"
        if self.test_ban:
            raise DeliveryError(f"{untested}, and {self.test_ban}")
        try:
            fault = self._fault(self._run_on(draft.tree), draft.base.commit)
        except (CancelledError, UsageError) as stop:
            raise DeliveryError(f"{untested}: {stop}") from stop
        except RunStoppedError as stop:
            fault = f"The tests could not be run there: {stop}."
        faults[draft.tree] = self.project.masker.mask(fault)
        write_atomically(file, json.dumps(faults).encode())
        return fault

    def _fault(self, after: SuiteRun, base: str) -> str:
        """`base` is the commit without the patch; empty for the user's files."""
        if mute := [test for test in self.failing if not after.failure_of(test)]:
            return f"{mute[0]} does not show the bug there."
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
