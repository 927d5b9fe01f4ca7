"""Any command that writes JUnit XML: the reports that one run wrote, and none that was there before."""

import glob
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ...domain.results import CaseResult, Failure
from ...errors import UsageError
from ...host.process import Execution
from ..base import Framework, RunPlan
from ..events import Recording
from .reports import is_report, presentable
from .sets import NO_REPORTS_IN, joined
from .xml import SUFFIXES


class JUnit(Framework):
    """Unless the setting `junit` says where they are, it watches every XML file in the copy."""

    name = "junit"

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        self._before = dict(self._stamps())
        return {}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        try:
            if results := self._take(but=recording.own_reports):
                recording.heard_from(self.name)
                recording.add_all(results)
        except UsageError as error:
            recording.broken = self.suite.sanitizer.failure(Failure(type="BrokenReport", message=str(error)))

    def is_started_by(self, words: Collection[str]) -> bool:
        return any("test" in word for word in words)

    def _take(self, but: Collection[Path]) -> list[CaseResult]:
        workspace, reports = self.suite.workspace, []
        for name, stamp in sorted(self._stamps()):
            report = Path(name).resolve()
            is_the_users = report.is_relative_to(workspace.original_top) and not report.is_relative_to(
                workspace.top
            )
            if (
                stamp != self._before.get(name)
                and report not in but
                and not is_the_users
                and is_report(report)
            ):
                reports.append(report)
        results = list(joined(reports, workspace.root).results.values())
        for each in results:
            each.failure = each.failure and presentable(each.failure, workspace.root, self.suite.masker)
        for report in reports:
            if report.is_relative_to(workspace.top) and not workspace.is_visible(
                os.path.relpath(report, workspace.root)
            ):
                report.unlink(missing_ok=True)  # Gradle and make skip tests whose report looks up to date.
        return results

    def _stamps(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        for name in self._candidates():
            with suppress(OSError):
                status = Path(name).stat()
                yield name, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _candidates(self) -> set[str]:
        root, patterns = self.suite.workspace.root, self.suite.settings.junit
        if not patterns:
            linked = [root / "target"] * (root / "target").is_symlink()  # cargo's, where nextest reports.
            return {name for top in (self.suite.workspace.top, *linked) for name in _xml_files(top)}
        found = (
            root / name
            for pattern in map(self.suite.environment.relocate, patterns)
            for name in glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        )
        return {name for path in found for name in (_xml_files(path) if path.is_dir() else [str(path)])}


def _xml_files(top: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = set(folders) - NO_REPORTS_IN
        yield from (f"{folder}/{name}" for name in names if name.endswith(SUFFIXES))
