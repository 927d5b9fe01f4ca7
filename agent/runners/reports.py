"""Finding the JUnit reports that one run of a command wrote, and none that was there before."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..masking import Masker
from ..workspace.copy import Workspace
from .junit import is_report, read_report
from .results import CaseResult

_NO_REPORTS_IN = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


class ReportWatch:
    """Make it just before the run. With no `patterns`, it watches every XML file in the copy."""

    def __init__(self, workspace: Workspace, patterns: Sequence[str]) -> None:
        self._workspace, self._patterns = workspace, patterns
        self._before = dict(self._stamps())

    def take(self, masker: Masker) -> list[CaseResult]:
        """The results in the new reports. A UsageError names one that is broken."""
        workspace, results = self._workspace, []
        for name, stamp in sorted(self._stamps()):
            report = Path(name).resolve()
            is_ours = report.is_relative_to(workspace.top)
            is_the_users = report.is_relative_to(workspace.original_top) and not is_ours
            if stamp != self._before.get(name) and not is_the_users and is_report(report):
                results += read_report(report, workspace.root, masker)
                if is_ours and not workspace.is_visible(os.path.relpath(report, workspace.root)):
                    report.unlink()  # Gradle and make skip the tests while their report looks up to date.
        return results

    def _stamps(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        for name in self._candidates():
            with suppress(OSError):
                status = Path(name).stat()
                yield name, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _candidates(self) -> set[str]:
        root = self._workspace.root
        if not self._patterns:
            return set(_xml_files(self._workspace.top))
        found = (
            root / name
            for pattern in self._patterns
            for name in glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        )
        return {name for path in found for name in (_xml_files(path) if path.is_dir() else [str(path)])}


def _xml_files(top: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = set(folders) - _NO_REPORTS_IN
        yield from (f"{folder}/{name}" for name in names if name.endswith(".xml"))
