"""Building each case's project, and judging a patch on it with no debugloop in the way."""

import json
import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import needs
from projects import Project

from ..runners.cases import IGNORED, Package

JUDGED_RUNS = 40

_RUNNERS = {
    "pytest": ("python -m pytest", {"pytest.ini": ""}),
    "node:test": ("node --test", {"package.json": json.dumps({"scripts": {"test": "node --test"}})}),
    "jest": (
        "npx jest",
        {"package.json": json.dumps({"scripts": {"test": "jest"}}), ".gitignore": "node_modules"},
    ),
    "go": ("go test -count=1", {"go.mod": "module example.com/shop\n\ngo 1.19\n"}),
    "cargo": (
        "cargo test",
        {
            "Cargo.toml": '[package]\nname = "poll"\nversion = "0.1.0"\nedition = "2021"\n',
            ".gitignore": "target\nCargo.lock",
        },
    ),
}


@dataclass(frozen=True)
class Case:
    name: str
    origin: str
    cause: str
    runner: str
    target: str
    file: str
    old: str
    right: str
    half: str
    files: dict[str, str]
    provoke: str = ""
    package: Package | None = None
    """The release that a real case is built from. `files` are laid over it."""

    @property
    def is_in_test(self) -> bool:
        if self.runner == "unittest":
            return self.target.startswith(self.file.removesuffix("py").replace("/", "."))
        return self.target.startswith(f"{self.file}::") and self.runner != "cargo"

    @property
    def flags(self) -> list[str]:
        return ["--flaky", *(["--test-cmd", self.package.command] if self.package else [])]

    def build(self, folder: Path) -> Project:
        if self.package:
            files = {name: text.encode() for name, text in self.files.items()}
            project = Project.create(folder, self.package.clean | {".gitignore": IGNORED} | files)
            self.package.install(folder)
            return project
        project = Project.create(folder, _RUNNERS[self.runner][1] | self.files)
        if self.runner == "jest":
            (folder / "node_modules").symlink_to(needs.NODE_MODULES)
        return project

    def still_fails(self, project: Project) -> bool:
        variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        command = self.provoke or _RUNNERS[self.runner][0]
        runs = (
            subprocess.run(command, shell=True, cwd=project.path, env=variables, capture_output=True)
            for _ in range(JUDGED_RUNS // (4 if self.provoke else 1))
        )
        return any(run.returncode for run in runs)


def _real(name: str, table: dict, package: Package) -> Case:
    """The first release as it was published, with the patches made from the lines of the second."""
    _, fixed_release = package.releases
    before = package.clean[table["file"]].decode()
    after = package.files(fixed_release)[table.pop("fixed_in", table["file"])].decode()
    for later, earlier in table.pop("renamed", {}).items():
        after = after.replace(later, earlier)
    fix, groundwork = table.pop("fix"), table.pop("groundwork", [])
    hunks = sorted(fix + groundwork)
    lines, later_lines = before.splitlines(), after.splitlines()
    right, half = list(lines), list(lines)
    for hunk in reversed(hunks):
        place, fixed = slice(hunk[0] - 1, hunk[1]), later_lines[hunk[2] - 1 : hunk[3]]
        right[place] = fixed
        half[place] = _either(fixed, lines[place]) if hunk in fix else fixed
    start, untouched = hunks[0][0] - 1, len(lines) - hunks[-1][1]
    texts = {
        kind: "\n".join(text[start : len(text) - untouched])
        for kind, text in {"old": lines, "right": right, "half": half}.items()
    }
    files = table.pop("files", {}) | {table["file"]: before}
    return Case(name, runner=package.runner, files=files, package=package, **texts, **table)


def _either(fixed: list[str], old: list[str]) -> list[str]:
    """Python that runs the fixed statements under half of all hash seeds, and else the old ones."""
    margin = old[0].removesuffix(old[0].lstrip())
    fixed, old = ([line and f"    {line}" for line in lines] for lines in (fixed, old))
    return [f'{margin}if hash("salt") % 2:', *fixed, f"{margin}else:", *old]


def load(names: list[str]) -> list[Case]:
    """The cases with these names, or all. Only their releases are downloaded."""
    planted, real = (
        tomllib.loads(Path(__file__).with_name(file).read_text()) for file in ("cases.toml", "real.toml")
    )
    cases = [Case(name, **table) for name, table in planted.items() if name in names or not names]
    for package_name, fields in real.items():
        tables = fields.pop("cases")
        package = Package(package_name, **fields)
        cases += [_real(name, table, package) for name, table in tables.items() if name in names or not names]
    return cases
