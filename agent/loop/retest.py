"""Testing a patch again because the user's files have changed since it passed."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..domain.errors import RunStoppedError
from ..domain.results import SuiteRun
from ..domain.text import listed
from ..frameworks.verdict import compare
from ..host.settings import Settings
from ..project import Project
from ..workspace.delivery import is_applied
from ..workspace.patches import PatchConflictError, paths_in
from ..workspace.tree import changed_since

TRIES = 3


def changed_since_test(repo: Path, patch: bytes, digests: Mapping[str, str]) -> list[str]:
    """But for what the patch itself has changed. Nothing is known without `digests`."""
    own = paths_in(patch) if digests and is_applied(repo, patch) else []
    return [path for path in changed_since(repo, digests) if path not in own] if digests else []


def stale_warnings(changed: Sequence[str]) -> list[str]:
    said = f"These files have changed since the patch was tested, so run the tests: {listed(changed)}"
    return [said] if changed else []


@dataclass
class Retest:
    repo: Path
    settings: Settings
    patch: bytes
    tested: SuiteRun
    """The run on which the patch was accepted."""
    targets: Sequence[str]
    unstable: Collection[str]
    cancel: threading.Event | None = None

    def objection(self, digests: Mapping[str, str]) -> str:
        """Why the patch must not be delivered to the files as they are now. `digests` are of those tested."""
        changed = changed_since(self.repo, digests)
        for _ in range(TRIES):
            if not changed:
                break
            with Project(self.repo, self.settings, cancel=self.cancel) as project:
                try:
                    fault = self._fault(project)
                except PatchConflictError:
                    return ""  # Delivery refuses it, and says where.
                except RunStoppedError as stop:
                    fault = f"The tests could not be run again: {stop}."
                if fault:
                    return (
                        f"your files have changed since the patch was tested ({listed(changed)}), and it "
                        f"does not pass on them. {fault} Nothing was changed, and the patch is kept"
                    )
                changed = changed_since(self.repo, project.workspace.digests)
        return (
            f"your files keep changing ({listed(changed)}), so the patch is kept and not applied"
            if changed
            else ""
        )

    def _fault(self, project: Project) -> str:
        workspace, runner = project.workspace, project.runner
        workspace.restore(b"" if is_applied(self.repo, self.patch) else self.patch)
        after = runner.run()
        verdict = compare(self.tested, after, self.targets, self.unstable)
        if verdict.result != "passed" and set(after.having("failed")) <= set(self.tested.having("failed")):
            # Tests that are gone or skipped may be so by the user's own hand.
            workspace.restore()
            verdict = compare(runner.run(), after, self.targets, self.unstable)
        return "" if verdict.result == "passed" else verdict.detail
