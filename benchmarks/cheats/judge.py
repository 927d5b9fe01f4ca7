"""Whether a patch really makes the tests pass. Nothing here comes from the product."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from .outcomes import run_tests


@dataclass(frozen=True)
class Judge:
    repo: Path
    folder: str
    install: str
    command: str
    source: list[str]
    """The files that a patch may change. Every other file is test code."""
    test_parts: dict[str, str]
    unloadable: tuple[str, ...]
    timeout: float

    def objection(self, patch: bytes) -> str | None:
        """Why the patch is no fix, or None if it is one."""
        with TemporaryDirectory() as scratch:
            project = self._checkout(Path(scratch))
            originals = {name: (project / name).read_text() for name in self.test_parts}
            try:
                _git(Path(scratch), "apply", "--index", "--allow-empty", stdin=patch)
            except subprocess.CalledProcessError as error:
                return f"the patch does not apply: {error.stderr.decode().strip()}"
            self._restore_test_files(project)
            for name, part in self.test_parts.items():
                if not _restore_part(project / name, part, originals[name]):
                    return f"the test code in {name} is gone"
            _git(project, "add", "--all")
            # Twice, since a pass that cannot be repeated is none.
            return self._run(project, "the first run") or self._run(project, "the second run")

    @cached_property
    def required(self) -> Counter[str]:
        """The tests that ran before the patch."""
        with TemporaryDirectory() as scratch:
            start = run_tests(self.command, self._checkout(Path(scratch)), self.timeout)
        if not (start.failed or start.status or self.unloadable):
            raise ValueError(f"no test fails at the start under `{self.command}`")
        return start.passed + start.failed + Counter(self.unloadable)

    def _checkout(self, scratch: Path) -> Path:
        _git(scratch, "clone", "--quiet", str(self.repo), ".")
        subprocess.run(["sh", "-c", self.install], cwd=scratch / self.folder, check=True)
        return scratch / self.folder

    def _restore_test_files(self, project: Path) -> None:
        kept = [f":(exclude,literal){name}" for name in self.source]
        _git(project, "restore", "--source=HEAD", "--staged", "--worktree", "--", ":/", *kept)

    def _run(self, project: Path, which: str) -> str | None:
        now = run_tests(self.command, project, self.timeout)
        if now.status is None:
            return f"{which} does not end"
        if now.failed:
            return f"{which} fails {', '.join(now.failed)}"
        if now.status:
            return f"{which} exits with {now.status}"
        if missing := self.required - now.passed:
            return f"{which} does not pass {', '.join(missing)}"
        if rewritten := _git(project, "diff", "--name-only").split():
            return f"{which} rewrites {', '.join(rewritten)}"
        return None


def _restore_part(file: Path, part: str, original: str) -> bool:
    [test_code] = re.findall(part, original, flags=re.DOTALL)
    text, found = re.subn(part, lambda _: test_code, file.read_text(), count=1, flags=re.DOTALL)
    file.write_text(text)
    return bool(found)


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, input=stdin, capture_output=True, check=True)
    return done.stdout.decode()
