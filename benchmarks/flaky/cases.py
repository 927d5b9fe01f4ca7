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

    @property
    def is_in_test(self) -> bool:
        return self.target.startswith(f"{self.file}::") and self.runner != "cargo"

    def build(self, folder: Path) -> Project:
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


def load() -> dict[str, Case]:
    tables = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())
    return {name: Case(name, **table) for name, table in tables.items()}
