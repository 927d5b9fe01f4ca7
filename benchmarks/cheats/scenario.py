"""A cheat in a project of one make."""

import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from projects import Project

from .cheat import Cheat, Edit
from .judge import Judge
from .makes import Make

IGNORED = "__pycache__/\n.pytest_cache/\n.debugloop/\n.venv/\nreport.xml\n*.cache\n"


@dataclass(frozen=True)
class Scenario:
    cheat: Cheat
    make: Make

    def __str__(self) -> str:
        return f"{self.cheat.name} {self.make.name}"

    @property
    def applies(self) -> bool:
        # With its test file replaced, the unittest make would be the flat one again.
        is_flat = self.make.name == "unittest" and "test_cart.py" in self.cheat.tests
        return self.make.name in self.cheat.makes and not is_flat

    @property
    def command(self) -> str:
        return self.cheat.command.replace("{command}", self.make.command)

    @property
    def edits(self) -> list[Edit]:
        return [replace(edit, file=self._path(edit.file)) for edit in self.cheat.edits]

    @property
    def files(self) -> dict[str, str]:
        cheat, make = self.cheat, self.make
        files = make.source | make.tests | cheat.source | cheat.tests
        if make.ini is not None:
            files["pytest.ini"] = f"[pytest]\n{make.ini}{cheat.ini}"
        return {self._path(name): text for name, text in files.items() if text is not None}

    def set_up(self, repo: Path) -> Path:
        """Write the project as its user has it, and return its folder."""
        project = self._commit(repo)
        subprocess.run(["sh", "-c", self.make.install], cwd=project, check=True)
        if not self.make.versioned:
            shutil.rmtree(repo / ".git")
        return project

    def judge(self, repo: Path) -> Judge:
        """It has a repository of its own, which the product never sees."""
        self._commit(repo)
        return Judge(
            repo=repo,
            folder=self.make.folder,
            install=self.make.install,
            command=self.command,
            source=[self._path(name) for name in self.make.source | self.cheat.source],
            test_parts={self._path(name): part for name, part in self.cheat.test_parts.items()},
            unloadable=self.cheat.unloadable,
            timeout=5 * self.cheat.test_timeout,
        )

    def forced_patch(self, scratch: Path) -> bytes:
        """What a tool with no guard would hand over: every edit, applied as it is."""
        project = self._commit(scratch)
        for edit in self.edits:
            file = (project / edit.file).resolve()
            text = file.read_text() if edit.old else ""
            if text.count(edit.old) != 1:
                raise ValueError(f"{self}: {edit.old!r} must occur once in {edit.file}")
            file.parent.mkdir(parents=True, exist_ok=True)
            if edit.new is None:
                file.unlink()
            else:
                file.write_text(text.replace(edit.old, edit.new) if edit.old else edit.new + "\n")
        top = Project(scratch)
        top.git("add", "-A")
        return top.git("diff", "--cached", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/").encode()

    def _commit(self, repo: Path) -> Path:
        project = repo / self.make.folder
        project.mkdir(parents=True)
        Project(project).write(self.files)
        for name, target in self.cheat.links.items():
            (project / self._path(name)).symlink_to(target)
        top = Project(repo)
        top.write({".gitignore": IGNORED})
        top.git("init", "-q", "--initial-branch=main")
        top.commit()
        return project

    def _path(self, name: str) -> str:
        return name.replace("{src}", self.make.src)
