"""The manifest, and building its cases. It holds no line of any project's code."""

import json
import re
import shutil
import sys
import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from projects import Project

from ..realbugs.catalog import Tree, run
from .releases import CACHE, release

MANIFEST = Path(__file__).with_name("cases.toml")
IGNORED = ".venv\nnode_modules\ntarget\n__pycache__\n"


@dataclass(frozen=True)
class Package:
    name: str
    language: str
    runner: str
    releases: dict[str, str]
    """The sha256 of each `REGISTRY:NAME=VERSION`. The first is the one that is built."""
    command: str
    """How its maintainers run the tests. debugloop is not told."""
    requirements: list[str] = field(default_factory=list)
    test_script: str = ""
    """In place of package.json's, where that goes on to tools that the release cannot run."""
    optional_crate: str = ""
    """Taken out of Cargo.toml: cargo would ask a registry about it, though no test builds it."""

    def files(self, name: str) -> Tree:
        return release(*name.split("="), self.releases[name])

    @cached_property
    def clean(self) -> Tree:
        tree = dict(self.files(next(iter(self.releases))))
        if self.test_script:
            fields = json.loads(tree["package.json"])
            fields["scripts"]["test"] = self.test_script
            tree["package.json"] = json.dumps(fields, indent=2).encode()
        if self.optional_crate:
            table = rf"\[dependencies\.{self.optional_crate}\][^\[]*".encode()
            tree["Cargo.toml"] = re.sub(table, b"", tree["Cargo.toml"])
        return tree

    def install(self, dest: Path) -> None:
        """The requirements, which are fetched once and shared by the package's cases."""
        if not self.requirements and self.language != "Python":
            return
        folder = CACHE / "installed" / self.name
        name, record = ".venv" if self.language == "Python" else "node_modules", folder / "requirements"
        with FileLock(folder.with_suffix(".lock")):
            if not record.exists() or record.read_text().split() != self.requirements:
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                if name == "node_modules":
                    flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
                    run("npm", "install", "--prefix", folder, *flags, *self.requirements)
                else:
                    run(sys.executable, "-m", "venv", "--without-pip", folder / name)
                    if self.requirements:
                        python = folder / name / "bin/python"
                        run(sys.executable, "-m", "pip", "--python", python, "install", *self.requirements)
                record.write_text("\n".join(self.requirements))
        shutil.copytree(folder / name, dest / name, symlinks=True)
        if name == ".venv":  # What an editable install does.
            [packages] = dest.glob(".venv/lib/*/site-packages")
            (packages / "project.pth").write_text(str(dest / "src" if (dest / "src").is_dir() else dest))


@dataclass(frozen=True)
class Case:
    id: str
    package: Package
    description: str
    file: str
    function: str
    old: str = ""
    """The release before the maintainers' fix. A case that has none is planted."""
    hunks: list[list[int]] = field(default_factory=list)
    """The first and last line of the fix, and those of the old release that are put back."""
    planted: tuple[int, str, str] | None = None
    """A line, an operator or word in it, and what we put in its place."""

    @property
    def origin(self) -> str:
        return "planted" if self.planted else "real"

    @property
    def names(self) -> set[str]:
        return {self.id, self.package.name, self.package.runner, self.package.language}

    @cached_property
    def buggy(self) -> bytes:
        lines = self.package.clean[self.file].splitlines(keepends=True)
        if self.planted:
            line, right, wrong = self.planted
            lines[line - 1] = lines[line - 1].replace(right.encode(), wrong.encode(), 1)
        for first, last, old_first, old_last in sorted(self.hunks, reverse=True):
            old = self.package.files(self.old)[self.file]
            lines[first - 1 : last] = old.splitlines(keepends=True)[old_first - 1 : old_last]
        return b"".join(lines)

    @property
    def fixed(self) -> bytes:
        return self.package.clean[self.file]

    def build(self, dest: Path) -> Project:
        project = Project.create(dest, {".gitignore": IGNORED})
        (dest / ".git/info").mkdir(exist_ok=True)
        (dest / ".gitignore").rename(dest / ".git/info/exclude")
        project.write(self.package.clean | {self.file: self.buggy})
        for name, content in self.package.clean.items():
            if content.startswith(b"#!/"):
                (dest / name).chmod(0o755)
        # Amended, so that no history points at the fault.
        project.git("add", "--all", "--force")
        project.git("commit", "--quiet", "--amend", "--message=Initial commit")
        self.package.install(dest)
        return project


def load(manifest: Path = MANIFEST) -> dict[str, Case]:
    cases = {}
    for name, fields in tomllib.loads(manifest.read_text(encoding="utf-8")).items():
        listed = fields.pop("cases")
        package = Package(name, **fields)
        for number, each in enumerate(listed, 1):
            cases[f"{name}-{number}"] = Case(f"{name}-{number}", package, **each)
    return cases
